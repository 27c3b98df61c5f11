//! FlowSchema and PriorityLevelConfiguration. They are stored, but the gateway shares its capacity by its own limits.

use std::collections::HashSet;

use serde_json::Value;

use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, condition, or};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::{Kind, StatusRule};
use crate::builtin::no_effect;
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

const VERBS: [&str; 9] =
    ["create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"];

const fn flow_control(name: &'static str, plural: &'static str) -> Kind {
    Kind {
        namespaced: false,
        status: StatusRule::Subresource,
        generation: &["spec"],
        validate_status: |object, _| {
            let mut types = HashSet::new();
            for condition in object.get("status.conditions").items() {
                condition.get("type").unique(&mut types);
                condition.get("type").require_because("must not be empty");
            }
        },
        warnings: |_, write| {
            no_effect(write, "the gateway shares its capacity among callers by its own limits")
        },
        ..Kind::new("flowcontrol.apiserver.k8s.io", name, plural)
    }
}

pub(super) const FLOW_SCHEMA: Kind = Kind {
    validate: validate_schema,
    columns: &[
        NAME,
        column("PriorityLevel", |row| row.text("spec.priorityLevelConfiguration.name").into()),
        column("MatchingPrecedence", |row| row.int("spec.matchingPrecedence").into()),
        column("DistinguisherMethod", |row| or(row.text("spec.distinguisherMethod.type"), "<none>")),
        AGE,
        column("MissingPL", |row| {
            condition(row.object, "Dangling").map_or("?".into(), |found| found["status"].clone())
        }),
    ],
    ..flow_control("FlowSchema", "flowschemas")
};

pub(super) const PRIORITY_LEVEL: Kind = Kind {
    validate: validate_level,
    columns: &[
        NAME,
        column("Type", |row| row.text("spec.type").into()),
        column("NominalConcurrencyShares", |row| limit(row, "spec.limited.nominalConcurrencyShares")),
        column("Queues", |row| limit(row, "spec.limited.limitResponse.queuing.queues")),
        column("HandSize", |row| limit(row, "spec.limited.limitResponse.queuing.handSize")),
        column("QueueLengthLimit", |row| limit(row, "spec.limited.limitResponse.queuing.queueLengthLimit")),
        AGE,
    ],
    ..flow_control("PriorityLevelConfiguration", "prioritylevelconfigurations")
};

pub(super) const DEFAULTS: Defaults = &[
    ("flowcontrol.v1.ExemptPriorityLevelConfiguration", |level| {
        fill(level, &["nominalConcurrencyShares"], 0);
        fill(level, &["lendablePercent"], 0);
    }),
    ("flowcontrol.v1.FlowSchemaSpec", |spec| replace_zero(spec, "matchingPrecedence", 1000)),
    ("flowcontrol.v1.LimitedPriorityLevelConfiguration", |level| {
        fill(level, &["nominalConcurrencyShares"], 30);
        fill(level, &["lendablePercent"], 0);
    }),
    ("flowcontrol.v1.QueuingConfiguration", |queuing| {
        replace_zero(queuing, "handSize", 8);
        replace_zero(queuing, "queues", 64);
        replace_zero(queuing, "queueLengthLimit", 50);
    }),
];

fn replace_zero(holder: &mut Value, field: &str, default: i64) {
    if holder[field] == 0 {
        holder.set_at(&[field], default);
    }
}

fn limit(row: &Row, path: &str) -> Value {
    row.get(path).as_i64().map_or("<none>".into(), Value::from)
}

fn validate_schema(schema: &Checked, _: &Write) {
    let spec = schema.get("spec");
    let precedence = spec.get("matchingPrecedence");
    match precedence.int().unwrap_or_default() {
        ..=0 => precedence.invalid("must be a positive value"),
        1 if schema.value.name() != "exempt" => {
            precedence.invalid("only the schema named 'exempt' may have matchingPrecedence 1")
        }
        10_001.. => precedence.invalid("must not be greater than 10000"),
        _ => {}
    }
    spec.get("distinguisherMethod.type").one_of(&["ByNamespace", "ByUser"]);
    if let Some(level) =
        spec.get("priorityLevelConfiguration.name").require_because("must reference a priority level")
    {
        level.follows(names::dns_subdomain);
    }
    for rule in spec.get("rules").items() {
        rule.get("subjects").require_because("subjects must contain at least one value");
        rule.get("subjects").items().for_each(|subject| validate_subject(&subject));
        if !rule.get("resourceRules").is_set() && !rule.get("nonResourceRules").is_set() {
            rule.required("at least one of resourceRules and nonResourceRules has to be non-empty");
        }
        for covered in rule.get("resourceRules").items() {
            validate_lists(&covered, &["verbs", "apiGroups", "resources"]);
            for namespace in covered.get("namespaces").items().filter(|namespace| namespace.text() != "*") {
                for problem in names::dns_label(namespace.text()) {
                    namespace.invalid(format!(
                        "each member of this list must be '*' or a DNS-1123 label; {problem}"
                    ));
                }
            }
            if !covered.get("clusterScope").is_set() {
                covered.get("namespaces").require_because(
                    "resource rules that are not cluster scoped must supply at least one namespace",
                );
            }
        }
        rule.get("nonResourceRules")
            .items()
            .for_each(|covered| validate_lists(&covered, &["verbs", "nonResourceURLs"]));
    }
}

fn validate_subject(subject: &Checked) {
    let members = [("ServiceAccount", "serviceAccount"), ("User", "user"), ("Group", "group")];
    let kind = subject.get("kind");
    if !members.iter().any(|(known, _)| *known == kind.text()) {
        return kind.not_supported(&["Group", "ServiceAccount", "User"]);
    }
    for (known, field) in members {
        let member = subject.get(field);
        if known != kind.text() {
            member.forbid(&format!("{field} is forbidden when subject kind is not '{known}'"));
        } else if !member.is_set() {
            member.required(&format!("{field} is required when subject kind is '{known}'"));
        } else {
            member.get("name").require();
        }
    }
    if let Some(account) = subject.get("serviceAccount").if_set().filter(|_| kind.text() == "ServiceAccount")
    {
        if let Some(name) = account.get("name").if_not_empty().filter(|name| name.text() != "*") {
            name.follows(names::dns_subdomain);
        }
        if let Some(namespace) =
            account.get("namespace").require_because("must specify namespace for service account")
        {
            namespace.follows(names::dns_label);
        }
    }
}

fn validate_lists(rule: &Checked, fields: &[&str]) {
    for field in fields {
        let Some(list) = rule.get(field).require_because(&format!("{field} must contain at least one value"))
        else {
            continue;
        };
        if list.items().any(|item| item.text() == "*") {
            if list.items().count() > 1 {
                list.invalid(format!("if '*' is present, must not specify other {field}"));
            }
        } else if *field == "verbs" && !list.items().all(|verb| VERBS.contains(&verb.text())) {
            list.not_supported(&VERBS);
        } else if *field == "nonResourceURLs" {
            for path in list.items().filter(|path| !path.text().starts_with('/')) {
                path.invalid("must start with slash");
            }
        }
    }
}

fn validate_level(level: &Checked, _: &Write) {
    let spec = level.get("spec");
    let ty = spec.get("type");
    if (ty.text() == "Exempt") != (level.value.name() == "exempt") {
        ty.invalid("must be 'Exempt' if and only if `name` is 'exempt'");
    }
    let limited = spec.get("limited");
    match ty.text() {
        "Exempt" => return limited.forbid("must be nil if the type is not Limited"),
        "Limited" => spec.get("exempt").forbid("must be nil if the type is Limited"),
        _ => return ty.not_supported(&["Exempt", "Limited"]),
    }
    if !limited.is_set() {
        return limited.required("must not be empty when type is Limited");
    }
    for field in ["nominalConcurrencyShares", "borrowingLimitPercent"] {
        if limited.get(field).int().is_some_and(|number| number < 0) {
            limited.get(field).invalid("must be a non-negative integer");
        }
    }
    limited.get("lendablePercent").between(0, 100);
    let queuing = limited.get("limitResponse.queuing");
    match limited.get("limitResponse.type").text() {
        "Reject" => queuing.forbid("must be nil if limited.limitResponse.type is not Limited"),
        "Queue" if !queuing.is_set() => {
            queuing.required("must not be empty if limited.limitResponse.type is Limited")
        }
        "Queue" => {
            for (_, number) in queuing.fields().filter(|(_, number)| number.int() <= Some(0)) {
                number.invalid("must be positive");
            }
            if queuing.get("handSize").int() > queuing.get("queues").int() {
                queuing
                    .get("handSize")
                    .invalid(format!("should not be greater than queues ({})", queuing.value["queues"]));
            }
        }
        _ => limited.get("limitResponse.type").not_supported(&["Queue", "Reject"]),
    }
}
