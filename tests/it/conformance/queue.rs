//! Intake and the queue.

use std::{collections::BTreeSet, time::Duration};

use hookweir_engine::{message::Message, ports::Need, row::Line};

use super::Backend;

pub(super) async fn receive_until(backend: &Backend, count: usize) -> Vec<Message> {
    let mut messages = Vec::new();
    let gather = async {
        while messages.len() < count {
            messages.extend((backend.receive)().await);
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), gather).await.unwrap();
    messages
}

pub(super) async fn an_accepted_event_is_logged_and_reaches_the_engine(backend: &Backend) {
    let records = [
        backend.record(1, &b"\x00\xef\xbf\xbf"[..]),
        backend.record(2, vec![b'"'; 2 << 20]),
        backend.record(3, "keyed"),
    ];
    backend.ports.intake.accept(records[..2].to_vec(), Need::Durable).await.unwrap();
    backend.ports.intake.accept(records[2..].to_vec(), Need::LoggedAndQueued).await.unwrap();
    assert_eq!(backend.ports.queue.depth().await.unwrap().intake, 3);
    let mut messages = receive_until(backend, 3).await;
    messages.sort_by_key(Message::event);
    for (message, record) in messages.into_iter().zip(records) {
        assert_eq!(message.event(), Some(record.id));
        assert!(!matches!(&message, Message::Event { record: carried, .. } if *carried != record));
        assert!(backend.ports.log.read(&backend.account, &[record.id]).await.unwrap() == [Some(record)]);
    }
    assert!(backend.ports.queue.dead_letters(10).await.unwrap().is_empty());
}

pub(super) async fn every_line_of_a_large_batch_is_woken(backend: &Backend) {
    let (account, at) = (&backend.account, backend.ports.clock.now());
    let lines: BTreeSet<_> = (0..25).map(|number| Line::To(format!("connection é {number}").into())).collect();
    let wake = |(number, line): (usize, &Line)| match number % 2 {
        0 => Message::Drain { account: account.clone(), line: line.clone(), at },
        _ => Message::Due { account: account.clone(), id: backend.id(1), line: line.clone(), at },
    };
    backend.ports.queue.send(lines.iter().enumerate().map(wake).collect()).await.unwrap();
    assert_eq!(
        receive_until(backend, 25)
            .await
            .iter()
            .filter_map(|message| Some(message.wake()?.0.clone()))
            .collect::<BTreeSet<_>>(),
        lines
    );
}
