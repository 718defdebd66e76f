//! CloudWatch metrics, as log lines in the embedded metric format. Each is billed by the month, so there are five.

use hookweir_engine::{
    Base,
    metrics::{Count, Readings},
};
use serde_json::json;

fn print(base: &Base, metrics: &[(&str, &str, u64)]) {
    let names: Vec<_> = metrics.iter().map(|(name, unit, _)| json!({ "Name": name, "Unit": unit })).collect();
    let directive = json!({ "Namespace": "Hookweir", "Dimensions": [["Stack"]], "Metrics": names });
    let mut line = json!({
        "_aws": { "Timestamp": base.now().millis(), "CloudWatchMetrics": [directive] },
        "Stack": std::env::var("HOOKWEIR_STACK").unwrap_or_else(|_| "hookweir".into()),
    });
    metrics.iter().for_each(|(name, _, value)| line[name] = (*value).into());
    println!("{line}");
}

/// What went wrong since the last call, if anything did.
pub fn print_failures(base: &Base) {
    let counts: [(_, &Count); 2] =
        [("FailedDeliveries", &base.counts.failed), ("IngestErrors", &base.counts.unavailable)];
    for (name, count) in counts.map(|(name, count)| (name, count.take())).into_iter().filter(|(_, count)| *count > 0) {
        print(base, &[(name, "Count", count)]);
    }
}

pub fn print_readings(base: &Base, readings: Readings) {
    let mut metrics = vec![
        ("OpenBreakers", "Count", readings.open_breakers),
        ("OldestHeldSeconds", "Seconds", readings.oldest_held_seconds),
    ];
    metrics.extend(readings.checkpoint_age_seconds.map(|age| ("CheckpointAgeSeconds", "Seconds", age)));
    print(base, &metrics);
}
