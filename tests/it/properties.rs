//! Seeded property tests of all that is parsed. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn them into a fuzzer.

use std::sync::{Arc, LazyLock};

use hookweir_core::{
    config::{Config, ConfigFile, Op, Target, to_yaml},
    event::Event,
    headers::Headers,
    id::{AccountId, EventId},
    json::{Decimal, Json},
    path::{self, Path},
    payload::Payload,
    provider::{Gate, Request},
    record::Record,
    rules::Rules,
    search::{Query, Words},
    template::{Escape, Template},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::vectors::{Vector, vectors};

const AWKWARD: &str = r#"([a-c0-9 .*\[\]'"\\{}%#|<>&=?/\n\t\x00\x01é💥-]|\{\{x\}\}|\*\*|_body|<!channel>){0,12}"#;

static VALID: LazyLock<Vec<(Gate, Vector)>> = LazyLock::new(|| {
    vectors().into_iter().filter(|vector| vector.valid).map(|vector| (vector.gate(), vector)).collect()
});

pub(crate) fn settings() -> ProptestConfig {
    let given = ProptestConfig::default();
    ProptestConfig {
        rng_seed: if let RngSeed::Random = given.rng_seed { RngSeed::Fixed(1) } else { given.rng_seed },
        failure_persistence: None,
        ..given
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        AWKWARD.prop_map(Value::from),
        any::<String>().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let key = prop_oneof![3 => "[abx]", 1 => AWKWARD];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(|members| Value::Object(members.into_iter().collect()))
        ]
    })
}

fn record_of(payload: &Value) -> Arc<Record> {
    let headers = Headers::from_iter([("content-type", "application/json")]);
    Arc::new(Record::new(
        EventId::MIN,
        AccountId::default(),
        1,
        headers,
        serde_json::to_vec_pretty(payload).unwrap().into(),
    ))
}

fn event_of(payload: &Value) -> Arc<Event> {
    Arc::new(Event::new(record_of(payload), "r".into(), Arc::default()))
}

fn config_of(branches: Value) -> Config {
    serde_json::from_str(&json!({ "routes": { "r": { "branches": branches } } }).to_string()).unwrap()
}

fn rules_of(branches: Value) -> Option<Rules> {
    Rules::compile("r", &config_of(branches).routes[0], &Config::default()).ok()
}

proptest! {
    #![proptest_config(settings())]

    #[test]
    fn no_header_makes_verification_panic(which: prop::sample::Index, header: prop::sample::Index, at: prop::sample::Index, insert in "[ -~é]{0,9}|[,;= ]{1,40}|-?[0-9]{18,24}") {
        let (gate, vector) = which.get(&VALID);
        let mut request = vector.request();
        let value = &mut header.get_mut(&mut request.headers.0).1;
        value.insert_str(at.index(value.len() + 1), &insert);
        // The reason is shown to operators, and must not hold the secret.
        let reason = gate.judge(&request, vector.time()).err().unwrap_or_default();
        prop_assert!(gate.source.secrets.iter().flat_map(|all| all.iter()).all(|secret| !reason.contains(secret.text().unwrap())));
    }

    #[test]
    fn a_changed_body_fails_where_the_body_is_signed(which: prop::sample::Index, at: prop::sample::Index, flip in 1..=255_u8) {
        let (gate, vector) = which.get(&VALID);
        let (signed, covers_body) = (vector.request(), gate.provider.signature.iter().all(|scheme| scheme.content.to_string().contains("{body}")));
        let mut body = signed.body.to_vec();
        *at.get_mut(&mut body) ^= flip;
        let verdict = gate.judge(&Request::new("POST", signed.url, signed.headers, body.into()), vector.time());
        prop_assert!(verdict.is_err() || !covers_body);
    }

    #[test]
    fn any_text_is_a_path_or_an_error(text in AWKWARD, payload in any_json()) {
        if let Ok(path) = text.parse::<Path>() {
            let event = event_of(&payload);
            prop_assert!(event.get(&path).is_some() || !event.any(&path, |_| true));
            path.nearest_in(event.root(path.root));
            prop_assert_eq!(path.to_string().parse::<Path>(), Ok(path));
        }
    }

    #[test]
    fn every_key_has_a_path(key in AWKWARD) {
        let path: Path = path::join("outer", &key).parse().unwrap();
        prop_assert_eq!(event_of(&json!({ "outer": { &key: 1 } })).get(&path).map(|found| found.to_json()), Some("1".into()));
    }

    #[test]
    fn any_body_is_read_or_has_a_reason(kind in "application/json|text/xml|application/x-www-form-urlencoded|multipart/form-data; boundary=b|", gzip: bool, body in r#"(?s)(.|[<>/{}\[\]":,&=]|<a|</a>|&#x?|--b\r\n|\r\n\r\n|\\ud800|Content-Disposition: form-data; name="a"){0,30}"#.prop_map(String::into_bytes).boxed().prop_union(any::<Vec<u8>>().boxed())) {
        let headers = Headers::from_iter([("content-type", &*kind), ("content-encoding", if gzip { "gzip" } else { "" })]);
        let value = Payload::parse(&headers, &body.into()).value.map_strings(&str::to_owned).unwrap();
        prop_assert!(serde_json::from_str::<Value>(&value.to_json()).is_ok());
    }

    #[test]
    fn json_survives_being_read_and_written(payload in any_json()) {
        let read = event_of(&payload).payload().value.clone();
        prop_assert_eq!(read.to_json(), payload.to_string());
        prop_assert_eq!(read.map_strings(&str::to_owned).unwrap().to_json(), payload.to_string());
    }

    #[test]
    fn numbers_compare_by_value(a: i64, b: i64, shift in 0..30_usize) {
        let padded = Decimal::parse(&format!("{a}{}.0e-{shift}", "0".repeat(shift))).unwrap();
        prop_assert_eq!(padded.cmp(&Decimal::parse(&b.to_string()).unwrap()), a.cmp(&b));
        prop_assert_eq!(Some(padded), Decimal::parse(&a.to_string()));
    }

    #[test]
    fn a_negated_operator_is_the_exact_opposite(payload in any_json(), value in any_json(), path in r"_body|(a|b|0|\*)(\.(a|x|0|\*)){0,2}|\*\*\.a") {
        for op in Op::all().filter(|op| !op.negated) {
            let branch = |op: Op| json!({ "when": [{ "path": path, "op": op, "value": if op.to_string().ends_with("exists") { &Value::Bool(true) } else { &value } }], "to": ["https://example.com"] });
            if let Some(rules) = rules_of(json!([branch(op), branch(Op { negated: true, ..op })])) {
                let traces = rules.explain(&event_of(&payload));
                prop_assert_ne!(traces[0].matched, traces[1].matched);
            }
        }
    }

    #[test]
    fn a_template_gives_valid_json_for_any_value(x in any_json(), jinja: bool) {
        let source = format!(r#"{}{{"a": {{{{x}}}}, "b": "Hi \"{{{{x}}}}\""}}"#, if jinja { "{% set y = 1 %}" } else { "" });
        let rendered: Value = serde_json::from_str(&Template::compile(&source).unwrap().render(&event_of(&json!({ "x": x })), Escape::Json, None).unwrap()).unwrap();
        let text = x.as_str().map_or_else(|| if x.is_null() { String::new() } else { x.to_string() }, str::to_owned);
        prop_assert_eq!(rendered, json!({ "a": x, "b": format!("Hi \"{text}\"") }));
    }

    #[test]
    fn any_text_is_a_template_or_an_error(source in r#"(\{\{|\}\}|\{%|%\}|\{#|#\}|[ a'"|.*\[\]()-]|if |for a in |endif|endfor|set |raw|endraw|date|money|=){0,14}"#, payload in any_json()) {
        let rendered = Template::compile(&source).and_then(|template| template.render(&event_of(&payload), Escape::Header, None));
        prop_assert!(!rendered.unwrap_or_default().contains(char::is_control));
    }

    #[test]
    fn a_redacted_value_is_nowhere_in_the_result(mut payload in any_json(), how in "mask|remove") {
        fn plant(value: &mut Value) {
            value.as_array_mut().into_iter().flatten().for_each(plant);
            value.as_object_mut().into_iter().flatten().for_each(|(key, inner)| if key == "x" { *inner = json!(["SECRET-VALUE"]) } else { plant(inner) });
        }
        plant(&mut payload);
        let transform = json!({ "base": "none", "map": { "all": "_body", "found": "**.x" }, "static": { "text": "{{ _body | tojson }}" }, "redact": { "**.x": how } });
        let rules = rules_of(json!([{ "transform": transform, "to": ["https://example.com"] }])).unwrap();
        let sent = rules.plan(&event_of(&json!([payload]))).remove(0).content.unwrap();
        prop_assert!(!String::from_utf8_lossy(&sent.body).contains("SECRET-VALUE"));
    }

    #[test]
    fn an_exported_config_reads_back_the_same(value in any_json(), template in AWKWARD) {
        let config = config_of(json!([{ "when": [{ "path": "a", "op": "equals", "value": value }], "transform": { "template": template }, "to": ["crm"] }]));
        let file = ConfigFile::read(&to_yaml(&config));
        prop_assert_eq!(file.verdict(<_>::default()), Ok(()), "{}", to_yaml(&config));
        prop_assert_eq!(file.config, config);
    }

    #[test]
    fn any_text_is_a_config_or_has_problems_with_lines(text in r"(routes:|branches:|source:|to:|when:|secrets:| a| 1|\n|  |- |[\[\]{},:&*!|'\t]|<<){0,25}") {
        let file = ConfigFile::read(&text);
        prop_assert!(file.verdict(file.config.check(Target::Aws)).err().unwrap_or_default().0.iter().all(|problem| !problem.message.is_empty()));
    }

    #[test]
    fn a_bloom_filter_never_hides_a_match(text in AWKWARD, from: prop::sample::Index, query_path: bool) {
        let record = record_of(&json!({ "a": [text] }));
        let tail: String = text.chars().skip(from.index(text.chars().count() + 1)).collect();
        if let Ok(query) = Query::parse(&if query_path { format!("a.0={text}") } else { tail }) {
            prop_assert!(!query.matches(&record) || query.probe().may_be_in(&Words::of(&record, 192).0));
        }
    }

    #[test]
    fn a_record_reads_back_and_a_cut_one_is_an_error(body: Vec<u8>, value: String, id: [u8; 20], cut: prop::sample::Index) {
        let record = Record::new(EventId(id), AccountId::default(), 1, Headers::from_iter([("x", value)]), body.into());
        let encoded = record.encode();
        prop_assert!(Record::decode(encoded[..cut.index(encoded.len() - record.body.len())].to_vec().into()).is_err());
        prop_assert_eq!(Record::decode(encoded.into()).unwrap(), record);
    }
}

#[test]
fn deep_nesting_neither_overflows_the_stack_nor_slips_past_redaction() {
    let body = format!(r#"{}{{"x":"secret"}}{}"#, "[".repeat(200_000), "]".repeat(200_000));
    assert_eq!(Json::parse(body.clone().into()).unwrap().to_json(), body);
    let rules =
        rules_of(json!([{ "transform": { "redact": { "**.x": "mask" } }, "to": ["https://example.com"] }])).unwrap();
    let record = Record::new(EventId::MIN, AccountId::default(), 1, Headers::default(), body.into());
    assert_eq!(
        rules.plan(&rules.event(record.into())).remove(0).content.err().unwrap(),
        "the payload is nested more than 128 levels deep"
    );
}
