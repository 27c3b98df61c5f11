//! Ordered, durable, watchable bytes on Postgres or SQLite. The store knows no kinds.
//!
//! A cluster is an append-only log of changes. Revisions are assigned under the lock of the cluster's row,
//! never from a sequence, so they have no gaps and follow commit order: whoever has read up to a revision has
//! missed nothing before it. That makes a revision all that a watch or a continue token needs, on any
//! replica, until compaction raises the cluster's floor past it.
//!
//! Each replica answers from a [`View`] in memory, which only committed rows enter. A write is an optimistic
//! [`Transaction`]: the database refuses it if anything it read has changed. A revision is always checked
//! together with the random token of its commit, so a view notices when a restore has replaced that commit.
//!
//! The modules depend one way: `store`, `log`, `compaction`, `view`, `database`, and then the plain types.

mod author;
mod cluster_id;
mod compaction;
mod database;
mod error;
mod history;
mod keyring;
mod log;
mod options;
mod quota;
mod snapshot;
mod statistics;
mod store;
mod transaction;
mod view;

pub use author::{Author, BASELINE};
pub use cluster_id::ClusterId;
pub use database::{Comparison, Copied, IfUsed, LiveRow, Side, backup, migrate, restore, restore_amended};
pub use error::{Cause, Error, WriteObstacle};
pub use history::{Keep, Operation, Version};
pub use keyring::Keyring;
pub use log::{Log, Scanned, TimeInLog};
pub use options::{Location, Options, Retention};
pub use quota::{Claim, Excess, Quota};
pub use snapshot::{Change, Entry, Snapshot};
pub use statistics::Statistics;
pub use store::Store;
pub use transaction::{Class, MAX_KEY_BYTES, Transaction};
pub use view::{Bodies, Freshness, Lack, Past, Turn, View, Watch};

/// The place of a change in its cluster's log.
pub type Revision = u64;
