//! How the objects that are older than their definition differ from what is served.
//!
//! Such an object must be parsed, pruned and defaulted before it is served, which takes many times as long as sending
//! it. Usually that changes nothing, or one spot. So the difference is remembered, and the next read only applies it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bcs_store::{Entry, Revision};
use parking_lot::RwLock;

use crate::stored;

/// A difference may be this much longer than the stored object. One that is longer is not remembered.
const MOST_GROWTH: usize = 1 << 10;

/// The differences for one version of a kind, by the revision of the stored object.
pub(crate) struct Rewrites {
    /// How every served object begins.
    head: Vec<u8>,
    known: RwLock<BTreeMap<Revision, Option<Splice>>>,
}

/// What follows the head of a served object: the two ends of what follows the stored one's, with new bytes between.
struct Splice {
    kept_at_start: usize,
    middle: Box<[u8]>,
    kept_at_end: usize,
}

impl Rewrites {
    pub(crate) fn new(api_version: &str, kind: &str) -> Self {
        Self { head: stored::head(api_version, kind), known: RwLock::default() }
    }

    /// Whether the entry is known to be served as it is.
    pub(crate) fn leaves_alone(&self, entry: &Entry) -> bool {
        matches!(self.known.read().get(&entry.revision), Some(None))
    }

    /// The entry as it is served, if that has been remembered.
    pub(crate) fn apply(&self, entry: &Arc<Entry>) -> Option<Arc<Entry>> {
        let known = self.known.read();
        let Some(splice) = known.get(&entry.revision)? else { return Some(entry.clone()) };
        let (_, old) = stored::split(&entry.body);
        let start = old.get(..splice.kept_at_start)?;
        let end = old.get(old.len().checked_sub(splice.kept_at_end)?..)?;
        let body = [&self.head, start, &splice.middle, end].concat().into();
        Some(Arc::new(Entry { key: entry.key.clone(), revision: entry.revision, body }))
    }

    /// Remembers that a stored entry is served with this body.
    pub(crate) fn remember(&self, entry: &Entry, served: &[u8]) {
        if entry.body == served {
            self.known.write().insert(entry.revision, None);
            return;
        }
        let Some(new) = served.strip_prefix(&*self.head) else { return };
        let (_, old) = stored::split(&entry.body);
        let kept_at_start = common_length(old.iter(), new.iter());
        let kept_at_end = common_length(old[kept_at_start..].iter().rev(), new[kept_at_start..].iter().rev());
        let middle = &new[kept_at_start..new.len() - kept_at_end];
        if middle.len() <= old.len() + MOST_GROWTH {
            let splice = Splice { kept_at_start, middle: middle.into(), kept_at_end };
            self.known.write().insert(entry.revision, Some(splice));
        }
    }
}

fn common_length<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remembered_difference_gives_the_served_bytes_back() {
        let rewrites = Rewrites::new("g/v2", "K");
        let mut random = fastrand::Rng::with_seed(1);
        for revision in 0..2000 {
            let mut body = |version| {
                let tail = (0..random.usize(..6)).map(|_| random.u8(b'a'..=b'b'));
                Vec::from_iter(stored::head(version, "K").into_iter().chain(tail))
            };
            let stored = body(if revision % 2 == 0 { "g/v1" } else { "g/v2" });
            let served = body("g/v2");
            let entry = Arc::new(Entry { key: "k".into(), revision, body: stored.into() });
            assert!(rewrites.apply(&entry).is_none());

            rewrites.remember(&entry, &served);
            assert_eq!(rewrites.apply(&entry).unwrap().body, served);
            assert_eq!(rewrites.leaves_alone(&entry), entry.body == served);
        }
    }
}
