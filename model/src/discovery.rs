//! The documents under `/api` and `/apis`, in their legacy and aggregated forms.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::json::ValueExt;
use crate::resource::{Names, ResourceInfo};
use crate::subresource::Subresource;
use crate::{builtin, names};

const OBJECT_VERBS: &[&str] =
    &["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
/// The same verbs, in the order that Kubernetes gives for custom kinds.
const CUSTOM_VERBS: &[&str] =
    &["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"];
/// The verbs of a custom kind whose definition is being deleted.
const TERMINATING_VERBS: &[&str] = &["delete", "deletecollection", "get", "list", "watch"];
const VERBS_WITHOUT_DELETE_COLLECTION: &[&str] =
    &["create", "delete", "get", "list", "patch", "update", "watch"];

/// In the order in which Kubernetes lists them.
const BUILT_IN_GROUPS: [&str; 21] = [
    "",
    "apiregistration.k8s.io",
    "apps",
    "events.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "networking.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "storage.k8s.io",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "scheduling.k8s.io",
    "coordination.k8s.io",
    "node.k8s.io",
    "discovery.k8s.io",
    "resource.k8s.io",
    "flowcontrol.apiserver.k8s.io",
];

/// A resource as discovery lists it.
#[derive(Clone, Copy, Debug)]
pub struct Listed<'a> {
    /// Its names, scope and subresources.
    pub info: &'a ResourceInfo,
    /// What may be done to it.
    pub verbs: &'static [&'static str],
}

impl<'a> Listed<'a> {
    /// A built-in resource.
    pub fn built_in(info: &'a ResourceInfo) -> Self {
        let verbs = if builtin::verbs(info).delete_collection {
            OBJECT_VERBS
        } else {
            VERBS_WITHOUT_DELETE_COLLECTION
        };
        Self { info, verbs }
    }

    /// A resource from a definition, which is `terminating` while it is being deleted.
    pub fn custom(info: &'a ResourceInfo, terminating: bool) -> Self {
        Self { info, verbs: if terminating { TERMINATING_VERBS } else { CUSTOM_VERBS } }
    }

    /// The resources that are answered and never stored.
    pub fn unstored() -> impl Iterator<Item = Self> {
        static ALL: LazyLock<Vec<ResourceInfo>> = LazyLock::new(|| {
            let kinds = [
                ("", "Binding", "bindings"),
                ("", "ComponentStatus", "componentstatuses"),
                ("authentication.k8s.io", "SelfSubjectReview", "selfsubjectreviews"),
                ("authentication.k8s.io", "TokenReview", "tokenreviews"),
                ("authorization.k8s.io", "LocalSubjectAccessReview", "localsubjectaccessreviews"),
                ("authorization.k8s.io", "SelfSubjectAccessReview", "selfsubjectaccessreviews"),
                ("authorization.k8s.io", "SelfSubjectRulesReview", "selfsubjectrulesreviews"),
                ("authorization.k8s.io", "SubjectAccessReview", "subjectaccessreviews"),
            ];
            let describe = |(group, kind, plural): (&str, &str, &str)| ResourceInfo {
                group: group.into(),
                version: "v1".into(),
                names: Names {
                    plural: plural.into(),
                    singular: kind.to_lowercase(),
                    short_names: if kind == "ComponentStatus" { vec!["cs".into()] } else { Vec::new() },
                    kind: kind.into(),
                    ..Names::default()
                },
                built_in: true,
                namespaced: ["Binding", "LocalSubjectAccessReview"].contains(&kind),
                ..ResourceInfo::default()
            };
            kinds.map(describe).into()
        });
        ALL.iter().map(|info| Self {
            info,
            verbs: if info.names.kind == "ComponentStatus" { &["get", "list"] } else { &["create"] },
        })
    }

    /// Adds the short names and categories to the resource's entry.
    fn with_aliases(&self, mut entry: Value) -> Value {
        let names = &self.info.names;
        for (name, words) in [("shortNames", &names.short_names), ("categories", &names.categories)] {
            if !words.is_empty() {
                entry.set_at(&[name], words.as_slice());
            }
        }
        entry
    }

    /// The resource's entries in an `APIResourceList`: its own, then one for each subresource.
    fn legacy(&self, storage_hash: String) -> Vec<Value> {
        let ResourceInfo { names, namespaced, .. } = self.info;
        let mut main = json!({
            "name": names.plural, "singularName": names.singular, "namespaced": namespaced,
            "kind": names.kind, "verbs": self.verbs,
        });
        // A resource that cannot be watched is not stored, so it has no storage version.
        if self.verbs.contains(&"watch") {
            main.set_at(&["storageVersionHash"], storage_hash);
        }
        let mut entries = vec![self.with_aliases(main)];
        for subresource in self.info.subresources() {
            let mut entry = json!({
                "name": format!("{}/{}", names.plural, subresource.name), "singularName": "",
                "namespaced": namespaced, "kind": names.kind, "verbs": verb_names(subresource),
            });
            match subresource.kind {
                Some(kind) if kind.group.is_empty() => entry["kind"] = kind.kind.into(),
                Some(kind) => crate::patch::merge(&mut entry, &json!(kind)),
                None => {}
            }
            entries.push(entry);
        }
        entries
    }

    /// The resource's entry in an `APIGroupDiscoveryList`.
    fn aggregated(&self) -> Value {
        let info = self.info;
        // Kubernetes leaves a built-in kind's group and version empty here, which means the resource's own.
        let (group, version) = if info.built_in { ("", "") } else { (&*info.group, &*info.version) };
        let kind = json!({"group": group, "version": version, "kind": info.names.kind});
        let parts = info.subresources().into_iter().map(|subresource| {
            let kind = match subresource.kind {
                Some(own) if own.group.is_empty() => json!({"group": "", "version": "", "kind": own.kind}),
                Some(own) => json!(own),
                None => kind.clone(),
            };
            json!({"subresource": subresource.name, "responseKind": kind, "verbs": verb_names(subresource)})
        });
        let mut entry = json!({
            "resource": info.names.plural, "singularResource": info.names.singular, "responseKind": kind,
            "scope": if info.namespaced { "Namespaced" } else { "Cluster" }, "verbs": self.verbs,
        });
        crate::meta::set_list(&mut entry, &["subresources"], parts.collect());
        self.with_aliases(entry)
    }
}

fn verb_names(subresource: &Subresource) -> Vec<&'static str> {
    subresource.verbs.iter().map(|verb| verb.as_str()).collect()
}

/// Everything that a cluster serves, in the order in which clients should prefer it.
#[derive(Debug)]
pub struct Discovery<'a>(Vec<Listed<'a>>);

impl<'a> Discovery<'a> {
    /// Built-in groups come first, so that `events` means the core group's. Others keep the order of their first mention.
    pub fn new(mut resources: Vec<Listed<'a>>) -> Self {
        let mut places = HashMap::new();
        for group in
            BUILT_IN_GROUPS.into_iter().chain(resources.iter().map(|listed| listed.info.group.as_str()))
        {
            let next = places.len();
            places.entry(group).or_insert(next);
        }
        resources.sort_by_cached_key(|&Listed { info, .. }| {
            (places.get(info.group.as_str()).copied(), names::version_rank(&info.version), &info.names.plural)
        });
        Self(resources)
    }

    fn groups(&self) -> impl Iterator<Item = (&str, &[Listed<'a>])> {
        runs(&self.0, |info| &info.group)
    }

    /// Each `group/version`, or `version` alone in the core group.
    pub fn api_versions(&self) -> impl Iterator<Item = String> {
        self.groups()
            .flat_map(|(_, group)| versions(group))
            .flat_map(|(_, all)| all.first())
            .map(|first| first.info.api_version())
    }

    /// The paths of these documents.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        let groups =
            self.groups().filter(|(name, _)| !name.is_empty()).map(|(name, _)| format!("/apis/{name}"));
        let versions = self
            .api_versions()
            .map(|version| format!("/{}/{version}", if version.contains('/') { "apis" } else { "api" }));
        ["/api", "/apis"].map(String::from).into_iter().chain(groups).chain(versions)
    }

    /// The document at `/api`.
    pub fn core_versions(&self) -> Value {
        let versions: Vec<_> = self.api_versions().filter(|version| !version.contains('/')).collect();
        json!({"kind": "APIVersions", "versions": versions, "serverAddressByClientCIDRs": []})
    }

    /// The document at `/apis`.
    pub fn group_list(&self) -> Value {
        let groups =
            self.groups().filter(|(name, _)| !name.is_empty()).map(|(name, all)| group_entry(name, all));
        json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups.collect::<Value>()})
    }

    /// The document at `/apis/{group}`, if the group is served.
    pub fn group(&self, group: &str) -> Option<Value> {
        let (name, all) = self.groups().find(|(name, _)| *name == group)?;
        let mut entry = group_entry(name, all);
        crate::patch::merge(&mut entry, &json!({"kind": "APIGroup", "apiVersion": "v1"}));
        Some(entry)
    }

    /// The document at `/api/{version}` or `/apis/{group}/{version}`, if that version is served.
    pub fn resources(
        &self,
        group: &str,
        version: &str,
        storage_hash: impl Fn(&ResourceInfo) -> String,
    ) -> Option<Value> {
        let (_, all) = self.groups().find(|(name, _)| *name == group)?;
        let (_, all) = versions(all).find(|(name, _)| *name == version)?;
        let mut list = json!({
            "kind": "APIResourceList", "groupVersion": all.first()?.info.api_version(),
            "resources": all.iter().flat_map(|listed| listed.legacy(storage_hash(listed.info))).collect::<Value>(),
        });
        if !group.is_empty() {
            list.set_at(&["apiVersion"], "v1");
        }
        Some(list)
    }

    /// `/api` (the core group) or `/apis` (all the others) with every resource, in one answer.
    pub fn aggregated(&self, core: bool) -> Value {
        let groups = self.groups().filter(|(name, _)| name.is_empty() == core).map(|(name, all)| {
            let versions = versions(all).map(|(version, all)| {
                let resources: Value = all.iter().map(Listed::aggregated).collect();
                json!({"version": version, "resources": resources, "freshness": "Current"})
            });
            let metadata = if core { json!({}) } else { json!({"name": name}) };
            json!({"metadata": metadata, "versions": versions.collect::<Value>()})
        });
        json!({
            "kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {},
            "items": groups.collect::<Value>(),
        })
    }
}

/// Splits sorted resources into runs that have the same key.
fn runs<'s, 'a>(
    all: &'s [Listed<'a>],
    key: fn(&ResourceInfo) -> &str,
) -> impl Iterator<Item = (&'s str, &'s [Listed<'a>])> {
    all.chunk_by(move |a, b| key(a.info) == key(b.info))
        .filter_map(move |run| Some((key(run.first()?.info), run)))
}

fn versions<'s, 'a>(group: &'s [Listed<'a>]) -> impl Iterator<Item = (&'s str, &'s [Listed<'a>])> {
    runs(group, |info| &info.version)
}

fn group_entry(name: &str, all: &[Listed]) -> Value {
    let versions: Vec<_> = versions(all)
        .map(|(version, _)| json!({"groupVersion": format!("{name}/{version}"), "version": version}))
        .collect();
    json!({"name": name, "preferredVersion": versions.first(), "versions": versions})
}
