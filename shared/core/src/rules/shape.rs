//! A compiled transform: from an event to the body that one destination gets.

use std::sync::Arc;

use bytes::Bytes;
use bytestring::ByteString;

use super::{Content, filter::check_reserved, redact::Redaction};
use crate::{
    config::{Base, Place, Problems, Transform},
    crypto::digest,
    destination::Chat,
    event::Event,
    headers::Headers,
    json::Json,
    limits,
    path::{self, Lists, Path, Root, Step},
    payload::Format,
    template::{Escape, TOO_LARGE, Template},
};

const JSON: &str = "application/json";

pub(super) struct Shape {
    redaction: Redaction,
    form: Form,
    chat: Option<Chat>,
    /// For a chat: the transform writes the message itself. Otherwise its result is shown in the default message.
    writes_message: bool,
    /// The one part of the result that is sent.
    part: Option<Path>,
}

enum Form {
    Raw,
    Fields(Fields),
    Template(Template, String),
}

struct Fields {
    base: Base,
    rename: Vec<(Path, Path)>,
    map: Vec<(Path, Path)>,
    statics: Vec<(Path, Static)>,
}

pub(super) enum Static {
    Fixed(Json),
    Text(Template),
    List(Vec<Static>),
    Object(Vec<(ByteString, Static)>),
}

impl Shape {
    /// `outer` is the branch's transform when `own` replaces it. Its `redact` still applies.
    pub(super) fn compile(
        own: Option<&Transform>,
        outer: Option<&Transform>,
        chat: Option<Chat>,
        place: &Place,
        problems: &mut Problems,
    ) -> Shape {
        let none = Transform::default();
        let transform = own.unwrap_or(&none);
        let rules = outer.into_iter().chain([transform]).flat_map(|transform| &transform.redact);
        let redaction = Redaction(rules.map(|(path, how)| (path.clone(), *how)).collect());
        for path in transform.redact.keys() {
            problems.note(&place.key("redact").key(&path.to_string()), path.check_field());
        }
        let targets = || transform.rename.keys().chain(transform.map.keys()).chain(transform.static_.keys());
        let writes_message = chat.is_some_and(|chat| {
            let is_message = |target: &Path| matches!(target.steps.first(), Some(Step::Key(key, _)) if chat.message_keys().contains(&&**key));
            transform.template.is_some() || targets().any(is_message)
        });
        let changes_fields = targets().next().is_some() || transform.base == Some(Base::None);
        let form = match &transform.template {
            Some(template) => {
                if changes_fields || transform.base.is_some() {
                    problems.add(
                        place.key("template"),
                        "`template` is the whole body, so remove `base`, `rename`, `map` and `static`",
                    );
                }
                let content_type = transform.content_type.as_deref().unwrap_or(JSON).trim();
                if !content_type.contains('/') || http::HeaderValue::from_str(content_type).is_err() {
                    problems.add(place.key("content_type"), "write it like application/xml or text/plain");
                }
                let compiled = problems.note(&place.key("template"), Template::compile(template));
                compiled.map_or(Form::Raw, |template| Form::Template(template, content_type.into()))
            }
            None if changes_fields || redaction.0.iter().any(|(path, _)| path.root == Root::Body) => {
                Form::Fields(Fields::compile(transform, writes_message, place, problems))
            }
            None => Form::Raw,
        };
        if transform.content_type.is_some() && transform.template.is_none() {
            problems.add(place.key("content_type"), "this goes with `template`; other transforms give JSON");
        }
        Shape { redaction, form, chat, writes_message, part: None }
    }

    pub(super) fn with_part(self, part: Option<&Path>, place: &Place, problems: &mut Problems) -> Shape {
        let is_text = matches!(&self.form, Form::Template(_, kind) if Escape::for_content_type(kind) != Escape::Json);
        match part {
            Some(part) if part.root != Root::Body => problems.add(place.clone(), "this takes a part of the payload"),
            Some(_) if is_text || self.writes_message => {
                problems.add(place.clone(), "the transform writes the whole message, which has no parts; remove this");
            }
            _ => {}
        }
        Shape { part: part.cloned(), ..self }
    }

    fn keeps_bytes(&self) -> bool {
        matches!((&self.form, self.chat, &self.part), (Form::Raw, None, None))
    }

    /// Whether it changes nothing, headers included.
    pub(super) fn is_raw(&self) -> bool {
        self.keeps_bytes() && self.redaction.0.is_empty()
    }

    pub(super) fn apply(&self, original: &Arc<Event>, forward: &[String]) -> Result<Content, String> {
        let event =
            if self.redaction.0.is_empty() { original.clone() } else { Arc::new(self.redaction.event(original)?) };
        let forwarded =
            forward.iter().filter(|_| self.chat.is_none()).filter_map(|name| Some((name, event.header(name)?)));
        let mut headers: Headers = forwarded.collect();
        let body = if self.keeps_bytes() {
            for (name, value) in
                ["content-type", "content-encoding"].into_iter().filter_map(|name| Some((name, event.header(name)?)))
            {
                headers.set(name, value);
            }
            event.record.body.clone()
        } else {
            let (body, content_type) = self.transform(&event)?;
            headers.set("content-type", content_type);
            Bytes::from(body)
        };
        Ok(Content { hash: digest(&[&body]), body, headers, event })
    }

    fn transform(&self, event: &Arc<Event>) -> Result<(String, &str), String> {
        let escaping = self.chat.filter(|_| self.writes_message);
        let result = match (&self.form, &event.payload().format) {
            (Form::Raw, _) if self.part.is_none() => event.root(Root::Body).clone(),
            (_, Format::Unreadable(reason)) => return Err(format!("cannot transform: {reason}")),
            (Form::Raw, _) => event.root(Root::Body).clone(),
            (Form::Fields(fields), _) => fields.apply(event, escaping)?,
            (Form::Template(template, content_type), _) => {
                let escape = Escape::for_content_type(content_type);
                let text = template.render(event, escape, escaping)?;
                let parse = |text: &String| {
                    Json::parse(text.clone().into()).map_err(|cause| {
                        format!("the template does not give valid JSON ({cause}); for other bodies set `content_type`")
                    })
                };
                match (escape, self.chat) {
                    (Escape::Json, None) if self.redaction.0.is_empty() && self.part.is_none() => {
                        return parse(&text).map(|_| (text, &**content_type));
                    }
                    (Escape::Json, _) => parse(&text)?,
                    (_, Some(_)) => Json::object([("text", text.into())]),
                    (Escape::Form, None) => return Ok((text.trim_end_matches(['\r', '\n']).into(), content_type)),
                    (_, None) => return Ok((text, content_type)),
                }
            }
        };
        // A message's keys are the chat's own, such as `text`, and its values come from the redacted payload.
        let result =
            if self.writes_message { result } else { self.redaction.value(result, Root::Body, Lists::Exact)? };
        let result = match &self.part {
            Some(part) => path::get(&result, &part.steps, event.lists(Root::Body))
                .filter(|_| event.payload().format != Format::Empty || !matches!(self.form, Form::Raw))
                .ok_or_else(|| format!("`body_path` is `{part}`, and the payload has nothing there"))?,
            None => result,
        };
        let result = match self.chat {
            Some(chat) if self.writes_message => chat.message(result)?,
            Some(chat) => chat.default_message(event, &result)?,
            None => result,
        };
        let content_type =
            if let (Form::Template(_, content_type), None) = (&self.form, self.chat) { content_type } else { JSON };
        Ok((result.to_json_within(limits::OUTPUT_BYTES).ok_or(TOO_LARGE)?, content_type))
    }
}

impl Fields {
    fn compile(transform: &Transform, writes_message: bool, place: &Place, problems: &mut Problems) -> Fields {
        let pairs = |key: &'static str, pairs: &indexmap::IndexMap<Path, Path>, problems: &mut Problems| {
            for (target, source) in pairs {
                let movable =
                    key == "map" || (source.root == Root::Body && !source.has_wildcard() && !source.steps.is_empty());
                let moves = if movable {
                    Ok(())
                } else {
                    Err("`rename` moves one field of the payload; use `map` to copy others".into())
                };
                problems.note(
                    &place.key(key).key(&target.to_string()),
                    check_target(target).and(check_reserved(source)).and(moves),
                );
            }
            pairs.iter().map(|(target, source)| (target.clone(), source.clone())).collect()
        };
        let (rename, map) = (pairs("rename", &transform.rename, problems), pairs("map", &transform.map, problems));
        let statics = transform.static_.iter().filter_map(|(target, value)| {
            let compiled = check_target(target).and_then(|()| Static::compile(value));
            Some((target.clone(), problems.note(&place.key("static").key(&target.to_string()), compiled)?))
        });
        // A payload's own fields must not become parts of a chat message.
        let base = if writes_message { Base::None } else { transform.base.unwrap_or(Base::All) };
        Fields { base, rename, map, statics: statics.collect() }
    }

    fn apply(&self, event: &Arc<Event>, chat: Option<Chat>) -> Result<Json, String> {
        let payload = event.payload();
        let keeps_payload = self.base == Base::All && payload.format != Format::Empty;
        let mut result = if keeps_payload { payload.value.clone() } else { Json::object::<&str>([]) };
        let mut targets = self
            .rename
            .iter()
            .chain(&self.map)
            .map(|(target, _)| target)
            .chain(self.statics.iter().map(|(target, _)| target));
        let fits = |target: &Path| match target.steps.first() {
            Some(Step::Key(_, index)) => result.members().is_some() || (index.is_some() && result.items().is_some()),
            _ => true,
        };
        if !targets.all(fits) {
            return Err(format!(
                "cannot add fields to a payload that is a {}; use `base: none` and map `_body`",
                result.type_name()
            ));
        }
        for (_, old) in &self.rename {
            path::take(&mut result, &old.steps);
        }
        for (target, source) in self.rename.iter().chain(&self.map) {
            if let Some(value) = event.get(source) {
                path::set(&mut result, &target.steps, Chat::neutralise(chat, value)?);
            }
        }
        for (target, value) in &self.statics {
            path::set(&mut result, &target.steps, value.render(event, chat)?);
        }
        Ok(result)
    }
}

fn check_target(target: &Path) -> Result<(), String> {
    match target.root {
        Root::Body if !target.has_wildcard() => Ok(()),
        Root::Body => Err("a target cannot hold a wildcard; entries are written `target: source`".into()),
        _ => Err("a target is a field of the body; entries are written `target: source`".into()),
    }
}

impl Static {
    pub(super) fn compile(value: &Json) -> Result<Static, String> {
        Ok(match value.open() {
            Json::String(text) if Template::is_template(text) => Static::Text(Template::compile(text)?),
            Json::Array(items) => Static::List(items.iter().map(Static::compile).collect::<Result<_, _>>()?),
            Json::Object(members) => {
                let members = members.iter().map(|(key, value)| Ok((key.clone(), Static::compile(value)?)));
                Static::Object(members.collect::<Result<_, String>>()?)
            }
            fixed => Static::Fixed(fixed.clone()),
        })
    }

    pub(super) fn render(&self, event: &Arc<Event>, chat: Option<Chat>) -> Result<Json, String> {
        Ok(match self {
            Static::Fixed(value) => value.clone(),
            Static::Text(template) => template.value(event, chat)?,
            Static::List(items) => {
                Json::array(items.iter().map(|item| item.render(event, chat)).collect::<Result<Vec<_>, _>>()?)
            }
            Static::Object(members) => {
                let members = members.iter().map(|(key, value)| Ok((key.clone(), value.render(event, chat)?)));
                Json::object(members.collect::<Result<Vec<_>, String>>()?)
            }
        })
    }
}
