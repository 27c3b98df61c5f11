//! Where each owner stands in the cluster that is written to, and the order of writing that follows from it.

use std::collections::{HashMap, HashSet};

use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::CONCURRENT_OBJECTS;
use crate::error::found;
use crate::portable::{Identity, OWNERS};
use crate::{Api, Error};

pub(super) enum Standing {
    /// It is yet to be written.
    Awaited,
    /// With its uid.
    Present(String),
    /// It is not there, and will not be.
    Missing,
    /// With the reason. Its dependents are held back, so that a later run can write them whole.
    Unusable(String),
}

pub(super) struct Owners {
    /// The run's own objects.
    own: HashMap<Identity, Standing>,
    /// The other owners that they name, each under its dependent's namespace.
    others: HashMap<Identity, Standing>,
}

/// An object's owner references, less those to missing owners.
#[derive(Default)]
pub(super) struct References {
    /// Those to owners that are there, with their new uids.
    pub present: Vec<Value>,
    /// Those, and the ones to awaited owners, which must not be written yet.
    pub all: Vec<Value>,
}

impl Owners {
    pub(super) async fn survey(api: &Api, objects: &[Value]) -> Result<Self, Error> {
        let own = objects.iter().map(|object| (Identity::of(object), Standing::Awaited)).collect();
        let mut owners = Self { own, others: HashMap::new() };
        let mut others = HashMap::new();
        for object in objects {
            let namespace = object.namespace();
            let references = object.items_at(OWNERS).iter();
            for reference in references.filter(|reference| owners.among_own(reference, namespace).is_none()) {
                others.insert(Identity::of_owner(reference, namespace), reference);
            }
        }
        let look_up = async |(owner, reference): (Identity, &Value)| {
            let standing = match uid_of(api, reference, &owner).await {
                Ok(uid) => uid.map_or(Standing::Missing, Standing::Present),
                Err(error) if error.is_general() => return Err(error),
                Err(error) => Standing::Unusable(error.to_string()),
            };
            Ok((owner, standing))
        };
        owners.others =
            stream::iter(others).map(look_up).buffer_unordered(CONCURRENT_OBJECTS).try_collect().await?;
        Ok(owners)
    }

    /// A reference does not say whether its owner has a namespace.
    fn among_own(&self, reference: &Value, namespace: &str) -> Option<(&Identity, &Standing)> {
        let at = |namespace| self.own.get_key_value(&Identity::of_owner(reference, namespace));
        at(namespace).or_else(|| at(""))
    }

    fn standing(&self, reference: &Value, namespace: &str) -> &Standing {
        let own = self.among_own(reference, namespace).map(|(_, standing)| standing);
        own.or_else(|| self.others.get(&Identity::of_owner(reference, namespace)))
            .unwrap_or(&Standing::Missing)
    }

    /// Groups that can each be written at once: namespaces and definitions, then each generation of dependents,
    /// and last those that are on a cycle of owners or below one.
    pub(super) fn waves<'a>(&self, objects: &'a [Value]) -> Vec<Vec<&'a Value>> {
        let with_owners = objects.iter().map(|object| {
            let references = object.items_at(OWNERS).iter();
            let owners = references.filter_map(|reference| self.among_own(reference, object.namespace()));
            (object, Vec::from_iter(owners.map(|(owner, _)| owner)))
        });
        let mut waiting = Vec::from_iter(with_owners);
        let mut wave = Vec::from_iter(waiting.extract_if(.., |(object, _)| Identity::of(object).is_home()));
        let (mut waves, mut written) = (Vec::new(), HashSet::new());
        loop {
            written.extend(wave.iter().map(|(object, _)| Identity::of(object)));
            waves.push(Vec::from_iter(wave.into_iter().map(|(object, _)| object)));
            if waiting.is_empty() {
                return waves;
            }
            wave =
                waiting.extract_if(.., |(_, owners)| owners.iter().all(|o| written.contains(*o))).collect();
            if wave.is_empty() {
                wave = std::mem::take(&mut waiting);
            }
        }
    }

    pub(super) fn settle(&mut self, object: &Value, standing: Standing) {
        self.own.insert(Identity::of(object), standing);
    }

    pub(super) fn references(&self, object: &Value) -> Result<References, Error> {
        let mut references = References::default();
        for reference in object.items_at(OWNERS) {
            let mut reference = reference.clone();
            match self.standing(&reference, object.namespace()) {
                Standing::Missing => continue,
                Standing::Awaited => {}
                Standing::Present(uid) => {
                    reference.set_at(&["uid"], uid.as_str());
                    references.present.push(reference.clone());
                }
                Standing::Unusable(why) => {
                    let message = format!("it needs its owner {}: {why}", Identity::of_owner(&reference, ""));
                    return Err(Status::new(Reason::Conflict, message).into());
                }
            }
            references.all.push(reference);
        }
        Ok(references)
    }

    pub(super) fn lost(&self, object: &Value) -> Vec<Identity> {
        let is_lost =
            |reference: &&Value| matches!(self.standing(reference, object.namespace()), Standing::Missing);
        object.items_at(OWNERS).iter().filter(is_lost).map(|lost| Identity::of_owner(lost, "")).collect()
    }
}

/// An owner that is being deleted would take its new dependent with it, so it counts as missing.
async fn uid_of(api: &Api, reference: &Value, owner: &Identity) -> Result<Option<String>, Error> {
    let Some(kind) = api.served_kind_of(reference).await? else { return Ok(None) };
    let namespace = Some(owner.namespace.as_str()).filter(|name| !name.is_empty());
    let live = found(api.objects(&kind, namespace).get(&owner.name).await)?;
    Ok(live.filter(|live| !live.is_terminating()).map(|live| live.uid().to_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn homes_come_first_then_owners_and_last_what_hangs_on_a_cycle() {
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
        let own = objects.iter().map(|object| (Identity::of(object), Standing::Awaited)).collect();
        let waves = Owners { own, others: HashMap::new() }.waves(&objects);
        let names =
            waves.iter().map(|wave| Vec::from_iter(wave.iter().map(|object| object.name())).join(" "));
        assert_eq!(Vec::from_iter(names), ["home", "root", "branch", "leaf", "below yin yang"]);
    }
}
