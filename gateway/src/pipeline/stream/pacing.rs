//! Keeps a long response from taking more than its share of memory and of its async worker.
//!
//! What a client has not read yet waits in the connection's buffers. Each piece counts against its user until then,
//! and a user who is over their share gets no further piece of any long body.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::Bytes;
use bcs_limits::{Account, Busy};
use futures_util::future::BoxFuture;

use crate::pipeline::limits::Permit;

/// A larger piece of a body may wait in memory for long, if its reader is slow.
const SMALL_PIECE_BYTES: usize = 4 << 10;
/// The room that is waited for before the next piece is made. Most pieces are no larger.
const USUAL_PIECE_BYTES: u64 = 128 << 10;
/// After sending this much at a stretch, a body lets the other tasks of its worker run.
const BYTES_PER_TURN: usize = 512 << 10;

#[derive(Default)]
pub(super) struct Pacing {
    /// The wait for room, while there is one.
    room: Option<BoxFuture<'static, Result<bcs_limits::Permit, Busy>>>,
    sent_this_turn: usize,
}

/// hyper drops a body once it has queued the last piece, so the permits travel with the bytes themselves.
struct Unsent {
    data: Bytes,
    _request: Arc<Permit>,
    _memory: bcs_limits::Permit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Pacing {
    /// Ready when a long body may make its next piece. Keep the answer until that piece has been counted.
    pub(super) fn poll_turn(
        &mut self,
        account: &Account,
        context: &mut Context<'_>,
    ) -> Poll<Option<bcs_limits::Permit>> {
        if self.sent_this_turn >= BYTES_PER_TURN {
            self.sent_this_turn = 0;
            // Unlike a plain wake, this lets the worker look for new requests first.
            ready!(pin!(tokio::task::yield_now()).poll(context));
        }
        if self.room.is_none() && account.capacity.unsent.is_crowded() {
            let Account { capacity, party, .. } = account.clone();
            self.room =
                Some(Box::pin(async move { capacity.unsent.acquire(party, USUAL_PIECE_BYTES, None).await }));
        }
        let Some(room) = &mut self.room else { return Poll::Ready(None) };
        let room = ready!(room.as_mut().poll(context));
        self.room = None;
        Poll::Ready(room.ok())
    }

    /// The same bytes, which count against the request's user until they have been sent.
    pub(super) fn count(&mut self, data: Bytes, request: &Arc<Permit>) -> Bytes {
        self.sent_this_turn += data.len();
        if data.len() <= SMALL_PIECE_BYTES {
            return data;
        }
        let Account { capacity, party, .. } = &request.account;
        let memory = capacity.unsent.charge(*party, data.len() as u64);
        Bytes::from_owner(Unsent { data, _request: request.clone(), _memory: memory })
    }
}
