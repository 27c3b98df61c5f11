use std::path::PathBuf;
use std::sync::Arc;

use sqlx::sqlite::SqliteError;

use crate::{Excess, Revision};

/// What the database or the system said. It is for logs and operators: it may hold SQL or an address.
pub type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// Why an operation failed. Details that callers must not see are in `source`, never in the message.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Something the transaction read or wrote has changed. Recompute from [`crate::View::current`].
    #[error("a concurrent write changed what this one depends on")]
    Conflict,
    /// The cluster has no room for the transaction's claim. Nothing was written.
    #[error("the cluster's quota is used up")]
    OverQuota(Excess),
    /// The caller has used up their share of something. Nothing was done, and a later try may succeed.
    #[error("{0}")]
    Busy(bcs_limits::Busy),
    /// The revision was compacted away, or was undone by a restore. Start from a new list.
    #[error("too old resource version: {requested} ({floor})")]
    Expired {
        /// The revision that the caller asked for.
        requested: Revision,
        /// The oldest revision still served.
        floor: Revision,
    },
    /// The cluster has not reached this revision.
    #[error("too large resource version: {requested}, current: {current}")]
    TooNew {
        /// The revision that the caller asked for.
        requested: Revision,
        /// The cluster's revision.
        current: Revision,
    },
    /// The answer would need more memory than the caller can ever be given.
    #[error(
        "that takes {0} MiB of earlier versions, which is more than one caller's share of the gateway's memory"
    )]
    TooLarge(usize),

    /// The cluster was removed, for good.
    #[error("the cluster has been removed")]
    Removed,
    /// Compaction overtook a watcher that did not keep up.
    #[error("the watcher fell too far behind")]
    Lagged,
    /// Nothing was written. Safe to retry.
    #[error("the database is unavailable")]
    Unavailable(#[source] Cause),
    /// The database answers, but refuses to write. Nothing was written, and a retry helps only once an operator
    /// has removed the obstacle.
    #[error("{0}")]
    Unwritable(WriteObstacle, #[source] Cause),
    /// The commit was sent and no answer came. It may still land, so it must not be replayed.
    #[error("the database did not confirm the write, which may or may not have been stored")]
    OutcomeUnknown(#[source] Cause),
    /// The store was closed. Nothing was written.
    #[error("the store is shutting down")]
    Closed,
    /// A key or user name that cannot be stored. Nothing was written.
    #[error("{0}")]
    Unstorable(&'static str),
    /// A body was encrypted under a key that the keyring lacks.
    #[error("stored data is encrypted with the key {0:?}, which is not in the keys folder")]
    UnknownKey(String),
    /// A body was altered, moved, or encrypted under another key of the same id.
    #[error("the value of {key:?} does not decrypt with the key {key_id:?}")]
    Undecryptable {
        /// The key of the entry.
        key: String,
        /// The id of the encryption key that the row names.
        key_id: String,
    },
    /// The keys given to [`crate::Keyring::new`] are unusable.
    #[error("the encryption keys are unusable: {0}")]
    InvalidKeyring(&'static str),
    /// The database was first used with other keys.
    #[error(
        "these keys do not belong to this database: copy the keys folder of the gateway that first used it"
    )]
    ForeignKeys,
    /// Another process has the SQLite file.
    #[error("{} is in use by another process: stop that one first, or use Postgres for several at once", .0.display())]
    Locked(PathBuf),
    /// A SQLite file or a backup cannot be read or written.
    #[error("cannot use {}: {problem}", path.display())]
    File {
        /// The path of the file.
        path: PathBuf,
        /// What the operating system or SQLite reported.
        problem: String,
    },
    /// A restore would overwrite data.
    #[error("the database already holds data")]
    NotEmpty,
    /// The database answers, but cannot hold the store safely.
    #[error("cannot use this database: {0}")]
    Unsuitable(String),
}

/// Why a database that answers takes no writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteObstacle {
    /// Its disk or quota is used up.
    #[error("the database is full: an operator must make room for it")]
    Full,
    /// It is set to be read-only, as some services do when its disk is nearly full.
    #[error("the database is read-only: an operator must make it writable, and should check its free space")]
    ReadOnly,
    /// The gateway's role lacks a right.
    #[error("the database denies the gateway a right that it needs: an operator must grant it")]
    Denied,
}

impl WriteObstacle {
    /// The obstacle that a database's error code stands for, if it stands for one.
    pub(crate) fn from_error(error: &sqlx::Error) -> Option<Self> {
        if let Some(code) = sqlite_result_code(error) {
            // These are SQLITE_FULL and SQLITE_READONLY.
            return match code {
                13 => Some(Self::Full),
                8 => Some(Self::ReadOnly),
                _ => None,
            };
        }
        // These are Postgres's disk_full, read_only_sql_transaction and insufficient_privilege.
        match &*error.as_database_error()?.code()? {
            "53100" => Some(Self::Full),
            "25006" => Some(Self::ReadOnly),
            "42501" => Some(Self::Denied),
            _ => None,
        }
    }
}

/// The primary result code of an error from SQLite, which is the low byte of the extended one.
pub(crate) fn sqlite_result_code(error: &sqlx::Error) -> Option<u32> {
    let reported = error.as_database_error()?;
    reported.try_downcast_ref::<SqliteError>()?;
    Some(reported.code()?.parse::<u32>().ok()? & 0xff)
}

impl Error {
    pub(crate) fn unavailable(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Unavailable(Arc::new(cause))
    }
}

impl From<bcs_limits::Busy> for Error {
    fn from(busy: bcs_limits::Busy) -> Self {
        Self::Busy(busy)
    }
}

impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        match WriteObstacle::from_error(&cause) {
            Some(obstacle) => Self::Unwritable(obstacle, Arc::new(cause)),
            None => Self::unavailable(cause),
        }
    }
}
