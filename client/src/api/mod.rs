//! The Kubernetes API as the gateway serves it.
//!
//! A [`Gateway`] holds the connection and hands out an [`Api`] for each cluster or fleet. An `Api` finds kinds by
//! discovery and hands out a [`Collection`] for each, which has the verbs.

mod changeset;
mod collection;
mod discovery;
mod gateway;
mod list;
mod watch;

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use bcs_model::resource::ResourceInfo;
use bcs_model::status::Status;
use bcs_model::{codec, names};
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use url::Url;

pub use self::changeset::ChangesetAnswer;
pub use self::changeset::{item, object_in};
pub(crate) use self::collection::FIELD_MANAGER;
pub use self::collection::{Collection, MERGE_PATCH, WriteOptions};
pub use self::discovery::Kinds;
use self::gateway::below;
pub(crate) use self::gateway::refusal;
pub use self::gateway::{Gateway, Transport};
pub use self::list::{ObjectList, Selection, Shape};
pub use self::watch::{Event, EventType, Watch};
use crate::error::Error;

/// One Kubernetes API behind the gateway: a cluster's, a fleet's, or the gateway's own.
///
/// It displays as its name in a message, such as `cluster "local"`.
#[derive(Clone)]
pub struct Api {
    pub(crate) gateway: Gateway,
    target: Target,
    root: Url,
    /// The kinds that discovery has listed so far, by `apiVersion`.
    known_kinds: Arc<Mutex<HashMap<String, Vec<ResourceInfo>>>>,
}

/// Whose API it is.
#[derive(Clone)]
enum Target {
    Gateway,
    Cluster { id: String },
    Fleet { name: String },
}

impl Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Gateway => f.write_str("the gateway"),
            Target::Cluster { id } => write!(f, "cluster {id:?}"),
            Target::Fleet { name } => write!(f, "fleet {name:?}"),
        }
    }
}

impl Api {
    fn new(gateway: Gateway, root: Url, target: Target) -> Self {
        Self { gateway, target, root, known_kinds: Arc::default() }
    }

    /// The URL to give as `server` in a kubeconfig.
    pub fn url(&self) -> &str {
        self.root.as_str().trim_end_matches('/')
    }

    pub(crate) fn cluster_id(&self) -> Option<&str> {
        match &self.target {
            Target::Cluster { id } => Some(id),
            Target::Gateway | Target::Fleet { .. } => None,
        }
    }

    pub(crate) fn is_fleet(&self) -> bool {
        matches!(self.target, Target::Fleet { .. })
    }

    /// The same API with its warnings dropped. Listing every kind would otherwise warn about each deprecated one.
    pub fn without_warnings(&self) -> Self {
        Self { gateway: self.gateway.clone().on_warning(|_| {}), ..self.clone() }
    }

    /// A kind's objects in one namespace, or with `None` in all. A cluster-scoped kind ignores the namespace.
    pub fn objects<'a>(&'a self, kind: &'a ResourceInfo, namespace: Option<&'a str>) -> Collection<'a> {
        let namespace = if kind.namespaced { namespace } else { None };
        Collection { api: self, kind, namespace }
    }

    /// Reads any path below this API, given as its segments.
    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        self.call(self.request(Method::GET, path)?).await
    }

    /// Starts a request for a path below this API. Add its query and body, and send it with [`Api::call`].
    pub fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder, Error> {
        // Dropping an empty or dotted segment would turn a request for one object into one for all.
        match path.iter().find(|segment| segment.is_empty() || !names::path_segment(segment).is_empty()) {
            Some(segment) => Err(Status::bad_request(format!("{segment:?} cannot be a name")).into()),
            None => Ok(self.gateway.request(method, below(&self.root, path.iter().copied()))),
        }
    }

    /// Sends a request and reads its JSON answer.
    pub async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        let response = self.gateway.send(request).await?;
        parse_answer(&response.bytes().await.map_err(|error| self.gateway.failure(error))?)
    }
}

/// Parses an answer as files are parsed, so that a number is one value however a cluster spells it.
fn parse_answer<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    Ok(codec::wrapping_json(json).map_err(serde::de::Error::custom).and_then(serde_json::from_value)?)
}

/// The segments of the path at which one version of an API group is served.
pub(crate) fn group_path<'a>(group: &'a str, version: &'a str) -> Vec<&'a str> {
    if group.is_empty() { vec!["api", version] } else { vec!["apis", group, version] }
}
