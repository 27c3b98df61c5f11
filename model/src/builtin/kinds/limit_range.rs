//! LimitRange. `admission::limits` enforces it.

use std::collections::{BTreeSet, HashSet};

use super::resources;
use crate::builtin::check::Checked;
use crate::builtin::columns::{CREATED_AT, NAME};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::Kind;
use crate::builtin::{Amount, Verbs};
use crate::names;

const LISTS: [&str; 5] = ["max", "min", "default", "defaultRequest", "maxLimitRequestRatio"];

pub(super) const LIMIT_RANGE: Kind = Kind {
    short_names: &["limits"],
    verbs: Verbs { create_on_update: true, ..Verbs::USUAL },
    validate: |range, _| {
        let mut types = HashSet::new();
        for limit in range.get("spec.limits").items() {
            limit.get("type").unique(&mut types);
            validate_limit(&limit);
        }
    },
    columns: &[NAME, CREATED_AT],
    ..Kind::new("", "LimitRange", "limitranges")
};

pub(super) const DEFAULTS: Defaults = &[("core.v1.LimitRangeItem", |limit| {
    if limit["type"] != "Container" {
        return;
    }
    for (from, to) in [("max", "default"), ("default", "defaultRequest"), ("min", "defaultRequest")] {
        for (name, amount) in limit[from].as_object().cloned().unwrap_or_default() {
            fill(limit, &[to, &name], amount);
        }
    }
})];

fn validate_limit(limit: &Checked) {
    let ty = limit.get("type");
    ty.follows(names::qualified_name);
    let is_standard = ["Pod", "Container", "PersistentVolumeClaim"].contains(&ty.text());
    if !is_standard && !ty.text().contains('/') && names::qualified_name(ty.text()).is_empty() {
        ty.invalid("must be a standard limit type or fully qualified");
    }
    let mut limited = BTreeSet::new();
    for list in LISTS {
        if ty.text() == "Pod" && list.starts_with("default") {
            limit.get(list).forbid("may not be specified when `type` is 'Pod'");
            continue;
        }
        for (name, entry) in limit.get(list).entries() {
            limited.insert(name.to_owned());
            match ty.text() {
                "Pod" | "Container" => resources::validate_container_name(name, &entry),
                _ => resources::validate_name(name, &entry),
            }
        }
    }
    if ty.text() == "PersistentVolumeClaim"
        && !limit.get("min.storage").is_set()
        && !limit.get("max.storage").is_set()
    {
        limit
            .get("limits")
            .required("either minimum or maximum storage value is required, but neither was provided");
    }
    limited.iter().for_each(|name| validate_order(limit, name));
}

/// The amounts of one resource must be in the order `min`, `defaultRequest`, `default`, `max`.
fn validate_order(limit: &Checked, name: &str) {
    let is_ignored = |list: &str| limit.value["type"] == "Pod" && list.starts_with("default");
    let stated = |list: &str| limit.value[list].get(name).filter(|_| !is_ignored(list)).map(Amount::of);
    let refuse = |list: &str, why: String| {
        let amounts = limit.get(list);
        amounts.entry(name).invalid(why);
    };
    // Each is the list that must be lower, the one that must be higher, the one to blame, and Kubernetes' words for the two.
    let orders = [
        ("min", "max", "min", "min", "max"),
        ("min", "defaultRequest", "defaultRequest", "min", "default request"),
        ("defaultRequest", "max", "defaultRequest", "default request", "max"),
        ("defaultRequest", "default", "defaultRequest", "default request", "default limit"),
        ("min", "default", "default", "min", "default"),
        ("default", "max", "default", "default", "max"),
    ];
    for (lower, higher, blamed, lower_words, higher_words) in orders {
        if let (Some(low), Some(high)) = (stated(lower), stated(higher))
            && low > high
        {
            // Where it blames a default limit, Kubernetes shows the bound that the limit passes.
            let bound = if lower == blamed { higher } else { lower };
            let shown = &limit.value[if blamed == "default" { bound } else { blamed }][name];
            let why = format!("{lower_words} value {low} is greater than {higher_words} value {high}");
            limit.get(blamed).entry(name).holding(shown).invalid(why);
        }
    }
    if let Some(ratio) = stated("maxLimitRequestRatio") {
        if ratio < Amount::count(1) {
            refuse("maxLimitRequestRatio", format!("ratio {ratio} is less than 1"));
        }
        if let (Some(min), Some(max)) = (stated("min"), stated("max"))
            && ratio.approximate() > max.approximate() / min.approximate()
        {
            let most = max.approximate() / min.approximate();
            refuse("maxLimitRequestRatio", format!("ratio {ratio} is greater than max/min = {most:.6}"));
        }
    }
    if let (Some(limit), Some(request)) = (stated("default"), stated("defaultRequest"))
        && !resources::may_overcommit(name)
        && limit != request
    {
        refuse(
            "defaultRequest",
            format!("default value {limit} must equal to defaultRequest value {request} in {name}"),
        );
    }
}
