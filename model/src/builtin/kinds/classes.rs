//! PriorityClass, RuntimeClass and IngressClass. `admission::classes` applies them.

use std::collections::HashSet;

use serde_json::Value;

use super::pod::{scheduling, sizing};
use crate::builtin::Verbs;
use crate::builtin::check::{Checked, domain_prefixed_path};
use crate::builtin::columns::{AGE, NAME, Row, column};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::Kind;
use crate::names;
use crate::resource::Write;

/// The priority classes that every cluster has, with their values.
pub const SYSTEM_PRIORITY_CLASSES: [(&str, i64); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];
const HIGHEST_USER_PRIORITY: i64 = 1_000_000_000;

pub(super) const PRIORITY_CLASS: Kind = Kind {
    short_names: &["pc"],
    namespaced: false,
    generation: &["value"],
    validate: validate_priority_class,
    columns: &[
        NAME,
        column("Value", |row| row.int("value").into()).typed("integer"),
        column("Global-Default", |row| row.flag("globalDefault")).typed("boolean"),
        AGE,
        column("PreemptionPolicy", |row| row.text("preemptionPolicy").into()),
    ],
    ..Kind::new("scheduling.k8s.io", "PriorityClass", "priorityclasses")
};

pub(super) const RUNTIME_CLASS: Kind = Kind {
    namespaced: false,
    verbs: Verbs { create_on_update: true, unconditional_update: false, ..Verbs::USUAL },
    validate: validate_runtime_class,
    columns: &[NAME, column("Handler", |row| row.text("handler").into()), AGE],
    ..Kind::new("node.k8s.io", "RuntimeClass", "runtimeclasses")
};

pub(super) const INGRESS_CLASS: Kind = Kind {
    namespaced: false,
    generation: &["spec"],
    validate: validate_ingress_class,
    columns: &[
        NAME,
        column("Controller", |row| row.text("spec.controller").into()),
        column("Parameters", parameters),
        AGE,
    ],
    ..Kind::new("networking.k8s.io", "IngressClass", "ingressclasses")
};

pub(super) const DEFAULTS: Defaults = &[
    ("networking.v1.IngressClassParametersReference", |parameters| fill(parameters, &["scope"], "Cluster")),
    ("scheduling.v1.PriorityClass", |class| fill(class, &["preemptionPolicy"], "PreemptLowerPriority")),
];

fn validate_priority_class(class: &Checked, write: &Write) {
    let name = class.get("metadata.name");
    let value = class.get("value");
    if let Some(old) = write.old {
        if old["value"] != *value.value {
            value.forbidden("may not be changed in an update.");
        }
        return class.immutable(old, &["preemptionPolicy"]);
    }
    if name.text().starts_with("system-") {
        let problem = match SYSTEM_PRIORITY_CLASSES.iter().find(|(known, _)| *known == name.text()) {
            None => Some(format!("{} is not a known system priority class", name.text())),
            Some((name, wanted)) if value.int() != Some(*wanted) => {
                Some(format!("value of {name} PriorityClass must be {wanted}"))
            }
            Some((name, _)) => class
                .get("globalDefault")
                .if_set()
                .map(|_| format!("globalDefault of {name} PriorityClass must be false")),
        };
        if let Some(problem) = problem {
            name.forbidden(format!("priority class names with 'system-' prefix are reserved for system use only. error: {problem}"));
        }
    } else if value.int() > Some(HIGHEST_USER_PRIORITY) {
        value.forbidden(format!(
            "maximum allowed value of a user defined priority is {HIGHEST_USER_PRIORITY}"
        ));
    }
    class.get("preemptionPolicy").require_one_of(&["PreemptLowerPriority", "Never"]);
}

fn validate_runtime_class(class: &Checked, write: &Write) {
    class.get("handler").follows(names::dns_label);
    sizing::validate_overhead(&class.get_as("overhead.podFixed", "overhead"));
    class.get("scheduling.nodeSelector").labels();
    let mut seen = HashSet::new();
    let tolerations = class.get("scheduling.tolerations");
    // Kubernetes names the list twice in these errors.
    tolerations
        .get("tolerations")
        .holding(tolerations.value)
        .items()
        .for_each(|toleration| scheduling::validate_toleration(&toleration));
    for toleration in tolerations.items() {
        if !seen.insert(
            ["key", "operator", "value", "effect"].map(|field| toleration.get(field).text().to_owned()),
        ) {
            toleration.duplicate();
        }
    }
    if let Some(old) = write.old {
        class.immutable(old, &["handler"]);
    }
}

fn validate_ingress_class(class: &Checked, write: &Write) {
    class.get("spec.controller").at_most_bytes(250);
    class.get("spec.controller").require_name(domain_prefixed_path);
    if let Some(old) = write.old {
        class.immutable(old, &["spec.controller"]);
    }
    let Some(parameters) = class.get("spec.parameters").if_set() else { return };
    parameters.get("apiGroup").follows(names::dns_subdomain);
    parameters.get("kind").require_name(names::path_segment);
    parameters.get("name").require_name(names::path_segment);
    let namespace = parameters.get("namespace");
    match parameters.get("scope").text() {
        "Cluster" => namespace.forbid("`parameters.scope` is set to 'Cluster'"),
        "Namespace" => {
            namespace.require_set_because("`parameters.scope` is set to 'Namespace'");
            namespace.follows(names::dns_label);
        }
        _ => parameters.get("scope").not_supported(&["Cluster", "Namespace"]),
    }
}

/// Such as `Settings.example.com/main`.
fn parameters(row: &Row) -> Value {
    if row.get("spec.parameters").is_null() {
        return "<none>".into();
    }
    let group =
        row.get("spec.parameters.apiGroup").as_str().map(|group| format!(".{group}")).unwrap_or_default();
    format!("{}{group}/{}", row.text("spec.parameters.kind"), row.text("spec.parameters.name")).into()
}
