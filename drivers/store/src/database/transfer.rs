//! Backup and restore. Both copy every table from one snapshot in one transaction, and a backup is a SQLite
//! file whatever it was taken from, so the same code moves a store between the two databases.

use std::fs;
use std::path::Path;

use futures_util::TryStreamExt;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection, QueryBuilder, SqliteConnection};

pub use self::comparison::{Comparison, LiveRow, Side};
use self::draft::Draft;
use super::clusters::{LEAP, RAISE_CLUSTERS, RAISE_FIRST_REVISION};
use super::postgres::{self, Connector, Postgres};
use super::sqlite::{self, Sqlite, file_error};
use super::{COMMAND_PATIENCE, new_token, now_micros};
use crate::{Error, Keyring, Location};

/// The latest migration. The tables that are copied here are the same in every format up to it.
const FORMAT: i64 = 2;
const ROWS_PER_INSERT: usize = 64;
/// A copy takes as long as its data needs, whatever limits the server sets by default. Like a commit, a restore is
/// flushed even on a server that does not flush by default.
const COPY_SETTINGS: &str =
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/// What a backup or restore carried over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copied {
    /// Live entries.
    pub entries: u64,
    /// Rows of the log, history included.
    pub changes: u64,
}

/// What a restore does with a database that has been used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfUsed {
    /// Leaves it alone and fails.
    Refuse,
    /// Discards its content.
    Replace,
}

enum Link<'c> {
    Postgres(&'c mut PgConnection),
    Sqlite(&'c mut SqliteConnection),
}

impl Link<'_> {
    fn reborrow(&mut self) -> Link<'_> {
        match self {
            Self::Postgres(connection) => Link::Postgres(connection),
            Self::Sqlite(connection) => Link::Sqlite(connection),
        }
    }
}

/// Evaluates the same expression on whichever connection a link holds.
macro_rules! on {
    ($link:expr, $connection:ident => $expression:expr) => {
        match &mut $link {
            Link::Postgres($connection) => $expression,
            Link::Sqlite($connection) => $expression,
        }
    };
}

// It comes after `on!`, which it uses.
mod comparison;
mod draft;

macro_rules! copy_table {
    ($from:expr, $to:expr, $table:literal { $($column:ident: $type:ty),* }) => {{
        let columns = [$(stringify!($column)),*].join(", ");
        let select = sqlx::AssertSqlSafe(format!("SELECT {columns} FROM {}", $table));
        let rows = on!($from, from => sqlx::query_as::<_, ($($type,)*)>(select).fetch(&mut **from));
        let mut chunks = rows.try_chunks(ROWS_PER_INSERT);
        let mut count = 0;
        while let Some(chunk) = chunks.try_next().await.map_err(|failed| failed.1)? {
            count += on!($to, to => {
                let mut insert = QueryBuilder::new(format!("INSERT INTO {} ({columns}) ", $table));
                insert.push_values(chunk, |mut values, ($($column,)*)| {
                    $(values.push_bind($column);)*
                });
                insert.build().execute(&mut **to).await?.rows_affected()
            });
        }
        count
    }};
}

/// Writes a store, which may be in use, to a new file that only its owner can read.
pub async fn backup(source: &Location, file: &Path) -> Result<Copied, Error> {
    if file.exists() {
        return Err(file_error(file, "it already exists"));
    }
    let draft = Draft::begin(file)?;
    let copied = write_backup(source, &draft.file()).await?;
    draft.publish(file).map_err(|error| file_error(file, error))?;
    Ok(copied)
}

async fn write_backup(source: &Location, file: &Path) -> Result<Copied, Error> {
    let mut target = SqliteConnectOptions::new().filename(file).connect().await?;
    sqlite::migrate(&mut target).await?;
    let mut transaction = target.begin().await?;
    let to = Link::Sqlite(&mut transaction);
    let copied = match source {
        Location::Postgres(url) => {
            let mut source = super::pool::Connect::connect(&Connector::new(url, COMMAND_PATIENCE)?).await?;
            let mut snapshot = source.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
            sqlx::raw_sql(COPY_SETTINGS).execute(&mut *snapshot).await?;
            // This refuses a database in which the tables that we see may not be the ones with the data.
            postgres::locate(&mut snapshot).await?;
            copy(Link::Postgres(&mut snapshot), to).await?
        }
        Location::Sqlite(path) => copy(Link::Sqlite(&mut *read(path).await?.begin().await?), to).await?,
    };
    transaction.commit().await?;
    target.close().await?;
    Ok(copied)
}

/// Fills a database from a backup, or from a SQLite store that is not in use, and raises its revisions. It
/// happens wholly or not at all, so replicas on Postgres may keep running.
pub async fn restore(
    file: &Path,
    target: &Location,
    fingerprint: &str,
    keys: &Keyring,
    if_used: IfUsed,
) -> Result<Copied, Error> {
    restore_amended(file, target, fingerprint, keys, if_used, async |_| Ok(())).await
}

/// Like [`restore`], but `amend` first reads the backup and the database, in which nothing else can be written
/// meanwhile. What it puts and deletes is laid over the backup in the same transaction.
pub async fn restore_amended(
    file: &Path,
    target: &Location,
    fingerprint: &str,
    keys: &Keyring,
    if_used: IfUsed,
    amend: impl AsyncFnOnce(&mut Comparison<'_>) -> Result<(), Error>,
) -> Result<Copied, Error> {
    let _lock = sqlite::lock_path(file).exists().then(|| sqlite::lock(file)).transpose()?;
    let mut source = read(file).await?;
    let mut snapshot = source.begin().await?;
    let mut from = Link::Sqlite(&mut snapshot);
    let blame_the_file = |error| match error {
        Error::Unsuitable(problem) => file_error(file, problem),
        error => error,
    };
    if bound_keys(&mut from).await.map_err(blame_the_file)?.is_some_and(|bound| bound != fingerprint) {
        return Err(Error::ForeignKeys);
    }
    let sql = "SELECT DISTINCT key_id FROM log WHERE key_id IS NOT NULL";
    let needed: Vec<String> = on!(from, from => sqlx::query_scalar(sql).fetch_all(&mut **from).await?);
    if let Some(missing) = needed.into_iter().find(|id| !keys.has(id)) {
        return Err(Error::UnknownKey(missing));
    }
    match target {
        Location::Postgres(url) => {
            let postgres = Postgres::open(url, COMMAND_PATIENCE).await?;
            let mut lease = postgres.pools.write.acquire().await?;
            let mut transaction = lease.connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
            sqlx::raw_sql(COPY_SETTINGS).execute(&mut *transaction).await?;
            sqlx::query("LOCK TABLE clusters").execute(&mut *transaction).await?;
            let copied = replace(from, Link::Postgres(&mut transaction), keys, if_used, amend).await?;
            sqlx::query("ANALYZE clusters, log, live").execute(&mut *transaction).await?;
            transaction.commit().await?;
            Ok(copied)
        }
        Location::Sqlite(path) => {
            let sqlite = Sqlite::open(path).await?;
            let outcome = async {
                let mut lease = sqlite.pools.write.acquire().await?;
                let mut transaction = lease.connection.begin().await?;
                let copied = replace(from, Link::Sqlite(&mut transaction), keys, if_used, amend).await?;
                transaction.commit().await?;
                lease.release();
                Ok(copied)
            };
            let outcome = outcome.await;
            sqlite.close().await;
            outcome
        }
    }
}

async fn read(file: &Path) -> Result<SqliteConnection, Error> {
    fs::metadata(file).map_err(|error| file_error(file, error))?;
    let options = SqliteConnectOptions::new().filename(file).read_only(true);
    options.connect().await.map_err(|error| file_error(file, error))
}

/// Also checks that the source is a store in the format that is copied.
async fn bound_keys(from: &mut Link<'_>) -> Result<Option<String>, Error> {
    let sql = "SELECT (SELECT max(version) FROM _sqlx_migrations), keys_fingerprint FROM meta";
    match on!(*from, from => sqlx::query_as(sql).fetch_one(&mut **from).await) {
        Ok((1..=FORMAT, fingerprint)) => Ok(fingerprint),
        Ok((format, _)) => {
            Err(Error::Unsuitable(format!("it is in format {format}, and this release has {FORMAT}")))
        }
        Err(error) => Err(Error::Unsuitable(format!("it holds no gateway's data ({error})"))),
    }
}

async fn replace(
    mut from: Link<'_>,
    mut to: Link<'_>,
    keys: &Keyring,
    if_used: IfUsed,
    amend: impl AsyncFnOnce(&mut Comparison<'_>) -> Result<(), Error>,
) -> Result<Copied, Error> {
    let sql = "SELECT max(revision) FROM clusters";
    let highest: Option<i64> = on!(to, to => sqlx::query_scalar(sql).fetch_one(&mut **to).await?);
    if highest.is_some() && if_used == IfUsed::Refuse {
        return Err(Error::NotEmpty);
    }
    let mut comparison = Comparison::new(from.reborrow(), to.reborrow(), keys);
    amend(&mut comparison).await?;
    let amendments = comparison.into_amendments();

    for sql in ["DELETE FROM clusters", "DELETE FROM live", "DELETE FROM log"] {
        on!(to, to => _ = sqlx::query(sql).execute(&mut **to).await?);
    }
    let copied = copy(from, to.reborrow()).await?;
    for amendment in amendments {
        amendment.append(to.reborrow(), keys).await?;
    }
    let at_least = now_micros().max(highest.unwrap_or(0) + LEAP);
    on!(to, to => {
        sqlx::query(RAISE_FIRST_REVISION).bind(LEAP).bind(at_least).execute(&mut **to).await?;
        sqlx::query(RAISE_CLUSTERS).bind(LEAP).bind(at_least).bind(new_token()).execute(&mut **to).await?;
    });
    Ok(copied)
}

async fn copy(mut from: Link<'_>, mut to: Link<'_>) -> Result<Copied, Error> {
    let fingerprint = bound_keys(&mut from).await?;
    let sql = "SELECT first_revision FROM meta";
    let first_revision: i64 = on!(from, from => sqlx::query_scalar(sql).fetch_one(&mut **from).await?);
    let sql = "UPDATE meta SET keys_fingerprint = $1, first_revision = $2";
    on!(to, to => _ = sqlx::query(sql).bind(fingerprint).bind(first_revision).execute(&mut **to).await?);

    copy_table!(from, to, "clusters" {
        uid: Vec<u8>, name: String, revision: i64, token: i64, floor: i64, floor_token: i64,
        swept: i64, expired: i64, removed: bool
    });
    let changes = copy_table!(from, to, "log" {
        cluster: Vec<u8>, revision: i64, key: String, version: i64, token: i64, written_at: i64, operation: i16,
        retention: i16, author: String, key_id: Option<String>, cascade_id: Option<Vec<u8>>, body: Vec<u8>
    });
    let entries = copy_table!(from, to, "live" { cluster: Vec<u8>, key: String, revision: i64 });
    Ok(Copied { entries, changes })
}
