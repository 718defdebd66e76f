//! URL-encoded and multipart forms.

use std::convert::Infallible;

use bytes::Bytes;
use futures::FutureExt;
use indexmap::IndexMap;

use crate::json::Json;

/// An object of the fields, in which a repeated name holds a list.
pub fn group(fields: impl IntoIterator<Item = (String, Json)>) -> Json {
    let mut grouped = IndexMap::<String, Vec<Json>>::new();
    for (name, value) in fields {
        grouped.entry(name).or_default().push(value);
    }
    Json::object(grouped.into_iter().map(|(name, values)| match <[Json; 1]>::try_from(values) {
        Ok([value]) => (name, value),
        Err(values) => (name, Json::array(values)),
    }))
}

pub fn parse_form(text: &str) -> Json {
    // A form kept in a file ends in a newline that belongs to no value.
    let fields = form_urlencoded::parse(text.trim_end_matches(['\r', '\n']).as_bytes());
    group(fields.map(|(name, value)| (name.into_owned(), value.into_owned().into())))
}

/// A file's field holds its name, type and size, and not its bytes.
pub(super) fn parse_multipart(content_type: &str, body: Bytes) -> Result<Json, multer::Error> {
    let boundary = multer::parse_boundary(content_type)?;
    let mut parts = multer::Multipart::new(futures::stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let read = async move {
        let mut fields = Vec::new();
        while let Some(part) = parts.next_field().await? {
            let name = part.name().unwrap_or_default().to_owned();
            let filename = part.file_name().map(Json::from);
            let content_type = part.content_type().map_or(Json::Null, |mime| mime.as_ref().into());
            let bytes = part.bytes().await?;
            let size = Json::Number(bytes.len().to_string().into());
            fields.push(match filename {
                Some(file) => {
                    (name, Json::object([("filename", file), ("content_type", content_type), ("size", size)]))
                }
                None => (name, String::from_utf8_lossy(&bytes).into_owned().into()),
            });
        }
        Ok(group(fields))
    };
    // The whole body is at hand, so the parser never has to wait.
    read.now_or_never().unwrap_or(Err(multer::Error::IncompleteStream))
}
