//! Writing a config as YAML, with every number exactly as it was given.

use serde::Serialize;

use crate::json::Json;

const INLINE_WIDTH: usize = 100;

/// Goes through JSON text, because a YAML serializer would take payload numbers through `f64`.
pub fn to_yaml<T: Serialize>(value: &T) -> String {
    let json = serde_json::to_vec(value).map_err(|error| error.to_string()).and_then(|text| Json::parse(text.into()));
    let mut out = String::new();
    write_block(&json.expect("config values serialise"), "", &mut out);
    out
}

fn write_block(value: &Json, indent: &str, out: &mut String) {
    let deeper = format!("{indent}  ");
    for (key, member) in value.members().into_iter().flatten() {
        out.extend([indent, &scalar(key), ":"]);
        match (inline(member), member.as_str().filter(|text| suits_literal_block(text))) {
            (_, Some(text)) => {
                out.push_str(if text.ends_with('\n') { " |\n" } else { " |-\n" });
                text.lines().for_each(|line| out.extend([if line.is_empty() { "" } else { &deeper }, line, "\n"]));
            }
            (Some(text), _) => out.extend([" ", &text, "\n"]),
            (None, _) => {
                out.push('\n');
                write_block(member, &deeper, out);
            }
        }
    }
    for item in value.items().into_iter().flatten() {
        let mut block = inline(item).map_or_else(String::new, |text| format!("{deeper}{text}\n"));
        if block.is_empty() {
            write_block(item, &deeper, &mut block);
        }
        out.extend([indent, "- ", &block[deeper.len()..]]);
    }
    if value.children().next().is_none() {
        out.extend([indent, &inline(value).unwrap_or_default(), "\n"]);
    }
}

fn suits_literal_block(text: &str) -> bool {
    let plain = text.chars().all(|c| c == '\n' || (!c.is_control() && !is_special(c)));
    plain
        && text.trim_end().contains('\n')
        && !text.starts_with([' ', '\n'])
        && text.strip_suffix('\n').unwrap_or(text) == text.trim_end()
}

/// Characters that JSON leaves as they are and YAML does not.
fn is_special(c: char) -> bool {
    matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// One line, for a scalar or a short collection of them.
fn inline(value: &Json) -> Option<String> {
    let leaf = |value: &Json| match value.as_str() {
        Some(text) => (!text.contains('\n')).then(|| scalar(text)),
        None => value.children().next().is_none().then(|| value.to_json()),
    };
    let text = match (value.members(), value.items()) {
        (Some(members), _) if !members.is_empty() => {
            let members = members.iter().map(|(key, value)| Some(format!("{}: {}", scalar(key), leaf(value)?)));
            format!("{{ {} }}", members.collect::<Option<Vec<_>>>()?.join(", "))
        }
        (_, Some(items)) => format!("[{}]", items.iter().map(leaf).collect::<Option<Vec<_>>>()?.join(", ")),
        _ => return Some(value.as_str().map_or_else(|| value.to_json(), scalar)),
    };
    (text.len() <= INLINE_WIDTH).then_some(text)
}

fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./*".contains(c))
        && !["true", "false", "null", "yes", "no", "on", "off", "y", "n", "inf", "nan", "infinity"]
            .contains(&text.to_lowercase().as_str());
    if is_word {
        return text.into();
    }
    Json::quote(text).chars().map(|c| if is_special(c) { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
}
