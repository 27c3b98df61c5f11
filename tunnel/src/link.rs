//! The end of a tunnel that sends requests.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bcs_model::status::{Reason, Status};
use http::uri::{Authority, Scheme};
use http::{Method, Request, Response, Uri, Version};
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::body::holding;
use crate::connection::Connection;
use crate::protocol::{
    CONNECTION_WINDOW, FAILURE, LEAVING, MAX_HEADER_BYTES, MAX_LONG_STREAMS, MAX_STREAMS, PING_INTERVAL,
    PING_TIMEOUT, SEND_BUFFER_BYTES, STREAM_WINDOW,
};

/// How long frames that are still on their way are expected for a stream that its caller has left.
const RESET_GRACE: Duration = Duration::from_secs(10);
const MAX_FAILURE_BYTES: usize = 16 << 10;

/// A handle on one tunnel. Clones share it.
#[derive(Clone)]
pub struct Link {
    sender: SendRequest<Body>,
    /// One permit for each further stream that there is room for.
    room: Arc<Semaphore>,
    ended: CancellationToken,
}

/// Why a request has no answer from the API server.
pub enum SendError {
    /// The tunnel had ended. Here is the request, which can be sent on another.
    NotSent(Box<Request<Body>>),
    /// The tunnel broke, and the request may have arrived.
    Lost,
    /// The tunnel is full, or its other end says what has gone wrong.
    Failed(Status),
}

impl Link {
    /// Begins HTTP/2 as the client. `None` means that the connection has broken already.
    pub async fn open(connection: Connection) -> Option<Self> {
        let ended = connection.ended.clone();
        let handshake = Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_send_buf_size(SEND_BUFFER_BYTES)
            .max_header_list_size(MAX_HEADER_BYTES)
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(true)
            // Callers may leave as often as they like. By default, that would be taken for abuse and end the tunnel.
            .max_concurrent_reset_streams(MAX_STREAMS)
            .reset_stream_duration(RESET_GRACE)
            .max_local_error_reset_streams(None)
            .handshake(TokioIo::new(connection));
        let (sender, dispatcher) = Box::pin(handshake).await.ok()?;
        tokio::spawn(dispatcher);
        Some(Self { sender, room: Arc::new(Semaphore::new(MAX_STREAMS)), ended })
    }

    /// Sends a request whose URI is relative to the cluster. It is never sent twice.
    pub async fn send(
        &self,
        mut request: Request<Body>,
        is_long_running: bool,
    ) -> Result<Response<Body>, SendError> {
        if request.method() == Method::CONNECT {
            let message = "an agent reaches its API server and nothing else, so it takes no CONNECT";
            return Err(SendError::Failed(Status::new(Reason::MethodNotAllowed, message)));
        }
        let most = if is_long_running { MAX_LONG_STREAMS } else { MAX_STREAMS };
        let is_full = || {
            let message = format!("each of the cluster's agents has {most} requests open: run more agents");
            SendError::Failed(Status::new(Reason::TooManyRequests, message).retry_after(1))
        };
        if self.load() >= most {
            return Err(is_full());
        }
        let place = self.room.clone().try_acquire_owned().map_err(|_| is_full())?;
        address(&mut request);
        let response = match self.sender.clone().try_send_request(request).await {
            Ok(response) => response,
            Err(mut error) => {
                return Err(error
                    .take_message()
                    .map_or(SendError::Lost, |unsent| SendError::NotSent(unsent.into())));
            }
        };
        if response.headers().contains_key(FAILURE) {
            return Err(Box::pin(read_failure(Body::new(response.into_body()))).await);
        }
        Ok(response.map(|body| holding(body, place)))
    }

    /// Tells the agent to open another tunnel now. This one goes on working until it ends.
    pub async fn announce_leaving(&self) {
        let mut notice = Request::new(Body::empty());
        notice.headers_mut().insert(LEAVING, 1.into());
        // An agent that does not get the notice dials again when the tunnel ends.
        let _ = self.send(notice, false).await;
    }

    /// How many requests are open on it.
    pub fn load(&self) -> usize {
        MAX_STREAMS - self.room.available_permits()
    }

    /// Whether it takes new requests. One whose other end is shutting down takes none, and finishes those it has.
    pub fn is_usable(&self) -> bool {
        !self.sender.is_closed() && !self.ended.is_cancelled()
    }

    /// Whether both handles are on one tunnel.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.room, &other.room)
    }

    /// Breaks the tunnel, with every request on it.
    pub fn cut(&self) {
        self.ended.cancel();
    }

    /// Waits until the tunnel has ended.
    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }
}

/// HTTP/2 needs a scheme and a host, which the other end ignores.
fn address(request: &mut Request<Body>) {
    let mut parts = request.uri().clone().into_parts();
    parts.scheme = Some(Scheme::HTTPS);
    parts.authority = Some(Authority::from_static("cluster"));
    if let Ok(uri) = Uri::from_parts(parts) {
        *request.uri_mut() = uri;
    }
    *request.version_mut() = Version::HTTP_2;
}

async fn read_failure(body: Body) -> SendError {
    let bytes = axum::body::to_bytes(body, MAX_FAILURE_BYTES).await.unwrap_or_default();
    match serde_json::from_slice::<Status>(&bytes) {
        Ok(status) if status.code >= 400 => SendError::Failed(status),
        _ => SendError::Lost,
    }
}
