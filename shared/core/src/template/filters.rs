//! Hookweir's own template filters. Each passes a missing value on as missing.

use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use bigdecimal::{BigDecimal, RoundingMode};
use minijinja::{Environment, Error, ErrorKind, State, Value, value::Kwargs};

use super::value::{AS_JSON, ENCODED, Exact, to_json};
use crate::{
    crypto::sha256_hex,
    text::{nearest, shorten},
    time::Time,
};

pub(super) fn install(env: &mut Environment<'static>) {
    // Escaping follows from where a value lands, so these could only undo or double it.
    for name in ["safe", "escape", "e"] {
        env.remove_filter(name);
    }
    env.remove_global("debug");
    env.add_test("none", |value: Value| is_missing(&value));
    env.add_filter("default", default);
    env.add_filter("d", default);
    env.add_filter("date", date);
    env.add_filter("money", money);
    env.add_filter("tojson", |state: &State<'_, '_>, value: Value| {
        Ok::<_, Error>(Exact::value(AS_JSON, to_json(state, &value, 0)?))
    });
    env.add_filter("urlencode", |state: &mut State<'_, '_>, value: Value| {
        let encoded = BUILT_IN.empty_state().apply_filter("urlencode", &[value])?.to_string();
        state.consume_fuel(encoded.len() as u64 / 64).map(|()| Exact::value(ENCODED, encoded.into()))
    });
    env.add_filter("truncate", |state: &State<'_, '_>, value: Value, length: Option<usize>| {
        on_text(state, value, |text| Ok(shorten(text, length.unwrap_or(255)).into_owned()))
    });
    env.add_filter("sha256", |state: &State<'_, '_>, value: Value| {
        on_text(state, value, |text| Ok(sha256_hex(text.as_bytes())))
    });
    env.add_filter("base64", |state: &State<'_, '_>, value: Value| {
        on_text(state, value, |text| Ok(BASE64.encode(text)))
    });
}

static BUILT_IN: std::sync::LazyLock<Environment<'static>> = std::sync::LazyLock::new(Environment::new);

pub(super) fn advice(name: &str) -> String {
    const COMMON: [&str; 16] = [
        "default",
        "date",
        "money",
        "truncate",
        "sha256",
        "base64",
        "tojson",
        "urlencode",
        "upper",
        "lower",
        "title",
        "trim",
        "replace",
        "join",
        "length",
        "round",
    ];
    match nearest(name, COMMON) {
        _ if ["safe", "raw", "escape", "e"].contains(&name) => {
            "values are escaped for where they land, so remove it".into()
        }
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the common ones are {}", COMMON.join(", ")),
    }
}

fn is_missing(value: &Value) -> bool {
    value.is_undefined() || value.is_none()
}

/// Unlike Jinja's, it also replaces null, which is how payloads say "not set".
fn default(value: Value, fallback: Option<Value>, when_false: Option<bool>) -> Value {
    let replace = is_missing(&value) || (when_false == Some(true) && !value.is_true());
    if replace { fallback.unwrap_or_else(|| "".into()) } else { value }
}

fn on_text(
    state: &State<'_, '_>,
    value: Value,
    change: impl FnOnce(&str) -> Result<String, String>,
) -> Result<Value, Error> {
    if is_missing(&value) {
        return Ok(value);
    }
    let json = to_json(state, &value, 0)?;
    let text = json.to_text();
    state.consume_fuel(text.len() as u64 / 64)?;
    change(&text).map(Value::from).map_err(|cause| Error::new(ErrorKind::InvalidOperation, cause))
}

fn date(
    state: &State<'_, '_>,
    value: Value,
    format: Option<&str>,
    zone: Option<&str>,
    named: Kwargs,
) -> Result<Value, Error> {
    let format = format.or(named.get("format")?).unwrap_or("%Y-%m-%dT%H:%M:%S%:z");
    let zone = zone.or(named.get("tz")?).unwrap_or("UTC");
    named.assert_all_used()?;
    on_text(state, value, |text| {
        let unreadable = || "`date` takes Unix seconds or milliseconds, or an ISO 8601 date or time".to_owned();
        let zone = jiff::tz::TimeZone::get(zone).map_err(|_| "`date` was given a time zone that does not exist")?;
        let time = match text.parse::<f64>() {
            // As seconds, this would be past the year 5000.
            Ok(number) if number.abs() >= 1e11 => Time::from_millis(number as i64).timestamp().to_zoned_datetime(zone),
            Ok(seconds) => jiff::Timestamp::from_millisecond((seconds * 1e3) as i64)
                .map_err(|_| unreadable())?
                .to_zoned_datetime(zone),
            Err(_) => match text.parse::<jiff::Timestamp>() {
                Ok(instant) => instant.to_zoned_datetime(zone),
                Err(_) => text
                    .parse::<jiff::civil::DateTime>()
                    .and_then(|local| local.to_zoned_datetime(zone))
                    .map_err(|_| unreadable())?,
            },
        };
        jiff::fmt::strtime::format(format, &time).map_err(|error| format!("`date` cannot use that format: {error}"))
    })
}

/// The digits after the point, by ISO 4217, with the Malagasy ariary counted whole as payment providers do.
fn decimals(currency: &str) -> i64 {
    const WHOLE: &str = "BIF CLP DJF GNF ISK JPY KMF KRW MGA PYG RWF UGX VND VUV XAF XOF XPF";
    const THOUSANDTHS: &str = "BHD IQD JOD KWD LYD OMR TND";
    let listed = |list: &str| list.split(' ').any(|code| code == currency);
    if listed(WHOLE) { 0 } else { 2 + i64::from(listed(THOUSANDTHS)) }
}

fn money(state: &State<'_, '_>, value: Value, currency: Option<Value>, named: Kwargs) -> Result<Value, Error> {
    let currency =
        currency.or(named.get("currency")?).and_then(|code| Some(code.as_str()?.to_uppercase())).unwrap_or_default();
    let in_minor_units = named.get::<Option<bool>>("minor")?.unwrap_or(false);
    named.assert_all_used()?;
    on_text(state, value, |text| {
        let plain = text.len() <= 60 && !text.contains(['e', 'E']);
        let amount = plain.then(|| text.trim().parse::<BigDecimal>().ok()).flatten().ok_or("`money` takes a number")?;
        let decimals = decimals(&currency);
        let amount = if in_minor_units { amount * BigDecimal::new(1.into(), decimals) } else { amount };
        let rounded = amount.with_scale_round(decimals, RoundingMode::HalfUp).to_plain_string();
        let (mut out, point) = (rounded.clone(), rounded.find('.').unwrap_or(rounded.len()));
        for at in (1 + usize::from(rounded.starts_with('-'))..point).rev().filter(|at| (point - at) % 3 == 0) {
            out.insert(at, ',');
        }
        Ok(format!("{out} {currency}").trim_end().to_owned())
    })
}
