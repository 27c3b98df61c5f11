//! What outlives a response's headers: its body, or an upgraded connection.

mod framing;
mod pacing;
mod websocket;

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;
use bcs_model::status::{Reason, Status};
use bcs_tunnel::upgrade::{self, Duplex};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http_body::{Frame, SizeHint};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use tokio_util::io::InspectWriter;
use tower::BoxError;

use self::framing::Framing;
use self::pacing::{Pacing, count_until_sent};
pub(super) use self::websocket::Handshake;
use super::limits::Permit;

/// How long a stream that must end may take to finish its last message.
const ENDING_TIMEOUT: Duration = Duration::from_millis(500);

/// Why the gateway ends a stream.
pub(super) enum Interruption {
    /// The caller has lost the right to it.
    Refused(Status),
    /// This replica is closing, or cannot tell who has which rights. A watch can resume on another.
    Unavailable,
}

/// The answer to a request that is interrupted before it has one.
impl From<Interruption> for Status {
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Refused(refusal) => refusal,
            Interruption::Unavailable => Status::new(
                Reason::ServiceUnavailable,
                "the gateway is stopping or has lost its database, and gave up waiting for the cluster's answer",
            ),
        }
    }
}

/// What the gateway keeps hold of while a response is being sent.
pub(super) struct Supervision {
    /// Held to the last byte, so that a slow reader counts against its user. A fleet's request holds one for
    /// all those that it makes.
    pub(super) permit: Option<Arc<Permit>>,
    /// Counts a watch that a fleet has opened on a member, for as long as it lasts.
    pub(super) _member_permit: Option<Permit>,
    /// Completes when a stream has to be ended.
    pub(super) interrupted: Option<BoxFuture<'static, Interruption>>,
    /// Whether the body is a stream of events.
    pub(super) is_watch: bool,
}

impl Supervision {
    /// Ties this to the response until that has been sent whole.
    ///
    /// `caller` is the caller's half of a requested upgrade, which is
    /// joined to the cluster's only if the cluster agreed: otherwise the caller could go on to send it
    /// requests that nobody has authorised.
    pub(super) fn attach(self, response: Response, caller: Option<OnUpgrade>) -> Response {
        if response.status() == StatusCode::SWITCHING_PROTOCOLS
            && let Some(caller) = caller
        {
            return self.join_connections(response, caller);
        }
        let has_events = self.is_watch && response.status().is_success();
        let framing = if has_events { Framing::of_watch(response.headers()) } else { None };
        response.map(|body| {
            Body::new(SupervisedBody { body, supervision: self, framing, pacing: Pacing::default() })
        })
    }

    fn join_connections(self, mut response: Response, caller: OnUpgrade) -> Response {
        let cluster = upgrade::cluster_half(&mut response);
        let framing = Framing::of_upgrade(response.headers());
        tokio::spawn(async move {
            let Self { permit: _permit, interrupted, .. } = self;
            let mut interrupted = interrupted.unwrap_or_else(|| Box::pin(std::future::pending()));
            let upgraded = tokio::select! {
                upgraded = async { tokio::try_join!(caller, cluster) } => upgraded,
                _ = &mut interrupted => return,
            };
            let outcome = match upgraded {
                Ok((caller, cluster)) => splice(caller, cluster, framing, interrupted).await,
                Err(error) => Err(error.into()),
            };
            tracing::debug!(?outcome, "an upgraded connection ended");
        });
        response
    }
}

/// Copies bytes both ways, until one side closes or the gateway interrupts.
async fn splice(
    caller: Upgraded,
    mut cluster: Box<dyn Duplex>,
    mut framing: Option<Framing>,
    interrupted: BoxFuture<'static, Interruption>,
) -> Result<(), BoxError> {
    let mut caller = InspectWriter::new(TokioIo::new(caller), |sent| {
        if let Some(framing) = &mut framing {
            framing.pass(sent);
        }
    });
    let interruption = tokio::select! {
        copied = tokio::io::copy_bidirectional(&mut caller, &mut cluster) => return Ok(copied.map(drop)?),
        interruption = interrupted => interruption,
    };
    drop(cluster);
    let mut caller = caller.into_inner();
    // In the middle of a frame, the reason would be taken for the rest of that frame.
    if let Interruption::Refused(refusal) = interruption
        && let Some(framing) = framing
        && framing.is_between_messages()
    {
        let say_why = async {
            caller.write_all(&framing.last_message(&refusal)).await?;
            caller.shutdown().await
        };
        timeout(ENDING_TIMEOUT, say_why).await??;
    }
    Ok(())
}

/// The end of a body that the gateway cuts short. A watch finishes the event that it is in, and then says why it was
/// refused. Any other body fails, because a log that merely ended would pass for the whole log.
async fn ending(
    body: Body,
    framing: Option<Framing>,
    interruption: Interruption,
) -> Result<Vec<u8>, BoxError> {
    let mut framing = framing.ok_or("the gateway ended the stream")?;
    let mut last = timeout(ENDING_TIMEOUT, rest_of_event(body, &mut framing)).await??;
    if let Interruption::Refused(refusal) = interruption {
        last.extend(framing.last_message(&refusal));
    }
    Ok(last)
}

async fn rest_of_event(body: Body, framing: &mut Framing) -> Result<Vec<u8>, BoxError> {
    let mut chunks = body.into_data_stream();
    let mut rest = Vec::new();
    while !framing.is_between_messages() {
        let chunk = chunks.next().await.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))??;
        rest.extend(&chunk[..framing.pass_one(&chunk)]);
    }
    Ok(rest)
}

struct SupervisedBody {
    body: Body,
    supervision: Supervision,
    /// Set for a watch in a format that the gateway knows.
    framing: Option<Framing>,
    pacing: Pacing,
}

impl SupervisedBody {
    /// Replaces the rest of the body with its ending, if the gateway has interrupted it.
    fn check_interruption(&mut self, context: &mut Context<'_>) {
        if let Some(interrupted) = &mut self.supervision.interrupted
            && let Poll::Ready(interruption) = interrupted.as_mut().poll(context)
        {
            self.supervision.interrupted = None;
            let ending = ending(std::mem::take(&mut self.body), self.framing.take(), interruption);
            self.body = Body::from_stream(stream::once(ending));
            // The end of a stream does not wait for room.
            self.supervision.permit = None;
            self.pacing = Pacing::default();
        }
    }
}

impl HttpBody for SupervisedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if let Some(data) = ready!(self.pacing.poll_held(context)) {
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        self.check_interruption(context);

        // A body whose length is known is short, or is a cluster's and is relayed in small pieces, or is counted by the
        // route that has made it.
        let Self { body, supervision, framing, pacing } = &mut *self;
        let is_paced = body.size_hint().exact().is_none();
        let _room = match &supervision.permit {
            Some(permit) if is_paced => ready!(pacing.poll_room(&permit.account, context)),
            _ => None,
        };
        let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(context) else {
            pacing.pause();
            return Poll::Pending;
        };
        // Give the permit back before the caller has the whole answer. Their next request might otherwise be refused.
        let is_last = frame.is_none() || body.is_end_stream();
        let released = supervision.permit.take_if(|_| is_last);

        let mut data = match frame.map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(data))) => data,
            Some(Ok(Err(trailers))) => return Poll::Ready(Some(Ok(trailers))),
            Some(Err(error)) => return Poll::Ready(Some(Err(error))),
            None => return Poll::Ready(None),
        };
        if let Some(framing) = framing {
            framing.pass(&data);
        }
        if let Some(permit) = supervision.permit.as_ref().or(released.as_ref()) {
            data = count_until_sent(data, permit);
            if is_paced && !pacing.lets_pass(&data) {
                pacing.hold(data, &permit.account);
                return pacing.poll_held(context).map(|held| held.map(|data| Ok(Frame::data(data))));
            }
        }
        Poll::Ready(Some(Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        !self.pacing.is_holding() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.pacing.is_holding() { SizeHint::default() } else { self.body.size_hint() }
    }
}
