//! The reply for an event's caller, as its row keeps it.

use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use hookweir_core::{rules::Response, text::shorten};
use serde::{Deserialize, Serialize};

/// What a `respond` branch answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallerReply {
    pub branch: u16,
    /// The delivery whose reply is passed on.
    pub from: Option<u16>,
    /// Absent until there is a reply.
    pub status: Option<u16>,
    pub content_type: Option<String>,
    /// In base64, so that no text can take a row past its store's limit.
    pub body: Option<String>,
    pub error: Option<String>,
}

impl From<(u16, Response)> for CallerReply {
    fn from((branch, response): (u16, Response)) -> CallerReply {
        let mut reply = CallerReply { branch, ..CallerReply::default() };
        match response {
            Response::Written { status, content_type, body } => reply.set(status, Some(content_type), body.as_bytes()),
            Response::PassOn(delivery) => reply.from = Some(delivery as u16),
            Response::Failed(reason) => reply.error = Some(shorten(&format!("cannot respond: {reason}"), 300).into()),
        }
        reply
    }
}

impl CallerReply {
    pub(crate) fn set(&mut self, status: u16, content_type: Option<String>, body: &[u8]) {
        (self.status, self.content_type, self.body, self.error) =
            (Some(status), content_type, Some(BASE64.encode(body)), None);
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        BASE64.decode(self.body.as_ref()?).ok()
    }

    pub(crate) fn shown_body(&self) -> Option<(String, Option<String>)> {
        self.bytes().map(|bytes| hookweir_core::destination::shown_body(&bytes))
    }
}
