//! ResourceClaim and ResourceClaimTemplate.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    MAX_ENTRIES, device, validate_attribute_name, validate_configuration, validate_pool_name,
    validate_selectors,
};
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, or};
use crate::builtin::defaults::fill_text;
use crate::builtin::kind::{Kind, StatusRule};
use crate::builtin::kinds::volume::sources::validate_driver;
use crate::builtin::kinds::{conditions, selector};
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

pub(in crate::builtin::kinds) const RESOURCE_CLAIM: Kind = Kind {
    status: StatusRule::Subresource,
    validate: |claim, write| {
        validate_devices(&claim.get("spec.devices"));
        keep_spec(claim, write);
    },
    validate_status,
    columns: &[NAME, column("State", state), AGE],
    ..device("ResourceClaim", "resourceclaims")
};

pub(in crate::builtin::kinds) const RESOURCE_CLAIM_TEMPLATE: Kind = Kind {
    validate: |template, write| {
        template.get("spec.metadata.labels").labels();
        template.get("spec.metadata.annotations").annotations();
        validate_devices(&template.get("spec.spec.devices"));
        keep_spec(template, write);
    },
    ..device("ResourceClaimTemplate", "resourceclaimtemplates")
};

pub(super) fn default_request(request: &mut Value) {
    fill_text(request, &["allocationMode"], "ExactCount");
    if request["allocationMode"] == "ExactCount" && request.get("count").is_none() {
        request.set_at(&["count"], 1);
    }
}

fn keep_spec(object: &Checked, write: &Write) {
    if let Some(old) = write.old {
        object.immutable(old, &["spec"]);
    }
}

/// The names of a claim's requests, and of their alternatives as `request/alternative`.
fn request_names(devices: &Value) -> HashSet<String> {
    let mut known = HashSet::new();
    for request in devices.items_at(&["requests"]) {
        let name = request.str_at(&["name"]);
        known.insert(name.to_owned());
        known.extend(
            request
                .items_at(&["firstAvailable"])
                .iter()
                .map(|choice| format!("{name}/{}", choice.str_at(&["name"]))),
        );
    }
    known
}

fn validate_reference(name: &Checked, known: &HashSet<String>) {
    name.text().split('/').for_each(|part| name.holding(&part.into()).follows(names::dns_label));
    if !known.contains(name.text()) {
        name.invalid("must be the name of a request in the claim or the name of a request and a subrequest separated by '/'");
    }
}

fn validate_devices(devices: &Checked) {
    validate_requests(&devices.get("requests"), MAX_ENTRIES, |request| {
        let choices = request.get("firstAvailable");
        match (request.get("exactly").if_set(), choices.is_set()) {
            (Some(exactly), false) => validate_wanted(&exactly),
            (None, true) => validate_requests(&choices, 8, validate_wanted),
            (None, false) => request.required("exactly one of `exactly` or `firstAvailable` is required"),
            (Some(_), true) => request.invalid(
                "exactly one of `exactly` or `firstAvailable` is required, but multiple fields are set",
            ),
        }
    });
    validate_configuration(&devices.get("config"));
    let constraints = devices.get("constraints");
    constraints.at_most_items(MAX_ENTRIES);
    for constraint in constraints.items() {
        let attribute = constraint.get("matchAttribute");
        attribute.require_set();
        if !attribute.is_empty() && !attribute.text().contains('/') {
            attribute.invalid("must include a domain");
        } else if attribute.is_set() {
            validate_attribute_name(&attribute);
        }
    }
    let known = request_names(devices.value);
    for entry in constraints.items().chain(devices.get("config").items()) {
        entry.get("requests").distinct_items();
        entry.get("requests").items().for_each(|name| validate_reference(&name, &known));
    }
}

fn validate_requests(requests: &Checked, most: usize, validate: fn(&Checked)) {
    requests.at_most_items(most);
    let mut seen = HashSet::new();
    for request in requests.items() {
        request.get("name").follows(names::dns_label);
        request.get("name").unique(&mut seen);
        validate(&request);
    }
}

fn validate_wanted(wanted: &Checked) {
    wanted.get("deviceClassName").require_name(names::dns_subdomain);
    validate_selectors(&wanted.get("selectors"));
    let count = wanted.get("count");
    match wanted.get("allocationMode").text() {
        "All" if count.is_set() => count.invalid("must not be specified when allocationMode is 'All'"),
        "All" => {}
        "ExactCount" => count.greater_than("zero"),
        _ => wanted.get("allocationMode").not_supported(&["All", "ExactCount"]),
    }
}

fn validate_status(claim: &Checked, write: &Write) {
    let status = claim.get("status");
    let old = write.old.map_or(&Value::Null, |old| &old["status"]);
    let allocation = status.get("allocation");
    let consumers = status.get("reservedFor");
    consumers.at_most_items(256);
    let mut seen = HashSet::new();
    for consumer in consumers.items() {
        consumer.require_fields(&["resource", "name", "uid"]);
        consumer.get("uid").unique(&mut seen);
    }
    if !allocation.is_set() {
        consumers.forbid("may not be specified when `allocated` is not set");
    } else if old.get("allocation").is_some() {
        status.immutable(old, &["allocation"]);
    }
    if claim.value.is_terminating()
        && consumers.items().any(|consumer| !old.items_at(&["reservedFor"]).contains(consumer.value))
    {
        consumers.forbidden(
            "new entries may not be added while `deallocationRequested` or `deletionTimestamp` are set",
        );
    }

    let known = request_names(&claim.value["spec"]["devices"]);
    let results = allocation.get("devices.results");
    results.at_most_items(MAX_ENTRIES);
    for result in results.items().filter(|_| old.get("allocation").is_none()) {
        validate_reference(&result.get("request"), &known);
        validate_device(&result);
    }
    if let Some(nodes) = allocation.get("nodeSelector").if_set() {
        selector::validate_of_nodes(&nodes);
    }
    let identity = |device: &Checked| {
        ["driver", "pool", "device"].map(|field| device.get(field).text().to_owned()).join("/")
    };
    let allocated: HashSet<_> = results.items().map(|result| identity(&result)).collect();
    let mut reported = HashSet::new();
    for device in status.get("devices").items().filter(|_| status.value["devices"] != old["devices"]) {
        if !reported.insert(identity(&device)) {
            device.get("deviceID").holding(&identity(&device).into()).duplicate();
        }
        validate_device(&device);
        conditions::validate(&device.get("conditions"));
        if !allocated.contains(&identity(&device)) {
            device.holding(&identity(&device).into()).invalid("must be an allocated device in the claim");
        }
    }
}

fn validate_device(device: &Checked) {
    validate_driver(&device.get("driver"));
    validate_pool_name(&device.get("pool"));
    device.get("device").follows(names::dns_label);
}

/// Such as `allocated,reserved`.
fn state(row: &Row) -> Value {
    let states = [
        (row.object.is_terminating(), "deleted"),
        (!row.get("status.allocation").is_null(), "allocated"),
        (row.count("status.reservedFor") > 0, "reserved"),
    ];
    or(
        states.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word).collect::<Vec<_>>().join(","),
        "pending",
    )
}
