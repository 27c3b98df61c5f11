//! A fleet's URL: a read-only Kubernetes API over every cluster that a selector matches.
//!
//! Each request to a member enters the pipeline as the caller, so it is authorised, audited, counted and revoked
//! like any other request. Nothing is remembered between
//! requests: versions and continue tokens hold all that is needed, so any replica can go on.

mod backlog;
mod bounded;
mod discovery;
mod follower;
mod get;
mod jobs;
mod list;
mod member_list;
mod merge;
mod pages;
mod readable;
mod source;
mod tally;
mod version;
mod watch;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_model::accept::MediaRange;
use bcs_model::gateway::{EVERY_CLUSTER, FleetMembers};
use bcs_model::options::ListOptions;
use bcs_model::request::{ApiRequest, Query, Verb};
use bcs_model::status::{Reason, Status};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderValue, header};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use url::form_urlencoded::Serializer;

use self::bounded::LargeAnswers;
use self::follower::SilenceChecks;
use self::member_list::Form;
use super::per_cluster::PerCluster;
use crate::identity::Caller;
use crate::protocol::{Call, Dialect, json};
use crate::registry::{Records, Registry};
use crate::support::flags::{duration, lifetime};

#[derive(clap::Args)]
pub(crate) struct FleetOptions {
    /// How long a request to a fleet waits for one of its clusters
    #[arg(long, env = "BCS_FLEET_MEMBER_TIMEOUT", default_value = "10s", value_parser = duration)]
    #[arg(value_name = "TIME")]
    fleet_member_timeout: Duration,
    /// How long a fleet's watch may hear nothing from one of its clusters before it asks whether it missed anything
    #[arg(long, env = "BCS_FLEET_MEMBER_SILENCE", default_value = "90s", value_parser = lifetime)]
    #[arg(value_name = "TIME")]
    fleet_member_silence: Duration,
}

/// The way back into the pipeline, which this module cannot import because the pipeline imports it.
pub(crate) trait Pipeline: Send + Sync {
    /// Handles a request that a fleet makes for a caller. The caller's own request has been authenticated, and
    /// already counts towards their limits.
    fn handle_for_fleet(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: Request,
        peer: SocketAddr,
    ) -> BoxFuture<'static, Response>;
}

/// Where a request to a fleet came from. The requests to the members are made in the same name.
pub(crate) struct Origin {
    pub(crate) pipeline: Arc<dyn Pipeline>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) peer: SocketAddr,
}

/// What the requests to all fleets share.
pub(crate) struct Fleets {
    registry: Arc<Registry>,
    options: FleetOptions,
    /// Cancelled when the gateway begins to shut down.
    closing: CancellationToken,
    silence_checks: PerCluster<SilenceChecks>,
}

/// One caller's request to one fleet.
struct FleetRequest {
    shared: Arc<Fleets>,
    name: String,
    origin: Origin,
    api: Arc<ApiRequest>,
    /// The request's `Accept` header.
    accept: String,
    /// The members' own warnings, such as of a deprecated version.
    relayed: Mutex<Vec<HeaderValue>>,
    large_answers: LargeAnswers,
}

impl Fleets {
    pub(crate) fn new(
        registry: Arc<Registry>,
        options: FleetOptions,
        closing: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self { registry, options, closing, silence_checks: PerCluster::default() })
    }

    pub(crate) fn serve(
        self: &Arc<Self>,
        name: &str,
        origin: Origin,
        call: &Call,
        request: Request,
    ) -> BoxFuture<'static, Result<Response, Status>> {
        // History is asked of one cluster at a time.
        if call.dialect != Dialect::Kubernetes {
            return std::future::ready(Err(Status::no_such_path())).boxed();
        }
        let fleet = FleetRequest {
            shared: self.clone(),
            name: name.to_owned(),
            origin,
            api: call.api.clone(),
            accept: json::accept_header(request.headers()).to_owned(),
            relayed: Mutex::default(),
            large_answers: LargeAnswers::default(),
        };
        Arc::new(fleet).answer().boxed()
    }
}

impl FleetRequest {
    async fn answer(self: Arc<Self>) -> Result<Response, Status> {
        let api = &self.api;
        if !api.verb.is_read() {
            return Err(self.refusal("is read-only: use `bcs-client apply --fleet`, or one cluster at"));
        }
        if api.target.as_ref().is_some_and(|target| target.subresource.is_some()) {
            return Err(self.refusal("serves no subresources: ask one cluster at"));
        }
        let records = self.shared.registry.latest().await?;
        if api.segments == ["members"] {
            return self.members(&records);
        }
        if api.target.is_none() {
            return discovery::answer(&self, records).await;
        }
        let form = Form::negotiate(&self.accepted(), &api.query)?;
        match api.verb {
            Verb::Get => get::get(&self, form, self.readable(&records).await).await,
            Verb::Watch => watch::open(&self, form, &self.options()?, records).await,
            _ => list::list(&self, form, &self.options()?, self.readable(&records).await).await,
        }
    }

    /// The members that the caller may see.
    ///
    /// A caller who is about to write to every member adds `complete=true`. They are then refused if the fleet has
    /// members that they cannot see, without being told which or how many. The fleet `all` stands for whatever the
    /// caller may use, so it is always complete.
    fn members(&self, records: &Records) -> Result<Response, Status> {
        let name = &self.name;
        let known = self.visible_members(records);
        let has_others = records.members(name).is_some_and(|members| members.len() > known.len());
        if has_others && name != EVERY_CLUSTER && self.api.query.text("complete") == "true" {
            let message = format!("the fleet {name:?} has clusters on which you hold no grant");
            return Err(Status::new(Reason::Forbidden, message));
        }
        Ok(Json(FleetMembers { clusters: known }).into_response())
    }

    fn refusal(&self, why: &str) -> Status {
        let name = &self.name;
        let path = self.api.segments.join("/");
        Status::new(Reason::MethodNotAllowed, format!("the fleet {name:?} {why} /clusters/{{id}}/{path}"))
    }

    fn accepted(&self) -> Vec<MediaRange<'_>> {
        MediaRange::parse_all(&self.accept)
    }

    /// Checks here, once, the options that every member would refuse alike.
    fn options(&self) -> Result<ListOptions, Status> {
        let query = &self.api.query;
        if query.get("sendInitialEvents").is_some() || query.text("resourceVersionMatch") == "Exact" {
            let message =
                "a fleet takes neither sendInitialEvents nor resourceVersionMatch=Exact: list, then watch";
            return Err(Status::new(Reason::Invalid, message));
        }
        let usual = ["labelSelector", "fieldSelector", "limit", "timeoutSeconds", "allowWatchBookmarks"];
        let given = usual.into_iter().filter_map(|name| Some((name, query.get(name)?)));
        let query = Query::parse(&Serializer::new(String::new()).extend_pairs(given).finish());
        ListOptions::parse(&query, self.api.verb == Verb::Watch)
    }

    fn respond(&self, media_type: HeaderValue, body: impl Into<Body>, warnings: &[String]) -> Response {
        let mut response = ([(header::CONTENT_TYPE, media_type)], body.into()).into_response();
        json::add_warnings(response.headers_mut(), warnings);
        for warning in self.relayed.lock().iter() {
            response.headers_mut().append(header::WARNING, warning.clone());
        }
        response
    }

    fn respond_json(&self, body: impl Into<Body>, warnings: &[String]) -> Response {
        self.respond(HeaderValue::from_static(json::MEDIA_TYPE), body, warnings)
    }
}

/// Tells the caller to list again.
fn expired(why: impl std::fmt::Display) -> Status {
    Status::new(Reason::Expired, format!("{why}; list again"))
}
