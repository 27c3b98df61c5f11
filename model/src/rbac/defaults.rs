//! The roles and bindings that every cluster has in Kubernetes 1.34, read from a generated table.
//!
//! In `defaults.txt` a line that starts at the margin gives a kind and a name, with `namespace/` before it where there
//! is one. Each indented line adds to that object. Lists have commas between their items, and `-` is the core group.
//!
//! | Line | Meaning |
//! |---|---|
//! | `rule VERBS GROUPS RESOURCES [NAMES]`, `paths VERBS PATHS` | One rule of a role |
//! | `adds-to ROLE` | Its rules are aggregated into that role |
//! | `gathers` | It gets the rules of those that add to it |
//! | `role KIND NAME`, `subject KIND NAME [NAMESPACE]` | What a binding gives, and to whom |

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{GROUP, aggregated_rules};
use crate::json::ValueExt;

const TEXT: &str = include_str!("defaults.txt");

/// One of the default roles or bindings.
#[derive(Debug)]
pub struct DefaultObject {
    /// Such as `clusterroles`.
    pub plural: String,
    /// The object to create.
    pub object: Value,
}

/// All of them. A role comes before the bindings that name it.
pub fn defaults() -> &'static [DefaultObject] {
    static ALL: LazyLock<Vec<DefaultObject>> = LazyLock::new(parse);
    &ALL
}

fn parse() -> Vec<DefaultObject> {
    let mut objects: Vec<Value> = Vec::new();
    for line in TEXT.lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<&str> = line.split_whitespace().collect();
        match (objects.last_mut(), &words[..]) {
            (Some(object), _) if line.starts_with(' ') => add(object, &words),
            (_, [kind, name]) => objects.push(begin(kind, name)),
            _ => {}
        }
    }
    // `edit` gathers `view`, and `admin` gathers `edit`.
    for name in ["view", "edit", "admin"] {
        let Some(index) = objects.iter().position(|role| role.name() == name) else { continue };
        objects[index]["rules"] = aggregated_rules(&objects[index], &objects).into();
    }
    let named =
        |object: Value| DefaultObject { plural: object.str_at(&["kind"]).to_lowercase() + "s", object };
    objects.into_iter().map(named).collect()
}

fn begin(kind: &str, name: &str) -> Value {
    let mut metadata = json!({"name": name, "labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}});
    if let Some((namespace, name)) = name.split_once('/') {
        metadata["namespace"] = namespace.into();
        metadata["name"] = name.into();
    }
    json!({"kind": kind, "metadata": metadata})
}

fn add(object: &mut Value, words: &[&str]) {
    let list = |text: &str| Value::from_iter(text.split(',').map(|item| if item == "-" { "" } else { item }));
    let label = |role: &str| format!("{GROUP}/aggregate-to-{role}");
    let (field, item) = match *words {
        ["adds-to", role] => return object.set_at(&["metadata", "labels", &label(role)], "true"),
        ["gathers"] => {
            let selector = json!({"matchLabels": {label(object.name()): "true"}});
            return object.set_at(&["aggregationRule", "clusterRoleSelectors"], vec![selector]);
        }
        ["role", kind, name] => return object.set_at(&["roleRef"], json!({"kind": kind, "name": name})),
        ["paths", verbs, paths] => ("rules", json!({"verbs": list(verbs), "nonResourceURLs": list(paths)})),
        ["rule", verbs, groups, resources, ref names @ ..] => {
            let mut rule =
                json!({"verbs": list(verbs), "apiGroups": list(groups), "resources": list(resources)});
            rule.put_at(&["resourceNames"], names.first().copied().map(list).as_ref());
            ("rules", rule)
        }
        ["subject", kind, name] => ("subjects", json!({"kind": kind, "name": name})),
        ["subject", kind, name, namespace] => {
            ("subjects", json!({"kind": kind, "name": name, "namespace": namespace}))
        }
        _ => return,
    };
    let items = [object.items_at(&[field]), &[item]].concat();
    object.set_at(&[field], items);
}
