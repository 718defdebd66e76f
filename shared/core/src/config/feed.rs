//! Sources that are not webhooks.

use std::collections::HashSet;

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Config, Connection, Kind, Place, Problems, Route, Secret, Source, Target, check::AWS_ONLY};
use crate::{text::is_default, time::Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    #[default]
    Webhook,
    Schedule,
    Manual,
    System,
    Eventbridge,
    Sqs,
    Dynamodb,
    Telegram,
}

impl SourceKind {
    pub fn name(self) -> &'static str {
        ["webhook", "schedule", "manual", "system", "eventbridge", "sqs", "dynamodb", "telegram"][self as usize]
    }

    /// Whether it reads what the deployment's IAM role may read.
    pub fn is_aws(self) -> bool {
        matches!(self, SourceKind::Eventbridge | SourceKind::Sqs | SourceKind::Dynamodb)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// Minute, hour, day of the month, month and day of the week.
    pub cron: String,
    /// An IANA name such as Europe/Berlin. UTC unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
}

impl Schedule {
    fn compile(&self) -> Result<(Cron, TimeZone), String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        let cron = parser.parse(self.cron.trim()).map_err(|cause| {
            format!("`cron` takes five fields, like \"0 3 * * MON-FRI\" for 03:00 on weekdays ({cause})")
        })?;
        let name = self.time_zone.as_deref().unwrap_or("UTC").trim();
        let zone =
            TimeZone::get(name).map_err(|_| format!("`{name}` is not a time zone; write it like Europe/Berlin"))?;
        Ok((cron, zone))
    }

    /// The ticks up to and including `now`, newest first.
    pub fn ticks_until(&self, now: Time) -> Result<impl Iterator<Item = Time> + use<>, String> {
        let (cron, zone) = self.compile()?;
        let after = Time::from_seconds(now.seconds() + 1).timestamp().to_zoned_datetime(zone);
        Ok(cron.iter_before(after).map(|tick| Time::from_millis(tick.timestamp().as_millisecond())))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Telegram {
    /// The bot's token.
    pub token: Secret,
    /// For a Bot API server of your own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SystemEvent {
    DeliveryFailed,
    BreakerOpened,
    BreakerClosed,
    ConnectionPaused,
    RoutePaused,
    QuotaNear,
    QuotaReached,
    HoldExpiring,
    SignaturesFailing,
    Integrity,
    StoreRestored,
    DeadLetters,
    SourceFailing,
    /// A reading every five minutes, to filter on.
    Backlog,
}

impl SystemEvent {
    /// All that call for a person.
    pub const ALERTS: [SystemEvent; 13] = {
        use SystemEvent::*;
        [
            DeliveryFailed,
            BreakerOpened,
            BreakerClosed,
            ConnectionPaused,
            RoutePaused,
            QuotaNear,
            QuotaReached,
            HoldExpiring,
            SignaturesFailing,
            Integrity,
            StoreRestored,
            DeadLetters,
            SourceFailing,
        ]
    };

    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
    }
}

impl Source {
    fn kinds(&self) -> impl Iterator<Item = SourceKind> + use<> {
        let kinds = [
            (self.schedule.is_some(), SourceKind::Schedule),
            (self.manual, SourceKind::Manual),
            (self.system.is_some(), SourceKind::System),
            (self.eventbridge.is_some(), SourceKind::Eventbridge),
            (self.sqs.is_some(), SourceKind::Sqs),
            (self.dynamodb.is_some(), SourceKind::Dynamodb),
            (self.telegram.is_some(), SourceKind::Telegram),
        ];
        kinds.into_iter().filter_map(|(is_set, kind)| is_set.then_some(kind))
    }

    pub fn kind(&self) -> SourceKind {
        self.kinds().next().unwrap_or_default()
    }
}

/// No hop header survives a queue or a bus, so this loop is caught here or not at all.
fn feeds_itself(route: &Route, config: &Config) -> bool {
    let hears_own_events = route
        .source
        .eventbridge
        .iter()
        .flat_map(|names| names.iter())
        .any(|name| ["*", "hookweir"].contains(&name.trim()));
    let is_source = |connection: &Connection| match connection.kind {
        Kind::Sqs => connection.arn.as_deref() == route.source.sqs.as_deref().map(str::trim),
        kind => kind == Kind::Eventbridge && hears_own_events,
    };
    let (mut reached, mut seen) = (vec![route], HashSet::new());
    while let Some(route) = reached.pop() {
        for to in route.branches.iter().flat_map(|branch| branch.to.iter()).map(|to| &to.0) {
            if to.connection.as_ref().and_then(|name| config.connections.get(name)).is_some_and(is_source) {
                return true;
            }
            reached
                .extend(to.route.as_ref().filter(|name| seen.insert(*name)).and_then(|name| config.routes.get(name)));
        }
    }
    false
}

pub(super) fn check(route: &Route, config: &Config, target: Target, route_place: &Place, problems: &mut Problems) {
    let (source, kind) = (&route.source, route.source.kind());
    let place = route_place.key("source").key(kind.name());
    let is_arn = |arn: &Option<String>, service: &str, start: &str| {
        let parts: Vec<_> = arn.iter().flat_map(|arn| arn.trim().split(':')).collect();
        matches!(parts[..], ["arn", _, name, _, _, resource, ..] if name == service && resource.len() > start.len() && resource.starts_with(start))
    };
    let is_http = |url: &String| {
        url::Url::parse(url).is_ok_and(|url| {
            let is_bare = url.query().is_none()
                && url.fragment().is_none()
                && url.username().is_empty()
                && url.password().is_none();
            ["http", "https"].contains(&url.scheme()) && is_bare
        })
    };
    let is_name = |name: &String| name.trim() == "*" || !(name.trim().is_empty() || name.contains('*'));
    let verdict = match kind {
        SourceKind::Webhook => return,
        _ if source.kinds().count() > 1 => Err("a route has one source; make a route for each".into()),
        _ if kind.is_aws() && target == Target::OneMachine => {
            Err(format!("this source is read with the deployment's IAM role, {AWS_ONLY}"))
        }
        _ if feeds_itself(route, config) => Err("the route sends to what it reads from, which would never end".into()),
        SourceKind::Schedule => source.schedule.iter().try_for_each(|schedule| {
            let never = || "this day never comes; check the day and the month".to_owned();
            schedule.ticks_until(Time::from_seconds(1 << 31))?.next().map(drop).ok_or_else(never)
        }),
        SourceKind::System if source.system.iter().all(|kinds| kinds.is_empty()) => {
            Err("list the kinds of event, like [delivery_failed, breaker_opened]".into())
        }
        SourceKind::Eventbridge
            if source.eventbridge.iter().all(|names| names.is_empty() || !names.iter().all(is_name)) =>
        {
            Err("list the events' sources, in full like [aws.s3], or \"*\" for all".into())
        }
        SourceKind::Sqs if !is_arn(&source.sqs, "sqs", "") => {
            Err("give the queue's ARN, like arn:aws:sqs:us-east-1:123456789012:orders".into())
        }
        SourceKind::Dynamodb if !is_arn(&source.dynamodb, "dynamodb", "table/") => {
            Err("give the table's ARN, like arn:aws:dynamodb:us-east-1:123456789012:table/orders".into())
        }
        SourceKind::Telegram => source.telegram.iter().try_for_each(|bot| {
            let fits = |byte: u8| byte.is_ascii_alphanumeric() || b":_-".contains(&byte);
            match bot.token.text().map(str::trim) {
                Some(token)
                    if token.split_once(':').is_none_or(|(id, _)| id.parse::<u64>().is_err())
                        || !token.bytes().all(fits) =>
                {
                    Err("paste the bot's `token` alone: digits, a colon, then letters and digits".into())
                }
                _ if !bot.api_url.iter().all(is_http) => {
                    Err("write `api_url` like https://bots.example.com, without a login or a query".into())
                }
                _ => Ok(()),
            }
        }),
        _ => Ok(()),
    };
    problems.note(&place, verdict);
    let for_callers = [
        ("source.secrets", source.secrets.is_some()),
        ("source.allow_ips", source.allow_ips.is_some()),
        ("endpoints", !route.endpoints.is_empty()),
        ("reply", route.reply.is_some()),
        ("cors", !route.cors.is_empty()),
        ("form", route.form.is_some()),
        ("openapi", route.openapi),
    ];
    for (keys, _) in for_callers.into_iter().filter(|(_, is_set)| *is_set) {
        let place = keys.split('.').fold(route_place.clone(), |place, key| place.key(key));
        problems.add(place, format!("a route with the source `{}` has no URL; remove this key", kind.name()));
    }
}
