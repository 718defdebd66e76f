//! Running the samples that a config holds against their expected results.

use std::sync::Arc;

use super::{Planned, Rules, compare::Comparison};
use crate::{
    config::{ExpectedDelivery, Place, Problems, Sample, Test},
    event::Event,
    headers::Headers,
    id::{AccountId, EventId},
    json::Json,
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
        let events = self.events_of(Record { query: sample.query.clone(), ..record })?;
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
            None => Json::parse(content.body.clone()).is_ok_and(|sent| {
                Comparison::compile(Test::Equals, Some(wanted), false).is_ok_and(|equals| equals.holds(&sent))
            }),
        };
        if same {
            Ok(())
        } else {
            Err(format!("`{label}` is sent {}, not {}", shorten(&sent, 500), shorten(&wanted.to_text(), 500)))
        }
    }
}
