//! Templates that need minijinja.
//!
//! The formatter prints each value as JSON between two control characters, which JSON itself never holds. The output
//! is then cut at those marks, so nothing in a payload can pass for the author's text.

use std::{
    collections::HashSet,
    io,
    sync::{Arc, LazyLock},
};

use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, syntax::SyntaxConfig};
use regex::{Captures, Regex};

use super::{Piece, TAG, TOO_LARGE, bare_path, filters, value};
use crate::{
    event::Event,
    json::Json,
    limits,
    path::{Path, Root, Step},
};

const MARK: char = '\u{1}';
const NAME: &str = "template";

static BASE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut env = Environment::new();
    env.set_debug(false);
    env.set_fuel(Some(limits::TEMPLATE_FUEL));
    env.set_undefined_behavior(UndefinedBehavior::Chainable);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    env.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the syntax is the default"));
    env.set_formatter(|out, state, printed| {
        let (kind, json) = value::to_marked_json(state, printed)?;
        let json = json
            .to_json_within(limits::OUTPUT_BYTES)
            .ok_or_else(|| Error::new(ErrorKind::InvalidOperation, TOO_LARGE))?;
        Ok(write!(out, "{MARK}{kind}{json}{MARK}")?)
    });
    filters::install(&mut env);
    env
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#));
static FILTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\|\s*(\w+)"));
static BINDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bfor\s+([\w\s,()]+?)\s+in\b|([\w\s,()]+?)=[^=]"));

static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b_request\.headers\.([\w-]*\w)"));

/// Jinja would read the hyphens in a header's name as minus signs.
fn quote_headers(code: &str) -> String {
    HEADER
        .replace_all(code, |header: &Captures<'_>| format!("_request.headers['{}']", header[1].to_lowercase()))
        .into_owned()
}

pub(super) struct Program {
    env: Environment<'static>,
    paths: Arc<[Path]>,
    pub(super) is_one_expression: bool,
}

impl Program {
    pub(super) fn compile(source: &str) -> Result<Program, String> {
        if source.contains(MARK) {
            return Err("the template holds the control character U+0001".into());
        }
        let locals = check_tags(source)?;
        let mut paths = Vec::new();
        let rewritten = TAG.replace_all(source, |tag: &Captures<'_>| {
            let Some(inner) = tag.name("expression").map(|inner| inner.as_str()) else {
                return if tag.name("statement").is_some() { quote_headers(&tag[0]) } else { tag[0].to_owned() };
            };
            let (head, filters) = inner
                .trim_matches('-')
                .split_at(inner.trim_matches('-').find('|').unwrap_or(inner.trim_matches('-').len()));
            // Before a filter, only what Jinja cannot read as anything else is a path.
            let Some(path) = bare_path(head).filter(|path| filters.is_empty() || path.has_wildcard()) else {
                return quote_headers(&tag[0]);
            };
            let local = match (path.root, path.steps.first()) {
                (Root::Body, Some(Step::Key(name, _)))
                    if locals.contains(&**name) && path.to_string().starts_with(&**name) =>
                {
                    format!(", {name}")
                }
                _ => String::new(),
            };
            let trim = |wanted: bool| if wanted { "-" } else { "" };
            let (before, after) = (trim(inner.starts_with('-')), trim(inner.ends_with('-')));
            paths.push(path);
            format!("{{{{{before} {}({}{local}) {} {after}}}}}", value::PATHS, paths.len() - 1, quote_headers(filters))
        });
        paths.iter().try_for_each(Path::check_field)?;
        let mut env = BASE.clone();
        env.add_template_owned(NAME, rewritten.into_owned()).map_err(describe)?;
        let is_one_expression =
            TAG.captures(source).is_some_and(|tag| tag.name("expression").is_some() && tag[0] == *source);
        Ok(Program { env, paths: paths.into(), is_one_expression })
    }

    pub(super) fn run(&self, event: &Arc<Event>) -> Result<Vec<Piece<'static>>, String> {
        let mut out = Bounded(Vec::new());
        let template = self.env.get_template(NAME).map_err(describe)?;
        template.render_captured_to(value::context(event.clone(), self.paths.clone()), &mut out).map_err(describe)?;
        let piece = |(index, part): (usize, &[u8])| {
            let Some((kind, json)) = part.split_first().filter(|_| index % 2 == 1) else {
                return Ok(Piece::Text(String::from_utf8_lossy(part).into_owned().into()));
            };
            let json = Json::parse(json.to_vec().into())?;
            Ok(match char::from(*kind) {
                value::AS_JSON => Piece::Json(json),
                value::ENCODED => Piece::Encoded(json),
                _ => Piece::Value(json),
            })
        };
        out.0.split(|byte| *byte == MARK as u8).enumerate().filter(|(_, part)| !part.is_empty()).map(piece).collect()
    }
}

/// Refuses unknown filters and the tags that capture output, and returns the names that the template binds.
fn check_tags(source: &str) -> Result<HashSet<String>, String> {
    const TAGS: [&str; 12] =
        ["if", "elif", "else", "endif", "for", "endfor", "set", "with", "endwith", "break", "continue", "raw"];
    let mut locals = HashSet::from(["loop".to_owned()]);
    for tag in TAG.captures_iter(source) {
        let Some(code) = tag.name("statement").or(tag.name("expression")) else { continue };
        let code = STRING.replace_all(code.as_str(), "''");
        for name in FILTER.captures_iter(&code).map(|filter| filter[1].to_owned()) {
            if BASE.empty_state().apply_filter(&name, &[]).is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
            {
                return Err(format!("there is no filter named `{name}`; {}", filters::advice(&name)));
            }
        }
        if tag.name("statement").is_some() {
            let word = code.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default();
            if !TAGS.contains(&word) || (word == "for" && code.trim_end_matches(['-', ' ']).ends_with(" recursive")) {
                return Err(format!(
                    "`{{% {word} %}}` is not available in this form; templates have if, for, set NAME = VALUE, with and raw"
                ));
            }
            let bound = BINDING
                .captures_iter(&code)
                .filter_map(|names| Some(names.get(1).or(names.get(2))?.as_str().to_owned()));
            let binds = ["for", "set", "with"].contains(&word);
            for names in bound.filter(|_| binds) {
                locals.extend(names.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned));
            }
        }
    }
    Ok(locals)
}

fn describe(error: Error) -> String {
    let cause = match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "it does more work than a template may".into(),
        (ErrorKind::WriteFailure, _) => TOO_LARGE.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    };
    format!("template, line {}: {cause}", error.line().unwrap_or(1))
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Twice the limit, since marks and JSON escapes are not part of the result.
        if self.0.len() + bytes.len() > 2 * limits::OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
