//! Writing a plan's steps. Each is compared with its object as that is now, so a plan can be run again at any point.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bcs_mesos::Archive;
use bcs_model::gateway::{ItemOutcome, ItemResult};
use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::object::portable::is_unchanged;
use bcs_model::object::system::is_placeholder;
use bcs_model::object::{
    FINALIZERS, Identity, OWNERS, RESOURCE_VERSION, STATUS, assigned, completion, field_managers,
    token_secret,
};
use bcs_model::request::Target;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use futures_util::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use super::plan::{Made, Over, Step, Undo};
use crate::drivers::{Answer, collection_of};
use crate::routes::changesets::restore::{self, Restorer, is_outdated, kept_fields};
use crate::routes::changesets::{Item, Script, Writer, Written};

/// How many steps of one stage a cluster without atomic commits gets at once, and how large they may be together.
const STEPS_AT_ONCE: usize = 16;
const BYTES_AT_ONCE: usize = 1 << 20;
/// How often a step is taken again because a controller has written its object meanwhile.
const ATTEMPTS: usize = 5;
const LOST_OWNER: &str = "loses its owner";

/// Steps in their order, as a script.
pub(super) struct Portion {
    pub(super) archive: Arc<Archive>,
    pub(super) steps: Vec<Step>,
    /// The uids of the owners that later portions restore.
    pub(super) late_owners: HashSet<String>,
    pub(super) force: bool,
}

/// One run of a portion.
struct Run<'a> {
    writer: &'a Writer<'a>,
    force: bool,
    owners: Mutex<Owners>,
}

/// What is known of the objects that others may name as owners, by the uids that they had.
#[derive(Default)]
struct Owners {
    /// The plan will restore these, and has not yet.
    pending: HashSet<String>,
    refused: HashSet<String>,
    /// The uid that each has now, unless it is gone.
    present: HashMap<String, Option<String>>,
    /// The objects that lack references to pending owners, with all the references that they had.
    incomplete: Vec<(ResourceInfo, Target, Vec<Value>)>,
}

/// Whether an object has come back without one of its owners.
pub(super) fn has_lost_an_owner(item: &ItemResult) -> bool {
    item.warnings.iter().any(|warning| warning.contains(LOST_OWNER))
}

impl Script for Portion {
    fn run<'a>(&'a self, writer: &'a Writer<'a>) -> Answer<'a, Vec<Item>> {
        Box::pin(async move {
            let restored = self.steps.iter().filter(|step| matches!(step.undo, Undo::Restore { .. }));
            let pending = restored.map(|step| &step.uid).chain(&self.late_owners).cloned().collect();
            let owners = Owners { pending, ..Owners::default() };
            let run = Run { writer, force: self.force, owners: Mutex::new(owners) };
            let mut objects =
                self.archive.read(Vec::from_iter(self.steps.iter().flat_map(Step::versions).cloned()));
            let at_once = if writer.is_atomic() { 1 } else { STEPS_AT_ONCE };

            let mut items = Vec::with_capacity(self.steps.len());
            let mut steps = self.steps.iter().peekable();
            while let Some(stage) = steps.peek().map(|next| next.stage)
                && !writer.has_stopped()
            {
                let mut together = Vec::new();
                let mut bytes = 0;
                while together.len() < at_once
                    && bytes < BYTES_AT_ONCE
                    && let Some(step) = steps.next_if(|next| next.stage == stage)
                {
                    let mut read = Vec::new();
                    for version in step.versions() {
                        bytes += version.bytes;
                        read.push(objects.expect(version).await?);
                    }
                    together.push(run.take(step, read));
                }
                items.extend(join_all(together).await);
            }
            if !items.iter().any(Item::is_refused) {
                run.complete_owners().await?;
            }
            Ok(items)
        })
    }
}

impl Run<'_> {
    /// Takes one step. `objects` are those of its versions.
    async fn take(&self, step: &Step, objects: Vec<Value>) -> Item {
        let Identity { kind, namespace, name, .. } = step.identity.clone();
        let api_version = match (&step.undo, objects.first()) {
            (Undo::Remove(Made::Trace(trace, _)), _) => trace.api_version.clone(),
            (_, object) => object.map_or("", |object| object.str_at(&["apiVersion"])).to_owned(),
        };
        let mut item = Item {
            target: None,
            result: ItemResult { api_version, kind, namespace, name, ..ItemResult::default() },
        };

        let mut outcome = self.try_once(step, &objects, &mut item).await;
        for _ in 1..ATTEMPTS {
            // A new namespace's controllers race this for the objects that they make.
            if outcome
                .as_ref()
                .is_err_and(|refusal| is_outdated(refusal) || refusal.reason == Reason::AlreadyExists)
            {
                outcome = self.try_once(step, &objects, &mut item).await;
            }
        }
        let mut owners = self.owners.lock();
        owners.pending.remove(&step.uid);
        if let Err(refusal) = outcome {
            owners.refused.insert(step.uid.clone());
            self.writer.note_refusal(&refusal);
            item.refuse(refusal);
        }
        item
    }

    async fn try_once(&self, step: &Step, objects: &[Value], item: &mut Item) -> Result<(), Status> {
        let result = &mut item.result;
        result.warnings.clear();
        // The changeset has changed only field managers, so whatever others have done to the object since is theirs.
        if let [earlier, undone] = objects
            && is_unchanged(earlier, undone)
        {
            result.outcome = ItemOutcome::Unchanged;
            return Ok(());
        }
        let Some(kind) = self.writer.kind(&result.api_version, &result.kind, true).await? else {
            if matches!(step.undo, Undo::Remove(_)) {
                result.outcome = ItemOutcome::Absent;
                return Ok(());
            }
            return Err(conflict("its kind is no longer served; bring its definition back first"));
        };
        let target =
            Target { name: Some(result.name.clone()), ..collection_of(&kind, Some(&result.namespace)) };
        item.target = Some(target.clone());
        let live = self.writer.peek(&target).await?;

        let written = match (&step.undo, objects) {
            (Undo::Restore { over, .. }, [earlier, undone @ ..]) => {
                let mut earlier = earlier.clone();
                if result.api_version != kind.api_version() {
                    result.warnings.push(format!(
                        "{} is not served, so the object is written as {}",
                        result.api_version,
                        kind.api_version()
                    ));
                    earlier.set_at(&["apiVersion"], kind.api_version());
                }
                let validation = if self.force || step.is_lenient { "Warn" } else { "Strict" };
                let restorer = Restorer { writer: self.writer, kind: &kind, target: &target, validation };
                let written = self
                    .restore(&restorer, earlier, over, undone.first(), live.as_ref(), &mut result.warnings)
                    .await?;
                let uid = written.after.as_ref().map(|after| after.uid().to_owned());
                self.owners.lock().present.insert(step.uid.clone(), uid);
                written
            }
            (Undo::Remove(made), _) => match &live {
                Some(live) if live.is_terminating() => {
                    result.outcome = ItemOutcome::Terminating;
                    return Ok(());
                }
                Some(live) if self.force || is_as_made(&kind, live, made, objects.first()) => {
                    restore::remove(self.writer, &target, live).await?
                }
                Some(_) => return Err(changed_since()),
                None => {
                    result.outcome = ItemOutcome::Absent;
                    return Ok(());
                }
            },
            (Undo::Restore { .. }, []) => return Err(conflict("its earlier version has left the history")),
        };
        self.writer.report(result, &target, live.as_ref(), written).await
    }

    async fn restore(
        &self,
        restorer: &Restorer<'_>,
        mut earlier: Value,
        over: &Over,
        undone: Option<&Value>,
        live: Option<&Value>,
        warnings: &mut Vec<String>,
    ) -> Result<Written, Status> {
        let Some(live) = live else {
            if undone.is_some() && !self.force {
                return Err(conflict("it has been deleted since; --force brings it back"));
            }
            self.repoint(restorer, &mut earlier, warnings).await?;
            return restorer.recreate(&earlier).await;
        };
        if live.is_terminating() {
            return Err(conflict(
                "it is still being deleted; it can be brought back once its finalizers have let it go",
            ));
        }
        let unchanged = || Written::of(live.clone());
        let differs = content(restorer.kind, live, &earlier) != content(restorer.kind, &earlier, &earlier);
        match (over, undone) {
            (Over::Version { wrote_only_status: true, .. }, Some(undone))
                if restorer.kind.has_status
                    && undone.at(STATUS) != earlier.at(STATUS)
                    && live.at(STATUS) != earlier.at(STATUS) =>
            {
                if live.at(STATUS) != undone.at(STATUS) && !self.force {
                    return Err(changed_since());
                }
                restorer.rewrite_status(&earlier, live).await
            }
            (Over::Version { .. }, Some(undone)) => {
                self.undo_change(restorer, earlier, undone, live, warnings).await
            }
            (Over::Anything, _)
                if differs
                    || (live.uid() == earlier.uid() && field_managers::lacks_those_of(&earlier, live)) =>
            {
                restorer.rewrite(&earlier, live, None).await
            }
            _ if differs && is_placeholder(live, Timestamp::now()) => {
                restorer.rewrite(&earlier, live, None).await
            }
            _ if differs && Identity::of(live).is_definition_or_namespace() => Err(conflict(
                "it exists again and differs; a rollback of it brings the earlier one back, and keeps what it holds now",
            )),
            _ if differs => {
                Err(conflict("it exists again and differs; delete it to get the earlier one back"))
            }
            _ if live.uid() == earlier.uid() => Ok(unchanged()),

            // An earlier run has brought it back, perhaps before some of its owners.
            _ => {
                self.repoint(restorer, &mut earlier, &mut Vec::new()).await?;
                let mut owners = live.items_at(OWNERS).to_vec();
                let is_lacking = |wanted: &&Value| {
                    !live.items_at(OWNERS).iter().any(|owner| owner["uid"] == wanted["uid"])
                };
                owners.extend(earlier.items_at(OWNERS).iter().filter(is_lacking).cloned());
                let mut written = if owners == live.items_at(OWNERS) {
                    unchanged()
                } else {
                    restorer.set_owners(live, owners).await?
                };
                restorer.bind_volume_again(&earlier, &mut written).await?;
                Ok(written)
            }
        }
    }

    /// Takes back a changeset's change to an object that still exists. `undone` is the object as the changeset left it.
    async fn undo_change(
        &self,
        restorer: &Restorer<'_>,
        mut earlier: Value,
        undone: &Value,
        live: &Value,
        warnings: &mut Vec<String>,
    ) -> Result<Written, Status> {
        let is_like =
            |other: &Value| content(restorer.kind, live, &earlier) == content(restorer.kind, other, &earlier);
        let needs_undoing =
            |path: &[&str]| undone.at(path) != earlier.at(path) && live.at(path) == undone.at(path);
        if is_like(&earlier) && !needs_undoing(OWNERS) && !needs_undoing(FINALIZERS) {
            return Ok(Written::of(live.clone()));
        }
        if !is_like(undone) && !self.force {
            return Err(changed_since());
        }
        if needs_undoing(OWNERS) {
            self.repoint(restorer, &mut earlier, warnings).await?;
        } else {
            earlier.put_at(OWNERS, live.at(OWNERS));
        }
        restorer.rewrite(&earlier, live, Some(undone)).await
    }

    /// Gives an object the present uids of its owners and its ServiceAccount. The garbage collector would delete it
    /// for a reference to an owner that is not there, so those are dropped.
    async fn repoint(
        &self,
        restorer: &Restorer<'_>,
        object: &mut Value,
        warnings: &mut Vec<String>,
    ) -> Result<(), Status> {
        let references = object.items_at(OWNERS).to_vec();
        let mut present = Vec::new();
        let mut has_pending = false;
        for reference in &references {
            let owner = Identity::of_owner(reference);
            let uid = reference.str_at(&["uid"]);
            if self.owners.lock().refused.contains(uid) {
                return Err(conflict(&format!("it needs its owner {owner}, which cannot be brought back")));
            }
            if self.owners.lock().pending.contains(uid) && !self.owners.lock().present.contains_key(uid) {
                has_pending = true;
            } else if let Some(uid) = self.present_uid(reference, object.namespace()).await? {
                let mut reference = reference.clone();
                reference.set_at(&["uid"], uid);
                present.push(reference);
            } else {
                warnings.push(format!(
                    "{} {LOST_OWNER} {owner}, which is not in the cluster or not yours to read",
                    Identity::of(object)
                ));
            }
        }
        if has_pending {
            self.owners.lock().incomplete.push((restorer.kind.clone(), restorer.target.clone(), references));
        }
        meta::set_list(object, OWNERS, present);

        if let Some(account) = token_secret::account(object)
            && let Some(uid) = self.present_uid(&account, object.namespace()).await?
        {
            token_secret::repoint(object, &uid);
        }
        Ok(())
    }

    /// The uid of the object that a reference names. One that is being deleted would take a dependent with it.
    async fn present_uid(&self, reference: &Value, namespace: &str) -> Result<Option<String>, Status> {
        let earlier_uid = reference.str_at(&["uid"]);
        if let Some(known) = self.owners.lock().present.get(earlier_uid) {
            return Ok(known.clone());
        }
        let kind =
            self.writer.kind(reference.str_at(&["apiVersion"]), reference.str_at(&["kind"]), true).await?;
        let Some(kind) = kind.filter(|kind| !kind.namespaced || !namespace.is_empty()) else {
            return Ok(None);
        };
        let target = Target {
            name: Some(reference.str_at(&["name"]).into()),
            ..collection_of(&kind, Some(namespace))
        };
        // A caller who may not read the owner learns no uid but the one that the reference has already.
        let may_read = self.writer.may("get", &target).await?;
        let owner = self.writer.peek(&target).await?.filter(|owner| !owner.is_terminating());
        let uid = owner.map(|owner| owner.uid().to_owned()).filter(|uid| may_read || uid == earlier_uid);
        if !earlier_uid.is_empty() {
            self.owners.lock().present.insert(earlier_uid.to_owned(), uid.clone());
        }
        Ok(uid)
    }

    /// Adds the references to owners that came back after their dependents.
    async fn complete_owners(&self) -> Result<(), Status> {
        let incomplete = std::mem::take(&mut self.owners.lock().incomplete);
        for (kind, target, references) in incomplete {
            let Some(live) = self.writer.peek(&target).await? else { continue };
            let restorer =
                Restorer { writer: self.writer, kind: &kind, target: &target, validation: "Ignore" };
            let mut object = live.clone();
            object.set_at(OWNERS, references);
            self.repoint(&restorer, &mut object, &mut Vec::new()).await?;
            if object.items_at(OWNERS) != live.items_at(OWNERS) {
                restorer.set_owners(&live, object.items_at(OWNERS).to_vec()).await?;
            }
        }
        Ok(())
    }
}

/// What users have put in an object, as far as going back to `earlier` concerns it.
fn content(kind: &ResourceInfo, object: &Value, earlier: &Value) -> Value {
    let ignored = [kept_fields(kind), completion::fields_never_copied(earlier), &[&["apiVersion"]]].concat();
    assigned::content(object, &ignored)
}

/// Whether an object that a changeset has created is still as that left it.
fn is_as_made(kind: &ResourceInfo, live: &Value, made: &Made, object: Option<&Value>) -> bool {
    match (made, object) {
        (Made::Trace(trace, traced_at), _) => {
            let version = live.str_at(RESOURCE_VERSION).parse::<u64>().unwrap_or(u64::MAX);
            live.uid() == trace.uid && version <= trace.resource_version.unwrap_or(*traced_at)
        }
        (Made::Version(_), Some(made)) => {
            live.uid() == made.uid() && content(kind, live, made) == content(kind, made, made)
        }
        (Made::Version(_), None) => false,
    }
}

fn conflict(why: &str) -> Status {
    Status::new(Reason::Conflict, why)
}

fn changed_since() -> Status {
    conflict("it has changed since; revert the later changes first, or give --force to lose them")
}
