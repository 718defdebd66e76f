//! Conditions and their groups.

use super::compare::Comparison;
use crate::{
    config::{Condition, Match, Op, Place, Problems},
    event::Event,
    json::Json,
    path::{Path, Root, Step},
};

pub(super) enum Filter {
    Group(Group, Vec<Filter>),
    Test(Box<Leaf>),
}

#[derive(Clone, Copy)]
pub(super) enum Group {
    All,
    Any,
    Not,
}

pub(super) struct Leaf {
    pub(super) path: Path,
    pub(super) op: Op,
    pub(super) value: Option<Json>,
    comparison: Comparison,
}

impl Filter {
    pub(super) fn compile(mode: Match, conditions: &[Condition], place: &Place, problems: &mut Problems) -> Filter {
        // No conditions means every event, also under `match: any`.
        let group = if mode == Match::Any && !conditions.is_empty() { Group::Any } else { Group::All };
        Filter::group(group, conditions, place, problems)
    }

    fn group(group: Group, conditions: &[Condition], place: &Place, problems: &mut Problems) -> Filter {
        let members = conditions.iter().enumerate().filter_map(|(index, condition)| {
            let place = place.index(index);
            let compiled = Filter::condition(condition, &place, problems);
            problems.note(&place, compiled)
        });
        Filter::Group(group, members.collect())
    }

    fn condition(condition: &Condition, place: &Place, problems: &mut Problems) -> Result<Filter, String> {
        let groups = [
            (Group::All, "all", &condition.all),
            (Group::Any, "any", &condition.any),
            (Group::Not, "not", &condition.not),
        ];
        let groups: Vec<_> =
            groups.into_iter().filter_map(|(group, key, members)| Some((group, key, members.as_ref()?))).collect();
        let compares =
            condition.path.is_some() || condition.op.is_some() || condition.value.is_some() || condition.ignore_case;
        match groups[..] {
            [(_, key, members)] if members.is_empty() => Err(format!("`{key}` holds no conditions")),
            [(group, key, members)] if !compares => Ok(Filter::group(group, members, &place.key(key), problems)),
            [] => {
                let (path, op) = condition.path.clone().zip(condition.op).ok_or("a condition needs `path` and `op`")?;
                check_reserved(&path)?;
                let comparison = Comparison::compile(op.test, condition.value.as_ref(), condition.ignore_case)?;
                Ok(Filter::Test(Box::new(Leaf { path, op, value: condition.value.clone(), comparison })))
            }
            _ => Err(
                "a condition is either `path` with `op`, or one of `all`, `any` and `not`; make these separate items"
                    .into(),
            ),
        }
    }

    pub(super) fn holds(&self, event: &Event) -> bool {
        match self {
            Filter::Group(Group::All, members) => members.iter().all(|member| member.holds(event)),
            Filter::Group(Group::Any, members) => members.iter().any(|member| member.holds(event)),
            Filter::Group(Group::Not, members) => !members.iter().all(|member| member.holds(event)),
            Filter::Test(leaf) => event.any(&leaf.path, |found| leaf.comparison.holds(found)) != leaf.op.negated,
        }
    }
}

pub(super) fn check_reserved(path: &Path) -> Result<(), String> {
    match &path.steps[..] {
        [_, Step::Key(name, _)]
            if path.root == Root::Request && crate::headers::is_credential(&name.to_lowercase()) =>
        {
            Err(format!("`{path}` never has a value, because credentials are not stored"))
        }
        _ => path.check_field(),
    }
}
