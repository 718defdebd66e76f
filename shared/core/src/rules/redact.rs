//! Taking values out of an event before anything reads it.

use crate::{
    config::Redact,
    event::Event,
    json::{Json, TooDeep},
    path::{Lists, Path, Root, Step, may_reach},
    payload::Format,
};

#[derive(Default)]
pub(super) struct Redaction(pub(super) Vec<(Path, Redact)>);

impl Redaction {
    pub(super) fn event(&self, original: &Event) -> Result<Event, String> {
        if self.0.iter().any(|(path, _)| path.root == Root::Body) {
            match &original.payload().format {
                Format::Unreadable(reason) => return Err(format!("cannot redact: {reason}")),
                _ if original.payload().value.as_str().is_some() => {
                    return Err("cannot redact: the body is plain text, which has no fields".into());
                }
                _ => {}
            }
        }
        // Parsed before the copy is made, so that all copies share the one parse.
        original.payload();
        original.reception();
        let mut event = original.clone();
        for root in [Root::Body, Root::Request, Root::Event] {
            if root == Root::Body || self.0.iter().any(|(path, _)| path.root == root) {
                let mut redacted = self.value(event.root(root).clone(), root, event.lists(root))?;
                // The path spells out its parameters.
                if root == Root::Request && redacted.get("params") != event.root(root).get("params") {
                    redacted.get_mut("path").into_iter().for_each(|path| *path = "***".into());
                }
                event.replace(root, redacted);
            }
        }
        Ok(event)
    }

    pub(super) fn value(&self, mut value: Json, root: Root, lists: Lists) -> Result<Json, TooDeep> {
        for (path, how) in self.0.iter().filter(|(path, _)| path.root == root) {
            if let Some(redacted) = (Pass { how: *how, lists }).apply(&value, &path.steps, 0)? {
                value = redacted.unwrap_or_default();
            }
        }
        Ok(value)
    }
}

/// `None`: unchanged. `Some(None)`: removed.
type Change = Option<Option<Json>>;

struct Pass {
    how: Redact,
    lists: Lists,
}

impl Pass {
    /// Errs on the side of redacting: a key is also looked for in each item of a list, and every repeat of a key goes.
    fn apply(&self, value: &Json, steps: &[Step], depth: usize) -> Result<Change, TooDeep> {
        let Some((step, rest)) = steps.split_first() else {
            return Ok(Some((self.how == Redact::Mask).then(|| "***".into())));
        };
        if *step == Step::AnyDepth && self.lists == Lists::Exact && !may_reach(value, rest) {
            return Ok(None);
        }
        let deeper = TooDeep::descend(depth)?;
        if let Some(inner) = self.json_in_field(value) {
            let redacted = Pass { lists: Lists::Exact, ..*self }.apply(&inner, steps, deeper)?;
            return Ok(redacted.map(|redacted| redacted.map(|inner| inner.to_json().into())));
        }
        let is_list = value.items().is_some();
        let then = |first: Change, steps: &[Step]| match first {
            Some(None) => Ok(Some(None)),
            Some(Some(changed)) => Ok(self.apply(&changed, steps, depth)?.or(Some(Some(changed)))),
            None => self.apply(value, steps, depth),
        };
        let within = each_child(value, |key, index, child| match step {
            _ if self.lists == Lists::Implied
                && key.contains(['[', '@'])
                && let Some(rest) = past_compound(key, steps) =>
            {
                self.apply(child, rest, deeper)
            }
            Step::AnyDepth => self.apply(child, steps, deeper),
            Step::Each => self.apply(child, rest, deeper),
            Step::Key(_, Some(wanted)) if is_list => {
                if *wanted == index {
                    self.apply(child, rest, deeper)
                } else {
                    Ok(None)
                }
            }
            Step::Key(..) if is_list => self.apply(child, steps, deeper),
            Step::Key(name, _) => {
                if key == &**name {
                    self.apply(child, rest, deeper)
                } else {
                    Ok(None)
                }
            }
        })?;
        let single_item =
            self.lists == Lists::Implied && !is_list && matches!(step, Step::Each | Step::Key(_, Some(0)));
        // The items of a list were each reached above, and a second visit would take quadratic time.
        let here = *step == Step::AnyDepth && !(is_list && matches!(rest.first(), Some(Step::Key(_, None))));
        if single_item || here { then(within, rest) } else { Ok(within) }
    }
}

impl Pass {
    /// Some senders put JSON in a form's field.
    fn json_in_field(&self, value: &Json) -> Option<Json> {
        let text =
            value.as_str().filter(|text| self.lists == Lists::Implied && text.trim_start().starts_with(['{', '[']))?;
        Json::parse(text.to_owned().into()).ok()
    }
}

/// The steps that are left once a form's `data[email]` is read as `data.email`, or XML's `@email` as `email`. None are
/// left if the path ends within the key.
fn past_compound<'a>(key: &str, steps: &'a [Step]) -> Option<&'a [Step]> {
    fn past<'a>(parts: &[&str], steps: &'a [Step]) -> Option<&'a [Step]> {
        let (Some((part, later)), Some((step, rest))) = (parts.split_first(), steps.split_first()) else {
            return Some(steps);
        };
        match step {
            Step::AnyDepth => past(parts, rest).filter(|left| left.is_empty()).or_else(|| past(later, steps)),
            Step::Each => past(later, rest),
            Step::Key(name, _) if name == part => past(later, rest),
            Step::Key(_, None) if part.bytes().all(|byte| byte.is_ascii_digit()) => past(later, steps),
            Step::Key(..) => None,
        }
    }
    let parts: Vec<_> = key
        .trim_start_matches('@')
        .split('[')
        .take(crate::limits::PATH_STEPS)
        .map(|part| part.trim_end_matches(']'))
        .collect();
    let names_whole_key = steps.iter().any(|step| matches!(step, Step::Key(name, _) if *name == key));
    past(&parts, steps).filter(|left| left.is_empty() || !names_whole_key)
}

/// A removed item of a list becomes null, so that the others keep their places and a second pass changes nothing.
fn each_child(value: &Json, change: impl Fn(&str, usize, &Json) -> Result<Change, TooDeep>) -> Result<Change, TooDeep> {
    let mut changes = Vec::new();
    for (index, child) in value.children().enumerate() {
        let key = value.members().map_or("", |members| &members[index].0);
        changes.extend(change(key, index, child)?.map(|changed| (index, changed)));
    }
    if changes.is_empty() {
        return Ok(None);
    }
    let mut changes = changes.into_iter().peekable();
    let children = value.children().enumerate().map(|(index, child)| {
        changes.next_if(|(at, _)| *at == index).map_or_else(|| Some(child.clone()), |(_, changed)| changed)
    });
    Ok(Some(Some(match value.members() {
        Some(members) => {
            Json::object(members.iter().zip(children).filter_map(|((key, _), child)| Some((key.clone(), child?))))
        }
        None => Json::array(children.map(Option::unwrap_or_default)),
    })))
}
