//! The registry at one revision. Each record is parsed when it is first needed and then cached, so a
//! request parses nothing, and a change costs the same with ten clusters as with ten thousand.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use bcs_mesos::Objects;
use bcs_model::gateway::{
    AccessRoleSpec, CLUSTERS, ClusterSpec, ClusterStatus, Delegation, DelegationSpec, DriverKind, FleetSpec,
    Grant, GrantSpec, GrantTarget, Metadata, Object, Spec, Subject, Token, TokenSpec,
};
use bcs_model::json::ValueExt;
use bcs_model::rbac::{Rule, Stored};
use bcs_model::selector::LabelSelector;
use bcs_model::status::Status;
use bcs_model::user::User;
use bcs_store::ClusterId;
use jiff::Timestamp;
use parking_lot::RwLock;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Cluster;
use crate::drivers::{Drivers, Since};

/// Callers choose the namespaces that are asked about, so the cache of answers needs a bound.
const MAX_REMEMBERED_TIMES: usize = 10_000;
const MAX_CACHE_KEY_BYTES: usize = 1024;

pub(crate) struct Records {
    objects: Objects,
    drivers: Arc<Drivers>,
    clusters: Cache<Cluster>,
    tokens: Cache<Token>,
    delegations: Cache<Delegation>,
    /// The ids of each fleet's clusters.
    members: Cache<Vec<String>>,
    /// The id of each cluster, by its uid.
    ids: OnceLock<HashMap<String, String>>,
    remote: OnceLock<Vec<RemoteCluster>>,
    /// The forks that expire, each with that time.
    expiring: OnceLock<Vec<(ClusterId, Timestamp)>>,
    policy: OnceLock<Policy>,
    /// The name of the oldest valid token, by user and group.
    oldest_tokens: OnceLock<HashMap<(String, String), String>>,
    /// Answers from the registry's history, under keys that their askers choose.
    times: RwLock<HashMap<String, Since>>,
}

/// What the checks of a cluster with an API server of its own go by.
#[derive(Clone)]
pub(crate) struct RemoteCluster {
    pub(crate) id: ClusterId,
    pub(super) generation: i64,
    pub(crate) has_agents: bool,
    pub(super) is_recorded: bool,
    /// As it is stored.
    pub(super) status: ClusterStatus,
}

/// Every grant by its subject, with the fleets and the roles that grants may name.
#[derive(Default)]
struct Policy {
    of_users: HashMap<String, Vec<Grant>>,
    of_groups: HashMap<String, Vec<Grant>>,
    fleets: HashMap<String, LabelSelector>,
    roles: HashMap<String, Arc<[Rule]>>,
}

impl Records {
    pub(super) fn new(objects: Objects, drivers: Arc<Drivers>) -> Self {
        Self {
            objects,
            drivers,
            clusters: Cache::new(),
            tokens: Cache::new(),
            delegations: Cache::new(),
            members: Cache::new(),
            ids: OnceLock::new(),
            remote: OnceLock::new(),
            expiring: OnceLock::new(),
            policy: OnceLock::new(),
            oldest_tokens: OnceLock::new(),
            times: RwLock::default(),
        }
    }

    pub(crate) fn revision(&self) -> u64 {
        self.objects.revision()
    }

    /// The cluster with this id, which must be in lower case. It is an error if its settings cannot be used.
    pub(crate) fn cluster(&self, id: &str) -> Result<Option<Arc<Cluster>>, Status> {
        if let Some(cluster) = self.clusters.get(id) {
            return Ok(Some(cluster));
        }
        let Some(object) = self.get::<ClusterSpec>(id) else { return Ok(None) };
        Ok(Some(self.clusters.insert(id, Cluster::new(object, &self.drivers)?)))
    }

    /// The id of the cluster with this uid.
    pub(crate) fn cluster_id(&self, uid: &str) -> Option<&str> {
        let read = || {
            self.list_json::<ClusterSpec>()
                .iter()
                .map(|cluster| (cluster.uid().into(), cluster.name().into()))
                .collect()
        };
        self.ids.get_or_init(read).get(uid).map(String::as_str)
    }

    pub(crate) fn cluster_spec(&self, id: &str) -> Option<ClusterSpec> {
        Some(self.get::<ClusterSpec>(id)?.spec)
    }

    /// The clusters that have an API server of their own.
    pub(crate) fn remote_clusters(&self) -> &[RemoteCluster] {
        #[derive(Deserialize)]
        struct Record {
            metadata: Metadata,
            spec: ClusterSpec,
            #[serde(default)]
            status: Value,
        }
        let read = |json| {
            let Record { metadata, spec, status } = serde_json::from_slice(json).ok()?;
            Some(RemoteCluster {
                has_agents: spec.endpoint()?.agent,
                is_recorded: spec.record.is_some(),
                id: ClusterId { uid: metadata.uid, name: metadata.name },
                generation: metadata.generation,
                status: ClusterStatus::deserialize(status).unwrap_or_default(),
            })
        };
        let all = || self.objects.all_json(CLUSTERS.group, CLUSTERS.name, None);
        self.remote.get_or_init(|| all().into_iter().filter_map(read).collect())
    }

    /// The forks that expire, each with that time.
    pub(super) fn expiring_forks(&self) -> &[(ClusterId, Timestamp)] {
        let read = |json: &[u8]| {
            let Object { metadata, spec } = serde_json::from_slice::<Object<ClusterSpec>>(json).ok()?;
            Some((ClusterId { uid: metadata.uid, name: metadata.name }, spec.fork?.expires?))
        };
        let all = || self.objects.all_json(CLUSTERS.group, CLUSTERS.name, None);
        self.expiring.get_or_init(|| all().into_iter().filter_map(read).collect())
    }

    /// The ids of the clusters whose objects the gateway stores.
    pub(crate) fn stored_cluster_ids(&self) -> Vec<String> {
        let mut clusters = self.list_json::<ClusterSpec>();
        clusters.retain(|cluster| {
            DriverKind::deserialize(&cluster["spec"]["driver"]).is_ok_and(|driver| !driver.is_remote())
        });
        clusters.iter().map(|cluster| cluster.name().to_owned()).collect()
    }

    /// Whether it is certain that no record is this cluster's: its name has none, or has that of another cluster.
    /// A record that cannot be read may be this cluster's.
    pub(super) fn is_unregistered(&self, id: &ClusterId) -> bool {
        let Some(bytes) = self.objects.json(CLUSTERS.group, CLUSTERS.name, None, &id.name) else {
            return true;
        };
        let record = serde_json::from_slice::<Object<IgnoredAny>>(bytes);
        record.is_ok_and(|Object { metadata: Metadata { uid, .. }, .. }| uid != id.uid)
    }

    /// The ids of a fleet's clusters, in order. `None` means that there is no such fleet.
    pub(crate) fn members(&self, fleet: &str) -> Option<Arc<Vec<String>>> {
        if let Some(members) = self.members.get(fleet) {
            return Some(members);
        }
        let selector = self.policy().fleets.get(fleet)?;
        let mut clusters = self.list_json::<ClusterSpec>();
        let is_in_no_fleet = |cluster: &Value| {
            let has_labels =
                cluster["metadata"]["labels"].as_object().is_some_and(|labels| !labels.is_empty());
            cluster.at(&["spec", "fork"]).is_some() && !has_labels
        };
        clusters.retain(|cluster| selector.matches_object(cluster) && !is_in_no_fleet(cluster));
        Some(self.members.insert(fleet, clusters.iter().map(|cluster| cluster.name().to_owned()).collect()))
    }

    pub(crate) fn token(&self, name: &str) -> Option<Arc<Token>> {
        self.cached::<TokenSpec>(&self.tokens, name)
    }

    pub(crate) fn delegation(&self, name: &str) -> Option<Arc<Delegation>> {
        self.cached::<DelegationSpec>(&self.delegations, name)
    }

    pub(super) fn objects(&self) -> &Objects {
        &self.objects
    }

    /// What a user's grants on a cluster give: see [`Self::grant_objects`].
    pub(crate) fn grants<'a>(
        &'a self,
        user: &'a User,
        cluster: &'a Cluster,
    ) -> impl Iterator<Item = &'a GrantSpec> {
        self.grant_objects(user, cluster).map(|grant| &grant.spec)
    }

    /// The grants that a user holds on a cluster, in their own name or through a group.
    pub(crate) fn grant_objects<'a>(
        &'a self,
        user: &'a User,
        cluster: &'a Cluster,
    ) -> impl Iterator<Item = &'a Grant> {
        self.all_grants(user).filter(|grant| self.policy().applies_to(&grant.spec, cluster))
    }

    /// The grants that a user holds anywhere, and that have not expired.
    pub(crate) fn all_grants<'a>(&'a self, user: &'a User) -> impl Iterator<Item = &'a Grant> {
        let policy = self.policy();
        let own = policy.of_users.get(&user.name).into_iter().flatten();
        let through_groups = user.groups.iter().filter_map(|group| policy.of_groups.get(group)).flatten();
        // A service account holds no grant, because its name and groups are the same in every cluster.
        own.chain(through_groups).filter(|grant| {
            !user.is_judged_by_rbac() && grant.spec.expires.is_none_or(|expires| expires > Timestamp::now())
        })
    }

    /// The rules of the AccessRole with this name.
    pub(crate) fn access_role(&self, name: &str) -> Option<&Arc<[Rule]>> {
        self.policy().roles.get(name)
    }

    /// Whether a valid token is for this user, or puts somebody in this group.
    pub(crate) fn has_token_for(&self, subject: Subject) -> bool {
        let now = Timestamp::now();
        let mut valid =
            self.list::<TokenSpec>().into_iter().filter(|token| !token.spec.agent && token.expires() > now);
        valid.any(|token| match subject {
            Subject::User(name) => token.spec.user == name,
            Subject::Group(name) => token.spec.groups.iter().any(|group| group == name),
        })
    }

    /// The name of the oldest valid token that puts a user in a group.
    pub(crate) fn oldest_token(&self, user: &str, group: &str) -> Option<&str> {
        let oldest = self.oldest_tokens.get_or_init(|| self.read_oldest_tokens());
        oldest.get(&(user.to_owned(), group.to_owned())).map(String::as_str)
    }

    /// What [`Self::remember_time`] was given for this key, if it is still cached.
    pub(crate) fn recall_time(&self, cache_key: &str) -> Option<Since> {
        self.times.read().get(cache_key).copied()
    }

    /// Caches an answer from the registry's history, which holds until any record changes.
    pub(crate) fn remember_time(&self, cache_key: String, time: Since) {
        let mut times = self.times.write();
        if times.len() >= MAX_REMEMBERED_TIMES {
            times.clear();
        }
        if cache_key.len() <= MAX_CACHE_KEY_BYTES {
            times.insert(cache_key, time);
        }
    }

    /// Whether there is a record of this name, readable or not.
    pub(super) fn contains<S: Spec>(&self, name: &str) -> bool {
        self.objects.json(S::RESOURCE.group, S::RESOURCE.name, None, name).is_some()
    }

    /// One record as it is stored, for a write that must keep all of it.
    pub(super) fn get_json<S: Spec>(&self, name: &str) -> Option<Value> {
        self.objects.get(S::RESOURCE.group, S::RESOURCE.name, None, name)
    }

    /// A kind's readable records, parsed anew.
    pub(super) fn list<S: Spec>(&self) -> Vec<Object<S>> {
        self.list_json::<S>().into_iter().filter_map(parse).collect()
    }

    fn list_json<S: Spec>(&self) -> Vec<Value> {
        self.objects.list(S::RESOURCE.group, S::RESOURCE.name, None)
    }

    pub(super) fn get<S: Spec>(&self, name: &str) -> Option<Object<S>> {
        parse(self.get_json::<S>(name)?)
    }

    fn cached<S: Spec>(&self, cache: &Cache<Object<S>>, name: &str) -> Option<Arc<Object<S>>> {
        if let Some(record) = cache.get(name) {
            return Some(record);
        }
        Some(cache.insert(name, self.get(name)?))
    }

    fn policy(&self) -> &Policy {
        self.policy.get_or_init(|| self.read_policy())
    }

    fn read_policy(&self) -> Policy {
        let mut policy = Policy::default();
        for grant in self.list::<GrantSpec>() {
            let held = match grant.spec.subject() {
                Some(Subject::User(name)) => policy.of_users.entry(name.to_owned()),
                Some(Subject::Group(name)) => policy.of_groups.entry(name.to_owned()),
                None => continue,
            };
            held.or_default().push(grant);
        }
        for fleet in self.list::<FleetSpec>() {
            if let Ok(selector) = fleet.spec.selector.compile() {
                policy.fleets.insert(fleet.metadata.name, selector);
            }
        }
        for role in self.list::<AccessRoleSpec>() {
            policy.roles.insert(role.metadata.name, role.spec.rules.into_iter().map(Rule::Policy).collect());
        }
        policy
    }

    fn read_oldest_tokens(&self) -> HashMap<(String, String), String> {
        let now = Timestamp::now();
        let mut tokens = self.list::<TokenSpec>();
        tokens.retain(|token| token.expires() > now);
        tokens.sort_by_key(|token| token.metadata.creation_timestamp);
        let mut oldest = HashMap::new();
        for Token { metadata, spec } in tokens {
            for group in spec.groups {
                oldest.entry((spec.user.clone(), group)).or_insert_with(|| metadata.name.clone());
            }
        }
        oldest
    }
}

impl Policy {
    fn applies_to(&self, grant: &GrantSpec, cluster: &Cluster) -> bool {
        match grant.target() {
            Some(GrantTarget::Cluster(id)) => id.eq_ignore_ascii_case(&cluster.id.name),
            Some(GrantTarget::Fleet(name)) => {
                self.fleets.get(name).is_some_and(|selector| cluster.matches(selector))
            }
            None => false,
        }
    }
}

/// Parsed records, by name.
struct Cache<T>(RwLock<HashMap<String, Arc<T>>>);

impl<T> Cache<T> {
    fn new() -> Self {
        Self(RwLock::default())
    }

    fn get(&self, name: &str) -> Option<Arc<T>> {
        self.0.read().get(name).cloned()
    }

    /// If another request has inserted the record meanwhile, both go on with that one.
    fn insert(&self, name: &str, record: T) -> Arc<T> {
        self.0.write().entry(name.to_owned()).or_insert_with(|| Arc::new(record)).clone()
    }
}

/// A record that this version cannot read, such as one written by a later version, grants nothing.
fn parse<S: Spec>(object: Value) -> Option<Object<S>> {
    let parsed = Object::deserialize(&object).ok();
    if parsed.is_none() {
        // The parser's own message is left out, because it might quote a credential.
        tracing::error!(kind = S::KIND, name = object.name(), "ignoring an unreadable record");
    }
    parsed
}
