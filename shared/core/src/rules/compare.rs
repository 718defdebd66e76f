//! What each operator means for one value.

use std::{borrow::Cow, cmp::Ordering};

use regex::{Regex, RegexBuilder};

use crate::{
    config::Test,
    json::{Decimal, Json, TooDeep},
    limits,
    time::Time,
};

pub(super) struct Comparison {
    test: Test,
    operand: Operand,
    ignore_case: bool,
}

enum Operand {
    None,
    /// One for `equals` and `contains`, several for `in_list`.
    Values(Vec<Json>),
    Number(Decimal),
    Time(Time),
    Pattern(Regex),
}

fn number(value: &Json) -> Option<Decimal> {
    Decimal::parse(value.scalar()?)
}

impl Comparison {
    pub(super) fn compile(test: Test, value: Option<&Json>, ignore_case: bool) -> Result<Comparison, String> {
        let operand = match (test, value.map(Json::open)) {
            (Test::Exists, None | Some(Json::Bool(true))) => Operand::None,
            (Test::Exists, Some(_)) => return Err("`exists` takes no value; its opposite is `not_exists`".into()),
            (_, None) => return Err("this operator needs a `value`".into()),
            (Test::Equals | Test::Contains, Some(value)) => Operand::Values(vec![value.clone()]),
            (Test::InList, Some(value)) => {
                Operand::Values(value.items().ok_or("`in_list` needs a list, like [a, b]")?.to_vec())
            }
            (Test::Regex, Some(value)) => {
                Operand::Pattern(pattern(value.scalar().ok_or("`regex` needs text; put it in quotes")?, ignore_case)?)
            }
            (Test::StartsWith | Test::EndsWith, Some(value)) => {
                Operand::Values(vec![value.scalar().ok_or("this operator needs text")?.into()])
            }
            (_, Some(value)) => {
                let time = || value.as_str()?.parse().ok().map(Operand::Time);
                number(value)
                    .map(Operand::Number)
                    .or_else(time)
                    .ok_or("this operator needs a number, or a time like 2027-01-31T09:00:00Z")?
            }
        };
        Ok(Comparison { test, operand, ignore_case })
    }

    pub(super) fn holds(&self, found: &Json) -> bool {
        let order = |order: Option<Ordering>| match self.test {
            Test::GreaterThan => order.is_some_and(Ordering::is_gt),
            Test::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
            Test::LessThan => order.is_some_and(Ordering::is_lt),
            _ => order.is_some_and(Ordering::is_le),
        };
        match &self.operand {
            Operand::None => !found.is_null(),
            Operand::Number(bound) => order(number(found).map(|found| found.cmp(bound))),
            Operand::Time(bound) => {
                order(found.as_str().and_then(|text| text.parse::<Time>().ok()).map(|found| found.cmp(bound)))
            }
            Operand::Pattern(pattern) => found.scalar().is_some_and(|text| pattern.is_match(text)),
            Operand::Values(values) => values.iter().any(|wanted| self.holds_against(found, wanted)),
        }
    }

    fn holds_against(&self, found: &Json, wanted: &Json) -> bool {
        let texts = |test: fn(&str, &str) -> bool| {
            found
                .scalar()
                .zip(wanted.scalar())
                .is_some_and(|(found, wanted)| test(&self.fold(found), &self.fold(wanted)))
        };
        match (self.test, found.items()) {
            (Test::Contains, Some(items)) => items.iter().any(|item| self.equal(item, wanted, 0)),
            (Test::Contains, None) => texts(|found, wanted| found.contains(wanted)),
            (Test::StartsWith, _) => texts(|found, wanted| found.starts_with(wanted)),
            (Test::EndsWith, _) => texts(|found, wanted| found.ends_with(wanted)),
            _ => self.equal(found, wanted, 0),
        }
    }

    fn fold<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.ignore_case { text.to_lowercase().into() } else { text.into() }
    }

    fn equal(&self, found: &Json, wanted: &Json, depth: usize) -> bool {
        let inner = |a, b| TooDeep::descend(depth).is_ok_and(|depth| self.equal(a, b, depth));
        match (found.open(), wanted.open()) {
            (Json::Null, Json::Null) => true,
            (Json::Bool(a), Json::Bool(b)) => a == b,
            (Json::String(a), Json::String(b)) => self.fold(a) == self.fold(b),
            (Json::Number(a) | Json::String(a), Json::Number(b) | Json::String(b)) => {
                a == b || Decimal::parse(a).is_some_and(|a| Some(a) == Decimal::parse(b))
            }
            (Json::Array(a), Json::Array(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| inner(a, b)),
            (Json::Object(a), Json::Object(b)) => {
                a.len() == b.len() && b.iter().all(|(key, b)| found.get(key).is_some_and(|a| inner(a, b)))
            }
            _ => false,
        }
    }
}

/// `pattern` or `/pattern/flags`. Text such as `/api/v1`, whose tail is not all flags, is a plain pattern.
fn pattern(text: &str, ignore_case: bool) -> Result<Regex, String> {
    let slashed = text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/'));
    let (source, flags) =
        slashed.filter(|(_, flags)| flags.chars().all(|flag| "imsxug".contains(flag))).unwrap_or((text, ""));
    let built = RegexBuilder::new(source)
        .case_insensitive(ignore_case || flags.contains('i'))
        .multi_line(flags.contains('m'))
        .dot_matches_new_line(flags.contains('s'))
        .ignore_whitespace(flags.contains('x'))
        .size_limit(limits::REGEX_BYTES)
        .build();
    built.map_err(|error| {
        let full = error.to_string();
        format!("the regex is not valid: {}", full.lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}
