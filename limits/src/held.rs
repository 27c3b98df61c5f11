//! Bytes that count against their user for as long as they exist.

use bytes::Bytes;

struct Held<T> {
    bytes: Bytes,
    _permits: T,
}

impl<T> AsRef<[u8]> for Held<T> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The same bytes, which keep the permits for as long as any part of them is in use.
pub fn holding(bytes: impl Into<Bytes>, permits: impl Send + 'static) -> Bytes {
    Bytes::from_owner(Held { bytes: bytes.into(), _permits: permits })
}
