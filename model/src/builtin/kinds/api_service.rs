//! APIService. It is stored, but no request is passed on to the server that it names, and its status says so.

use serde_json::{Value, json};

use crate::builtin::Verbs;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, condition};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::{Kind, StatusRule};
use crate::json::{self, ValueExt};
use crate::names;
use crate::resource::Write;

const NOT_AGGREGATED: &str =
    "a Mesos-style cluster passes no requests on to other API servers, so this API is not served";

pub(super) const API_SERVICE: Kind = Kind {
    categories: &["api-extensions"],
    namespaced: false,
    name_rule: names::path_segment,
    status: StatusRule::Subresource,
    verbs: Verbs { unconditional_update: false, ..Verbs::USUAL },
    prepare: set_availability,
    validate,
    validate_status: |service, _| {
        for condition in service.get("status.conditions").items() {
            condition.get("status").one_of(&["True", "False", "Unknown"]);
        }
    },
    columns: &[NAME, column("Service", service), column("Available", availability), AGE],
    ..Kind::new("apiregistration.k8s.io", "APIService", "apiservices")
};

pub(super) const DEFAULTS: Defaults =
    &[("apiregistration.v1.ServiceReference", |service| fill(service, &["port"], 443))];

fn set_availability(service: &mut Value, write: &Write) {
    let is_local = service["spec"].get("service").is_none();
    if write.old.is_some_and(|old| old["spec"].get("service").is_none() == is_local) {
        return;
    }
    let (status, reason, message) = if is_local {
        ("True", "Local", "Local APIServices are always available")
    } else {
        ("False", "NotAggregated", NOT_AGGREGATED)
    };
    let available = json!({
        "type": "Available", "status": status, "reason": reason, "message": message,
        "lastTransitionTime": json::time(write.now),
    });
    service.set_at(&["status", "conditions"], vec![available]);
}

fn validate(object: &Checked, _: &Write) {
    let spec = object.get("spec");
    let group = spec.get("group");
    let version = spec.get("version").or_empty();
    let name = format!("{}.{}", version.text(), group.text());
    if object.value.name() != name {
        object.get("metadata.name").invalid(format!(r#"must be `spec.version+"."+spec.group`: {name:?}"#));
    }
    if version.text() != "v1" {
        group.require_because("only v1 may have an empty group and it better be legacy kube");
    }
    group.follows(names::dns_subdomain);
    version.follows(names::dns_1035_label);
    for (field, most) in [("groupPriorityMinimum", 20_000), ("versionPriority", 1000)] {
        if spec.get(field).int().is_none_or(|priority| priority <= 0 || priority > most) {
            spec.get(field).invalid(format!("must be positive and less than {most}"));
        }
    }
    let bundle = spec.get("caBundle");
    let skips_check = spec.get("insecureSkipTLSVerify");
    let Some(service) = spec.get("service").if_set() else {
        if bundle.is_set() {
            bundle.invalid("local APIs may not have a caBundle");
        }
        if skips_check.is_set() {
            skips_check.invalid("local APIs may not have insecureSkipTLSVerify");
        }
        return;
    };
    service.require_fields(&["namespace", "name"]);
    super::webhook::validate_service_port(&service.get("port"));
    if skips_check.is_set() && bundle.is_set() {
        skips_check.invalid("may not be true if caBundle is present");
    }
}

fn service(row: &Row) -> Value {
    match row.get("spec.service") {
        Value::Null => "Local".into(),
        service => format!("{}/{}", service.str_at(&["namespace"]), service.str_at(&["name"])).into(),
    }
}

fn availability(row: &Row) -> Value {
    match condition(row.object, "Available") {
        None => "Unknown".into(),
        Some(available) if available["status"] == "True" || available.get("reason").is_none() => {
            available["status"].clone()
        }
        Some(available) => {
            format!("{} ({})", available.str_at(&["status"]), available.str_at(&["reason"])).into()
        }
    }
}
