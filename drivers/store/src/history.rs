use std::sync::Arc;

use jiff::Timestamp;
use uuid::Uuid;

use crate::Entry;

/// What a change did to its key. The numbers are part of the storage format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[repr(i16)]
pub enum Operation {
    /// The key was absent.
    Create = 0,
    /// The key had a value.
    Update = 1,
    /// The key was removed.
    Delete = 2,
}

/// A change as the history keeps it.
#[derive(Clone, Debug)]
pub struct Version {
    /// What was written; for a delete, the last body.
    pub entry: Arc<Entry>,
    /// What was done.
    pub operation: Operation,
    /// Who did it.
    pub user: String,
    /// When, by the database's clock.
    pub time: Timestamp,
    /// The latest time at which the body is known to have been current, unless it still is. For a delete,
    /// that is the delete's own time.
    pub current_until: Option<Timestamp>,
    /// The cascade it was part of.
    pub cascade: Option<Uuid>,
}

impl Version {
    /// Whether the key is known to have held this body at `time` or later.
    pub fn was_current_since(&self, time: Timestamp) -> bool {
        self.current_until.is_none_or(|until| until >= time)
    }
}
