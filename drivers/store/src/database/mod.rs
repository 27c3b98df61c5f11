//! All the SQL. Opening, committing, probing and one step of compaction differ between the databases; the rest is written once.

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

/// Like `fetch!`, for a write that returns nothing.
macro_rules! execute {
    ($database:expr, $($statement:tt)*) => {{
        let _: Vec<()> = fetch!($database, write, $($statement)*);
    }};
}

/// The columns of a [`Head`], for the cluster row `c` and a view at revision `$2`.
macro_rules! head_columns {
    () => {
        "c.revision AS head, c.floor, c.removed,
        CASE $2 WHEN c.revision THEN c.token WHEN c.floor THEN c.floor_token
            ELSE (SELECT token FROM log WHERE cluster = $1 AND revision = $2) END AS token_at"
    };
}

mod clusters;
mod compaction;
mod history;
mod log;
mod pool;
mod postgres;
mod rekey;
mod sqlite;
mod transfer;

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use uuid::Uuid;

pub(crate) use self::compaction::{Cursor, Due};
pub(crate) use self::history::timestamp;
use self::postgres::{Connector, Postgres};
use self::sqlite::Sqlite;
pub use self::transfer::{Comparison, Copied, IfUsed, LiveRow, Side, backup, restore, restore_amended};
use crate::{Entry, Error, Keyring, Location, Operation, Options, Revision, Transaction, WriteObstacle};

/// How long Postgres may stay silent toward a command, for which no request waits.
const COMMAND_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Database {
    backend: Backend,
    keys: Keyring,
    /// Keeps a crowd of lagging watchers from taking the connections that views catch up on.
    replays: Semaphore,
    /// What has stopped a commit since the last one that succeeded.
    last_obstacle: Mutex<Option<WriteObstacle>>,
}

enum Backend {
    Postgres(Box<Postgres>),
    Sqlite(Box<Sqlite>),
}

/// A point in one particular history of a cluster.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) revision: Revision,
    pub(crate) token: i64,
}

/// Where a view stood when it turned to the database.
pub(crate) struct Probe {
    pub(crate) uid: Uuid,
    pub(crate) position: Position,
    pub(crate) floor: Revision,
    pub(crate) generation: u64,
}

/// A cluster's row, as the answer to a probe. The default stands for a row that is missing.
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

pub(crate) enum Standing {
    /// The log continues from the view's position.
    Valid,
    Removed,
    Compacted,
    Rewound,
}

impl Head {
    pub(crate) fn standing(&self, position: Position) -> Standing {
        if self.removed {
            Standing::Removed
        } else if position.revision < self.floor {
            Standing::Compacted
        } else if self.token_at == Some(position.token) {
            Standing::Valid
        } else {
            Standing::Rewound
        }
    }
}

pub(crate) struct Appended {
    /// The revision before the batch's first.
    pub(crate) after: Revision,
    pub(crate) token: i64,
    /// Whether another replica has lost a race since the last commit.
    pub(crate) give_way: bool,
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
}

/// Creates or upgrades the tables, as opening a store does. It is for a role with more rights than the gateway's.
pub async fn migrate(location: &Location) -> Result<(), Error> {
    Backend::open(location, COMMAND_PATIENCE).await?.close().await;
    Ok(())
}

pub(crate) fn describe_url(url: &str) -> Result<String, Error> {
    Ok(Connector::new(url, COMMAND_PATIENCE)?.describe())
}

impl Backend {
    async fn open(location: &Location, patience: Duration) -> Result<Self, Error> {
        Ok(match location {
            Location::Postgres(url) => Self::Postgres(Box::new(Postgres::open(url, patience).await?)),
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
            backend: Backend::open(&options.location, options.patience).await?,
            keys: options.keys.clone(),
            replays: Semaphore::new(2),
            last_obstacle: Mutex::default(),
        })
    }

    /// Whether other processes may write too.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    pub(crate) async fn ping(&self) -> Result<(), Error> {
        self.heads(&[]).await.map(drop)
    }

    /// The heads of at least those clusters that differ from their probe, by place in `probes`.
    pub(crate) async fn heads(&self, probes: &[Probe]) -> Result<Vec<(usize, Head)>, Error> {
        match &self.backend {
            Backend::Postgres(postgres) => postgres.heads(probes).await,
            Backend::Sqlite(sqlite) => sqlite.heads(probes).await,
        }
    }

    /// Appends transactions that write distinct keys. `None` means that the view must catch up first.
    pub(crate) async fn commit(
        &self,
        probe: &Probe,
        batch: &[&Transaction],
    ) -> Result<Option<Appended>, Error> {
        let mut rows = Vec::with_capacity(batch.len());
        for transaction in batch {
            for write in &transaction.writes {
                let (body, key_id) = if write.class.encrypted {
                    (self.keys.seal(probe.uid, &write.key, &write.body)?.into(), Some(self.keys.active_id()))
                } else {
                    (Cow::Borrowed(&*write.body), None)
                };
                rows.push(NewRow {
                    key: &write.key,
                    operation: write.operation,
                    body,
                    author: &transaction.user,
                    key_id,
                    retention: write.class.retention(),
                    cascade_id: transaction.cascade.as_ref().map(bytes),
                });
            }
        }
        let outcome = match &self.backend {
            Backend::Postgres(postgres) => postgres.commit(probe, batch, &rows).await,
            Backend::Sqlite(sqlite) => sqlite.commit(probe, &rows).await,
        };
        match &outcome {
            Ok(Some(_)) => *self.last_obstacle.lock() = None,
            Err(Error::Unwritable(obstacle, _)) => *self.last_obstacle.lock() = Some(*obstacle),
            _ => {}
        }
        outcome
    }

    pub(crate) async fn write_obstacle(&self) -> Result<Option<WriteObstacle>, Error> {
        match self.write_nothing().await {
            Err(Error::Unwritable(obstacle, _)) => Ok(Some(obstacle)),
            Err(error) => Err(error),
            // That shows that it is no longer read-only, but not that it has room.
            Ok(()) => Ok(self.last_obstacle.lock().filter(|obstacle| *obstacle != WriteObstacle::ReadOnly)),
        }
    }

    async fn write_nothing(&self) -> Result<(), Error> {
        execute!(self, "UPDATE meta SET first_revision = first_revision WHERE false");
        Ok(())
    }

    pub(crate) async fn shrink(&self) -> Result<(), Error> {
        match &self.backend {
            Backend::Postgres(_) => Ok(()),
            Backend::Sqlite(sqlite) => sqlite.shrink().await,
        }
    }

    /// By the clock that stamps the log. A replica's own may be far off.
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
