//! When a caller's right began. What had been replaced by then was never theirs to read.
//!
//! The time is read off the history of the objects that give the right: a grant with its fleet and the tokens
//! that name its group, or a binding with its role. A right began when the last of its objects came to give it,
//! and of several rights the earliest counts. Wherever the history does not tell, the later time is taken.

use axum::response::{IntoResponse, Response};
use bcs_model::json::ValueExt;
use bcs_model::options::{ListOptions, ReadAt};
use bcs_model::rbac::{self, Account, Action, Rights, Stored};
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::selector::LabelSelector;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::user::User;
use bcs_store::{Freshness, Revision};
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::role::{self, Need};
use super::{Role, administers, forbidden, no_grant};
use crate::driver::Driver;
use crate::history::data_of;
use crate::json::MEDIA_TYPE;
use crate::registry::kinds::{CLUSTERS, FLEETS, GRANTS, GrantSpec, Object, TOKENS};
use crate::registry::{Cluster, Records, Registry};
use crate::stream::error_event;

/// When a right began that reaches all of the past, and one that reaches none of it.
const ALWAYS: Timestamp = Timestamp::MIN;
const NEVER: Timestamp = Timestamp::MAX;

/// One caller's rights in one Mesos-style cluster, over time.
pub(crate) struct Tenure<'a> {
    pub(crate) registry: &'a Registry,
    pub(crate) records: &'a Records,
    pub(crate) cluster: &'a Cluster,
    pub(crate) data: &'a bcs_mesos::Cluster,
    pub(crate) user: &'a User,
    /// Since when the user is taken to be in a group that no `Token` object puts them in.
    pub(crate) signed_in: Option<Timestamp>,
}

impl Tenure<'_> {
    /// Since when the user has been allowed this request without a break. It is a refusal if they are not.
    pub(crate) async fn began(&self, api: &ApiRequest) -> Result<Timestamp, Status> {
        if administers(self.records, self.user, self.cluster) {
            return Ok(ALWAYS);
        }
        let id = &self.cluster.id.name;
        match &self.user.account {
            Some(account) => self.through_bindings(account, &Action::of(api)).await?.ok_or_else(|| {
                forbidden(self.user, api, &format!("the cluster {id:?}: no role binding allows it"))
            }),
            None => self.through_grants(api).await?.ok_or_else(|| no_grant(self.user, api, id, false)),
        }
    }

    async fn through_grants(&self, api: &ApiRequest) -> Result<Option<Timestamp>, Status> {
        let needed = match Need::of(api) {
            Need::Acquaintance => Role::Viewer,
            Need::Role(role) => role,
            Need::EditorIfCustom(_) => Role::Editor,
        };
        let namespace = role::namespace_of(api);
        let mut earliest = None;
        for grant in self.records.grant_objects(self.user, self.cluster) {
            if grant.spec.role < needed || !grant.spec.covers(namespace) {
                continue;
            }
            let mut began = self.grant_began(grant, needed, namespace).await?;
            if let Some(group) = grant.spec.group() {
                began = began.max(self.joined(group).await?);
            }
            earliest = earlier(earliest, began);
        }
        Ok(earliest)
    }

    /// Since when a grant has given its present subject the role in that namespace of this cluster.
    async fn grant_began(
        &self,
        grant: &Object<GrantSpec>,
        needed: Role,
        namespace: Option<&str>,
    ) -> Result<Timestamp, Status> {
        let name = &grant.metadata.name;
        let gives_it = |version: &Value| {
            GrantSpec::deserialize(&version["spec"]).is_ok_and(|earlier| {
                earlier.has_parties_of(&grant.spec) && earlier.role >= needed && earlier.covers(namespace)
            })
        };
        let cache_key = format!("{name} gives {needed} in {namespace:?}");
        let mut began = self.passes_since(GRANTS, name, cache_key, &gives_it).await?;
        if let Some(fleet) = grant.spec.fleet() {
            began = began.max(self.in_fleet_since(fleet).await?);
        }
        Ok(began)
    }

    /// Clusters have no history, so their labels are known only as far back as their last write.
    async fn in_fleet_since(&self, fleet: &str) -> Result<Timestamp, Status> {
        let selector = |version: &Value| LabelSelector::from_json(&version["spec"]["selector"]).ok();
        let id = &self.cluster.id.name;

        let selects_all = |version: &Value| selector(version).is_some_and(|selector| selector.is_empty());
        let whatever_labels =
            self.passes_since(FLEETS, fleet, format!("{fleet} selects all"), &selects_all).await?;

        let selects_it =
            |version: &Value| selector(version).is_some_and(|selector| self.cluster.matches(&selector));
        let selected = self
            .passes_since(FLEETS, fleet, format!("{fleet} selects the cluster {id}"), &selects_it)
            .await?;
        let labelled = self.passes_since(CLUSTERS, id, format!("the cluster {id} exists"), &|_| true).await?;
        Ok(whatever_labels.min(selected.max(labelled)))
    }

    /// A group's members are known by their tokens, so a membership is as old as the oldest that is still valid.
    async fn joined(&self, group: &str) -> Result<Timestamp, Status> {
        match self.records.oldest_token(&self.user.name, group) {
            Some(token) => {
                self.passes_since(TOKENS, token, format!("the token {token} exists"), &|_| true).await
            }
            None => Ok(self.signed_in.unwrap_or_else(Timestamp::now)),
        }
    }

    /// Asks the registry's history. The answer is cached until the registry changes, under `cache_key`, which must
    /// therefore name all that the test depends on. An object that fails the test gives no right to the past.
    async fn passes_since(
        &self,
        kind: Qualified<'_>,
        name: &str,
        cache_key: String,
        test: &(dyn Fn(&Value) -> bool + Sync),
    ) -> Result<Timestamp, Status> {
        if let Some(known) = self.records.recall_time(&cache_key) {
            return Ok(known);
        }
        let since = data_of(&self.registry.driver())?.passes_since(kind, None, name, test).await?;
        let since = since.unwrap_or(NEVER);
        self.records.remember_time(cache_key, since);
        Ok(since)
    }

    async fn through_bindings(
        &self,
        account: &Account,
        action: &Action<'_>,
    ) -> Result<Option<Timestamp>, Status> {
        let objects = self.data.objects(Freshness::Latest).await?;
        let in_rbac = |name| Qualified { group: rbac::GROUP, name };
        let mut homes = vec![("clusterrolebindings", None)];
        if let Some(namespace) = action.namespace() {
            homes.push(("rolebindings", Some(namespace)));
        }

        let mut earliest = None;
        for (plural, home) in homes {
            for binding in objects.list(rbac::GROUP, plural, home) {
                let role_name = binding.str_at(&["roleRef", "name"]);
                let (roles, role_home) = if binding["roleRef"]["kind"] == "Role" {
                    ("roles", home)
                } else {
                    ("clusterroles", None)
                };
                let Some(role) = objects.get(rbac::GROUP, roles, role_home, role_name) else { continue };
                let allows = |binding: &Value, role: &Value| {
                    let pair = BoundRole { plural, binding: binding.to_string(), role: role.to_string() };
                    Rights::of(&pair, self.user, action.namespace()).allow(action)
                };
                if !allows(&binding, &role) {
                    continue;
                }
                let binds = |version: &Value| allows(version, &role);
                let bound = self.data.passes_since(in_rbac(plural), home, binding.name(), &binds).await?;
                let permits = |version: &Value| allows(&binding, version);
                let permitted =
                    self.data.passes_since(in_rbac(roles), role_home, role_name, &permits).await?;
                if let (Some(bound), Some(permitted)) = (bound, permitted) {
                    earliest = earlier(earliest, bound.max(permitted));
                }
            }
        }

        // A binding may be older than the account that it names.
        let accounts = Qualified { group: "", name: "serviceaccounts" };
        let is_it = |version: &Value| version.uid() == account.uid;
        let created =
            self.data.passes_since(accounts, Some(&account.namespace), &account.name, &is_it).await?;
        Ok(earliest.zip(created).map(|(bound, created)| bound.max(created)))
    }
}

/// The answer to a request that starts at a revision from before the caller's right began, or `None` if it may go
/// on. It is the answer for a compacted revision, so a client lists again.
pub(crate) async fn refusal_of_revision(
    registry: &Registry,
    cluster: &Cluster,
    user: &User,
    api: &ApiRequest,
    revision: Revision,
) -> Result<Option<Response>, Status> {
    match check_revision(registry, cluster, user, api, revision).await {
        Ok(()) => Ok(None),
        // Clients take a watch's 410 from the stream, where Kubernetes sends it.
        Err(status) if status.reason == Reason::Expired && api.verb == Verb::Watch => {
            Ok(Some(([(CONTENT_TYPE, MEDIA_TYPE)], error_event(&status)).into_response()))
        }
        Err(status) => Err(status),
    }
}

async fn check_revision(
    registry: &Registry,
    cluster: &Cluster,
    user: &User,
    api: &ApiRequest,
    revision: Revision,
) -> Result<(), Status> {
    let Driver::Mesos(data) = &cluster.driver else { return Ok(()) };
    // An operator's roles are nearly always older than its watch, which memory alone can tell.
    if let Some(account) = &user.account {
        let objects = data.objects(Freshness::Cached).await?;
        let unchanged = objects.unchanged_since(revision);
        let action = Action::of(api);
        let existed =
            unchanged.json("", "serviceaccounts", Some(&account.namespace), &account.name).is_some();
        if existed && Rights::of(&unchanged, user, action.namespace()).allow(&action) {
            return Ok(());
        }
    }
    // An OIDC token is renewed every few minutes, and its holder's watches must resume across that.
    let signed_in = Some(ALWAYS);
    let records = registry.records()?;
    let since = Tenure { registry, records: &records, cluster, data, user, signed_in }.began(api).await?;
    if data.may_serve_since(revision, since).await? {
        return Ok(());
    }
    let message = format!(
        "too old resource version: {revision} is from before your right to read it began; list again"
    );
    Err(Status::new(Reason::Expired, message))
}

/// The revision from which a request would show versions that may have been replaced since. The deletion of a
/// collection counts, because it answers with a list.
pub(crate) fn past_revision(api: &ApiRequest) -> Option<Revision> {
    let names_one = ["resourceVersion", "continue"].iter().any(|name| !api.query.text(name).is_empty());
    if !names_one || !matches!(api.verb, Verb::List | Verb::Watch | Verb::DeleteCollection) {
        return None;
    }
    // Options that cannot be read are left for the driver to refuse.
    let is_watch = api.verb == Verb::Watch;
    let options = ListOptions::parse(&api.query, is_watch).ok()?;
    match options.at {
        ReadAt::Exact(revision) => Some(revision),
        ReadAt::NotOlderThan(revision) if is_watch && !options.initial_events => Some(revision),
        _ => None,
    }
}

fn earlier(known: Option<Timestamp>, time: Timestamp) -> Option<Timestamp> {
    Some(known.map_or(time, |known| known.min(time)))
}

/// A cluster that holds nothing but one binding and the role that it names, as JSON.
struct BoundRole {
    /// Of the binding.
    plural: &'static str,
    binding: String,
    role: String,
}

impl Stored for BoundRole {
    fn json(&self, _: &str, _: &str, _: Option<&str>, _: &str) -> Option<&[u8]> {
        Some(self.role.as_bytes())
    }

    fn all_json(&self, _: &str, plural: &str, _: Option<&str>) -> Vec<&[u8]> {
        if plural == self.plural { vec![self.binding.as_bytes()] } else { Vec::new() }
    }
}
