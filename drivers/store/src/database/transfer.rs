//! Backup and restore.
//!
//! Both copy every table from one snapshot, in one transaction. A backup is a SQLite store whichever database it was
//! taken from, so the same code moves a store between the two databases.
//!
//! A backup has the format of its source, so the release that wrote the source can restore it too. A restore runs
//! the migrations on a temporary copy of an older backup, and so only ever reads the current format.

/// Evaluates the same expression on whichever connection an [`AnyConnection`] holds.
macro_rules! with_connection {
    ($any:expr, $connection:ident => $expression:expr) => {
        match &mut $any {
            AnyConnection::Postgres($connection) => $expression,
            AnyConnection::Sqlite($connection) => $expression,
        }
    };
}

mod comparison;
mod integrity;
mod partial_backup;
mod tables;
mod upgrade;

use std::fs;
use std::path::Path;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, SqliteConnection};

pub use self::comparison::{Comparison, LiveRow, Side};
use self::partial_backup::PartialBackup;
pub use self::tables::Copied;
use self::tables::{AnyConnection, FORMAT};
use self::upgrade::UpgradedCopy;
use super::clusters::{RAISE_CLUSTERS, RAISE_FIRST_REVISION, REVISION_BUMP};
use super::postgres::{self, Connector, Postgres};
use super::sqlite::{self, Sqlite, file_error};
use super::{COMMAND_TIMEOUT, new_token, now_micros, pool};
use crate::{Error, Keyring, Location};

/// A copy takes as long as its data needs, whatever limits the server sets by default. Like a commit, a restore is
/// flushed even on a server that does not flush by default.
const COPY_SETTINGS: &str =
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/// What a restore does with a database that has been used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfUsed {
    /// Leaves it alone and fails.
    Refuse,
    /// Discards its content.
    Replace,
}

/// Writes a store, which may be in use, to a new file that only its owner can read. The store is not migrated.
pub async fn backup(source: &Location, file: &Path) -> Result<Copied, Error> {
    if file.exists() {
        return Err(file_error(file, "it already exists"));
    }
    let partial = PartialBackup::begin(file)?;
    let copied = match source {
        Location::Postgres(url) => {
            let mut source = pool::Connect::connect(&Connector::new(url, COMMAND_TIMEOUT)?).await?;
            let mut snapshot = source.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
            sqlx::raw_sql(COPY_SETTINGS).execute(&mut *snapshot).await?;
            // This refuses a database in which the tables on the search path may not be the ones with the data.
            postgres::locate(&mut snapshot).await?;
            write_backup(AnyConnection::Postgres(&mut snapshot), &partial.file()).await?
        }
        Location::Sqlite(path) => {
            let mut source = open_read_only(path).await?;
            let mut snapshot = source.begin().await?;
            write_backup(AnyConnection::Sqlite(&mut snapshot), &partial.file()).await?
        }
    };
    partial.publish(file).map_err(|error| file_error(file, error))?;
    Ok(copied)
}

/// Creates the tables of the source's format in an empty file, and fills them.
async fn write_backup(mut source: AnyConnection<'_>, file: &Path) -> Result<Copied, Error> {
    let format = tables::format_of(source.reborrow()).await?;
    let mut target = SqliteConnectOptions::new().filename(file).connect().await?;
    sqlite::migrate(&mut target, &sqlite::MIGRATIONS, Some(format)).await?;

    let mut transaction = target.begin().await?;
    let copied = tables::copy(source, AnyConnection::Sqlite(&mut transaction), format).await?;
    tables::count_bytes(AnyConnection::Sqlite(&mut transaction), format).await?;
    integrity::add_digest(&mut transaction).await?;
    transaction.commit().await?;
    target.close().await?;
    Ok(copied)
}

/// Fills a database from a backup, or from a SQLite store that is not in use, and raises its revisions.
///
/// The file may be in any earlier format, and is not changed. `fingerprint` and `keys` must be those of the store
/// that it came from. A restore happens wholly or not at all, so replicas on Postgres may keep running.
pub async fn restore(
    file: &Path,
    target: &Location,
    fingerprint: &str,
    keys: &Keyring,
    if_used: IfUsed,
) -> Result<Copied, Error> {
    restore_amended(file, target, fingerprint, keys, if_used, async |_| Ok(())).await
}

/// Like [`restore`], but first calls `amend`, which can read both the backup and the database. Nothing else can write
/// to the database meanwhile. What `amend` puts and deletes is applied on top of the backup, in the same transaction.
pub async fn restore_amended(
    file: &Path,
    target: &Location,
    fingerprint: &str,
    keys: &Keyring,
    if_used: IfUsed,
    amend: impl AsyncFnOnce(&mut Comparison<'_>) -> Result<(), Error>,
) -> Result<Copied, Error> {
    // Only a store has a lock file. Taking the lock keeps a gateway from writing to that store meanwhile.
    let _lock = if sqlite::lock_path(file).exists() { Some(sqlite::lock(file)?) } else { None };

    // Check that the file is a whole backup, in a format that this release knows.
    let mut source = open_read_only(file).await?;
    integrity::check_structure(file, &mut source).await?;
    let format = match tables::format_of(AnyConnection::Sqlite(&mut source)).await {
        Err(Error::Unsuitable(problem)) => return Err(file_error(file, problem)),
        outcome => outcome?,
    };
    integrity::check_digest(file, &mut source).await?;

    // Go on with a migrated copy if it is in an earlier format.
    let upgraded;
    if format < FORMAT {
        upgraded = UpgradedCopy::of(file, source, &sqlite::MIGRATIONS).await?;
        source = open_read_only(&upgraded.file()).await?;
    }
    let mut snapshot = source.begin().await?;
    check_keys(&mut snapshot, fingerprint, keys).await?;

    let backup = AnyConnection::Sqlite(&mut snapshot);
    match target {
        Location::Postgres(url) => {
            let postgres = Postgres::open(url, COMMAND_TIMEOUT).await?;
            let mut pooled = postgres.pools.write.acquire().await?;
            let mut transaction =
                pooled.connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
            sqlx::raw_sql(COPY_SETTINGS).execute(&mut *transaction).await?;
            // Every commit and barrier reads this table, so the lock holds off the running replicas.
            sqlx::query("LOCK TABLE clusters").execute(&mut *transaction).await?;
            let copied =
                replace(backup, AnyConnection::Postgres(&mut transaction), keys, if_used, amend).await?;
            sqlx::query("ANALYZE clusters, log, live").execute(&mut *transaction).await?;
            transaction.commit().await?;
            Ok(copied)
        }
        Location::Sqlite(path) => {
            let sqlite = Sqlite::open(path).await?;
            let fill = async {
                let mut pooled = sqlite.pools.write.acquire().await?;
                let mut transaction = pooled.connection.begin().await?;
                let copied =
                    replace(backup, AnyConnection::Sqlite(&mut transaction), keys, if_used, amend).await?;
                transaction.commit().await?;
                pooled.release();
                Ok(copied)
            };
            // The store is closed and unlocked whether or not the restore succeeds.
            let outcome = fill.await;
            sqlite.close().await;
            outcome
        }
    }
}

async fn open_read_only(file: &Path) -> Result<SqliteConnection, Error> {
    // The operating system says why a file cannot be opened, and SQLite does not.
    fs::metadata(file).map_err(|error| file_error(file, error))?;
    let options = SqliteConnectOptions::new().filename(file).read_only(true);
    options.connect().await.map_err(|error| file_error(file, error))
}

/// Checks that a backup belongs to this keys folder, and that the keyring has every key that its bodies need.
async fn check_keys(backup: &mut SqliteConnection, fingerprint: &str, keys: &Keyring) -> Result<(), Error> {
    let bound: Option<String> =
        sqlx::query_scalar("SELECT keys_fingerprint FROM meta").fetch_one(&mut *backup).await?;
    if bound.is_some_and(|bound| bound != fingerprint) {
        return Err(Error::ForeignKeys);
    }
    let sql = "SELECT DISTINCT key_id FROM log WHERE key_id IS NOT NULL";
    let needed: Vec<String> = sqlx::query_scalar(sql).fetch_all(backup).await?;
    match needed.into_iter().find(|id| !keys.has(id)) {
        Some(missing) => Err(Error::UnknownKey(missing)),
        None => Ok(()),
    }
}

/// Replaces the content of `to` with that of `from`. The caller commits the transaction that `to` is in.
async fn replace(
    mut from: AnyConnection<'_>,
    mut to: AnyConnection<'_>,
    keys: &Keyring,
    if_used: IfUsed,
    amend: impl AsyncFnOnce(&mut Comparison<'_>) -> Result<(), Error>,
) -> Result<Copied, Error> {
    let sql = "SELECT max(revision) FROM clusters";
    let highest: Option<i64> =
        with_connection!(to, to => sqlx::query_scalar(sql).fetch_one(&mut **to).await?);
    if highest.is_some() && if_used == IfUsed::Refuse {
        return Err(Error::NotEmpty);
    }

    // The caller compares both sides while the database still has its old content.
    let mut comparison = Comparison::new(from.reborrow(), to.reborrow(), keys);
    amend(&mut comparison).await?;
    let amendments = comparison.into_amendments();

    for sql in ["DELETE FROM clusters", "DELETE FROM live", "DELETE FROM log"] {
        with_connection!(to, to => _ = sqlx::query(sql).execute(&mut **to).await?);
    }
    let copied = tables::copy(from, to.reborrow(), FORMAT).await?;
    for amendment in amendments {
        amendment.append(to.reborrow(), keys).await?;
    }
    tables::count_bytes(to.reborrow(), FORMAT).await?;

    // Raise the revisions above any that a client has seen, from the backup or from the replaced content.
    let at_least = now_micros().max(highest.unwrap_or(0) + REVISION_BUMP);
    with_connection!(to, to => {
        sqlx::query(RAISE_FIRST_REVISION).bind(REVISION_BUMP).bind(at_least).execute(&mut **to).await?;
        let raise_clusters = sqlx::query(RAISE_CLUSTERS).bind(REVISION_BUMP).bind(at_least).bind(new_token());
        raise_clusters.execute(&mut **to).await?;
    });
    Ok(copied)
}
