//! E-mail over SMTP, to addresses that the guard has passed.

use std::net::SocketAddr;

use hookweir_core::destination::Outgoing;
use hookweir_engine::ports::{Reply, SendError};
use lettre::{
    Message,
    message::header::{ContentType, HeaderName, HeaderValue},
    transport::smtp::{
        self,
        authentication::{Credentials, Mechanism},
        client::{AsyncSmtpConnection, TlsParameters},
        extension::ClientId,
        response::Response,
    },
};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::guard::Guarded;

fn message(mail: Outgoing) -> Result<Message, Box<dyn std::error::Error>> {
    let header = |name| mail.headers.get(name).unwrap_or_default();
    // The same on every attempt, so that mailboxes can drop a repeat.
    let id = format!("<{}@hookweir.invalid>", header("webhook-id"));
    let mut message = Message::builder()
        .from(header("from").parse()?)
        .subject(header("subject"))
        .message_id(Some(id))
        .raw_header(HeaderValue::new(
            HeaderName::new_from_ascii_str("Hookweir-Event-Id"),
            header("hookweir-event-id").into(),
        ))
        .header(ContentType::parse(header("content-type"))?);
    for address in mail.headers.all("to") {
        message = message.to(address.parse()?);
    }
    Ok(message.body(String::from_utf8(mail.body.into())?)?)
}

pub(crate) async fn send(resolver: &Guarded, mail: Outgoing) -> Result<Reply, SendError> {
    let url = Url::parse(&mail.url).map_err(|_| SendError::Refused("the URL is not valid".into()))?;
    let message =
        message(mail).map_err(|error| SendError::Refused(format!("the e-mail cannot be written: {error}")))?;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let port = url.port().unwrap_or(if url.scheme() == "smtps" { 465 } else { 587 });
    let addresses = resolver.addresses(host, port).await.map_err(|error| match error.downcast::<crate::Blocked>() {
        Ok(blocked) => SendError::Refused(blocked.to_string()),
        Err(error) => SendError::NoAnswer(format!("could not connect: {error}")),
    })?;
    let (status, text) = match converse(&url, host, &addresses, &message).await {
        Ok(response) => (response.code().into(), response.message().collect::<Vec<_>>().join("\n")),
        Err(error) => {
            let unanswered = || SendError::NoAnswer(format!("the mail server did not take it: {error}"));
            (error.status().ok_or_else(unanswered)?.into(), error.to_string())
        }
    };
    Ok(Reply { status, body: text.into(), ..Reply::default() })
}

async fn converse(url: &Url, host: &str, addresses: &[SocketAddr], message: &Message) -> Result<Response, smtp::Error> {
    let (hello, tls) = (ClientId::default(), || TlsParameters::new(host.into()));
    let at_once = (url.scheme() == "smtps").then(tls).transpose()?;
    let mut connection = AsyncSmtpConnection::connect_tokio1(addresses, None, &hello, at_once, None).await?;
    // A server that offers no STARTTLS is an error and not a reason to go on, since anyone on the way can strip the offer.
    let may_be_plain =
        url.query().map_or_else(|| addresses.iter().all(|address| address.ip().is_loopback()), |tls| tls == "tls=none");
    if !connection.is_encrypted() && !may_be_plain {
        connection.starttls(tls()?, &hello).await?;
    }
    if !url.username().is_empty() {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = Credentials::new(decoded(url.username()), decoded(url.password().unwrap_or_default()));
        connection.auth(&[Mechanism::Plain, Mechanism::Login], &login).await?;
    }
    let response = connection.send(message.envelope(), &message.formatted()).await?;
    // The mail has been taken, whatever becomes of the farewell.
    let _ = tokio::time::timeout(std::time::Duration::from_millis(200), connection.quit()).await;
    Ok(response)
}
