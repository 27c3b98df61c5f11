//! What the console needs of the gateway that serves it.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::Request;
use axum::response::Response;
use bcs_model::gateway::LoginOptions;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Status;
use bcs_model::user::User;
use futures_util::future::BoxFuture;
use jiff::Timestamp;

use crate::links::Place;

/// The gateway, for the length of one request to the console.
pub trait Host: Send + Sync {
    /// The bearer of a token, if it is valid now. The console's own work then counts against their share.
    fn identify<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Arc<dyn Caller>, Status>>;

    /// The issuers at which people can sign in.
    fn login_options(&self) -> LoginOptions;

    /// The authority of the gateway's certificate as PEM in base64, unless it is a public one.
    fn authority(&self) -> Result<Option<String>, Status>;

    /// Stores a new session for all replicas. It may end the owner's oldest, and is refused if they sign in too often.
    fn add_session<'a>(&'a self, key: &'a SessionKey, content: Bytes) -> BoxFuture<'a, Result<(), Status>>;

    /// A session's content, unless it has been removed or has expired.
    fn session<'a>(&'a self, key: &'a SessionKey) -> BoxFuture<'a, Option<Bytes>>;

    /// Replaces a session's content, or with `None` removes the session, if it still has the `old` content. Tells whether
    /// it had. Of several callers on any replicas, only one succeeds.
    fn replace_session<'a>(
        &'a self,
        key: &'a SessionKey,
        old: &'a Bytes,
        new: Option<Bytes>,
    ) -> BoxFuture<'a, Result<bool, Status>>;
}

/// Somebody whose token is valid.
pub trait Caller: Send + Sync {
    /// Who they are.
    fn user(&self) -> &User;

    /// Whether they manage clusters, fleets, grants and tokens.
    fn is_administrator(&self) -> bool;

    /// The id of the one cluster that their token is valid in, if it is valid in only one.
    fn only_cluster(&self) -> Option<String>;

    /// Makes a request with their token. It is authenticated, limited, authorised and audited like one from the network.
    fn send(&self, request: Request) -> BoxFuture<'static, Response>;

    /// Where the gateway lets them list each of these kinds; in a fleet, in any member. This decides only what pages offer.
    fn may_list<'a>(
        &'a self,
        place: &'a Place,
        kinds: &'a [ResourceInfo],
    ) -> BoxFuture<'a, Result<Vec<Listable>, Status>>;
}

/// Where somebody may list a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listable {
    /// In no namespace.
    Nowhere,
    /// Only namespace by namespace, and perhaps not in all.
    InNamespaces,
    /// Across the whole cluster.
    Everywhere,
}

/// Names a stored session. Its texts are digests in URL-safe base64.
pub struct SessionKey {
    /// The same for all of one user's sessions.
    pub owner: String,
    /// When it ends.
    pub expires: Timestamp,
    /// Tells it from the owner's others.
    pub id: String,
}
