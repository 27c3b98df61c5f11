//! A batch as one request, for a dry run or an atomic write. The gateway then checks each object with the earlier ones in
//! place, a definition with its objects included.

use bcs_model::gateway::MAX_CHANGESET_ITEMS;
use bcs_model::json::ValueExt;
use bcs_model::object::Identity;
use serde_json::Value;

use super::attempt::{Attempt, too_large};
use super::preflight::Verdict;
use super::{Batch, Progress, Report};
use crate::error::{Error, found};
use crate::kinds;
use crate::manifest::Manifest;
use crate::write::owners::Owners;
use crate::write::{Effect, Outcome};

/// How often the objects are read again because somebody has written one of them meanwhile.
const ATTEMPTS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A dry run. It may take several requests.
    Check,
    /// The same, with each object before and after.
    Show,
    /// One request, which is a dry run if the batch's options say so.
    Commit,
}

impl Batch<'_> {
    pub(super) async fn run_as_changeset<'m>(
        &self,
        manifests: &'m [Manifest],
        purpose: Purpose,
        mut report: impl FnMut(Report<'m>),
    ) -> Result<Progress, Error> {
        if purpose == Purpose::Commit && manifests.len() > MAX_CHANGESET_ITEMS {
            return Err(too_large());
        }
        let outlines = self.outlines(manifests).await?;
        let Verdict::Allowed(mut predicted) = self.preflight(manifests, &outlines, &mut report).await else {
            return Ok(Progress::Refused);
        };

        let mut attempts = 0;
        let (mut attempt, owners) = loop {
            attempts += 1;
            let mut owners = Owners::look_up(self.api, &outlines, self.options.force).await?;
            let mut attempt = Attempt::new(self, purpose, manifests, &outlines, &owners);
            attempt.prepare(&mut owners).await?;
            attempt.send().await?;
            if attempts == ATTEMPTS || !attempt.has_lost_a_race() {
                break (attempt, owners);
            }
        };

        let is_refused = purpose == Purpose::Commit && !self.options.dry_run && attempt.has_failed();
        for position in std::mem::take(&mut attempt.order) {
            let Some(mut result) = attempt.results.remove(&position) else { continue };
            let outline = &outlines[position];
            let mut after = None;
            if let Ok(written) = &mut result {
                if is_refused {
                    continue;
                }
                if written.outcome == Outcome::Terminating {
                    written.outcome = self.outcome_of_deletion(outline).await?;
                }
                written
                    .effects
                    .extend(owners.missing_owners_of(outline).into_iter().map(Effect::MissingOwner));
                if purpose == Purpose::Show {
                    written.effects.extend(
                        attempt.created_namespaces.take(outline.namespace()).map(Effect::CreatesNamespace),
                    );
                    after = written.stored.get("kind").map(|_| written.stored.clone());
                }
            }
            let before = attempt.live.remove(&position);
            report(Report {
                before,
                after,
                ..Report::new(&manifests[position], result, predicted.remove(&position))
            });
        }
        match attempt.aborted {
            Some(failure) => Err(failure.into()),
            None => Ok(if is_refused { Progress::Refused } else { Progress::Ran }),
        }
    }

    /// What to say of an object whose deletion has only begun. It is what the same deletion says alone.
    async fn outcome_of_deletion(&self, outline: &Value) -> Result<Outcome, Error> {
        if self.options.dry_run {
            return Ok(Outcome::Deleted);
        }
        if !Identity::of(outline).is_definition() {
            return Ok(Outcome::Terminating);
        }
        let kind = kinds::definitions();
        let definitions = self.api.objects(&kind, None);
        match found(definitions.get(outline.name()).await)? {
            Some(live) if live.is_terminating() => definitions.follow_deletion(live.name(), live.uid()).await,
            _ => Ok(Outcome::Deleted),
        }
    }
}
