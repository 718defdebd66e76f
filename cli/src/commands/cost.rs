//! `hookweir cost`: a month's bill on AWS, from the calls that an event makes and one table of prices.
//!
//! The end-to-end tests count the calls of real runs on an emulator, and hold this model to them.

use anyhow::{Result, ensure};
use hookweir_core::{config::Size, limits};
use hookweir_engine::ports::INLINE_BYTES;
use serde::Serialize;

use crate::output::{Ui, say, table};

/// List prices in dollars for us-east-1, without the free tier.
mod price {
    pub(super) const DATE: &str = "2026";
    const MILLION: f64 = 1e6;
    pub(super) const GATEWAY_REQUEST: f64 = 1.00 / MILLION;
    pub(super) const INVOCATION: f64 = 0.20 / MILLION;
    /// At 256 MB on arm64.
    pub(super) const FUNCTION_SECOND: f64 = 0.000_013_333_4 / 4.0;
    pub(super) const S3_PUT_OR_LIST: f64 = 5.00 / MILLION;
    pub(super) const S3_GET: f64 = 0.40 / MILLION;
    pub(super) const S3_GB_MONTH: f64 = 0.023;
    pub(super) const SQS_REQUEST: f64 = 0.40 / MILLION;
    pub(super) const SQS_FAIR_SURCHARGE: f64 = 0.10 / MILLION;
    pub(super) const WRITE_UNIT: f64 = 0.625 / MILLION;
    pub(super) const READ_UNIT: f64 = 0.125 / MILLION;
    /// With point-in-time recovery.
    pub(super) const TABLE_GB_MONTH: f64 = 0.25 + 0.20;
    pub(super) const LOGS_GB: f64 = 0.50;
    pub(super) const EGRESS_GB: f64 = 0.09;
    pub(super) const SECRET_MONTH: f64 = 0.40;
    pub(super) const METRIC_MONTH: f64 = 0.30;
    pub(super) const ALARM_MONTH: f64 = 0.10;
}

const MINUTES_A_MONTH: f64 = 43_200.0;
const GB: f64 = (1_u64 << 30) as f64;
/// Assumed, since an emulator's times say nothing: ingest's two writes, and a batch to a 200 ms destination.
const INGEST_SECONDS: f64 = 0.04;
const BATCH_SECONDS: f64 = 0.22;

#[derive(clap::Args)]
pub(crate) struct Cost {
    /// In a month
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    events: u64,
    /// Of a body
    #[arg(long, default_value = "2KB")]
    size: Size,
    /// For each event
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=500))]
    destinations: u32,
    /// Events that a consumer gets at once. Lambda fills batches as traffic grows
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=10))]
    batch: u32,
}

#[derive(Serialize)]
struct Calls {
    s3_puts: f64,
    s3_gets: f64,
    sqs_requests: f64,
    /// For a deduplicated event. With several destinations it is the most, since results that land together share a write.
    write_units: f64,
    /// The reconciler's.
    read_units: f64,
}

#[derive(Serialize)]
struct Line {
    item: &'static str,
    per_million: f64,
    month: f64,
}

#[derive(Serialize)]
struct Estimate {
    prices: String,
    per_event: Calls,
    lines: Vec<Line>,
    per_million: f64,
    idle: f64,
    total: f64,
}

/// What a stack costs with no events.
fn idle() -> f64 {
    use price::*;
    let function = |seconds: f64| INVOCATION + seconds * FUNCTION_SECOND + 400.0 / GB * LOGS_GB;
    let reconcile =
        function(0.5) + 5.0 * S3_GET + 5.0 * S3_PUT_OR_LIST + 37.0 * READ_UNIT + WRITE_UNIT + 4.0 * SQS_REQUEST;
    let readings = 2.0 * S3_GET + 2.0 * READ_UNIT + 2.0 * SQS_REQUEST;
    // Lambda keeps five pollers on each of two queues, and each asks three times a minute.
    let minute = function(0.1) + 3.0 * S3_GET + 30.0 * SQS_REQUEST + (reconcile + readings) / 5.0;
    let retention = function(0.5) + 3.0 * S3_GET + 5.0 * S3_PUT_OR_LIST + 35.0 * READ_UNIT;
    (minute + retention / 60.0) * MINUTES_A_MONTH + 2.0 * SECRET_MONTH + 3.0 * METRIC_MONTH + 10.0 * ALARM_MONTH
}

impl Cost {
    /// With `results` of its deliveries recorded. Its search filter grows with the body.
    fn row_bytes(&self, results: u32) -> f64 {
        let filter = match self.size.0 {
            ..16_000 => 192,
            16_000..128_000 => 1_200,
            _ => 3_200,
        };
        f64::from(435 + filter + 105 * self.destinations + 122 * results)
    }

    fn calls(&self) -> Calls {
        let (is_inline, batch) = (self.size.0 + 500 <= INLINE_BYTES, f64::from(self.batch));
        let message = if is_inline { (self.size.0 as f64 + 303.0) * 4.0 / 3.0 + 45.0 } else { 100.0 };
        let row_writes: f64 = (0..=self.destinations).map(|results| (self.row_bytes(results) / 1_024.0).ceil()).sum();
        Calls {
            s3_puts: 1.0,
            s3_gets: if is_inline { 0.0 } else { 1.0 },
            // The send, and a batch's receive and delete. Each 64 KB is a request.
            sqs_requests: 1.0 + ((message * batch / 65_536.0).ceil() + 1.0) / batch,
            write_units: 1.0 + row_writes,
            read_units: (self.row_bytes(self.destinations) / 4_096.0).ceil()
                + self.row_bytes(self.destinations) / 4_096.0,
        }
    }

    fn estimate(&self) -> Estimate {
        use price::*;
        let (calls, size, batch) = (self.calls(), self.size.0 as f64, f64::from(self.batch));
        let (row, fortnight) = (self.row_bytes(self.destinations), 14.0 / 30.0);
        let each = [
            ("Gateway", GATEWAY_REQUEST * (size / 524_288.0).ceil().max(1.0)),
            ("Lambda", INVOCATION * (1.0 + 1.0 / batch) + FUNCTION_SECOND * (INGEST_SECONDS + BATCH_SECONDS / batch)),
            // The reconciler lists and checkpoints 2,000 events with 6 requests.
            ("S3 requests", S3_PUT_OR_LIST * (calls.s3_puts + 6.0 / 2_000.0) + S3_GET * calls.s3_gets),
            ("SQS", SQS_REQUEST * calls.sqs_requests + SQS_FAIR_SURCHARGE),
            ("DynamoDB requests", WRITE_UNIT * calls.write_units + READ_UNIT * calls.read_units),
            (
                "Storage",
                ((size + 303.0 + 590.0 * fortnight) * S3_GB_MONTH + (row + 203.0) * fortnight * TABLE_GB_MONTH) / GB,
            ),
            ("Logs", (280.0 * (1.0 + 1.0 / batch) + 240.0) * LOGS_GB / GB),
            ("Egress", size * f64::from(self.destinations) * EGRESS_GB / GB),
        ];
        let lines: Vec<_> =
            each.map(|(item, cost)| Line { item, per_million: cost * 1e6, month: cost * self.events as f64 }).into();
        Estimate {
            prices: format!("list prices of {DATE} for us-east-1, without the free tier"),
            per_million: lines.iter().map(|line| line.per_million).sum(),
            total: idle() + lines.iter().map(|line| line.month).sum::<f64>(),
            idle: idle(),
            per_event: calls,
            lines,
        }
    }

    pub(crate) fn run(self, ui: Ui) -> Result<()> {
        ensure!(self.size.0 <= limits::BODY_BYTES, "a body is at most 4MB");
        ui.show(&self.estimate(), |estimate| {
            let dollars = |amount: f64| format!("${amount:.2}");
            let lines =
                estimate.lines.iter().map(|line| [line.item.into(), dollars(line.per_million), dollars(line.month)]);
            let sums = [
                ["The stack when idle".into(), String::new(), dollars(estimate.idle)],
                ["Total".into(), dollars(estimate.per_million), dollars(estimate.total)],
            ];
            table(["ITEM", "A MILLION", "A MONTH"], lines.chain(sums))?;
            Ok(say!("\nModelled on {}: an HTTP API, arm64, and destinations that answer in 200 ms.", estimate.prices))
        })
    }
}
