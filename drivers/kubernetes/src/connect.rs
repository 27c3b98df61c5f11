//! Opening connections, and noticing that a server has gone without closing them.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bcs_model::gateway::{Endpoint, Readiness};
use bcs_net::{CertificateFault, Proxy};
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use rustls::ClientConfig;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tower::{BoxError, Service, ServiceExt};

use crate::dial::{Dialer, ProxyFailure};
use crate::settings::SettingsError;

/// This covers the TLS handshake too, because a frozen server's kernel still accepts connections.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// How often the server is probed while a request waits for its answer.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);

type Https = HttpsConnector<Dialer>;

/// Opens TLS connections to one API server, within [`CONNECT_TIMEOUT`].
#[derive(Clone)]
pub(crate) struct Connector(Https);

impl Connector {
    pub(crate) fn new(
        endpoint: &Endpoint,
        tls: ClientConfig,
        proxy: Option<Proxy>,
    ) -> Result<Self, SettingsError> {
        let dialer = Dialer::new(proxy, &tls)?;
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_only();
        if let Some(name) = &endpoint.tls_server_name {
            let name = name.clone().try_into().map_err(|_| SettingsError::ServerName)?;
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        Ok(Self(https.enable_http1().wrap_connector(dialer)))
    }
}

impl Service<Uri> for Connector {
    type Response = <Https as Service<Uri>>::Response;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let connecting = timeout(CONNECT_TIMEOUT, self.0.call(server));
        Box::pin(async { connecting.await? })
    }
}

/// Tells a slow server from a dead one, by whether it still completes a TLS handshake.
pub(crate) struct LivenessProbe {
    connector: Connector,
    server: Uri,
    /// All waiting requests share the latest result, so the server gets one handshake however many wait.
    latest: Mutex<Option<ProbeResult>>,
}

#[derive(Clone, Copy)]
struct ProbeResult {
    at: Instant,
    timed_out: bool,
}

impl LivenessProbe {
    pub(crate) fn new(connector: Connector, server: Uri) -> Self {
        Self { connector, server, latest: Mutex::default() }
    }

    /// Returns when a request should stop waiting: once the server has fallen silent, or `limit` has passed.
    pub(crate) async fn until_unresponsive(&self, limit: Option<Duration>) {
        let start = Instant::now();
        loop {
            sleep(PROBE_INTERVAL).await;
            if limit.is_some_and(|limit| start.elapsed() >= limit) {
                return;
            }
            if Box::pin(self.is_silent()).await {
                return;
            }
        }
    }

    /// Whether a handshake times out. A refused connection does not count, because a server that is shutting down
    /// still finishes the requests that it has.
    async fn is_silent(&self) -> bool {
        let mut latest = self.latest.lock().await;
        if let Some(result) = *latest
            && result.at.elapsed() <= PROBE_INTERVAL
        {
            return result.timed_out;
        }
        let handshake = self.connector.0.clone().oneshot(self.server.clone());
        let timed_out = timeout(CONNECT_TIMEOUT, handshake).await.is_err();
        *latest = Some(ProbeResult { at: Instant::now(), timed_out });
        timed_out
    }
}

/// Says what went wrong in words for the caller, who must not learn the server's address.
pub(crate) fn describe(error: &hyper_util::client::legacy::Error, is_proxied: bool) -> (Readiness, String) {
    let failed_at_proxy = bcs_net::causes(error).any(|cause| cause.is::<ProxyFailure>());
    if let Some(fault) = CertificateFault::behind(error) {
        let peer = if failed_at_proxy { "proxy" } else { "API server" };
        return (Readiness::BadCertificate, format!("its {peer}'s certificate {fault}"));
    }
    let why = if failed_at_proxy {
        "its proxy cannot be reached, or refuses to connect to its API server; the gateway's log says which"
    } else if bcs_net::causes(error).any(|cause| cause.is::<rustls::Error>()) {
        "the TLS handshake with its API server failed"
    } else if error.is_connect() && is_proxied {
        "its API server cannot be reached through its proxy"
    } else if error.is_connect() {
        "its API server cannot be reached"
    } else {
        "the connection to its API server broke"
    };
    (Readiness::Unreachable, why.into())
}
