//! Instants and spans. The present is always an argument.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::Duration,
};

use crate::text::text_type;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3_600);
pub const DAY: Duration = Duration::from_secs(86_400);

/// Milliseconds since 1970, written as RFC 3339.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);
text_type!(Time, "a time such as 2027-01-31T09:00:00Z");

impl Time {
    pub const ZERO: Time = Time(0);
    /// The last day of the year 9998, which every calendar function still takes.
    pub const MAX: Time = Time(253_370_678_400_000);

    pub fn from_millis(millis: i64) -> Time {
        Time(millis.clamp(0, Time::MAX.0))
    }

    pub fn from_seconds(seconds: i64) -> Time {
        Time::from_millis(seconds.saturating_mul(1_000))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> i64 {
        self.0 / 1_000
    }

    /// Zero when `earlier` is later.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0) as u64)
    }

    /// The start of the minute, hour or day (UTC) that this is in.
    pub fn floor(self, unit: Duration) -> Time {
        Time(self.0 - self.0 % millis(unit))
    }

    /// The start of this calendar month (UTC), and of the next.
    pub fn month(self) -> (Time, Time) {
        let date = self.timestamp().to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
        let start = self.floor(DAY) - DAY * (date.day() as u32 - 1);
        (start, start + DAY * date.days_in_month() as u32)
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or_default()
    }
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;
    fn add(self, span: Duration) -> Time {
        Time::from_millis(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, span: Duration) -> Time {
        Time::from_millis(self.0.saturating_sub(millis(span)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = String;
    fn from_str(text: &str) -> Result<Time, String> {
        let parsed = text.parse::<jiff::Timestamp>();
        let parsed = parsed.map_err(|_| format!("`{text}` is not a time; write it like 2027-01-31T09:00:00Z"))?;
        Ok(Time::from_millis(parsed.as_millisecond()))
    }
}

/// A length of time as people write it: `500ms`, `30s`, `1h30m`, `7d`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);
text_type!(Span, "a duration such as 30s, 4m or 2h");

impl FromStr for Span {
    type Err = String;
    fn from_str(text: &str) -> Result<Span, String> {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let span = text.to_lowercase().parse::<jiff::Span>().and_then(|span| span.to_duration(days));
        span.and_then(Duration::try_from)
            .map(|span| Span(Duration::from_millis(millis(span) as u64)))
            .map_err(|_| format!("`{text}` is not a duration; give a number and a unit, like 500ms, 30s, 4m, 2h or 7d"))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.0.as_millis();
        let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
        match units.iter().find(|(unit, _)| total > 0 && total.is_multiple_of(unit.as_millis())) {
            Some((unit, name)) => write!(f, "{}{name}", total / unit.as_millis()),
            None => write!(f, "{total}ms"),
        }
    }
}

/// So many in a second, a minute or an hour: `10/s`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    pub count: u32,
    pub per: Duration,
}
text_type!(Rate, "a rate such as 10/s or 600/m");

const RATE_UNITS: [(Duration, &[&str]); 3] =
    [(SECOND, &["s", "sec", "second"]), (MINUTE, &["m", "min", "minute"]), (HOUR, &["h", "hour"])];

impl Rate {
    pub fn interval(self) -> Duration {
        self.per / self.count
    }
}

impl FromStr for Rate {
    type Err = String;
    fn from_str(text: &str) -> Result<Rate, String> {
        let parsed = text.to_lowercase().split_once('/').and_then(|(count, unit)| {
            let (per, _) = RATE_UNITS.iter().find(|(_, names)| names.contains(&unit.trim()))?;
            let count = count.trim().parse().ok().filter(|count| (1..=1_000_000).contains(count))?;
            Some(Rate { count, per: *per })
        });
        parsed.ok_or_else(|| format!("`{text}` is not a rate; write it like 10/s, 600/m or 1000/h"))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = RATE_UNITS.iter().find(|(per, _)| *per == self.per).map_or("s", |(_, names)| names[0]);
        write!(f, "{}/{unit}", self.count)
    }
}
