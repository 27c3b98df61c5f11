//! The dry run of an undo in each cluster, and the undo itself.

use bcs_client::{Api, ChangesetAnswer, Error, Gateway, UndoOptions, object_in};
use bcs_model::gateway::{ChangesetId, ChangesetResult, ItemOutcome, ItemResult};
use bcs_model::object::STATUS;
use bcs_model::object::portable::comparable;
use bcs_model::status::{Reason, Status};
use futures_util::{StreamExt, stream};

use crate::digest::fingerprint;
use crate::failure::status_of;
use crate::pages::object::Target;
use crate::view::View;

/// A plan with more objects than this names them, and shows no diffs.
const MOST_DIFFS: usize = 50;
const CLUSTERS_AT_ONCE: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Undo<'a> {
    /// To a revision, or else to before the last change.
    Rollback(&'a Target, Option<u64>),
    Revert(ChangesetId),
}

/// What an undo does or would do in one cluster.
pub(super) struct InCluster {
    pub(super) id: String,
    pub(super) result: ChangesetResult,
    pub(super) failure: Option<Status>,
}

/// What a dry run has found.
pub(super) struct Plan {
    pub(super) clusters: Vec<InCluster>,
    /// The members of a fleet that `partial` passes over, each with the reason.
    pub(super) passed_over: Vec<String>,
}

impl Plan {
    pub(super) async fn make(view: &View<'_>, undo: Undo<'_>, options: UndoOptions) -> Result<Self, Error> {
        let gateway = &view.visit.gateway;
        let name = view.place.name();
        let mut passed_over = Vec::new();
        let mut ids = vec![name.to_owned()];
        if view.place.is_fleet() {
            ids = match gateway.all_members(name).await {
                Err(error) if options.partial && error.is(Reason::Forbidden) => {
                    passed_over.push("the fleet's clusters on which you hold no grant".to_owned());
                    gateway.members(name).await?
                }
                // As the refusal of one cluster, it comes with the option to go on.
                Err(error) if error.is(Reason::Forbidden) => {
                    let refusal = InCluster {
                        id: name.into(),
                        result: ChangesetResult::default(),
                        failure: Some(status_of(&error)),
                    };
                    return Ok(Self { clusters: vec![refusal], passed_over });
                }
                ids => ids?,
            };
        }

        let dry_run = UndoOptions { dry_run: true, ..options };
        let mut clusters = undo.in_each(gateway, ids, dry_run).await;
        if view.place.is_fleet() {
            clusters.retain(|cluster| !cluster.fails_for("NoSuchChangeset"));
            let cannot_take_part = |cluster: &mut InCluster| {
                let is_down = cluster.failure.as_ref().is_some_and(|failure| {
                    matches!(failure.reason, Reason::ServiceUnavailable | Reason::Timeout)
                });
                options.partial && (is_down || cluster.fails_for("NoHistory"))
            };
            passed_over.extend(
                clusters
                    .extract_if(.., cannot_take_part)
                    .filter_map(|cluster| Some(cluster.failure?.message)),
            );
        }
        let mut plan = Self { clusters, passed_over };
        if !plan.is_refused() && plan.objects() <= MOST_DIFFS {
            plan.clusters =
                undo.in_each(gateway, plan.ids(), UndoOptions { includes_objects: true, ..dry_run }).await;
        }
        Ok(plan)
    }

    pub(super) fn ids(&self) -> Vec<String> {
        self.clusters.iter().map(|cluster| cluster.id.clone()).collect()
    }

    pub(super) fn is_refused(&self) -> bool {
        self.clusters.iter().any(|cluster| cluster.failure.is_some())
    }

    /// Whether a refusal says that this flag of `bcs-client` would go on.
    pub(super) fn is_refused_without(&self, flag: &str) -> bool {
        let failures = self.clusters.iter().filter_map(|cluster| cluster.failure.as_ref());
        failures
            .flat_map(|failure| failure.causes().iter().map(|cause| &cause.message).chain([&failure.message]))
            .any(|message| message.contains(flag))
    }

    /// Whether an earlier version has fields that its kind now lacks.
    pub(super) fn has_unknown_fields(&self) -> bool {
        let mut refusals =
            self.clusters.iter().flat_map(|cluster| &cluster.result.items).filter_map(ItemResult::refusal);
        refusals
            .any(|refusal| matches!(Error::from(refusal).naming_unknown_fields(), Error::UnknownFields(_)))
    }

    pub(super) fn has_changes(&self) -> bool {
        let mut items = self.clusters.iter().flat_map(|cluster| &cluster.result.items);
        items.any(|item| !matches!(item.outcome, ItemOutcome::Unchanged | ItemOutcome::Absent))
    }

    fn objects(&self) -> usize {
        self.clusters.iter().map(|cluster| cluster.result.items.len()).sum()
    }

    /// Changes with all that the plan shows: which objects it writes and how, and what they hold now apart from their status.
    pub(super) fn fingerprint(&self) -> Result<String, Error> {
        let mut parts = self.passed_over.clone();
        for InCluster { id, result, .. } in &self.clusters {
            parts.push(format!("{id} {:?} {}", result.revision, result.left_out.len()));
            for item in &result.items {
                let present = object_in(item.before.as_deref())?
                    .map(|object| comparable(&object, &[STATUS]).to_string());
                parts.push(format!(
                    "{id} {} {:?} {}",
                    item.identity(),
                    item.outcome,
                    fingerprint(&[&present.unwrap_or_default()])
                ));
            }
        }
        parts.sort();
        Ok(fingerprint(&Vec::from_iter(parts.iter().map(String::as_str))))
    }
}

impl InCluster {
    fn fails_for(&self, cause: &str) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.has_cause(cause))
    }
}

impl Undo<'_> {
    pub(super) async fn in_each(
        self,
        gateway: &Gateway,
        ids: Vec<String>,
        options: UndoOptions,
    ) -> Vec<InCluster> {
        let calls = Vec::from_iter(ids.into_iter().map(|id| async move {
            match self.call(&gateway.cluster(&id), options).await {
                Ok(ChangesetAnswer { result, failure }) => InCluster { id, result, failure },
                Err(error) => {
                    InCluster { id, result: ChangesetResult::default(), failure: Some(status_of(&error)) }
                }
            }
        }));
        stream::iter(calls).buffered(CLUSTERS_AT_ONCE).collect().await
    }

    async fn call(self, api: &Api, options: UndoOptions) -> Result<ChangesetAnswer, Error> {
        match self {
            Self::Rollback(target, revision) => {
                api.objects(&target.kind, target.namespace())
                    .rollback(&target.identity.name, revision, options)
                    .await
            }
            Self::Revert(id) => api.revert(id, options).await,
        }
    }
}
