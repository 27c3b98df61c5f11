//! The order in which a batch goes through its objects.

use std::collections::{HashMap, HashSet};

use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
use serde_json::{Value, json};

use super::Batch;
use crate::error::Error;
use crate::kinds;
use crate::manifest::Manifest;
use crate::write::owners::{self, Owners};
use bcs_model::object::{Identity, OWNERS, token_secret};

impl Batch<'_> {
    /// Each manifest's object cut down to its outline: its type, name and namespace, and what names its owners and
    /// its ServiceAccount. Those play no part in a deletion.
    pub(super) async fn outlines(&self, manifests: &[Manifest]) -> Result<Vec<Value>, Error> {
        let has_references = !self.action.deletes()
            && manifests.iter().any(|manifest| !owners::dependencies(&manifest.object).is_empty());
        let deletes_holders = self.action.deletes()
            && manifests.iter().any(|manifest| Identity::of(&manifest.object).is_definition_or_namespace());
        // Finding out which kinds are cluster-scoped takes discovery. That is needed only if the objects are to be
        // matched with owner references, or with the contents of a deleted definition or namespace.
        let needs_scopes = has_references || deletes_holders;
        let mut is_namespaced = HashMap::new();
        let mut outlines = Vec::new();
        for Manifest { object, .. } in manifests {
            let mut outline = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": {"name": object.name()}});
            if legacy::is_definition(object) {
                outline.set_at(&["apiVersion"], kinds::definitions().api_version());
            }
            let kind = (object.str_at(&["apiVersion"]), object.str_at(&["kind"]));
            if needs_scopes && !is_namespaced.contains_key(&kind) {
                is_namespaced.insert(kind, self.is_namespaced(&outline, manifests).await?);
            }
            // The kinds that are written first are all cluster-scoped.
            if rank(&outline) == Rank::Other && is_namespaced.get(&kind) != Some(&false) {
                outline.set_at(&["metadata", "namespace"], self.namespace_of(object));
            }
            if has_references {
                outline.put_at(OWNERS, object.at(OWNERS));
                if token_secret::account(object).is_some() {
                    outline.put_at(&["type"], object.at(&["type"]));
                    outline.put_at(&["metadata", "annotations"], object.at(&["metadata", "annotations"]));
                }
            }
            outlines.push(outline);
        }
        Ok(outlines)
    }

    /// Removes the namespace from a cluster-scoped object that the files give more than once. Templates often put one
    /// on every object, and it would hide from [`distinct`](crate::manifest::distinct) that the copies are the same
    /// object. Call this before that.
    pub async fn drop_stray_namespaces(&self, manifests: &mut [Manifest]) -> Result<(), Error> {
        let mut by_name = HashMap::<_, Vec<usize>>::new();
        for (position, Manifest { object, .. }) in manifests.iter().enumerate() {
            by_name.entry(Identity::of(object).without_namespace()).or_default().push(position);
        }
        for positions in by_name.into_values().filter(|positions| positions.len() > 1) {
            let object = &manifests[positions[0]].object;
            if legacy::is_definition(object) || !self.is_namespaced(object, manifests).await? {
                for position in positions {
                    manifests[position].object.remove_at(&["metadata", "namespace"]);
                }
            }
        }
        Ok(())
    }

    /// Asks the cluster. For a kind that it does not serve yet, a definition among the manifests decides.
    async fn is_namespaced(&self, object: &Value, manifests: &[Manifest]) -> Result<bool, Error> {
        match self.api.kind_at_any_version(object).await {
            Err(Error::UnknownType { .. }) => {
                let definition = manifests.iter().find(|manifest| manifest.defines(object));
                Ok(definition.is_none_or(|definition| definition.object["spec"]["scope"] != "Cluster"))
            }
            kind => Ok(kind?.namespaced),
        }
    }

    /// The objects' positions, in groups that are written one after another. The objects of a group can be written at
    /// the same time: they are neighbours of one kind, and none of them comes twice.
    pub(super) fn groups(&self, outlines: &[Value], owners: &Owners) -> Vec<Vec<usize>> {
        let mut waves = owners.waves(outlines, rank);
        if self.action.deletes() {
            waves.reverse();
            waves.iter_mut().for_each(|wave| wave.reverse());
        }
        let mut groups = Vec::new();
        for wave in waves {
            let mut group: Vec<usize> = Vec::new();
            let mut seen = HashSet::new();
            for position in wave {
                let outline = &outlines[position];
                let identity = Identity::of(outline);
                let is_other_kind =
                    group.last().is_some_and(|&last| outlines[last]["kind"] != outline["kind"]);
                if is_other_kind || (!identity.name.is_empty() && seen.contains(&identity)) {
                    groups.push(std::mem::take(&mut group));
                    seen.clear();
                }
                seen.insert(identity);
                group.push(position);
            }
            groups.push(group);
        }
        groups
    }
}

/// When an object is written, as far as its owners allow. The lowest rank comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Namespace,
    Definition,
    /// A Pod that names a missing class is refused.
    Class,
    Other,
}

fn rank(outline: &Value) -> Rank {
    let identity = Identity::of(outline);
    if identity.is_definition() {
        Rank::Definition
    } else if identity.is_namespace() {
        Rank::Namespace
    } else if identity.is("scheduling.k8s.io", "PriorityClass") || identity.is("node.k8s.io", "RuntimeClass")
    {
        Rank::Class
    } else {
        Rank::Other
    }
}
