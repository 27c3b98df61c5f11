//! The label selectors and node selectors inside built-in objects.

use serde_json::Value;

use crate::builtin::check::Checked;
use crate::names::{self, NameRule};
use crate::selector::LabelSelector;

pub(super) fn validate(selector: &Checked) {
    selector.get("matchLabels").labels();
    for expression in selector.get("matchExpressions").items() {
        let operator = expression.get("operator");
        let values = expression.get("values");
        match operator.text() {
            "In" | "NotIn" if values.is_empty() => {
                values.required("must be specified when `operator` is 'In' or 'NotIn'");
            }
            "Exists" | "DoesNotExist" if !values.is_empty() => {
                values.forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
            }
            "In" | "NotIn" | "Exists" | "DoesNotExist" => {}
            _ => operator.invalid("not a valid selector operator"),
        }
        expression.get("key").follows(names::qualified_name);
        values.items().for_each(|value| value.follows(names::label_value));
    }
}

pub(super) fn validate_of_nodes(selector: &Checked) {
    let terms = selector.get("nodeSelectorTerms");
    terms.require_because("must have at least one node selector term");
    terms.items().for_each(|term| validate_node_term(&term, names::label_value));
}

pub(super) fn validate_node_term(term: &Checked, value_rule: NameRule) {
    for expression in term.get("matchExpressions").items() {
        let operator = expression.get("operator");
        let values = expression.get("values");
        match (operator.text(), values.items().count()) {
            ("In" | "NotIn", 0) => values.required("must be specified when `operator` is 'In' or 'NotIn'"),
            ("Exists" | "DoesNotExist", 1..) => {
                values.forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
            }
            ("Gt" | "Lt", 0 | 2..) => {
                values.required("must be specified single value when `operator` is 'Lt' or 'Gt'")
            }
            ("In" | "NotIn" | "Exists" | "DoesNotExist" | "Gt" | "Lt", _) => {}
            _ => operator.invalid("not a valid selector operator"),
        }
        expression.get("key").follows(names::qualified_name);
        values.items().for_each(|value| value.follows(value_rule));
    }
    for field in term.get("matchFields").items() {
        let values = field.get("values");
        if !["In", "NotIn"].contains(&field.get("operator").text()) {
            field.get("operator").invalid("not a valid selector operator");
        } else if values.items().count() != 1 {
            values.required(
                "must be only one value when `operator` is 'In' or 'NotIn' for node field selector",
            );
        }
        if field.get("key").text() == "metadata.name" {
            values.items().for_each(|name| name.follows(names::dns_subdomain));
        } else {
            field.get("key").invalid("not a valid field selector key");
        }
    }
}

/// Whether `labels` match, or `None` if the selector is malformed. A missing selector matches nothing.
pub(super) fn selects(selector: &Value, labels: &Value) -> Option<bool> {
    if selector.is_null() {
        return Some(false);
    }
    Some(LabelSelector::from_json(selector).ok()?.matches(|key| labels.get(key)?.as_str()))
}

/// A selector as `kubectl get -o wide` shows it.
pub(super) fn text(selector: &Value) -> String {
    if selector.is_null() {
        return String::new();
    }
    LabelSelector::from_json(selector).map_or_else(|_| "<invalid>".into(), |selector| selector.to_string())
}

/// The same for a plain map of labels.
pub(super) fn pairs(labels: &Value) -> String {
    let pairs = labels.as_object().into_iter().flatten();
    pairs
        .map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()))
        .collect::<Vec<_>>()
        .join(",")
}
