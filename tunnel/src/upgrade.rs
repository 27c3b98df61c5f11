//! Switching protocols, as `exec` and port forwarding do, across a tunnel.
//!
//! HTTP/2 has no `101`. So the bytes of the new protocol travel as the bodies of an ordinary request and its answer,
//! and a header of the tunnel's own names the protocol. A hop needs to know nothing of this.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use bcs_model::status::Status;
use futures_util::TryStreamExt;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, header};
use http_body::Body as _;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWriteExt, DuplexStream};
use tokio_util::io::{ReaderStream, StreamReader};

pub use crate::connection::Duplex;
use crate::protocol::{self, remove_own_headers};

/// The payload of one HTTP/2 frame.
const CHUNK_BYTES: usize = 16 << 10;

/// The gateway's side of a request to switch protocols, which has been sent and not yet answered.
pub struct Offer(DuplexStream);

/// The cluster's half of a switched connection. Extensions must be `Clone`, so it is shared until it is taken.
#[derive(Clone)]
struct Switched(Arc<Mutex<Option<Box<dyn Duplex>>>>);

impl Offer {
    /// Rewrites a request that asks to switch protocols. One that has a body goes on as an ordinary request.
    pub fn make(request: &mut Request<Body>) -> Option<Self> {
        let protocol = take_protocol(request.headers_mut())?;
        if !request.body().is_end_stream() {
            return None;
        }
        request.headers_mut().remove(header::CONTENT_LENGTH);
        request.headers_mut().insert(protocol::UPGRADE, protocol);
        let (ours, theirs) = tokio::io::duplex(2 * CHUNK_BYTES);
        *request.body_mut() = body_of(theirs);
        Some(Self(ours))
    }

    /// Turns the answer into a `101` if the API server has agreed. [`cluster_half`] then gives the connection.
    pub fn conclude(self, mut response: Response<Body>) -> Response<Body> {
        let Some(protocol) = response.headers_mut().remove(protocol::UPGRADE) else { return response };
        put_protocol(response.headers_mut(), protocol);
        *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        let joined = tokio::io::join(reader_of(std::mem::take(response.body_mut())), self.0);
        response.extensions_mut().insert(Switched(Arc::new(Mutex::new(Some(Box::new(joined))))));
        response
    }
}

/// The cluster's half of the connection that a `101` has switched, whether or not it came through a tunnel.
pub fn cluster_half(
    response: &mut Response<Body>,
) -> impl Future<Output = hyper::Result<Box<dyn Duplex>>> + use<> {
    let tunnelled =
        response.extensions_mut().remove::<Switched>().and_then(|switched| switched.0.lock().take());
    let direct = hyper::upgrade::on(response);
    async move {
        match tunnelled {
            Some(connection) => Ok(connection),
            None => Ok(Box::new(TokioIo::new(direct.await?)) as Box<dyn Duplex>),
        }
    }
}

/// The agent's side of any request. It lets `forward` see one that switches protocols as HTTP/1.1 has it.
pub async fn relay<F: Future<Output = Result<Response<Body>, Status>>>(
    mut request: Request<Body>,
    forward: impl FnOnce(Request<Body>) -> F,
) -> F::Output {
    let mut from_caller = None;
    if let Some(protocol) = request.headers_mut().remove(protocol::UPGRADE) {
        put_protocol(request.headers_mut(), protocol);
        from_caller = Some(std::mem::take(request.body_mut()));
    }
    let mut response = forward(request).await?;
    remove_own_headers(response.headers_mut());
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Ok(response);
    }

    let protocol = take_protocol(response.headers_mut());
    let (Some(from_caller), Some(protocol), Ok(switched)) =
        (from_caller, protocol, cluster_half(&mut response).await)
    else {
        *response.status_mut() = StatusCode::BAD_GATEWAY;
        return Ok(response);
    };
    let (from_cluster, mut to_cluster) = tokio::io::split(switched);
    tokio::spawn(async move {
        // However the caller's side ends, the cluster is told that no more will come.
        let _ = tokio::io::copy(&mut reader_of(from_caller), &mut to_cluster).await;
        to_cluster.shutdown().await
    });
    *response.status_mut() = StatusCode::OK;
    response.headers_mut().remove(header::CONTENT_LENGTH);
    response.headers_mut().insert(protocol::UPGRADE, protocol);
    *response.body_mut() = body_of(from_cluster);
    Ok(response)
}

fn take_protocol(headers: &mut HeaderMap) -> Option<HeaderValue> {
    headers.remove(header::CONNECTION);
    headers.remove(header::UPGRADE)
}

fn put_protocol(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, protocol);
}

fn body_of(reader: impl AsyncRead + Send + 'static) -> Body {
    Body::from_stream(ReaderStream::with_capacity(reader, CHUNK_BYTES))
}

fn reader_of(body: Body) -> impl AsyncRead + Send + Unpin {
    StreamReader::new(body.into_data_stream().map_err(io::Error::other))
}
