//! What outlives a response's headers: its body, or an upgraded connection.

mod framing;

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;
use bcs_model::status::{Reason, Status};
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
pub(crate) use self::framing::error_event;
use crate::limits::Permit;

/// A larger piece of a body may wait in memory for long, if its reader is slow.
const SMALL_PIECE_BYTES: usize = 16 << 10;
/// How long a stream that must end may take to finish its last message.
const ENDING_TIMEOUT: Duration = Duration::from_millis(500);

/// Why the gateway ends a stream.
pub(crate) enum Withdrawal {
    /// The caller has lost the right to it.
    Refused(Status),
    /// This replica is closing, or cannot tell who has which rights. A watch can resume on another.
    Unavailable,
}

/// The answer to a request that is withdrawn before it has one.
impl From<Withdrawal> for Status {
    fn from(withdrawal: Withdrawal) -> Self {
        match withdrawal {
            Withdrawal::Refused(refusal) => refusal,
            Withdrawal::Unavailable => Status::new(
                Reason::ServiceUnavailable,
                "the gateway is stopping or has lost its database, and gave up waiting for the cluster's answer",
            ),
        }
    }
}

/// The terms on which a response may go on.
pub(crate) struct Lease {
    /// Held to the last byte, so that a slow reader counts against its user. A fleet's request holds one for
    /// all those that it makes.
    pub(crate) permit: Option<Arc<Permit>>,
    /// Ends when a stream must.
    pub(crate) withdrawn: Option<BoxFuture<'static, Withdrawal>>,
    /// Whether the body is a stream of events.
    pub(crate) is_watch: bool,
}

impl Lease {
    /// Binds the response to these terms. `caller` is the caller's half of a requested upgrade, which is
    /// joined to the cluster's only if the cluster agreed: otherwise the caller could go on to send it
    /// requests that nobody has authorised.
    pub(crate) fn govern(self, mut response: Response, caller: Option<OnUpgrade>) -> Response {
        let Some(caller) = caller.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) else {
            let has_events = self.is_watch && response.status().is_success();
            let framing = if has_events { Framing::of_watch(response.headers()) } else { None };
            return response.map(|body| Body::new(Leased { body, lease: self, framing }));
        };
        let cluster = hyper::upgrade::on(&mut response);
        let framing = Framing::of_upgrade(response.headers());
        tokio::spawn(async move {
            let Self { permit: _permit, withdrawn, .. } = self;
            let mut withdrawn = withdrawn.unwrap_or_else(|| Box::pin(std::future::pending()));
            let upgraded = tokio::select! {
                upgraded = async { tokio::try_join!(caller, cluster) } => upgraded,
                _ = &mut withdrawn => return,
            };
            let outcome = match upgraded {
                Ok((caller, cluster)) => splice(caller, cluster, framing, withdrawn).await,
                Err(error) => Err(error.into()),
            };
            tracing::debug!(?outcome, "an upgraded connection ended");
        });
        response
    }
}

async fn splice(
    caller: Upgraded,
    cluster: Upgraded,
    mut framing: Option<Framing>,
    withdrawn: BoxFuture<'static, Withdrawal>,
) -> Result<(), BoxError> {
    let mut cluster = TokioIo::new(cluster);
    let mut caller = InspectWriter::new(TokioIo::new(caller), |sent| {
        if let Some(framing) = &mut framing {
            framing.pass(sent);
        }
    });
    let withdrawal = tokio::select! {
        copied = tokio::io::copy_bidirectional(&mut caller, &mut cluster) => return Ok(copied.map(drop)?),
        withdrawal = withdrawn => withdrawal,
    };
    drop(cluster);
    let mut caller = caller.into_inner();
    // In the middle of a frame, the reason would be taken for the rest of that frame.
    if let (Withdrawal::Refused(refusal), Some(framing)) = (withdrawal, framing)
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
async fn ending(body: Body, framing: Option<Framing>, withdrawal: Withdrawal) -> Result<Vec<u8>, BoxError> {
    let mut framing = framing.ok_or("the gateway ended the stream")?;
    let mut last = timeout(ENDING_TIMEOUT, rest_of_event(body, &mut framing)).await??;
    if let Withdrawal::Refused(refusal) = withdrawal {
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

/// hyper drops a body once it has queued the last piece, so the permit travels with the bytes themselves.
struct Unsent {
    data: Bytes,
    _permit: Option<Arc<Permit>>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

struct Leased {
    body: Body,
    lease: Lease,
    /// For a watch in a format that the gateway knows.
    framing: Option<Framing>,
}

impl HttpBody for Leased {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if let Some(withdrawn) = &mut self.lease.withdrawn
            && let Poll::Ready(withdrawal) = withdrawn.as_mut().poll(context)
        {
            self.lease.withdrawn = None;
            let ending = ending(std::mem::take(&mut self.body), self.framing.take(), withdrawal);
            self.body = Body::from_stream(stream::once(ending));
        }
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if let (Some(framing), Some(Ok(frame))) = (&mut self.framing, &frame)
            && let Some(data) = frame.data_ref()
        {
            framing.pass(data);
        }
        let count = |data: Bytes| match data.len() {
            ..=SMALL_PIECE_BYTES => data,
            _ => Bytes::from_owner(Unsent { data, _permit: self.lease.permit.clone() }),
        };
        let frame = frame.map(|frame| frame.map(|frame| frame.map_data(count)));
        // Before the caller can have the whole answer, or their next request might find the place still taken.
        if frame.is_none() || self.body.is_end_stream() {
            self.lease.permit = None;
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
