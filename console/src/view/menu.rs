//! A place's kinds, in sections.

use std::collections::BTreeMap;

use bcs_client::kinds;
use bcs_model::object::Identity;
use bcs_model::resource::ResourceInfo;
use maud::{Markup, html};

use super::View;

/// The sections of built-in kinds, each with its API groups and its plurals of the core group. All else is under "Cluster".
const BUILT_IN: [(&str, &[&str], &[&str]); 5] = [
    (
        "Workloads",
        &["apps", "batch", "autoscaling", "policy"],
        &["pods", "podtemplates", "replicationcontrollers"],
    ),
    ("Configuration", &[], &["configmaps", "secrets", "resourcequotas", "limitranges"]),
    ("Network", &["networking.k8s.io", "discovery.k8s.io"], &["services", "endpoints"]),
    ("Storage", &["storage.k8s.io"], &["persistentvolumes", "persistentvolumeclaims"]),
    ("Access", &["rbac.authorization.k8s.io", "certificates.k8s.io"], &["serviceaccounts"]),
];

pub(crate) struct Section<'a> {
    pub(crate) title: &'a str,
    pub(crate) is_custom: bool,
    pub(crate) kinds: Vec<&'a ResourceInfo>,
}

/// The kinds that the visitor may list: first each group of custom kinds, and then the built-in ones by topic.
pub(crate) fn sections<'a>(view: &'a View) -> Vec<Section<'a>> {
    let mut sections = BTreeMap::new();
    for kind in view.listable_kinds() {
        // The core group serves the same Events.
        if kinds::is_event(kind) && !kind.group.is_empty() {
            continue;
        }
        let is_custom = !Identity::named(kind, "").is_built_in();
        let (rank, title) = if is_custom { (0, kind.group.as_str()) } else { topic(kind) };
        sections
            .entry((rank, title))
            .or_insert(Section { title, is_custom, kinds: Vec::new() })
            .kinds
            .push(kind);
    }
    let mut sections = Vec::from_iter(sections.into_values());
    for section in &mut sections {
        section.kinds.sort_by_key(|kind| &kind.names.kind);
    }
    sections
}

/// The rank and the title of a built-in kind's section.
fn topic(kind: &ResourceInfo) -> (usize, &'static str) {
    for (rank, (title, groups, core_plurals)) in (1..).zip(BUILT_IN) {
        if groups.contains(&kind.group.as_str())
            || (kind.group.is_empty() && core_plurals.contains(&kind.names.plural.as_str()))
        {
            return (rank, title);
        }
    }
    (BUILT_IN.len() + 1, "Cluster")
}

pub(super) fn sidebar(view: &View) -> Markup {
    let head = &view.visit.head;
    let current = match head.segments()[..] {
        [_, _, "kinds", word, ..] => view.kind_named(word).ok().map(ResourceInfo::plural),
        _ => None,
    };
    let is_current = |kind: &ResourceInfo| Some(kind.plural()) == current;
    // The namespace stays chosen from one kind to the next.
    let namespace = match head.segments()[..] {
        [_, _, "kinds", _, namespace, _, ..] if namespace != crate::links::NO_NAMESPACE => namespace,
        _ => head.query.get("namespace"),
    };
    html! {
        input.kind-filter type="search" placeholder="Filter kinds" aria-label="Filter kinds";
        @for section in sections(view) {
            details open[section.is_custom || section.kinds.iter().any(|kind| is_current(kind))] {
                summary title=(section.title) { (section.title) }
                @for kind in section.kinds {
                    a href=(view.place.list(kind).with("namespace", if kind.namespaced { namespace } else { "" }))
                        title=(kind.plural()) aria-current=[is_current(kind).then_some("page")] { (kind.names.kind) }
                }
            }
        }
    }
}
