//! Bodies that were read from the database for a caller, and that count against that caller's share of memory.

use std::sync::Arc;

use bcs_limits::Permit;
use bytes::Bytes;

use crate::Entry;

struct HeldBody {
    body: Bytes,
    _permit: Arc<Permit>,
}

impl AsRef<[u8]> for HeldBody {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

/// The same entry, with a body that keeps the permit for as long as any part of it is in use.
pub(super) fn holding(entry: Entry, permit: Option<&Arc<Permit>>) -> Arc<Entry> {
    let Some(permit) = permit else { return Arc::new(entry) };
    Arc::new(Entry {
        body: Bytes::from_owner(HeldBody { body: entry.body, _permit: permit.clone() }),
        ..entry
    })
}
