//! The path of a request. [`Gateway::serve`] lists its steps, and [`failure`] answers every refusal.

mod audit;
mod console;
mod dispatch;
mod exchange;
mod limits;
mod metrics;
mod stream;
mod tunnels;

use std::future::ready;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use bcs_mesos::MAX_BODY_BYTES;
use bcs_model::accept::Encoding;
use bcs_model::gateway::MAX_CHANGESET_BYTES;
use bcs_model::request::Verb;
use bcs_model::status::{AuditAnnotations, Reason, Status};
use bcs_model::user::User;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use http::{HeaderName, HeaderValue, StatusCode, header};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub(crate) use self::audit::{Audit, AuditOptions};
pub(crate) use self::console::HostedConsole;
use self::dispatch::Dispatch;
use self::exchange::Exchange;
pub(crate) use self::limits::{LimitOptions, Limits};
pub(crate) use self::metrics::Metrics;
use self::stream::{Handshake, Interruption, Supervision};
pub(crate) use self::tunnels::LocalAddress;
use self::tunnels::TunnelRequest;
use crate::access::{self, Destination};
use crate::identity::{self, Authenticator, Caller};
use crate::protocol::{Call, Dialect, PublicPage, Scope, is_for_console, json};
use crate::registry::{FIRST_CLUSTER, Registry};
use crate::routes::bcs::DefinitionNames;
use crate::routes::fleet::{self, Fleets};
use crate::routes::pages;

/// Kubernetes' own name for a request's id: a cluster's audit log then shows the same id as ours.
const REQUEST_ID: HeaderName = HeaderName::from_static("audit-id");
/// With the registry's own delay, this keeps a revocation under two seconds.
const STREAM_RECHECK_INTERVAL: Duration = Duration::from_secs(1);

/// At shutdown, a watch that the gateway serves itself sends a bookmark and ends. Any other is cut after this long.
const TIME_FOR_LAST_BOOKMARK: Duration = Duration::from_millis(500);

/// All that requests share.
pub(crate) struct Gateway {
    pub(crate) authenticator: Authenticator,
    pub(crate) registry: Arc<Registry>,
    pub(crate) limits: Limits,
    pub(crate) audit: Arc<Audit>,
    pub(crate) metrics: Metrics,
    pub(crate) fleets: Arc<Fleets>,
    pub(crate) console: HostedConsole,
    pub(crate) definition_names: DefinitionNames,
    /// Where other replicas reach this one, if that is not the address that agents connect to.
    pub(crate) replica_address: Option<SocketAddr>,
    /// Whether this is a test control plane, which also serves callers without a token.
    pub(crate) is_test_cluster: bool,
    /// Set when shutdown begins: `/readyz` fails, and all else goes on.
    pub(crate) draining: AtomicBool,
    /// Cancelled when connections and streams are to end.
    pub(crate) closing: CancellationToken,
}

/// Who sent a request.
enum Sender {
    /// A client, whose token is in the request's headers.
    Client,
    /// A fleet that is asking one of its members, for a caller who has been authenticated.
    Fleet(Arc<Caller>),
}

impl fleet::Pipeline for Gateway {
    fn handle_for_fleet(
        self: Arc<Self>,
        caller: Arc<Caller>,
        request: Request,
        peer: SocketAddr,
    ) -> BoxFuture<'static, Response> {
        self.limits.anonymous_account().run(self.handle_from(Sender::Fleet(caller), request, peer)).boxed()
    }
}

impl Gateway {
    /// Answers a request that has arrived over the network.
    pub(crate) fn handle(
        self: Arc<Self>,
        request: Request,
        peer: SocketAddr,
    ) -> impl Future<Output = Response> {
        self.limits.anonymous_account().run(self.handle_from(Sender::Client, request, peer))
    }

    async fn handle_from(
        self: Arc<Self>,
        sender: Sender,
        mut request: Request,
        peer: SocketAddr,
    ) -> Response {
        let mut observed = Observed { gateway: &self, exchange: Exchange::begin(&request, peer) };
        let exchange = &mut observed.exchange;
        let span = tracing::info_span!("request", id = %exchange.id);
        let id = exchange.id_as_header();
        request.headers_mut().insert(REQUEST_ID, id.clone());

        let wants_yaml = json::accept_header(request.headers()).contains("yaml")
            && json::negotiate(request.headers()) == Ok(Encoding::Yaml);
        let outcome = self.serve(sender, request, exchange).instrument(span).await;
        let mut response = outcome.unwrap_or_else(|status| {
            failure(status, if wants_yaml { Encoding::Yaml } else { Encoding::Json })
        });
        exchange.effects.annotations = response.extensions_mut().remove().unwrap_or_default();
        exchange.code = response.status().as_u16();
        response.headers_mut().insert(REQUEST_ID, id);

        // Dropping `observed` makes the audit record. A change is acknowledged only once that has been written.
        let waits_for_audit = self.audit.must_precede_answer(exchange);
        drop(observed);
        if waits_for_audit {
            self.audit.written().await;
        }
        response
    }

    async fn serve(
        self: &Arc<Self>,
        sender: Sender,
        mut request: Request,
        exchange: &mut Exchange,
    ) -> Result<Response, Status> {
        // Parse. An error waits until after authentication, so that a stranger learns nothing from it.
        if let Some(page) = PublicPage::parse(request.method(), request.uri().path()) {
            return pages::serve(
                page,
                &self.registry,
                &self.authenticator,
                self.draining.load(Ordering::Relaxed),
            );
        }
        if is_for_console(request.uri().path()) {
            return Ok(self.serve_console(request, exchange).await);
        }
        bcs_console::remove_cookies(request.headers_mut());
        if let Some(tunnel) = TunnelRequest::parse(request.method(), request.uri().path()) {
            return Box::pin(self.open_tunnel(tunnel, request, exchange)).await;
        }
        let call = Call::parse(request.method(), request.uri(), request.headers()).map(Arc::new);
        exchange.call = call.as_ref().ok().cloned();

        // Authenticate.
        let is_from_client = matches!(sender, Sender::Client);
        let mut caller = match &sender {
            Sender::Client if self.is_test_cluster => {
                Box::pin(self.identify_in_test_cluster(&mut request)).await?
            }
            Sender::Client => self.authenticator.identify(request.headers()).await?,
            Sender::Fleet(caller) => caller.clone(),
        };
        exchange.user = Some(caller.user.clone());
        self.confirm(&caller, &sender).await?;
        let mut call = call?;
        if let Some(impersonated) = caller.impersonating(request.headers_mut())? {
            caller = impersonated;
            exchange.user = Some(caller.user.clone());
        }

        // A credential that belongs to one cluster reaches it without a prefix, as in-cluster clients need.
        if call.lacks_prefix()
            && let Some(id) = self.own_cluster(&caller.user)?
        {
            call = Arc::new(Call { scope: Scope::Cluster(id), ..Call::clone(&call) });
            exchange.call = Some(call.clone());
        }

        // Limit. This comes first because authorising may have to ask the cluster. The request to a fleet holds one
        // permit for all the requests that the fleet makes, and its watches also count on their clusters.
        let account = self.limits.account_of(&caller.user, &call);
        bcs_limits::charge_to(account.party, account.patience);
        let mut permit = None;
        let mut member_permit = None;
        if is_from_client {
            permit = Some(self.limits.admit(&caller.user, &call, account.clone())?);
        } else if call.is_stream()
            && let Scope::Cluster(id) = &call.scope
        {
            member_permit = Some(self.limits.admit_for_fleet(&caller.user, id, account.clone())?);
        }

        // Authorise.
        let decision = self.registry.decide(|records| access::authorise(records, &caller.user, &call)).await;
        let destination = decision.map_err(|refusal| with_warning(refusal, &caller))?;
        exchange.note_destination(&destination, &call);

        // Read the body. That happens only now, so that nobody who is refused makes us hold one. A body for a
        // workload is streamed to it instead.
        let streams_body = exchange.reaches_workload && call.dialect == Dialect::Kubernetes;
        if !streams_body {
            let mut body = std::mem::take(request.body_mut());
            if call.api.verb.is_read() {
                request.headers_mut().remove(header::CONTENT_LENGTH);
            } else {
                let limit =
                    if call.dialect == Dialect::Changeset { MAX_CHANGESET_BYTES } else { MAX_BODY_BYTES };
                exchange.body = self
                    .limits
                    .receive(&account, request.version(), request.headers(), &mut body, limit)
                    .await?;
                *request.body_mut() = exchange.body.bytes.clone().into();
            }
        }

        // Audit. The record is made when the exchange ends, however it ends.
        self.audit.admit(&call)?;
        exchange.dispatched = true;

        // Dispatch.
        let is_watch = call.api.verb == Verb::Watch;
        let mut upgrade = None;
        let mut handshake = None;
        if call.upgrade && is_watch && !takes_upgrades(&destination) {
            handshake = Some(Box::new(Box::pin(Handshake::take(&mut request)).await?));
        } else if call.upgrade {
            upgrade = Some(hyper::upgrade::on(&mut request));
        }
        *request.uri_mut() = call.uri.clone();
        let effects = &mut exchange.effects;
        let dispatch = Dispatch {
            gateway: self,
            caller: &caller,
            call: &call,
            id: exchange.id,
            peer: exchange.peer,
            effects,
        };
        // A long-running request has no deadline even for its headers, so a revocation must reach it from the start.
        let mut interrupted = None;
        if call.is_stream() || call.api.is_long_running() {
            interrupted = Some(self.clone().until_interrupted(caller.clone(), call.clone()).boxed());
        }
        let mut response = tokio::select! {
            biased;
            response = dispatch.to(&destination, request) => response?,
            Some(interruption) = OptionFuture::from(interrupted.as_mut()) => return Err(interruption.into()),
        };
        if is_from_client && let Some(warning) = caller.warning() {
            json::add_warnings(response.headers_mut(), &[warning.into()]);
        }

        // Supervise the body, or the upgraded connection, for as long as it lasts.
        let response = Supervision {
            permit: permit.map(Arc::new),
            _member_permit: member_permit,
            interrupted,
            is_watch,
        }
        .attach(response, upgrade);
        Ok(match handshake {
            Some(handshake) => handshake.answer(response),
            None => response,
        })
    }

    /// A certificate counts before a token, and a request with neither is anonymous.
    async fn identify_in_test_cluster(&self, request: &mut Request) -> Result<Arc<Caller>, Status> {
        match request.extensions_mut().remove::<Arc<Caller>>() {
            Some(holder) => Ok(holder),
            None if identity::bearer(request.headers()).is_none() => Ok(Caller::anonymous()),
            None => self.authenticator.identify(request.headers()).await,
        }
    }

    /// The id of the one cluster that the user's credential is valid in, if it is valid in only one.
    fn own_cluster(&self, user: &User) -> Result<Option<String>, Status> {
        Ok(match &user.account {
            Some(account) => self.registry.records()?.cluster_id(&account.cluster).map(String::from),
            None if user.is_of_test_cluster => Some(FIRST_CLUSTER.into()),
            None => user.only_cluster.clone(),
        })
    }

    /// Checks that the caller's token is still valid.
    async fn confirm(&self, caller: &Caller, sender: &Sender) -> Result<(), Status> {
        let authenticator = &self.authenticator;
        match sender {
            Sender::Client => {
                let outcome =
                    self.registry.decide(|records| ready(authenticator.confirm(caller, &records))).await;
                outcome.inspect_err(|refusal| authenticator.log_refusal(caller, refusal))
            }
            // A fleet's watch asks its members again and again, also after the token that opened it has expired.
            Sender::Fleet(_) => {
                self.registry
                    .decide(|records| ready(authenticator.confirm_not_revoked(caller, &records)))
                    .await
            }
        }
    }

    /// Ends when the gateway closes, or when the caller loses the right to the call. A token's expiry is no such loss.
    async fn until_interrupted(self: Arc<Self>, caller: Arc<Caller>, call: Arc<Call>) -> Interruption {
        let closing = self.closing.child_token();
        // The token may have less than one interval left.
        if let Ok(records) = self.registry.records() {
            caller.keep_record(&self.registry, &records);
        }
        while closing.run_until_cancelled(tokio::time::sleep(STREAM_RECHECK_INTERVAL)).await.is_some() {
            match self.recheck(&caller, &call).await {
                Ok(()) => {}
                Err(failure) if failure.code >= 500 => break,
                Err(refusal) => return Interruption::Refused(refusal),
            }
        }
        if closing.is_cancelled() && call.api.verb == Verb::Watch {
            tokio::time::sleep(TIME_FOR_LAST_BOOKMARK).await;
        }
        Interruption::Unavailable
    }

    async fn recheck(&self, caller: &Caller, call: &Call) -> Result<(), Status> {
        let records = self.registry.records()?;
        self.authenticator.confirm_not_revoked(caller, &records)?;
        caller.keep_record(&self.registry, &records);
        access::authorise(records, &caller.user, call).await?;
        Ok(())
    }
}

/// Whether the destination is a server that switches protocols itself.
fn takes_upgrades(destination: &Destination) -> bool {
    matches!(destination, Destination::Cluster(cluster) if cluster.driver.capabilities().reaches_workloads)
}

fn with_warning(mut refusal: Status, caller: &Caller) -> Status {
    if let Some(warning) = caller.warning() {
        refusal.message = format!("{}; {warning}", refusal.message);
    }
    refusal
}

/// Reports an exchange when it is dropped, which also happens when the caller hangs up.
struct Observed<'a> {
    gateway: &'a Gateway,
    exchange: Exchange,
}

impl Drop for Observed<'_> {
    fn drop(&mut self) {
        let Exchange { id, method, uri, code, .. } = &self.exchange;
        tracing::debug!(%id, %method, path = uri.path(), code, "answered");
        self.gateway.audit.record(&self.exchange);
        self.gateway.metrics.record(&self.exchange);
    }
}

/// The one place where a failure becomes a response.
fn failure(status: Status, encoding: Encoding) -> Response {
    let code = StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = json::respond(code, &status.to_json(), encoding);
    let headers = response.headers_mut();
    if let Some(seconds) = status.details.as_ref().and_then(|details| details.retry_after_seconds) {
        headers.insert(header::RETRY_AFTER, seconds.into());
    }
    if status.reason == Reason::Unauthorized {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    json::add_warnings(headers, &status.warnings);
    if status.annotations != AuditAnnotations::default() {
        response.extensions_mut().insert(status.annotations);
    }
    response
}
