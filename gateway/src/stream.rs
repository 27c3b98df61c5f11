//! What outlives a response's headers: its body, or an upgraded connection.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;
use futures_util::future::BoxFuture;
use http::StatusCode;
use http_body::{Frame, SizeHint};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tower::BoxError;

use crate::limits::Permit;

/// A larger piece of a body may wait in memory for long, if its reader is slow.
const SMALL_PIECE_BYTES: usize = 16 << 10;

/// The terms on which a response may go on.
pub(crate) struct Lease {
    /// Held to the last byte, so that a slow reader counts against its user. A fleet's request holds one for
    /// all those that it makes.
    pub(crate) permit: Option<Arc<Permit>>,
    /// Ends when a stream must.
    pub(crate) withdrawn: Option<BoxFuture<'static, ()>>,
}

impl Lease {
    /// Binds the response to these terms. `caller` is the caller's half of a requested upgrade, which is
    /// joined to the cluster's only if the cluster agreed: otherwise the caller could go on to send it
    /// requests that nobody has authorised.
    pub(crate) fn govern(self, mut response: Response, caller: Option<OnUpgrade>) -> Response {
        let Some(caller) = caller.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) else {
            return response.map(|body| Body::new(Leased { body, lease: self }));
        };
        let cluster = hyper::upgrade::on(&mut response);
        tokio::spawn(async move {
            let Self { permit: _permit, withdrawn } = self;
            tokio::select! {
                outcome = splice(caller, cluster) => tracing::debug!(?outcome, "an upgraded connection ended"),
                () = withdrawn.unwrap_or_else(|| Box::pin(std::future::pending())) => {}
            }
        });
        response
    }
}

async fn splice(caller: OnUpgrade, cluster: OnUpgrade) -> Result<(), BoxError> {
    let (mut caller, mut cluster) = (TokioIo::new(caller.await?), TokioIo::new(cluster.await?));
    tokio::io::copy_bidirectional(&mut caller, &mut cluster).await?;
    Ok(())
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
}

impl HttpBody for Leased {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if self.lease.withdrawn.as_mut().is_some_and(|end| end.as_mut().poll(context).is_ready()) {
            (self.body, self.lease.withdrawn) = (Body::empty(), None);
        }
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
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
