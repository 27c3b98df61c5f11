//! Keeps a long response from taking more than its share of memory and of the async workers.
//!
//! What a client has not read yet waits in the connection's buffers. Each piece counts against its user until then,
//! and a user who is over their share gets no further piece of any long body.
//!
//! Encrypting and sending is done on the async workers, so a long body also takes turns there.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::Bytes;
use bcs_limits::{Account, Busy, holding};
use futures_util::future::BoxFuture;

use crate::pipeline::limits::{BYTES_PER_TURN, Permit};

/// A larger piece of a body may wait in memory for long, if its reader is slow.
const SMALL_PIECE_BYTES: usize = 4 << 10;
/// The room that is waited for before the next piece is made. Most pieces are no larger.
const USUAL_PIECE_BYTES: u64 = 128 << 10;
/// How much a body may send after each of its pauses, without a turn.
const BYTES_WITHOUT_TURN: usize = 16 << 10;

pub(super) struct Pacing {
    /// The wait for room, while there is one.
    room: Option<BoxFuture<'static, Result<bcs_limits::Permit, Busy>>>,
    /// The next piece, while it waits for a turn.
    held: Option<(Bytes, BoxFuture<'static, ()>)>,
    /// How much may be sent before the next turn.
    credit: usize,
    /// Whether the body has begun its next piece. It may then hold locks, and must be polled whenever it is woken.
    is_making_piece: bool,
}

impl Default for Pacing {
    fn default() -> Self {
        Self { room: None, held: None, credit: BYTES_WITHOUT_TURN, is_making_piece: false }
    }
}

impl Pacing {
    /// Ready when a long body may make its next piece. Keep the answer until that piece has been counted.
    pub(super) fn poll_room(
        &mut self,
        account: &Account,
        context: &mut Context<'_>,
    ) -> Poll<Option<bcs_limits::Permit>> {
        if self.room.is_none() && !self.is_making_piece && account.capacity.unsent.is_crowded() {
            let Account { capacity, party, .. } = account.clone();
            self.room =
                Some(Box::pin(async move { capacity.unsent.acquire(party, USUAL_PIECE_BYTES, None).await }));
        }
        let Some(room) = &mut self.room else { return Poll::Ready(None) };
        let room = ready!(room.as_mut().poll(context));
        self.room = None;
        Poll::Ready(room.ok())
    }

    /// Notes that the body has nothing to send for now, which ends its turn.
    pub(super) fn pause(&mut self) {
        self.credit = BYTES_WITHOUT_TURN;
        self.is_making_piece = true;
    }

    /// Whether a piece may be sent without a new turn. If so, it counts as sent.
    pub(super) fn lets_pass(&mut self, data: &Bytes) -> bool {
        self.is_making_piece = false;
        let Some(left) = self.credit.checked_sub(data.len()) else { return false };
        self.credit = left;
        true
    }

    /// Keeps a piece until its turn. It then comes from [`Self::poll_held`].
    pub(super) fn hold(&mut self, data: Bytes, account: &Account) {
        self.held = Some((data, Box::pin(account.worker_turn())));
    }

    pub(super) fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    /// The piece that is being kept, if there is one, once its turn has come.
    pub(super) fn poll_held(&mut self, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let Some((data, wait)) = &mut self.held else { return Poll::Ready(None) };
        ready!(wait.as_mut().poll(context));
        self.credit = BYTES_PER_TURN.saturating_sub(data.len());
        Poll::Ready(self.held.take().map(|(data, _)| data))
    }
}

/// The same bytes, which count against the request's user until they have been sent.
pub(super) fn count_until_sent(data: Bytes, request: &Arc<Permit>) -> Bytes {
    if data.len() <= SMALL_PIECE_BYTES {
        return data;
    }
    let Account { capacity, party, .. } = &request.account;
    let memory = capacity.unsent.charge(*party, data.len() as u64);
    // hyper drops a body once it has queued the last piece, so the permits travel with the bytes themselves.
    holding(data, (request.clone(), memory))
}
