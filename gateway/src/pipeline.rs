//! The path of a request. [`Gateway::serve`] lists its steps, and [`failure`] answers every refusal.

use std::future::ready;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_model::rbac::TokenRequest;
use bcs_model::request::Verb;
use bcs_model::status::{Reason, Status};
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use http::{HeaderName, HeaderValue, StatusCode, header};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::access::{self, Destination, Review};
use crate::audit::Audit;
use crate::exchange::Exchange;
use crate::identity::{Authenticator, Caller};
use crate::limits::Limits;
use crate::metrics::Metrics;
use crate::registry::{self, Registry};
use crate::route::{Call, Dialect, Page};
use crate::stream::{Lease, Withdrawal};
use crate::{bcs, fleet, history, json, pages};

/// Kubernetes' own name for a request's id: a cluster's audit log then shows the same id as ours.
const REQUEST_ID: HeaderName = HeaderName::from_static("audit-id");
/// With the registry's own delay, this keeps a revocation under two seconds.
const STREAM_RECHECK_INTERVAL: Duration = Duration::from_secs(1);

/// All that requests share.
pub(crate) struct Gateway {
    pub(crate) authenticator: Authenticator,
    pub(crate) registry: Arc<Registry>,
    pub(crate) limits: Limits,
    pub(crate) audit: Arc<Audit>,
    pub(crate) metrics: Metrics,
    /// Set when shutdown begins: `/readyz` fails, and all else goes on.
    pub(crate) draining: AtomicBool,
    /// Cancelled when connections and streams are to end.
    pub(crate) closing: CancellationToken,
}

impl Gateway {
    pub(crate) async fn handle(self: Arc<Self>, mut request: Request, peer: SocketAddr) -> Response {
        let mut observed = Observed { gateway: &self, exchange: Exchange::begin(&request, peer) };
        let exchange = &mut observed.exchange;
        let span = tracing::info_span!("request", id = %exchange.id);
        let id = exchange.id_as_header();
        request.headers_mut().insert(REQUEST_ID, id.clone());

        let mut response = self.serve(request, exchange).instrument(span).await.unwrap_or_else(failure);
        exchange.code = response.status().as_u16();
        exchange.access_changes = response.extensions_mut().remove().unwrap_or_default();
        response.headers_mut().insert(REQUEST_ID, id);
        let is_held_back = self.audit.holds_back(exchange);
        drop(observed);
        if is_held_back {
            self.audit.written().await;
        }
        response
    }

    async fn serve(
        self: &Arc<Self>,
        mut request: Request,
        exchange: &mut Exchange,
    ) -> Result<Response, Status> {
        // Parse. A stranger learns nothing, not even that a path is malformed.
        if let Some(page) = Page::parse(request.method(), request.uri().path()) {
            return pages::serve(self, page);
        }
        let call = Call::parse(request.method(), request.uri(), request.headers()).map(Arc::new);
        exchange.call = call.as_ref().ok().cloned();

        // Authenticate.
        let fanned_out = request.extensions_mut().remove::<fleet::FannedOut>();
        let is_fanned_out = fanned_out.is_some();
        let caller = match fanned_out {
            Some(fleet::FannedOut(caller)) => caller,
            None => self.authenticator.identify(request.headers()).await?,
        };
        exchange.user = Some(caller.user.clone());
        self.confirm(&caller, is_fanned_out).await?;
        let call = call?;

        // Limit. This comes first because authorising may have to ask the cluster.
        let permit = if is_fanned_out { None } else { Some(self.limits.admit(&caller.user, &call)?) };

        // Authorise.
        access::refuse_impersonation(request.headers())?;
        let decision = self.registry.decide(|records| access::authorise(records, &caller.user, &call)).await;
        let destination = decision.map_err(|refusal| with_warning(refusal, &caller))?;
        exchange.driver = destination.driver_name();

        // The body is read only now, so that nobody who is refused makes us hold one.
        if !(call.api.reaches_a_workload()
            && call.dialect == Dialect::Kubernetes
            && destination.is_kubernetes())
        {
            let body = &mut std::mem::take(request.body_mut());
            if call.api.verb.is_read() {
                request.headers_mut().remove(header::CONTENT_LENGTH);
            } else {
                exchange.body = self.limits.receive(request.headers(), body).await?;
                *request.body_mut() = exchange.body.clone().into();
            }
        }

        // Audit. The record is made when the exchange ends, however it ends.
        self.audit.admit(&call)?;
        exchange.note_dispatch(&call, &mut request);

        // Dispatch.
        let upgrade = call.upgrade.then(|| hyper::upgrade::on(&mut request));
        *request.uri_mut() = call.uri.clone();
        request.extensions_mut().insert(call.api.clone());
        request.extensions_mut().insert(caller.user.clone());
        let dispatched = self.dispatch(&destination, &caller, &call, request, exchange.peer);
        let may_last = call.is_stream() || call.api.is_long_running();
        let mut withdrawn =
            may_last.then(|| self.clone().until_withdrawn(caller.clone(), call.clone()).boxed());
        // Even the headers of such an answer have no deadline, so a revocation must reach it from the start.
        let mut response = tokio::select! {
            biased;
            response = dispatched => response?,
            Some(withdrawal) = OptionFuture::from(withdrawn.as_mut()) => return Err(withdrawal.into()),
        };
        if !is_fanned_out && let Some(warning) = caller.warning() {
            json::add_warnings(response.headers_mut(), &[warning.into()]);
        }
        let is_watch = call.api.verb == Verb::Watch;
        Ok(Lease { permit: permit.map(Arc::new), withdrawn, is_watch }.govern(response, upgrade))
    }

    /// A fleet's watch asks its members again and again, also after the token that opened it has expired.
    async fn confirm(&self, caller: &Caller, is_fanned_out: bool) -> Result<(), Status> {
        let authenticator = &self.authenticator;
        if is_fanned_out {
            return self
                .registry
                .decide(|records| ready(authenticator.confirm_not_revoked(caller, &records)))
                .await;
        }
        let outcome = self.registry.decide(|records| ready(authenticator.confirm(caller, &records))).await;
        outcome.inspect_err(|refusal| authenticator.log_refusal(caller, refusal))
    }

    /// The rare branches are boxed, so that the future of an ordinary request stays small.
    async fn dispatch(
        self: &Arc<Self>,
        destination: &Destination,
        caller: &Arc<Caller>,
        call: &Call,
        request: Request,
        peer: SocketAddr,
    ) -> Result<Response, Status> {
        if let Some(review) = Review::asked_by(&call.api)
            && !matches!(destination, Destination::Fleet(_))
        {
            return Box::pin(review.answer(&self.registry, destination, &caller.user, request)).await;
        }
        if let (Destination::Cluster(cluster), Some(account)) =
            (destination, TokenRequest::made_by(&call.api))
        {
            return Box::pin(access::issue_token(self, caller, cluster, account, request)).await;
        }
        if let Destination::Cluster(cluster) = destination
            && let Some(revision) = access::past_revision(&call.api)
        {
            let refusal =
                access::refusal_of_revision(&self.registry, cluster, &caller.user, &call.api, revision);
            if let Some(response) = Box::pin(refusal).await? {
                return Ok(response);
            }
        }
        match (destination, call.dialect) {
            (_, Dialect::History) => {
                Box::pin(history::serve(&self.registry, destination, caller, &call.api, request)).await
            }
            (Destination::Cluster(cluster), Dialect::Kubernetes) => cluster.driver.call(request).await,
            (Destination::Cluster(cluster), Dialect::BcsDefinitions) => {
                Box::pin(bcs::definitions(&cluster.driver, &call.api, request)).await
            }
            (Destination::Cluster(cluster), Dialect::BcsObjects) => {
                Box::pin(bcs::objects(&cluster.driver, &call.api, request)).await
            }
            (Destination::Outlines(cluster), _) => {
                Box::pin(cluster.queues.outlines.list(&cluster.driver, caller.user.clone())).await
            }
            (Destination::Fleet(name), _) => {
                fleet::serve(self.clone(), name, caller.clone(), call, request, peer).await
            }
            (Destination::Metrics, _) => Box::pin(self.metrics.report(self)).await,
            (Destination::Registry, _) => {
                let signer = self.authenticator.signer();
                Box::pin(registry::serve(&self.registry, &signer, &caller.user, &call.api, request)).await
            }
        }
    }

    /// Ends when the gateway closes, or when the caller loses the right to the call. A token's expiry is no such loss.
    async fn until_withdrawn(self: Arc<Self>, caller: Arc<Caller>, call: Arc<Call>) -> Withdrawal {
        let closing = self.closing.child_token();
        // The token may have less than one interval left.
        if let Ok(records) = self.registry.records() {
            caller.keep_record(&self.registry, &records);
        }
        while closing.run_until_cancelled(tokio::time::sleep(STREAM_RECHECK_INTERVAL)).await.is_some() {
            match self.recheck(&caller, &call).await {
                Ok(()) => {}
                Err(failure) if failure.code >= 500 => break,
                Err(refusal) => return Withdrawal::Refused(refusal),
            }
        }
        Withdrawal::Unavailable
    }

    async fn recheck(&self, caller: &Caller, call: &Call) -> Result<(), Status> {
        let records = self.registry.records()?;
        self.authenticator.confirm_not_revoked(caller, &records)?;
        caller.keep_record(&self.registry, &records);
        access::authorise(records, &caller.user, call).await?;
        Ok(())
    }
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
fn failure(status: Status) -> Response {
    let code = StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = (code, Json(status.to_json())).into_response();
    let headers = response.headers_mut();
    if let Some(seconds) = status.details.as_ref().and_then(|details| details.retry_after_seconds) {
        headers.insert(header::RETRY_AFTER, seconds.into());
    }
    if status.reason == Reason::Unauthorized {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    json::add_warnings(headers, &status.warnings);
    response
}
