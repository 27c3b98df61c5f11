//! Response bodies that are written as their client reads them, and that copy no large object.

use std::collections::VecDeque;
use std::io;

use axum::body::Body;
use bcs_limits::{Account, Permit};
use bcs_model::status::Status;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

/// A long body is made in chunks of about this size.
pub(crate) const CHUNK_BYTES: usize = 64 << 10;
/// The connection may copy a piece, so none is larger than this.
const PIECE_BYTES: usize = 2 * CHUNK_BYTES;
/// A part of a stored body that is larger than this is sent from where it is.
const LARGEST_COPY: usize = 16 << 10;

/// A body, or one chunk of it. As an iterator it gives the pieces to send.
#[derive(Default)]
pub(crate) struct Output {
    pieces: VecDeque<Bytes>,
    bytes_in_pieces: usize,
    /// What follows `pieces`.
    open: Vec<u8>,
    /// The memory that was reserved for what is in here.
    room: Option<Permit>,
}

impl Output {
    /// Allocates room for this many bytes of small objects.
    pub(crate) fn expect(&mut self, bytes: usize) {
        self.open.reserve(bytes);
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes_in_pieces + self.open.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn is_full(&self) -> bool {
        self.len() >= CHUNK_BYTES
    }

    pub(crate) fn push(&mut self, text: impl AsRef<[u8]>) {
        self.open.extend_from_slice(text.as_ref());
    }

    /// Takes back what was pushed since the length was this. Nothing may have been shared since then.
    pub(crate) fn truncate(&mut self, length: usize) {
        self.open.truncate(length.saturating_sub(self.bytes_in_pieces));
    }

    /// Appends `part`, which must lie within `whole`.
    pub(crate) fn share(&mut self, whole: &Bytes, part: &[u8]) {
        if part.len() <= LARGEST_COPY {
            return self.push(part);
        }
        self.bytes_in_pieces += self.open.len() + part.len();
        if !self.open.is_empty() {
            self.pieces.push_back(Bytes::copy_from_slice(&self.open));
            self.open.clear();
        }
        self.pieces.push_back(whole.slice_ref(part));
    }

    /// Keeps as much of a reservation as has been written, until that has been sent. Only a full chunk keeps any, so
    /// a body never holds one reservation while it waits for the next.
    pub(crate) fn keep(&mut self, room: Option<Permit>) {
        if let Some(mut room) = room
            && self.len() >= CHUNK_BYTES
        {
            room.shrink_to(self.len());
            self.room = Some(room);
        }
    }

    pub(crate) fn into_body(self) -> Body {
        if self.pieces.is_empty() && self.open.len() <= PIECE_BYTES {
            return self.open.into();
        }
        Body::from_stream(stream::iter(self.map(Ok::<_, Status>)))
    }
}

impl Iterator for Output {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        if self.pieces.is_empty() && !self.open.is_empty() {
            self.pieces.push_back(std::mem::take(&mut self.open).into());
        }
        match self.pieces.front_mut() {
            Some(first) if first.len() > PIECE_BYTES => Some(first.split_to(CHUNK_BYTES)),
            _ => self.pieces.pop_front(),
        }
    }
}

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether a body goes on after a chunk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rest {
    More,
    None,
}

/// Writes a body, one chunk at a time.
pub(crate) trait Chunks: Send + Sized + 'static {
    /// Adds to an empty chunk until that [is full](Output::is_full), or there is nothing more to send for now.
    fn fill(&mut self, out: &mut Output) -> impl Future<Output = Result<Rest, Status>> + Send;
}

/// A body that fits one chunk is sent whole. A failure in the first chunk is the answer, and one in a later chunk
/// breaks the body off.
pub(crate) async fn begin(mut chunks: impl Chunks) -> Result<Body, Status> {
    let mut first = Output::default();
    match chunks.fill(&mut first).await? {
        Rest::None => Ok(first.into_body()),
        Rest::More => Ok(continuing(first, chunks)),
    }
}

/// A body that begins with `first`. Each further chunk is made in the name of the job that calls this.
pub(crate) fn continuing(first: Output, chunks: impl Chunks) -> Body {
    let account = Account::current().map(Account::patient);
    let later = stream::try_unfold(Some(chunks), move |chunks| match account.clone() {
        Some(account) => account.run(next_chunk(chunks)).left_future(),
        None => Box::pin(next_chunk(chunks)).right_future(),
    });
    let later = later.inspect_err(|status| tracing::error!(%status, "an answer broke off"));
    let all = stream::iter([Ok(first)]).chain(later);
    Body::from_stream(all.map_ok(|chunk| stream::iter(chunk.map(Ok::<_, Status>))).try_flatten())
}

async fn next_chunk<C: Chunks>(chunks: Option<C>) -> Result<Option<(Output, Option<C>)>, Status> {
    let Some(mut chunks) = chunks else { return Ok(None) };
    let mut chunk = Output::default();
    match chunks.fill(&mut chunk).await? {
        Rest::More => Ok(Some((chunk, Some(chunks)))),
        Rest::None => Ok(Some((chunk, None))),
    }
}
