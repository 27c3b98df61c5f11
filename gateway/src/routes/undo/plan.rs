//! The steps that undo something, in an order in which they can be written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::response::Response;
use bcs_limits::Permit;
use bcs_mesos::{Archive, Trace, too_busy};
use bcs_model::gateway::{ChangesetResult, ItemOutcome, MAX_CHANGESET_ITEMS};
use bcs_model::object::{Identity, Rank};
use bcs_model::status::{Reason, Status};
use bcs_store::{Revision, Version};

use super::UndoOptions;
use super::lifeline::Outline;
use super::steps::{Portion, has_lost_an_owner};
use crate::access::{PastAccess, PastRights};
use crate::registry::Records;
use crate::routes::changesets::{Context, Executed, with_aftermath};

/// A portion has at most this many bytes of earlier versions. Each is read and written several times.
const BYTES_PER_PORTION: usize = 12 << 20;
/// About what the plan holds of a version: its key, its author and its identity.
const BYTES_PER_VERSION: usize = 500;
const MOST_REHEARSALS: usize = 5;

/// What is to be undone, and what cannot be.
pub(super) struct Plan<'a> {
    pub(super) context: &'a Context,
    pub(super) options: UndoOptions,
    pub(super) rights: PastRights<'a>,
    pub(super) archive: Arc<Archive>,
    pub(super) steps: Vec<Step>,
    pub(super) problems: Vec<Problem>,
    pub(super) warnings: Vec<String>,
    /// The revision that a rollback goes back to.
    pub(super) revision: Option<Revision>,
    /// The caller's share of memory that the plan takes.
    pub(super) room: Vec<Permit>,
}

/// What is to become of one object.
#[derive(Clone)]
pub(super) struct Step {
    pub(super) identity: Identity,
    /// The uid that the object had, by which its dependents name it.
    pub(super) uid: String,
    pub(super) owners: Vec<String>,
    pub(super) undo: Undo,
    /// Whether fields that its kind lacks may be dropped.
    pub(super) is_lenient: bool,
    /// Steps of one stage need nothing of each other.
    pub(super) stage: Stage,
}

#[derive(Clone)]
pub(super) enum Undo {
    Restore { earlier: Version, over: Over },
    Remove(Made),
}

/// What an earlier version may be written over.
#[derive(Clone)]
pub(super) enum Over {
    /// Whatever has the name now.
    Anything,
    /// The object was deleted, so another of its name is somebody else's.
    Nothing,
    /// The object as the changeset left it.
    Version { undone: Version, wrote_only_status: bool },
}

/// How a changeset left an object that it created.
#[derive(Clone)]
pub(super) enum Made {
    Version(Version),
    /// The history has only this trace of it, at this revision.
    Trace(Trace, Revision),
}

/// When a step is taken. An earlier stage compares as less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// The number is how many generations of owners come before it.
    Restore(Rank, usize),
    Remove,
    RemoveHolder,
}

/// Something that cannot be undone.
pub(super) struct Problem(Status);

impl Problem {
    pub(super) fn forbidden(why: String) -> Self {
        Self(Status::new(Reason::Forbidden, why))
    }

    pub(super) fn conflict(why: String) -> Self {
        Self(Status::new(Reason::Conflict, why))
    }
}

impl Step {
    pub(super) fn restore(Outline { version, identity, uid, owners, .. }: Outline, over: Over) -> Self {
        let stage = Stage::Restore(Rank::of(&identity), 0);
        Self {
            identity,
            uid,
            owners,
            undo: Undo::Restore { earlier: version, over },
            is_lenient: false,
            stage,
        }
    }

    pub(super) fn remove(identity: Identity, uid: String, made: Made) -> Self {
        let stage = if identity.is_definition_or_namespace() { Stage::RemoveHolder } else { Stage::Remove };
        Self { identity, uid, owners: Vec::new(), undo: Undo::Remove(made), is_lenient: false, stage }
    }

    /// The versions that it reads, in the order in which it does.
    pub(super) fn versions(&self) -> Vec<&Version> {
        match &self.undo {
            Undo::Restore { earlier, over: Over::Version { undone, .. } } => vec![earlier, undone],
            Undo::Restore { earlier, .. } | Undo::Remove(Made::Version(earlier)) => vec![earlier],
            Undo::Remove(Made::Trace(..)) => Vec::new(),
        }
    }

    fn restores_holder(&self) -> bool {
        matches!(self.stage, Stage::Restore(Rank::DefinitionOrNamespace, _))
    }
}

impl<'a> Plan<'a> {
    /// An empty plan. It fails if the cluster keeps no history.
    pub(super) async fn new(
        context: &'a Context,
        records: &'a Records,
        options: UndoOptions,
    ) -> Result<Self, Status> {
        let access = PastAccess::of(&context.registry, records, &context.cluster, &context.caller)?;
        access.history.catch_up().await;
        let archive = Arc::new(access.history.stored.archive().await?);
        let rights = PastRights::new(access);
        Ok(Self {
            context,
            options,
            rights,
            archive,
            steps: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
            revision: None,
            room: Vec::new(),
        })
    }

    /// Takes the steps. Unless the caller allows a part, nothing is written if anything is known to be impossible.
    pub(super) async fn carry_out(mut self) -> Result<Response, Status> {
        self.spare_stored_fields().await?;
        self.spare_bystanders(&HashSet::new()).await?;
        order(&mut self.steps);

        // One portion is checked as it is written. Otherwise a dry run first finds all that is impossible.
        let is_dry_run = self.context.is_dry_run;
        if is_dry_run || self.options.partial || !self.problems.is_empty() || portions(&self.steps).len() > 1
        {
            let rehearsed = self.rehearse().await?;
            if !self.problems.is_empty() && !self.options.partial {
                return self.refuse(rehearsed);
            }
            if is_dry_run {
                return self.succeed(rehearsed);
            }
        }

        let left_out = std::mem::take(&mut self.problems);
        let executed = self.run(false).await?;
        if !self.note_refusals(&executed.result)?.is_empty() {
            return self.refuse(executed);
        }
        self.problems = left_out;
        self.forget_secrets(&executed.result).await?;
        self.succeed(executed)
    }

    /// Makes a dry run. With `partial`, it takes out the steps that are refused and the removals that would delete those
    /// objects all the same, until what is left passes.
    async fn rehearse(&mut self) -> Result<Executed, Status> {
        let mut left_out = HashSet::new();
        for _ in 0..MOST_REHEARSALS {
            let rehearsed = self.run(true).await?;
            let refused = self.note_refusals(&rehearsed.result)?;
            if refused.is_empty() || !self.options.partial {
                return Ok(rehearsed);
            }
            self.steps.retain(|step| !refused.contains(&step.identity));
            left_out.extend(refused);
            self.spare_bystanders(&left_out).await?;
        }
        Err(Status::new(
            Reason::Conflict,
            "further objects are refused with each dry run; nothing was changed. Try again later",
        ))
    }

    /// Takes [`room_for`] so many versions, for as long as the plan lasts.
    pub(super) fn make_room_for(&mut self, versions: usize) -> Result<(), Status> {
        self.room.extend(room_for(versions)?);
        Ok(())
    }

    /// Runs the portions, up to the first that fails for real.
    async fn run(&self, is_dry_run: bool) -> Result<Executed, Status> {
        let portions = portions(&self.steps);
        let mut context = self.context.clone();
        context.is_dry_run = is_dry_run;
        context.includes_objects &= is_dry_run == self.context.is_dry_run && portions.len() == 1;
        let holders = Vec::from_iter(self.steps.iter().filter(|step| step.restores_holder()).cloned());

        let (early, mut late_owners) = before_their_owners(&portions);

        let mut all = Executed::default();
        for (index, steps) in portions.iter().enumerate() {
            for step in *steps {
                late_owners.remove(&step.uid);
            }
            // A dry run has stored nothing of the earlier portions, so each needs the definitions and namespaces again.
            let repeated = if is_dry_run && index > 0 { &holders[..] } else { &[] };
            let portion = Portion {
                archive: self.archive.clone(),
                steps: [repeated, steps].concat(),
                late_owners: late_owners.clone(),
                force: self.options.force,
            };
            let has_written = !is_dry_run && index > 0;
            let executed = context
                .execute(Arc::new(portion))
                .await
                .map_err(|failure| if has_written { halfway(&failure) } else { failure })?;

            let Executed { result, not_put_back, room } = executed;
            let refusal = result.items.iter().find_map(|item| item.refusal());
            if has_written && let Some(refusal) = &refusal {
                return Err(halfway(&with_aftermath(
                    refusal.clone(),
                    Some(&not_put_back.unwrap_or_default()),
                )));
            }
            all.result.atomic = result.atomic && portions.len() == 1;
            all.result.changeset = result.changeset;
            all.result.items.extend(result.items.into_iter().skip(repeated.len()));
            all.result.created_namespaces.extend(result.created_namespaces);
            all.not_put_back = not_put_back;
            if portions.len() == 1 {
                all.room = room;
            }
            if !is_dry_run && refusal.is_some() {
                return Ok(all);
            }
        }
        if !is_dry_run && !early.is_empty() {
            self.link_to_owners(&context, &early).await.map_err(|failure| halfway(&failure))?;
        }
        Ok(all)
    }

    /// Takes steps a second time, which gives their objects the references to owners that have come back since.
    async fn link_to_owners(&self, context: &Context, steps: &[Step]) -> Result<(), Status> {
        for steps in portions(steps) {
            let portion = Portion {
                archive: self.archive.clone(),
                steps: steps.to_vec(),
                late_owners: HashSet::new(),
                force: self.options.force,
            };
            let executed = context.execute(Arc::new(portion)).await?;
            if let Some(refusal) = executed.result.items.iter().find_map(|item| item.refusal()) {
                return Err(refusal);
            }
        }
        Ok(())
    }

    /// Makes a problem of each refused item. It fails if one has kept the others from being tried.
    fn note_refusals(&mut self, result: &ChangesetResult) -> Result<HashSet<Identity>, Status> {
        let mut refused = HashSet::new();
        for item in &result.items {
            let Some(refusal) = item.refusal() else { continue };
            if matches!(refusal.code, 429 | 503) && result.changeset.is_none() {
                return Err(refusal);
            }
            self.problems
                .push(Problem(Status { message: format!("{}: {refusal}", item.identity()), ..refusal }));
            refused.insert(item.identity());
        }
        Ok(refused)
    }

    fn refuse(self, mut executed: Executed) -> Result<Response, Status> {
        let mut problems = self.problems.into_iter().map(|Problem(status)| status).peekable();
        let first = problems.next().unwrap_or_default();
        executed.result.items.retain(|item| item.outcome == ItemOutcome::Refused);
        let has_other_steps = self.steps.len() > executed.result.items.len();
        let mut failure = if problems.peek().is_none() && !has_other_steps {
            first
        } else {
            let problems = Vec::from_iter([first].into_iter().chain(problems));
            let reason = if problems.iter().all(|problem| problem.code == 403) {
                Reason::Forbidden
            } else {
                Reason::Conflict
            };
            let summary = Status::new(reason, format!("not everything can be undone: {}", problems[0]));
            problems
                .iter()
                .fold(summary, |failure, problem| failure.because("CannotBeUndone", "", &problem.message))
        };
        failure.warnings.clear();
        executed.respond(self.context, Some(failure))
    }

    fn succeed(self, mut executed: Executed) -> Result<Response, Status> {
        let result = &mut executed.result;
        result.revision = self.revision;
        result.left_out = self.problems.into_iter().map(|Problem(status)| status.message).collect();
        result.warnings = self.warnings;
        for name in &result.created_namespaces {
            result.warnings.push(format!(
                "namespace/{name} is missing, so it is created without its labels and its other objects; a rollback of the namespace brings those back"
            ));
        }
        let portions = portions(&self.steps).len();
        if portions > 1 && self.context.is_atomic() {
            result.warnings.push(format!(
                "this is too large for one changeset and is written in {portions} portions, so others can see the cluster with only some of them"
            ));
        }
        // The history never shows a Secret's data.
        for item in result.items.iter_mut().filter(|item| item.identity().is_secret()) {
            item.before = None;
            item.after = None;
        }
        executed.respond(self.context, None)
    }

    /// Stops keeping the Secrets that are back. One that lacks an owner stays kept, and gets it when that comes back.
    async fn forget_secrets(&self, result: &ChangesetResult) -> Result<(), Status> {
        let incomplete = HashSet::<_>::from_iter(
            result.items.iter().filter(|item| has_lost_an_owner(item)).map(|item| item.identity()),
        );
        for step in
            self.steps.iter().filter(|step| step.identity.is_secret() && !incomplete.contains(&step.identity))
        {
            if let Undo::Restore { earlier, .. } = &step.undo {
                bcs_limits::stop_refusing();
                self.archive.forget(earlier.revision).await.map_err(|failure| halfway(&failure))?;
            }
        }
        Ok(())
    }
}

/// A share of the caller's memory for so many versions without their objects.
pub(super) fn room_for(versions: usize) -> Result<Option<Permit>, Status> {
    bcs_limits::take_transit(versions * BYTES_PER_VERSION).map_err(too_busy)
}

fn halfway(failure: &Status) -> Status {
    Status::new(
        Reason::Conflict,
        format!("it stopped halfway, and the same request takes up what is left: {failure}"),
    )
}

/// Sorts the steps so that owners come before their dependents. Those that own each other come after the rest.
fn order(steps: &mut [Step]) {
    let restored = steps.iter().enumerate().filter(|(_, step)| matches!(step.stage, Stage::Restore(..)));
    let by_uid = HashMap::<_, _>::from_iter(restored.map(|(index, step)| (step.uid.clone(), index)));
    let mut dependents = vec![Vec::new(); steps.len()];
    let mut awaited = vec![0; steps.len()];
    // Any other object may need a definition or a namespace, so those two never wait for their owners.
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| !step.restores_holder()) {
        for owner in step.owners.iter().filter_map(|uid| by_uid.get(uid)) {
            dependents[*owner].push(index);
            awaited[index] += 1;
        }
    }

    let mut ready = Vec::from_iter((0..steps.len()).filter(|index| awaited[*index] == 0));
    while let Some(owner) = ready.pop() {
        for &dependent in &dependents[owner] {
            if let Stage::Restore(rank, generation) = steps[owner].stage {
                steps[dependent].stage = steps[dependent].stage.max(Stage::Restore(rank, generation + 1));
            }
            awaited[dependent] -= 1;
            if awaited[dependent] == 0 {
                ready.push(dependent);
            }
        }
    }
    for (step, awaited) in steps.iter_mut().zip(awaited) {
        if awaited > 0 {
            step.stage = step.stage.max(Stage::Restore(Rank::Other, usize::MAX));
        }
    }
    steps.sort_by(|one, other| (one.stage, &one.identity).cmp(&(other.stage, &other.identity)));
}

/// The steps that restore an object in an earlier portion than one of its owners, and the uids of those owners.
fn before_their_owners(portions: &[&[Step]]) -> (Vec<Step>, HashSet<String>) {
    let mut early = Vec::new();
    let mut late_owners = HashSet::new();
    let mut restored_later = HashSet::new();
    for steps in portions.iter().rev() {
        for step in *steps {
            let late =
                Vec::from_iter(step.owners.iter().filter(|uid| restored_later.contains(*uid)).cloned());
            if !late.is_empty() {
                late_owners.extend(late);
                early.push(step.clone());
            }
        }
        restored_later.extend(
            steps.iter().filter(|step| matches!(step.undo, Undo::Restore { .. })).map(|step| &step.uid),
        );
    }
    (early, late_owners)
}

/// The steps in portions that each fit into one changeset. There is always at least one.
fn portions(steps: &[Step]) -> Vec<&[Step]> {
    let mut portions = Vec::new();
    let mut start = 0;
    let mut bytes = 0;
    for (index, step) in steps.iter().enumerate() {
        if index - start >= MAX_CHANGESET_ITEMS || bytes >= BYTES_PER_PORTION {
            portions.push(&steps[start..index]);
            start = index;
            bytes = 0;
        }
        bytes += step.versions().iter().map(|version| version.bytes).sum::<usize>();
    }
    portions.push(&steps[start..]);
    portions
}
