//! Printing one event's story.

use anyhow::Result;
use hookweir_core::{
    destination::Preview,
    rules::{BranchTrace, ConditionTrace},
    text::shorten,
};
use hookweir_engine::operate::{CallView, DeliveryView, EventDetail};

use crate::output::{indented, or_dash, say, when};

const BODY_CHARACTERS: usize = 4_000;

fn mark(holds: bool) -> char {
    if holds { '✓' } else { '✗' }
}

pub(super) fn print_branches(branches: &[BranchTrace]) -> Result<()> {
    for branch in branches {
        let verdict = match (&branch.skipped, branch.matched) {
            (Some(reason), _) => format!("skipped: {reason}"),
            (None, true) if branch.conditions.is_empty() => "matches every event".into(),
            (None, matched) => {
                format!("{} (needs {})", if matched { "matched" } else { "did not match" }, branch.match_)
            }
        };
        say!("\n{} Branch {} {verdict}", mark(branch.matched), branch.name);
        print_conditions(&branch.conditions, 4)?;
    }
    Ok(())
}

fn print_conditions(conditions: &[ConditionTrace], indent: usize) -> Result<()> {
    for condition in conditions {
        let lead = format!("{:indent$}{}", "", mark(condition.matched));
        let Some(path) = &condition.path else {
            say!("{lead} {}:", condition.op);
            print_conditions(&condition.conditions, indent + 4)?;
            continue;
        };
        let found = match (&condition.found, &condition.note, &condition.suggestion) {
            (Some(found), ..) => format!("found {found}"),
            (None, Some(note), _) => format!("missing: {note}"),
            (None, None, Some(near)) => format!("missing; the nearest path is {near}"),
            (None, None, None) => "missing".into(),
        };
        say!(
            "{lead} {path} {}{}: {found}",
            condition.op,
            condition.value.as_ref().map_or_else(String::new, |value| format!(" {value}"))
        );
    }
    Ok(())
}

pub(super) fn print_call(call: &CallView) -> Result<()> {
    if let Some(endpoint) = &call.endpoint {
        say!("\nEndpoint {endpoint}");
    }
    if let Some(miss) = call.miss {
        say!("\nA miss ({}): {}", miss.name(), miss.reason());
        call.errors
            .iter()
            .try_for_each(|error| anyhow::Ok(say!("    {} ({}): {}", error.path, error.code, error.message)))?;
    }
    let Some(reply) = &call.reply else { return Ok(()) };
    let what = match (&reply.error, reply.status) {
        (Some(error), _) => format!("fails: {error}"),
        (_, Some(status)) => format!("{status} {}", reply.content_type.as_deref().unwrap_or_default()),
        _ => "whatever its first destination answers".into(),
    };
    say!("\nReply to the caller (branch {}): {what}", reply.branch);
    print_request(None, reply.body.as_deref(), false)
}

pub(super) fn print_request(request: Option<&Preview>, body: Option<&str>, is_binary: bool) -> Result<()> {
    if let Some(request) = request {
        say!("    {} {}", request.method, request.url);
        request.headers.iter().try_for_each(|(name, value)| anyhow::Ok(say!("    {name}: {value}")))?;
    }
    match body {
        Some(_) if is_binary => say!("\n    (binary; `hookweir events body` writes the bytes)"),
        Some(body) if !body.is_empty() => say!("\n{}", indented(&shorten(body, BODY_CHARACTERS), 4)),
        _ => {}
    }
    Ok(())
}

pub(super) fn print_event(detail: &EventDetail) -> Result<()> {
    let event = &detail.event;
    say!(
        "{}  {}{}",
        event.id,
        event.status,
        event.reason.as_ref().map_or_else(String::new, |reason| format!(": {reason}"))
    );
    let origin = format!("{:?}", event.origin).to_lowercase();
    let facts = [
        (
            "Route",
            Some(format!(
                "{} ({})",
                if event.route.is_empty() { "-" } else { &event.route },
                if event.verified { "verified" } else { "not verified" }
            )),
        ),
        ("Type", event.event_type.clone()),
        (
            "Received",
            Some(format!(
                "{} UTC, {} bytes, config version {}",
                when(event.received_at),
                event.size,
                detail.config_version
            )),
        ),
        ("From", event.parent.map(|parent| format!("{parent} ({origin})")).or((origin != "webhook").then_some(origin))),
        ("See", event.link.map(|link| link.to_string())),
        (
            "Next",
            (detail.recoverable && event.link.is_none())
                .then(|| format!("mend the secret, then `hookweir routes recover {}`", event.route)),
        ),
    ];
    for (name, value) in facts.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        say!("{name:9}{value}");
    }
    if let Some(method) = &detail.method {
        let query = detail
            .query
            .as_ref()
            .filter(|query| !query.is_empty())
            .map_or_else(String::new, |query| format!("?{query}"));
        let url = format!("(the route's URL){}{query}", detail.path.as_deref().unwrap_or_default());
        say!("\nRequest");
        print_request(
            Some(&Preview { method: method.clone(), url, headers: detail.headers.clone() }),
            event.body.as_deref(),
            event.body_base64.is_some(),
        )?;
    }
    print_call(&detail.call)?;
    print_branches(&detail.branches)?;
    detail.deliveries.iter().try_for_each(print_delivery)
}

fn print_delivery(delivery: &DeliveryView) -> Result<()> {
    let reason = delivery.reason.as_ref().map_or_else(String::new, |reason| format!(": {reason}"));
    say!(
        "\nTo {} (branch {}): {}{reason}{}",
        delivery.destination,
        delivery.branch,
        delivery.status,
        if delivery.late { ", out of order" } else { "" }
    );
    print_request(delivery.request.as_ref(), delivery.body.as_deref(), delivery.body_base64.is_some())?;
    if delivery.body_differs {
        say!("    This body was worked out again, and differs from the one that was sent.");
    }
    for attempt in &delivery.attempts {
        let answer = attempt.error.clone().unwrap_or_else(|| {
            format!("{} {}", or_dash(attempt.status), shorten(attempt.reply.trim(), 200).replace('\n', " "))
        });
        say!(
            "{}    Attempt {} at {}, {} ms: {}",
            if attempt.number == 1 { "\n" } else { "" },
            attempt.number,
            when(attempt.at),
            attempt.duration_ms,
            answer.trim_end()
        );
    }
    delivery.next_attempt_at.map_or(Ok(()), |next| Ok(say!("    Next attempt at {}", when(next))))
}
