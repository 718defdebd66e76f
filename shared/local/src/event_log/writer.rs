//! The thread that appends. While it waits for one sync, the next batch gathers.

use std::{
    collections::HashSet,
    io,
    sync::{Arc, atomic::Ordering, mpsc},
};

use hookweir_core::{
    id::{AccountId, EventId},
    record::Record,
};
use hookweir_engine::{Error, Result};
use tokio::sync::oneshot;

use super::Shared;
use crate::{
    LocalError,
    segments::{Appender, Unplaced},
    store::Placed,
};

const GROUP_BYTES: u64 = 8 << 20;
const QUICK_SYNC: std::time::Duration = std::time::Duration::from_millis(1);
const TAIL_BYTES: usize = 8 << 20;
const TAIL_EVENTS: usize = 4_096;

pub(super) struct Command {
    pub(super) frames: Vec<Entry>,
    /// Start a new file first.
    pub(super) rotate: bool,
    pub(super) done: oneshot::Sender<Result<()>>,
}

pub(super) struct Entry {
    pub(super) frame: Unplaced,
    pub(super) content: Content,
    /// Its id was adopted or derived, so the log may have it already.
    pub(super) may_repeat: bool,
}

pub(super) enum Content {
    Event(Arc<Record>),
    Copy(EventId, AccountId),
    Nothing,
}

/// The thread ends when the last sender is dropped.
pub(super) fn spawn(shared: Arc<Shared>) -> io::Result<mpsc::Sender<Command>> {
    let (sender, commands) = mpsc::channel::<Command>();
    std::thread::Builder::new().name("log".into()).spawn(move || {
        while let Ok(first) = commands.recv() {
            let (mut entries, mut waiting, mut rotate, mut bytes) = (Vec::new(), Vec::new(), false, 0);
            for command in [first].into_iter().chain(commands.try_iter()) {
                bytes += command.frames.iter().map(|entry| entry.frame.len()).sum::<u64>();
                entries.extend(command.frames);
                waiting.push(command.done);
                rotate |= command.rotate;
                if bytes >= GROUP_BYTES {
                    break;
                }
            }
            let outcome = shared.commit(&mut shared.appender.lock(), entries, rotate);
            waiting.into_iter().for_each(|done| drop(done.send(outcome.clone())));
            shared.arrived.notify_one();
        }
    })?;
    Ok(sender)
}

impl Shared {
    pub(super) fn commit(&self, appender: &mut Appender, entries: Vec<Entry>, rotate: bool) -> Result<()> {
        let (began, is_single) = (tokio::time::Instant::now(), entries.len() == 1);
        let outcome = self.append(appender, entries, rotate).map_err(Error::from);
        self.is_quiet.store(is_single && began.elapsed() < QUICK_SYNC, Ordering::Relaxed);
        outcome
    }

    fn append(&self, appender: &mut Appender, entries: Vec<Entry>, rotate: bool) -> Result<(), LocalError> {
        if rotate {
            appender.rotate()?;
        }
        let (mut fresh, mut in_batch) = (Vec::with_capacity(entries.len()), HashSet::new());
        for entry in entries {
            if let Content::Event(record) = &entry.content
                && entry.may_repeat
                && (!in_batch.insert(record.id) || self.store.is_logged(&record.account, record.id)?)
            {
                continue;
            }
            fresh.push(entry);
        }
        let mut position =
            if fresh.is_empty() { appender.end() } else { appender.append(fresh.iter().map(|entry| &entry.frame))? };
        let (mut placed, mut events) = (Vec::with_capacity(fresh.len()), Vec::with_capacity(fresh.len()));
        for Entry { frame, content, .. } in fresh {
            match content {
                Content::Event(record) => {
                    placed.push(Placed { id: record.id, account: record.account.clone(), position: Some(position) });
                    events.push((record, position + frame.len()));
                }
                Content::Copy(id, account) => placed.push(Placed { id, account, position: Some(position) }),
                Content::Nothing => {}
            }
            position += frame.len();
        }
        self.store.index(placed, appender.end());
        self.appended.fetch_add(events.len() as u64, Ordering::Relaxed);
        let mut tail = self.tail.lock();
        tail.bytes += events.iter().map(|(record, _)| record.body.len()).sum::<usize>();
        tail.events.extend(events);
        while (tail.bytes > TAIL_BYTES || tail.events.len() > TAIL_EVENTS)
            && let Some((record, end)) = tail.events.pop_front()
        {
            (tail.from, tail.bytes) = (end, tail.bytes - record.body.len());
        }
        self.end.store(appender.end(), Ordering::Release);
        Ok(())
    }
}
