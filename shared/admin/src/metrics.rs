//! `/metrics`, in Prometheus's text format.

use axum::{http::header, response::IntoResponse};
use hookweir_core::id::AccountId;

use crate::extract::{Call, Failure};

/// The figures cover every account, so they are for the deployment's own.
pub(crate) async fn metrics(call: Call) -> Result<impl IntoResponse, Failure> {
    if call.caller.account != AccountId::default() {
        call.caller.require_admin()?;
    }
    let (counts, now) = (&call.counts, call.readings().await?);
    let counters = [
        ("events_accepted_total", "Requests that were logged and acknowledged.", counts.accepted.get() as f64),
        ("acknowledge_seconds_total", "The time that acknowledging those took.", counts.ack_micros.get() as f64 / 1e6),
        ("requests_refused_total", "Requests that were answered 4xx.", counts.refused.get() as f64),
        ("requests_unavailable_total", "Requests that were answered 503.", counts.unavailable.get() as f64),
        ("deliveries_delivered_total", "Deliveries that succeeded.", counts.delivered.get() as f64),
        ("deliveries_failed_total", "Deliveries that failed for good.", counts.failed.get() as f64),
        ("attempts_failed_total", "Attempts that a destination did not take.", counts.failed_attempts.get() as f64),
    ];
    let gauges = [
        ("backlog", "Events that wait.", Some(now.backlog)),
        (
            "backlog_age_seconds",
            "The age of the event at the front of the slowest line.",
            Some(now.backlog_age_seconds),
        ),
        ("open_breakers", "Connections whose breaker is open.", Some(now.open_breakers)),
        ("oldest_held_seconds", "The age of the oldest event that is held.", Some(now.oldest_held_seconds)),
        ("dead_letters", "Messages that failed too often.", Some(now.dead_letters)),
        ("checkpoint_age_seconds", "Since the reconciler last saved its progress.", now.checkpoint_age_seconds),
    ];
    let counters = counters.into_iter().map(|(name, help, value)| (name, help, "counter", value));
    let gauges = gauges.into_iter().filter_map(|(name, help, value)| Some((name, help, "gauge", value? as f64)));
    let lines = counters.chain(gauges).map(|(name, help, kind, value)| {
        format!("# HELP hookweir_{name} {help}\n# TYPE hookweir_{name} {kind}\nhookweir_{name} {value}\n")
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], lines.collect::<String>()))
}
