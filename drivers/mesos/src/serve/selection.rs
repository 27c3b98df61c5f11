//! The objects of a snapshot that a filter selects, as they are served.

use std::sync::Arc;

use bcs_limits::Permit;
use bcs_model::status::Status;
use bcs_store::{Entry, Snapshot};

use super::filter::Filter;
use crate::cost;
use crate::kind::{Served, Use};

/// How many entries a list without a limit finds at a time.
const BATCH: usize = 256;
/// A scan asks whether it has kept its thread for too long after about this many bytes, or the equivalent in entries.
const BYTES_PER_PACE: usize = 256 << 10;
const BYTES_PER_ENTRY: usize = 2 << 10;
/// The pointers to more entries than this count against the caller.
const LONG_PAGE: usize = 16_384;
/// One call to a conversion webhook gets the objects that take up to this much memory while they are parsed.
const CONVERTED_AT_ONCE: usize = 128 << 20;

/// Objects in key order. It holds stored entries, and makes each one's served form only when that is asked for.
pub(super) struct Selection {
    pub filter: Filter,
    found: std::vec::IntoIter<Arc<Entry>>,
    /// Where to look for more once those found are used up: in this snapshot, after this key.
    rest: Option<(Snapshot, Option<Arc<str>>)>,
    /// Set if a conversion webhook has been called. The entries are then as they are served.
    converted: Option<Converted>,
    _snapshot_room: Option<Arc<Permit>>,
    /// The memory of `found`, if that may be very long.
    _found_room: Option<Permit>,
}

struct Converted {
    _room: Option<Permit>,
}

impl Selection {
    /// All the matching objects after a key.
    pub(super) async fn all(snapshot: Snapshot, filter: Filter, after: Option<&str>) -> Result<Self, Status> {
        // A conversion webhook gets all objects first, so that a failure comes before the answer has begun.
        if filter.kind.has_conversion_webhook() {
            return Self::first(&snapshot, filter, after, usize::MAX).await;
        }
        let _snapshot_room = snapshot.room();
        let rest = Some((snapshot, after.map(Into::into)));
        Ok(Self {
            filter,
            found: Vec::new().into_iter(),
            rest,
            converted: None,
            _snapshot_room,
            _found_room: None,
        })
    }

    /// The first `limit` matching objects after a key. They are all found at once, and [`Self::found`] has them.
    pub(super) async fn first(
        snapshot: &Snapshot,
        filter: Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Self, Status> {
        let most = limit.min(snapshot.count(&filter.kind.prefix) as usize);
        let mut _found_room = None;
        if most > LONG_PAGE {
            let bytes = 2 * most * size_of::<Arc<Entry>>();
            _found_room = bcs_limits::reserve_transit(bytes).await.map_err(crate::failure::too_busy)?;
        }

        let mut after: Option<Arc<str>> = after.map(Into::into);
        let mut selected = Vec::new();
        let mut converted = None;
        // The second half of the filter may drop some candidates, so it can take several rounds to reach the limit.
        while selected.len() < limit {
            let wanted = limit - selected.len();
            let mut found = candidates(snapshot, &filter, after.as_deref(), wanted).await?;
            let is_last = found.len() < wanted;
            after = found.last().map(|entry| entry.key.clone());

            if filter.kind.has_conversion_webhook() {
                // The last round's reservation goes first, because a job must not wait for memory while it holds some.
                drop(converted.take());
                converted = Some(convert(&filter, &mut found).await?);
                for entry in found {
                    cost::before_parsing(&entry.body).await?;
                    if filter.content_matches(&entry)? {
                        selected.push(entry);
                    }
                }
            } else if filter.ignores_content() {
                selected.append(&mut found);
            } else {
                for entry in found {
                    if filter.select(entry.clone(), Use::Send).await?.is_some() {
                        selected.push(entry);
                    }
                }
            }
            if is_last {
                break;
            }
        }
        Ok(Self {
            filter,
            found: selected.into_iter(),
            rest: None,
            converted,
            _snapshot_room: snapshot.room(),
            _found_room,
        })
    }

    /// Stops counting the converted entries against the caller.
    pub(super) fn release_working_memory(&mut self) {
        if let Some(converted) = &mut self.converted {
            *converted = Converted { _room: None };
        }
    }

    /// The entries that have been found and not yet served.
    pub(super) fn found(&self) -> &[Arc<Entry>] {
        self.found.as_slice()
    }

    pub(super) async fn next(&mut self, purpose: Use) -> Result<Option<Served>, Status> {
        loop {
            let Some(entry) = self.found.next() else {
                if self.rest.is_none() {
                    return Ok(None);
                }
                Box::pin(self.find_more()).await?;
                continue;
            };
            if self.converted.is_some() {
                if purpose == Use::Parse {
                    self.filter.kind.before_parsing(&entry).await?;
                }
                return Ok(Some(Served { entry, room: None }));
            }
            // This is most of a plain list, which the two futures behind `select` would make slower.
            if self.filter.ignores_content() && self.filter.kind.needs_no_work(&entry, purpose) {
                return Ok(Some(Served { entry, room: None }));
            }
            if let Some(served) = self.filter.select(entry, purpose).await? {
                return Ok(Some(served));
            }
        }
    }

    async fn find_more(&mut self) -> Result<(), Status> {
        let Some((snapshot, after)) = self.rest.take() else { return Ok(()) };
        let found = candidates(&snapshot, &self.filter, after.as_deref(), BATCH).await?;
        if found.len() == BATCH {
            self.rest = Some((snapshot, found.last().map(|last| last.key.clone())));
        }
        self.found = found.into_iter();
        Ok(())
    }
}

async fn convert(filter: &Filter, entries: &mut [Arc<Entry>]) -> Result<Converted, Status> {
    let mut bytes = 0;
    let mut call_ends = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        cost::pace().await?;
        if bytes > CONVERTED_AT_ONCE * (call_ends.len() + 1) {
            call_ends.push(index);
        }
        if !filter.kind.serves_as_stored(entry) {
            bytes += cost::working_bytes(&entry.body);
        }
    }
    call_ends.push(entries.len());

    let mut room = None;
    if bytes > 0 {
        room = bcs_limits::reserve_working(bytes).await.map_err(crate::failure::too_busy)?;
        let mut start = 0;
        for end in call_ends {
            filter.kind.rewrite_together(&mut entries[start..end]).await?;
            start = end;
        }
    }
    if let Some(room) = &mut room {
        room.shrink_to(entries.iter().map(|entry| entry.body.len()).sum());
    }
    Ok(Converted { _room: room })
}

/// The first `limit` entries after a key that pass the tests which need no parsing.
async fn candidates(
    snapshot: &Snapshot,
    filter: &Filter,
    after: Option<&str>,
    limit: usize,
) -> Result<Vec<Arc<Entry>>, Status> {
    let mut found = Vec::new();
    let mut scanned = 0;
    for entry in preloaded(snapshot.range(&filter.prefix, after)) {
        if filter.may_match(entry) && !filter.lacks_wanted_text(entry) {
            found.push(entry.clone());
            if found.len() == limit {
                break;
            }
        }
        scanned += BYTES_PER_ENTRY + entry.body.len();
        if scanned > BYTES_PER_PACE {
            scanned = 0;
            cost::pace().await?;
        }
    }
    Ok(found)
}

/// Yields the same entries, after loading the start of their bodies into the processor's cache, 32 at a time.
/// A scan mostly waits for memory, and touching several bodies in one tight loop lets those waits overlap.
fn preloaded<'a>(mut entries: impl Iterator<Item = &'a Arc<Entry>>) -> impl Iterator<Item = &'a Arc<Entry>> {
    const CACHE_LINE: usize = 64;
    let next_few = move || {
        let few: Vec<_> = entries.by_ref().take(32).collect();
        let heads = few.iter().flat_map(|entry| entry.body.iter().step_by(CACHE_LINE).take(3));
        std::hint::black_box(heads.fold(0, |all, byte| all ^ byte));
        if few.is_empty() { None } else { Some(few) }
    };
    std::iter::from_fn(next_few).flatten()
}
