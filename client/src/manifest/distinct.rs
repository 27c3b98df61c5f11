//! Objects that the files give more than once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use bcs_model::json::ValueExt;
use serde_json::Value;

use super::{Error, Manifest};
use bcs_model::object::Identity;

/// Keeps the first of the objects that are given several times with the same content.
///
/// An object that is given again with other content gets an error, because the later one would undo the earlier.
/// An object without a namespace counts as being in `default_namespace`.
pub fn distinct(manifests: Vec<Manifest>, default_namespace: &str) -> Result<Vec<Manifest>, Vec<Error>> {
    let mut positions = HashMap::new();
    let mut kept: Vec<Manifest> = Vec::new();
    let mut errors = Vec::new();
    for manifest in manifests {
        // Each object with only a `generateName` gets a name of its own.
        if manifest.object.name().is_empty() {
            kept.push(manifest);
            continue;
        }
        match positions.entry(identity(&manifest.object, default_namespace)) {
            Entry::Vacant(entry) => {
                entry.insert(kept.len());
                kept.push(manifest);
            }
            Entry::Occupied(entry) => {
                let first = &kept[*entry.get()];
                if content(&first.object) != content(&manifest.object) {
                    errors.push(Error::GivenTwice {
                        at: manifest.source,
                        first: first.source.clone(),
                        object: format!("{} {:?}", entry.key().kind, entry.key().name),
                    });
                }
            }
        }
    }
    if errors.is_empty() { Ok(kept) } else { Err(errors) }
}

fn identity(object: &Value, default_namespace: &str) -> Identity {
    let mut identity = Identity::of(object);
    if identity.namespace.is_empty() {
        identity.namespace = default_namespace.into();
    }
    identity
}

/// An object without its namespace, which one copy may state and another leave to the default.
fn content(object: &Value) -> Value {
    let mut content = object.clone();
    content.remove_at(&["metadata", "namespace"]);
    content
}
