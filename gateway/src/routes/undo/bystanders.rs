//! Keeps a plan from deleting objects that are to stay, along with their definition, their namespace or their owners.

use std::collections::{BTreeSet, HashMap, HashSet};

use bcs_mesos::{Key, too_busy};
use bcs_model::json::ValueExt;
use bcs_model::object::system::is_system_object;
use bcs_model::object::{Identity, OWNERS};
use bcs_model::request::Target;
use bcs_model::status::Status;
use bcs_model::text::a_few;
use jiff::Timestamp;
use serde_json::Value;

use super::plan::{Plan, Problem, Step, Undo};
use crate::access::Sight;
use crate::drivers::{Pages, StoredKinds};
use crate::protocol::json;

/// An object that a removal may take with it.
struct Bystander {
    target: Target,
    identity: Identity,
    uid: String,
    owners: Vec<String>,
    /// The uids of its namespace and its definition, if the plan removes those.
    holders: Vec<String>,
    /// Whether anybody would miss it.
    matters: bool,
}

/// The objects that a plan removes.
#[derive(Default)]
struct Removed {
    uids: HashSet<String>,
    /// The uids of the namespaces among them, by name.
    namespaces: HashMap<String, String>,
    /// The same for definitions.
    definitions: HashMap<String, String>,
    /// The namespaces in which their dependents can be. `None` stands for all.
    reach: BTreeSet<Option<String>>,
}

/// Does as the garbage collector would, and returns the uids of all that would go: an object goes with a holder, or once
/// all its owners have gone.
fn all_that_goes<'a>(removed: &'a Removed, bystanders: &'a [Bystander]) -> HashSet<&'a str> {
    let mut dependents = HashMap::<&str, Vec<usize>>::new();
    for (index, bystander) in bystanders.iter().enumerate() {
        for owner in &bystander.owners {
            dependents.entry(owner).or_default().push(index);
        }
    }
    let mut owners_left = Vec::from_iter(bystanders.iter().map(|bystander| bystander.owners.len()));
    let held =
        bystanders.iter().filter(|bystander| !bystander.holders.is_empty()).map(|bystander| &bystander.uid);
    let mut next = Vec::from_iter(removed.uids.iter().chain(held).map(String::as_str));
    let mut going = HashSet::new();
    while let Some(uid) = next.pop() {
        if going.insert(uid) {
            for &index in dependents.get(uid).into_iter().flatten() {
                owners_left[index] -= 1;
                if owners_left[index] == 0 {
                    next.push(&bystanders[index].uid);
                }
            }
        }
    }
    going
}

/// The objects that must stay so that no bystander that matters goes, by uid, each with those that need it.
fn needed_by<'a>(removed: &'a Removed, bystanders: &'a [Bystander]) -> HashMap<&'a str, Vec<&'a Bystander>> {
    let going = all_that_goes(removed, bystanders);
    let by_uid =
        HashMap::<_, _>::from_iter(bystanders.iter().map(|bystander| (bystander.uid.as_str(), bystander)));
    let endangered =
        bystanders.iter().filter(|bystander| bystander.matters && going.contains(bystander.uid.as_str()));

    // Each entry is an object that must stay, and the bystander for whose sake it must.
    let mut next = Vec::from_iter(endangered.map(|bystander| (bystander, bystander)));
    let mut needed = HashMap::<&str, Vec<&Bystander>>::new();
    while let Some((staying, reason)) = next.pop() {
        let loses_all_owners = staying.owners.iter().all(|owner| going.contains(owner.as_str()));
        let owners = if loses_all_owners { &staying.owners[..] } else { &[] };
        for uid in staying.holders.iter().chain(owners) {
            let reasons = needed.entry(uid).or_default();
            reasons.push(reason);
            if reasons.len() == 1
                && let Some(between) = by_uid.get(uid.as_str()).filter(|between| !between.matters)
            {
                next.push((between, reason));
            }
        }
    }
    needed
}

impl Plan<'_> {
    /// Takes out each removal that would delete an object which is to stay. `left_out` are to stay even with `purge`.
    pub(super) async fn spare_bystanders(&mut self, left_out: &HashSet<Identity>) -> Result<(), Status> {
        let removed = self.removed();
        if removed.uids.is_empty() || (self.options.purge && left_out.is_empty()) {
            return Ok(());
        }
        let mut bystanders = self.bystanders(&removed).await?;
        for bystander in &mut bystanders {
            bystander.matters =
                left_out.contains(&bystander.identity) || (bystander.matters && !self.options.purge);
        }
        bcs_limits::step_aside().await.map_err(too_busy)?;
        let needed = needed_by(&removed, &bystanders);

        let is_needed =
            |step: &mut Step| matches!(step.undo, Undo::Remove(_)) && needed.contains_key(step.uid.as_str());
        for Step { identity, uid, .. } in Vec::from_iter(self.steps.extract_if(.., is_needed)) {
            let others = &needed[uid.as_str()];
            let names = self
                .name_visible(others.iter().map(|other| (&other.target, &other.identity)).collect())
                .await?;
            let why = if others.iter().any(|other| left_out.contains(&other.identity)) {
                format!("deleting {identity} would also delete objects that are left out: {names}")
            } else {
                format!(
                    "deleting {identity} would also delete objects that the changeset did not create: {names}; --purge deletes them too"
                )
            };
            self.problems.push(Problem::conflict(why));
        }
        Ok(())
    }

    fn removed(&self) -> Removed {
        let mut removed = Removed::default();
        for step in self.steps.iter().filter(|step| matches!(step.undo, Undo::Remove(_))) {
            let Identity { namespace, name, .. } = &step.identity;
            removed.uids.insert(step.uid.clone());
            if step.identity.is_namespace() {
                removed.namespaces.insert(name.clone(), step.uid.clone());
                removed.reach.insert(Some(name.clone()));
            } else {
                removed.reach.insert(if namespace.is_empty() { None } else { Some(namespace.clone()) });
            }
            if step.identity.is_definition() {
                removed.definitions.insert(name.clone(), step.uid.clone());
            }
        }
        if removed.reach.contains(&None) {
            removed.reach = BTreeSet::from([None]);
        }
        removed
    }

    /// The objects that are in a removed holder, or that have owners.
    async fn bystanders(&self, removed: &Removed) -> Result<Vec<Bystander>, Status> {
        let planned = HashSet::<_>::from_iter(
            self.steps.iter().filter(|step| matches!(step.undo, Undo::Remove(_))).map(|step| &step.identity),
        );
        let holders_of = |key: Key| {
            let namespace = key.namespace.and_then(|name| removed.namespaces.get(name));
            Vec::from_iter(
                namespace.into_iter().chain(removed.definitions.get(&key.resource().to_string())).cloned(),
            )
        };
        let mut bystanders = Vec::new();
        let mut note = |key: Key, object: &Value| {
            let identity = Identity::of(object);
            let owners =
                Vec::from_iter(object.items_at(OWNERS).iter().map(|owner| owner.str_at(&["uid"]).to_owned()));
            let holders = holders_of(key);
            if !holders.is_empty() || !owners.is_empty() {
                let is_short_lived = matches!(key.plural, "events" | "leases") && identity.is_built_in();
                let matters = !planned.contains(&identity)
                    && !object.is_terminating()
                    && !is_short_lived
                    && !is_system_object(object, Timestamp::now());
                bystanders.push(Bystander {
                    target: key.target(),
                    identity,
                    uid: object.uid().to_owned(),
                    owners,
                    holders,
                    matters,
                });
            }
        };

        let present = self.archive.present().await?;
        for (key, text) in present.all() {
            bcs_limits::pace().await.map_err(too_busy)?;
            let is_in_reach =
                removed.reach.contains(&None) || removed.reach.contains(&key.namespace.map(String::from));
            if is_in_reach
                && (!holders_of(key).is_empty() || memchr::memmem::find(text, b"ownerReferences").is_some())
            {
                json::before_parsing(text).await?;
                note(key, &serde_json::from_slice(text).map_err(json::unreadable)?);
            }
        }

        // A record lacks some kinds, and Secrets above all, so the cluster itself is asked for those.
        let Some(recorded) = &self.rights.access.history.recorded else { return Ok(bystanders) };
        let driver = &*self.context.cluster.driver;
        for kind in StoredKinds::of(driver).await?.kinds {
            if !recorded.leaves_out(&kind) {
                continue;
            }
            for namespace in removed.reach.iter().filter(|namespace| kind.namespaced || namespace.is_none()) {
                let note_listed = |object: Value| {
                    let namespace = object["metadata"]["namespace"].as_str();
                    note(
                        Key {
                            group: &kind.group,
                            plural: &kind.names.plural,
                            namespace,
                            name: object.name(),
                        },
                        &object,
                    );
                };
                Pages::new(driver, &kind, namespace.as_deref()).of_metadata().for_each(note_listed).await?;
            }
        }
        Ok(bystanders)
    }

    /// Names a few of these objects, but none that the caller may not read.
    pub(super) async fn name_visible(
        &mut self,
        objects: Vec<(&Target, &Identity)>,
    ) -> Result<String, Status> {
        let mut names = Vec::new();
        let mut has_hidden = false;
        for (target, identity) in objects {
            let Target { group, plural, namespace, .. } = target;
            let key = Key { group, plural, namespace: namespace.as_deref(), name: &identity.name };
            match self.rights.sight_by_list(key, Timestamp::MAX).await? {
                Sight::Allowed => names.push(identity.to_string()),
                Sight::Denied | Sight::TooEarly => has_hidden = true,
            }
        }
        names.sort();
        names.dedup();
        let mut text = a_few(&names);
        if has_hidden {
            text += if names.is_empty() {
                "some that you may not see"
            } else {
                ", and some that you may not see"
            };
        }
        Ok(text)
    }
}
