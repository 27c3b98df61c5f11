//! One API server, with the credentials for it.

use std::path::Path;
use std::time::Duration;

use axum::body::Body;
use bcs_model::gateway::{Credentials, Endpoint, Readiness};
use bcs_model::request::ApiRequest;
use bcs_model::status::{Reason, Status};
use bcs_net::Proxy;
use http::{Request, Response, StatusCode, Uri, Version, header};
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;

use crate::connect::{self, Connector, LivenessProbe};
use crate::headers;
use crate::request_kind::RequestKind;
use crate::settings::{self, SettingsError};
use crate::token::Token;

/// A little over the minute after which an API server gives up on a request that is not long-running.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(65);
/// This is under the API server's 90 s, so that nothing is sent on a connection that it is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// The connections to one cluster's API server.
pub struct ApiServer {
    id: String,
    /// Where the gateway serves this cluster.
    prefix: String,
    server: Uri,
    /// The proxy's address for the log, without its password.
    proxy_address: Option<String>,
    credentials: Credentials,
    token: Token,
    client: Client<Connector, Body>,
    /// Opens a new connection for each request.
    unpooled: Client<Connector, Body>,
    liveness: LivenessProbe,
}

impl ApiServer {
    /// Prepares to reach the cluster that errors will call `id`. Nothing is sent yet.
    ///
    /// A `token_file` is read again as it changes, and takes the place of the credentials' token.
    pub fn new(
        id: &str,
        endpoint: &Endpoint,
        credentials: &Credentials,
        token_file: Option<&Path>,
    ) -> Result<Self, SettingsError> {
        Self::through(settings::proxy(endpoint, credentials)?, id, endpoint, credentials, token_file)
    }

    /// Like [`Self::new`], with this proxy or none, whatever the endpoint and the environment say.
    pub fn through(
        proxy: Option<Proxy>,
        id: &str,
        endpoint: &Endpoint,
        credentials: &Credentials,
        token_file: Option<&Path>,
    ) -> Result<Self, SettingsError> {
        let server = settings::server_url(endpoint)?;
        let proxy_address = proxy.as_ref().map(Proxy::address);
        let connector = Connector::new(endpoint, settings::tls(endpoint, credentials)?, proxy)?;
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector.clone());
        Ok(Self {
            id: id.to_owned(),
            prefix: format!("/clusters/{id}"),
            liveness: LivenessProbe::new(connector.clone(), server.clone()),
            server,
            proxy_address,
            credentials: credentials.clone(),
            token: Token::new(credentials, token_file)?,
            client,
            unpooled: Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector),
        })
    }

    /// Forwards a request that has been authorised, and has been through [`crate::on_behalf_of`]. `api` is its parsed
    /// path and query, and the request's own URI is relative to the cluster.
    pub async fn forward(&self, api: &ApiRequest, request: Request<Body>) -> Result<Response<Body>, Status> {
        let kind = RequestKind::of(api, &request);
        let request = self.outgoing(request).await?;

        // Wait for the head of the answer, for as long as the server shows that it is alive.
        let limit = if kind.is_long_running { None } else { Some(ANSWER_TIMEOUT) };
        let mut response = tokio::select! {
            biased;
            answer = self.send(request, kind) => answer.map_err(|error| self.call_failed(&error, kind))?,
            () = self.liveness.until_unresponsive(limit) => {
                tracing::warn!(cluster = self.id, "the API server stopped answering");
                let why = "its API server stopped answering";
                return Err(if kind.is_read { Readiness::Unreachable.refusal(&self.id, why) } else { outcome_unknown(&self.id, why) });
            }
        };

        // A 401 is about the gateway's credentials. Passed on, it would tell the caller that their own token is bad.
        if response.status() == StatusCode::UNAUTHORIZED && !kind.is_for_a_workloads_server {
            let why = "it refuses the credentials that the gateway has for it";
            return Err(Readiness::CredentialRefused.refusal(&self.id, why));
        }
        let switching = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        headers::remove_hop_by_hop(response.headers_mut(), switching);
        headers::relocate(response.headers_mut(), &self.server, &self.prefix);
        Ok(response)
    }

    /// When the credentials that are now in use expire, if they say so.
    pub async fn credential_expiry(&self) -> Option<Timestamp> {
        let header = self.token.header().await.ok()?;
        let token = header.and_then(|header| Some(header.to_str().ok()?.to_owned()));
        Credentials { token, ..self.credentials.clone() }.expires()
    }

    /// The request as the API server is to get it: at its address, and with the credentials.
    async fn outgoing(&self, request: Request<Body>) -> Result<Request<Body>, Status> {
        let (mut head, body) = request.into_parts();
        let token = self.token.header().await.map_err(|error| {
            tracing::error!(cluster = self.id, %error, "cannot read the cluster's token file");
            Readiness::CredentialRefused.refusal(&self.id, "its token file cannot be read")
        })?;
        if let Some(token) = token {
            head.headers.insert(header::AUTHORIZATION, token);
        }
        head.uri = self.url_of(&head.uri).map_err(|error| Status::bad_request(error.to_string()))?;
        head.version = Version::HTTP_11;
        head.extensions.clear();
        Ok(Request::from_parts(head, body))
    }

    /// A load balancer may have dropped every idle connection silently. A read that meets one of those is
    /// therefore sent again on a new connection. A write is not, because it may have arrived.
    async fn send(&self, request: Request<Body>, kind: RequestKind) -> Result<Response<Body>, legacy::Error> {
        if !kind.is_read {
            return Ok(self.client.request(request).await?.map(Body::new));
        }
        let (head, body) = request.into_parts();
        let answer = match self.client.request(Request::from_parts(head.clone(), body)).await {
            Err(error) if !error.is_connect() => {
                self.unpooled.request(Request::from_parts(head, Body::empty())).await
            }
            answer => answer,
        };
        Ok(answer?.map(Body::new))
    }

    /// The URL on the server of a path and query that are relative to the cluster.
    fn url_of(&self, relative: &Uri) -> Result<Uri, http::Error> {
        let mut url = self.server.clone().into_parts();
        url.path_and_query = relative.path_and_query().cloned();
        // The server's own URL may have a path, as it does behind Rancher.
        let base_path = self.server.path().trim_end_matches('/');
        if !base_path.is_empty()
            && let Some(rest) = relative.path_and_query()
        {
            url.path_and_query = Some(format!("{base_path}{rest}").try_into()?);
        }
        Ok(Uri::from_parts(url)?)
    }

    /// Logs why a call got no answer, and returns what its caller is told.
    fn call_failed(&self, error: &legacy::Error, kind: RequestKind) -> Status {
        let proxy = self.proxy_address.as_deref();
        let cause = bcs_net::explain(error);
        tracing::warn!(cluster = self.id, proxy, cause, "the API server gave no answer");
        let (readiness, why) = connect::describe(error, proxy.is_some());
        let changed_nothing = kind.is_read || error.is_connect();
        if changed_nothing { readiness.refusal(&self.id, &why) } else { outcome_unknown(&self.id, &why) }
    }
}

/// A request that may have changed something gets a timeout, which tells the caller to check before retrying.
pub fn outcome_unknown(id: &str, why: &str) -> Status {
    Status::new(Reason::Timeout, format!("cluster {id:?} may or may not have carried out the request: {why}"))
}
