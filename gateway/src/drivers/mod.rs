//! One interface to every sort of cluster.
//!
//! Code outside this module never asks which driver a cluster has. It asks what the driver can do: see
//! [`Capabilities`], [`Driver::storage`] and [`Driver::history`]. A new sort of cluster needs an implementation of
//! [`Driver`] beside `mesos.rs` and `kubernetes.rs`, and an arm in [`Drivers::open`].

mod agents;
mod attribution;
mod author_notes;
mod history;
mod kubernetes;
mod listing;
mod mesos;
mod open;
mod storage;
mod token_files;
mod unrecorded;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bcs_model::gateway::DriverKind;
use bcs_model::request::ApiRequest;
use bcs_model::status::Status;
use bcs_model::user::User;
use futures_util::future::BoxFuture;
use http::Method;
use jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::agents::{Agents, Presence, REPLICA_NAME, no_agent};
pub(crate) use self::author_notes::{AuthorNote, AuthorNotes, NotedChange, NotedWrite};
pub(crate) use self::history::{History, ObjectTest, Recorded, Since};
pub(crate) use self::listing::{ListPage, Pages, StoredKinds, collection_of, kinds_in};
pub(crate) use self::mesos::MesosDriver;
pub(crate) use self::open::Drivers;
pub(crate) use self::open::scratch_id;
pub(crate) use self::storage::Storage;
pub(crate) use self::token_files::TokenFiles;
use crate::protocol::json;

/// The name under which the gateway makes calls of its own.
pub(crate) const OWN_NAME: &str = "system:bcs-gateway";

/// The outcome of a call to a driver, once it is awaited.
pub(crate) type Answer<'a, T> = BoxFuture<'a, Result<T, Status>>;

/// One cluster, ready to be called. A driver authorises nothing: the caller must have done that.
pub(crate) trait Driver: Send + Sync {
    /// For labels and stored records. Decide nothing by it: ask for a capability.
    fn kind(&self) -> DriverKind;

    fn capabilities(&self) -> Capabilities;

    /// Answers a Kubernetes request. `api` is its parsed path and query, and its URI is relative to the cluster.
    fn call<'a>(&'a self, api: &'a ApiRequest, user: &'a User, request: Request) -> Answer<'a, Response>;

    /// Answers a request that the gateway makes for itself, for which no caller is impersonated.
    fn call_as_gateway<'a>(&'a self, api: &'a ApiRequest, request: Request) -> Answer<'a, Response> {
        Box::pin(async move { self.call(api, &gateway_user(), request).await })
    }

    /// When the gateway's credential on the cluster expires, if it has one that says so.
    fn credential_expiry(&self) -> BoxFuture<'_, Option<Timestamp>> {
        Box::pin(async { None })
    }

    /// Direct reads of the cluster's objects, if the gateway stores them.
    fn storage(&self) -> Option<&dyn Storage> {
        None
    }

    /// The earlier versions of the cluster's objects, if they are kept.
    fn history(&self) -> Option<&History> {
        None
    }
}

/// What a cluster does beyond storing and serving objects.
#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// It relays `exec`, `attach`, `portforward` and `proxy` to running workloads.
    pub(crate) reaches_workloads: bool,
    /// It signs its service accounts' tokens itself, so the gateway cannot revoke them.
    pub(crate) issues_tokens: bool,
    pub(crate) own_authoriser: OwnAuthoriser,
}

impl Capabilities {
    /// Who has the last word on this user's requests. A service account that an administrator acts as holds no grant,
    /// so a cluster with an authoriser of its own is always told its name.
    pub(crate) fn authoriser_for(self, user: &User) -> OwnAuthoriser {
        match self.own_authoriser {
            OwnAuthoriser::ChecksGateway if user.is_judged_by_rbac() => OwnAuthoriser::ChecksCaller,
            usual => usual,
        }
    }
}

/// Whether a cluster may still refuse what the gateway has allowed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OwnAuthoriser {
    /// The gateway's decision is final.
    None,
    /// The cluster checks the rights of the gateway's credential.
    ChecksGateway,
    /// The gateway impersonates each caller, and the cluster checks that caller's rights.
    ChecksCaller,
}

impl dyn Driver + '_ {
    /// Makes a further call for a user, which must have been authorised already or need no authorisation.
    pub(crate) async fn call_as(
        &self,
        user: &User,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Response, Status> {
        let (api, request) = build_request(method, url, body)?;
        self.call(&api, user, request).await
    }

    /// Makes a call for the gateway itself, and reads the answer.
    pub(crate) async fn ask(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Value, Status> {
        json::outcome(self.begin_asking(method, url, body).await?).await
    }

    /// What the cluster has at a URL, if anything.
    pub(crate) async fn get_if_served(&self, url: &str) -> Result<Option<Value>, Status> {
        match self.ask(Method::GET, url, None).await {
            Ok(answer) => Ok(Some(answer)),
            Err(status) if status.code == 404 => Ok(None),
            Err(status) => Err(status),
        }
    }

    /// Like [`Self::ask`], but leaves the answer unread.
    pub(crate) async fn begin_asking(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Response, Status> {
        let (api, request) = build_request(method, url, body)?;
        self.call_as_gateway(&api, request).await
    }
}

fn gateway_user() -> User {
    User { name: OWN_NAME.into(), ..User::default() }
}

pub(crate) fn build_request(
    method: Method,
    url: &str,
    body: Option<&Value>,
) -> Result<(ApiRequest, Request), Status> {
    let mut request = Request::new(Body::empty());
    *request.uri_mut() = url.parse().map_err(|_| Status::bad_request(format!("{url:?} is no URL")))?;
    let api = ApiRequest::parse(method.as_str(), request.uri().path(), request.uri().query())?;
    let media_type = if method == Method::PATCH { json::MERGE_PATCH } else { json::MEDIA_TYPE };
    *request.method_mut() = method;
    if let Some(body) = body {
        json::set_media_type(request.headers_mut(), media_type);
        json::replace(&mut request, body);
    }
    Ok((api, request))
}
