//! Connections: TLS, HTTP/1.1 and HTTP/2, and their orderly end.

mod tls;
mod unread;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use http::header::UPGRADE;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;
use tower::BoxError;

pub(crate) use self::tls::{Tls, TlsOptions};
use self::unread::{StreamTimeout, TimedBody};
use crate::identity::Caller;
use crate::pipeline::{Gateway, LocalAddress};

/// Within the 30 s that Kubernetes gives a pod.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_HEADER_BYTES: u32 = 64 << 10;
/// How much of a response waits for a slow client. On HTTP/1.1 it also bounds a request's line and headers.
const BUFFER_BYTES: usize = 128 << 10;
/// Above what one user may hold open, so that a client meets a 429 rather than a silent queue.
const MAX_STREAMS_PER_CONNECTION: u32 = 10_000;

/// Serves until the gateway closes, then lets the requests in flight finish.
pub(crate) async fn serve(listener: TcpListener, tls: Tls, gateway: Arc<Gateway>) {
    let connections = TaskTracker::new();
    while let Some(accepted) = gateway.closing.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, peer)) => {
                let connection = serve_connection(socket, peer, tls.acceptor(), gateway.clone());
                connections.spawn(async move {
                    if let Err(error) = connection.await {
                        tracing::debug!(%peer, error, "a connection failed");
                    }
                });
            }
            Err(error) => {
                // Usually the process is out of file descriptors, and trying again at once would spin.
                tracing::error!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    if timeout(DRAIN_TIMEOUT, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "closing connections that are still busy");
    }
}

async fn serve_connection(
    socket: TcpStream,
    peer: SocketAddr,
    tls: TlsAcceptor,
    gateway: Arc<Gateway>,
) -> Result<(), BoxError> {
    let client_timeout = gateway.limits.client_timeout();
    // A child token, so that connections do not contend for the parent's lock each time they are polled.
    let closing = gateway.closing.child_token();
    socket.set_nodelay(true)?;
    let local_address = LocalAddress(socket.local_addr()?);
    // A write that makes no progress for this long means that the client has stopped reading.
    let mut socket = TimeoutWriter::new(socket);
    socket.set_timeout(Some(client_timeout));
    let handshake = timeout(client_timeout, tls.accept(Box::pin(socket)));
    let Some(stream) = closing.run_until_cancelled(handshake).await else { return Ok(()) };
    let stream = stream??;
    // Only a test control plane asks for a certificate.
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let holder = certificate.and_then(|certificate| Caller::of_certificate(certificate));

    let used = AtomicBool::new(false);
    let service = service_fn(|mut request: http::Request<_>| {
        if let Some(holder) = &holder {
            request.extensions_mut().insert(holder.clone());
        }
        if request.headers().contains_key(UPGRADE) {
            request.extensions_mut().insert(local_address);
        }
        used.store(true, Ordering::Relaxed);
        let gateway = gateway.clone();
        async move { Ok::<_, Infallible>(gateway.handle(request.map(Body::new), peer).await.map(TimedBody::new)) }
    });
    let protocols = protocols(client_timeout);
    let mut connection = pin!(protocols.serve_connection_with_upgrades(TokioIo::new(stream), service));
    // hyper's own timers start only once it knows which protocol the client speaks.
    let never_used = async {
        sleep(client_timeout).await;
        if used.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    };
    tokio::select! {
        biased;
        outcome = &mut connection => return outcome,
        () = closing.cancelled() => {}
        () = never_used => {}
    }
    connection.as_mut().graceful_shutdown();
    timeout(DRAIN_TIMEOUT, connection).await?
}

fn protocols(client_timeout: Duration) -> auto::Builder<StreamTimeout> {
    let mut builder = auto::Builder::new(StreamTimeout(client_timeout));
    builder.http1().timer(TokioTimer::new()).header_read_timeout(client_timeout).max_buf_size(BUFFER_BYTES);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(client_timeout)
        .keep_alive_timeout(client_timeout)
        .max_send_buf_size(BUFFER_BYTES)
        .max_header_list_size(MAX_HEADER_BYTES)
        .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION);
    builder
}
