//! What makes an event the same as another, and how a batch becomes several.

use super::Rules;
use crate::{
    crypto::fingerprint,
    event::Event,
    json::Json,
    limits,
    path::{Lists, Root},
    provider::Key,
    record::{Origin, Record},
};

impl Rules {
    /// The hash of the provider's id for this delivery. Only what a sender may repeat has one.
    pub fn delivery_key(&self, event: &Event) -> Option<String> {
        let preset: &[Key] = match event.record.origin {
            Origin::Webhook | Origin::Recovery | Origin::Aws | Origin::Poll => &self.provider.delivery_id,
            Origin::Split => &self.provider.item_id,
            Origin::Route | Origin::Replay | Origin::Schedule | Origin::Manual | Origin::System => return None,
        };
        // Every item of a batch has the same headers, so a key without a part of the body cannot tell them apart.
        let keys = Some(self.dedupe_keys(preset)?).filter(|keys| !event.record.is_item || reads_body(keys));
        keys.and_then(|keys| event.key_hash("delivery", keys)).or_else(|| event.record.delivery_key.clone())
    }

    /// `None` if the route keeps repeats.
    fn dedupe_keys<'a>(&'a self, preset: &'a [Key]) -> Option<&'a [Key]> {
        match self.route.source.dedupe.as_deref() {
            Some([only]) if only.to_string() == "false" => None,
            Some(own) if own.iter().all(|key| key.to_string() != "true") => Some(own),
            _ => Some(preset),
        }
    }

    /// The events that a batch holds, or `None` for an event that is no batch. Their ids follow from the batch's.
    pub fn split(&self, event: &Event, version: u64) -> Option<Result<Vec<Record>, String>> {
        let path =
            self.route.source.split.as_ref().filter(|_| !event.record.is_item && event.reception().miss.is_none())?;
        let found = event.get(path)?;
        let single = (event.lists(path.root) == Lists::Implied && found.members().is_some())
            .then(|| std::slice::from_ref(&found));
        let items = found.items().or(single)?;
        if items.len() > limits::SPLIT_ITEMS {
            return Some(Err(format!(
                "the batch has {} items, and `split` takes up to {}",
                items.len(),
                limits::SPLIT_ITEMS
            )));
        }
        let batch = &event.record;
        let is_replay = matches!(batch.origin, Origin::Replay | Origin::Route | Origin::Manual);
        let batch_key = self
            .dedupe_keys(&self.provider.delivery_id)
            .and_then(|keys| event.key_hash("batch", keys))
            .or_else(|| batch.delivery_key.clone())
            .filter(|_| !is_replay);
        let record = |(index, item): (usize, &Json)| {
            let id = batch.id.derive("split", index as u32, batch.id.route());
            let mut record = batch.child(id, if is_replay { batch.origin } else { Origin::Split }, version);
            record.headers.0.retain(|(name, _)| name != "content-encoding");
            record.headers.set("content-type", "application/json");
            let delivery_key =
                batch_key.as_ref().map(|key| fingerprint(&[key.as_bytes(), &(index as u64).to_be_bytes()]));
            Record { body: item.to_json().into(), is_item: true, delivery_key, ..record }
        };
        Some(Ok(items.iter().enumerate().map(record).collect()))
    }
}

fn reads_body(keys: &[Key]) -> bool {
    keys.iter().any(|key| key.0.iter().all(|path| path.root == Root::Body))
}
