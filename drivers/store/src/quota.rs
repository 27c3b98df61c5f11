//! How much a cluster may hold. A transaction says what it needs with a [`Claim`].

use crate::Snapshot;

/// The most that a cluster may hold.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// The size of all its bodies in the log, which includes its history.
    pub bytes: u64,
    /// The number of its entries under `prefix`.
    pub entries: u64,
    /// The start of the keys that count as entries. It must end with a slash.
    pub prefix: &'static str,
}

/// The room that a transaction needs within a quota.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// The cluster's quota.
    pub quota: Quota,
    /// The size of the bodies that it writes.
    pub bytes: u64,
    /// The number of entries that it creates.
    pub entries: u64,
}

/// The part of a quota that a claim would pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields' names say all")]
pub enum Excess {
    Bytes { requested: u64, used: u64, limit: u64 },
    Entries { requested: u64, used: u64, limit: u64 },
}

impl Claim {
    /// Both claims as one, under the later one's quota.
    pub(crate) fn after(self, earlier: Option<Self>) -> Self {
        let Some(earlier) = earlier else { return self };
        Self { quota: self.quota, bytes: self.bytes + earlier.bytes, entries: self.entries + earlier.entries }
    }
}

/// What a cluster holds, together with what has been promised to transactions that are about to commit.
pub(crate) struct Ledger<'a> {
    snapshot: &'a Snapshot,
    bytes: u64,
    promised_entries: u64,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, logged_bytes: u64) -> Self {
        Self { snapshot, bytes: logged_bytes, promised_entries: 0 }
    }

    /// Promises the room, if the quota has it. A transaction without a claim always fits.
    pub(crate) fn grant(&mut self, claim: Option<Claim>) -> Result<(), Excess> {
        let Some(Claim { quota, bytes, entries }) = claim else { return Ok(()) };
        if entries > 0 {
            let used = self.snapshot.count(quota.prefix) + self.promised_entries;
            if used + entries > quota.entries {
                return Err(Excess::Entries { requested: entries, used, limit: quota.entries });
            }
        }
        if self.bytes + bytes > quota.bytes {
            return Err(Excess::Bytes { requested: bytes, used: self.bytes, limit: quota.bytes });
        }
        self.bytes += bytes;
        self.promised_entries += entries;
        Ok(())
    }
}
