//! The log and the documents.

use std::collections::HashSet;

use futures::future::try_join_all;
use hookweir_core::{id::EventId, time::Time};
use hookweir_engine::ports::Expect;

use super::{Backend, stranger};

pub(super) async fn a_record_keeps_its_bytes_and_the_first_writer_wins(backend: &Backend) {
    let (log, account) = (&backend.ports.log, &backend.account);
    let records =
        [backend.record(1, &b"\xff\xd8\x00\x80\n"[..]), backend.record(2, ""), backend.record(3, vec![7; 4 << 20])];
    log.append(&records).await.unwrap();
    try_join_all(
        (0..8).map(async |rival| log.append(&[backend.record(1, "later"), backend.record(4, rival.to_string())]).await),
    )
    .await
    .unwrap();
    let winner = log.read(account, &[backend.id(4)]).await.unwrap().remove(0);
    log.append(&[backend.record(4, "last")]).await.unwrap();
    let [first, second, third] = records.map(Some);
    assert!(
        winner.is_some()
            && log.read(account, &[3, 9, 1, 2, 4, 1].map(|number| backend.id(number))).await.unwrap()
                == [third, None, first.clone(), second, winner, first]
    );
    assert_eq!(log.read(&stranger(), &[backend.id(1)]).await.unwrap(), [None]);
    log.probe().await.unwrap();
}

async fn all_ids(backend: &Backend, mut after: EventId, before: EventId) -> Vec<EventId> {
    let mut all = Vec::new();
    loop {
        let page = backend.ports.log.ids(&backend.account, after, before, 12).await.unwrap();
        assert!(page.len() <= 12);
        let Some(last) = page.last() else { return all };
        after = *last;
        all.extend(page);
    }
}

pub(super) async fn ids_come_in_order_across_pages(backend: &Backend) {
    // The multiples of four share a stripe, which therefore has more than its share.
    let numbers: Vec<u32> = (0..20).chain((5..40).map(|number| number * 4)).collect();
    backend
        .ports
        .log
        .append(&numbers.iter().rev().map(|number| backend.record(*number, "")).collect::<Vec<_>>())
        .await
        .unwrap();
    let ids: Vec<_> = numbers.iter().map(|number| backend.id(*number)).collect();
    assert_eq!(all_ids(backend, EventId::MIN, EventId::MAX).await, ids);
    assert_eq!(all_ids(backend, ids[3], ids[50]).await, ids[4..50]);
    assert_eq!(backend.ports.log.ids(&stranger(), EventId::MIN, EventId::MAX, 10).await.unwrap(), []);
}

pub(super) async fn erasing_and_pruning_remove_only_what_they_should(backend: &Backend) {
    let (log, account) = (&backend.ports.log, &backend.account);
    backend
        .ports
        .intake
        .accept((0..6).map(|number| backend.record(number, "body")).collect(), hookweir_engine::ports::Need::Durable)
        .await
        .unwrap();
    super::queue::receive_until(backend, 6).await;
    log.erase(&stranger(), &[backend.id(5)]).await.unwrap();
    log.erase(account, &[backend.id(4), backend.id(9)]).await.unwrap();
    assert_eq!(
        log.prune(std::slice::from_ref(account), backend.id(3).time(), &HashSet::from([backend.id(1)]), Time::MAX)
            .await
            .unwrap(),
        2
    );
    assert_eq!(all_ids(backend, EventId::MIN, EventId::MAX).await, [1, 3, 5].map(|number| backend.id(number)));
    let read = log.read(account, &[0, 1, 4].map(|number| backend.id(number))).await.unwrap();
    assert_eq!(read, [None, Some(backend.record(1, "body")), None]);
}

pub(super) async fn one_of_many_writers_gets_a_document(backend: &Backend) {
    let documents = &backend.ports.documents;
    assert!(documents.get("config/a").await.unwrap().is_none());
    assert!(!documents.put("config/a", "x".into(), Expect::Tag("1".into())).await.unwrap());
    let mut expect = Expect::Absent;
    for round in 0..3 {
        let won = try_join_all(
            (0..8).map(|rival| documents.put("config/a", format!("{round} {rival}").into(), expect.clone())),
        )
        .await
        .unwrap();
        let found = documents.get("config/a").await.unwrap().unwrap();
        assert_eq!(
            won.iter()
                .enumerate()
                .filter(|(_, won)| **won)
                .map(|(rival, _)| format!("{round} {rival}"))
                .collect::<Vec<_>>(),
            [String::from_utf8_lossy(&found.bytes)]
        );
        expect = Expect::Tag(found.tag);
    }
    try_join_all(["config/c", "config/b", "configuration"].map(|key| documents.put(key, "x".into(), Expect::Anything)))
        .await
        .unwrap();
    documents.delete(&["config/b".into(), "config/z".into()]).await.unwrap();
    assert_eq!(documents.list("config/").await.unwrap(), ["config/a", "config/c"]);
}
