//! XML as JSON: elements by local name, repeats as lists, attributes under `@name`, mixed text under `#text`.
//!
//! Entities that a document declares are refused, never expanded or fetched.

use std::error::Error;

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_predefined_entity,
    events::{BytesStart, Event},
};

use super::group;
use crate::json::{Json, TooDeep};

#[derive(Default)]
struct Element {
    name: String,
    fields: Vec<(String, Json)>,
    text: String,
}

impl Element {
    fn start(tag: &BytesStart<'_>) -> Result<Element, Box<dyn Error>> {
        let mut element = Element { name: tag.local_name().as_ref().to_owned(), ..Element::default() };
        // The check for repeated attributes takes quadratic time.
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            if attribute.key.as_namespace_binding().is_none() {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned();
                element.fields.push((format!("@{}", attribute.key.local_name().as_ref()), value.into()));
            }
        }
        Ok(element)
    }

    fn end(mut self) -> (String, Json) {
        let text = self.text.trim();
        if self.fields.is_empty() {
            return (self.name, text.into());
        }
        self.fields.extend((!text.is_empty()).then(|| ("#text".to_owned(), text.into())));
        (self.name, group(self.fields))
    }
}

pub(super) fn parse(text: &str) -> Result<Json, Box<dyn Error>> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut current, mut parents) = (Element::default(), Vec::new());
    loop {
        match reader.read_event()? {
            Event::Start(tag) => {
                TooDeep::descend(parents.len())?;
                parents.push(std::mem::replace(&mut current, Element::start(&tag)?));
            }
            Event::End(_) => {
                let ended = std::mem::replace(&mut current, parents.pop().ok_or("an end tag has no start")?);
                current.fields.push(ended.end());
            }
            Event::Text(text) => current.text.push_str(&text.xml10_content()),
            Event::CData(text) => current.text.push_str(&text.xml10_content()),
            Event::GeneralRef(entity) => match entity.resolve_char_ref()? {
                Some(character) => current.text.push(character),
                None => {
                    current.text.push_str(resolve_predefined_entity(&entity).ok_or("it uses an entity of its own")?)
                }
            },
            Event::Eof if !parents.is_empty() => return Err("an element is not closed".into()),
            Event::Eof if current.fields.is_empty() => return Err("it has no element".into()),
            Event::Eof => return Ok(group(current.fields)),
            _ => {}
        }
    }
}
