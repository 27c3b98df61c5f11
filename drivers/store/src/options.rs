use std::path::PathBuf;
use std::time::Duration;

use crate::{Error, Keyring, database};

/// Where the data is. Not `Debug`, because the URL may hold a password.
#[derive(Clone)]
pub enum Location {
    /// A file, created if missing, for one process.
    Sqlite(PathBuf),
    /// A `postgres://` URL, for any number of replicas.
    Postgres(String),
}

impl Location {
    /// Names the database for a message. It holds no password.
    pub fn describe(&self) -> Result<String, Error> {
        match self {
            Self::Sqlite(file) => Ok(file.display().to_string()),
            Self::Postgres(url) => database::describe_url(url),
        }
    }
}

/// How to open a store. [`Options::new`] has the defaults.
#[derive(Clone)]
pub struct Options {
    /// The database.
    pub location: Location,
    /// The keys for bodies written as encrypted.
    pub keys: Keyring,
    /// What compaction keeps.
    pub retention: Retention,
    /// The pause between rounds of compaction.
    pub compaction_interval: Duration,
    /// The pause between polls for other replicas' writes. It delays only watches and cached reads.
    pub poll_interval: Duration,
    /// How long Postgres may stay silent before an operation fails.
    pub patience: Duration,
    /// How many recent changes a view keeps in memory for watches.
    pub window_changes: usize,
    /// How many bytes those changes may hold.
    pub window_bytes: usize,
}

/// What compaction keeps.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// How long a revision can still start a watch or continue a list.
    pub changes: Duration,
    /// How long a version stays in the history after it was replaced or deleted.
    pub history: Duration,
    /// The most versions in one key's history, the newest included.
    pub versions: u32,
    /// How many minor versions it has besides. The last before each other version stays too.
    pub minor_versions: u32,
}

impl Options {
    /// The defaults for a database.
    pub fn new(location: Location, keys: Keyring) -> Self {
        Self {
            location,
            keys,
            retention: Retention::default(),
            compaction_interval: Duration::from_secs(30),
            poll_interval: Duration::from_millis(25),
            patience: Duration::from_secs(5),
            window_changes: 8192,
            window_bytes: 16 << 20,
        }
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            changes: Duration::from_mins(5),
            history: Duration::from_hours(7 * 24),
            versions: 50,
            minor_versions: 10,
        }
    }
}
