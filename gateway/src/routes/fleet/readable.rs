//! What a caller may read of a fleet.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bcs_model::request::Verb;
use bcs_model::status::{Reason, Status};
use futures_util::StreamExt;
use http::{HeaderMap, Method};
use tokio::time::timeout;

use super::FleetRequest;
use super::jobs::as_they_finish;
use super::source::Source;
use super::tally::Tally;
use crate::access::{self, Authoriser};
use crate::protocol::Call;
use crate::registry::{Cluster, Records};

/// The sources that a request may read, in the order of their clusters' ids, and the refusals so far.
pub(super) struct Readable {
    pub sources: Vec<Source>,
    pub tally: Tally,
}

impl FleetRequest {
    pub(super) async fn readable(self: &Arc<Self>, records: &Arc<Records>) -> Readable {
        self.readable_within(records, Duration::ZERO).await
    }

    /// The namespaces that the patterns of grants are matched against may be as old as `max_age`.
    pub(super) async fn readable_within(
        self: &Arc<Self>,
        records: &Arc<Records>,
        max_age: Duration,
    ) -> Readable {
        let mut sources = Vec::new();
        let mut tally = Tally::default();
        let mut to_narrow = Vec::new();
        let namespace = self.api.target.as_ref().and_then(|target| target.namespace.as_deref());
        for id in self.visible_members(records) {
            let cluster = match records.cluster(&id) {
                Ok(Some(cluster)) => cluster,
                Ok(None) => continue,
                Err(status) => {
                    tally.fail(&id, status);
                    continue;
                }
            };
            let whole = Source::new(self, &cluster, namespace);
            let Err(refusal) = self.authorise(records, &whole).await else {
                sources.push(whole);
                continue;
            };

            // A list or a watch of all namespaces is narrowed to those that the caller's grants name.
            if namespace.is_none() && self.api.verb != Verb::Get {
                to_narrow.push((cluster, refusal));
            } else {
                tally.fail(&id, refusal);
            }
        }

        // A pattern needs the member's list of namespaces, so the members are asked at once.
        let narrowing =
            Vec::from_iter(to_narrow.iter().map(|(cluster, _)| {
                self.clone().readable_namespaces(records.clone(), cluster.clone(), max_age)
            }));
        let mut narrowed = as_they_finish(narrowing);
        while let Some((index, outcome)) = narrowed.next().await {
            let (cluster, refusal) = &to_narrow[index];
            match outcome {
                Err(status) => tally.fail(&cluster.id.name, status),
                Ok(parts) if parts.is_empty() => tally.fail(&cluster.id.name, refusal.clone()),
                Ok(parts) => {
                    tally.narrow(refusal.clone());
                    sources.extend(parts);
                }
            }
        }
        sources.sort_by(|one, other| one.id().cmp(other.id()));
        Readable { sources, tally }
    }

    pub(super) fn visible_members(&self, records: &Records) -> Vec<String> {
        Authoriser::new(records, &self.origin.caller.user).visible_members(&self.name).collect()
    }

    async fn readable_namespaces(
        self: Arc<Self>,
        records: Arc<Records>,
        cluster: Arc<Cluster>,
        max_age: Duration,
    ) -> Result<Vec<Source>, Status> {
        let grants = Vec::from_iter(records.grants(&self.origin.caller.user, &cluster));
        let listed = grants.iter().flat_map(|grant| grant.namespaces.iter().flatten());
        let mut granted = BTreeSet::from_iter(listed.filter(|name| !name.contains('*')).cloned());
        let patterns = Vec::from_iter(grants.iter().filter(|grant| grant.has_pattern()));
        if !patterns.is_empty() {
            let asking = timeout(self.shared.options.fleet_member_timeout, cluster.namespaces(max_age));
            let silent = |_| Status::new(Reason::Timeout, "the cluster did not list its namespaces in time");
            let existing = asking.await.map_err(silent)??;
            let is_matched = |name: &&String| patterns.iter().any(|grant| grant.covers(Some(name)));
            granted.extend(existing.iter().filter(is_matched).cloned());
        }
        let mut sources = Vec::new();
        for namespace in granted {
            let source = Source::new(&self, &cluster, Some(&namespace));
            if self.authorise(&records, &source).await.is_ok() {
                sources.push(source);
            }
        }
        Ok(sources)
    }

    /// Whether what the caller may read can change without any change to the registry.
    pub(super) fn has_moving_grants(&self, records: &Records) -> bool {
        records
            .all_grants(&self.origin.caller.user)
            .any(|grant| grant.spec.has_pattern() || grant.spec.expires.is_some())
    }

    /// This only plans whom to ask. The pipeline decides again when the source is asked.
    async fn authorise(&self, records: &Arc<Records>, source: &Source) -> Result<(), Status> {
        let call = Call::parse(&Method::GET, &source.uri(&source.path(), &[])?, &HeaderMap::new())?;
        access::authorise(records.clone(), &self.origin.caller.user, &call).await?;
        Ok(())
    }
}
