//! Erasing, pruning, and indexing words for search.

use std::collections::HashSet;

use hookweir_core::{
    id::{AccountId, EventId},
    search::Words,
    time::DAY,
};
use hookweir_engine::Result;

use super::{COPY, ERASED, EVENT, EventLog, Shared, frame_of, label, record_in, writer};
use crate::{LocalError, blocking, store::Placed};

const WORD_BYTES: usize = 16 << 10;
const INDEX_STEP_BYTES: usize = 2 << 20;
const COPY_STEP_BYTES: u64 = 4 << 20;

impl Shared {
    /// The frame keeps its length, its id and its account. The rest becomes zeros.
    pub(super) fn erase(&self, account: &AccountId, ids: &[EventId]) -> Result<(), LocalError> {
        // The tombstones must be in the journal before the payloads go.
        self.store.flush()?;
        for (id, position) in ids.iter().zip(self.store.log_positions(account, ids)?) {
            if let Some(frame) = position.map(|position| self.series.read(position)).transpose()?.flatten() {
                let zeros = frame.payload.len() - label(&frame).map_or(0, |(_, _, start)| start);
                self.series.overwrite(
                    frame.position,
                    &frame_of(ERASED, *id, account, |out| out.resize(out.len() + zeros, 0)),
                )?;
                self.store.index([Placed { id: *id, account: account.clone(), position: None }], 0);
            }
        }
        self.store.scrub()
    }
}

impl EventLog {
    /// Forgets the old records at once. Their space returns with each file that holds nothing newer.
    pub(super) async fn prune_before(&self, before: EventId, keep: &HashSet<EventId>) -> Result<u64> {
        let (shared, kept) = (self.shared.clone(), keep.clone());
        let (removed, first_needed, mut survivors) = blocking(move || shared.store.prune_log(before, &kept)).await?;
        let last_file = self.shared.series.starts().last().copied().unwrap_or(0);
        let mut started = None;
        self.shared.series.scan(last_file, self.end(), |frame| {
            started = label(&frame).map(|(id, ..)| id.time());
            Ok(started.is_none())
        })?;
        // A file of a day at most, so that a quiet log also gives its space back.
        if started.is_some_and(|started| started + DAY <= self.clock.now()) {
            self.command(Vec::new(), true).await?;
        }
        let cursor = self.shared.store.positions().cursor;
        let limit = first_needed.min(cursor);
        let first_kept_file = self.shared.series.starts().into_iter().rfind(|start| *start <= limit).unwrap_or(0);
        survivors.retain(|position| *position < first_kept_file);
        let _alone = self.rewriting.lock().await;
        let (mut copies, mut bytes) = (Vec::new(), 0);
        for position in survivors {
            let Some(frame) = self.shared.series.read(position)?.filter(|frame| frame.kind != ERASED) else { continue };
            let Some((id, account, start)) = label(&frame) else { continue };
            let copy = frame_of(COPY, id, &account, |out| out.extend_from_slice(&frame.payload[start..]));
            bytes += copy.len();
            copies.push(writer::Entry { frame: copy, content: writer::Content::Copy(id, account), may_repeat: false });
            if bytes >= COPY_STEP_BYTES {
                self.command(std::mem::take(&mut copies), false).await?;
                bytes = 0;
            }
        }
        self.command(copies, false).await?;
        let shared = self.shared.clone();
        blocking(move || {
            shared.store.flush()?;
            Ok(shared.series.remove_before(first_kept_file)?)
        })
        .await?;
        Ok(removed)
    }

    /// Indexes the next few events' words, and returns whether there are more.
    pub(crate) async fn index_words(&self) -> Result<bool> {
        let shared = self.shared.clone();
        blocking(move || {
            let Some((from, to)) = shared.store.unworded_range()? else { return Ok(false) };
            let (mut words, mut bytes) = (Vec::new(), 0);
            let end = shared.series.scan(from, to, |frame| {
                bytes += frame.payload.len();
                if let Some(record) = record_in(&frame)?.filter(|_| matches!(frame.kind, EVENT | COPY)) {
                    words.push((record.account.clone(), record.id, Words::of(&record, WORD_BYTES)));
                }
                Ok(bytes < INDEX_STEP_BYTES)
            })?;
            let has_more = bytes >= INDEX_STEP_BYTES;
            shared.store.save_words(&words, end.filter(|_| has_more).unwrap_or(to)).map(|()| has_more)
        })
        .await
    }
}
