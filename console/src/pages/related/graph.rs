//! Who owns whom, around one object.

use std::collections::{HashMap, HashSet};

use bcs_model::json::ValueExt;
use bcs_model::object::{Identity, OWNERS};
use serde_json::Value;

/// The objects that have an owner, and those that one object holds as a namespace or a CRD.
pub(crate) struct Graph {
    root: Identity,
    root_uid: String,
    /// The group and the kind that the root defines, if it is a CRD.
    defined: Option<(String, String)>,
    nodes: Vec<Node>,
    /// The indexes of the nodes that each uid owns.
    owned: HashMap<String, Vec<usize>>,
}

pub(crate) struct Node {
    pub(crate) identity: Identity,
    pub(crate) uid: String,
    owners: Vec<String>,
    is_held: bool,
}

impl Graph {
    pub(crate) fn around(root: &Value) -> Self {
        let identity = Identity::of(root);
        let mut defined = None;
        if identity.is_definition() {
            defined = Some((
                root.str_at(&["spec", "group"]).into(),
                root.str_at(&["spec", "names", "kind"]).into(),
            ));
        }
        Self {
            root: identity,
            root_uid: root.uid().into(),
            defined,
            nodes: Vec::new(),
            owned: HashMap::new(),
        }
    }

    pub(crate) fn add(&mut self, object: &Value) {
        let identity = Identity::of(object);
        let is_held = (self.root.is_namespace() && identity.namespace == self.root.name)
            || self.defined.as_ref().is_some_and(|(group, kind)| identity.is(group, kind));
        let owners =
            Vec::from_iter(object.items_at(OWNERS).iter().map(|owner| owner.str_at(&["uid"]).to_owned()));
        if owners.is_empty() && !is_held {
            return;
        }
        for owner in &owners {
            self.owned.entry(owner.clone()).or_default().push(self.nodes.len());
        }
        self.nodes.push(Node { identity, uid: object.uid().into(), owners, is_held });
    }

    /// The objects that name this uid as an owner, in order.
    pub(crate) fn dependents_of(&self, uid: &str) -> Vec<&Node> {
        let mut nodes =
            Vec::from_iter(self.owned.get(uid).into_iter().flatten().map(|index| &self.nodes[*index]));
        nodes.sort_by_key(|node| &node.identity);
        nodes
    }

    /// What deleting the root takes with it: all that it holds, and then each object whose owners have all gone.
    pub(crate) fn deleted_with_root(&self) -> Vec<&Identity> {
        let mut taken = Vec::from_iter(self.nodes.iter().filter(|node| node.is_held));
        let mut unvisited =
            Vec::from_iter(taken.iter().map(|node| node.uid.as_str()).chain([self.root_uid.as_str()]));
        let mut gone = HashSet::<&str>::from_iter(unvisited.iter().copied());
        let mut owners_gone = vec![0; self.nodes.len()];
        while let Some(uid) = unvisited.pop() {
            for index in self.owned.get(uid).into_iter().flatten() {
                let node = &self.nodes[*index];
                owners_gone[*index] += 1;
                if owners_gone[*index] == node.owners.len() && gone.insert(&node.uid) {
                    unvisited.push(&node.uid);
                    taken.push(node);
                }
            }
        }
        let mut identities = Vec::from_iter(taken.into_iter().map(|node| &node.identity));
        identities.sort();
        identities
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(kind: &str, namespace: &str, name: &str, owners: &[&str]) -> Value {
        let owners = Vec::from_iter(owners.iter().map(|uid| json!({"uid": uid})));
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name, "uid": name, "ownerReferences": owners}})
    }

    #[test]
    fn a_deletion_takes_what_is_held_and_what_has_no_owner_left() {
        let objects = [
            object("Pod", "shop", "root", &["grandchild"]),
            object("Pod", "shop", "child", &["root"]),
            object("Pod", "shop", "grandchild", &["child", "root"]),
            object("Pod", "shop", "shared", &["root", "stranger"]),
            object("Pod", "shop", "stranger", &[]),
            object("Pod", "other", "owned", &["shop"]),
            object("Pod", "other", "apart", &[]),
        ];
        let taken_by = |root: &Value| {
            let mut graph = Graph::around(root);
            objects.iter().for_each(|object| graph.add(object));
            Vec::from_iter(graph.deleted_with_root().iter().map(|identity| identity.name.as_str())).join(" ")
        };
        assert_eq!(taken_by(&objects[0]), "child grandchild");
        assert_eq!(
            taken_by(&object("Namespace", "", "shop", &[])),
            "owned child grandchild root shared stranger"
        );
    }
}
