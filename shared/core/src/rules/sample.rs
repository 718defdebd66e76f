//! Running the samples that a config holds against their expected results.

use std::sync::Arc;

use super::{Planned, Rules};
use crate::{
    config::{ExpectedDelivery, Place, Problems, Sample},
    event::Event,
    headers::Headers,
    id::{AccountId, EventId},
    json::{Decimal, Json},
    record::Record,
    text::shorten,
};

impl Rules {
    /// The event itself, or for a batch the events that it becomes.
    pub fn events_of(&self, record: Record) -> Result<Vec<Arc<Event>>, String> {
        let event = self.event(Arc::new(record));
        match self.split(&event, event.record.version).transpose()? {
            Some(items) => Ok(items.into_iter().map(|item| self.event(Arc::new(item))).collect()),
            None => Ok(vec![event]),
        }
    }

    pub(crate) fn check_samples(&self, samples: &[Sample], place: &Place, problems: &mut Problems) {
        for (index, sample) in samples.iter().enumerate() {
            let name = sample.name.as_ref().map_or_else(|| "the sample".into(), |name| format!("sample `{name}`"));
            problems
                .note(&place.index(index), self.run_sample(sample).map_err(|cause| format!("{name} fails: {cause}")));
        }
    }

    fn run_sample(&self, sample: &Sample) -> Result<(), String> {
        let mut headers: Headers = sample.headers.iter().collect();
        if sample.body.as_str().is_none() && headers.get("content-type").is_none() {
            headers.set("content-type", "application/json");
        }
        let body = sample.body.as_str().map_or_else(|| sample.body.to_json(), str::to_owned);
        let record = Record::new(EventId::MIN, AccountId::default(), 0, headers, body.into());
        let method = sample.method.as_deref().unwrap_or("POST").trim().to_uppercase();
        let path = sample.path.clone();
        let events = self.events_of(Record { query: sample.query.clone(), method, path, ..record })?;
        let plan: Vec<_> = events.iter().flat_map(|event| self.plan(event)).collect();
        if let Some(error) = plan.iter().find_map(|planned| planned.content.as_ref().err()) {
            return Err(error.clone());
        }
        if let Some(expected) = &sample.expect.branches {
            let matches: Vec<_> = events.iter().map(|event| self.matches(event)).collect();
            let matched =
                self.branches.iter().enumerate().filter(|(index, _)| matches.iter().any(|of_event| of_event[*index]));
            let matched: Vec<_> = matched.map(|(_, branch)| branch.name.clone()).collect();
            if matched.len() != expected.len() || !matched.iter().all(|name| expected.contains(name)) {
                return Err(format!(
                    "expected the branches [{}], but [{}] matched",
                    expected.join(", "),
                    matched.join(", ")
                ));
            }
        }
        let Some(expected) = &sample.expect.deliveries else { return Ok(()) };
        if expected.len() != plan.len() {
            return Err(format!("expected {} deliveries, but there are {}", expected.len(), plan.len()));
        }
        expected.iter().zip(&plan).try_for_each(|(expected, planned)| self.compare_delivery(expected, planned))
    }

    fn compare_delivery(&self, expected: &ExpectedDelivery, planned: &Planned) -> Result<(), String> {
        let label = self.target(planned.branch, planned.destination).map_or("", |target| &target.label);
        if let Some(wanted) = expected
            .destination
            .as_ref()
            .filter(|wanted| *wanted != label && crate::destination::mask_url(wanted) != label)
        {
            return Err(format!("expected a delivery to `{wanted}`, but it goes to `{label}`"));
        }
        let (Some(wanted), Ok(content)) = (&expected.body, &planned.content) else { return Ok(()) };
        let sent = String::from_utf8_lossy(&content.body);
        let same = match wanted.as_str() {
            Some(text) => text == sent,
            None => Json::parse(content.body.clone()).is_ok_and(|sent| same_value(wanted, &sent)),
        };
        if same {
            Ok(())
        } else {
            Err(format!("`{label}` is sent {}, not {}", shorten(&sent, 500), shorten(&wanted.to_text(), 500)))
        }
    }
}

/// The same types and values, in any order of keys. It goes no deeper than `wanted`, which a config bounds.
fn same_value(wanted: &Json, sent: &Json) -> bool {
    let same_size = || wanted.children().count() == sent.children().count();
    match (wanted.open(), sent.open()) {
        (Json::Number(a), Json::Number(b)) => Decimal::parse(a) == Decimal::parse(b),
        (Json::Array(a), Json::Array(b)) => same_size() && a.iter().zip(b.iter()).all(|(a, b)| same_value(a, b)),
        (Json::Object(a), Json::Object(_)) => {
            same_size() && a.iter().all(|(key, a)| sent.get(key).is_some_and(|b| same_value(a, b)))
        }
        (a, b) => a == b,
    }
}
