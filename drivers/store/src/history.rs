use std::sync::Arc;

use jiff::Timestamp;
use uuid::Uuid;

use crate::Revision;

/// What place a write has in its key's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// It has no place. It is removed once it has been replaced and no watch can ask for it.
    Nothing,
    /// It counts against [`crate::Retention::versions`].
    Version,
    /// It is a small change, such as to the status alone. It counts only against
    /// [`crate::Retention::minor_versions`].
    MinorVersion,
}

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

/// A change as the history keeps it. Its body may be large, and is read apart with [`crate::View::bodies`].
#[derive(Clone, Debug)]
pub struct Version {
    /// The key that was written.
    pub key: Arc<str>,
    /// The revision of the change.
    pub revision: Revision,
    /// The size of its body, as it is stored.
    pub bytes: usize,
    /// Whether the change created, updated or deleted the key.
    pub operation: Operation,
    /// The user whom the transaction named.
    pub user: String,
    /// The time of the commit, by the database's clock.
    pub time: Timestamp,
    /// The latest time at which the body is known to have been current, or `None` if it still is. For a delete,
    /// this is the delete's own time.
    pub current_until: Option<Timestamp>,
    /// The id given to [`crate::Transaction::set_cascade`], if the change was part of a cascading deletion.
    pub cascade: Option<Uuid>,
    /// Its number among the key's changes. A gap between two numbers shows that versions have left the log.
    pub number: u64,
    /// Its place in the history.
    pub keep: Keep,
    /// The id of its changeset.
    pub changeset: u64,
    /// Its author's message. See [`crate::Author`], as for `origin`.
    pub message: Option<String>,
    /// The revision that it has where it was made.
    pub origin: Option<Revision>,
    /// Whether its writer called [`crate::Transaction::announce_deletion`].
    pub begins_deletion: bool,
    /// If this is set on any version of a changeset, others have left the history.
    pub lacks_siblings: bool,
}

impl Version {
    /// Orders the changes of different keys as they were made. A recording may have written them in another order.
    pub fn sequence(&self) -> Revision {
        self.origin.unwrap_or(self.revision)
    }

    /// Whether the key is known to have held this body at `time` or later.
    pub fn was_current_since(&self, time: Timestamp) -> bool {
        self.current_until.is_none_or(|until| until >= time)
    }
}
