//! A stream of bytes, carried in the binary messages of a WebSocket.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::{FutureExt, SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

/// Room for an HTTP/2 frame of the default size and its header.
const MAX_MESSAGE_BYTES: usize = 32 << 10;
/// The library's default of 128 KiB would be most of what an idle tunnel takes.
const READ_BUFFER_BYTES: usize = 4 << 10;

/// Anything that bytes can be read from and written to.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// One end of a tunnel, before HTTP/2 has begun on it.
pub struct Connection {
    socket: Box<WebSocketStream<Box<dyn Duplex>>>,
    /// What is left of the last message.
    unread: Bytes,
    /// Cancelling this breaks the connection, and dropping the connection cancels it.
    pub(crate) ended: CancellationToken,
    until_ended: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl Connection {
    pub(crate) async fn new(upgraded: impl Duplex + 'static, role: Role) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .write_buffer_size(0)
            .max_frame_size(Some(MAX_MESSAGE_BYTES))
            .max_message_size(Some(MAX_MESSAGE_BYTES));
        let upgraded: Box<dyn Duplex> = Box::new(upgraded);
        let socket = Box::new(WebSocketStream::from_raw_socket(upgraded, role, Some(config)).await);
        let ended = CancellationToken::new();
        Self { socket, unread: Bytes::new(), until_ended: Box::pin(ended.clone().cancelled_owned()), ended }
    }

    fn check_not_ended(&mut self, context: &mut Context<'_>) -> io::Result<()> {
        match self.until_ended.poll_unpin(context) {
            Poll::Ready(()) => Err(io::ErrorKind::ConnectionAborted.into()),
            Poll::Pending => Ok(()),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            self.check_not_ended(context)?;
            match ready!(self.socket.poll_next_unpin(context)).transpose().map_err(io::Error::other)? {
                Some(Message::Binary(bytes)) => self.unread = bytes,
                Some(Message::Close(_)) | None => return Poll::Ready(Ok(())),
                // The library answers the pings that a proxy may send.
                Some(_) => {}
            }
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.check_not_ended(context)?;
        ready!(self.socket.poll_ready_unpin(context)).map_err(io::Error::other)?;
        let length = slices.iter().map(|slice| slice.len()).sum::<usize>().min(MAX_MESSAGE_BYTES);
        let mut message = Vec::with_capacity(length);
        for slice in slices {
            message.extend_from_slice(&slice[..slice.len().min(length - message.len())]);
        }
        self.socket.start_send_unpin(Message::binary(message)).map_err(io::Error::other)?;
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.check_not_ended(context)?;
        self.socket.poll_flush_unpin(context).map_err(io::Error::other)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.check_not_ended(context)?;
        self.socket.poll_close_unpin(context).map_err(io::Error::other)
    }
}
