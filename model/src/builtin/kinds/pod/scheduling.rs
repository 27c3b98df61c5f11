//! Checks of the fields that say where a pod may run.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::builtin::check::Checked;
use crate::builtin::kinds::selector;
use crate::json::ValueExt;
use crate::names;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub(super) fn validate(spec: &Checked) {
    spec.get("nodeSelector").labels();
    let affinity = spec.get("affinity");
    let of_nodes = affinity.get("nodeAffinity");
    if let Some(nodes) = of_nodes.get(REQUIRED).if_set() {
        selector::validate_of_nodes(&nodes);
    }
    for weighted in of_nodes.get(PREFERRED).items() {
        validate_weight(&weighted);
        // A preference may compare with a value that no label can have.
        selector::validate_node_term(&weighted.get("preference"), |_| Vec::new());
    }
    for side in ["podAffinity", "podAntiAffinity"] {
        let of_pods = affinity.get(side);
        of_pods.get(REQUIRED).items().for_each(|term| validate_pod_term(&term));
        for weighted in of_pods.get(PREFERRED).items() {
            validate_weight(&weighted);
            validate_pod_term(&weighted.get("podAffinityTerm"));
        }
    }

    let mut gates = HashSet::new();
    for gate in spec.get("schedulingGates").items() {
        let name = gate.holding(&gate.value["name"]);
        name.follows(names::qualified_name);
        name.unique(&mut gates);
    }
    validate_spread(&spec.get("topologySpreadConstraints"));
    spec.get("tolerations").items().for_each(|toleration| validate_toleration(&toleration));
}

/// While a Pod waits at a scheduling gate, the nodes that it may run on can be narrowed, but not widened.
pub(super) fn validate_narrowing(spec: &Checked, old: &Value) {
    let selector = spec.get("nodeSelector");
    if old["nodeSelector"].as_object().into_iter().flatten().any(|(key, value)| selector.value[key] != *value)
    {
        selector.invalid("only additions to spec.nodeSelector are allowed (no mutations or deletions)");
    }
    let earlier = old.items_at(&["affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"]);
    let of_nodes = spec.get("affinity.nodeAffinity");
    let required = of_nodes.get(REQUIRED);
    let terms = required.get("nodeSelectorTerms");
    if !earlier.is_empty() && terms.items().count() != earlier.len() {
        return terms.invalid("no additions/deletions to non-empty NodeSelectorTerms list are allowed");
    }
    for (term, earlier) in terms.items().zip(earlier) {
        let keeps = |list: &&str| term.value.items_at(&[list]).starts_with(earlier.items_at(&[list]));
        let was_empty = earlier.as_object().is_none_or(|lists| lists.is_empty());
        if !["matchExpressions", "matchFields"].iter().all(keeps) || (was_empty && !term.is_empty()) {
            term.invalid("only additions are allowed (no mutations or deletions)");
        }
    }
}

fn validate_weight(weighted: &Checked) {
    let weight = weighted.get("weight");
    if !(1..=100).contains(&weight.int().unwrap_or_default()) {
        weight.invalid("must be in the range 1-100");
    }
}

fn validate_pod_term(term: &Checked) {
    selector::validate(&term.get("labelSelector"));
    selector::validate(&term.get("namespaceSelector"));
    for namespace in term.get("namespaces").items() {
        term.get("namespace").holding(namespace.value).follows(names::dns_label);
    }
    let matched = validate_label_keys(term, "matchLabelKeys");
    let mismatched = validate_label_keys(term, "mismatchLabelKeys");
    for key in term.get("matchLabelKeys").items().filter(|key| mismatched.contains(key.text())) {
        key.invalid("exists in both matchLabelKeys and mismatchLabelKeys");
    }
    validate_resolved_keys(term, &matched);
    let topology = term.get("topologyKey");
    topology.require_because("can not be empty");
    topology.follows(names::qualified_name);
}

/// Checks a list of keys whose values the server takes from the Pod's own labels, and returns the keys.
fn validate_label_keys(term: &Checked, field: &str) -> HashSet<String> {
    let keys = term.get(field);
    if term.get("labelSelector").is_set() {
        keys.items().for_each(|key| key.follows(names::qualified_name));
    } else {
        keys.forbid("must not be specified when labelSelector is not set");
    }
    keys.items().map(|key| key.text().to_owned()).collect()
}

/// The server has added each of these keys to the selector once. A second mention is the caller's own.
fn validate_resolved_keys(term: &Checked, keys: &HashSet<String>) {
    let selector = term.get("labelSelector");
    let mut mentioned: HashSet<_> =
        selector.get("matchLabels").entries().map(|(key, _)| key.to_owned()).collect();
    let mut repeated = HashSet::new();
    for expression in selector.get("matchExpressions").items() {
        let key = expression.get("key").text().to_owned();
        if keys.contains(&key) && !mentioned.insert(key.clone()) {
            repeated.insert(key);
        }
    }
    // Kubernetes blames the key's position, but in the term itself.
    let listed = term.holding(&term.value["matchLabelKeys"]);
    for key in listed.items().filter(|key| repeated.contains(key.text())) {
        key.invalid("exists in both matchLabelKeys and labelSelector");
    }
}

fn validate_spread(constraints: &Checked) {
    let identity = |constraint: &Checked| {
        format!(
            "{{{}, {}}}",
            constraint.get("topologyKey").text(),
            constraint.get("whenUnsatisfiable").text()
        )
    };
    let mut later = HashMap::<String, usize>::new();
    for constraint in constraints.items() {
        *later.entry(identity(&constraint)).or_default() += 1;
    }
    for constraint in constraints.items() {
        let action = constraint.get("whenUnsatisfiable");
        constraint.get("maxSkew").greater_than("zero");
        constraint.get("topologyKey").require_because("can not be empty");
        action.one_of(&["DoNotSchedule", "ScheduleAnyway"]);
        // Of two that are the same, Kubernetes blames the first.
        let left = later.entry(identity(&constraint)).or_default();
        *left = left.saturating_sub(1);
        if *left > 0 {
            constraint
                .get("{topologyKey, whenUnsatisfiable}")
                .holding(&identity(&constraint).into())
                .duplicate();
        }
        let domains = constraint.get("minDomains");
        domains.greater_than("zero");
        if domains.is_set() && action.text() != "DoNotSchedule" {
            domains.invalid(format!(
                "can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {}",
                action.text()
            ));
        }
        constraint.get("nodeAffinityPolicy").one_of(&["Honor", "Ignore"]);
        constraint.get("nodeTaintsPolicy").one_of(&["Honor", "Ignore"]);
        validate_resolved_keys(&constraint, &validate_label_keys(&constraint, "matchLabelKeys"));
        selector::validate(&constraint.get("labelSelector"));
    }
}

pub(in crate::builtin::kinds) fn validate_toleration(toleration: &Checked) {
    let key = toleration.get("key");
    let operator = toleration.get("operator");
    let effect = toleration.get("effect");
    key.follows(names::qualified_name);
    operator.one_of(&["Equal", "Exists"]);
    effect.one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
    // Kubernetes blames the operator for a wrong value.
    let value = operator.holding(&toleration.value["value"]);
    match operator.text() {
        "Exists" if value.is_set() => value.invalid("value must be empty when `operator` is 'Exists'"),
        "Equal" | "" => value.follows(names::label_value),
        _ => {}
    }
    if operator.text() != "Exists" && !key.is_set() {
        let why =
            r#"operator must be Exists when `key` is empty, which means "match all values and all keys""#;
        operator.or_empty().invalid(why);
    }
    if toleration.get("tolerationSeconds").is_set() && effect.text() != "NoExecute" {
        effect.or_empty().invalid("effect must be 'NoExecute' when `tolerationSeconds` is set");
    }
}
