//! Templates. Rendering yields the author's text and the event's values apart, and only then joins them, so that each
//! value is escaped for where it lands and is never rendered a second time.

mod escape;
mod filters;
mod jinja;
mod value;

use std::{
    borrow::Cow,
    sync::{Arc, LazyLock},
};

pub use escape::Escape;
pub(crate) use escape::TOO_LARGE;
use regex::Regex;

use crate::{destination::Chat, event::Event, json::Json, path::Path};

/// A raw block, a comment, a statement, or an expression with its content.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
    let raw = r"\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}";
    let pattern = format!(
        r"(?s){raw}|\{{#.*?#\}}|\{{%(?<statement>(?:{quoted}|.)*?)%\}}|\{{\{{(?<expression>(?:{quoted}|.)*?)\}}\}}"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

static BARE_PATH: LazyLock<Regex> = LazyLock::new(|| {
    let key = r#"(?:[\w@#$](?:[\w@#$-]|\\.)*|\*\*?)"#;
    let quoted = r#"(?:"[^"]*"|'[^']*')"#;
    let bracket = format!(r"\[(?:[0-9]+|\*|{quoted})\]");
    Regex::new(&format!(r"^(?:{key}|\[{quoted}\])(?:\.(?:{key}|{quoted})|{bracket})*$")).expect("the pattern is valid")
});

fn bare_path(expression: &str) -> Option<Path> {
    BARE_PATH.is_match(expression.trim()).then(|| expression.trim().parse().ok()).flatten()
}

pub struct Template(Form);

enum Form {
    /// Only text and bare paths, which need no template engine.
    Plain(Vec<(String, Option<Path>)>),
    Jinja(Box<jinja::Program>),
}

pub(crate) enum Piece<'a> {
    /// The author's own.
    Text(Cow<'a, str>),
    /// Null when it is missing.
    Value(Json),
    /// From `tojson`: JSON even inside text.
    Json(Json),
    /// From `urlencode`: not to be encoded again.
    Encoded(Json),
}

impl Template {
    pub fn is_template(text: &str) -> bool {
        text.contains("{{") || text.contains("{%")
    }

    pub fn compile(source: &str) -> Result<Template, String> {
        if !Template::is_template(source) {
            return Ok(Template(Form::Plain(vec![(source.into(), None)])));
        }
        let (mut parts, mut end) = (Vec::new(), 0);
        for tag in TAG.captures_iter(source) {
            let Some(path) = tag.name("expression").and_then(|expression| bare_path(expression.as_str())) else {
                break;
            };
            path.check_field()?;
            parts.push((source[end..tag.get_match().start()].to_owned(), Some(path)));
            end = tag.get_match().end();
        }
        parts.push((source[end..].to_owned(), None));
        match parts.iter().any(|(text, _)| Template::is_template(text)) {
            true => Ok(Template(Form::Jinja(Box::new(jinja::Program::compile(source)?)))),
            false => Ok(Template(Form::Plain(parts))),
        }
    }

    pub(crate) fn pieces(&self, event: &Arc<Event>) -> Result<Vec<Piece<'_>>, String> {
        match &self.0 {
            Form::Jinja(program) => program.run(event),
            Form::Plain(parts) => {
                let pieces = parts.iter().flat_map(|(text, path)| {
                    let value = path.as_ref().map(|path| Piece::Value(event.get(path).unwrap_or_default()));
                    (!text.is_empty()).then(|| Piece::Text(text.into())).into_iter().chain(value)
                });
                Ok(pieces.collect())
            }
        }
    }

    pub fn render(&self, event: &Arc<Event>, escape: Escape, chat: Option<Chat>) -> Result<String, String> {
        escape.join(self.pieces(event)?, chat)
    }

    /// As a JSON value: text, unless the template is one expression and nothing else, which keeps its type.
    pub fn value(&self, event: &Arc<Event>, chat: Option<Chat>) -> Result<Json, String> {
        let is_one_expression = match &self.0 {
            Form::Plain(parts) => parts.len() == 2 && parts.iter().all(|(text, _)| text.is_empty()),
            Form::Jinja(program) => program.is_one_expression,
        };
        let pieces = self.pieces(event)?;
        match &pieces[..] {
            [Piece::Value(value)] if is_one_expression => Chat::neutralise(chat, value.clone()),
            _ => Escape::Text.join(pieces, chat).map(Json::from),
        }
    }
}
