//! The event log, with group commit: one sync covers every request that is waiting. Intake is a cursor on it.

mod upkeep;
mod writer;

use std::{
    collections::{HashSet, VecDeque},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc,
    },
};

use async_trait::async_trait;
use hookweir_core::{
    id::{AccountId, EventId},
    record::{FormatError, Record},
    time::Time,
};
use hookweir_engine::{
    Error, Result,
    ports::{Clock, Intake, KeyClaim, Log, Need},
};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::{
    LocalError, blocking,
    segments::{Appender, Frame, Series, Unplaced},
    store::{LocalStore, Placed},
};

const EVENT: u8 = 1;
/// An open event that retention moved out of an old file. Intake has seen it.
const COPY: u8 = 2;
const ERASED: u8 = 3;
/// Shows that the log can be written.
const PROBE: u8 = 4;

const LONE_BYTES: u64 = 64 << 10;
const BATCH_EVENTS: usize = 256;
const BATCH_BYTES: usize = 8 << 20;

pub(crate) struct EventLog {
    shared: Arc<Shared>,
    commands: mpsc::Sender<writer::Command>,
    /// Each call of `accept` holds a clone, which counts them.
    accepting: Arc<()>,
    clock: Arc<dyn Clock>,
    /// Retention must not copy forward a record that is being erased.
    rewriting: tokio::sync::Mutex<()>,
}

struct Shared {
    series: Arc<Series>,
    store: Arc<LocalStore>,
    /// Everything before this is synced.
    end: AtomicU64,
    /// Events synced since the process started.
    appended: AtomicU64,
    appender: Mutex<Appender>,
    /// The last commit held one event, and was quick.
    is_quiet: AtomicBool,
    tail: Mutex<Tail>,
    arrived: Notify,
}

/// The newest events, so that intake need not read back what was just written.
#[derive(Default)]
struct Tail {
    /// It holds every event from this position on.
    from: u64,
    events: VecDeque<(Arc<Record>, u64)>,
    bytes: usize,
}

/// A payload starts with the id and the account, so that the index is rebuilt without parsing records.
fn frame_of(kind: u8, id: EventId, account: &AccountId, rest: impl FnOnce(&mut Vec<u8>)) -> Unplaced {
    Unplaced::new(kind, |out| {
        out.extend_from_slice(&id.0);
        out.push(account.as_str().len() as u8);
        out.extend_from_slice(account.as_str().as_bytes());
        rest(out);
    })
}

/// The id, the account, and where the record starts.
fn label(frame: &Frame) -> Option<(EventId, AccountId, usize)> {
    let (id, [length, rest @ ..]) = frame.payload.split_first_chunk()? else { return None };
    let account = std::str::from_utf8(rest.get(..usize::from(*length))?).ok()?;
    Some((EventId(*id), account.parse().ok()?, id.len() + 1 + account.len()))
}

fn record_in(frame: &Frame) -> Result<Option<Arc<Record>>, FormatError> {
    let start = label(frame).filter(|_| matches!(frame.kind, EVENT | COPY)).map(|(_, _, start)| start);
    start.map(|start| Record::decode(frame.payload.slice(start..)).map(Arc::new)).transpose()
}

impl EventLog {
    pub(crate) fn open(
        folder: &Path,
        store: Arc<LocalStore>,
        clock: Arc<dyn Clock>,
    ) -> Result<Arc<EventLog>, LocalError> {
        let (series, positions) = (Series::open(folder, "events")?, store.positions());
        if !series.reaches(positions.cursor.max(positions.indexed))? {
            return Err(std::io::Error::other(
                "log/ lacks events that its own journal knows of; restore the whole folder from one backup",
            )
            .into());
        }
        let mut unflushed = 0;
        let appender = series.recover(positions.cursor.min(positions.indexed), |frame| {
            if frame.position >= positions.indexed {
                let placed = label(&frame).map(|(id, account, _)| Placed {
                    id,
                    account,
                    position: (frame.kind != ERASED).then_some(frame.position),
                });
                store.index(placed, frame.end());
            }
            // A key was claimed in memory before its event was acknowledged, and must be taken again before any repeat is.
            if frame.position >= positions.cursor
                && let Some(claim) = record_in(&frame)?.as_deref().and_then(KeyClaim::before_logging)
            {
                store.claim_keys(&[claim])?;
            }
            unflushed += 1;
            if unflushed % 50_000 == 0 { store.flush() } else { Ok(()) }
        })?;
        let tail = Mutex::new(Tail { from: appender.end(), ..Tail::default() });
        let shared = Arc::new(Shared {
            series,
            store,
            end: appender.end().into(),
            appended: 0.into(),
            appender: Mutex::new(appender),
            is_quiet: false.into(),
            tail,
            arrived: Notify::new(),
        });
        let commands = writer::spawn(shared.clone())?;
        Ok(Arc::new(EventLog { shared, commands, accepting: Arc::default(), clock, rewriting: <_>::default() }))
    }

    async fn command(&self, frames: Vec<writer::Entry>, rotate: bool) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        let stopped = || Error::Unavailable("the log's writer has stopped".into());
        self.commands.send(writer::Command { frames, rotate, done }).map_err(|_| stopped())?;
        outcome.await.map_err(|_| stopped())?
    }

    pub(crate) fn end(&self) -> u64 {
        self.shared.end.load(Ordering::Acquire)
    }

    pub(crate) fn appended(&self) -> u64 {
        self.shared.appended.load(Ordering::Relaxed)
    }

    pub(crate) async fn arrival(&self) {
        self.shared.arrived.notified().await;
    }

    /// The next events from `cursor` on, and the cursor after them.
    pub(crate) fn batch_from(&self, cursor: u64) -> Result<(Vec<Arc<Record>>, u64), LocalError> {
        let (mut records, mut bytes) = (Vec::new(), 0);
        let mut add = |record: Arc<Record>| {
            bytes += record.body.len();
            records.push(record);
            records.len() < BATCH_EVENTS && bytes < BATCH_BYTES
        };
        let mut tail = self.shared.tail.lock();
        if cursor < tail.from {
            let (until, mut has_room) = (tail.from, true);
            drop(tail);
            let end = self.shared.series.scan(cursor, until, |frame| {
                has_room = if frame.kind == EVENT { record_in(&frame)?.is_none_or(&mut add) } else { true };
                Ok(has_room)
            })?;
            return Ok((records, end.filter(|_| !has_room).unwrap_or(until)));
        }
        while let Some((record, end)) = tail.events.pop_front() {
            (tail.from, tail.bytes) = (end, tail.bytes - record.body.len());
            if !add(record) {
                return Ok((records, end));
            }
        }
        tail.from = self.end();
        Ok((records, tail.from))
    }

    /// How many events intake has still to see, counted up to a million, and when the first arrived.
    pub(crate) async fn unread(&self) -> Result<(u64, Option<Time>)> {
        let (shared, end) = (self.shared.clone(), self.end());
        blocking(move || {
            let (mut count, mut first) = (0, None);
            shared.series.scan(shared.store.positions().cursor, end, |frame| {
                if frame.kind == EVENT {
                    (count, first) = (count + 1, first.or(label(&frame).map(|(id, ..)| id.time())));
                }
                Ok(count < 1_000_000)
            })?;
            Ok((count, first))
        })
        .await
    }
}

impl Shared {
    fn read(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Arc<Record>>>, LocalError> {
        let read = |position: Option<u64>| {
            Ok(position
                .map(|position| self.series.read(position))
                .transpose()?
                .flatten()
                .map(|frame| record_in(&frame))
                .transpose()?
                .flatten())
        };
        self.store.log_positions(account, ids)?.into_iter().map(read).collect()
    }
}

#[async_trait]
impl Intake for EventLog {
    async fn accept(&self, records: Vec<Arc<Record>>, need: Need) -> Result<()> {
        let entry = |record: Arc<Record>| writer::Entry {
            frame: frame_of(EVENT, record.id, &record.account, |out| record.encode_into(out)),
            content: writer::Content::Event(record),
            may_repeat: need == Need::LoggedAndQueued,
        };
        let (entries, _counted): (Vec<_>, _) = (records.into_iter().map(entry).collect(), self.accepting.clone());
        // For a lone request on a fast disk, waking the writer and being woken take about as long as the sync.
        if self.shared.is_quiet.load(Ordering::Relaxed) && matches!(&entries[..], [one] if one.frame.len() < LONE_BYTES)
        {
            // Any other request that has arrived gets here first.
            tokio::task::yield_now().await;
            if Arc::strong_count(&self.accepting) == 2
                && let Some(mut appender) = self.shared.appender.try_lock()
            {
                return self
                    .shared
                    .commit(&mut appender, entries, false)
                    .inspect(|()| self.shared.arrived.notify_one());
            }
        }
        self.command(entries, false).await
    }
}

#[async_trait]
impl Log for EventLog {
    async fn append(&self, records: &[Arc<Record>]) -> Result<()> {
        self.accept(records.to_vec(), Need::LoggedAndQueued).await
    }

    async fn read(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Arc<Record>>>> {
        // One read takes less time than handing it to another thread.
        if ids.len() <= 1 {
            return Ok(self.shared.read(account, ids)?);
        }
        let (shared, account, ids) = (self.shared.clone(), account.clone(), ids.to_vec());
        blocking(move || shared.read(&account, &ids)).await
    }

    async fn ids(&self, account: &AccountId, after: EventId, before: EventId, limit: usize) -> Result<Vec<EventId>> {
        let (store, account) = (self.shared.store.clone(), account.clone());
        blocking(move || store.log_ids(&account, after, before, limit)).await
    }

    async fn probe(&self) -> Result<()> {
        self.command(
            vec![writer::Entry {
                frame: Unplaced::new(PROBE, |_| {}),
                content: writer::Content::Nothing,
                may_repeat: false,
            }],
            false,
        )
        .await
    }

    async fn erase(&self, account: &AccountId, ids: &[EventId]) -> Result<()> {
        let (shared, account, ids) = (self.shared.clone(), account.clone(), ids.to_vec());
        let _alone = self.rewriting.lock().await;
        blocking(move || shared.erase(&account, &ids)).await
    }

    async fn prune(&self, _: &[AccountId], before: Time, keep: &HashSet<EventId>, _: Time) -> Result<u64> {
        self.prune_before(EventId::first_at(before), keep).await
    }
}
