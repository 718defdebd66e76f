//! Seeded property tests of what callers write: paths and `Prefer`.

use std::time::Duration;

use hookweir_core::{
    config::{ConfigFile, Miss},
    desk::preferred_wait,
    rules::Rules,
};
use proptest::prelude::*;

use crate::properties::settings;

fn rules() -> Rules {
    let config = ConfigFile::read("routes: { r: { endpoints: ['GET /a/{x}/b/{y}'] } }").config;
    Rules::compile("r", &config.routes[0], &config).unwrap()
}

fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

proptest! {
    #![proptest_config(settings())]

    #[test]
    fn any_text_survives_as_a_parameter(x in ".{1,12}", y in "[/%?#. {}]{1,6}") {
        let reception = rules().desk.find("GET", &format!("/a/{}/b/{}", encoded(&x), encoded(&y)));
        prop_assert_eq!(reception.params, [("x".to_owned(), x), ("y".to_owned(), y)]);
    }

    #[test]
    fn any_path_finds_an_endpoint_or_a_miss(method in "GET|POST", path in "(/|a|b|%|%2F|%ff|é){0,10}") {
        let reception = rules().desk.find(&method, &path);
        prop_assert_ne!(reception.endpoint.is_some(), reception.miss.is_some());
        prop_assert_eq!(reception.miss == Some(Miss::MethodNotAllowed), reception.allow == ["GET"]);
    }

    #[test]
    fn only_a_positive_whole_number_is_a_wait(value in "[-+. 0-9ex]{0,4}") {
        let is_whole = value.trim().bytes().all(|byte| byte.is_ascii_digit());
        let seconds = value.trim().parse().ok().filter(|seconds| is_whole && *seconds > 0);
        let header = format!("respond-async, WAIT={value}");
        prop_assert_eq!(preferred_wait([header.as_str()].into_iter()), seconds.map(Duration::from_secs));
    }
}
