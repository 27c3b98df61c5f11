//! Checks of the rules that say when a Job has failed or succeeded.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use crate::builtin::check::{Checked, domain_prefixed_path};
use crate::json::ValueExt;
use crate::names;

const MAX_RULES: usize = 20;

pub(super) fn validate(spec: &Checked) {
    let is_indexed = spec.get("completionMode").text() == "Indexed";
    let is_not_indexed = spec.value["completionMode"].as_str().is_none_or(|mode| mode == "NonIndexed");
    for (field, is_refused) in [
        ("backoffLimitPerIndex", is_not_indexed),
        ("maxFailedIndexes", is_not_indexed),
        ("successPolicy", !is_indexed),
    ] {
        if spec.get(field).is_set() && is_refused {
            spec.get(field).invalid("requires indexed completion mode");
        }
    }
    let completions = spec.get("completions").int();
    if let Some(most) = spec.get("maxFailedIndexes").if_set() {
        spec.get("backoffLimitPerIndex").require_set_because("when maxFailedIndexes is specified");
        if is_indexed && completions.is_some() && most.int() > completions {
            most.invalid("must be less than or equal to completions");
        }
    }
    if is_indexed && spec.get("parallelism").int() > Some(100_000) {
        spec.get("parallelism")
            .invalid("must be less than or equal to 100000 when completion mode is Indexed");
    }
    if let Some(manager) = spec.get("managedBy").if_set() {
        manager.require_name(domain_prefixed_path);
        manager.at_most_bytes(63);
    }
    let has_failure_policy = spec.get("podFailurePolicy").is_set();
    spec.get("podReplacementPolicy").one_of(if has_failure_policy {
        &["Failed"]
    } else {
        &["Failed", "TerminatingOrFailed"]
    });

    let failure_rules = spec.get("podFailurePolicy.rules");
    if failure_rules.at_most_items(MAX_RULES) {
        failure_rules.items().for_each(|rule| validate_failure_rule(&rule, spec));
    }
    if is_indexed && spec.get("successPolicy").is_set() {
        let rules = spec.get("successPolicy.rules");
        rules.require_because("at least one rules must be specified when the successPolicy is specified");
        rules.at_most_items(MAX_RULES);
        rules.items().for_each(|rule| validate_success_rule(&rule, completions.unwrap_or_default()));
    }
}

fn validate_failure_rule(rule: &Checked, spec: &Checked) {
    let action = rule.get("action");
    if action.text() == "FailIndex" && !spec.get("backoffLimitPerIndex").is_set() {
        action.invalid("requires the backoffLimitPerIndex to be set");
    }
    require_valid(&action, &["Count", "FailIndex", "FailJob", "Ignore"]);
    let codes = rule.get("onExitCodes");
    let patterns = rule.get("onPodConditions");
    if codes.is_set() {
        validate_exit_codes(&codes, spec);
    }
    patterns.at_most_items(MAX_RULES);
    for pattern in patterns.items() {
        pattern.get("type").follows(names::qualified_name);
        require_valid(&pattern.get("status"), &["False", "True", "Unknown"]);
    }
    match (codes.is_set(), patterns.is_set()) {
        (true, true) => rule.invalid("specifying both OnExitCodes and OnPodConditions is not supported"),
        (false, false) => rule.invalid("specifying one of OnExitCodes and OnPodConditions is required"),
        _ => {}
    }
}

fn require_valid(word: &Checked, supported: &[&str]) {
    if let Some(word) = word.require_because(&format!(r#"valid values: ["{}"]"#, supported.join(r#"" ""#))) {
        word.one_of(supported);
    }
}

fn validate_exit_codes(codes: &Checked, spec: &Checked) {
    require_valid(&codes.get("operator"), &["In", "NotIn"]);
    let pod = &spec.value["template"]["spec"];
    let mut containers = pod.items_at(&["containers"]).iter().chain(pod.items_at(&["initContainers"]));
    if let Some(name) = codes.get("containerName").if_set()
        && !containers.any(|container| container["name"] == *name.value)
    {
        name.invalid("must be one of the container or initContainer names in the pod template");
    }
    let values = codes.get("values");
    if values.is_empty() {
        values.invalid("at least one value is required");
    }
    values.at_most_items(255);
    let mut seen = HashSet::new();
    for value in values.items() {
        if value.int() == Some(0) && codes.get("operator").text() == "In" {
            value.invalid("must not be 0 for the In operator");
        }
        if !seen.insert(value.int()) {
            value.duplicate();
        }
    }
    if !values.items().map(|value| value.int()).is_sorted() {
        values.invalid("must be ordered");
    }
}

fn validate_success_rule(rule: &Checked, completions: i64) {
    let count = rule.get("succeededCount");
    let indexes = rule.get("succeededIndexes");
    if !count.is_set() && !indexes.is_set() {
        rule.required("at least one of succeededCount or succeededIndexes must be specified");
    }
    indexes.at_most_bytes(64 << 10);
    let ranges = parse_indexes(indexes.text(), completions).unwrap_or_else(|problem| {
        indexes.invalid(format!("error parsing succeededIndexes: {problem}"));
        Vec::new()
    });
    let named: i64 = ranges.iter().map(|range| range.end() - range.start() + 1).sum();
    count.at_least(0);
    if count.int() > Some(completions) {
        count.invalid(format!(
            "must be less than or equal to {completions} (the number of specified completions)"
        ));
    }
    if indexes.is_set() && count.int() > Some(named) {
        count.invalid(format!(
            "must be less than or equal to {named} (the number of indexes in the specified succeededIndexes field)"
        ));
    }
}

/// The ranges that a text such as `1,3-5` names, in order.
pub(super) fn parse_indexes(text: &str, completions: i64) -> Result<Vec<RangeInclusive<i64>>, String> {
    let mut ranges = Vec::new();
    let mut previous = None;
    for interval in text.split(',').filter(|_| !text.is_empty()) {
        if interval.matches('-').count() > 1 {
            return Err(format!(
                "the fragment {interval:?} violates the requirement that an index interval can have at most two parts separated by '-'"
            ));
        }
        let mut ends = Vec::new();
        for end in interval.split('-') {
            let index: i64 =
                end.parse().map_err(|_| format!("cannot convert string to integer for index: {end:?}"))?;
            if index >= completions {
                return Err(format!("too large index: {end:?}"));
            }
            if let Some(previous) = previous.replace(index).filter(|previous| *previous >= index) {
                return Err(format!("non-increasing order, previous: {previous}, current: {index}"));
            }
            ends.push(index);
        }
        ranges.extend(ends.first().zip(ends.last()).map(|(first, last)| *first..=*last));
    }
    Ok(ranges)
}
