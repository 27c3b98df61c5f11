//! What it costs to parse an object, and waiting for the memory and the processor that this needs.

use bcs_limits::Permit;
use bcs_model::status::Status;
use memchr::memchr_iter;

use crate::MAX_BODY_BYTES;
use crate::failure::too_busy;

/// Parsing and checking more than this takes too long for an async worker.
pub(crate) const LARGE_BYTES: usize = 16 << 10;

/// About the most memory that work on this JSON or YAML takes.
///
/// Its length says little, since `{"a":0}` takes a hundred times its size once it is parsed.
pub(crate) fn working_bytes(text: &[u8]) -> usize {
    /// A write holds the old object, the new one, and the patch or the record of field owners.
    const COPIES: usize = 3;
    let count = |byte| memchr_iter(byte, text).count();
    COPIES * (text.len() + 640 * count(b'{') + 64 * count(b':') + 32 * (count(b',') + count(b'\n')))
}

/// Waits for the memory to work on these texts, if they are large. Hold the permit for as long as what is made of them.
pub(crate) async fn reserve(texts: &[&[u8]]) -> Result<Option<Permit>, Status> {
    if !is_large(texts) {
        return Ok(None);
    }
    let bytes = texts.iter().map(|text| working_bytes(text)).sum();
    bcs_limits::reserve_working(bytes).await.map_err(too_busy)
}

/// Like [`reserve`], for texts that may stand for an object of the largest size, however short they are.
pub(crate) async fn reserve_to_expand(texts: &[&[u8]]) -> Result<Option<Permit>, Status> {
    let bytes: usize = texts.iter().map(|text| working_bytes(text)).sum();
    bcs_limits::reserve_working(bytes + 10 * MAX_BODY_BYTES).await.map_err(too_busy)
}

pub(crate) fn is_large(texts: &[&[u8]]) -> bool {
    texts.iter().map(|text| text.len()).sum::<usize>() > LARGE_BYTES
}

/// Call this before parsing one of many texts, or one that may be large.
pub(crate) async fn before_parsing(text: &[u8]) -> Result<(), Status> {
    if text.len() > LARGE_BYTES { step_aside().await } else { pace().await }
}

pub(crate) async fn step_aside() -> Result<(), Status> {
    bcs_limits::step_aside().await.map_err(too_busy)
}

pub(crate) async fn pace() -> Result<(), Status> {
    bcs_limits::pace().await.map_err(too_busy)
}
