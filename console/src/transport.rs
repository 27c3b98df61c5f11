//! Carries one page's requests into the gateway, and bounds what their answers may make the console hold.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::response::Response;
use bcs_client::Transport;
use bcs_limits::{Account, Permit};
use bcs_model::status::{Reason, Status};
use futures_util::{FutureExt, TryStreamExt};
use http::header::{HeaderValue, USER_AGENT};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::{as_json, too_busy};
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
        async move { exchange(&*caller, &spent, request).await.unwrap_or_else(as_json) }.boxed()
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
    let query = request.uri().query().unwrap_or_default().to_owned();
    let has = |parameter| query.split('&').any(|pair| pair == parameter);
    if has("watch=true") {
        return Ok(caller.send(request).await);
    }
    // A write is never refused for lack of room, since its answer is all that tells whether it has happened.
    let is_read = request.method().is_safe() || has("dryRun=All");
    if is_read && spent.lock().bytes > MAX_BYTES_PER_PAGE {
        return Err(too_much(MAX_BYTES_PER_PAGE));
    }

    // The request is a task of its own, so that it does not run in the turns at the processor that the page takes.
    let answer = caller.send(request);
    let account = if is_read { Account::current() } else { None };
    let reading = AbortOnDropHandle::new(tokio::spawn(async move {
        let (head, body) = answer.await.into_parts();
        Ok((head, read_whole(body, account).await?))
    }));
    let (head, body) = match reading.await.unwrap_or_else(|_| Err(broken_off())) {
        Err(_) if !is_read => {
            let message =
                "the answer was lost, so the write may or may not have happened: look at the timeline";
            return Err(Status::new(Reason::Timeout, message));
        }
        answer => answer?,
    };
    if is_read {
        let room = bcs_limits::take_transit(body.len() / KEPT_PART).map_err(too_busy)?;
        let mut spent = spent.lock();
        spent.bytes += body.len();
        spent.room.extend(room);
    }
    Ok(Response::from_parts(head, Body::from(body)))
}

/// The pieces count against the account, if there is one, from when they arrive until the last has.
async fn read_whole(body: Body, account: Option<Account>) -> Result<Bytes, Status> {
    let mut pieces = body.into_data_stream();
    let mut bytes = Vec::new();
    let mut room = Vec::new();
    while let Some(piece) = pieces.try_next().await.map_err(|_| broken_off())? {
        if bytes.len() + piece.len() > MAX_ANSWER_BYTES {
            return Err(too_much(MAX_ANSWER_BYTES));
        }
        if let Some(Account { capacity, party, .. }) = &account {
            room.push(capacity.transit.try_acquire(*party, piece.len() as u64).map_err(too_busy)?);
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes.into())
}

fn broken_off() -> Status {
    Status::new(Reason::ServiceUnavailable, "the answer broke off: try again")
}

fn too_much(limit: usize) -> Status {
    let message = format!(
        "this passes the {} MiB that the console reads: choose a namespace or a label, or use bcs-client",
        limit >> 20
    );
    Status::new(Reason::RequestEntityTooLarge, message)
}
