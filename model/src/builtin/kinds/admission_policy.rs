//! ValidatingAdmissionPolicy and its binding. `admission::policy` enforces them.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::webhook::{validate_conditions, validate_rule};
use super::{conditions, selector};
use crate::builtin::Verbs;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::{Kind, StatusRule};
use crate::cel::{self, Environment, MAX_VARIABLES};
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

const fn admission(name: &'static str, plural: &'static str) -> Kind {
    Kind {
        categories: &["api-extensions"],
        namespaced: false,
        generation: &["spec"],
        verbs: Verbs { unconditional_update: false, ..Verbs::USUAL },
        ..Kind::new("admissionregistration.k8s.io", name, plural)
    }
}

pub(super) const POLICY: Kind = Kind {
    status: StatusRule::Subresource,
    validate: validate_policy,
    validate_status: |policy, _| conditions::validate(&policy.get("status.conditions")),
    columns: &[
        NAME,
        column("Validations", |row| row.count("spec.validations").into()).typed("integer"),
        column("ParamKind", |row| match row.get("spec.paramKind") {
            Value::Null => "<unset>".into(),
            kind => format!("{}/{}", kind.str_at(&["apiVersion"]), kind.str_at(&["kind"])).into(),
        }),
        AGE,
    ],
    ..admission("ValidatingAdmissionPolicy", "validatingadmissionpolicies")
};

pub(super) const BINDING: Kind = Kind {
    validate: validate_binding,
    columns: &[
        NAME,
        column("PolicyName", |row| row.text("spec.policyName").into()),
        column("ParamRef", parameters),
        AGE,
    ],
    ..admission("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings")
};

pub(super) const DEFAULTS: Defaults = &[
    ("admissionregistration.v1.MatchResources", |matched| {
        fill(matched, &["matchPolicy"], "Equivalent");
        fill(matched, &["namespaceSelector"], json!({}));
        fill(matched, &["objectSelector"], json!({}));
    }),
    ("admissionregistration.v1.NamedRuleWithOperations", |rule| fill(rule, &["scope"], "*")),
    ("admissionregistration.v1.ValidatingAdmissionPolicySpec", |spec| fill(spec, &["failurePolicy"], "Fail")),
];

fn validate_policy(policy: &Checked, _: &Write) {
    let spec = policy.get("spec");
    spec.get("failurePolicy").one_of(&["Fail", "Ignore"]);
    let parameters = spec.get("paramKind");
    if parameters.is_set() {
        validate_parameter_kind(&parameters);
    }
    spec.get("matchConstraints").require_set();
    if let Some(matched) = spec.get("matchConstraints").if_set() {
        validate_match(&matched);
        matched.get("resourceRules").require();
    }

    let mut environment = Environment::of_policy(parameters.is_set());
    validate_conditions(&spec.get("matchConditions"), &environment);
    let variables = spec.get("variables");
    if !variables.at_most_items(MAX_VARIABLES) {
        return;
    }
    for variable in variables.items() {
        let name = variable.get("name");
        if name.text().trim().is_empty() {
            name.required("name is not specified");
        } else if !cel::is_identifier(name.text()) {
            name.invalid("must be a valid CEL identifier");
        }
        validate_expression(&variable.get("expression"), "expression", |source| {
            environment.declare(name.text(), source)
        });
    }

    let validations = spec.get("validations");
    let annotations = spec.get("auditAnnotations");
    if validations.is_empty() && annotations.is_empty() {
        validations.required("validations or auditAnnotations must contain at least one item");
        annotations.required("validations or auditAnnotations must contain at least one item");
    }
    validations.items().for_each(|validation| validate_validation(&validation, &environment));
    if annotations.items().count() > 20 {
        annotations.invalid("must not have more than 20 auditAnnotations");
    }
    let mut keys = HashSet::new();
    for annotation in annotations.items() {
        let key = annotation.get("key");
        key.holding(&format!("{}/{}", policy.value.name(), key.text()).into()).follows(names::qualified_name);
        key.unique(&mut keys);
        validate_expression(&annotation.get("valueExpression"), "valueExpression", |source| {
            environment.annotation(source).map(drop)
        });
    }
}

fn validate_expression(field: &Checked, name: &str, compile: impl FnOnce(&str) -> Result<(), String>) {
    if field.text().trim().is_empty() {
        field.required(&format!("{name} is not specified"));
    } else if let Err(problem) = compile(field.text()) {
        field.invalid(problem);
    }
}

fn validate_validation(validation: &Checked, environment: &Environment) {
    validate_expression(&validation.get("expression"), "expression", |source| {
        environment.condition(source).map(drop)
    });
    if let Some(expression) = validation.get("messageExpression").if_set() {
        if expression.text().trim().is_empty() {
            expression.invalid("must be non-empty if specified");
        } else if let Err(problem) = environment.message(expression.text()) {
            expression.invalid(problem);
        }
    }
    if let Some(message) = validation.get("message").if_set() {
        if message.text().trim().is_empty() {
            message.invalid("must be non-empty if specified");
        } else if message.text().trim().contains(['\n', '\r']) {
            message.invalid("must not contain line breaks");
        }
    }
    validation.get("reason").one_of(&["Forbidden", "Invalid", "RequestEntityTooLarge"]);
}

fn validate_parameter_kind(kind: &Checked) {
    if let Some(api_version) = kind.get("apiVersion").require() {
        let (group, version) = names::split_api_version(api_version.text());
        if !group.is_empty() {
            api_version.holding(&group.into()).follows(names::dns_subdomain);
        }
        api_version.holding(&version.into()).follows(names::dns_1035_label);
    }
    if let Some(name) = kind.get("kind").require()
        && let Some(problem) = names::kind_problem(name.text())
    {
        name.invalid(problem);
    }
}

fn validate_match(matched: &Checked) {
    matched.get("matchPolicy").one_of(&["Equivalent", "Exact"]);
    selector::validate(&matched.get("namespaceSelector"));
    selector::validate(&matched.get("objectSelector"));
    for list in ["resourceRules", "excludeResourceRules"] {
        for rule in matched.get(list).items() {
            validate_rule(&rule);
            rule.get("resourceNames").distinct_items();
            rule.get("resourceNames").items().for_each(|name| name.follows(names::path_segment));
        }
    }
}

fn validate_binding(binding: &Checked, _: &Write) {
    let spec = binding.get("spec");
    spec.get("policyName").require_name(names::dns_subdomain);
    if let Some(reference) = spec.get("paramRef").if_set() {
        let name = reference.get("name");
        let chosen = reference.get("selector");
        name.follows(names::path_segment);
        selector::validate(&chosen);
        if name.is_set() && chosen.is_set() {
            name.forbidden("name and selector are mutually exclusive");
            chosen.forbidden("name and selector are mutually exclusive");
        } else if !name.is_set() && !chosen.is_set() {
            reference.required("one of name or selector must be specified");
        }
        reference.get("parameterNotFoundAction").require_one_of(&["Deny", "Allow"]);
    }
    if let Some(matched) = spec.get("matchResources").if_set() {
        validate_match(&matched);
    }
    let actions = spec.get("validationActions");
    actions.require_because("at least one validation action is required");
    actions.items().for_each(|action| action.one_of(&["Audit", "Deny", "Warn"]));
    actions.distinct_items();
    if ["Deny", "Warn"].iter().all(|wanted| actions.items().any(|action| action.text() == *wanted)) {
        actions.invalid(
            "must not contain both Deny and Warn (repeating the same validation failure information in the API \
             response and headers serves no purpose)",
        );
    }
}

fn parameters(row: &Row) -> Value {
    let reference = row.get("spec.paramRef");
    match (reference["name"].as_str(), reference["namespace"].as_str()) {
        _ if reference.is_null() => "<unset>".into(),
        (Some(name), namespace) => format!("{}/{name}", namespace.unwrap_or("*")).into(),
        (None, _) => selector::text(&reference["selector"]).into(),
    }
}
