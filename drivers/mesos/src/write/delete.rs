//! Deleting: at once when nothing holds the object, and otherwise by marking it.

use std::sync::Arc;

use bcs_model::definition;
use bcs_model::json::{self, ValueExt};
use bcs_model::meta::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use bcs_model::options::{DeleteOptions, Propagation};
use bcs_model::status::Status;
use bcs_store::Entry;
use serde_json::Value;

use super::allocate::Holdings;
use super::grace::{self, GRACE};
use super::{Attempt, Effect, Existing, Outcome};
use crate::kind::{Kind, Origin};
use crate::{key, stored};

const PERMANENT_NAMESPACES: [&str; 3] = ["default", "kube-public", "kube-system"];
const ORPHANS_BY_DEFAULT: &str = "child pods are preserved by default when jobs are deleted; set \
    propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this warning";

/// Whether nothing keeps an object that is being deleted.
pub(super) fn is_free_to_go(kind: &Kind, object: &Value) -> bool {
    meta::finalizers(object).next().is_none()
        && object.at(GRACE).is_none_or(|seconds| seconds == 0)
        && (!kind.is_namespace() || object.items_at(&["spec", "finalizers"]).is_empty())
}

impl Attempt<'_> {
    pub(super) async fn delete(&mut self, options: &DeleteOptions) -> Result<Outcome, Status> {
        if self.kind.is_namespace() && PERMANENT_NAMESPACES.contains(&self.name()) {
            return Err(Status::forbidden(
                self.kind.info().plural(),
                self.name(),
                "this namespace may not be deleted",
            ));
        }
        let mut existing = self.existing().await?.ok_or_else(|| self.not_found())?;
        // Kubernetes names the kind here, where it otherwise names the plural.
        let is_special = self.kind.is_namespace() || self.kind.is_definition();
        let subject = if is_special { self.kind.info().plural() } else { self.kind.info().kind() };
        let about = |status: Status| status.about(subject, self.name());
        if let Some(uid) = &options.preconditions.uid {
            self.check_precondition("UID", uid, existing.object.uid()).map_err(about)?;
        }
        if let Some(version) = &options.preconditions.resource_version {
            let stored = existing.entry.revision.to_string();
            self.check_precondition("ResourceVersion", version, &stored).map_err(about)?;
        }

        self.admit_delete(&existing.object, options).await?;

        let mut object = existing.object.clone();
        let mut propagation = options.propagation;
        if propagation.is_none() && self.kind.verbs.orphans_by_default {
            self.warnings.push(ORPHANS_BY_DEFAULT.into());
            let is_foreground = meta::finalizers(&object).any(|name| name == FOREGROUND_FINALIZER);
            propagation = (!is_foreground).then_some(Propagation::Orphan);
        }
        if let Some(propagation) = propagation.filter(|_| self.kind.prefix != key::EVENTS) {
            meta::set_finalizer(&mut object, ORPHAN_FINALIZER, propagation == Propagation::Orphan);
            meta::set_finalizer(&mut object, FOREGROUND_FINALIZER, propagation == Propagation::Foreground);
        }
        let is_pod = self.kind.prefix == key::PODS;
        if !object.is_terminating() {
            self.mark(&mut object);
            if is_pod {
                grace::begin(&mut object, options.grace_period_seconds);
            }
        } else if is_pod {
            grace::shorten(&mut object, options.grace_period_seconds);
        }
        if is_free_to_go(self.kind, &object) {
            if is_pod {
                // Controllers tell a Pod that was deleted from one that vanished by its last state.
                let body = stored::encode(&object)?;
                existing.entry = Arc::new(Entry { body, ..Entry::clone(&existing.entry) });
            }
            self.remove(&existing);
            let entry = Entry::clone(&existing.entry);
            return Ok(Outcome { entry, effect: Effect::Removed, takes_revision: !options.dry_run });
        }
        let outcome = self.put(&existing.entry.key, object, Some(&existing.entry), self.kind.class).await?;
        self.note_if_taken(&existing);
        Ok(outcome)
    }

    fn mark(&self, object: &mut Value) {
        object.set_at(&["metadata", "deletionTimestamp"], json::time(self.now));
        if self.kind.is_namespace() {
            object.set_at(&["status", "phase"], "Terminating");
        } else if self.kind.is_definition() {
            definition::begin_deletion(object, self.now);
        } else {
            object.set_at(GRACE, 0);
            if let Some(generation) = object["metadata"]["generation"].as_i64() {
                object.set_at(&["metadata", "generation"], generation.saturating_add(1));
            }
        }
    }

    /// A definition and the objects that it takes with it form a cascade, named by the definition's uid.
    pub(super) fn remove(&mut self, existing: &Existing) {
        if self.request.options.dry_run {
            return;
        }
        if self.kind.prefix == key::SECRETS {
            return self.remove_secret(existing);
        }
        let cascade = match self.kind.defined() {
            Some(defined) => defined.terminating.then_some(defined.uid),
            None => existing.object.uid().parse().ok().filter(|_| self.kind.is_definition()),
        };
        if let Some(cascade) = cascade {
            self.transaction.set_cascade(cascade);
        }
        self.transaction.delete(&existing.entry.key, existing.entry.body.clone(), self.kind.class);
        if let (Origin::Fixed(fixed), Some(kinds)) = (&self.kind.origin, &self.request.cluster.catalog.fixed)
        {
            fixed.delete_dependents(&existing.object, kinds, self.transaction);
        }
        if self.kind.prefix == key::SERVICES {
            Holdings::default().record(
                &Holdings::of(&existing.object),
                &existing.entry.key,
                self.transaction,
            );
        }
    }
}
