//! Slack, Discord and Microsoft Teams: their messages, their limits and their markup.

use crate::{
    config::Kind,
    event::Event,
    headers::is_credential,
    json::Json,
    path::{self, Step},
    text::shorten,
};

const DEFAULT_FACTS: usize = 10;
const TEAMS_BYTES: usize = 28_000;
const DISCORD_EMBED_CHARACTERS: usize = 6_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chat {
    Slack,
    Discord,
    Teams,
}

/// How many characters or items each place takes. Longer ones are cut.
const SLACK_LIMITS: [(&str, usize); 6] = [
    ("text", 40_000),
    ("blocks", 50),
    ("blocks.*.text.text", 3_000),
    ("blocks.*.fields", 10),
    ("blocks.*.fields.*.text", 2_000),
    ("blocks.*.elements.*.text", 3_000),
];
const DISCORD_LIMITS: [(&str, usize); 9] = [
    ("content", 2_000),
    ("embeds", 10),
    ("embeds.*.title", 256),
    ("embeds.*.description", 4_096),
    ("embeds.*.fields", 25),
    ("embeds.*.fields.*.name", 256),
    ("embeds.*.fields.*.value", 1_024),
    ("embeds.*.footer.text", 2_048),
    ("embeds.*.author.name", 256),
];
const TEAMS_LIMITS: [(&str, usize); 6] =
    [("title", 256), ("text", 5_000), ("facts", 25), ("facts.*.title", 100), ("facts.*.value", 500), ("buttons", 6)];

impl Chat {
    pub fn of(kind: Kind) -> Option<Chat> {
        [(Kind::Slack, Chat::Slack), (Kind::Discord, Chat::Discord), (Kind::Teams, Chat::Teams)]
            .into_iter()
            .find_map(|(known, chat)| (known == kind).then_some(chat))
    }

    /// The fields that make a transform's result a message.
    pub(crate) fn message_keys(self) -> &'static [&'static str] {
        match self {
            Chat::Slack => &["text", "blocks", "attachments"],
            Chat::Discord => &["text", "content", "embeds"],
            Chat::Teams => &["text", "title", "facts", "buttons", "attachments", "body"],
        }
    }

    /// A payload's value, made unable to ping anyone or to pose as a link.
    pub(crate) fn neutralise(chat: Option<Chat>, value: Json) -> Result<Json, String> {
        chat.map_or(Ok(value.clone()), |chat| Ok(value.map_strings(&|text| chat.escape(text))?))
    }

    fn escape(self, text: &str) -> String {
        let is_link =
            text.starts_with("https://") && !text.contains(|c: char| c.is_whitespace() || "<>@]|".contains(c));
        if is_link {
            return text.into();
        }
        // A zero-width space breaks the markup and leaves the text readable.
        let markup = match self {
            Chat::Slack => [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")],
            Chat::Discord => [("](", "]\u{200b}("), ("<@", "<\u{200b}@"), ("<#", "<\u{200b}#")],
            Chat::Teams => [("](", "]\u{200b}("), ("]:", "]\u{200b}:"), ("<at", "<\u{200b}at")],
        };
        let pings = [("@everyone", "@\u{200b}everyone"), ("@here", "@\u{200b}here"), ("@channel", "@\u{200b}channel")];
        markup.iter().chain(&pings).fold(text.into(), |text: String, (from, to)| text.replace(from, to))
    }

    /// Finishes a message that a transform wrote.
    pub(crate) fn message(self, mut message: Json) -> Result<Json, String> {
        let has = |key: &&str| message.get(key).is_some_and(|value| !value.to_text().is_empty());
        if !self.message_keys().iter().any(has) {
            return Err(format!("the message is empty; it needs one of: {}", self.message_keys().join(", ")));
        }
        match self {
            Chat::Slack => {
                fit(&mut message, &SLACK_LIMITS);
                let blocks = message.get_mut("blocks").and_then(Json::items_mut).into_iter().flatten();
                let headers = blocks.filter(|block| block.get("type").and_then(Json::as_str) == Some("header"));
                headers.for_each(|header| fit(header, &[("text.text", 150)]));
                Ok(message)
            }
            Chat::Discord => discord(message),
            Chat::Teams => teams(message),
        }
    }

    /// The route, the event's type, and the first fields of `shown`.
    pub(crate) fn default_message(self, event: &Event, shown: &Json) -> Result<Json, String> {
        let facts = event.root(path::Root::Event);
        let fact = |name| facts.get(name).map(|value| self.escape(&value.to_text())).filter(|text| !text.is_empty());
        let title = ["route", "type"].into_iter().filter_map(fact).collect::<Vec<_>>().join(": ");
        let facts = leading_fields(shown).into_iter().map(|(name, value)| (self.escape(&name), self.escape(&value)));
        let facts = facts.chain(fact("id").map(|id| ("event".to_owned(), id)));
        let text = |kind: &str, text: String| Json::object([("type", kind.into()), ("text", text.into())]);
        self.message(match self {
            Chat::Slack => {
                let plain = |line: String| {
                    Json::object([("type", "mrkdwn".into()), ("text", line.into()), ("verbatim", Json::Bool(true))])
                };
                let mut lines: Vec<_> = facts.map(|(name, value)| format!("*{name}:* {value}")).collect();
                // Escapes can take the section past its limit. Whole lines go, and the last, with the event's id, stays.
                while lines.len() > 1 && lines.iter().map(|line| line.chars().count() + 1).sum::<usize>() > 3_000 {
                    lines.remove(lines.len() - 2);
                }
                let header = Json::object([("type", "header".into()), ("text", text("plain_text", title.clone()))]);
                let section = Json::object([("type", "section".into()), ("text", plain(lines.join("\n")))]);
                Json::object([("text", title.into()), ("blocks", Json::array([header, section]))])
            }
            Chat::Discord => {
                let fields = facts.map(|(name, value)| {
                    Json::object([("name", name.into()), ("value", value.into()), ("inline", Json::Bool(true))])
                });
                Json::object([(
                    "embeds",
                    Json::array([Json::object([("title", title.into()), ("fields", Json::array(fields))])]),
                )])
            }
            Chat::Teams => Json::object([
                ("title", title.into()),
                ("facts", Json::object(facts.map(|(name, value)| (name, value.into())))),
            ]),
        })
    }
}

/// The fields that say most, looked for inside the usual envelopes. None that is named as a credential is shown.
fn leading_fields(payload: &Json) -> Vec<(String, String)> {
    const TELLING: &str = "id name title full_name action status state conclusion amount amount_total amount_due total total_price currency \
                           email reason ref html_url login message description";
    let inner = |outer: &'_ Json, key| outer.get(key).filter(|inner| inner.members().is_some()).cloned();
    let subject = inner(payload, "data").map_or_else(|| payload.clone(), |data| inner(&data, "object").unwrap_or(data));
    let (mut queue, mut found) = (std::collections::VecDeque::from([("", "body", 0, &subject)]), Vec::new());
    for _ in 0..500 {
        let Some((parent, key, depth, value)) = queue.pop_front() else { break };
        let is_noise = key == "node_id" || (key.ends_with("url") && key != "html_url");
        match value.scalar() {
            _ if is_credential(&key.to_lowercase()) => {}
            Some(text) if text.trim().is_empty() || is_noise => {}
            Some(text) => {
                // A telling name counts for two levels of depth.
                let rank = depth
                    + if TELLING.split(' ').any(|name| name == key) { 0 } else { 2 }
                    + 3 * usize::from(matches!(value, Json::Bool(_)));
                found.push((
                    rank,
                    shorten(&path::join(if depth > 1 { parent } else { "" }, key), 60).into_owned(),
                    shorten(text, 200).into_owned(),
                ));
            }
            None => {
                queue.extend(
                    value
                        .members()
                        .into_iter()
                        .flatten()
                        .take(120)
                        .map(|(name, member)| (key, &**name, depth + 1, member)),
                );
                queue.extend(value.items().and_then(|items| Some((parent, key, depth, items.first()?))));
            }
        }
    }
    found.sort_by_key(|(rank, ..)| *rank);
    found.into_iter().take(DEFAULT_FACTS).map(|(_, name, text)| (name, text)).collect()
}

fn fit(message: &mut Json, limits: &[(&str, usize)]) {
    fn each(value: &mut Json, steps: &[&str], cut: &impl Fn(&mut Json)) {
        match steps.split_first() {
            Some((&"*", rest)) => value.items_mut().into_iter().flatten().for_each(|item| each(item, rest, cut)),
            Some((key, rest)) => value.get_mut(key).into_iter().for_each(|next| each(next, rest, cut)),
            None => cut(value),
        }
    }
    for (place, most) in limits {
        // Lists have plural names. A button's `text` is an object, and anything else becomes text.
        let cut = |value: &mut Json| match place.ends_with('s') {
            true => value.items_mut().into_iter().for_each(|items| items.truncate(*most)),
            false if value.is_null() || (place.contains("elements") && value.members().is_some()) => {}
            false => *value = Json::from(&*shorten(&value.to_text(), *most)),
        };
        each(message, &place.split('.').collect::<Vec<_>>(), &cut);
    }
}

fn discord(mut message: Json) -> Result<Json, String> {
    if let Some(text) = path::take(&mut message, &[Step::key("text")]).filter(|_| message.get("content").is_none()) {
        path::set(&mut message, &[Step::key("content")], text);
    }
    if message.get("allowed_mentions").is_none() {
        path::set(&mut message, &[Step::key("allowed_mentions")], Json::object([("parse", Json::array([]))]));
    }
    fit(&mut message, &DISCORD_LIMITS);
    let mut characters = 0;
    for (place, _) in DISCORD_LIMITS.iter().filter(|(place, _)| place.starts_with("embeds.")) {
        path::any(&message, &place.parse::<path::Path>()?.steps, path::Lists::Exact, &mut |text| {
            characters += text.as_str().map_or(0, |text| text.chars().count());
            false
        });
    }
    match characters {
        ..=DISCORD_EMBED_CHARACTERS => Ok(message),
        _ => Err(format!(
            "the embeds hold {characters} characters, and Discord takes 6,000; shorten them with `truncate`"
        )),
    }
}

fn teams(mut message: Json) -> Result<Json, String> {
    if message.get("attachments").is_none() {
        let card = if message.get("body").is_some() { message } else { adaptive_card(message) };
        let content_type = "application/vnd.microsoft.card.adaptive".into();
        let attachment = Json::object([("contentType", content_type), ("contentUrl", Json::Null), ("content", card)]);
        message = Json::object([("type", "message".into()), ("attachments", Json::array([attachment]))]);
    }
    // Teams accepts a larger card and then never posts it.
    let fits = message.to_json_within(TEAMS_BYTES).is_some();
    if fits {
        Ok(message)
    } else {
        Err("the card is over the 28 KB that Teams takes; shorten it with `truncate`".into())
    }
}

fn adaptive_card(mut parts: Json) -> Json {
    // Facts and buttons may be written as `title: value`, or as a list of objects.
    for (key, second) in [("facts", "value"), ("buttons", "url")] {
        let Some(written) = parts.get_mut(key) else { continue };
        let text = |item: &Json, key| item.get(key).map(|value| value.to_text().into_owned());
        let listed = written
            .items()
            .into_iter()
            .flatten()
            .filter_map(|item| Some((text(item, "title").or(text(item, "name"))?, text(item, second)?)));
        let keyed = written
            .members()
            .into_iter()
            .flatten()
            .map(|(title, value)| (title.to_string(), value.to_text().into_owned()));
        let usable = listed
            .chain(keyed)
            .filter(|(_, value)| key == "facts" || value.starts_with("https://") || value.starts_with("http://"));
        let action = (key == "buttons").then(|| ("type", Json::from("Action.OpenUrl")));
        *written = Json::array(usable.map(|(title, value)| {
            Json::object(action.clone().into_iter().chain([("title", title.into()), (second, value.into())]))
        }));
    }
    fit(&mut parts, &TEAMS_LIMITS);
    let filled = |key| {
        parts
            .get(key)
            .filter(|value| !value.to_text().is_empty() && value.items().is_none_or(|items| !items.is_empty()))
    };
    let block = |text: &Json| {
        [("type", "TextBlock".into()), ("text", Json::from(&*text.to_text())), ("wrap", Json::Bool(true))]
    };
    let title = filled("title").map(|title| {
        Json::object(block(title).into_iter().chain([("weight", "Bolder".into()), ("size", "Medium".into())]))
    });
    let facts = filled("facts").map(|facts| Json::object([("type", "FactSet".into()), ("facts", facts.clone())]));
    let body = Json::array([title, filled("text").map(|text| Json::object(block(text))), facts].into_iter().flatten());
    let card = [("type", "AdaptiveCard".into()), ("version", "1.2".into()), ("body", body)];
    Json::object(card.into_iter().chain(filled("buttons").map(|buttons| ("actions", buttons.clone()))))
}
