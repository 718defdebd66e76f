//! The store.

use futures::future::{join_all, try_join_all};
use hookweir_core::{
    id::EventId,
    time::{SECOND, Time},
};
use hookweir_engine::{
    ports::{Cell, Change, Counter, KeyClaim, RowFilter, Written},
    row::{Attempt, Delivery, Line, Row, Status},
};

use super::{Backend, stranger};

fn change(before: Option<&Row>, row: &Row) -> Change {
    Change { before: before.cloned(), row: row.clone(), attempts: Vec::new(), words: None, is_late: false }
}

/// The next revision, in which its one delivery has this status and due time.
fn next(row: &Row, status: Status, due: Option<i64>) -> Row {
    let delivery =
        Delivery { connection: "crm".into(), status, due: due.map(Time::from_seconds), ..Delivery::default() };
    Row { revision: row.revision + 1, deliveries: vec![delivery], ..row.clone() }
}

impl Backend {
    fn row(&self, number: u32, status: Status, due: Option<i64>) -> Row {
        next(&Row::blank(self.account.clone(), self.id(number)), status, due)
    }

    async fn write(&self, changes: Vec<Change>) {
        assert!(
            self.ports.store.write(changes).await.into_iter().all(|written| matches!(written.unwrap(), Written::Done))
        );
    }

    async fn line(&self, line: &Line, limit: usize) -> Vec<EventId> {
        self.ports.store.waiting(&self.account, line, limit).await.unwrap().iter().map(|row| row.id).collect()
    }
}

pub(super) async fn one_of_many_claims_wins_a_key_until_it_expires(backend: &Backend) {
    let store = &backend.ports.store;
    let claim = |key: &str, number| KeyClaim {
        key: key.into(),
        event: backend.id(number),
        expires: backend.id(number).time() + SECOND * 100,
    };
    let holders = try_join_all((0..20).map(async |number| store.claim_keys(&[claim("aa", number)]).await))
        .await
        .unwrap()
        .concat();
    assert!(holders.iter().all(|holder| *holder == holders[0]));
    // A query makes a store that writes behind read the key from its disk.
    store.lines(&backend.account).await.unwrap();
    assert_eq!(store.claim_keys(&[claim("aa", 99), claim("bb", 98)]).await.unwrap(), [holders[0], backend.id(98)]);
    assert_eq!(store.claim_keys(&[claim("aa", 120)]).await.unwrap(), [backend.id(120)]);
    assert_eq!(store.claim_keys(&[claim("aa", 121), claim("aa", 120)]).await.unwrap(), [backend.id(120); 2]);
}

pub(super) async fn one_of_many_writers_gets_each_revision_of_a_row(backend: &Backend) {
    let (store, mut stored) = (&backend.ports.store, None::<Row>);
    for _ in 0..3 {
        let base = stored.clone().unwrap_or_else(|| Row::blank(backend.account.clone(), backend.id(1)));
        let rivals: Vec<_> = (0..8)
            .map(|stamp| Row { stamp, ..next(&base, Status::Retrying, Some(i64::from(base.revision * 10 + stamp))) })
            .collect();
        let outcomes = join_all(
            rivals.iter().map(async |rival| store.write(vec![change(stored.as_ref(), rival)]).await.remove(0).unwrap()),
        )
        .await;
        stored = store.rows(&backend.account, &[backend.id(1)]).await.unwrap().remove(0);
        for (rival, outcome) in rivals.iter().zip(outcomes) {
            match outcome {
                Written::Done => assert_eq!(Some(rival), stored.as_ref()),
                Written::Conflict(found) => {
                    assert!(found.as_deref() == stored.as_ref() && Some(rival) != stored.as_ref())
                }
            }
        }
        assert_eq!(
            backend.line(&Line::To("crm".into()), 10).await,
            [backend.id(1)],
            "the losers leave nothing in the line"
        );
    }
    let absent = backend.row(2, Status::Queued, None);
    assert!(matches!(
        store.write(vec![change(Some(&absent), &next(&absent, Status::Failed, None))]).await[0],
        Ok(Written::Conflict(None))
    ));
    assert_eq!(store.rows(&stranger(), &[backend.id(1)]).await.unwrap(), [None]);
    let many: Vec<_> = (0..150).chain([1]).map(|number| backend.id(number)).collect();
    assert_eq!(store.rows(&backend.account, &many).await.unwrap().iter().flatten().count(), 2);
}

pub(super) async fn a_line_follows_its_rows(backend: &Backend) {
    let (store, to, held) = (&backend.ports.store, Line::To("crm".into()), Line::Held("crm".into()));
    let rows =
        [(1, 900), (2, 1_000), (3, 20), (4, 900)].map(|(number, due)| backend.row(number, Status::Retrying, Some(due)));
    backend.write(rows.iter().map(|row| change(None, row)).collect()).await;
    assert_eq!(backend.line(&to, 3).await, [3, 1, 4].map(|number| backend.id(number)));
    assert_eq!(
        [
            store.count_waiting(&backend.account, &to, 100).await.unwrap(),
            store.count_waiting(&backend.account, &to, 2).await.unwrap()
        ],
        [4, 2]
    );
    let moves = [(Status::Delivered, None), (Status::Retrying, Some(5)), (Status::Held, Some(20))];
    backend
        .write(rows.iter().zip(moves).map(|(row, (status, due))| change(Some(row), &next(row, status, due))).collect())
        .await;
    assert_eq!(
        (backend.line(&to, 10).await, backend.line(&held, 10).await),
        (vec![backend.id(2), backend.id(4)], vec![backend.id(3)])
    );
    let lines = store.lines(&backend.account).await.unwrap();
    assert!(lines.contains(&to) && lines.contains(&held));
    assert!(
        store.waiting(&stranger(), &to, 10).await.unwrap().is_empty()
            && store.lines(&stranger()).await.unwrap().is_empty()
    );
}

pub(super) async fn listing_pages_and_filters_in_both_orders(backend: &Backend) {
    let status = |number: u32| [Status::Delivered, Status::Failed, Status::Delivered][number as usize % 3];
    // Most share a shard, so that one runs out before the others.
    let numbers = (0..24).chain((2..18).map(|number| number * 16));
    let rows: Vec<_> = numbers
        .map(|number| Row {
            event_type: Some(format!("type {}", number % 5)),
            ..backend.row(number, status(number), None)
        })
        .collect();
    backend.write(rows.iter().map(|row| change(None, row)).collect()).await;
    let filters = [
        RowFilter::default(),
        RowFilter { oldest_first: true, ..<_>::default() },
        RowFilter { status: Some(Status::Failed), ..<_>::default() },
        RowFilter {
            status: Some(Status::Delivered),
            route: Some(backend.id(1).route()),
            oldest_first: true,
            ..<_>::default()
        },
        RowFilter { event_type: Some("type 2".into()), connection: Some("crm".into()), ..<_>::default() },
        RowFilter { connection: Some("cr".into()), ..<_>::default() },
    ];
    for filter in filters {
        let (mut after, mut before, mut found) = (rows[0].id, rows[39].id, Vec::new());
        loop {
            let page = backend.ports.store.list(&backend.account, &filter, after, before, 9).await.unwrap();
            assert!(page.rows.len() <= 9);
            found.extend(page.rows);
            let Some(next) = page.next else { break };
            *if filter.oldest_first { &mut after } else { &mut before } = next;
        }
        if !filter.oldest_first {
            found.reverse();
        }
        assert_eq!(
            found,
            rows[1..39].iter().filter(|row| filter.passes(row)).cloned().collect::<Vec<_>>(),
            "{filter:?}"
        );
    }
    assert!(
        backend
            .ports
            .store
            .list(&stranger(), &RowFilter::default(), EventId::MIN, EventId::MAX, 9)
            .await
            .unwrap()
            .rows
            .is_empty()
    );
}

pub(super) async fn attempts_are_kept_until_their_row_is_erased(backend: &Backend) {
    let attempt = |number| Attempt {
        delivery: 0,
        number,
        at: Time::ZERO,
        duration_ms: 5,
        status: Some(500),
        error: None,
        reply: "\0é".repeat(1_000),
        body_hash: None,
    };
    let first = backend.row(1, Status::Retrying, Some(1));
    let second = next(&first, Status::Failed, None);
    backend.write(vec![Change { attempts: vec![attempt(2)], ..change(None, &first) }]).await;
    backend.write(vec![Change { attempts: vec![attempt(10)], ..change(Some(&first), &second) }]).await;
    assert_eq!(backend.ports.store.attempts(&backend.account, first.id).await.unwrap(), [attempt(2), attempt(10)]);
    assert_eq!(backend.ports.store.attempts(&stranger(), first.id).await.unwrap(), []);
    backend.write(vec![change(Some(&second), &Row { erased: true, ..next(&second, Status::Failed, None) })]).await;
    assert_eq!(backend.ports.store.attempts(&backend.account, first.id).await.unwrap(), []);
}

pub(super) async fn a_late_change_is_reported_until_it_is_forgotten(backend: &Backend) {
    let (store, first) = (&backend.ports.store, backend.row(1, Status::Retrying, Some(1)));
    backend
        .write(vec![
            Change { is_late: true, ..change(None, &first) },
            change(None, &backend.row(2, Status::Delivered, None)),
        ])
        .await;
    let seen = store.changed(&backend.account, 10).await.unwrap();
    assert_eq!(seen, std::slice::from_ref(&first));
    let second = next(&first, Status::Delivered, None);
    backend.write(vec![Change { is_late: true, ..change(Some(&first), &second) }]).await;
    store.forget_changes(&seen).await.unwrap();
    assert_eq!(
        store.changed(&backend.account, 10).await.unwrap(),
        std::slice::from_ref(&second),
        "it changed again after it was seen"
    );
    store.forget_changes(&[second]).await.unwrap();
    assert_eq!(store.changed(&backend.account, 10).await.unwrap(), []);
}

pub(super) async fn cells_and_counters_lose_no_concurrent_write(backend: &Backend) {
    let (store, account) = (&backend.ports.store, &backend.account);
    let cell = |name: &str, revision| Cell {
        name: name.into(),
        revision,
        value: "é".into(),
        expires: (revision == 1).then_some(Time::MAX),
    };
    for revision in 1..3 {
        let won = try_join_all((0..8).map(|_| store.put_cell(account, cell("state/gate/a", revision)))).await.unwrap();
        assert_eq!(won.iter().filter(|won| **won).count(), 1);
        assert_eq!(store.cell(account, "state/gate/a").await.unwrap(), Some(cell("state/gate/a", revision)));
    }
    assert!(!store.put_cell(account, cell("state/gate/b", 2)).await.unwrap());
    try_join_all(["state/gate/é", "state/job/a", "stats/gate/a"].map(|name| store.put_cell(account, cell(name, 1))))
        .await
        .unwrap();
    assert_eq!(store.cells(account, "state/gate/").await.unwrap(), [cell("state/gate/a", 2), cell("state/gate/é", 1)]);
    let mut totals = try_join_all((0..10).map(|_| store.add(account, "usage/a", 2))).await.unwrap();
    totals.sort_unstable();
    assert_eq!(totals, (1..=10).map(|step| step * 2).collect::<Vec<_>>());
    store.add(account, "refused/a", -1).await.unwrap();
    assert_eq!(store.counters(account, "usage/").await.unwrap(), [Counter { name: "usage/a".into(), value: 20 }]);
    assert_eq!(store.counters(account, "").await.unwrap().len(), 2);
    assert!(
        store.cell(&stranger(), "state/gate/a").await.unwrap().is_none()
            && store.counters(&stranger(), "").await.unwrap().is_empty()
    );
}
