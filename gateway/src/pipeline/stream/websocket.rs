//! A watch over WebSocket, as Java's fabric8 client opens it: each event is one text message.
//!
//! The watch itself is an ordinary one, with its limits and its supervision. Only its delivery differs.

use axum::body::Body;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{FromRequestParts, Request};
use axum::response::Response;
use bcs_model::status::Status;
use futures_util::StreamExt;
use http::{HeaderValue, header};
use tower::BoxError;

use crate::protocol::json;

/// A client has nothing to say on a watch, apart from pings and its goodbye.
const MOST_RECEIVED_BYTES: usize = 4 << 10;

/// A client's handshake, which has been taken out of its request.
pub(in crate::pipeline) struct Handshake(WebSocketUpgrade);

impl Handshake {
    /// Leaves `request` as a plain watch for JSON.
    pub(in crate::pipeline) async fn take(request: &mut Request) -> Result<Self, Status> {
        let (mut head, body) = std::mem::take(request).into_parts();
        let upgrade = WebSocketUpgrade::from_request_parts(&mut head, &()).await;
        let upgrade = upgrade.map_err(|why| {
            Status::bad_request(format!("a watch can only be upgraded to WebSocket: {why}"))
        })?;
        head.headers.remove(header::UPGRADE);
        if !json::accept_header(&head.headers).starts_with(json::MEDIA_TYPE) {
            head.headers.insert(header::ACCEPT, HeaderValue::from_static(json::MEDIA_TYPE));
        }
        *request = Request::from_parts(head, body);
        let upgrade = upgrade
            .read_buffer_size(MOST_RECEIVED_BYTES)
            .max_frame_size(MOST_RECEIVED_BYTES)
            .max_message_size(MOST_RECEIVED_BYTES);
        Ok(Self(upgrade))
    }

    /// Completes the handshake if the watch has begun. A refusal stays an ordinary answer.
    pub(in crate::pipeline) fn answer(self, watch: Response) -> Response {
        if !watch.status().is_success() {
            return watch;
        }
        let (head, events) = watch.into_parts();
        let mut response = self.0.on_upgrade(async move |socket| {
            let outcome = relay(events, socket).await;
            tracing::debug!(?outcome, "a watch over WebSocket ended");
        });
        for warning in head.headers.get_all(header::WARNING) {
            response.headers_mut().append(header::WARNING, warning.clone());
        }
        response
    }
}

async fn relay(events: Body, mut socket: WebSocket) -> Result<(), BoxError> {
    let mut chunks = events.into_data_stream();
    let mut line = Vec::new();
    loop {
        let chunk = tokio::select! {
            chunk = chunks.next() => chunk,
            // Reading answers pings, and a goodbye. The connection ends after that.
            received = socket.recv() => match received {
                Some(Ok(_)) => continue,
                Some(Err(_)) | None => return Ok(()),
            },
        };
        let Some(chunk) = chunk.transpose()? else { break };
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") {
                socket.send(Message::Text(std::mem::take(&mut line).try_into()?)).await?;
            }
        }
    }
    Ok(socket.send(Message::Close(Some(CloseFrame { code: close_code::NORMAL, reason: "".into() }))).await?)
}
