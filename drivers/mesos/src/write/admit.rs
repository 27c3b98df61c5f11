//! Admission: the steps that a write must pass after its body has been decoded, and before it is stored.
//!
//! An [`Attempt`] is one try at one request's write. It holds the request, the kind, the transaction, and the `part`
//! of the object that the URL names: the object itself, or a subresource.
//!
//! [`Attempt::admit`] is the whole chain, and every request to create, update or delete goes through it. A binding or
//! an eviction is not stored, and takes the shorter chain [`Attempt::admit_command`]. The steps run in order.
//! The first refusal ends the write, and a step that has nothing to do with a write lets it pass.
//!
//! Steps read other objects through the write's transaction. They therefore see the writes staged before this
//! one, and if what they read changes before the commit, the write starts again and the chain runs afresh. The check
//! against escalation is an exception: as with any authorisation, a right that was held when it ran is enough.
//!
//! The chain is the same for all kinds. Where a kind differs, a step calls the kind's `Strategy` (defaults
//! and validation, which need only the object) or its `Hooks` (what needs the rest of the cluster).
//!
//! One change is made after validation. The hook `allocate` gives the object the values that must be unique in the
//! cluster, such as a Service's address. That happens before the validating webhooks, or else when it is stored.

use std::collections::HashSet;
use std::sync::Arc;

use bcs_model::field::{FieldError, Path};
use bcs_model::json::{self, ValueExt};
use bcs_model::options::DeleteOptions;
use bcs_model::resource::Write;
use bcs_model::status::{Qualified, Status};
use bcs_model::{meta, rbac};
use serde_json::Value;
use uuid::Uuid;

use super::attempt::{Attempt, Existing};
use super::request::{Author, Operation};
use super::review::own_resource;
use crate::configured::Configuration;
use crate::objects::Objects;
use crate::{cost, failure, key, stored};

/// The write that is being admitted. `object` is what the caller asks for, and `existing` is what is stored.
pub(super) enum Change<'a> {
    Create { object: &'a mut Value },
    Update { object: &'a mut Value, existing: &'a Existing },
    Delete { existing: &'a Existing, options: &'a DeleteOptions },
}

impl Change<'_> {
    /// The object that is to be stored, and the one that it replaces. `None` for a delete.
    pub(super) fn new_and_existing(&mut self) -> Option<(&mut Value, Option<&Existing>)> {
        match self {
            Self::Create { object } => Some((object, None)),
            Self::Update { object, existing } => Some((object, Some(existing))),
            Self::Delete { .. } => None,
        }
    }
}

impl Attempt<'_> {
    /// Runs the admission chain. If it passes, the change's object is valid and may be stored.
    pub(super) async fn admit(&mut self, mut change: Change<'_>) -> Result<(), Status> {
        let change = &mut change;

        // Nothing is created in a namespace that is missing or being deleted.
        self.check_lifecycle(change)?;

        // A new object gets its classes and default limits. The cluster's mutating webhooks may then change it, one
        // after another, and what they add gets its defaults too.
        let configuration = self.configuration().await?;
        self.apply_defaults(change)?;
        self.call_mutating_webhooks(configuration.as_deref(), change).await?;
        if self.was_mutated {
            self.apply_defaults(change)?;
        }

        // A write to `/scale` has held a `Scale` so far. From here on it holds the whole object.
        self.apply_scale(change)?;

        // The server sets the metadata that neither callers nor webhooks may choose.
        self.set_server_metadata(change)?;

        // A service account may not use a role or a binding to gain rights that it lacks.
        self.check_escalation(change)?;

        // The kind sets the fields that it owns, and the result must be a valid object of the kind.
        self.validate(change).await?;

        // Limit ranges, Pod Security and the other built-in policies may refuse the result.
        self.check_built_in_policies(change).await?;

        // So may the cluster's admission policies, and then its validating webhooks, which are all called at once.
        self.review(configuration.as_deref(), change).await?;

        // Last, the namespace's quotas must have room for it.
        self.check_resource_quotas(change).await
    }

    /// Reads and admits the body of a binding or an eviction, which is a command about an object and is not stored.
    pub(super) async fn admit_command(&mut self, operation: Operation<'_>) -> Result<Value, Status> {
        let (Operation::Create(input), Some(resource)) = (operation, own_resource(self.part)) else {
            return Err(failure::method_not_allowed());
        };
        let mut command = self.replaced(resource, None, input)?;
        let change = &mut Change::Create { object: &mut command };
        let configuration = self.configuration().await?;
        self.call_mutating_webhooks(configuration.as_deref(), change).await?;
        self.review(configuration.as_deref(), change).await?;
        Ok(command)
    }

    /// The cluster's webhooks and policies, unless it has none or the API server itself is writing.
    async fn configuration(&mut self) -> Result<Option<Arc<Configuration>>, Status> {
        if matches!(self.request.author, Author::ApiServer) {
            return Ok(None);
        }
        self.request.cluster.admission.read(self.transaction).await
    }

    /// Refuses a create unless the kind and the namespace take new objects. The commit depends on this read,
    /// so no object can arrive in a namespace after its deletion has begun.
    fn check_lifecycle(&mut self, change: &Change<'_>) -> Result<(), Status> {
        let Change::Create { object } = change else { return Ok(()) };
        self.hooks.check_create(self, object)?;

        let Some(namespace) = &self.request.target.namespace else { return Ok(()) };
        let Some(entry) = self.transaction.get(&key::of_namespace(namespace)) else {
            return Err(Status::not_found(Qualified { group: "", name: "namespaces" }, namespace));
        };
        if stored::is_terminating(&entry)? {
            let why = format!(
                "unable to create new content in namespace {namespace} because it is being terminated"
            );
            let cause = format!("namespace {namespace} is being terminated");
            let refusal = Status::forbidden(self.kind.info().plural(), object.name(), why);
            return Err(refusal.because("NamespaceTerminating", "metadata.namespace", cause));
        }
        Ok(())
    }

    /// Gives a new object its identity. An updated one keeps its own, and must be based on the stored version.
    fn set_server_metadata(&self, change: &mut Change<'_>) -> Result<(), Status> {
        match change {
            Change::Create { object } => self.set_new_metadata(object),
            Change::Update { object, existing } => {
                self.check_resource_version(object, &existing.object)?;
                keep_old_metadata(object, &existing.object);
            }
            Change::Delete { .. } => {}
        }
        Ok(())
    }

    fn set_new_metadata(&self, object: &mut Value) {
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            for name in ["deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"] {
                metadata.remove(name);
            }
            metadata.insert("uid".into(), Uuid::new_v4().to_string().into());
            metadata.insert("creationTimestamp".into(), json::time(self.now).into());
        }
        let prefix = object.str_at(&["metadata", "generateName"]);
        if object.name().is_empty() && !prefix.is_empty() {
            let name = self.generate_name(prefix);
            object.set_at(&["metadata", "name"], name);
        }
    }

    /// An unused name: the prefix and five random characters, within the 63 bytes of a DNS label.
    fn generate_name(&self, prefix: &str) -> String {
        /// It has no vowels, so that no word is spelt by chance.
        const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        const MAX_LABEL_BYTES: usize = 63;
        const RANDOM_CHARACTERS: usize = 5;
        let kept = prefix.len().min(MAX_LABEL_BYTES - RANDOM_CHARACTERS);
        let prefix = String::from_utf8_lossy(&prefix.as_bytes()[..kept]);
        loop {
            let mut name = prefix.to_string();
            for _ in 0..RANDOM_CHARACTERS {
                name.push(ALPHABET[fastrand::usize(..ALPHABET.len())].into());
            }
            if self.transaction.snapshot().get(&self.key(&name)).is_none() {
                return name;
            }
        }
    }

    /// Refuses an update that was computed from another version of the object than the stored one.
    fn check_resource_version(&self, object: &Value, old: &Value) -> Result<(), Status> {
        const PATH: &[&str] = &["metadata", "resourceVersion"];
        let given = object.str_at(PATH);
        let invalid = |shown: Value, detail| {
            let error = FieldError::invalid("metadata.resourceVersion", shown, detail);
            Status::invalid(self.kind.info().plural(), self.name(), &[error])
        };
        if matches!(given, "" | "0") {
            if self.kind.verbs.unconditional_update {
                return Ok(());
            }
            return Err(invalid(0.into(), "must be specified for an update"));
        }
        if given == old.str_at(PATH) {
            return Ok(());
        }
        if given.parse::<u64>().is_err() {
            return Err(invalid(given.into(), "must be a version that the server returned"));
        }
        Err(self.conflict(
            "the object has been modified; please apply your changes to the latest version and try again",
        ))
    }

    /// The part of a service account's authorisation that needs the object, which the gateway has not read.
    pub(super) fn check_escalation(&mut self, change: &mut Change<'_>) -> Result<(), Status> {
        let Some((object, existing)) = change.new_and_existing() else { return Ok(()) };
        let user = self.request.user();
        // A person's requests are allowed by grants, which no role or binding can add to.
        if !user.is_judged_by_rbac() {
            return Ok(());
        }
        let objects = Objects(self.transaction.snapshot().clone());
        let old = existing.map(|existing| &existing.object);
        let verdict = rbac::check_write(&objects, user, self.request.target, object, old);
        if verdict.is_err() {
            // Reading all roles and bindings makes the transaction depend on them. If another replica has just added
            // one, the refusal is then dropped and the write starts again.
            self.transaction.range(key::RBAC);
        }
        verdict
    }

    /// Refuses an invalid object with all its errors. A valid one gets its warnings and its last defaults.
    async fn validate(&mut self, change: &mut Change<'_>) -> Result<(), Status> {
        let Some((object, existing)) = change.new_and_existing() else { return Ok(()) };
        self.drop_repeated_owners(object);
        let errors = if self.kind.tries_quick_check {
            self.prepare_and_validate_costly(object, existing.map(|existing| &existing.object)).await?
        } else {
            self.hooks.prepare_and_validate(self, object, existing)?
        };
        if !errors.is_empty() {
            return Err(Status::invalid(self.kind.storage.info.kind(), object.name(), &errors));
        }

        let strategy = &self.kind.resource.strategy;
        let write = Write { old: existing.map(|existing| &existing.object), part: self.part, now: self.now };
        self.warnings.extend(strategy.warnings(object, &write));

        // Unknown fields are normally pruned when the body is decoded. These writes can add some after that.
        let may_have_unknown_fields = self.is_apply || self.was_mutated || self.part.is_scale();
        if may_have_unknown_fields && !self.kind.is_built_in() {
            strategy.normalise(object).map_err(Status::bad_request)?;
        }
        strategy.complete(object);
        Ok(())
    }

    /// Lets the kind's strategy set the fields that it owns, then returns all errors in the object. This is
    /// the default for `Hooks::prepare_and_validate`.
    pub(super) fn prepare_and_validate(
        &mut self,
        object: &mut Value,
        old: Option<&Value>,
    ) -> Vec<FieldError> {
        let write = Write { old, part: self.part, now: self.now };
        let mut errors = self.prepare_and_validate_metadata(object, &write);
        errors.extend(self.kind.resource.strategy.validate_ratcheting(object, &write, self.warnings));
        errors
    }

    /// The same, for a kind whose validation may take long. Most of its objects are quickly seen to be valid, and
    /// moving those to another thread would cost more than checking them.
    async fn prepare_and_validate_costly(
        &mut self,
        object: &mut Value,
        old: Option<&Value>,
    ) -> Result<Vec<FieldError>, Status> {
        let strategy = &self.kind.resource.strategy;
        let write = Write { old, part: self.part, now: self.now };
        let mut errors = self.prepare_and_validate_metadata(object, &write);
        if !strategy.passes_quick_check(object, &write) {
            cost::step_aside().await?;
            errors.extend(strategy.validate_ratcheting(object, &write, self.warnings));
        }
        Ok(errors)
    }

    /// Prepares the whole object, and validates its metadata.
    fn prepare_and_validate_metadata(&self, object: &mut Value, write: &Write) -> Vec<FieldError> {
        let strategy = &self.kind.resource.strategy;
        strategy.prepare(object, write);

        let metadata = &object["metadata"];
        let path = Path::new("metadata");
        let mut errors = meta::validate(metadata, &path, strategy.name_rule(), self.kind.info().namespaced);
        if let Some(old) = write.old {
            let update_errors = meta::validate_update(metadata, &old["metadata"], &path);
            // Kubernetes lists these errors twice for a custom kind.
            if self.kind.is_custom() {
                errors.extend(update_errors.clone());
            }
            errors.extend(update_errors);
        }
        errors
    }

    /// Keeps the first of identical owner references, and warns of the others.
    fn drop_repeated_owners(&mut self, object: &mut Value) {
        let Some(Value::Array(owners)) = object.at_mut(&["metadata", "ownerReferences"]) else { return };
        let mut seen = HashSet::new();
        let mut dropped = Vec::new();
        owners.retain(|owner| {
            let is_new = seen.insert(owner.clone());
            if !is_new {
                dropped.push(owner.str_at(&["uid"]).to_owned());
            }
            is_new
        });
        if !dropped.is_empty() {
            self.warnings.push(format!(
                ".metadata.ownerReferences contains duplicate entries; API server dedups owner references in 1.20+, \
                 and may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: {}",
                dropped.join(", ")
            ));
        }
    }
}

/// Copies the metadata that an update cannot change from the stored object.
fn keep_old_metadata(object: &mut Value, old: &Value) {
    let keep =
        |object: &mut Value, name: &str| object.put_at(&["metadata", name], old.at(&["metadata", name]));
    for name in ["resourceVersion", "creationTimestamp", "generation", "selfLink"] {
        keep(object, name);
    }
    // An update cannot undo a deletion. If it tries to begin one, validation refuses it.
    if old.is_terminating() {
        keep(object, "deletionTimestamp");
    }
    // These two may be left out. If they are given and differ, validation refuses that.
    if object.uid().is_empty() {
        keep(object, "uid");
    }
    if object.at(&["metadata", "deletionGracePeriodSeconds"]).is_none() {
        keep(object, "deletionGracePeriodSeconds");
    }
}
