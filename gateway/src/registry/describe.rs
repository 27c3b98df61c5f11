//! A grant, role, token or delegation in a few words, for the audit log and the reports of removals and restores.

use std::fmt::Display;

use bcs_model::gateway::{AccessRoleSpec, DelegationSpec, GrantSpec, Spec, TokenSpec};
use bcs_model::json::ValueExt;
use serde_json::Value;

const UNREADABLE: &str = "a record that this version cannot read";

/// Such as `grant/viewer-x7k2p`.
pub(super) fn title(object: &Value) -> String {
    format!("{}/{}", object.str_at(&["kind"]).to_lowercase(), object.name())
}

/// The title and the description together.
pub(crate) fn summary(object: &Value) -> String {
    format!("{}: {}", title(object), describe(object))
}

/// Such as `user "ann" as viewer on cluster local`.
pub(super) fn describe(object: &Value) -> String {
    match object.str_at(&["kind"]) {
        AccessRoleSpec::KIND => describe_as::<AccessRoleSpec>(object),
        GrantSpec::KIND => describe_as::<GrantSpec>(object),
        DelegationSpec::KIND => describe_as::<DelegationSpec>(object),
        TokenSpec::KIND => describe_as::<TokenSpec>(object),
        _ => UNREADABLE.to_owned(),
    }
}

fn describe_as<S: Spec + Display>(object: &Value) -> String {
    match S::deserialize(&object["spec"]) {
        Ok(spec) => spec.to_string(),
        Err(_) => UNREADABLE.to_owned(),
    }
}
