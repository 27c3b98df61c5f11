//! The end of a tunnel that answers requests.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::body::Body;
use bcs_model::request::ApiRequest;
use bcs_model::status::Status;
use futures_util::future::OptionFuture;
use http::{Request, Response, StatusCode};
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::body::holding;
use crate::connection::Connection;
use crate::protocol::{
    CONNECTION_WINDOW, FAILURE, LEAVING, MAX_HEADER_BYTES, MAX_STREAMS, PING_INTERVAL, PING_TIMEOUT,
    SEND_BUFFER_BYTES, STREAM_WINDOW,
};

/// Within the 30 s that Kubernetes gives a Pod.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
/// Time for requests that were sent before the notice of a shutdown to arrive, and for the last answers to leave.
const TRANSIT_TIME: Duration = Duration::from_millis(250);

/// The signals of one served tunnel.
#[derive(Clone, Default)]
pub struct Server {
    /// Cancel this to take no more requests. Those in flight finish, and watches and sessions are then cut.
    pub stop: CancellationToken,
    /// This is cancelled when the other end says that it is shutting down.
    pub peer_is_leaving: CancellationToken,
}

impl Server {
    /// Answers requests until the tunnel ends. `answer` also gets each request's parsed path and query.
    pub async fn serve<F>(
        self,
        connection: Connection,
        answer: impl Fn(ApiRequest, Request<Body>) -> F + Send + 'static,
    ) -> Result<(), hyper::Error>
    where
        F: Future<Output = Result<Response<Body>, Status>> + Send + 'static,
    {
        let Self { stop, peer_is_leaving } = self;
        let short_requests = TaskTracker::new();
        let tracker = short_requests.clone();
        let service = service_fn(move |request: Request<hyper::body::Incoming>| {
            let mut answering = None;
            let mut in_flight = None;
            if request.headers().contains_key(LEAVING) {
                peer_is_leaving.cancel();
            } else if let Ok(api) =
                ApiRequest::parse(request.method().as_str(), request.uri().path(), request.uri().query())
            {
                if !api.is_long_running() {
                    in_flight = Some(tracker.token());
                }
                answering = Some(answer(api, request.map(Body::new)));
            }
            async move {
                // The notice needs no answer, and the other end sends no path that it could not parse itself.
                let outcome =
                    OptionFuture::from(answering).await.unwrap_or_else(|| Err(Status::no_such_path()));
                let response = outcome.unwrap_or_else(|status| failure(&status));
                Ok::<_, Infallible>(response.map(|body| holding(body, in_flight)))
            }
        });

        let mut serving = pin!(settings().serve_connection(TokioIo::new(connection), service));
        if let Some(outcome) = stop.run_until_cancelled(&mut serving).await {
            return outcome;
        }
        serving.as_mut().graceful_shutdown();
        let drained = async {
            sleep(TRANSIT_TIME).await;
            short_requests.close();
            short_requests.wait().await;
            sleep(TRANSIT_TIME).await;
        };
        tokio::select! {
            outcome = serving => outcome,
            _ = timeout(DRAIN_TIMEOUT, drained) => Ok(()),
        }
    }
}

fn settings() -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_send_buf_size(SEND_BUFFER_BYTES)
        .max_header_list_size(MAX_HEADER_BYTES)
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .auto_date_header(false)
        // The other end limits its requests itself. Streams that it has left count here for a moment longer.
        .max_concurrent_streams(2 * MAX_STREAMS as u32)
        // Callers may leave as often as they like. By default, that would be taken for abuse and end the tunnel.
        .max_pending_accept_reset_streams(2 * MAX_STREAMS)
        .max_local_error_reset_streams(None);
    builder
}

fn failure(status: &Status) -> Response<Body> {
    let mut response = Response::new(Body::from(status.to_json().to_string()));
    *response.status_mut() = StatusCode::BAD_GATEWAY;
    response.headers_mut().insert(FAILURE, 1.into());
    response
}
