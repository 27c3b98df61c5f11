//! Bodies that were read from the database for a caller, and that count against that caller's share of memory.

use std::sync::Arc;

use bcs_limits::Permit;

use crate::Entry;

/// The same entry, with a body that keeps the permit for as long as any part of it is in use.
pub(super) fn holding(entry: Entry, permit: Option<&Arc<Permit>>) -> Arc<Entry> {
    let Some(permit) = permit else { return Arc::new(entry) };
    Arc::new(Entry { body: bcs_limits::holding(entry.body, permit.clone()), ..entry })
}
