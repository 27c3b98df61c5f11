//! The kinds that the client knows without asking a cluster, and the words that name a kind.

use bcs_model::resource::{Names, ResourceInfo};
use serde_json::{Value, json};

/// A kind whose place in the API is fixed, so that using it takes no discovery.
fn fixed(group: &str, kind: &str) -> ResourceInfo {
    let names = Names { plural: kind.to_lowercase() + "s", kind: kind.into(), ..Names::default() };
    ResourceInfo { group: group.into(), version: "v1".into(), names, ..ResourceInfo::default() }
}

/// The kind Namespace.
pub fn namespaces() -> ResourceInfo {
    fixed("", "Namespace")
}

/// The kind Event, of the core group.
pub fn events() -> ResourceInfo {
    ResourceInfo { namespaced: true, ..fixed("", "Event") }
}

pub(crate) fn volumes() -> ResourceInfo {
    fixed("", "PersistentVolume")
}

/// The kind Secret.
pub fn secrets() -> ResourceInfo {
    ResourceInfo { namespaced: true, ..fixed("", "Secret") }
}

/// The kind CustomResourceDefinition.
pub fn definitions() -> ResourceInfo {
    let mut kind = fixed("apiextensions.k8s.io", "CustomResourceDefinition");
    kind.names.short_names = vec!["crd".into(), "crds".into()];
    kind
}

/// An object that has only the `apiVersion` and `kind` of this kind.
pub(crate) fn type_meta(kind: &ResourceInfo) -> Value {
    json!({"apiVersion": kind.api_version(), "kind": kind.names.kind})
}

/// Whether a word from the command line can mean this kind.
pub(crate) fn is_named_by(kind: &ResourceInfo, word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let (name, group) = word.split_once('.').unwrap_or((&word, &kind.group));
    let Names { plural, singular, kind: kind_name, short_names, .. } = &kind.names;
    let mut names = [plural, singular, kind_name].into_iter().chain(short_names);
    let has_name = names.any(|own| own.eq_ignore_ascii_case(name));
    has_name && (group == kind.group || group == format!("{}.{}", kind.version, kind.group))
}

/// Whether it is the kind Event, of either group.
pub fn is_event(kind: &ResourceInfo) -> bool {
    kind.names.kind == "Event" && matches!(kind.group.as_str(), "" | "events.k8s.io")
}
