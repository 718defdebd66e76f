//! Signing a request as a provider would: for `hookweir send`, and for connections that sign deliveries.

use super::{
    Provider, Request, Scheme,
    scheme::{Part, Signed},
};
use crate::{
    crypto::sha256_hex,
    json::Json,
    path::{self, Lists, Path, Step},
    payload::Format,
    time::Time,
};

impl Provider {
    /// Signs with every secret where the scheme has room for several, and otherwise with the first. `id` fills any
    /// signed header that the request lacks.
    pub fn sign(&self, request: &mut Request, secrets: &[&str], now: Time, id: &str) -> Result<(), String> {
        let mut schemes = self.signature.iter().filter(|scheme| scheme.fits(request));
        let scheme = schemes.next().ok_or_else(|| format!("{} does not sign a body of this form", self.name))?;
        let keys = secrets.iter().map(|secret| scheme.key.decode(secret)).collect::<Option<Vec<_>>>();
        let keys = keys.filter(|keys| !keys.is_empty());
        scheme.sign(request, &keys.ok_or_else(|| format!("the secret must be {}", scheme.key.description()))?, now, id)
    }
}

impl Scheme {
    fn fits(&self, request: &Request) -> bool {
        match (&self.each, &self.field) {
            (Some(each), _) => path::any(&request.payload().value, &each.steps, Lists::Exact, &mut |_| true),
            (None, Some(field)) if request.payload().format == Format::Form => field.steps.len() == 1,
            (None, Some(_)) => request.payload().value.members().is_some(),
            (None, None) => true,
        }
    }

    fn sign(&self, request: &mut Request, keys: &[Vec<u8>], now: Time, id: &str) -> Result<(), String> {
        let timestamp = self.timestamp.as_ref().map_or_else(String::new, |time| time.format.write(now));
        self.prepare(request, &timestamp, id);
        let entries = |request: &Request, item: Option<&Json>| {
            let content = self.content(request, Signed { url: &request.url, timestamp: &timestamp, item });
            let content = content.ok_or("the URL's bodySHA256 is not the hash of this body")?;
            let content: Vec<&[u8]> = content.iter().map(|piece| &**piece).collect();
            let time = self.timestamp.as_ref().and_then(|time| Some(format!("{}{timestamp}", time.prefix.as_ref()?)));
            let keys = keys.iter().take(if self.separator.is_some() { keys.len() } else { 1 });
            let signatures =
                keys.map(|key| Ok(self.prefix.clone() + &self.encoding().encode(&self.algorithm.sign(key, &content)?)));
            let entries = time.into_iter().map(Ok).chain(signatures).collect::<Result<Vec<_>, String>>()?;
            Ok::<_, String>(entries.join(self.separator.as_deref().unwrap_or_default()))
        };
        match (&self.field, &self.each) {
            (None, _) => {
                let value = entries(request, None)?;
                request.headers.set(&self.header[0], value);
            }
            (Some(field), None) => set_field(request, field, entries(request, None)?.into()),
            (Some(field), Some(each)) => {
                let mut payload = request.payload().value.clone();
                each_item(&mut payload, &each.steps, &mut |item| {
                    entries(request, Some(item)).map(|signature| path::set(item, &field.steps, signature.into()))
                })?;
                request.set_body(payload.to_json());
            }
        }
        Ok(())
    }

    /// Adds what the signature covers and the request lacks.
    fn prepare(&self, request: &mut Request, timestamp: &str, id: &str) {
        if let Some(header) = self.timestamp.as_ref().and_then(|time| time.header.as_ref()) {
            request.headers.set(header, timestamp);
        }
        if let Some(field) = self.timestamp.as_ref().and_then(|time| time.field.as_ref()) {
            let quoted = self.field.is_some() || timestamp.contains(':');
            set_field(request, field, if quoted { timestamp.into() } else { Json::Number(timestamp.into()) });
        }
        for part in &self.content.parts {
            match part {
                Part::Header(name) if request.headers.get(name).is_none() => request.headers.set(name, id),
                Part::Field(field)
                    if self.each.is_none() && super::scheme::field(&request.payload().value, field).is_none() =>
                {
                    set_field(request, field, id.into());
                }
                Part::Form
                    if !request.body.is_empty()
                        && request.payload().format != Format::Form
                        && request.query("bodySHA256").is_none() =>
                {
                    let joint = if request.url.contains('?') { '&' } else { '?' };
                    request.url = format!("{}{joint}bodySHA256={}", request.url, sha256_hex(&request.body));
                }
                _ => {}
            }
        }
    }
}

fn set_field(request: &mut Request, field: &Path, value: Json) {
    let mut payload = request.payload().value.clone();
    if payload.members().is_none() {
        return;
    }
    path::set(&mut payload, &field.steps, value);
    if request.payload().format != Format::Form {
        return request.set_body(payload.to_json());
    }
    let mut form = form_urlencoded::Serializer::new(String::new());
    for (name, values) in payload.members().into_iter().flatten() {
        for value in values.items().unwrap_or(std::slice::from_ref(values)) {
            form.append_pair(name, &value.to_text());
        }
    }
    request.set_body(form.finish());
}

fn each_item(
    value: &mut Json,
    steps: &[Step],
    visit: &mut dyn FnMut(&mut Json) -> Result<(), String>,
) -> Result<(), String> {
    match steps.split_first() {
        None => visit(value),
        Some((Step::Key(name, _), rest)) => value.get_mut(name).map_or(Ok(()), |next| each_item(next, rest, visit)),
        Some((_, rest)) => value.items_mut().into_iter().flatten().try_for_each(|item| each_item(item, rest, visit)),
    }
}
