//! `POST /clusters/{id}/changesets/{changeset}/revert`: undoes a changeset's creates, changes and deletes.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::response::Response;
use bcs_mesos::{Trace, subject_of};
use bcs_model::gateway::{self, ChangesetId};
use bcs_model::object::Identity;
use bcs_model::request::Query;
use bcs_model::status::{Reason, Status};
use bcs_store::{Keep, Operation, Version};
use serde::Deserialize;

use super::UndoOptions;
use super::lifeline::{Deletion, Lifeline, Outline};
use super::plan::{Made, Over, Plan, Problem, Step};
use super::scope::Dependents;
use crate::access::Sight;
use crate::protocol::json;
use crate::routes::changesets::Context;

const VERSIONS_PER_QUERY: u32 = 5000;
const MOST_VERSIONS: usize = 500_000;

/// What a changeset did to one object: its versions of it, oldest first. There is at least one.
struct Touched(Vec<Version>);

impl Touched {
    fn first(&self) -> &Version {
        &self.0[0]
    }

    fn last(&self) -> &Version {
        &self.0[self.0.len() - 1]
    }
}

pub(crate) async fn revert(context: Context, id: ChangesetId, query: &Query) -> Result<Response, Status> {
    let records = context.registry.latest().await?;
    let context = context.with_default_message(format!("revert {id}"));
    let mut plan = Plan::new(&context, &records, UndoOptions::given_in(query)).await?;
    let (traced, kept): (Vec<_>, Vec<_>) =
        plan.read_changeset(id).await?.into_iter().partition(|touched| Trace::is(touched.first()));

    let predecessors = plan.archive.predecessors(&Vec::from_iter(kept.iter().map(Touched::first))).await?;
    let lasts =
        Outline::read_all(&plan.archive, kept.iter().map(|touched| touched.last().clone()).collect()).await?;
    if lasts.len() != kept.len() {
        return Err(Status::new(Reason::Expired, "the changeset is leaving the history"));
    }
    let mut deletions = Vec::new();
    for ((touched, before), last) in kept.iter().zip(predecessors).zip(lasts) {
        deletions.extend(plan.undo(touched, before, last).await?);
    }
    for touched in traced {
        plan.undo_traced(&touched).await?;
    }
    plan.add_cascade(&deletions, Dependents::All).await?;
    plan.carry_out().await
}

impl Plan<'_> {
    /// The part of a changeset that the caller may see. It is a problem if there is more.
    async fn read_changeset(&mut self, id: ChangesetId) -> Result<Vec<Touched>, Status> {
        let history = self.rights.access.history;
        if history.recorded.as_ref().is_some_and(|recorded| recorded.notes.are_waiting_for(id)) {
            let message = "the cluster's record does not have all of this changeset yet; nothing was changed. Try again once `bcs-client changes` shows no open gap";
            return Err(Status::new(Reason::Conflict, message));
        }
        let feed = history.stored.feed();
        let mut versions: Vec<Version> = Vec::new();
        loop {
            let after = versions.last().map_or(0, |last| last.revision);
            let page = feed.changeset(id.0, after, VERSIONS_PER_QUERY).await?;
            let is_last_page = page.len() < VERSIONS_PER_QUERY as usize;
            self.make_room_for(page.len())?;
            versions.extend(page);
            if versions.len() > MOST_VERSIONS {
                return Err(Status::new(
                    Reason::RequestEntityTooLarge,
                    format!("a changeset of more than {MOST_VERSIONS} changes cannot be reverted"),
                ));
            }
            if is_last_page {
                break;
            }
        }
        let is_incomplete = versions.iter().any(|version| version.lacks_siblings);
        let mut by_key = BTreeMap::<Arc<str>, Vec<Version>>::new();
        for version in versions {
            by_key.entry(version.key.clone()).or_default().push(version);
        }

        let mut visible = Vec::new();
        let mut has_hidden = false;
        for touched in by_key.into_values().map(Touched) {
            let Some(key) = subject_of(touched.first()) else { continue };
            if self.rights.sight(key, touched.first().time).await? == Sight::Allowed {
                visible.push(touched);
            } else {
                has_hidden = true;
            }
        }
        // The answer is the same whether there is no such changeset, or none that the caller may see.
        if visible.is_empty() {
            let cluster = &self.context.cluster.id.name;
            let message = format!(
                "cluster {cluster:?} has no changeset {id}: it changed nothing here, has left the history, or is not yours to see"
            );
            return Err(Status::new(Reason::NotFound, message).because(
                "NoSuchChangeset",
                "",
                id.to_string(),
            ));
        }
        if has_hidden {
            self.problems.push(Problem::forbidden(
                "the changeset also changed objects that you may not read, or could not then".into(),
            ));
        }
        if is_incomplete {
            let why = "some of the changeset's versions have left the history, since their objects have changed so often or so long ago";
            self.problems.push(Problem::conflict(why.into()));
        }
        Ok(visible)
    }

    /// Adds the step for one object, and returns its deletion if the step undoes that. `before` is the version before
    /// the changeset's first, and `last` is its last.
    async fn undo(
        &mut self,
        touched: &Touched,
        before: Option<Version>,
        last: Outline,
    ) -> Result<Option<Deletion>, Status> {
        let identity = last.identity.clone();
        if touched.first().operation == Operation::Create {
            if last.is_intact() && self.has_no_others_between(touched, &identity).await? {
                self.steps.push(Step::remove(last.identity, last.uid, Made::Version(last.version)));
            }
            return Ok(None);
        }

        if !last.is_intact() {
            let mut deletion = Deletion::at_once(&last);
            if touched.0.len() > 1 || !last.went_at_once() {
                let lifeline = Lifeline::of(&self.archive, &last.version).await?;
                deletion = lifeline.deletion_of(&last.uid).unwrap_or(deletion);
                let untouched = lifeline
                    .0
                    .into_iter()
                    .rfind(|outline| outline.version.revision < touched.first().revision);
                if let Some(untouched) = untouched.filter(Outline::is_intact) {
                    deletion.intact = untouched;
                }
            }
            if let Some(key) = subject_of(&last.version)
                && self.rights.sight(key, deletion.began.version.time).await? != Sight::Allowed
            {
                self.problems.push(Problem::forbidden(format!(
                    "the deletion of {identity} began before your right to read it did"
                )));
                return Ok(None);
            }
            self.steps.push(Step::restore(deletion.intact.clone(), Over::Nothing));
            return Ok(Some(deletion));
        }

        let Some(before) = before else {
            self.problems.push(Problem::conflict(format!(
                "{identity}: its version from before the changeset has left the history"
            )));
            return Ok(None);
        };
        if !self.has_no_others_between(touched, &identity).await? {
            return Ok(None);
        }
        let wrote_only_status = touched.0.iter().all(|version| version.keep == Keep::MinorVersion);
        let over = Over::Version { undone: last.version.clone(), wrote_only_status };
        self.steps.push(Step::restore(Outline { version: before, ..last }, over));
        Ok(None)
    }

    /// It is a problem if somebody else has written the object between two of the changeset's writes.
    async fn has_no_others_between(
        &mut self,
        touched: &Touched,
        identity: &Identity,
    ) -> Result<bool, Status> {
        let span = touched.first().revision..touched.last().revision;
        if self.options.force || touched.last().number - touched.first().number < touched.0.len() as u64 {
            return Ok(true);
        }
        let is_other = |version: &Version| {
            span.contains(&version.revision)
                && version.keep == Keep::Version
                && version.changeset != touched.first().changeset
        };
        if !self.archive.siblings_of(touched.first()).await?.iter().any(is_other) {
            return Ok(true);
        }
        self.problems.push(Problem::conflict(format!(
            "{identity}: somebody else changed it between two of the changeset's writes; --force loses that"
        )));
        Ok(false)
    }

    /// Of an object without a history, only the creation can be undone.
    async fn undo_traced(&mut self, touched: &Touched) -> Result<(), Status> {
        let Some(key) = subject_of(touched.first()) else { return Ok(()) };
        let mut bodies = self.archive.read(touched.0.clone());
        let mut traces = Vec::new();
        for version in &touched.0 {
            traces.push(Trace::deserialize(bodies.expect(version).await?).map_err(json::unreadable)?);
        }
        let (Some(first), Some(last)) = (traces.first(), traces.last()) else { return Ok(()) };
        let namespace = key.namespace.unwrap_or_default();
        match (first.operation, last.operation) {
            (gateway::Operation::Create, gateway::Operation::Delete) => {}
            (gateway::Operation::Create, _) => {
                let identity = Identity {
                    group: key.group.into(),
                    kind: first.kind.clone(),
                    namespace: namespace.into(),
                    name: key.name.into(),
                };
                let trace = Trace { api_version: first.api_version.clone(), ..last.clone() };
                self.steps.push(Step::remove(
                    identity,
                    last.uid.clone(),
                    Made::Trace(trace, touched.last().revision),
                ));
            }
            (_, operation) => {
                let done = if operation == gateway::Operation::Delete { "deleted" } else { "overwritten" };
                let within = if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
                let why = format!(
                    "{} {:?}{within} was {done}, and the history does not have what it held",
                    key.resource(),
                    key.name
                );
                self.problems.push(Problem::conflict(why));
            }
        }
        Ok(())
    }
}
