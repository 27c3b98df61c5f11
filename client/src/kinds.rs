//! Discovery: from a file's `apiVersion` and `kind`, or a word on the command line, to a served kind.

use bcs_model::json::ValueExt;
use bcs_model::resource::{Names, ResourceInfo};
use futures_util::{StreamExt, stream};
use reqwest::Method;
use reqwest::header::ACCEPT;
use serde::Deserialize;
use serde_json::Value;

use crate::api::group_path;
use crate::error::found;
use crate::{Api, Error, Identity};

/// The API group of the gateway's own kinds.
pub(crate) const GATEWAY_GROUP: &str = "gateway.bcs.io";

/// Every kind in one answer, from the servers that know this form.
const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const CONCURRENT_GROUPS: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    name: String,
    singular_name: String,
    short_names: Vec<String>,
    kind: String,
    namespaced: bool,
}

#[derive(Deserialize)]
struct Listing {
    resources: Option<Vec<Listed>>,
}

impl Api {
    /// The kind that an object's `apiVersion` and `kind` name.
    pub async fn kind_of(&self, object: &Value) -> Result<ResourceInfo, Error> {
        let (api_version, kind) = (object.str_at(&["apiVersion"]), object.str_at(&["kind"]));
        let pick = |kinds: &Vec<ResourceInfo>| kinds.iter().find(|info| info.names.kind == kind).cloned();
        // The lock is held while asking, so that a batch asks once. A miss asks again: kinds come and go.
        let mut known = self.known_kinds.lock().await;
        if let Some(info) = known.get(api_version).and_then(pick) {
            return Ok(info);
        }
        let Some(kinds) = found(self.kinds_in(api_version).await)? else {
            // An unknown cluster is "not found" too, and deserves its own message.
            self.get::<Value>(&["apis"]).await?;
            return Err(self.unknown(format!("{kind} in {api_version}")));
        };
        let info = pick(&kinds).ok_or_else(|| self.unknown(format!("{kind} in {api_version}")));
        known.insert(api_version.to_owned(), kinds);
        info
    }

    /// The same kind, at another version if the object's is not served.
    pub(crate) async fn kind_at_any_version(&self, object: &Value) -> Result<ResourceInfo, Error> {
        match self.kind_of(object).await {
            Err(unknown @ Error::UnknownType { .. }) => {
                let (identity, (kinds, _)) = (Identity::of(object), self.discover().await?);
                kinds.into_iter().find(|kind| identity.is(&kind.group, &kind.names.kind)).ok_or(unknown)
            }
            kind => kind,
        }
    }

    /// The kind that a word means: its singular, plural, short name or kind in any case, optionally with
    /// `.group` or `.version.group`. The core group, which has no name to add, wins a tie.
    pub async fn kind_named(&self, word: &str) -> Result<ResourceInfo, Error> {
        if answers_to(&definitions(), word) {
            return Ok(definitions());
        }
        let (mut kinds, failure) = self.discover().await?;
        kinds.retain(|kind| answers_to(kind, word));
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

    /// Every kind, at its preferred version.
    pub(crate) async fn all_kinds(&self) -> Result<Vec<ResourceInfo>, Error> {
        let (mut kinds, failure) = self.discover().await?;
        keep_preferred_versions(&mut kinds);
        failure.map_or(Ok(kinds), Err)
    }

    /// Every version of every kind, preferred versions first, and one failure if a group did not answer.
    /// Clusters often list a group whose server is down, which must not hide the others.
    async fn discover(&self) -> Result<(Vec<ResourceInfo>, Option<Error>), Error> {
        let ask =
            async |root| self.call(self.request(Method::GET, &[root])?.header(ACCEPT, AGGREGATED)).await;
        let (core, named): (Value, Value) = tokio::try_join!(ask("api"), ask("apis"))?;
        if [&core, &named].iter().all(|answer| answer["kind"] == "APIGroupDiscoveryList") {
            return Ok(([&core, &named].into_iter().flat_map(aggregated_kinds).collect(), None));
        }
        let groups = named.items_at(&["groups"]).iter().flat_map(|group| group.items_at(&["versions"]));
        let api_versions = core.items_at(&["versions"]).iter().filter_map(Value::as_str);
        let api_versions = api_versions.chain(groups.map(|version| version.str_at(&["groupVersion"])));
        let asked = Vec::from_iter(api_versions.map(|api_version| self.kinds_in(api_version)));

        let (mut kinds, mut failure) = (Vec::new(), None);
        let mut answers = stream::iter(asked).buffered(CONCURRENT_GROUPS);
        while let Some(answer) = answers.next().await {
            match found(answer) {
                Ok(listed) => kinds.extend(listed.into_iter().flatten()),
                Err(error) => failure = Some(error),
            }
        }
        Ok((kinds, failure))
    }

    async fn kinds_in(&self, api_version: &str) -> Result<Vec<ResourceInfo>, Error> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let listed = self.get::<Listing>(&group_path(group, version)).await?.resources.unwrap_or_default();
        let info = |entry: &Listed| ResourceInfo {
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
        Ok(listed.iter().filter(|entry| !entry.name.contains('/')).map(info).collect())
    }

    fn unknown(&self, name: String) -> Error {
        Error::UnknownType { place: self.to_string(), name }
    }
}

fn aggregated_kinds(answer: &Value) -> Vec<ResourceInfo> {
    let mut kinds = Vec::new();
    for group in answer.items_at(&["items"]) {
        for version in group.items_at(&["versions"]) {
            kinds.extend(version.items_at(&["resources"]).iter().map(|entry| ResourceInfo {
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
                has_status:
                    entry.items_at(&["subresources"]).iter().any(|part| part["subresource"] == "status"),
                ..ResourceInfo::default()
            }));
        }
    }
    kinds
}

/// Whether a word from the command line can mean this kind.
pub(crate) fn answers_to(kind: &ResourceInfo, word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let (name, group) = word.split_once('.').unwrap_or((&word, &kind.group));
    let Names { plural, singular, kind: kind_name, short_names, .. } = &kind.names;
    [plural, singular, kind_name].into_iter().chain(short_names).any(|own| own.eq_ignore_ascii_case(name))
        && (group == kind.group || group == format!("{}.{}", kind.version, kind.group))
}

fn keep_preferred_versions(kinds: &mut Vec<ResourceInfo>) {
    let mut seen = std::collections::HashSet::new();
    kinds.retain(|kind| seen.insert(kind.plural().to_string()));
}

/// A kind whose place in the API is fixed, so that using it takes no discovery.
fn fixed(group: &str, kind: &str) -> ResourceInfo {
    let names = Names { plural: kind.to_lowercase() + "s", kind: kind.into(), ..Names::default() };
    ResourceInfo { group: group.into(), version: "v1".into(), names, ..ResourceInfo::default() }
}

pub(crate) fn namespaces() -> ResourceInfo {
    fixed("", "Namespace")
}

pub(crate) fn definitions() -> ResourceInfo {
    let mut kind = fixed("apiextensions.k8s.io", "CustomResourceDefinition");
    kind.names.short_names = vec!["crd".into(), "crds".into()];
    kind
}

/// One of the gateway's own kinds, such as `Cluster`.
pub(crate) fn gateway_kind(kind: &str) -> ResourceInfo {
    fixed(GATEWAY_GROUP, kind)
}
