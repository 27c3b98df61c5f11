//! Adds to a plan what was deleted along with its objects, and says what of that cannot come back.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use bcs_mesos::subject_of;
use bcs_model::gateway::Gap;
use bcs_model::status::Status;

use super::lifeline::{Deletion, Outline};
use super::lingering;
use super::plan::{Over, Plan, Problem, Step};
use super::scope::Dependents;
use super::search::{Deleted, Found, search};
use crate::access::Sight;

/// How long an undo waits for dependents that are still being deleted.
const PATIENCE: Duration = Duration::from_secs(5);
/// The pause before the second search. It doubles for each further one, so that there are only a few.
const FIRST_PAUSE: Duration = Duration::from_millis(50);

impl Plan<'_> {
    /// Adds a step for each object that was deleted along with one of these, directly or through others.
    pub(super) async fn add_cascade(
        &mut self,
        roots: &[Deletion],
        dependents: Dependents,
    ) -> Result<(), Status> {
        if roots.is_empty() {
            return Ok(());
        }
        let Found { mut deleted, lossy_gaps, room } = self.search_when_finished(roots, dependents).await?;
        self.room.extend(room);
        self.note_unrecorded_contents(&deleted, &lossy_gaps).await?;
        let definitions = deleted.iter().map(|deleted| &deleted.earlier.identity);
        let definitions = definitions.filter(|identity| identity.is_definition());
        let definitions = HashSet::<_>::from_iter(definitions.map(|identity| identity.name.clone()));

        let mut planned = HashSet::<_>::from_iter(self.steps.iter().map(|step| step.identity.clone()));
        let mut hidden = BTreeSet::new();
        for Deleted { earlier, time, went_with_holder, returned_root, .. } in deleted.drain(roots.len()..) {
            // Kubernetes' controllers make these again. A Mesos-style cluster may have none, so what a holder held returns.
            if earlier.is_system && (self.archive.is_record() || !went_with_holder) {
                continue;
            }
            let Some(key) = subject_of(&earlier.version) else { continue };
            if !planned.insert(earlier.identity.clone()) {
                continue;
            }
            let sight = self.rights.sight(key, time).await?;
            if sight != Sight::Allowed {
                hidden.insert((sight, key.resource().to_string()));
            } else if let Some(root) = returned_root {
                let identity = &earlier.identity;
                self.warnings
                    .push(format!("{identity} was deleted again after {root} came back, so it is left out"));
            } else {
                // A definition prunes its own objects when it serves them, so dropping their unknown fields loses nothing.
                let is_lenient = definitions.contains(&key.resource().to_string());
                self.steps.push(Step { is_lenient, ..Step::restore(earlier, Over::Nothing) });
            }
        }
        for (sight, kind) in hidden {
            self.problems.push(Problem::forbidden(match sight {
                Sight::TooEarly => format!("some {kind} were deleted before your right to read them began"),
                Sight::Denied | Sight::Allowed => {
                    format!("you may not list {kind} everywhere that the deletion took some, so those cannot be brought back")
                }
            }));
        }
        Ok(())
    }

    /// Searches again whenever objects that were still going have gone. It is a problem if some stay.
    async fn search_when_finished(
        &mut self,
        roots: &[Deletion],
        dependents: Dependents,
    ) -> Result<Found, Status> {
        let deadline = Instant::now() + PATIENCE;
        let mut pause = FIRST_PAUSE;
        loop {
            // This is read first, so that an object that goes meanwhile is either in it or in the history.
            let present = self.archive.present().await?;
            let found = search(self.rights.access.history, &self.archive, roots, dependents).await?;
            let lingering = lingering::find(&present, &found.deleted, dependents).await?;
            drop(present);
            if lingering.is_empty() {
                return Ok(found);
            }
            if Instant::now() >= deadline {
                let objects = lingering.iter().map(|object| (&object.target, &object.identity));
                let names = self.name_visible(objects.collect()).await?;
                self.problems.push(Problem::conflict(format!(
                    "the deletion is still taking other objects with it: {names}; try again once they have gone"
                )));
                return Ok(found);
            }
            drop(found);
            tokio::time::sleep_until(deadline.min(Instant::now() + pause).into()).await;
            pause *= 2;
            lingering::until_gone(&self.archive, &lingering, deadline).await?;
        }
    }

    /// A record lacks Secrets and some other kinds. So a namespace is whole again only if it is known to have held none.
    async fn note_unrecorded_contents(
        &mut self,
        deleted: &[Deleted],
        lossy_gaps: &[Gap],
    ) -> Result<(), Status> {
        if !self.archive.is_record() {
            return Ok(());
        }
        for Deleted { earlier: Outline { identity, uid, version, .. }, time, returned_root, .. } in deleted {
            if !identity.is_namespace() || returned_root.is_some() {
                continue;
            }
            let Some(key) = subject_of(version) else { continue };
            let is_in_gap = lossy_gaps.iter().any(|gap| gap.overlaps(*time, *time));
            if self.rights.sight(key, *time).await? == Sight::Allowed
                && (is_in_gap || !self.archive.was_fully_recorded(uid).await?)
            {
                self.problems.push(Problem::conflict(format!(
                    "{identity} may have held Secrets or other objects that the cluster's record lacks, and those cannot come back"
                )));
            }
        }
        Ok(())
    }
}
