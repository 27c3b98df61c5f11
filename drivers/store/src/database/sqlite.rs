//! The statements that only SQLite runs, and the files of a SQLite store.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlx::migrate::Migrator;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, QueryBuilder, SqliteConnection};

use super::pool::{Connect, LOAD_CONNECTIONS, Pool, Pools};
use super::{
    Appended, CommitOutcome, Head, NewRow, Probe, bytes, migration_error, new_token, now_micros, repeats,
    signed,
};
use crate::{Error, Operation, WriteObstacle};

/// The timeout is long because giving up gains little: a local file does not vanish as a server can, and an abandoned
/// statement still runs.
const TIMEOUT: Duration = Duration::from_mins(1);
/// Each number of rows needs a prepared statement of its own, so this bounds how many the cache holds.
const ROWS_PER_INSERT: usize = 32;

pub(super) static MIGRATIONS: Migrator = sqlx::migrate!("../../migrations/sqlite");

pub(super) struct Sqlite {
    pub(super) pools: Pools<sqlx::Sqlite>,
    writer: SqliteConnectOptions,
    lock: File,
}

impl Connect<sqlx::Sqlite> for SqliteConnectOptions {
    fn connect(&self) -> BoxFuture<'_, Result<SqliteConnection, Error>> {
        Box::pin(async { Ok(ConnectOptions::connect(self).await?) })
    }
}

impl Sqlite {
    pub(super) async fn open(path: &Path) -> Result<Self, Error> {
        let lock = lock(path)?;
        // SQLite gives the write-ahead log the permissions of the database.
        if !path.exists() {
            create_private(path)?;
        }

        let options = SqliteConnectOptions::new().filename(path);
        let writer = options
            .clone()
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "ON")
            .pragma("journal_size_limit", "67108864");
        let reader = Arc::new(options);
        let pools = Pools {
            write: Pool::new(Arc::new(writer.clone()), 1, TIMEOUT),
            heads: Pool::new(reader.clone(), 1, TIMEOUT),
            follow: Pool::new(reader.clone(), 1, TIMEOUT),
            load: Pool::new(reader.clone(), LOAD_CONNECTIONS, TIMEOUT),
            queries: Pool::for_queries(reader, TIMEOUT),
        };
        let mut pooled = pools.write.acquire().await.map_err(|error| match error {
            Error::Unavailable(cause) => file_error(path, cause),
            error => error,
        })?;
        migrate(&mut pooled.connection, &MIGRATIONS, None).await?;
        // A backup that is opened as a store is about to change, and would then fail its own digest.
        sqlx::query("DROP TABLE IF EXISTS backup_digest").execute(&mut pooled.connection).await?;
        pooled.release();
        Ok(Self { pools, writer, lock })
    }

    pub(super) async fn heads(&self, probes: &[Probe]) -> Result<Vec<(usize, Head)>, Error> {
        let mut pooled = self.pools.heads.acquire().await?;
        let mut heads = Vec::new();
        for (index, probe) in probes.iter().enumerate() {
            let head = sqlx::query_as(concat!("SELECT ", head_columns!(), " FROM clusters c WHERE uid = $1"))
                .bind(bytes(&probe.uid))
                .bind(signed(probe.position.revision))
                .fetch_optional(&mut pooled.connection);
            heads.push((index, head.await?.unwrap_or_default()));
        }
        pooled.release();
        Ok(heads)
    }

    /// The view is its cluster's only writer, so no reads need checking. It is enough that the cluster's row still has
    /// the view's revision and token.
    pub(super) async fn commit(&self, probe: &Probe, rows: &[NewRow<'_>]) -> Result<CommitOutcome, Error> {
        let cluster = bytes(&probe.uid);
        let after = signed(probe.position.revision);
        let token = new_token();
        let mut pooled = self.pools.write.acquire().await?;
        let mut transaction = pooled.connection.begin_with("BEGIN IMMEDIATE").await?;
        let moved = sqlx::query(
            "UPDATE clusters SET revision = revision + $4, token = $5, bytes = bytes + $6
            WHERE uid = $1 AND revision = $2 AND token = $3 AND NOT removed",
        )
        .bind(cluster)
        .bind(after)
        .bind(probe.position.token)
        .bind(rows.len() as i64)
        .bind(token)
        .bind(rows.iter().map(|row| row.body.len() as i64).sum::<i64>())
        .execute(&mut *transaction)
        .await?;
        let accepted = moved.rows_affected() == 1;
        if accepted {
            append(&mut transaction, cluster, after, token, rows).await?;
        }
        transaction.commit().await.map_err(commit_error)?;
        pooled.release();
        if !accepted {
            return Ok(CommitOutcome::StaleView);
        }
        Ok(CommitOutcome::Appended(Appended { after: probe.position.revision, token, give_way: false }))
    }

    pub(super) async fn shrink(&self) -> Result<(), Error> {
        let mut pooled = self.pools.write.acquire().await?;
        sqlx::raw_sql("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").execute(&mut pooled.connection).await?;
        pooled.release();
        Ok(())
    }

    pub(super) async fn close(&self) {
        self.pools.close().await;
        if let Err(error) = self.checkpoint().await {
            let database = self.writer.get_filename().display();
            tracing::warn!(%error, "the latest writes are only in {database}-wal, so copy that file with the database");
        }
        let _ = self.lock.unlock();
    }

    /// Moves the write-ahead log into the database's file, so that a copy of that file alone is whole. SQLite does so
    /// itself only when a closing connection finds no other, and connections that close together can all find one.
    async fn checkpoint(&self) -> Result<(), Error> {
        let mut connection = ConnectOptions::connect(&self.writer).await?;
        let blocked: bool =
            sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut connection).await?;
        connection.close().await?;
        if blocked {
            return Err(file_error(self.writer.get_filename(), "another program is using it"));
        }
        Ok(())
    }
}

/// A commit takes effect when its last frame is in the write-ahead log. If the disk was full or read-only, that frame
/// was not written. After any other failure it may have been, so the outcome is unknown.
fn commit_error(error: sqlx::Error) -> Error {
    match WriteObstacle::from_error(&error) {
        Some(_) => error.into(),
        None => Error::OutcomeUnknown(Arc::new(error)),
    }
}

/// Adds rows to `log` at the revisions that follow `after`, and brings `live` into line with them.
async fn append(
    connection: &mut SqliteConnection,
    cluster: &[u8],
    after: i64,
    token: i64,
    rows: &[NewRow<'_>],
) -> sqlx::Result<()> {
    let now = now_micros();
    let mut revision = after;
    for chunk in rows.chunks(ROWS_PER_INSERT) {
        let mut insert = QueryBuilder::new("WITH batch (cluster, token, written_at) AS (VALUES (");
        insert.separated(", ").push_bind(cluster).push_bind(token).push_bind(now);
        insert.push(
            ")), new (revision, key, operation, body, author, key_id, retention, cascade_id, changeset, message,
                origin, flags, repeats) AS (",
        );
        // The statement sees the rows of earlier chunks, and none of its own. A key whose first row is a delete starts
        // at version 2, because compaction passes over keys at version 1.
        insert.push_values(chunk.iter().zip(repeats(chunk)), |mut values, (row, repeats)| {
            revision += 1;
            values.push_bind(revision).push_bind(row.key).push_bind(row.operation).push_bind(&*row.body);
            values
                .push_bind(row.author)
                .push_bind(row.key_id)
                .push_bind(row.retention)
                .push_bind(row.cascade_id)
                .push_bind(row.changeset)
                .push_bind(row.message)
                .push_bind(row.origin)
                .push_bind(row.flags)
                .push_bind(repeats);
        });
        insert.push(
            ") INSERT INTO log (cluster, token, written_at,
                revision, key, operation, body, author, key_id, retention, cascade_id,
                changeset, message, origin, flags, version)
            SELECT batch.*, revision, key, operation, body, author, key_id, retention, cascade_id,
                changeset, message, origin, flags,
                1 + repeats + coalesce((SELECT max(version) FROM log WHERE key = new.key AND cluster = batch.cluster), operation / 2)
            FROM batch, new",
        );
        insert.build().execute(&mut *connection).await?;
    }

    // Operation 2 is a delete.
    let put = "INSERT OR REPLACE INTO live (revision, cluster, key)
        SELECT revision, cluster, key FROM log WHERE cluster = $1 AND revision > $2 AND operation <> 2
        ORDER BY revision";
    sqlx::query(put).bind(cluster).bind(after).execute(&mut *connection).await?;
    if rows.iter().any(|row| row.operation == Operation::Delete) {
        let delete = "DELETE FROM live WHERE cluster = $1
            AND key IN (SELECT key FROM log WHERE cluster = $1 AND revision > $2 AND operation = 2)";
        sqlx::query(delete).bind(cluster).bind(after).execute(connection).await?;
    }
    Ok(())
}

/// Applies the migrations that a database lacks, in one transaction. It stops after `last`, if that is given.
pub(super) async fn migrate(
    connection: &mut SqliteConnection,
    migrations: &Migrator,
    last: Option<i64>,
) -> Result<(), Error> {
    let mut transaction = connection.begin().await?;
    migrations.run_direct(last, &mut *transaction, false).await.map_err(migration_error)?;
    Ok(transaction.commit().await?)
}

/// The lock is on a file of its own, because closing any descriptor of the database would drop SQLite's locks on it.
pub(super) fn lock_path(database: &Path) -> PathBuf {
    database.with_added_extension("lock")
}

/// Keeps other processes away from a database until the returned file is unlocked or closed.
pub(super) fn lock(database: &Path) -> Result<File, Error> {
    let path = lock_path(database);
    let file = create_private(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::Locked(database.to_owned())),
        Err(TryLockError::Error(error)) => Err(file_error(&path, error)),
    }
}

/// Opens a file. If it is missing, this creates it so that only its owner can read it.
pub(super) fn create_private(path: &Path) -> Result<File, Error> {
    let file = OpenOptions::new().create(true).append(true).mode(0o600).open(path);
    file.map_err(|error| file_error(path, error))
}

pub(super) fn file_error(path: &Path, problem: impl ToString) -> Error {
    Error::File { path: path.to_owned(), problem: problem.to_string() }
}
