//! Paths into a payload: `data.object.id`, `items.0.sku`, `items.*.price`, `labels["app.io/name"]`, `**.email`.

use std::{fmt, str::FromStr};

use bytestring::ByteString;

use crate::{
    json::Json,
    limits,
    text::{nearest, suggestion, text_type},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Body,
    Request,
    Event,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A key, which is also an index when it is all digits.
    Key(ByteString, Option<usize>),
    Each,
    AnyDepth,
}

impl Step {
    pub fn key(name: &str) -> Step {
        let index = name.bytes().all(|byte| byte.is_ascii_digit()).then(|| name.parse().ok()).flatten();
        Step::Key(name.into(), index)
    }
}

/// XML and forms cannot tell a list of one from a single value, so there `0` and `*` also match the single value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lists {
    Exact,
    Implied,
}

#[derive(Clone)]
pub struct Path {
    text: Box<str>,
    pub root: Root,
    pub steps: Vec<Step>,
}
text_type!(Path, "a path such as data.object.id or items.*.price");

impl PartialEq for Path {
    fn eq(&self, other: &Path) -> bool {
        self.text == other.text
    }
}

impl Eq for Path {}

impl std::hash::Hash for Path {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Path, String> {
        if text.split(['"', '\'']).next().is_some_and(|unquoted| unquoted.contains("{{")) {
            return Err(format!("`{text}` is not a path; write it without braces, or move it under `static`"));
        }
        if let Some(rest) = text.strip_prefix("$.") {
            return Err(format!("paths start at the payload, so write `{rest}`, without `$.`"));
        }
        let mut steps = parse_steps(text).map_err(|cause| format!("`{text}` is not a path: {cause}"))?;
        let reserved = [("_body", Root::Body), ("_request", Root::Request), ("_event", Root::Event)];
        let root = reserved.iter().find(|(name, _)| text.starts_with(name) && steps[0] == Step::key(name));
        if root.is_some() {
            steps.remove(0);
        }
        let root = root.map_or(Root::Body, |(_, root)| *root);
        if let (Root::Request, [first, Step::Key(header, _), ..]) = (root, &mut steps[..])
            && *first == Step::key("headers")
        {
            *header = header.to_ascii_lowercase().into();
        }
        Ok(Path { text: text.into(), root, steps })
    }
}

fn parse_steps(text: &str) -> Result<Vec<Step>, &'static str> {
    let (mut steps, mut rest) = (Vec::new(), text);
    loop {
        let (step, after) = parse_step(rest)?;
        steps.push(step);
        rest = match after.strip_prefix('.') {
            Some(next) => next,
            None if after.starts_with('[') => after,
            None if after.is_empty() => break,
            None => return Err("a dot is missing between two keys"),
        };
    }
    match steps.iter().filter(|step| **step == Step::AnyDepth).count() {
        _ if steps.len() > limits::PATH_STEPS => Err("it has more than 64 steps"),
        _ if steps.last() == Some(&Step::AnyDepth) => Err("`**` needs a key after it"),
        0 | 1 => Ok(steps),
        _ => Err("`**` may appear once"),
    }
}

fn parse_step(text: &str) -> Result<(Step, &str), &'static str> {
    let (bracket, text) = text.strip_prefix('[').map_or((false, text), |rest| (true, rest));
    let quote = text.chars().next().filter(|first| matches!(first, '"' | '\''));
    let ends = |c: char| quote.map_or(if bracket { c == ']' } else { c == '.' || c == '[' }, |quote| c == quote);
    let (mut name, mut literal) = (String::new(), quote.is_some());
    let mut characters = text[usize::from(literal)..].chars();
    while let Some(c) = characters.clone().next().filter(|c| !ends(*c)) {
        characters.next();
        literal |= c == '\\';
        name.push(if c == '\\' { characters.next().ok_or("it ends in a backslash")? } else { c });
    }
    let mut rest = characters.as_str();
    if let Some(quote) = quote {
        rest = rest.strip_prefix(quote).ok_or("a quote is not closed")?;
    }
    if bracket {
        rest = rest.strip_prefix(']').ok_or("a bracket is not closed")?;
    }
    let step = match name.as_str() {
        _ if literal => Step::key(&name),
        "" => return Err("a key is empty"),
        "*" => Step::Each,
        "**" => Step::AnyDepth,
        _ if name.trim() != name => return Err("a key starts or ends with a space"),
        _ => Step::key(&name),
    };
    Ok((step, rest))
}

/// `key` added to the text of a path, in brackets if it needs them.
pub fn join(parent: &str, key: &str) -> String {
    let plain = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-@#$:".contains(c));
    match (plain, parent.is_empty()) {
        (true, true) => key.to_owned(),
        (true, false) => format!("{parent}.{key}"),
        (false, _) => format!("{parent}[\"{}\"]", key.replace('\\', "\\\\").replace('"', "\\\"")),
    }
}

impl Path {
    pub fn has_wildcard(&self) -> bool {
        self.steps.iter().any(|step| !matches!(step, Step::Key(..)))
    }

    /// `_request` and `_event` have fixed fields, so a slip there can be caught before any event misses it.
    pub(crate) fn check_field(&self) -> Result<(), String> {
        let fields: &[&str] = match self.root {
            Root::Body => return Ok(()),
            Root::Request => &["headers", "query", "params", "method", "path", "endpoint", "miss", "errors"],
            Root::Event => &["id", "route", "type", "received_at"],
        };
        match self.steps.first() {
            Some(Step::Key(field, _)) if !fields.contains(&&**field) => {
                Err(format!("`{self}` never has a value; {}", suggestion(field, fields.iter().copied())))
            }
            _ => Ok(()),
        }
    }

    /// The nearest path to this one that exists under `root`.
    pub fn nearest_in(&self, root: &Json) -> Option<String> {
        let prefix = match self.root {
            Root::Body => "",
            Root::Request => "_request",
            Root::Event => "_event",
        };
        let (mut text, mut value) = (prefix.to_owned(), root);
        for step in &self.steps {
            if let (Some(items), Step::Key(_, None) | Step::Each) = (value.items(), step) {
                (text, value) = (format!("{text}.*").trim_start_matches('.').to_owned(), items.first()?);
            }
            let Step::Key(name, index) = step else { continue };
            let keys = value.members().into_iter().flatten().take(1_000).map(|(key, _)| &**key);
            let found = child(value, name, *index, Lists::Exact).map(|child| (&**name, child));
            let Some((key, next)) = found.or_else(|| nearest(name, keys).and_then(|key| Some((key, value.get(key)?))))
            else {
                return self
                    .same_key_elsewhere(root, prefix)
                    .or((self.root == Root::Body && !text.is_empty()).then_some(text));
            };
            (text, value) = (join(&text, key), next);
        }
        (text != *self.text).then_some(text)
    }

    /// The shallowest place that has this path's last key.
    fn same_key_elsewhere(&self, root: &Json, prefix: &str) -> Option<String> {
        let Some(Step::Key(last, None)) = self.steps.last() else { return None };
        let mut places = std::collections::VecDeque::from([(prefix.to_owned(), root)]);
        for _ in 0..100 {
            let (text, value) = places.pop_front()?;
            if value.get(last).is_some() {
                return Some(join(&text, last));
            }
            let members = value.members().into_iter().flatten().filter(|(_, value)| value.children().next().is_some());
            places.extend(members.take(100).map(|(key, value)| (join(&text, key), value)));
            places.extend(value.items().and_then(|items| Some((join(&text, "0"), items.first()?))));
        }
        None
    }
}

fn child<'a>(value: &'a Json, name: &str, index: Option<usize>, lists: Lists) -> Option<&'a Json> {
    match value.items() {
        Some(items) => items.get(index?),
        None => value.get(name).or((lists == Lists::Implied && index == Some(0)).then_some(value)),
    }
}

/// Offers each value that `steps` reach to `test`, and stops at the first that passes.
pub fn any<'a>(value: &'a Json, steps: &[Step], lists: Lists, test: &mut dyn FnMut(&'a Json) -> bool) -> bool {
    let Some((step, rest)) = steps.split_first() else { return test(value) };
    match step {
        Step::Key(name, index) => child(value, name, *index, lists).is_some_and(|next| any(next, rest, lists, test)),
        Step::Each if lists == Lists::Implied && value.items().is_none() => any(value, rest, lists, test),
        Step::Each => value.children().any(|next| any(next, rest, lists, test)),
        Step::AnyDepth => at_any_depth(value, rest, 0, &mut |inner| any(inner, rest, lists, test)),
    }
}

fn at_any_depth<'a>(value: &'a Json, rest: &[Step], depth: usize, test: &mut dyn FnMut(&'a Json) -> bool) -> bool {
    let deeper =
        |test: &mut dyn FnMut(&'a Json) -> bool| value.children().any(|next| at_any_depth(next, rest, depth + 1, test));
    may_reach(value, rest) && (test(value) || (depth < limits::NESTING_LEVELS && deeper(test)))
}

/// Whether `steps` could start at any depth within `value`.
pub(crate) fn may_reach(value: &Json, steps: &[Step]) -> bool {
    if let Some(Step::Key(name, None)) = steps.first() { value.may_hold_key(name) } else { true }
}

/// The value that `steps` reach, or with a wildcard the list of them. A wildcard over nothing is missing.
pub fn get(value: &Json, steps: &[Step], lists: Lists) -> Option<Json> {
    let fixed = steps.iter().take_while(|step| matches!(step, Step::Key(..))).count();
    let mut base = None;
    any(value, &steps[..fixed], lists, &mut |found| base.replace(found).is_none());
    if fixed == steps.len() {
        return base.cloned();
    }
    let mut found = Vec::new();
    any(base?, &steps[fixed..], lists, &mut |item| {
        found.push(item.clone());
        false
    });
    Some(Json::array(found))
}

/// Puts `new` at `steps`, making the objects and lists on the way.
pub fn set(value: &mut Json, steps: &[Step], new: Json) {
    let Some((Step::Key(name, index), rest)) = steps.split_first() else { return *value = new };
    let index = index.filter(|index| *index < value.items().map_or(0, <[Json]>::len).max(1_000));
    if value.members().is_none() && (index.is_none() || value.items().is_none()) {
        *value = if index.is_some() { Json::array([]) } else { Json::object::<&str>([]) };
    }
    if let (Some(index), Some(items)) = (index, value.items_mut()) {
        items.resize(items.len().max(index + 1), Json::Null);
        return set(&mut items[index], rest, new);
    }
    let Some(members) = value.members_mut() else { return };
    let at = members.iter().rposition(|(key, _)| key == name).unwrap_or_else(|| {
        members.push((name.clone(), Json::Null));
        members.len() - 1
    });
    set(&mut members[at].1, rest, new);
}

/// Takes out the value at `steps`. In a list it leaves null, so that the other items keep their places.
pub fn take(value: &mut Json, steps: &[Step]) -> Option<Json> {
    let (Step::Key(name, index), rest) = steps.split_first()? else { return None };
    let next = match value.items().is_some() {
        true => value.items_mut()?.get_mut((*index)?)?,
        false => value.get_mut(name)?,
    };
    if !rest.is_empty() {
        return take(next, rest);
    }
    let taken = std::mem::take(next);
    value.members_mut().into_iter().for_each(|members| members.retain(|(key, _)| key != name));
    Some(taken)
}
