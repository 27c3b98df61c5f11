//! What particular kinds do on a write, beyond what their `Strategy` in `bcs_model` says.
//!
//! A strategy sees one object. A kind needs [`Hooks`] only if it is deleted in its own way, or if its writes
//! involve other keys of the store. Give such a kind a file here, and a line in [`hooks`].

mod admission;
mod certificate;
mod custom;
mod definition;
mod event;
mod fixed;
mod namespace;
mod orphaning;
mod pod;
mod quota;
mod secret;
mod service;

use bcs_model::admission::policy;
use bcs_model::field::FieldError;
use bcs_model::json::ValueExt;
use bcs_model::options::{DeleteOptions, FieldValidation, Propagation};
use bcs_model::request::Target;
use bcs_model::status::Status;
use bcs_model::subresource::{SCALE, Subresource};
use bcs_store::Class;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::definition::settle_names;
pub(crate) use self::service::record_allocations;
use super::attempt::{Attempt, Existing, Outcome};
use super::request::{Operation, Request};
use super::scale;
use crate::kind::{Kind, Origin};

pub(super) const GRACE_PERIOD: &[&str] = &["metadata", "deletionGracePeriodSeconds"];

/// The table of hooks. A kind that is served in several groups is listed under the one that stores it.
pub(super) fn hooks(kind: &Kind) -> &dyn Hooks {
    let stored_as = kind.storage.info.plural();
    match &kind.origin {
        Origin::Defined(defined) => defined,
        Origin::Fixed(fixed) => fixed,
        Origin::BuiltIn => match (stored_as.group, stored_as.name) {
            ("", "events") => &event::Events,
            ("", "namespaces") => &namespace::Namespaces,
            ("", "pods") => &pod::Pods,
            ("", "replicationcontrollers") => &orphaning::REPLICATION_CONTROLLERS,
            ("", "resourcequotas") => &quota::Quotas,
            ("", "secrets") => &secret::Secrets,
            ("", "services") => &service::Services,
            (
                "admissionregistration.k8s.io",
                "mutatingwebhookconfigurations" | "validatingwebhookconfigurations",
            ) => &admission::WebhookConfigurations,
            (policy::GROUP, policy::POLICIES | policy::BINDINGS) => &admission::Policies,
            ("certificates.k8s.io", "certificatesigningrequests") => &certificate::SigningRequests,
            ("apiextensions.k8s.io", "customresourcedefinitions") => &definition::Definitions,
            ("batch", "jobs") => &orphaning::JOBS,
            _ => &Plain,
        },
    }
}

/// Makes a write to a subresource, in place of an ordinary update of the object.
pub(super) type Handler =
    for<'a> fn(&'a mut Attempt<'_>, Operation<'a>) -> BoxFuture<'a, Result<Outcome, Status>>;

/// The points at which a kind can change how it is written. The defaults suit most kinds.
///
/// Hooks run again when a write is retried, and also in a dry run. They must have no effect but on their
/// arguments, and must read and write other keys only through the transaction.
pub(super) trait Hooks: Sync {
    // Any write.

    /// The handler of one of the kind's subresources. Without one, a write to it is an update of the object.
    fn subresource_handler(&self, subresource: &Subresource) -> Option<Handler> {
        if subresource.name == SCALE.name { Some(scale::write) } else { None }
    }

    /// Whether this write is kept from admission webhooks.
    fn bypasses_webhooks(&self, _request: &Request) -> bool {
        false
    }

    /// Whether this write is kept from admission policies.
    fn bypasses_policies(&self, _request: &Request) -> bool {
        false
    }

    /// The namespace that webhooks are told the object is in.
    fn namespace_for_webhooks<'a>(&self, target: &'a Target, _object: &'a Value) -> Option<&'a str> {
        target.namespace.as_deref()
    }

    // Create and update, in the order in which they are called.

    /// What becomes of unknown and repeated fields, given what the caller asked for.
    fn field_validation(&self, asked: FieldValidation) -> FieldValidation {
        asked
    }

    /// Refuses a create before anything else in admission looks at it.
    fn check_create(&self, _attempt: &Attempt, _object: &Value) -> Result<(), Status> {
        Ok(())
    }

    /// Sets the fields that the server owns, and returns all errors in the result. A kind that has more to do
    /// must still call [`Attempt::prepare_and_validate`].
    ///
    /// It is not called for a custom kind that tries a quick check.
    fn prepare_and_validate(
        &self,
        attempt: &mut Attempt,
        object: &mut Value,
        existing: Option<&Existing>,
    ) -> Result<Vec<FieldError>, Status> {
        Ok(attempt.prepare_and_validate(object, existing.map(|existing| &existing.object)))
    }

    /// Gives a valid object the values that must be unique in the cluster, and refuses those that are taken.
    /// It may be called twice, and must write nothing: [`Self::after_put`] records the values.
    fn allocate(
        &self,
        _attempt: &mut Attempt,
        _object: &mut Value,
        _old: Option<&Value>,
    ) -> Result<(), Status> {
        Ok(())
    }

    /// Writes other keys in the same commit as the object. It is not called for a dry run or a no-op.
    fn after_put(&self, _attempt: &mut Attempt, _key: &str, _object: &Value, _old: Option<&Value>) {}

    // Delete, in the order in which they are called.

    /// Refuses a delete before the object is read.
    fn check_delete(&self, _attempt: &Attempt) -> Result<(), Status> {
        Ok(())
    }

    /// The refusal of a delete whose precondition on `field`, `UID` or `ResourceVersion`, does not hold.
    fn precondition_failed(&self, attempt: &Attempt, field: &str, wanted: &str, found: &str) -> Status {
        let event = if field == "UID" { "deleted and then recreated" } else { "modified" };
        let why = format!(
            "the {field} in the precondition ({wanted}) does not match the {field} in record ({found}). \
             The object might have been {event}"
        );
        Status::conflict(attempt.kind.info().kind(), attempt.name(), why)
    }

    /// What becomes of the object's dependents. `None` leaves that to the finalizers that the object has.
    fn propagation(
        &self,
        _object: &Value,
        asked: Option<Propagation>,
        _warnings: &mut Vec<String>,
    ) -> Option<Propagation> {
        asked
    }

    /// Completes the marking of an object that has just been given its `deletionTimestamp`.
    fn begin_deletion(&self, object: &mut Value, _options: &DeleteOptions, _now: Timestamp) {
        mark_without_grace_period(object);
    }

    /// Follows a delete of an object that is already marked.
    fn repeat_deletion(&self, _object: &mut Value, _options: &DeleteOptions) {}

    /// Whether something holds a marked object, besides its finalizers and its grace period.
    fn delays_removal(&self, _object: &Value) -> bool {
        false
    }

    /// What the caller, watchers and the history get as the last state of an object that a delete removes.
    fn last_body(&self, existing: &Existing, _marked: &Value) -> Result<Bytes, Status> {
        Ok(existing.entry.body.clone())
    }

    /// How the store keeps the record of the object's removal.
    fn class_of_removal(&self, attempt: &mut Attempt, _existing: &Existing) -> Class {
        attempt.kind.class
    }

    /// Writes other keys in the same commit as the object's removal. It is not called for a dry run.
    fn after_removal(&self, _attempt: &mut Attempt, _existing: &Existing) {}
}

/// The hooks of a kind that does nothing special.
struct Plain;

impl Hooks for Plain {}

/// The usual way to mark an object. The generation rises so that its controllers notice the deletion.
fn mark_without_grace_period(object: &mut Value) {
    object.set_at(GRACE_PERIOD, 0);
    if let Some(generation) = object["metadata"]["generation"].as_i64() {
        object.set_at(&["metadata", "generation"], generation.saturating_add(1));
    }
}
