//! `cargo bench -p hookweir-benchmarks`

use std::{hint::black_box, sync::Arc, time::Duration};

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use hookweir_core::{
    config::{ConfigFile, Problems},
    crypto::hmac_sha256,
    headers::Headers,
    id::{AccountId, EventId},
    provider::{Gate, Request},
    record::Record,
    rules::Rules,
    time::Time,
};

const SIZES: [(&str, usize); 3] = [("2KB", 2 << 10), ("30KB", 30 << 10), ("4MB", 4 << 20)];

fn payload(bytes: usize) -> String {
    let item = |n| {
        format!(r#"{{"sku":"SKU-{n:06}","name":"Widget {n}","qty":2,"price":19.90,"tags":["a","b"],"gift":false}}"#)
    };
    let items: Vec<_> = (0..(bytes - 200) / (item(99_999).len() + 1)).map(item).collect();
    let customer = r#"{"id":"cus_1","email":"ann@example.com"}"#;
    format!(
        r#"{{"id":"evt_1","type":"order.created","data":{{"items":[{}],"customer":{customer},"amount":4999}}}}"#,
        items.join(",")
    )
}

fn read(config: &str) -> ConfigFile {
    let file = ConfigFile::read(config);
    file.verdict(Problems::default()).expect("the benchmark's config is valid");
    file
}

fn verification(criterion: &mut Criterion) {
    let (mut group, now) = (criterion.benchmark_group("verify"), Time::from_seconds(1_800_000_000));
    for (size, bytes) in [SIZES[0], SIZES[2]] {
        let body = payload(bytes);
        group.throughput(Throughput::Bytes(body.len() as u64));
        group.bench_function(BenchmarkId::new("hmac alone", size), |timer| {
            timer.iter(|| hmac_sha256(b"c2VjcmV0", black_box(body.as_bytes())))
        });
        for provider in ["github", "stripe", "standard_webhooks", "slack"] {
            let source =
                read(&format!("routes: {{ r: {{ source: {{ provider: {provider}, secrets: [c2VjcmV0] }} }} }}"))
                    .config
                    .routes[0]
                    .source
                    .clone();
            let (gate, mut signed) = (
                Gate::new(source).expect("the source is valid"),
                Request::new("POST", String::new(), Headers::default(), body.clone().into()),
            );
            gate.provider.sign(&mut signed, &["c2VjcmV0"], now, "id").expect("it can be signed");
            let judge = || {
                gate.judge(&Request::new("POST", String::new(), signed.headers.clone(), signed.body.clone()), now)
                    .expect("it verifies")
            };
            group.bench_function(BenchmarkId::new(provider, size), |timer| timer.iter(judge));
        }
    }
}

/// In `filter` one branch matches. In the others all do, and each makes a body of its own.
fn rules(criterion: &mut Criterion) {
    let kinds = [
        (
            "filter",
            "when: [{ path: data.amount, op: equals, value: 4999 }, { path: type, op: regex, value: ^order }, { path: id, op: ends_with, value: _N }]",
        ),
        ("wildcard", "when: [{ path: data.items.*.sku, op: equals, value: none-N }]"),
        ("map", "transform: { base: none, map: { email: data.customer.email }, static: { note: '{{type}} N' } }"),
        (
            "template",
            r#"transform: { template: '{"to": {{data.customer.email | upper}}, "total": "{{data.amount | money(minor=true)}} N"}' }"#,
        ),
        ("redact", "transform: { redact: { '**.email': mask } }"),
    ];
    for (kind, rule) in kinds {
        let mut group = criterion.benchmark_group(kind);
        for ((size, bytes), count) in SIZES.into_iter().flat_map(|size| [(size, 1), (size, 200)]) {
            let branches: Vec<_> = (1..=count)
                .map(|n| format!("{{ {}, to: [https://example.com/{n}] }}", rule.replace('N', &n.to_string())))
                .collect();
            let config = read(&format!("routes: {{ r: {{ branches: [{}] }} }}", branches.join(", "))).config;
            let rules = Rules::compile("r", &config.routes[0], &config).expect("the rules are valid");
            let record =
                Arc::new(Record::new(EventId::MIN, AccountId::default(), 1, Headers::default(), payload(bytes).into()));
            group.bench_function(BenchmarkId::new(format!("{count} branches"), size), |timer| {
                timer.iter(|| rules.plan(&rules.event(record.clone())))
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400));
    targets = verification, rules
}
criterion_main!(benches);
