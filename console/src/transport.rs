//! Carries one page's requests into the gateway, and bounds what their answers may make the console hold.

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_client::Transport;
use bcs_limits::{Busy, Permit};
use bcs_model::status::{Reason, Status};
use futures_util::FutureExt;
use http::StatusCode;
use http::header::{HeaderValue, USER_AGENT};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::host::Caller;

const MAX_ANSWER_BYTES: usize = 32 << 20;
const MAX_BYTES_PER_PAGE: usize = 256 << 20;
/// A page that reads many answers keeps a name or a digest of each object, which takes less than this part of its JSON.
const KEPT_PART: usize = 4;

/// What one page has read so far.
#[derive(Default)]
struct Spent {
    bytes: usize,
    /// Counts what the page keeps against the visitor's share of memory, until the page is done.
    room: Vec<Permit>,
}

/// The transport for one page.
pub(crate) fn for_page(caller: Arc<dyn Caller>) -> Transport {
    let spent = Arc::new(Mutex::new(Spent::default()));
    Arc::new(move |request| {
        let caller = caller.clone();
        let spent = spent.clone();
        async move { exchange(&*caller, &spent, request).await.unwrap_or_else(failure) }.boxed()
    })
}

async fn exchange(
    caller: &dyn Caller,
    spent: &Mutex<Spent>,
    mut request: Request,
) -> Result<Response, Status> {
    request
        .headers_mut()
        .insert(USER_AGENT, HeaderValue::from_static(concat!("bcs-console/", env!("CARGO_PKG_VERSION"))));
    if request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true")) {
        return Ok(caller.send(request).await);
    }
    // A write is never refused here, since its answer is all that tells whether it has happened.
    let is_read = request.method().is_safe();
    if is_read && spent.lock().bytes > MAX_BYTES_PER_PAGE {
        return Err(too_much(MAX_BYTES_PER_PAGE));
    }

    // The request is a task of its own, so that it does not run in the turns at the processor that the page takes.
    let answer = caller.send(request);
    let reading = AbortOnDropHandle::new(tokio::spawn(async move {
        let (head, body) = answer.await.into_parts();
        (head, to_bytes(body, MAX_ANSWER_BYTES).await)
    }));
    let (head, body) =
        reading.await.map_err(|_| Status::new(Reason::InternalError, "the request was interrupted"))?;
    let body = body.map_err(|_| too_much(MAX_ANSWER_BYTES))?;
    if is_read {
        let room = bcs_limits::take_transit(body.len() / KEPT_PART).map_err(too_busy)?;
        let mut spent = spent.lock();
        spent.bytes += body.len();
        spent.room.extend(room);
    }
    Ok(Response::from_parts(head, Body::from(body)))
}

fn too_much(limit: usize) -> Status {
    let message = format!(
        "the answer broke off, or passed the {} MiB that the console reads: choose a namespace or a label, or use bcs-client",
        limit >> 20
    );
    Status::new(Reason::RequestEntityTooLarge, message)
}

/// This is no 429, which the client library would wait out and repeat.
pub(crate) fn too_busy(busy: Busy) -> Status {
    Status::new(Reason::ServiceUnavailable, busy.to_string())
}

/// A failure in the form that programs read.
pub(crate) fn failure(status: Status) -> Response {
    (code_of(&status), Json(status.to_json())).into_response()
}

pub(crate) fn code_of(status: &Status) -> StatusCode {
    StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}
