//! Writing the objects of users' files in a sensible order, with a report for each.

mod attempt;
mod changeset;
mod order;
mod portions;
mod preflight;

use std::sync::atomic::{AtomicBool, Ordering};

use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::status::Reason;
use serde_json::{Value, json};

use self::changeset::Purpose;
use self::preflight::Verdict;
use crate::api::{Api, MERGE_PATCH, WriteOptions};
use crate::error::{Error, found};
use crate::kinds;
use crate::manifest::Manifest;
use crate::text::non_empty;
use crate::write::owners::Owners;
use crate::write::passes::{FirstWrite, Passes, Writer};
use crate::write::{Effect, Outcome, Written};
use bcs_model::object::{OWNERS, title, token_secret};

const CONCURRENT_WRITES: usize = 8;

/// What to do with each object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Create it. It must not exist yet.
    Create,
    /// Replace it. It must exist.
    Update,
    /// Give it the file's values, and create it if it is missing.
    Apply,
    /// Delete it. It must exist.
    Delete,
    /// Delete it if it exists.
    Clean,
}

impl Action {
    /// Whether it is `Delete` or `Clean`.
    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::Clean)
    }
}

/// One action on many objects of one cluster.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The cluster.
    pub api: &'a Api,
    /// What to do.
    pub action: Action,
    /// The namespace of the objects that name none.
    pub namespace: &'a str,
    /// How to write.
    pub options: WriteOptions,
    /// Whether a deleted definition or namespace may take objects that the files do not name.
    pub purge: bool,
}

/// What became of one object of a batch.
pub struct Report<'a> {
    /// The object as its file has it.
    pub manifest: &'a Manifest,
    /// Its kind and name, such as `widget.example.com/small`, with the generated name if the server made one.
    pub title: String,
    /// How it went.
    pub result: Result<Outcome, Error>,
    /// What else the write did or, if it was refused for that, would have done.
    pub effects: Vec<Effect>,
    /// In a [plan](Batch::plan), the object as it is, if it exists.
    pub before: Option<Value>,
    /// In a plan, the object as it would be, if the caller may read it.
    pub after: Option<Value>,
}

impl<'a> Report<'a> {
    /// `predicted` is what the preflight check found that this write would do to other objects.
    fn new(manifest: &'a Manifest, result: Result<Written, Error>, predicted: Option<Effect>) -> Self {
        let mut title = title(&manifest.object);
        match result {
            Ok(Written { outcome, stored, mut effects }) => {
                // The title ends with the name, which the server makes from a `generateName`.
                if manifest.object.name().is_empty() {
                    title.push_str(stored.name());
                }
                if let Some(effect) = predicted {
                    effects.push(effect);
                }
                Self { manifest, title, result: Ok(outcome), effects, before: None, after: None }
            }
            Err(error) => Self::refusal(manifest, error.naming_unknown_fields(), Vec::new()),
        }
    }

    fn refusal(manifest: &'a Manifest, error: Error, effects: Vec<Effect>) -> Self {
        Self {
            manifest,
            title: title(&manifest.object),
            result: Err(error),
            effects,
            before: None,
            after: None,
        }
    }
}

/// How far a batch got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It would have destroyed data, or was to be atomic and could not be whole, so nothing was written. The objects at fault got a report.
    Refused,
    /// The objects were tried, up to the first failure that [`Error::is_fatal`].
    Ran,
}

/// Writes the objects of one run of a batch.
struct BatchWriter<'a> {
    batch: &'a Batch<'a>,
    manifests: &'a [Manifest],
    /// For each manifest, only what identifies its object and its owners. See [`Batch::outlines`].
    outlines: &'a [Value],
}

impl Batch<'_> {
    /// Checks that no stored data would be destroyed, and then goes through the objects: definitions and namespaces
    /// first, owners before their dependents and the rest in the files' order, or in reverse when deleting.
    ///
    /// A refused object holds back only its dependents. After a failure that [`Error::is_fatal`], the objects
    /// get no report.
    pub async fn run<'m>(
        &self,
        manifests: &'m [Manifest],
        mut report: impl FnMut(Report<'m>),
    ) -> Result<Progress, Error> {
        if self.options.dry_run {
            return self.run_as_changeset(manifests, Purpose::Check, report).await;
        }
        let outlines = self.outlines(manifests).await?;
        let Verdict::Allowed(mut predicted) = self.preflight(manifests, &outlines, &mut report).await else {
            return Ok(Progress::Refused);
        };
        let owners = Owners::look_up(self.api, &outlines, self.options.force).await?;
        let groups = self.groups(&outlines, &owners);

        // After a fatal error no further write is started, but those under way are finished and reported.
        let stopped = AtomicBool::new(false);
        let mut conclude = |position: usize, result: Result<Written, Error>, _: &Owners| {
            if result.as_ref().is_err_and(Error::is_fatal) {
                stopped.store(true, Ordering::Relaxed);
            }
            report(Report::new(&manifests[position], result, predicted.remove(&position)));
            Ok(())
        };
        let writer = BatchWriter { batch: self, manifests, outlines: &outlines };
        let mut passes = Passes::new(&outlines, owners);
        for group in groups {
            let positions = group.into_iter().take_while(|_| !stopped.load(Ordering::Relaxed));
            passes.write_group(&writer, positions, CONCURRENT_WRITES, &mut conclude).await?;
        }
        passes.finish(&writer, 1, &mut conclude).await?;
        Ok(Progress::Ran)
    }

    /// As [`Batch::run`], but writes all the objects or none. If it is refused, only the objects at fault get a report.
    pub async fn run_atomically<'m>(
        &self,
        manifests: &'m [Manifest],
        report: impl FnMut(Report<'m>),
    ) -> Result<Progress, Error> {
        self.run_as_changeset(manifests, Purpose::Commit, report).await
    }

    /// A dry run whose reports have each object before and after.
    pub async fn plan<'m>(
        &self,
        manifests: &'m [Manifest],
        report: impl FnMut(Report<'m>),
    ) -> Result<Progress, Error> {
        Self { options: self.options.dry(), ..*self }.run_as_changeset(manifests, Purpose::Show, report).await
    }

    pub(crate) fn namespace_of<'a>(&'a self, object: &'a Value) -> &'a str {
        non_empty(object.namespace()).unwrap_or(self.namespace)
    }

    /// Writes one object. An older definition is first converted, in place.
    async fn write(&self, object: &mut Value) -> Result<Written, Error> {
        let is_definition = legacy::is_definition(object);
        if is_definition {
            self.upgrade(object)?;
        }
        let written = self.act(object).await?;

        // The objects that follow may be of this definition's kind.
        if is_definition && !self.action.deletes() {
            self.api.wait_until_served(written.stored.clone()).await?;
        }
        Ok(written)
    }

    /// Converts a definition to `apiextensions.k8s.io/v1`. A deletion needs only its name, so the rest is not checked.
    fn upgrade(&self, definition: &mut Value) -> Result<(), Error> {
        if self.action.deletes() {
            definition.set_at(&["apiVersion"], kinds::definitions().api_version());
            return Ok(());
        }
        for warning in legacy::upgrade(definition)? {
            self.api.gateway.warn(&format!("{}: {warning}", definition.name()));
        }
        Ok(())
    }

    /// Does the batch's action to one object in the cluster.
    async fn act(&self, object: &Value) -> Result<Written, Error> {
        let kind = if self.action.deletes() {
            self.api.kind_at_any_version(object).await?
        } else {
            self.api.kind_of(object).await?
        };
        let objects = self.api.objects(&kind, Some(self.namespace_of(object)));
        match self.action {
            Action::Create => Ok(Written::new(Outcome::Created, objects.add(object, self.options).await?)),
            Action::Update => objects.update(object, self.options).await,
            Action::Apply => objects.apply(object, self.options).await,
            Action::Delete | Action::Clean => match objects.remove(object.name(), self.options).await {
                Err(error)
                    if self.action == Action::Clean && error.is(Reason::NotFound) && !error.is_fatal() =>
                {
                    Ok(Written::new(Outcome::Absent, Value::Null))
                }
                removed => Ok(Written::new(removed?, Value::Null)),
            },
        }
    }
}

impl Writer for BatchWriter<'_> {
    type Output = Written;

    async fn first_write(&self, position: usize, owners: &Owners) -> Result<FirstWrite<Written>, Error> {
        let outline = &self.outlines[position];
        let needs_second_write = owners.references(outline).is_ok_and(|references| references.has_pending());

        // An object with owners still to come only has to exist now, so that they can name it. If it does, it is left
        // alone until the second pass, and so keeps the references that it has.
        let written = if needs_second_write
            && self.batch.action != Action::Create
            && let Some(live) = self.live(outline).await?
        {
            Written::new(Outcome::Unchanged, live)
        } else {
            self.write(position, owners).await?
        };

        let uid = written.stored.uid().to_owned();
        Ok(FirstWrite { output: written, uid, needs_second_write })
    }

    async fn second_write(&self, position: usize, first: Written, owners: &Owners) -> Result<Written, Error> {
        let Batch { api, options, .. } = *self.batch;
        // The first pass left an existing object alone, so this is its real write.
        if first.outcome == Outcome::Unchanged {
            return self.write(position, owners).await;
        }
        // A new object lacks only its owners.
        let kind = api.kind_of(&first.stored).await?;
        let mut patch = json!({});
        patch.set_at(OWNERS, owners.references(&self.outlines[position])?.present);
        let objects = api.objects(&kind, Some(first.stored.namespace()));
        objects.patch(&[first.stored.name()], MERGE_PATCH, &patch, options).await?;
        Ok(first)
    }
}

impl BatchWriter<'_> {
    /// The object as the cluster has it, if it does.
    async fn live(&self, outline: &Value) -> Result<Option<Value>, Error> {
        let api = self.batch.api;
        let Some(kind) = api.served_kind_of(outline).await? else { return Ok(None) };
        found(api.objects(&kind, Some(outline.namespace())).get(outline.name()).await)
    }

    /// Writes a manifest's object, with references to the owners that exist by now.
    async fn write(&self, position: usize, owners: &Owners) -> Result<Written, Error> {
        let outline = &self.outlines[position];
        let mut object = with_owners(&self.manifests[position].object, outline, owners)?;
        let mut written = match self.batch.write(&mut object).await {
            // If the kind is gone, so is the object.
            Err(Error::UnknownType { .. }) if self.batch.action == Action::Clean => {
                Written::new(Outcome::Absent, Value::Null)
            }
            written => written?,
        };
        written.effects.extend(owners.missing_owners_of(outline).into_iter().map(Effect::MissingOwner));
        Ok(written)
    }
}

/// A file's object with references to the owners that exist by now, and fit for its ServiceAccount.
fn with_owners(object: &Value, outline: &Value, owners: &Owners) -> Result<Value, Error> {
    let mut object = object.clone();
    if !outline.items_at(OWNERS).is_empty() {
        meta::set_list(&mut object, OWNERS, owners.references(outline)?.present);
    }
    if let Some(account_uid) = owners.account_uid(outline)? {
        token_secret::fit_to_account(&mut object, account_uid);
    }
    Ok(object)
}
