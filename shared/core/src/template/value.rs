//! An event as minijinja values, without copying the payload and without losing digits.

use std::{
    collections::HashMap,
    fmt,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use minijinja::{
    Error, ErrorKind, State, Value,
    value::{Enumerator, Object, ObjectRepr, ValueKind},
};

use crate::{
    event::Event,
    json::{Json, TooDeep},
    path::{self, Path, Root},
};

/// The function that bare paths are rewritten to.
pub(super) const PATHS: &str = "__path";
pub(super) const PLAIN: char = 'v';
pub(super) const AS_JSON: char = 'j';
pub(super) const ENCODED: char = 'u';

/// Finding a key takes a pass over its object, which minijinja's fuel does not see.
const MOST_KEYS_PASSED: usize = 100_000_000;

struct Render {
    event: Arc<Event>,
    paths: Arc<[Path]>,
    found: Vec<OnceLock<Json>>,
    keys_passed: AtomicUsize,
    /// How the payload last wrote each float that was read, so that one which is only passed on keeps its digits.
    spellings: Mutex<HashMap<u64, Json>>,
}

impl fmt::Debug for Render {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("event")
    }
}

pub(super) fn context(event: Arc<Event>, paths: Arc<[Path]>) -> Value {
    let found = paths.iter().map(|_| OnceLock::new()).collect();
    Value::from_object(Render { event, paths, found, keys_passed: AtomicUsize::new(0), spellings: Mutex::default() })
}

impl Render {
    fn wrap(self: &Arc<Self>, json: &Json) -> Value {
        match json.open() {
            // Jinja's own null would print as "None" through `upper`, `trim` or `~`.
            Json::Null => Value::UNDEFINED,
            Json::Bool(value) => Value::from(*value),
            Json::String(text) => Value::from(&**text),
            Json::Number(digits) => digits
                .parse::<i64>()
                .map(Value::from)
                .or(digits.parse::<i128>().map(Value::from))
                .unwrap_or_else(|_| {
                    let float = digits.parse::<f64>().unwrap_or(f64::NAN);
                    self.spellings.lock().unwrap_or_else(PoisonError::into_inner).insert(float.to_bits(), json.clone());
                    Value::from(float)
                }),
            _ => Value::from_object(Container { json: json.clone(), render: self.clone() }),
        }
    }

    /// A list may still go through a filter. Anything else goes straight to the output.
    fn printed(self: &Arc<Self>, json: &Json) -> Value {
        if json.items().is_some() || json.is_null() { self.wrap(json) } else { Exact::value(PLAIN, json.clone()) }
    }

    fn charge(&self, object: &Json) -> Result<(), Error> {
        let passed = self.keys_passed.fetch_add(object.members().map_or(0, Vec::len), Ordering::Relaxed);
        if passed > MOST_KEYS_PASSED { Err(ErrorKind::OutOfFuel.into()) } else { Ok(()) }
    }

    fn member(self: &Arc<Self>, object: &Json, key: &str) -> Option<Value> {
        self.charge(object).map_or_else(|error| Some(error.into()), |()| object.get(key).map(|json| self.wrap(json)))
    }
}

impl Object for Render {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            PATHS => Some(Value::from_dyn_object(self.clone())),
            "_body" => Some(self.wrap(self.event.root(Root::Body))),
            "_request" => Some(self.wrap(self.event.root(Root::Request))),
            "_event" => Some(self.wrap(self.event.root(Root::Event))),
            key => self.member(self.event.root(Root::Body), key),
        }
    }

    /// Reads a bare path from the event, or from the template's own variable that it starts with.
    fn call(self: &Arc<Self>, state: &mut State<'_, '_>, args: &[Value]) -> Result<Value, Error> {
        let index = args.first().and_then(Value::as_usize).filter(|index| *index < self.paths.len());
        let index = index.ok_or(ErrorKind::InvalidOperation)?;
        let path = &self.paths[index];
        let Some(mut local) = args.get(1).cloned() else {
            let found = self.found[index].get_or_init(|| self.event.get(path).unwrap_or_default());
            return Ok(self.printed(found));
        };
        let mut steps = path.steps.get(1..).unwrap_or_default();
        while let (None, Some((path::Step::Key(name, index), rest))) =
            (local.downcast_object_ref::<Container>(), steps.split_first())
        {
            let key =
                index.filter(|_| local.kind() == ValueKind::Seq).map_or_else(|| Value::from(&**name), Value::from);
            (local, steps) = (local.get_item(&key).unwrap_or_default(), rest);
        }
        if steps.is_empty() {
            return Ok(local);
        }
        let json = to_json(state, &local, 0)?;
        self.charge(&json)?;
        Ok(self.printed(&path::get(&json, steps, self.event.lists(Root::Body)).unwrap_or_default()))
    }
}

#[derive(Debug)]
struct Container {
    json: Json,
    render: Arc<Render>,
}

impl Object for Container {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.json.items().is_some() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match self.json.items() {
            Some(items) => items.get(key.as_usize()?).map(|item| self.render.wrap(item)),
            None => self.render.member(&self.json, key.as_str()?),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let Some(members) = self.json.members() else {
            return Enumerator::Seq(self.json.items().map_or(0, <[Json]>::len));
        };
        let this = self.clone();
        Enumerator::RevKeyValueIter(Box::new((0..members.len()).map(move |index| {
            let member = this.json.members().map(|members| &members[index]);
            member.map(|(key, value)| (Value::from(&**key), this.render.wrap(value))).unwrap_or_default()
        })))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.json.to_json())
    }
}

/// A value on its way to the output, exactly as the payload has it.
#[derive(Debug)]
pub(super) struct Exact {
    kind: char,
    json: Json,
}

impl Exact {
    pub(super) fn value(kind: char, json: Json) -> Value {
        Value::from_object(Exact { kind, json })
    }
}

impl Object for Exact {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind == AS_JSON { f.write_str(&self.json.to_json()) } else { f.write_str(&self.json.to_text()) }
    }
}

fn spelling(state: &State<'_, '_>, number: &Value) -> Option<Json> {
    let float = f64::try_from(number.clone()).ok().filter(|_| !number.is_integer())?;
    state.lookup(PATHS)?.downcast_object_ref::<Render>()?.spellings.lock().ok()?.get(&float.to_bits()).cloned()
}

pub(super) fn to_marked_json(state: &State<'_, '_>, value: &Value) -> Result<(char, Json), Error> {
    Ok((value.downcast_object_ref::<Exact>().map_or(PLAIN, |exact| exact.kind), to_json(state, value, 0)?))
}

pub(super) fn to_json(state: &State<'_, '_>, value: &Value, depth: usize) -> Result<Json, Error> {
    let known = value.downcast_object_ref::<Exact>().map(|exact| &exact.json);
    if let Some(json) = known.or(value.downcast_object_ref::<Container>().map(|container| &container.json)) {
        return Ok(json.clone());
    }
    state.consume_fuel(1 + value.as_str().map_or(0, str::len) as u64 / 64)?;
    let invalid = |cause: String| Error::new(ErrorKind::InvalidOperation, cause);
    let inner = |value: &Value| to_json(state, value, TooDeep::descend(depth).map_err(|error| invalid(error.into()))?);
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Json::Null,
        ValueKind::Bool => Json::Bool(value.is_true()),
        ValueKind::Number if let Some(written) = spelling(state, value) => written,
        ValueKind::Number => {
            Json::parse(value.to_string().into()).map_err(|_| invalid("a result is not a finite number".into()))?
        }
        ValueKind::Seq | ValueKind::Iterable => {
            Json::array(value.try_iter()?.map(|item| inner(&item)).collect::<Result<Vec<_>, _>>()?)
        }
        ValueKind::Map => {
            let members = value.try_iter()?.map(|key| Ok((key.to_string(), inner(&value.get_item(&key)?)?)));
            Json::object(members.collect::<Result<Vec<_>, Error>>()?)
        }
        ValueKind::Invalid => return Err(ErrorKind::OutOfFuel.into()),
        _ => value.to_string().into(),
    })
}
