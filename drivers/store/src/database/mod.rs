//! All the SQL.
//!
//! Opening, committing and reading the clusters' heads differ between the databases, and are in `postgres` and
//! `sqlite`. The other modules hold statements that both understand. Times are microseconds since 1970.

/// Runs a statement that both databases understand on one of the pools, and collects its rows.
macro_rules! fetch {
    ($database:expr, $pool:ident, $sql:expr $(, $argument:expr)* $(,)?) => {
        match &$database.backend {
            $crate::database::Backend::Postgres(backend) => {
                let query = || sqlx::query_as($sql)$(.bind($argument))*;
                $crate::database::postgres::fetch(&backend.pools.$pool, query).await?
            }
            $crate::database::Backend::Sqlite(backend) => {
                backend.pools.$pool.acquire().await?.fetch(sqlx::query_as($sql)$(.bind($argument))*).await?
            }
        }
    };
}

/// Like `fetch!`, for a statement that reads the rows of the cluster `$1` at some revisions. It is given in two parts,
/// and between them goes the name of its last parameter. In that place it gets a table of those rows, with the columns
/// `key`, `revision`, `body` and `key_id`.
macro_rules! fetch_among {
    ($database:expr, $pool:ident, [$before:expr, $list:literal, $after:literal] $(, $argument:expr)*; $revisions:expr) => {
        match &$database.backend {
            $crate::database::Backend::Postgres(backend) => {
                let runs = $crate::database::postgres::runs_of($revisions);
                // With `= ANY` and stale statistics, the planner would read the cluster's whole log each time.
                let sql = concat!(
                    $before,
                    " (SELECT found.* FROM generate_series(1, cardinality(", $list, "), 2) AS place, LATERAL (
                        SELECT key, revision, body, key_id FROM log WHERE cluster = $1
                            AND revision BETWEEN (", $list, ")[place] AND (", $list, ")[place + 1] OFFSET 0
                    ) AS found) ",
                    $after
                );
                let query = || sqlx::query_as(sql)$(.bind($argument))*.bind(&runs);
                $crate::database::postgres::fetch(&backend.pools.$pool, query).await?
            }
            $crate::database::Backend::Sqlite(backend) => {
                let sql = concat!(
                    $before,
                    " (SELECT key, revision, body, key_id FROM log WHERE cluster = $1",
                    " AND revision IN (SELECT value FROM json_each(", $list, "))) ",
                    $after
                );
                // A list of numbers is written the same way in Rust and in JSON.
                let query = sqlx::query_as(sql)$(.bind($argument))*.bind(format!("{:?}", $revisions));
                backend.pools.$pool.acquire().await?.fetch(query).await?
            }
        }
    };
}

/// Like `fetch!`, for a write that returns nothing.
macro_rules! execute {
    ($database:expr, $($statement:tt)*) => {{
        let _: Vec<()> = fetch!($database, write, $($statement)*);
    }};
}

/// The columns of a [`Head`], for the row `c` of the cluster `$1` and a view at revision `$2`. The log may no longer
/// have a row at the floor, so the cluster's row keeps that revision's token.
macro_rules! head_columns {
    () => {
        "c.revision AS head, c.floor, c.removed,
        CASE $2 WHEN c.revision THEN c.token WHEN c.floor THEN c.floor_token
            ELSE (SELECT token FROM log WHERE cluster = $1 AND revision = $2) END AS token_at"
    };
}

/// The columns of a `VersionRow`, but for `current_until`.
macro_rules! version_columns {
    () => {
        "key, revision, version, length(body) AS size, operation, retention, author, written_at, cascade_id,
            changeset, message, origin, flags"
    };
}

mod changes;
mod clusters;
mod compaction;
mod history;
mod load;
mod log;
mod past;
mod pool;
mod postgres;
mod rekey;
mod replay;
mod sqlite;
mod transfer;

use std::borrow::Cow;
use std::time::Duration;

use bcs_limits::Limit;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use uuid::Uuid;

pub(crate) use self::compaction::{Cursor, DueCluster};
pub(crate) use self::history::timestamp;
pub(crate) use self::log::FollowedChange;
use self::pool::LOAD_CONNECTIONS;
use self::postgres::{Connector, Postgres};
pub(crate) use self::replay::LoggedChange;
use self::sqlite::Sqlite;
pub use self::transfer::{Comparison, Copied, IfUsed, LiveRow, Side, backup, restore, restore_amended};
use crate::{
    Entry, Error, Keep, Keyring, Location, Operation, Options, Revision, Transaction, WriteObstacle,
};

/// How long Postgres may stay silent during a migration, backup or restore. No request waits for those, so it is
/// longer than the default of [`Options::timeout`].
const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

/// The bits of the column `flags`, which the migration that adds it explains.
const JOINED: i16 = 1;
const INCOMPLETE: i16 = 2;
const BEGINS_DELETION: i16 = 4;

pub(crate) struct Database {
    backend: Backend,
    keys: Keyring,
    /// The queue for the connections that load clusters. Unlike their pool's, it has no timeout.
    loads: Semaphore,
    /// What has stopped a commit since the last one that succeeded.
    last_obstacle: Mutex<Option<WriteObstacle>>,
}

enum Backend {
    Postgres(Box<Postgres>),
    Sqlite(Box<Sqlite>),
}

/// A revision together with the random token of the commit that reached it. After a restore the database may have
/// another commit at the same revision, and the token tells the two apart.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) revision: Revision,
    pub(crate) token: i64,
}

/// A view's state at the moment of a query, which the database compares with the cluster's row.
pub(crate) struct Probe {
    pub(crate) uid: Uuid,
    pub(crate) position: Position,
    pub(crate) floor: Revision,
    /// The generation of the view's snapshot, which shows whether the view was reloaded during the query.
    pub(crate) generation: u64,
}

/// A cluster's row, as the answer to a probe.
///
/// A restore can remove the row. The answer is then the default, which has no token and so counts as rewound.
#[derive(Clone, Copy, Default, sqlx::FromRow)]
pub(crate) struct Head {
    #[sqlx(rename = "head", try_from = "i64")]
    pub(crate) revision: Revision,
    #[sqlx(try_from = "i64")]
    pub(crate) floor: Revision,
    removed: bool,
    /// The token that the database has for the probe's revision.
    token_at: Option<i64>,
}

/// Whether a cluster's log continues from a view's position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Continuity {
    /// It does, so the view can catch up by reading it.
    Intact,
    /// The cluster was removed.
    Removed,
    /// The floor is above the view, so changes that the view lacks may be gone.
    Compacted,
    /// The database does not have the commit that the view is at, as after a restore or a failover.
    Rewound,
}

impl Head {
    pub(crate) fn continuity(&self, position: Position) -> Continuity {
        if self.removed {
            Continuity::Removed
        } else if position.revision < self.floor {
            Continuity::Compacted
        } else if self.token_at == Some(position.token) {
            Continuity::Intact
        } else {
            Continuity::Rewound
        }
    }
}

/// The database's answer to a batch.
pub(crate) enum CommitOutcome {
    /// The whole batch is durable.
    Appended(Appended),
    /// Nothing was written, because the view lacks a change that matters. It must sync before it tries again.
    StaleView,
}

/// Where a batch went into the log.
pub(crate) struct Appended {
    /// The revision before the batch's first.
    pub(crate) after: Revision,
    pub(crate) token: i64,
    /// Whether another replica has lost a race since the last commit, so that this one should pause for it.
    pub(crate) give_way: bool,
}

/// A cluster's row with one row of its log. The log's columns are null in the one row that an outer join returns
/// when it finds nothing.
#[derive(sqlx::FromRow)]
struct JoinedRow {
    #[sqlx(flatten)]
    head: Head,
    key: Option<String>,
    revision: Option<i64>,
    body: Option<Vec<u8>>,
    key_id: Option<String>,
}

/// A row on its way into the log.
struct NewRow<'a> {
    key: &'a str,
    operation: Operation,
    body: Cow<'a, [u8]>,
    author: &'a str,
    key_id: Option<&'a str>,
    retention: i16,
    cascade_id: Option<&'a [u8]>,
    changeset: Option<i64>,
    message: Option<&'a str>,
    origin: Option<i64>,
    flags: Option<i16>,
}

/// For each row, how many rows of the same key come directly before it.
fn repeats(rows: &[NewRow<'_>]) -> Vec<i16> {
    rows.chunk_by(|one, next| one.key == next.key).flat_map(|same| (0..).take(same.len())).collect()
}

/// Creates or upgrades the tables, as opening a store does. Use it where the gateway's own role may not do that.
pub async fn migrate(location: &Location) -> Result<(), Error> {
    Backend::open(location, COMMAND_TIMEOUT).await?.close().await;
    Ok(())
}

impl Location {
    /// Names the database for a message. The name holds no password.
    pub fn describe(&self) -> Result<String, Error> {
        match self {
            Self::Sqlite(file) => Ok(file.display().to_string()),
            Self::Postgres(url) => Ok(Connector::new(url, COMMAND_TIMEOUT)?.describe()),
        }
    }
}

impl Backend {
    async fn open(location: &Location, timeout: Duration) -> Result<Self, Error> {
        Ok(match location {
            Location::Postgres(url) => Self::Postgres(Box::new(Postgres::open(url, timeout).await?)),
            Location::Sqlite(path) => Self::Sqlite(Box::new(Sqlite::open(path).await?)),
        })
    }

    async fn close(&self) {
        match self {
            Self::Postgres(postgres) => postgres.pools.close().await,
            Self::Sqlite(sqlite) => sqlite.close().await,
        }
    }
}

impl Database {
    pub(crate) async fn open(options: &Options) -> Result<Self, Error> {
        Ok(Self {
            backend: Backend::open(&options.location, options.timeout).await?,
            keys: options.keys.clone(),
            loads: Semaphore::new(LOAD_CONNECTIONS as usize),
            last_obstacle: Mutex::default(),
        })
    }

    /// Whether other processes may write too.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    /// Fails unless the database answers. On Postgres it also raises all revisions if the server has changed.
    pub(crate) async fn ping(&self) -> Result<(), Error> {
        self.heads(&[]).await.map(drop)
    }

    /// The heads of the probed clusters, each with its index in `probes`. One that equals its probe may be left out.
    pub(crate) async fn heads(&self, probes: &[Probe]) -> Result<Vec<(usize, Head)>, Error> {
        match &self.backend {
            Backend::Postgres(postgres) => postgres.heads(probes).await,
            Backend::Sqlite(sqlite) => sqlite.heads(probes).await,
        }
    }

    /// Appends transactions in one commit. No two of them may write the same key. One may update a key several times
    /// in a row.
    pub(crate) async fn commit(&self, probe: &Probe, batch: &[&Transaction]) -> Result<CommitOutcome, Error> {
        let rows = self.rows_for(probe.uid, batch)?;
        let outcome = match &self.backend {
            Backend::Postgres(postgres) => postgres.commit(probe, batch, &rows).await,
            Backend::Sqlite(sqlite) => sqlite.commit(probe, &rows).await,
        };
        match &outcome {
            Ok(CommitOutcome::Appended(_)) => *self.last_obstacle.lock() = None,
            Err(Error::Unwritable(obstacle, _)) => *self.last_obstacle.lock() = Some(*obstacle),
            _ => {}
        }
        outcome
    }

    /// One row for each write, encrypted where its class asks for that.
    fn rows_for<'a>(&'a self, cluster: Uuid, batch: &[&'a Transaction]) -> Result<Vec<NewRow<'a>>, Error> {
        let mut rows = Vec::with_capacity(batch.len());
        for &transaction in batch {
            for (index, write) in transaction.writes.iter().enumerate() {
                let mut flags = 0;
                if transaction.is_indivisible && index > 0 {
                    flags |= JOINED;
                }
                if write.begins_deletion {
                    flags |= BEGINS_DELETION;
                }
                let mut row = NewRow {
                    key: &write.key,
                    operation: write.operation,
                    body: Cow::Borrowed(&*write.body),
                    author: &write.author.user,
                    key_id: None,
                    retention: write.class.retention(),
                    cascade_id: write.cascade.as_ref().map(bytes),
                    changeset: None,
                    message: None,
                    origin: write.author.origin.map(signed),
                    flags: if flags == 0 { None } else { Some(flags) },
                };
                if write.class.keep != Keep::Nothing {
                    row.changeset = write.author.changeset.map(u64::cast_signed);
                    row.message = write.author.message.as_deref();
                }
                if write.class.encrypted {
                    row.body = self.keys.seal(cluster, &write.key, &write.body)?.into();
                    row.key_id = Some(self.keys.active_id());
                }
                rows.push(row);
            }
        }
        Ok(rows)
    }

    pub(crate) async fn write_obstacle(&self) -> Result<Option<WriteObstacle>, Error> {
        match self.try_empty_write().await {
            Ok(()) => {}
            Err(Error::Unwritable(obstacle, _)) => return Ok(Some(obstacle)),
            Err(error) => return Err(error),
        }
        // The empty write shows that the database is not read-only. Only a real commit shows that it has room.
        match *self.last_obstacle.lock() {
            Some(WriteObstacle::ReadOnly) => Ok(None),
            obstacle => Ok(obstacle),
        }
    }

    async fn try_empty_write(&self) -> Result<(), Error> {
        execute!(self, "UPDATE meta SET first_revision = first_revision WHERE false");
        Ok(())
    }

    /// The queue for the connections that read history.
    pub(crate) fn query_turns(&self) -> Option<&Limit> {
        match &self.backend {
            Backend::Postgres(postgres) => postgres.pools.queries.turns.as_ref(),
            Backend::Sqlite(sqlite) => sqlite.pools.queries.turns.as_ref(),
        }
    }

    pub(crate) async fn shrink(&self) -> Result<(), Error> {
        match &self.backend {
            Backend::Postgres(_) => Ok(()),
            Backend::Sqlite(sqlite) => sqlite.shrink().await,
        }
    }

    /// The time by the clock that stamps the log's rows. A replica's own clock may be far off from that one.
    pub(crate) async fn now(&self) -> Result<i64, Error> {
        match &self.backend {
            Backend::Postgres(postgres) => postgres.now().await,
            Backend::Sqlite(_) => Ok(now_micros()),
        }
    }

    pub(crate) async fn oldest_snapshot_age(&self) -> Result<Duration, Error> {
        match &self.backend {
            Backend::Postgres(postgres) => postgres.oldest_snapshot_age().await,
            Backend::Sqlite(_) => Ok(Duration::ZERO),
        }
    }

    pub(crate) async fn close(&self) {
        self.backend.close().await;
    }

    /// Returns `None` where an outer join found no row of the log.
    fn joined_entry(&self, cluster: Uuid, row: JoinedRow) -> Result<Option<Entry>, Error> {
        let (Some(key), Some(revision), Some(body)) = (row.key, row.revision, row.body) else {
            return Ok(None);
        };
        self.entry(cluster, &key, revision, body, row.key_id).map(Some)
    }

    /// Makes an entry of a row's columns, and decrypts its body if the row names a key.
    fn entry(
        &self,
        cluster: Uuid,
        key: &str,
        revision: i64,
        body: Vec<u8>,
        key_id: Option<String>,
    ) -> Result<Entry, Error> {
        let body = match key_id {
            Some(key_id) => self.keys.open(&key_id, cluster, key, body)?,
            None => body,
        };
        Ok(Entry { key: key.into(), revision: revision.cast_unsigned(), body: body.into() })
    }
}

fn bytes(uid: &Uuid) -> &[u8] {
    uid.as_bytes()
}

/// A revision as SQL's `bigint`. One that is too large for it is above every stored revision either way.
fn signed(revision: Revision) -> i64 {
    revision.try_into().unwrap_or(i64::MAX)
}

fn new_token() -> i64 {
    Uuid::new_v4().as_u64_pair().1.cast_signed()
}

/// This machine's time, as the log stores times.
fn now_micros() -> i64 {
    Timestamp::now().as_microsecond()
}

fn migration_error(error: sqlx::migrate::MigrateError) -> Error {
    match error {
        sqlx::migrate::MigrateError::VersionMissing(version) => {
            Error::Unsuitable(format!("a newer release has upgraded it, to format {version}"))
        }
        error => Error::Unsuitable(error.to_string()),
    }
}
