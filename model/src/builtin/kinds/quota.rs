//! ResourceQuota. `admission::quota` enforces it.

use std::collections::HashSet;

use serde_json::Value;

use super::resources;
use crate::builtin::Verbs;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, join};
use crate::builtin::kind::{Kind, StatusRule};
use crate::resource::Write;

const POD_SCOPES: [&str; 6] = [
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
];
const CLAIM_SCOPE: &str = "VolumeAttributesClass";

pub(super) const RESOURCE_QUOTA: Kind = Kind {
    short_names: &["quota"],
    status: StatusRule::Subresource,
    verbs: Verbs { delete_returns_object: true, ..Verbs::USUAL },
    validate,
    validate_status: |quota, _| {
        validate_amounts(&quota.get("status.hard"));
        validate_amounts(&quota.get("status.used"));
    },
    columns: &[
        NAME,
        column("Request", |row| usage(row, false)),
        column("Limit", |row| usage(row, true)),
        AGE,
    ],
    ..Kind::new("", "ResourceQuota", "resourcequotas")
};

fn validate(quota: &Checked, write: &Write) {
    let spec = quota.get("spec");
    validate_amounts(&spec.get("hard"));
    let scopes = spec.get("scopes");
    validate_scopes(
        &scopes,
        &scopes.items().map(|scope| scope.text().to_owned()).collect::<Vec<_>>(),
        &spec,
        &scopes,
    );
    if write.old.is_some_and(|old| distinct(&old["spec"]["scopes"]) != distinct(scopes.value)) {
        scopes.invalid("field is immutable");
    }

    let expressions = spec.get("scopeSelector.matchExpressions");
    let mut selected = Vec::new();
    // Kubernetes leaves an expression's index out of these errors.
    for expression in expressions.items() {
        let expression = expressions.holding(expression.value);
        let scope = expression.get("scopeName").text();
        let operator = expression.get("operator");
        let values = expression.get("values");
        if POD_SCOPES.contains(&scope) && scope != "PriorityClass" && operator.text() != "Exists" {
            operator.invalid(
                "must be 'Exist' when scope is any of ResourceQuotaScopeTerminating, ResourceQuotaScopeNotTerminating, \
                 ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or ResourceQuotaScopeCrossNamespacePodAffinity",
            );
        }
        match (operator.text(), values.is_set()) {
            ("In" | "NotIn", false) => values
                .required("must be at least one value when `operator` is 'In' or 'NotIn' for scope selector"),
            ("Exists" | "DoesNotExist", true) => values
                .invalid("must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector"),
            ("In" | "NotIn" | "Exists" | "DoesNotExist", _) => {}
            _ => operator.invalid("not a valid selector operator"),
        }
        selected.push(scope.to_owned());
    }
    validate_scopes(&expressions, &selected, &spec, &expressions.get("scopeName"));
}

fn distinct(list: &Value) -> HashSet<&Value> {
    list.as_array().into_iter().flatten().collect()
}

/// Errors are reported at `list`, except that of an unknown scope, which is reported at `unknown`.
fn validate_scopes(list: &Checked, scopes: &[String], spec: &Checked, unknown: &Checked) {
    let standard: Vec<_> = spec
        .get("hard")
        .entries()
        .map(|(name, _)| name.to_owned())
        .filter(|name| resources::is_standard_for_quota(name))
        .collect();
    for scope in scopes {
        let can_limit = |name: &String| match scope.as_str() {
            "BestEffort" => name == "pods",
            CLAIM_SCOPE => name == "persistentvolumeclaims" || name == "requests.storage",
            _ => name == "pods" || name.ends_with("cpu") || name.ends_with("memory"),
        };
        if !POD_SCOPES.contains(&scope.as_str()) && scope != CLAIM_SCOPE {
            unknown.invalid("unsupported scope");
        } else if !standard.iter().all(can_limit) {
            list.invalid("unsupported scope applied to resource");
        }
    }
    for pair in [["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"]] {
        if pair.iter().all(|one| scopes.iter().any(|scope| scope == one)) {
            list.invalid("conflicting scopes");
        }
    }
}

fn validate_amounts(amounts: &Checked) {
    for (name, amount) in amounts.entries() {
        resources::validate_name(name, &amount);
        if !name.contains('/') && !resources::is_standard_for_quota(name) {
            amount.holding(&name.into()).invalid("must be a standard resource for quota");
        }
        resources::validate_amount(name, &amount);
    }
}

/// Such as `cpu: 1/4, pods: 2/10`.
fn usage(row: &Row, of_limits: bool) -> Value {
    let hard = row.get("status.hard").as_object().into_iter().flatten();
    let shown = hard.filter(|(name, _)| name.starts_with("limits.") == of_limits).map(|(name, most)| {
        let used = row.get("status.used")[name].as_str().unwrap_or("0");
        format!("{name}: {used}/{}", most.as_str().unwrap_or_default())
    });
    join(shown, ", ").into()
}
