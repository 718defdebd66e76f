//! Lambda's three kinds of event as Hookweir's. They are read as text, so that every digit survives.

use hookweir_core::{headers::Headers, json::Json};
use hookweir_engine::sources::{AwsEvent, AwsSource};

/// Each event, with its name in a partial batch response.
pub(crate) fn events(payload: &str) -> Result<Vec<(Option<String>, AwsEvent)>, String> {
    let whole = Json::parse(payload.to_owned().into())?;
    if let Some(records) = whole.get("Records").and_then(Json::items) {
        return records.iter().map(record).collect();
    }
    let source = AwsSource::EventBridge(text(&whole, "source")?);
    Ok(vec![(None, AwsEvent { source, id: text(&whole, "id")?, headers: as_json(), body: payload.into() })])
}

fn text(object: &Json, name: &str) -> Result<String, String> {
    let missing = || format!("this is not an event of EventBridge, SQS or a DynamoDB stream: it has no `{name}`");
    object.get(name).and_then(Json::as_str).map(str::to_owned).ok_or_else(missing)
}

fn as_json() -> Headers {
    Headers::from_iter([("content-type", "application/json")])
}

fn record(record: &Json) -> Result<(Option<String>, AwsEvent), String> {
    let arn = text(record, "eventSourceARN")?;
    let Some(change) = record.get("dynamodb") else {
        let (id, body) = (text(record, "messageId")?, text(record, "body")?);
        let is_json = Json::parse(body.clone().into()).is_ok();
        let headers =
            if is_json { as_json() } else { Headers::from_iter([("content-type", "text/plain; charset=utf-8")]) };
        return Ok((Some(id.clone()), AwsEvent { source: AwsSource::Queue(arn), id, headers, body }));
    };
    let table = arn.split("/stream/").next().unwrap_or_default().to_owned();
    let image = |name| change.get(name).map_or(Json::Null, item);
    let body = Json::object([
        ("type", text(record, "eventName")?.into()),
        ("table", table.rsplit('/').next().unwrap_or_default().into()),
        ("keys", image("Keys")),
        ("new", image("NewImage")),
        ("old", image("OldImage")),
    ]);
    let (source, id) = (AwsSource::Table(table), text(record, "eventID")?);
    Ok((Some(text(change, "SequenceNumber")?), AwsEvent { source, id, headers: as_json(), body: body.to_json() }))
}

fn item(attributes: &Json) -> Json {
    Json::object(attributes.members().into_iter().flatten().map(|(name, value)| (name.clone(), attribute(value))))
}

/// `{"N": "1.10"}` becomes `1.10`. Binary values stay in base64. DynamoDB nests at most 32 levels.
fn attribute(typed: &Json) -> Json {
    let number = |digits: &Json| Json::parse(digits.to_text().into_owned().into()).unwrap_or_else(|_| digits.clone());
    match typed.members().and_then(|members| members.first()).map(|(kind, value)| (&**kind, value)) {
        None | Some(("NULL", _)) => Json::Null,
        Some(("N", digits)) => number(digits),
        Some(("NS", set)) => Json::array(set.children().map(number)),
        Some(("L", list)) => Json::array(list.children().map(attribute)),
        Some(("M", map)) => item(map),
        Some((_, value)) => value.clone(),
    }
}
