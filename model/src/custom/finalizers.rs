//! Advice on finalizers whose names could collide with another controller's.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::meta;

const STANDARD: [&str; 3] = [meta::ORPHAN_FINALIZER, meta::FOREGROUND_FINALIZER, "kubernetes"];

fn finalizers(object: &Value) -> BTreeSet<&str> {
    meta::finalizers(object).collect()
}

/// One warning for each finalizer that this write adds without a `domain/` prefix.
pub(super) fn warnings(object: &Value, old: Option<&Value>) -> Vec<String> {
    let warning = |name: &&str| {
        let path = if name.contains('.') { " including a path (/)" } else { "" };
        format!(
            "metadata.finalizers: {name:?}: prefer a domain-qualified finalizer name{path} \
             to avoid accidental conflicts with other finalizer writers"
        )
    };
    finalizers(object)
        .difference(&old.map(finalizers).unwrap_or_default())
        .filter(|name| !name.contains('/') && !STANDARD.contains(name))
        .map(warning)
        .collect()
}
