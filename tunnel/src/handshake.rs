//! Opening a tunnel's WebSocket, from either side.

use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use bcs_model::status::Status;
use bcs_net::{CertificateFault, GATEWAY_USER_AGENT, Proxy};
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION,
    UPGRADE,
};
use http::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use url::Url;

use crate::connection::Connection;
use crate::protocol::SUBPROTOCOL;

const DIAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Agrees to a request for a tunnel. The connection comes once the answer has been sent, unless the caller has left.
pub fn accept(
    request: &mut Request<Body>,
) -> Result<(Response<Body>, impl Future<Output = Option<Connection>> + use<>), Status> {
    let headers = request.headers();
    let no_websocket = || {
        Status::bad_request(
            "a tunnel is a WebSocket, and this request arrived without its Upgrade header: have the proxies and load \
         balancers on the way pass WebSockets",
        )
    };
    headers.get(UPGRADE).ok_or_else(no_websocket)?;
    let key = headers.get(SEC_WEBSOCKET_KEY).ok_or_else(no_websocket)?;
    if headers.get(SEC_WEBSOCKET_PROTOCOL).is_none_or(|asked| asked != SUBPROTOCOL) {
        let message = format!(
            "this gateway speaks the WebSocket subprotocol {SUBPROTOCOL}: run an agent of its release"
        );
        return Err(Status::bad_request(message));
    }
    let response = Response::builder()
        .status(StatusCode::SWITCHING_PROTOCOLS)
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_PROTOCOL, SUBPROTOCOL)
        .header(SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes()))
        .body(Body::empty())
        .map_err(|error| Status::bad_request(error.to_string()))?;
    let upgrade = hyper::upgrade::on(request);
    Ok((response, async { Some(Connection::new(TokioIo::new(upgrade.await.ok()?), Role::Server).await) }))
}

/// How to open a tunnel.
pub struct Dialer {
    /// The whole URL of the route that takes it.
    pub url: Url,
    /// The bearer token for that route.
    pub token: String,
    /// Whom to trust there.
    pub tls: ClientConfig,
    /// The proxy to go through, if any.
    pub proxy: Option<Proxy>,
    /// Where to connect to, if the URL's host is only the name in the server's certificate.
    pub address: Option<SocketAddr>,
}

/// Why no tunnel was opened. Each message is a whole clause about the server.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// Its certificate is to blame.
    #[error("its certificate {0}")]
    Certificate(CertificateFault),
    /// No answer came.
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    /// The gateway has answered, and says why.
    #[error("it refuses the tunnel: {}", .0.message)]
    Refused(Status),
    /// Something else has answered, such as a load balancer without a replica behind it.
    #[error("it answers {0} and not as a gateway does; check the URL and the load balancer")]
    NoGateway(StatusCode),
}

impl From<reqwest::Error> for DialError {
    fn from(error: reqwest::Error) -> Self {
        match CertificateFault::behind(&error) {
            Some(fault) => Self::Certificate(fault),
            None => Self::Unreachable(bcs_net::explain(&error)),
        }
    }
}

impl Dialer {
    /// Makes one attempt.
    pub async fn dial(self) -> Result<Connection, DialError> {
        let timed_out = |_| DialError::Unreachable(format!("no answer came within {DIAL_TIMEOUT:?}"));
        timeout(DIAL_TIMEOUT, self.ask()).await.map_err(timed_out)?
    }

    async fn ask(self) -> Result<Connection, DialError> {
        let mut client = bcs_net::client(self.tls, GATEWAY_USER_AGENT, self.proxy)
            .http1_only()
            .redirect(reqwest::redirect::Policy::none());
        if let Some(address) = self.address {
            client = client.resolve(self.url.host_str().unwrap_or_default(), address);
        }
        let request = (client.build()?.get(self.url).bearer_auth(self.token.trim()))
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_VERSION, "13")
            .header(SEC_WEBSOCKET_KEY, generate_key())
            .header(SEC_WEBSOCKET_PROTOCOL, SUBPROTOCOL);
        let response = request.send().await?;
        let code = response.status();
        if code == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(Connection::new(response.upgrade().await?, Role::Client).await);
        }
        Err(match response.json::<Status>().await {
            Ok(status) if !status.message.is_empty() => DialError::Refused(status),
            _ => DialError::NoGateway(code),
        })
    }
}
