//! MutatingWebhookConfiguration and ValidatingWebhookConfiguration.

use std::collections::HashSet;

use serde_json::{Value, json};
use url::Url;

use crate::builtin::Verbs;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, column};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::Kind;
use crate::cel::Environment;
use crate::field::FieldError;
use crate::names;
use crate::resource::Write;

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
        if !webhook.get("sideEffects").is_set() {
            webhook.get("sideEffects").required("must specify one of None, NoneOnDryRun");
        }
        webhook.get("sideEffects").one_of(&["None", "NoneOnDryRun"]);
        let timeout = webhook.get("timeoutSeconds");
        if timeout.int().is_some_and(|seconds| !(1..=30).contains(&seconds)) {
            timeout.invalid("the timeout value must be between 1 and 30 seconds");
        }
        super::selector::validate(&webhook.get("namespaceSelector"));
        super::selector::validate(&webhook.get("objectSelector"));
        if let Some(versions) =
            webhook.get("admissionReviewVersions").require_because("must specify one of v1, v1beta1")
            && !versions.items().any(|version| ["v1", "v1beta1"].contains(&version.text()))
        {
            versions.invalid("must include at least one of v1, v1beta1");
        }
        let mut versions = HashSet::new();
        for version in webhook.get("admissionReviewVersions").items() {
            if !versions.insert(version.text().to_owned()) {
                version.invalid("duplicate version");
            }
            version.follows(names::dns_1035_label);
        }
        validate_client(&webhook.get("clientConfig"));
        validate_conditions(&webhook.get("matchConditions"), &Environment::default());
    }
}

pub(super) fn validate_rule(rule: &Checked) {
    for (field, words) in
        [("operations", "operations"), ("apiGroups", "API groups"), ("apiVersions", "API versions")]
    {
        if let Some(list) = rule.get(field).require()
            && list.items().count() > 1
            && list.items().any(|item| item.text() == "*")
        {
            list.invalid(format!("if '*' is present, must not specify other {words}"));
        }
    }
    for operation in rule.get("operations").items() {
        operation.one_of(&["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]);
    }
    rule.get("apiVersions").items().for_each(|version| _ = version.require());
    rule.get("resources").require();
    validate_resources(&rule.get("resources"));
    rule.get("scope").one_of(&["*", "Cluster", "Namespaced"]);
}

/// No entry may be covered by a wildcard beside it.
fn validate_resources(resources: &Checked) {
    let mut wildcards = HashSet::new();
    for resource in resources.items().filter_map(Checked::require) {
        let Some((plural, subresource)) = resource.text().split_once('/') else { continue };
        for wildcard in [format!("{plural}/*"), format!("*/{subresource}")]
            .iter()
            .filter(|wildcard| wildcards.contains(*wildcard))
        {
            resource.invalid(format!("if '{wildcard}' is present, must not specify {}", resource.text()));
        }
        if plural == "*" || subresource == "*" {
            wildcards.insert(resource.text().to_owned());
        }
    }
    let has = |wildcard: &str| resources.items().any(|resource| resource.text() == wildcard);
    if has("*/*") && resources.items().count() > 1 {
        resources.invalid("if '*/*' is present, must not specify other resources");
    }
    if has("*")
        && resources
            .items()
            .any(|resource| !resource.is_empty() && resource.text() != "*" && !resource.text().contains('/'))
    {
        resources.invalid("if '*' is present, must not specify other resources without subresources");
    }
}

fn validate_client(client: &Checked) {
    match (client.get("url").if_set(), client.get("service").if_set()) {
        (Some(url), None) => validate_url(&url),
        (None, Some(service)) => {
            // Kubernetes blames each of these for the other.
            service.get_as("namespace", "name").require();
            service.get_as("name", "namespace").require();
            validate_service_port(&service.get("port"));
            if let Some(path) =
                service.get("path").if_not_empty().filter(|path| !path.text().starts_with('/'))
            {
                path.invalid("must start with a '/'");
            }
        }
        _ => client.required("exactly one of url or service is required"),
    }
}

pub(super) fn validate_service_port(port: &Checked) {
    if port.int().is_some_and(|number| !(1..=65535).contains(&number)) {
        port.invalid("port is not valid: must be between 1 and 65535, inclusive");
    }
}

fn validate_url(field: &Checked) {
    let Ok(url) = Url::parse(field.text()) else {
        return field.invalid("must have the form https://host[/path]");
    };
    let refuse = |part: &str, why: &str| field.report(FieldError::invalid(field.path, part, why));
    if url.scheme() != "https" {
        refuse(url.scheme(), "'https' is the only allowed URL scheme; desired format: https://host[/path]");
    }
    if !url.username().is_empty() || url.password().is_some() {
        refuse(url.username(), "user information is not permitted in the URL");
    }
    if let Some(fragment) = url.fragment()
        && !fragment.is_empty()
    {
        refuse(fragment, "fragments are not permitted in the URL");
    }
    if let Some(query) = url.query()
        && !query.is_empty()
    {
        refuse(query, "query parameters are not permitted in the URL");
    }
}

pub(super) fn validate_conditions(conditions: &Checked, environment: &Environment) {
    let count = conditions.items().count();
    if count > MAX_MATCH_CONDITIONS {
        return conditions.report(FieldError::too_many(conditions.path, count, MAX_MATCH_CONDITIONS));
    }
    let mut seen = HashSet::new();
    for condition in conditions.items() {
        condition.get("name").require_name(names::qualified_name);
        condition.get("name").unique(&mut seen);
        if let Some(expression) = condition.get("expression").require()
            && let Err(problem) = environment.condition(expression.text())
        {
            expression.invalid(problem);
        }
    }
}
