//! Reading all that a cluster holds: its kinds, and their objects in pages.

use axum::body::Bytes;
use bcs_model::builtin;
use bcs_model::json::ValueExt;
use bcs_model::request::Target;
use bcs_model::resource::{Names, ResourceInfo};
use bcs_model::status::Status;
use futures_util::future::join_all;
use http::{HeaderValue, Method, header};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use url::form_urlencoded::Serializer;

use super::{Driver, build_request};
use crate::protocol::{json, path_of};

const PAGE_OBJECTS: &str = "250";
const GROUPS_AT_ONCE: usize = 16;
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json";

/// The kinds of which a cluster stores objects.
#[derive(Default)]
pub(crate) struct StoredKinds {
    /// Each at the version that a Mesos-style cluster would store, or else at the preferred one.
    pub(crate) kinds: Vec<ResourceInfo>,
    /// The groups that did not answer, and so may have more kinds.
    pub(crate) unavailable: Vec<String>,
}

impl StoredKinds {
    /// Asks a cluster's discovery.
    pub(crate) async fn of(driver: &dyn Driver) -> Result<Self, Status> {
        let groups = driver.ask(Method::GET, "/apis", None).await?;
        let mut versions = vec![("", "v1")];
        for group in groups.items_at(&["groups"]) {
            let names = group.items_at(&["versions"]).iter().map(|version| version.str_at(&["version"]));
            versions.extend(names.map(|version| (group.str_at(&["name"]), version)));
        }

        let mut stored = Self::default();
        for some in versions.chunks(GROUPS_AT_ONCE) {
            let answers =
                join_all(some.iter().map(|(group, version)| kinds_in(driver, group, version))).await;
            for ((group, _), answer) in some.iter().zip(answers) {
                match answer {
                    Ok(kinds) => kinds.into_iter().for_each(|kind| stored.add(kind)),
                    Err(failure) if group.is_empty() => return Err(failure),
                    // The metrics APIs are the ones most often down, and they store nothing.
                    Err(_) if group.ends_with("metrics.k8s.io") => {}
                    Err(_) => stored.unavailable.push((*group).to_owned()),
                }
            }
        }
        Ok(stored)
    }

    fn add(&mut self, kind: ResourceInfo) {
        let is_stored_here = |info: &ResourceInfo| {
            info.plural() == kind.plural()
                && info.version == kind.version
                && builtin::stored_as(info).is_none()
        };
        match self.kinds.iter_mut().find(|known| known.plural() == kind.plural()) {
            Some(known) if builtin::infos().iter().any(is_stored_here) => *known = kind,
            Some(_) => {}
            None => self.kinds.push(kind),
        }
    }
}

/// The kinds in one version of a group whose objects can be listed and deleted. There are none if it is not served.
pub(crate) async fn kinds_in(
    driver: &dyn Driver,
    group: &str,
    version: &str,
) -> Result<Vec<ResourceInfo>, Status> {
    let collection = path_of(&Target { group: group.into(), version: version.into(), ..Target::default() });
    let listed = match driver.ask(Method::GET, collection.trim_end_matches('/'), None).await {
        Err(refusal) if refusal.code == 404 => return Ok(Vec::new()),
        listed => listed?,
    };
    let resources = listed.items_at(&["resources"]);
    let mut kinds = Vec::new();
    for resource in resources {
        let plural = resource.str_at(&["name"]);
        let has_verb = |verb: &str| resource.items_at(&["verbs"]).iter().any(|listed| listed == verb);
        if !plural.contains('/') && has_verb("list") && has_verb("delete") {
            kinds.push(ResourceInfo {
                group: group.into(),
                version: version.into(),
                names: Names {
                    plural: plural.into(),
                    kind: resource.str_at(&["kind"]).into(),
                    ..Names::default()
                },
                namespaced: resource["namespaced"] == true,
                has_status: resources
                    .iter()
                    .any(|other| other.str_at(&["name"]).strip_suffix("/status") == Some(plural)),
                ..ResourceInfo::default()
            });
        }
    }
    Ok(kinds)
}

/// A kind's objects in one namespace, or in all. A cluster-scoped kind ignores the namespace.
pub(crate) fn collection_of(kind: &ResourceInfo, namespace: Option<&str>) -> Target {
    Target {
        group: kind.group.clone(),
        version: kind.version.clone(),
        plural: kind.names.plural.clone(),
        namespace: if kind.namespaced { namespace.map(String::from) } else { None },
        ..Target::default()
    }
}

/// Lists a collection as the gateway, one page at a time.
pub(crate) struct Pages<'a> {
    driver: &'a dyn Driver,
    kind: &'a ResourceInfo,
    path: String,
    accept: &'static str,
    /// The token of the next page, until the last has been read.
    next: Option<String>,
}

/// One page of a list. Its objects stay text until they are needed, since that is far smaller.
#[derive(Deserialize)]
pub(crate) struct ListPage {
    pub(crate) metadata: ListMetadata,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ListMetadata {
    pub(crate) resource_version: String,
    r#continue: String,
}

impl<'a> Pages<'a> {
    pub(crate) fn new(driver: &'a dyn Driver, kind: &'a ResourceInfo, namespace: Option<&str>) -> Self {
        let path = path_of(&collection_of(kind, namespace));
        Self { driver, kind, path, accept: json::MEDIA_TYPE, next: Some(String::new()) }
    }

    /// The same list, with nothing but each object's metadata.
    pub(crate) fn of_metadata(self) -> Self {
        Self { accept: METADATA_LIST, ..self }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<ListPage>, Status> {
        let Some(token) = self.next.take() else { return Ok(None) };
        let query = Serializer::new(String::new())
            .extend_pairs([("limit", PAGE_OBJECTS), ("continue", &token)])
            .finish();
        let (api, mut request) = build_request(Method::GET, &format!("{}?{query}", self.path), None)?;
        request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(self.accept));
        let body: Bytes = json::successful_body(self.driver.call_as_gateway(&api, request).await?).await?;
        let page: ListPage = serde_json::from_slice(&body).map_err(json::unreadable)?;
        if !page.metadata.r#continue.is_empty() {
            self.next = Some(page.metadata.r#continue.clone());
        }
        Ok(Some(page))
    }

    /// Calls `visit` with each object of every page.
    pub(crate) async fn for_each(mut self, mut visit: impl FnMut(Value)) -> Result<(), Status> {
        while let Some(page) = self.next().await? {
            for object in page.objects(self.kind) {
                bcs_limits::pace().await.map_err(bcs_mesos::too_busy)?;
                visit(object?);
            }
        }
        Ok(())
    }
}

impl ListPage {
    /// Its objects, each with its `apiVersion` and `kind`, which Kubernetes leaves out of the lists of built-in kinds.
    pub(crate) fn objects<'a>(
        &'a self,
        kind: &'a ResourceInfo,
    ) -> impl Iterator<Item = Result<Value, Status>> + Send + 'a {
        self.items.iter().flatten().map(|item| {
            let mut object =
                bcs_model::codec::wrapping_json(item.get().as_bytes()).map_err(json::unreadable)?;
            object.set_at(&["apiVersion"], kind.api_version());
            object.set_at(&["kind"], kind.names.kind.as_str());
            Ok(object)
        })
    }
}
