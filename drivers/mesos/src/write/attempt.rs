//! One try at one write: what its steps share, and which of them an operation takes.

use std::sync::Arc;

use bcs_model::admission::Remarks;
use bcs_model::request::Verb;
use bcs_model::resource::Part;
use bcs_model::status::{AuditAnnotations, Status};
use bcs_store::{Entry, Revision, Transaction};
use bytes::Bytes;
use jiff::Timestamp;
use serde_json::Value;

use super::kinds::{self, Hooks};
use super::request::{Effect, Operation, Request};
use crate::kind::Kind;
use crate::{failure, key};

/// One try at a write. It reads through its transaction, and writes to it as its last step.
pub(super) struct Attempt<'a> {
    pub request: &'a Request<'a>,
    pub kind: &'a Kind,
    pub hooks: &'a dyn Hooks,
    pub part: Part,
    pub now: Timestamp,
    /// Whether the write is a server-side apply. The result is then pruned after it is validated, not before.
    pub is_apply: bool,
    /// Whether a webhook has changed the object, which must then be pruned again.
    pub was_mutated: bool,
    pub transaction: &'a mut Transaction,
    /// Warnings for the caller, who gets them whether or not the write succeeds.
    pub warnings: &'a mut Vec<String>,
    pub annotations: &'a mut AuditAnnotations,
}

/// The object that a write finds.
pub(super) struct Existing {
    pub entry: Arc<Entry>,
    /// The object as the request's URL serves it.
    pub object: Value,
}

/// The object that an attempt answers with if it commits. Its body need not be the one that is stored at its revision.
pub(super) struct Outcome {
    pub key: Arc<str>,
    /// The object in its stored form.
    pub body: Bytes,
    /// The revision that the object had before this write, if it existed.
    pub revision: Option<Revision>,
    pub effect: Effect,
}

impl Existing {
    /// The outcome of a write to this object that answers with `body`.
    pub(super) fn outcome(&self, body: Bytes, effect: Effect) -> Outcome {
        Outcome { key: self.entry.key.clone(), body, revision: Some(self.entry.revision), effect }
    }
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        request: &'a Request<'a>,
        kind: &'a Kind,
        transaction: &'a mut Transaction,
        Remarks { warnings, annotations }: Remarks<'a>,
    ) -> Result<Self, Status> {
        let part = kind.part(request.target)?;
        let hooks = kinds::hooks(kind);
        Ok(Self {
            request,
            kind,
            hooks,
            part,
            now: Timestamp::now(),
            is_apply: false,
            was_mutated: false,
            transaction,
            warnings,
            annotations,
        })
    }

    pub(super) async fn perform(&mut self, operation: Operation<'_>) -> Result<Outcome, Status> {
        self.kind.require_namespace(self.request.target)?;
        self.check_verb(operation.verb())?;
        if let Part::Subresource(subresource) = self.part
            && let Some(handler) = self.hooks.subresource_handler(subresource)
        {
            return handler(self, operation).await;
        }
        match operation {
            Operation::Create(input) => {
                let object = self.replaced(&self.kind.resource, None, input)?;
                self.create(object).await
            }
            Operation::Replace(_) | Operation::Patch(_) | Operation::Edit(_) => self.change(operation).await,
            Operation::Delete(options) => self.delete(options).await,
        }
    }

    /// Refuses a verb that the URL does not take.
    fn check_verb(&self, verb: Verb) -> Result<(), Status> {
        let names_object = self.request.target.name.is_some();
        let is_allowed = match self.part {
            Part::Subresource(subresource) => subresource.verbs.contains(&verb),
            // Kubernetes also lets a custom object be created by a POST to its own URL.
            Part::Main if verb == Verb::Create => !names_object || self.kind.is_custom(),
            Part::Main => names_object,
        };
        if is_allowed {
            return Ok(());
        }

        // Kubernetes words two of the refusals differently for custom kinds.
        if self.part != Part::Main && !self.kind.is_built_in() {
            let plural = self.kind.info().plural();
            let message = format!("{} is not supported on resources of kind \"{plural}\"", verb.as_str());
            return Err(Status { message, ..failure::method_not_allowed() }.about(plural, ""));
        }
        if self.kind.is_custom() && matches!(verb, Verb::Update | Verb::Patch) {
            return Err(Status::bad_request("name must be provided"));
        }
        Err(failure::method_not_allowed())
    }

    /// Replaces, patches or edits an object, or creates it where the verb allows that.
    async fn change(&mut self, operation: Operation<'_>) -> Result<Outcome, Status> {
        let existing = self.existing().await?;
        let old = existing.as_ref().map(|existing| &existing.object);
        let object = self.edited(&self.kind.resource, old, operation)?;
        if let Some(existing) = existing {
            return self.update(object, &existing).await;
        }
        // The only patch that gets here without an object is an apply.
        let may_create = self.kind.verbs.create_on_update || operation.verb() == Verb::Patch;
        if !may_create || self.part != Part::Main {
            return Err(self.not_found());
        }
        self.create_in_place_of_update(object).await
    }

    /// The name in the URL, for messages. It is empty if the URL names a collection.
    pub(super) fn name(&self) -> &str {
        self.request.target.name.as_deref().unwrap_or_default()
    }

    /// The key of the object with this name, in the URL's namespace.
    pub(super) fn key(&self, name: &str) -> String {
        key::under(&self.kind.prefix, self.request.target.namespace.as_deref(), name)
    }

    /// Reads the object that the URL names.
    pub(super) async fn existing(&mut self) -> Result<Option<Existing>, Status> {
        let Some(entry) = self.transaction.get(&self.key(self.name())) else { return Ok(None) };
        Ok(Some(Existing { object: self.kind.read(&entry).await?, entry }))
    }

    /// The refusal of a write because the object's `field` has another value than the caller requires.
    pub(super) fn precondition_failed(&self, field: &str, wanted: &str, found: &str) -> Status {
        self.conflict(format!(
            "Precondition failed: {field} in precondition: {wanted}, {field} in object meta: {found}"
        ))
    }

    pub(super) fn not_found(&self) -> Status {
        Status::not_found(self.kind.info().plural(), self.name())
    }

    pub(super) fn conflict(&self, why: impl std::fmt::Display) -> Status {
        Status::conflict(self.kind.info().plural(), self.name(), why)
    }
}
