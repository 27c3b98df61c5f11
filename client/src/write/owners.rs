//! Which owners exist in the cluster that is written to, and the order of writing that follows from it.
//!
//! An object that is created anew gets a new uid, and the garbage collector deletes whatever names an old one. So
//! owners are written before their dependents, and no reference is ever written to an owner that is not there.
//! Kubernetes also deletes a token Secret whose ServiceAccount is missing, so that account is treated as an owner.

use std::collections::{HashMap, HashSet};

use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::api::Api;
use crate::error::{Error, found};
use crate::text::non_empty;
use bcs_model::object::{Identity, OWNERS, token_secret};

const CONCURRENT_LOOKUPS: usize = 32;

/// What is known about one owner in the cluster.
pub(super) enum OwnerState {
    /// It is among the objects to write, and has not been written yet.
    Pending,
    /// It exists.
    Present { uid: String },
    /// It is not there, and will not be. References to it are dropped.
    Missing,
    /// It could not be read or written. Its dependents are refused, so that a later run can write them whole.
    Unusable { why: String },
}

/// The state of every owner that a list of objects names.
pub(crate) struct Owners {
    /// The objects in the list, any of which may be an owner.
    listed: HashMap<Identity, OwnerState>,
    /// The owners that are not in the list, each under its dependent's namespace.
    others: HashMap<Identity, OwnerState>,
}

/// An object's owner references, without those to missing owners.
#[derive(Default)]
pub(crate) struct References {
    /// The references to owners that exist, with their uids in this cluster. Only these may be written.
    pub present: Vec<Value>,
    /// The same, and also the references to owners that are yet to be written.
    pub all: Vec<Value>,
}

impl References {
    pub(crate) fn has_pending(&self) -> bool {
        self.all.len() > self.present.len()
    }
}

/// An object that has not been put in a wave yet.
struct Unscheduled<'a, Rank> {
    position: usize,
    identity: Identity,
    rank: Rank,
    /// Its owners that are in the list too.
    owners: Vec<&'a Identity>,
}

/// References to all that must exist for the cluster to keep an object: its owners, and a token Secret's account.
pub(crate) fn dependencies(object: &Value) -> Vec<Value> {
    let mut references = object.items_at(OWNERS).to_vec();
    if let Some(account) = token_secret::account(object) {
        references.push(account);
    }
    references
}

impl Owners {
    /// Looks in the cluster for the owners that are not among the `objects` themselves. With `force`, the uid in a
    /// reference is trusted if the caller may not read the owner.
    pub(crate) async fn look_up(api: &Api, objects: &[Value], force: bool) -> Result<Self, Error> {
        let listed = objects.iter().map(|object| (Identity::of(object), OwnerState::Pending)).collect();
        let mut owners = Self { listed, others: HashMap::new() };

        // Each owner is looked up once, for the first object that names it.
        let mut others = HashMap::new();
        for object in objects {
            for reference in dependencies(object) {
                if owners.find_listed(&reference, object.namespace()).is_none() {
                    let owner = Identity::of_owner(&reference).in_namespace(object.namespace());
                    others.entry(owner).or_insert((reference, object));
                }
            }
        }
        let look_up = async |(owner, (reference, dependent)): (Identity, (Value, &Value))| {
            let state = state_in_cluster(api, &reference, dependent, force).await?;
            Ok::<_, Error>((owner, state))
        };
        owners.others =
            stream::iter(others).map(look_up).buffer_unordered(CONCURRENT_LOOKUPS).try_collect().await?;
        Ok(owners)
    }

    /// Finds an owner in the list. A reference does not say whether its owner is in the dependent's namespace or is
    /// cluster-scoped, so both are tried.
    fn find_listed(&self, reference: &Value, namespace: &str) -> Option<(&Identity, &OwnerState)> {
        let owner = Identity::of_owner(reference);
        let namespaced = owner.clone().in_namespace(namespace);
        self.listed.get_key_value(&namespaced).or_else(|| self.listed.get_key_value(&owner))
    }

    fn state_of(&self, reference: &Value, namespace: &str) -> &OwnerState {
        if let Some((_, state)) = self.find_listed(reference, namespace) {
            return state;
        }
        self.others
            .get(&Identity::of_owner(reference).in_namespace(namespace))
            .unwrap_or(&OwnerState::Missing)
    }

    /// Sorts the objects' positions into waves, which are to be written one after another.
    ///
    /// A wave has the objects of the lowest `rank` among those whose owners are all in earlier waves. The objects that
    /// are on a cycle of owners, or depend on one, form the last wave.
    pub(crate) fn waves<Rank: Copy + Ord>(
        &self,
        objects: &[Value],
        rank: impl Fn(&Value) -> Rank,
    ) -> Vec<Vec<usize>> {
        let mut remaining = Vec::new();
        for (position, object) in objects.iter().enumerate() {
            let identity = Identity::of(object);
            // Any other object may need a definition or a namespace, so those two never wait for their owners.
            let mut owners = Vec::new();
            if !identity.is_definition_or_namespace() {
                for reference in dependencies(object) {
                    if let Some((owner, _)) = self.find_listed(&reference, object.namespace()) {
                        owners.push(owner);
                    }
                }
            }
            remaining.push(Unscheduled { position, identity, rank: rank(object), owners });
        }

        let mut waves = Vec::new();
        let mut scheduled = HashSet::new();
        while !remaining.is_empty() {
            let is_ready =
                |object: &Unscheduled<Rank>| object.owners.iter().all(|owner| scheduled.contains(*owner));
            let lowest_rank =
                remaining.iter().filter(|object| is_ready(object)).map(|object| object.rank).min();
            let wave = match lowest_rank {
                Some(rank) => {
                    remaining.extract_if(.., |object| object.rank == rank && is_ready(object)).collect()
                }
                // No object is ready, so what remains is on a cycle or depends on one.
                None => std::mem::take(&mut remaining),
            };
            waves.push(wave.iter().map(|object| object.position).collect());
            scheduled.extend(wave.into_iter().map(|object| object.identity));
        }
        waves
    }

    /// Records how the write of an object in the list went.
    pub(super) fn record(&mut self, object: &Value, state: OwnerState) {
        self.listed.insert(Identity::of(object), state);
    }

    /// An object's owner references as they stand now. It fails if one of the owners is unusable.
    pub(crate) fn references(&self, object: &Value) -> Result<References, Error> {
        let mut references = References::default();
        for reference in object.items_at(OWNERS) {
            let mut reference = reference.clone();
            match self.state_of(&reference, object.namespace()) {
                OwnerState::Missing => continue,
                OwnerState::Pending => {}
                OwnerState::Present { uid } => {
                    reference.set_at(&["uid"], uid.as_str());
                    references.present.push(reference.clone());
                }
                OwnerState::Unusable { why } => {
                    let message = format!("it needs its owner {}: {why}", Identity::of_owner(&reference));
                    return Err(Status::new(Reason::Conflict, message).into());
                }
            }
            references.all.push(reference);
        }
        Ok(references)
    }

    /// The uid of a token Secret's account, or `None` for any other object. It fails if the account is not there.
    pub(crate) fn account_uid(&self, object: &Value) -> Result<Option<&str>, Error> {
        let Some(account) = token_secret::account(object) else { return Ok(None) };
        let why = match self.state_of(&account, object.namespace()) {
            OwnerState::Present { uid } => return Ok(Some(uid)),
            OwnerState::Pending | OwnerState::Missing => {
                "Kubernetes deletes a token without one, so create it first"
            }
            OwnerState::Unusable { why } => why,
        };
        let message = format!("it needs its {}: {why}", Identity::of_owner(&account));
        Err(Status::new(Reason::Conflict, message).into())
    }

    /// Notes that an object of the list will exist by the time of the next write. The uid is empty if it is new, and the
    /// changeset then fills it in.
    pub(crate) fn expect(&mut self, object: &Value, uid: &str) {
        self.record(object, OwnerState::Present { uid: uid.to_owned() });
    }

    /// Whether a cluster refused a Pod only for lacking a ServiceAccount or a class that is in the list too. A dry run
    /// then says nothing about the real one.
    pub(crate) fn is_refused_for_unwritten_prerequisite(
        &self,
        pod: &Value,
        namespace: &str,
        refusal: &Error,
    ) -> bool {
        // Each is a type, the field that names its object, and the words of the refusal.
        const PREREQUISITES: [(&str, &str, &str, &str); 3] = [
            ("v1", "ServiceAccount", "serviceAccountName", "error looking up service account"),
            ("scheduling.k8s.io/v1", "PriorityClass", "priorityClassName", "no PriorityClass with name"),
            ("node.k8s.io/v1", "RuntimeClass", "runtimeClassName", "pod rejected: RuntimeClass"),
        ];
        let is_cause = |(api_version, kind, field, words): &(&str, &str, &str, &str)| {
            let reference =
                json!({"apiVersion": api_version, "kind": kind, "name": pod.str_at(&["spec", field])});
            refusal.to_string().contains(words) && self.find_listed(&reference, namespace).is_some()
        };
        refusal.is(Reason::Forbidden) && PREREQUISITES.iter().any(is_cause)
    }

    /// The owners that an object names and that are neither in the cluster nor in the list.
    pub(crate) fn missing_owners_of(&self, object: &Value) -> Vec<Identity> {
        let is_missing =
            |reference: &&Value| matches!(self.state_of(reference, object.namespace()), OwnerState::Missing);
        object.items_at(OWNERS).iter().filter(is_missing).map(Identity::of_owner).collect()
    }
}

/// Asks the cluster about the owner that `dependent` names by `reference`.
async fn state_in_cluster(
    api: &Api,
    reference: &Value,
    dependent: &Value,
    force: bool,
) -> Result<OwnerState, Error> {
    let error = match live_uid(api, reference, dependent.namespace()).await {
        Ok(Some(uid)) => return Ok(OwnerState::Present { uid }),
        Ok(None) => return Ok(OwnerState::Missing),
        Err(error) if error.is_fatal() => return Err(error),
        Err(error) => error,
    };
    if !error.is(Reason::Forbidden) {
        return Ok(OwnerState::Unusable { why: error.to_string() });
    }

    // The caller may not read the owner, but there are two other ways to its uid.
    if let Some(uid) = uid_in_stored_dependent(api, reference, dependent).await {
        return Ok(OwnerState::Present { uid });
    }
    if force {
        return Ok(OwnerState::Present { uid: reference.str_at(&["uid"]).to_owned() });
    }
    Ok(OwnerState::Unusable { why: format!("{error}; if you know the reference to be right, give --force") })
}

/// The owner's uid, if it exists. One that is being deleted would take a new dependent with it, so it does not count.
async fn live_uid(api: &Api, reference: &Value, namespace: &str) -> Result<Option<String>, Error> {
    let kind = match api.kind_at_any_version(reference).await {
        Err(Error::UnknownType { .. }) => return Ok(None),
        kind => kind?,
    };
    match found(api.objects(&kind, non_empty(namespace)).get(reference.str_at(&["name"])).await)? {
        Some(live) if !live.is_terminating() => Ok(Some(live.uid().to_owned())),
        _ => Ok(None),
    }
}

/// The uid by which the dependent names this owner, if the dependent is stored already.
async fn uid_in_stored_dependent(api: &Api, reference: &Value, dependent: &Value) -> Option<String> {
    let kind = api.kind_of(dependent).await.ok()?;
    let live = api.objects(&kind, Some(dependent.namespace())).get(dependent.name()).await.ok()?;
    let owner = Identity::of_owner(reference);
    let stored = live.items_at(OWNERS).iter().find(|stored| Identity::of_owner(stored) == owner)?;
    Some(stored.str_at(&["uid"]).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_come_first_then_owners_and_last_what_depends_on_a_cycle() {
        let object = |kind: &str, name: &str, owners: &[&str]| {
            let owners = owners.iter().map(|name| json!({"apiVersion": "v1", "kind": "Pod", "name": name}));
            let metadata = json!({"name": name, "ownerReferences": Value::from_iter(owners)});
            json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})
        };
        let objects = [
            object("Pod", "below", &["yin", "root"]),
            object("Pod", "leaf", &["branch", "root"]),
            object("Pod", "yin", &["yang"]),
            object("Pod", "yang", &["yin"]),
            object("Pod", "branch", &["root"]),
            object("Pod", "root", &["elsewhere"]),
            object("Namespace", "home", &["leaf"]),
        ];
        let listed = objects.iter().map(|object| (Identity::of(object), OwnerState::Pending)).collect();
        let waves =
            Owners { listed, others: HashMap::new() }.waves(&objects, |object| object["kind"] != "Namespace");
        let names = waves
            .iter()
            .map(|wave| Vec::from_iter(wave.iter().map(|&position| objects[position].name())).join(" "));
        assert_eq!(Vec::from_iter(names), ["home", "root", "branch", "leaf", "below yin yang"]);
    }
}
