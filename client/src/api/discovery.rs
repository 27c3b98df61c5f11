//! Discovery: from a file's `apiVersion` and `kind`, or a word on the command line, to a served kind.

use std::collections::HashSet;

use bcs_model::json::ValueExt;
use bcs_model::resource::{Names, ResourceInfo};
use bcs_model::{builtin, definition};
use futures_util::{StreamExt, stream};
use reqwest::Method;
use reqwest::header::ACCEPT;
use serde::Deserialize;
use serde_json::Value;

use super::{Api, group_path};
use crate::error::{Error, found};
use crate::kinds::{definitions, is_named_by, type_meta};
use bcs_model::names::split_api_version;
use bcs_model::object::group_of;

/// Asks for aggregated discovery, which has every kind in one answer. An older server sends a list of groups instead.
const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const CONCURRENT_GROUPS: usize = 16;

/// A resource or subresource, as the discovery of one group and version lists it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ApiResource {
    name: String,
    singular_name: String,
    short_names: Vec<String>,
    kind: String,
    namespaced: bool,
    verbs: Vec<String>,
}

#[derive(Deserialize)]
struct ApiResourceList {
    resources: Option<Vec<ApiResource>>,
}

/// A kind at one version.
struct Served {
    kind: ResourceInfo,
    verbs: Vec<String>,
}

/// What a cluster serves.
#[derive(Default)]
struct Discovery {
    /// Every version of every kind, preferred versions first.
    kinds: Vec<ResourceInfo>,
    /// The kinds that can be listed, each as `plural.group`.
    listed: HashSet<String>,
    /// The kinds that store objects, each as `plural.group`. Reviews and metrics store none.
    stored: HashSet<String>,
    /// The `apiVersion`s that are listed but did not answer. That is common, and must not hide the others.
    unavailable: Vec<String>,
    /// The error that the last of those gave.
    failure: Option<Error>,
}

impl Discovery {
    fn add(&mut self, Served { kind, verbs }: Served) {
        let has_verb = |name: &str| verbs.iter().any(|verb| verb == name);
        if has_verb("list") {
            self.listed.insert(kind.plural().to_string());
        }
        if has_verb("list") && has_verb("delete") {
            self.stored.insert(kind.plural().to_string());
        }
        self.kinds.push(kind);
    }
}

/// Some of the kinds that an API serves.
pub struct Kinds {
    /// The kinds, each at its preferred version.
    pub kinds: Vec<ResourceInfo>,
    /// The `apiVersion`s that did not answer, and so may have more kinds.
    pub unavailable: Vec<String>,
}

impl Api {
    /// The kind that an object's `apiVersion` and `kind` name.
    pub async fn kind_of(&self, object: &Value) -> Result<ResourceInfo, Error> {
        let api_version = object.str_at(&["apiVersion"]);
        let kind = object.str_at(&["kind"]);
        let pick = |kinds: &Vec<ResourceInfo>| kinds.iter().find(|info| info.names.kind == kind).cloned();
        // The lock is held while asking, so that a batch asks once. A miss asks again: kinds come and go.
        let mut known = self.known_kinds.lock().await;
        if let Some(info) = known.get(api_version).and_then(pick) {
            return Ok(info);
        }
        let Some(kinds) = found(self.kinds_in(api_version).await)? else {
            // An unknown cluster is "not found" too, and deserves its own message.
            self.get::<Value>(&["apis"]).await?;
            return Err(self.unknown_kind(object));
        };
        let kinds = Vec::from_iter(kinds.into_iter().map(|served| served.kind));
        let info = pick(&kinds).ok_or_else(|| self.unknown_kind(object));
        known.insert(api_version.to_owned(), kinds);
        info
    }

    /// Like [`Api::kind_of`], but `None` if the cluster does not serve the kind at that version.
    pub(crate) async fn served_kind_of(&self, object: &Value) -> Result<Option<ResourceInfo>, Error> {
        match self.kind_of(object).await {
            Err(Error::UnknownType { .. }) => Ok(None),
            kind => kind.map(Some),
        }
    }

    /// Like [`Api::kind_of`], but gives the kind at another version if the object's own is not served.
    pub(crate) async fn kind_at_any_version(&self, object: &Value) -> Result<ResourceInfo, Error> {
        match self.kind_of(object).await {
            Err(unknown @ Error::UnknownType { .. }) => {
                let is_same_kind =
                    |kind: &ResourceInfo| kind.group == group_of(object) && object["kind"] == kind.names.kind;
                self.discover().await?.kinds.into_iter().find(is_same_kind).ok_or(unknown)
            }
            kind => kind,
        }
    }

    /// The kind that a word means: its singular, plural, short name or kind in any case, optionally with
    /// `.group` or `.version.group`. The core group, which has no name to add, wins a tie.
    pub async fn kind_named(&self, word: &str) -> Result<ResourceInfo, Error> {
        if is_named_by(&definitions(), word) {
            return Ok(definitions());
        }
        let Discovery { mut kinds, failure, .. } = self.discover().await?;
        kinds.retain(|kind| is_named_by(kind, word));
        keep_preferred_versions(&mut kinds);
        match kinds.as_slice() {
            [] => Err(failure.unwrap_or_else(|| self.unknown(word.to_owned()))),
            [first, others @ ..] if others.is_empty() || first.group.is_empty() => Ok(first.clone()),
            _ => {
                let choices = kinds.iter().map(|kind| kind.plural().to_string()).collect();
                Err(Error::AmbiguousType { name: word.to_owned(), choices })
            }
        }
    }

    /// The kinds that can be listed.
    pub async fn listed_kinds(&self) -> Result<Kinds, Error> {
        let Discovery { mut kinds, listed, unavailable, .. } = self.discover().await?;
        keep_preferred_versions(&mut kinds);
        kinds.retain(|kind| listed.contains(&kind.plural().to_string()));
        Ok(Kinds { kinds, unavailable })
    }

    /// The kinds that a cluster stores objects of.
    pub async fn stored_kinds(&self) -> Result<Kinds, Error> {
        let Discovery { mut kinds, stored, mut unavailable, .. } = self.discover().await?;
        keep_preferred_versions(&mut kinds);
        kinds.retain(|kind| stored.contains(&kind.plural().to_string()));
        // The metrics APIs are the ones most often down, and they store nothing.
        unavailable.retain(|api_version| !api_version.contains("metrics.k8s.io/"));
        Ok(Kinds { kinds, unavailable })
    }

    /// Whether a built-in kind has taken over all the objects of a definition that stood in for it. The definition then
    /// holds nothing, and no cluster needs it.
    pub(crate) async fn is_superseded(&self, definition: &Value) -> Result<bool, Error> {
        let Some(successor) = builtin::successor_of(definition) else { return Ok(false) };
        // Kubernetes goes on serving the definition's other versions, whose objects are its own.
        for kind in definition::outline(definition).iter().filter(|kind| kind.version != successor.version) {
            if self.served_kind_of(&type_meta(kind)).await?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn discover(&self) -> Result<Discovery, Error> {
        let mut discovery = Discovery::default();
        let ask =
            async |root| self.call(self.request(Method::GET, &[root])?.header(ACCEPT, AGGREGATED)).await;
        let (core, named): (Value, Value) = tokio::try_join!(ask("api"), ask("apis"))?;
        if [&core, &named].iter().all(|answer| answer["kind"] == "APIGroupDiscoveryList") {
            add_aggregated(&core, &mut discovery);
            add_aggregated(&named, &mut discovery);
            return Ok(discovery);
        }
        // Without aggregated discovery, each version of each group takes a request of its own.
        let groups = named.items_at(&["groups"]).iter().flat_map(|group| group.items_at(&["versions"]));
        let api_versions = core.items_at(&["versions"]).iter().filter_map(Value::as_str);
        let api_versions = api_versions.chain(groups.map(|version| version.str_at(&["groupVersion"])));
        let asked = Vec::from_iter(api_versions.map(async |name| (name, self.kinds_in(name).await)));

        let mut answers = stream::iter(asked).buffered(CONCURRENT_GROUPS);
        while let Some((api_version, answer)) = answers.next().await {
            match found(answer) {
                Ok(Some(kinds)) => kinds.into_iter().for_each(|served| discovery.add(served)),
                // The group was removed after it was listed.
                Ok(None) => {}
                Err(error) => {
                    discovery.unavailable.push(api_version.to_owned());
                    discovery.failure = Some(error);
                }
            }
        }
        Ok(discovery)
    }

    /// The kinds in one version of one group.
    async fn kinds_in(&self, api_version: &str) -> Result<Vec<Served>, Error> {
        let (group, version) = split_api_version(api_version);
        let listed =
            self.get::<ApiResourceList>(&group_path(group, version)).await?.resources.unwrap_or_default();
        let info = |entry: &ApiResource| ResourceInfo {
            group: group.to_owned(),
            version: version.to_owned(),
            names: Names {
                plural: entry.name.clone(),
                singular: entry.singular_name.clone(),
                short_names: entry.short_names.clone(),
                kind: entry.kind.clone(),
                ..Names::default()
            },
            namespaced: entry.namespaced,
            has_status: listed.iter().any(|other| other.name.strip_suffix("/status") == Some(&entry.name)),
            ..ResourceInfo::default()
        };
        let resources = listed.iter().filter(|entry| !entry.name.contains('/'));
        Ok(resources.map(|entry| Served { kind: info(entry), verbs: entry.verbs.clone() }).collect())
    }

    /// The error for an object whose kind is not served.
    pub(crate) fn unknown_kind(&self, object: &Value) -> Error {
        self.unknown(format!("{} in {}", object.str_at(&["kind"]), object.str_at(&["apiVersion"])))
    }

    fn unknown(&self, name: String) -> Error {
        Error::UnknownType { place: self.to_string(), name }
    }
}

/// Adds the kinds in an `APIGroupDiscoveryList`.
fn add_aggregated(answer: &Value, discovery: &mut Discovery) {
    for group in answer.items_at(&["items"]) {
        for version in group.items_at(&["versions"]) {
            if version["freshness"] == "Stale" {
                discovery.unavailable.push(format!("{}/{}", group.name(), version.str_at(&["version"])));
            }
            for entry in version.items_at(&["resources"]) {
                let kind = ResourceInfo {
                    group: group.name().into(),
                    version: version.str_at(&["version"]).into(),
                    names: Names {
                        plural: entry.str_at(&["resource"]).into(),
                        singular: entry.str_at(&["singularResource"]).into(),
                        short_names: Vec::deserialize(&entry["shortNames"]).unwrap_or_default(),
                        kind: entry.str_at(&["responseKind", "kind"]).into(),
                        ..Names::default()
                    },
                    namespaced: entry["scope"] == "Namespaced",
                    has_status: entry
                        .items_at(&["subresources"])
                        .iter()
                        .any(|part| part["subresource"] == "status"),
                    ..ResourceInfo::default()
                };
                discovery.add(Served { kind, verbs: Vec::deserialize(&entry["verbs"]).unwrap_or_default() });
            }
        }
    }
}

fn keep_preferred_versions(kinds: &mut Vec<ResourceInfo>) {
    let mut seen = HashSet::new();
    kinds.retain(|kind| seen.insert(kind.plural().to_string()));
}
