//! Writing the objects of users' files in a sensible order, with a report for each.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Reason;
use futures_util::{StreamExt, future, stream};
use serde_json::Value;

use crate::draft::Drafts;
use crate::manifest::Manifest;
use crate::{Api, Error, Outcome, WriteOptions};

const CONCURRENT_WRITES: usize = 8;

/// What to do with each object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It must not exist yet.
    Create,
    /// It must exist.
    Update,
    /// Create or update.
    Apply,
    /// It must exist.
    Delete,
    /// Delete it if it exists.
    Clean,
}

/// One action on many objects of one cluster.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The cluster.
    pub api: &'a Api,
    /// What to do.
    pub action: Action,
    /// For objects that name none.
    pub namespace: &'a str,
    /// How to write.
    pub options: WriteOptions,
}

/// What became of one object of a batch.
pub struct Report<'a> {
    /// The object as its file has it.
    pub manifest: &'a Manifest,
    /// Such as `widget.example.com/small`, with the generated name if the server made one.
    pub title: String,
    /// How it went.
    pub result: Result<Outcome, Error>,
}

impl Batch<'_> {
    /// Goes through the objects: definitions and namespaces first and the rest in the files' order, or the
    /// reverse of that when deleting. A refused object stops nothing. A failure that [`Error::is_general`]
    /// does, and the objects after it get no report.
    pub async fn run<'m>(&self, manifests: &'m [Manifest], mut report: impl FnMut(Report<'m>)) {
        let mut ordered = Vec::from_iter(manifests);
        ordered.sort_by_key(|manifest| stage(&manifest.object));
        if matches!(self.action, Action::Delete | Action::Clean) {
            ordered.reverse();
        }
        let (stopped, drafts) = (AtomicBool::new(false), Drafts::default());
        // Neighbours of one kind do not depend on each other, unless the same object comes twice.
        for run in ordered.chunk_by(|a, b| a.object["kind"] == b.object["kind"]) {
            let at_once = if self.has_repeats(run) { 1 } else { CONCURRENT_WRITES };
            let mut reports = stream::iter(run)
                .take_while(|_| future::ready(!stopped.load(Ordering::Relaxed)))
                .map(|manifest| self.one(manifest, manifests, &drafts))
                .buffered(at_once);
            while let Some(next) = reports.next().await {
                stopped.fetch_or(next.result.as_ref().is_err_and(Error::is_general), Ordering::Relaxed);
                report(next);
            }
        }
    }

    fn has_repeats(&self, run: &[&Manifest]) -> bool {
        let mut seen = HashSet::new();
        let mut named =
            run.iter().map(|manifest| &manifest.object).filter(|object| !object.name().is_empty());
        !named.all(|object| seen.insert((self.namespace_of(object), object.name())))
    }

    pub(crate) fn namespace_of<'a>(&'a self, object: &'a Value) -> &'a str {
        Some(object.namespace()).filter(|own| !own.is_empty()).unwrap_or(self.namespace)
    }

    async fn one<'m>(&self, manifest: &'m Manifest, all: &[Manifest], drafts: &Drafts) -> Report<'m> {
        let mut object = manifest.object.clone();
        let result = match (self.write(&mut object, drafts).await, self.action) {
            (Err(Error::UnknownType { .. }), Action::Clean) => Ok(Outcome::Absent),
            (Err(Error::UnknownType { .. }), Action::Create | Action::Apply)
                if self.options.dry_run && all.iter().any(|other| other.defines(&object)) =>
            {
                Ok(Outcome::Unchecked)
            }
            (result, _) => result,
        };
        Report { manifest, title: title(&object), result }
    }

    /// Leaves in `object` the type and the name that it was written under.
    async fn write(&self, object: &mut Value, drafts: &Drafts) -> Result<Outcome, Error> {
        let is_definition = legacy::is_definition(object);
        if is_definition {
            self.upgrade(object)?;
        }
        if let Some(resource) = drafts.resource_of(object) {
            return self.check_against(&resource, object).await;
        }
        let kind = match self.action {
            Action::Delete | Action::Clean => self.api.kind_at_any_version(object).await?,
            _ => self.api.kind_of(object).await?,
        };
        let (outcome, stored) = self.act(&kind, object).await?;
        if let Some(stored) = stored {
            object.set_at(&["metadata", "name"], stored.name());
            if is_definition && !self.options.dry_run {
                self.api.wait_until_served(stored).await?;
            } else if is_definition && outcome != Outcome::Unchanged {
                drafts.add(&stored);
            }
        }
        Ok(outcome)
    }

    fn upgrade(&self, definition: &mut Value) -> Result<(), Error> {
        if matches!(self.action, Action::Delete | Action::Clean) {
            definition.set_at(&["apiVersion"], crate::kinds::definitions().api_version());
            return Ok(());
        }
        for warning in legacy::upgrade(definition)? {
            self.api.gateway.warn(&format!("{}: {warning}", definition.name()));
        }
        Ok(())
    }

    async fn act(&self, kind: &ResourceInfo, object: &Value) -> Result<(Outcome, Option<Value>), Error> {
        let objects = self.api.objects(kind, Some(self.namespace_of(object)));
        let (outcome, stored) = match self.action {
            Action::Create => (Outcome::Created, objects.add(object, self.options).await?),
            Action::Update => objects.update(object, self.options).await?,
            Action::Apply => objects.apply(object, self.options).await?,
            Action::Delete | Action::Clean => {
                return match objects.remove(object.name(), self.options).await {
                    Err(error) if self.action == Action::Clean && error.is(Reason::NotFound) => {
                        Ok((Outcome::Absent, None))
                    }
                    removed => Ok((removed?, None)),
                };
            }
        };
        Ok((outcome, Some(stored)))
    }
}

fn stage(object: &Value) -> u8 {
    match (object.str_at(&["apiVersion"]), object.str_at(&["kind"])) {
        ("v1", "Namespace") => 0,
        _ if legacy::is_definition(object) => 1,
        _ => 2,
    }
}

/// An object's kind and name as kubectl writes them.
pub(crate) fn title(object: &Value) -> String {
    let kind = object.str_at(&["kind"]).to_lowercase();
    match object.str_at(&["apiVersion"]).split_once('/') {
        Some((group, _)) => format!("{kind}.{group}/{}", object.name()),
        None => format!("{kind}/{}", object.name()),
    }
}
