//! Finds when a caller gained a right. They may not read the versions that were replaced before then.
//!
//! The time is read off the history of the objects that give the right. For a user, those are a grant, its fleet,
//! its AccessRole, and a token that puts the user in the grant's group. For a service account, they are a binding and its role.
//! A right began when the last of its objects came to give it, and of several rights the earliest counts. Wherever
//! the history does not tell, the later time is taken.

use bcs_model::gateway::{
    ACCESS_ROLES, AccessRoleSpec, CLUSTERS, FLEETS, GRANTS, Grant, GrantSpec, Role, TOKENS,
};
use bcs_model::json::ValueExt;
use bcs_model::options::{ListOptions, ReadAt};
use bcs_model::rbac::{self, Account, Action, Rights, Rule, Stored, Verdict};
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::selector::LabelSelector;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::user::User;
use bcs_store::{Freshness, Revision};
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Authoriser, Place, refusal, roles};
use crate::drivers::{History, ObjectTest, OwnAuthoriser, Since};
use crate::identity::Caller;
use crate::protocol::json;
use crate::registry::{Cluster, Records, Registry};

/// One caller's access to the past of one cluster.
pub(crate) struct PastAccess<'a> {
    pub(crate) registry: &'a Registry,
    pub(crate) records: &'a Records,
    pub(crate) cluster: &'a Cluster,
    /// The history of that cluster.
    pub(crate) history: &'a History,
    pub(crate) user: &'a User,
    /// Since when the user counts as a member of a group that no `Token` object puts them in, as with OIDC.
    /// With `None`, they count as one from now on.
    pub(crate) signed_in: Option<Since>,
}

impl<'a> PastAccess<'a> {
    /// A caller's access to a cluster's history. It fails if the cluster keeps none.
    pub(crate) fn of(
        registry: &'a Registry,
        records: &'a Records,
        cluster: &'a Cluster,
        caller: &'a Caller,
    ) -> Result<Self, Status> {
        let history = cluster.driver.history().ok_or_else(|| no_history(cluster))?;
        Ok(Self {
            registry,
            records,
            cluster,
            history,
            user: &caller.user,
            signed_in: caller.signed_in().map(Since::Time),
        })
    }

    /// Since when the user has been allowed this request without a break. It is a refusal if they are not.
    pub(crate) async fn allowed_since(&self, api: &ApiRequest) -> Result<Since, Status> {
        let action = Action::of(api);
        let id = &self.cluster.id.name;
        let Some(since) = self.by_gateway(&action).await? else {
            let refuse = if self.user.is_judged_by_rbac() { refusal::no_binding } else { refusal::no_grant };
            return Err(refuse(self.user, &action, id));
        };
        if !self.cluster_allows(&action).await? {
            return Err(refusal::forbidden(
                self.user,
                &action,
                &format!("the cluster {id:?}: its own RBAC does not allow it"),
            ));
        }
        Ok(since)
    }

    /// Like [`Self::allowed_since`], for an action. It is [`Since::Never`] if that is not allowed.
    pub(super) async fn since(&self, action: &Action<'_>) -> Result<Since, Status> {
        match self.by_gateway(action).await? {
            Some(since) if self.cluster_allows(action).await? => Ok(since),
            _ => Ok(Since::Never),
        }
    }

    async fn by_gateway(&self, action: &Action<'_>) -> Result<Option<Since>, Status> {
        let place = Place::Cluster(self.cluster);
        if self.authoriser().administers(place) {
            return Ok(Some(Since::Always));
        }
        if let Some(account) = &self.user.account {
            return self.through_bindings(account, action).await;
        }
        // Such a user is a caller of a test control plane, or is played by an administrator, and has no past of their own.
        if self.user.is_judged_by_rbac() {
            return Ok(self.authoriser().allows(place, action).await?.then_some(Since::Always));
        }
        self.through_grants(action).await
    }

    /// A record is made with the gateway's credential, so it must not show what a cluster's own RBAC keeps from a caller.
    async fn cluster_allows(&self, action: &Action<'_>) -> Result<bool, Status> {
        let driver = &self.cluster.driver;
        let Action::Resource(asked) = action else { return Ok(true) };
        if driver.capabilities().authoriser_for(self.user) != OwnAuthoriser::ChecksCaller {
            return Ok(true);
        }
        let Target { group, plural, namespace, name, subresource, .. } = &*asked.target;
        let attributes = json!({
            "verb": asked.verb, "group": group, "resource": plural, "subresource": subresource, "namespace": namespace, "name": name,
        });
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let answer =
            json::outcome(driver.call_as(self.user, Method::POST, path, Some(&review)).await?).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    fn authoriser(&self) -> Authoriser<'_> {
        Authoriser::on_latest(self.records, self.user)
    }

    /// `None` if no grant allows the action now.
    async fn through_grants(&self, action: &Action<'_>) -> Result<Option<Since>, Status> {
        let mut starts = Vec::new();
        for grant in self.records.grant_objects(self.user, self.cluster) {
            if !self.gives(&grant.spec, action) {
                continue;
            }
            let mut start = self.granted_since(grant, action).await?;
            if let Role::Custom(role) = &grant.spec.role {
                start = start.max(self.role_allows_since(role, action).await?);
            }
            if let Some(fleet) = &grant.spec.fleet {
                start = start.max(self.in_fleet_since(fleet).await?);
            }
            if let Some(group) = &grant.spec.group {
                start = start.max(self.in_group_since(group).await?);
            }
            starts.push(start);
        }
        Ok(starts.into_iter().min())
    }

    /// Whether one grant allows an action by itself.
    fn gives(&self, grant: &GrantSpec, action: &Action) -> bool {
        let mut rights = Rights::default();
        rights.add(&roles::DISCOVERY);
        if rights.allows(action) {
            return true;
        }
        roles::add_role(&mut rights, grant, self.records);
        grant.covers(roles::grant_namespace(action)) && rights.decide(action) != Verdict::Denied
    }

    /// Since when a grant has allowed its present subject this action.
    async fn granted_since(&self, grant: &Grant, action: &Action<'_>) -> Result<Since, Status> {
        let name = &grant.metadata.name;
        let gives_it = |version: &Value| {
            GrantSpec::deserialize(&version["spec"]).is_ok_and(|earlier| {
                // Only the present AccessRole's past is followed. A grant that has been extended may have lapsed first.
                let has_known_role =
                    earlier.role == grant.spec.role || !matches!(earlier.role, Role::Custom(_));
                earlier.subject() == grant.spec.subject()
                    && earlier.target() == grant.spec.target()
                    && has_known_role
                    && earlier.end() > Timestamp::now()
                    && self.gives(&earlier, action)
            })
        };
        self.record_passes_since(GRANTS, name, format!("{name} gives {action:?}"), &gives_it).await
    }

    /// Since when an AccessRole has allowed this action.
    async fn role_allows_since(&self, name: &str, action: &Action<'_>) -> Result<Since, Status> {
        let allows_it = |version: &Value| {
            AccessRoleSpec::deserialize(&version["spec"]).is_ok_and(|earlier| {
                let mut rights = Rights::default();
                rights.add_stored(earlier.rules.into_iter().map(Rule::Policy).collect());
                rights.allows(action)
            })
        };
        self.record_passes_since(ACCESS_ROLES, name, format!("the role {name} allows {action:?}"), &allows_it)
            .await
    }

    /// Since when the cluster has been a member of a fleet.
    async fn in_fleet_since(&self, fleet: &str) -> Result<Since, Status> {
        let selector = |version: &Value| LabelSelector::from_json(&version["spec"]["selector"]).ok();
        let id = &self.cluster.id.name;

        // While the fleet has selected every cluster, this one's labels have not mattered.
        let selects_all = |version: &Value| selector(version).is_some_and(|selector| selector.is_empty());
        let question = format!("{fleet} selects all");
        let whatever_labels = self.record_passes_since(FLEETS, fleet, question, &selects_all).await?;

        // Clusters have no history, so their labels are known only as far back as their last write.
        let selects_it =
            |version: &Value| selector(version).is_some_and(|selector| self.cluster.matches(&selector));
        let question = format!("{fleet} selects the cluster {id}");
        let selected = self.record_passes_since(FLEETS, fleet, question, &selects_it).await?;
        let question = format!("the cluster {id} exists");
        let labelled = self.record_passes_since(CLUSTERS, id, question, &|_| true).await?;

        Ok(whatever_labels.min(selected.max(labelled)))
    }

    /// A group's members are known by their tokens, so a membership is as old as the oldest that is still valid.
    async fn in_group_since(&self, group: &str) -> Result<Since, Status> {
        let Some(token) = self.records.oldest_token(&self.user.name, group) else {
            return Ok(self.signed_in.unwrap_or_else(|| Since::Time(Timestamp::now())));
        };
        self.record_passes_since(TOKENS, token, format!("the token {token} exists"), &|_| true).await
    }

    /// Asks the registry's history since when one of its records has passed a test.
    ///
    /// The answer is cached under `question` until the registry changes, so that text must name all that the test
    /// depends on.
    async fn record_passes_since(
        &self,
        kind: Qualified<'_>,
        name: &str,
        question: String,
        test: ObjectTest<'_>,
    ) -> Result<Since, Status> {
        if let Some(known) = self.records.recall_time(&question) {
            return Ok(known);
        }
        let since = self.registry.history().passes_since(kind, None, name, test).await?;
        self.records.remember_time(question, since);
        Ok(since)
    }

    /// `None` if no binding allows the action now.
    async fn through_bindings(
        &self,
        account: &Account,
        action: &Action<'_>,
    ) -> Result<Option<Since>, Status> {
        let Some(objects) = self.authoriser().objects_of_own_cluster(account, self.cluster).await? else {
            return Ok(None);
        };
        let mut collections = vec![(in_rbac("clusterrolebindings"), None)];
        if let Some(namespace) = action.binding_namespace() {
            collections.push((in_rbac("rolebindings"), Some(namespace)));
        }

        let mut starts = Vec::new();
        for (bindings, namespace) in collections {
            for binding in objects.list(bindings.group, bindings.name, namespace) {
                let (roles, role_namespace) = if binding["roleRef"]["kind"] == "Role" {
                    (in_rbac("roles"), namespace)
                } else {
                    (in_rbac("clusterroles"), None)
                };
                let role_name = binding.str_at(&["roleRef", "name"]);
                let Some(role) = objects.get(roles.group, roles.name, role_namespace, role_name) else {
                    continue;
                };

                // Ask the usual rules what this one binding and its role allow by themselves.
                let allows = |binding: &Value, role: &Value| {
                    let pair = BoundRole {
                        plural: bindings.name,
                        binding: binding.to_string(),
                        role: role.to_string(),
                    };
                    Rights::bound_to(&pair, self.user, action.binding_namespace()).allows(action)
                };
                if !allows(&binding, &role) {
                    continue;
                }

                // Follow each of the two back in time, for as long as it allowed the action beside the other.
                let binds = |version: &Value| allows(version, &role);
                let bound = self.history.passes_since(bindings, namespace, binding.name(), &binds).await?;
                let permits = |version: &Value| allows(&binding, version);
                let permitted = self.history.passes_since(roles, role_namespace, role_name, &permits).await?;
                starts.push(bound.max(permitted));
            }
        }
        let Some(earliest) = starts.into_iter().min() else { return Ok(None) };

        // A binding may be older than the account that it names.
        let accounts = Qualified { group: "", name: "serviceaccounts" };
        let is_it = |version: &Value| version.uid() == account.uid;
        let created =
            self.history.passes_since(accounts, Some(&account.namespace), &account.name, &is_it).await?;

        // One of the objects may have been changed or deleted since it was read above.
        match earliest.max(created) {
            Since::Never => Ok(None),
            since => Ok(Some(since)),
        }
    }
}

/// The refusal of a request for the history of a cluster that keeps none.
pub(crate) fn no_history(cluster: &Cluster) -> Status {
    let id = &cluster.id.name;
    let message = format!(
        "cluster {id:?} keeps no history; an administrator can begin one with: bcs-client cluster update {id} --record"
    );
    Status::new(Reason::NotFound, message).because("NoHistory", "", id)
}

fn in_rbac(plural: &'static str) -> Qualified<'static> {
    Qualified { group: rbac::GROUP, name: plural }
}

/// Refuses a request that starts at a revision from before the caller was allowed it. The refusal is the one for a
/// compacted revision, so a client lists again.
pub(crate) async fn check_revision(
    registry: &Registry,
    cluster: &Cluster,
    user: &User,
    api: &ApiRequest,
    revision: Revision,
) -> Result<(), Status> {
    // A recorded cluster answers such requests itself, and its revisions are not those of its record.
    let Some(history) = cluster.driver.history().filter(|history| history.recorded.is_none()) else {
        return Ok(());
    };

    // An operator's roles are nearly always older than its watch, and that can be told from memory without a query.
    if let Some(account) = &user.account
        && let Some(storage) = cluster.driver.storage()
    {
        let objects = storage.objects(Freshness::Cached).await?;
        let unchanged = objects.unchanged_since(revision);
        let action = Action::of(api);
        let existed =
            unchanged.json("", "serviceaccounts", Some(&account.namespace), &account.name).is_some();
        if existed && Rights::bound_to(&unchanged, user, action.binding_namespace()).allows(&action) {
            return Ok(());
        }
    }

    // An OIDC token is renewed every few minutes, and its holder's watches must resume across that.
    let signed_in = Some(Since::Always);
    let records = registry.records()?;
    let access = PastAccess { registry, records: &records, cluster, history, user, signed_in };
    if history.may_serve_since(revision, access.allowed_since(api).await?).await? {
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
    if !matches!(api.verb, Verb::List | Verb::Watch | Verb::DeleteCollection) {
        return None;
    }
    if api.query.text("resourceVersion").is_empty() && api.query.text("continue").is_empty() {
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

/// A cluster that holds nothing but one binding and the role that it names, as JSON.
struct BoundRole {
    /// `rolebindings` or `clusterrolebindings`.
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
