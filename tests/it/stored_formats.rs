//! What format 1 wrote must open in every later release. These texts are never edited: a new format adds its own.

use hookweir_core::{
    crypto::{Sealed, Vault},
    record::{FormatError, Record},
    search::Words,
};
use hookweir_engine::{
    message::Message,
    row::{Line, Row, Status},
    stored,
};

const ID: &str = "evt_06hdcxj4e0000azhpw29t9rmk7j6aeg1";
const RECORD: &[u8] = b"\x01{\"id\":\"evt_06hdcxj4e0000azhpw29t9rmk7j6aeg1\",\"account\":\"default\",\"version\":3,\"method\":\"POST\",\"headers\":[[\"content-type\",\"application/json\"]],\"verified\":true}\n{\"to\":\"ann@example.com\"}\n";

#[test]
fn a_log_record() {
    let record = Record::decode(RECORD.into()).unwrap();
    assert_eq!(
        (record.id.time().to_string(), record.id.route().to_string()),
        ("2027-01-02T12:53:24.720Z".into(), "271499e4653a01".into())
    );
    assert_eq!((record.version, &record.body[..]), (3, &b"{\"to\":\"ann@example.com\"}\n"[..]));
    assert_eq!(record.id.webhook_id(0, 1), "msg_p0x6fwst3gr3nck32b561znp");
    assert_eq!(hookweir_core::crypto::hex(&Words::of(&record.into(), 192).0), "0000004000084000821000000000e101");
}

#[test]
fn a_row() {
    let text = r#"[1,{"id":"ID","account":"default","revision":2,"stamp":7,"updated":"2027-01-02T12:53:25.000Z","version":3,"size":25,
        "deliveries":[{"branch":0,"destination":1,"connection":"crm","status":"retrying","number":1,"used":1,"due":"2027-01-02T12:54:00.000Z"}]}]"#;
    let row: Row = stored::decode(text.replace("ID", ID).as_bytes()).unwrap();
    assert_eq!((row.status(), row.waits()[0].line.key()), (Status::Retrying, r#"{"to":"crm"}"#.into()));
}

#[test]
fn queued_messages() {
    let due = Message::decode(
        &r#"[1,{"due":{"account":"default","id":"ID","line":{"to":"crm"},"at":"2027-01-02T12:54:00.000Z"}}]"#
            .replace("ID", ID),
    )
    .unwrap();
    assert_eq!((due.event(), due.wake().unwrap().0), (ID.parse().ok(), &Line::To("crm".into())));
    let record = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, RECORD);
    assert_eq!(
        Message::decode(&format!(r#"[1,{{"event":{{"record":"{record}","is_logged":true}}}}]"#)).unwrap().event(),
        ID.parse().ok()
    );
}

#[test]
fn a_sealed_secret_opens_only_with_its_key_and_in_its_place() {
    let sealed: Sealed =
        serde_json::from_str(r#""1.3a1a07c3.BwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHI6DcjO242fSxObBvppg1R6EGdxCkosMB""#)
            .unwrap();
    assert_eq!(Vault::new("key").open::<String>("place", &sealed).unwrap(), "secret");
    assert!(
        Vault::new("key").open::<String>("elsewhere", &sealed).is_err()
            && Vault::new("other").open::<String>("place", &sealed).is_err()
    );
}

#[test]
fn a_later_format_is_refused_and_not_misread() {
    assert!(matches!(Record::decode([b"\x02", &RECORD[1..]].concat().into()), Err(FormatError::Later(2))));
    assert!(matches!(Message::decode(r#"[2,{"anything":1}]"#), Err(FormatError::Later(2))));
}
