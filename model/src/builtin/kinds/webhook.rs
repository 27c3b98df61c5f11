//! MutatingWebhookConfiguration and ValidatingWebhookConfiguration.

use std::collections::HashSet;

use serde_json::{Value, json};
use url::Url;

use crate::builtin::Verbs;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, column};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::Kind;
use crate::field::{FieldError, Problem};
use crate::names;
use crate::resource::Write;
use crate::webhook::compile_condition;

const MAX_MATCH_CONDITIONS: usize = 64;

pub(super) const VALIDATING: Kind = Kind {
    categories: &["api-extensions"],
    namespaced: false,
    generation: &["webhooks"],
    verbs: Verbs { unconditional_update: false, ..Verbs::USUAL },
    validate,
    columns: &[NAME, column("Webhooks", |row| row.count("webhooks").into()).typed("integer"), AGE],
    ..Kind::new(
        "admissionregistration.k8s.io",
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
    )
};

pub(super) const MUTATING: Kind =
    Kind { name: "MutatingWebhookConfiguration", plural: "mutatingwebhookconfigurations", ..VALIDATING };

pub(super) const DEFAULTS: Defaults = &[
    ("admissionregistration.v1.MutatingWebhook", |webhook| {
        default_webhook(webhook);
        fill(webhook, &["reinvocationPolicy"], "Never");
    }),
    ("admissionregistration.v1.RuleWithOperations", |rule| fill(rule, &["scope"], "*")),
    ("admissionregistration.v1.ServiceReference", |service| fill(service, &["port"], 443)),
    ("admissionregistration.v1.ValidatingWebhook", default_webhook),
];

fn default_webhook(webhook: &mut Value) {
    fill(webhook, &["failurePolicy"], "Fail");
    fill(webhook, &["matchPolicy"], "Equivalent");
    fill(webhook, &["namespaceSelector"], json!({}));
    fill(webhook, &["objectSelector"], json!({}));
    fill(webhook, &["timeoutSeconds"], 10);
}

fn validate(configuration: &Checked, _: &Write) {
    let mut seen = HashSet::new();
    for webhook in configuration.get("webhooks").items() {
        if let Some(name) = webhook.get("name").require() {
            name.follows(names::dns_subdomain);
            if name.text().split('.').count() < 3 {
                name.invalid("should be a domain with at least three segments separated by dots");
            }
            name.unique(&mut seen);
        }
        webhook.get("rules").items().for_each(|rule| validate_rule(&rule));
        webhook.get("failurePolicy").one_of(&["Fail", "Ignore"]);
        webhook.get("matchPolicy").one_of(&["Equivalent", "Exact"]);
        webhook.get("reinvocationPolicy").one_of(&["IfNeeded", "Never"]);
        webhook.get("sideEffects").require_set();
        webhook.get("sideEffects").one_of(&["None", "NoneOnDryRun"]);
        webhook.get("timeoutSeconds").between(1, 30);
        super::selector::validate(&webhook.get("namespaceSelector"));
        super::selector::validate(&webhook.get("objectSelector"));
        if let Some(versions) = webhook.get("admissionReviewVersions").require()
            && !versions.items().any(|version| ["v1", "v1beta1"].contains(&version.text()))
        {
            versions.invalid("must include at least one of v1, v1beta1");
        }
        validate_client(&webhook.get("clientConfig"));
        validate_conditions(&webhook.get("matchConditions"));
    }
}

fn validate_rule(rule: &Checked) {
    for field in ["operations", "apiGroups", "apiVersions"] {
        if let Some(list) = rule.get(field).require()
            && list.items().count() > 1
            && list.items().any(|item| item.text() == "*")
        {
            list.invalid(format!("if '*' is present, must not specify other {field}"));
        }
    }
    for operation in rule.get("operations").items() {
        operation.one_of(&["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]);
    }
    rule.get("resources").require();
    rule.get("scope").one_of(&["*", "Cluster", "Namespaced"]);
}

fn validate_client(client: &Checked) {
    match (client.get("url").if_set(), client.get("service").if_set()) {
        (Some(url), None) => validate_url(&url),
        (None, Some(service)) => {
            service.get("name").require();
            service.get("namespace").require();
            service.get("port").port();
            if let Some(path) =
                service.get("path").if_not_empty().filter(|path| !path.text().starts_with('/'))
            {
                path.invalid("must start with a '/'");
            }
        }
        _ => client.required("exactly one of url or service is required"),
    }
}

fn validate_url(field: &Checked) {
    let Ok(url) = Url::parse(field.text()) else {
        return field.invalid("must have the form https://host[/path]");
    };
    let problems = [
        (url.scheme() != "https", "'https' is the only allowed URL scheme"),
        (
            !url.username().is_empty() || url.password().is_some(),
            "user information is not permitted in the URL",
        ),
        (url.fragment().is_some_and(|text| !text.is_empty()), "fragments are not permitted in the URL"),
        (url.query().is_some_and(|text| !text.is_empty()), "query parameters are not permitted in the URL"),
    ];
    problems.iter().filter(|(is_broken, _)| *is_broken).for_each(|(_, problem)| field.invalid(*problem));
}

fn validate_conditions(conditions: &Checked) {
    if conditions.items().count() > MAX_MATCH_CONDITIONS {
        let detail = format!("must have at most {MAX_MATCH_CONDITIONS} items");
        return conditions.report(FieldError::new(Problem::TooMany, conditions.path, detail));
    }
    let mut seen = HashSet::new();
    for condition in conditions.items() {
        condition.get("name").require_name(names::qualified_name);
        condition.get("name").unique(&mut seen);
        if let Some(expression) = condition.get("expression").require()
            && let Err(problem) = compile_condition(expression.text())
        {
            expression.invalid(problem);
        }
    }
}
