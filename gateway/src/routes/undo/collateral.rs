//! What a plan would do to objects that it does not name: delete them with their holder or owner, or prune their fields.

use std::collections::{BTreeSet, HashMap, HashSet};

use bcs_mesos::{Key, too_busy};
use bcs_model::definition::impact::{Impact, lost_fields};
use bcs_model::json::ValueExt;
use bcs_model::object::system::{is_system_kind, is_system_object};
use bcs_model::object::{Identity, OWNERS};
use bcs_model::request::Target;
use bcs_model::status::Status;
use jiff::Timestamp;
use serde_json::Value;

use super::plan::{Plan, Problem, Undo};
use crate::access::Sight;
use crate::drivers::{Pages, StoredKinds};
use crate::protocol::{DEFINITIONS, json};

/// How many objects or fields a message names before it only counts.
const NAMED: usize = 5;
/// How many objects that a definition does not fit are listed.
const MOST_INCOMPATIBILITIES: usize = 1000;

/// An object that a removal may take with it.
struct Bystander {
    target: Target,
    identity: Identity,
    uid: String,
    owners: Vec<String>,
    /// The step that removes its definition or namespace.
    holder: Option<usize>,
    /// Whether anybody would miss it.
    matters: bool,
}

/// The objects that a plan removes, each with the index of its step.
#[derive(Default)]
struct Removed {
    uids: HashMap<String, usize>,
    namespaces: HashMap<String, usize>,
    definitions: HashMap<String, usize>,
    /// The namespaces in which their dependents can be. `None` stands for all.
    reach: BTreeSet<Option<String>>,
}

impl Plan<'_> {
    /// Takes out each removal that would delete objects which the plan does not remove itself.
    pub(super) async fn spare_bystanders(&mut self) -> Result<(), Status> {
        let removed = self.removed();
        if removed.uids.is_empty() {
            return Ok(());
        }
        let mut bystanders = self.bystanders(&removed).await?;

        // Do as the garbage collector would: an object goes with its holder, or once all its owners have gone.
        let mut going = removed.uids.clone();
        let mut taken = HashMap::<usize, Vec<Bystander>>::new();
        loop {
            let cause = |bystander: &Bystander| {
                let by_owners = bystander
                    .owners
                    .iter()
                    .map(|owner| going.get(owner).copied())
                    .collect::<Option<Vec<_>>>();
                bystander.holder.or_else(|| by_owners?.first().copied())
            };
            let mut next = Vec::new();
            for bystander in std::mem::take(&mut bystanders) {
                match cause(&bystander) {
                    Some(step) => next.push((step, bystander)),
                    None => bystanders.push(bystander),
                }
            }
            if next.is_empty() {
                break;
            }
            for (step, bystander) in next {
                going.insert(bystander.uid.clone(), step);
                if bystander.matters {
                    taken.entry(step).or_default().push(bystander);
                }
            }
        }

        for step in BTreeSet::from_iter(taken.keys()).into_iter().rev() {
            let others = self.name_visible(&taken[step]).await?;
            let identity = self.steps.remove(*step).identity;
            self.problems.push(Problem::conflict(format!(
                "deleting {identity} would also delete objects that the changeset did not create: {others}; --purge deletes them too"
            )));
        }
        Ok(())
    }

    fn removed(&self) -> Removed {
        let mut removed = Removed::default();
        for (index, step) in
            self.steps.iter().enumerate().filter(|(_, step)| matches!(step.undo, Undo::Remove(_)))
        {
            let Identity { namespace, name, .. } = &step.identity;
            removed.uids.insert(step.uid.clone(), index);
            if step.identity.is_namespace() {
                removed.namespaces.insert(name.clone(), index);
                removed.reach.insert(Some(name.clone()));
            } else {
                removed.reach.insert(if namespace.is_empty() { None } else { Some(namespace.clone()) });
            }
            if step.identity.is_definition() {
                removed.definitions.insert(name.clone(), index);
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
        let holder_of = |key: Key| {
            let by_namespace = key.namespace.and_then(|name| removed.namespaces.get(name));
            by_namespace.or_else(|| removed.definitions.get(&key.resource().to_string())).copied()
        };
        let mut bystanders = Vec::new();
        let mut note = |key: Key, object: &Value| {
            let identity = Identity::of(object);
            let owners =
                Vec::from_iter(object.items_at(OWNERS).iter().map(|owner| owner.str_at(&["uid"]).to_owned()));
            let holder = holder_of(key);
            if !planned.contains(&identity) && (holder.is_some() || !owners.is_empty()) {
                let is_short_lived = matches!(key.plural, "events" | "leases") && identity.is_built_in();
                let matters = !object.is_terminating()
                    && !is_short_lived
                    && !is_system_object(object, Timestamp::now());
                bystanders.push(Bystander {
                    target: key.target(),
                    identity,
                    uid: object.uid().to_owned(),
                    owners,
                    holder,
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
                && (holder_of(key).is_some() || memchr::memmem::find(text, b"ownerReferences").is_some())
            {
                json::before_parsing(text).await?;
                note(key, &serde_json::from_slice(text).map_err(json::unreadable)?);
            }
        }

        // A record lacks some kinds, and Secrets above all, so the cluster itself is asked for those.
        let Some(recorded) = &self.rights.access.history.recorded else { return Ok(bystanders) };
        let driver = &*self.context.cluster.driver;
        for kind in StoredKinds::of(driver).await?.kinds {
            if recorded.kinds.covers(kind.plural()) || is_system_kind(&kind) {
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
    async fn name_visible(&mut self, objects: &[Bystander]) -> Result<String, Status> {
        let mut names = Vec::new();
        let mut has_hidden = false;
        for Bystander { target, identity, .. } in objects {
            let Target { group, plural, namespace, .. } = target;
            let key = Key { group, plural, namespace: namespace.as_deref(), name: &identity.name };
            match self.rights.to_list(key, Timestamp::MAX).await? {
                Sight::Allowed => names.push(identity.to_string()),
                Sight::Denied | Sight::TooEarly => has_hidden = true,
            }
        }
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

    /// Checks each definition that goes back against the stored objects that do not go back with it.
    pub(super) async fn spare_stored_fields(&mut self) -> Result<(), Status> {
        let planned = HashSet::<_>::from_iter(self.steps.iter().map(|step| step.identity.clone()));
        let driver = &*self.context.cluster.driver;
        for index in (0..self.steps.len()).rev() {
            let step = &self.steps[index];
            let Undo::Restore { earlier, .. } = &step.undo else { continue };
            if !step.identity.is_definition() {
                continue;
            }
            let name = step.identity.name.clone();
            let Some(present) = driver.get_if_served(&format!("{DEFINITIONS}/{name}")).await? else {
                continue;
            };
            let earlier = self.archive.read([earlier.clone()]).expect(earlier).await?;
            bcs_limits::step_aside().await.map_err(too_busy)?;
            let impact = match Impact::between(&present, &earlier) {
                Ok(impact) => impact,
                Err(why) => {
                    self.cannot_check(index, &name, &why.message);
                    continue;
                }
            };
            self.warnings.extend(impact.warnings);

            let mut incompatibilities = Vec::new();
            let mut may_list = true;
            for check in &impact.checks {
                let key = Key {
                    group: &check.source.group,
                    plural: &check.source.names.plural,
                    namespace: None,
                    name: "",
                };
                may_list &= self.rights.to_list(key, Timestamp::MAX).await? == Sight::Allowed;
                if may_list {
                    let note = |object: Value| {
                        if !planned.contains(&Identity::of(&object)) {
                            incompatibilities.extend(check.of(&object, Timestamp::now()));
                        }
                    };
                    Pages::new(driver, &check.source, None).for_each(note).await?;
                }
            }
            incompatibilities.sort();
            self.warnings
                .extend(incompatibilities.iter().take(MOST_INCOMPATIBILITIES).map(ToString::to_string));
            let lost = lost_fields(&incompatibilities);
            if !may_list {
                self.cannot_check(index, &name, "you may not list them");
            } else if !lost.is_empty() && !self.leave.force {
                let identity = self.steps.remove(index).identity;
                self.problems.push(Problem::conflict(format!(
                    "{identity}: it would drop stored fields: {}; --force loses them",
                    a_few(&lost)
                )));
            }
        }
        Ok(())
    }

    fn cannot_check(&mut self, step: usize, name: &str, why: &str) {
        let text = format!("the stored {name} cannot be checked: {why}");
        if self.leave.force {
            self.warnings.push(text);
        } else {
            self.steps.remove(step);
            self.problems.push(Problem::conflict(text + "; --force goes on without knowing"));
        }
    }
}

fn a_few(names: &[String]) -> String {
    let named = names[..names.len().min(NAMED)].join(", ");
    if names.len() > NAMED { format!("{named} and {} more", names.len() - NAMED) } else { named }
}
