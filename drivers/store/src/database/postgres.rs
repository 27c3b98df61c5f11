//! The statements that only Postgres runs. The submodules read the URL, connect, and migrate the tables.

mod connector;
mod host_error;
mod parameters;
mod schema;
mod tls;
mod tls_relay;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgArguments, PgDatabaseError, PgRow, PgSeverity};
use sqlx::query::QueryAs;
use sqlx::{FromRow, PgConnection};

pub(super) use self::connector::Connector;
pub(super) use self::schema::locate;
use super::pool::{LOAD_CONNECTIONS, Pool, Pools, with_timeout};
use super::{Appended, CommitOutcome, Head, NewRow, Probe, bytes, new_token, repeats, signed};
use crate::{Error, Transaction};

/// Postgres's code for a statement that it rolled back because of its isolation level.
const SERIALIZATION_FAILURE: &str = "40001";
/// How many times a statement is sent if it keeps failing with that code.
const ATTEMPTS: usize = 32;
/// A migration may have to read the whole log.
const MIGRATION_TIMEOUT: Duration = Duration::from_mins(30);

pub(super) struct Postgres {
    pub(super) pools: Pools<sqlx::Postgres>,
}

#[derive(sqlx::FromRow)]
struct HeadRow {
    /// The probe's place in the query's arrays, counted from 1.
    #[sqlx(try_from = "i64")]
    place: usize,
    #[sqlx(flatten)]
    head: Head,
}

impl Postgres {
    pub(super) async fn open(url: &str, timeout: Duration) -> Result<Self, Error> {
        let connector = Arc::new(Connector::new(url, timeout)?.primary_only());
        let pool = |size| Pool::new(connector.clone(), size, timeout);
        // These come to the 15 connections that docs/storage.md promises.
        let pools = Pools {
            write: pool(6),
            heads: pool(2),
            follow: pool(2),
            load: pool(LOAD_CONNECTIONS),
            queries: Pool::for_queries(connector.clone(), timeout),
        };

        let (mut first, mut second) = tokio::try_join!(pools.write.acquire(), pools.heads.acquire())?;
        let problem =
            with_timeout(timeout, find_problem(&mut first.connection, &mut second.connection)).await?;
        if let Some(problem) = problem {
            return Err(Error::Unsuitable(problem.to_owned()));
        }
        tokio::time::timeout(MIGRATION_TIMEOUT, schema::prepare(&mut first.connection))
            .await
            .map_err(Error::unavailable)??;
        first.release();
        second.release();
        Ok(Self { pools })
    }

    pub(super) async fn heads(&self, probes: &[Probe]) -> Result<Vec<(usize, Head)>, Error> {
        if let [probe] = probes
            && self.is_unchanged(probe).await?
        {
            return Ok(Vec::new());
        }
        let query = || {
            sqlx::query_as("SELECT * FROM heads($1, $2, $3, $4)")
                .bind(column(probes, |probe| bytes(&probe.uid)))
                .bind(column(probes, |probe| signed(probe.position.revision)))
                .bind(column(probes, |probe| probe.position.token))
                .bind(column(probes, |probe| signed(probe.floor)))
        };
        let rows: Vec<HeadRow> = fetch(&self.pools.heads, query).await?;
        Ok(rows.into_iter().map(|row| (row.place - 1, row.head)).collect())
    }

    /// Whether a view is up to date. Most barriers are for one such view, and this costs half as much as `heads`.
    ///
    /// Unlike `heads` it does not pin its plan, which would cost much of that saving. At worst Postgres scans
    /// `clusters` until it next analyses the table.
    async fn is_unchanged(&self, probe: &Probe) -> Result<bool, Error> {
        let query = || {
            sqlx::query_as(
                "SELECT FROM clusters, meta WHERE uid = $1 AND revision = $2 AND token = $3 AND floor = $4
                AND NOT removed AND lineage = current_lineage()",
            )
            .bind(bytes(&probe.uid))
            .bind(signed(probe.position.revision))
            .bind(probe.position.token)
            .bind(signed(probe.floor))
        };
        let rows: Vec<()> = fetch(&self.pools.heads, query).await?;
        Ok(!rows.is_empty())
    }

    pub(super) async fn commit(
        &self,
        probe: &Probe,
        batch: &[&Transaction],
        rows: &[NewRow<'_>],
    ) -> Result<CommitOutcome, Error> {
        let read_keys: HashSet<&str> = batch.iter().flat_map(|tx| &tx.read_keys).map(|key| &**key).collect();
        let prefixes: HashSet<&str> =
            batch.iter().flat_map(|tx| &tx.read_prefixes).map(|key| &**key).collect();
        let token = new_token();
        let query = || {
            sqlx::query_as(
                "SELECT * FROM commit_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)",
            )
            .bind(bytes(&probe.uid))
            .bind(signed(probe.position.revision))
            .bind(probe.position.token)
            .bind(token)
            .bind(Vec::from_iter(read_keys.iter().copied()))
            .bind(Vec::from_iter(prefixes.iter().copied()))
            .bind(column(rows, |row| row.key))
            .bind(column(rows, |row| row.operation as i16))
            .bind(column(rows, |row| &*row.body))
            .bind(column(rows, |row| row.author))
            .bind(column(rows, |row| row.key_id))
            .bind(column(rows, |row| row.retention))
            .bind(column(rows, |row| row.cascade_id))
            .bind(repeats(rows))
            .bind(sparse_column(rows, |row| row.changeset))
            .bind(sparse_column(rows, |row| row.message))
            .bind(sparse_column(rows, |row| row.origin))
            .bind(sparse_column(rows, |row| row.flags))
        };
        let answer: Vec<(Option<i64>, bool)> = fetch_with(&self.pools.write, query, commit_error).await?;
        match answer.first() {
            Some(&(Some(after), give_way)) => {
                Ok(CommitOutcome::Appended(Appended { after: after.cast_unsigned(), token, give_way }))
            }
            _ => Ok(CommitOutcome::StaleView),
        }
    }

    pub(super) async fn now(&self) -> Result<i64, Error> {
        let rows: Vec<(i64,)> = fetch(&self.pools.queries, || sqlx::query_as("SELECT now_micros()")).await?;
        Ok(rows.first().map_or(0, |&(now,)| now))
    }

    pub(super) async fn oldest_snapshot_age(&self) -> Result<Duration, Error> {
        let sql = "SELECT coalesce(extract(epoch FROM max(now() - xact_start)) * 1000, 0)::bigint
            FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'
                AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)";
        let rows: Vec<(i64,)> = fetch(&self.pools.queries, || sqlx::query_as(sql)).await?;
        Ok(Duration::from_millis(rows.first().map_or(0, |&(age,)| age.try_into().unwrap_or(0))))
    }
}

/// Runs one statement as a transaction of its own, and collects its rows.
pub(super) async fn fetch<'q, T>(
    pool: &Pool<sqlx::Postgres>,
    query: impl Fn() -> QueryAs<'q, sqlx::Postgres, T, PgArguments>,
) -> Result<Vec<T>, Error>
where
    T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
{
    fetch_with(pool, query, Error::from).await
}

/// The first and the last of each run of consecutive revisions, one after the other.
pub(super) fn runs_of(revisions: &[crate::Revision]) -> Vec<i64> {
    let runs = revisions.chunk_by(|one, next| one + 1 == *next);
    runs.flat_map(|run| [run[0], run[run.len() - 1]]).map(super::signed).collect()
}

/// Like [`fetch`], with `classify` to convert the statement's error.
///
/// A pooler may run the statement in a session that the store has not set up, where a stricter isolation level can
/// roll it back. The statement is then sent again, on a new connection that sets up its session first.
async fn fetch_with<'q, T>(
    pool: &Pool<sqlx::Postgres>,
    query: impl Fn() -> QueryAs<'q, sqlx::Postgres, T, PgArguments>,
    classify: fn(sqlx::Error) -> Error,
) -> Result<Vec<T>, Error>
where
    T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
{
    for _ in 1..ATTEMPTS {
        match pool.acquire().await?.fetch(query()).await {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(SERIALIZATION_FAILURE) => {}
            outcome => return outcome.map_err(classify),
        }
    }
    pool.acquire().await?.fetch(query()).await.map_err(classify)
}

/// One field of every row, to be bound as an array.
fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

/// Like [`column`], for a field that most rows lack. Postgres pads a short array with nulls.
fn sparse_column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> Option<T>) -> Vec<Option<T>> {
    let length = rows.iter().rposition(|row| field(row).is_some()).map_or(0, |last| last + 1);
    column(&rows[..length], field)
}

/// Only an ordinary error from Postgres itself proves a rollback. A lost connection, a pooler's report of one
/// (class 08) or a shutdown (57P) may come after the commit.
fn commit_error(error: sqlx::Error) -> Error {
    let reported = error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
    let rolled_back = reported.is_some_and(|error| {
        error.severity() == PgSeverity::Error
            && !["08", "57P", "XX"].iter().any(|class| error.code().starts_with(class))
    });
    if rolled_back { error.into() } else { Error::OutcomeUnknown(Arc::new(error)) }
}

/// Why the store would not be safe on this server, if it would not.
async fn find_problem(
    one: &mut PgConnection,
    other: &mut PgConnection,
) -> sqlx::Result<Option<&'static str>> {
    const POOLER: &str = "its pooler mixes up prepared statements; \
        PgBouncer must be 1.21 or later, with max_prepared_statements above 0";
    // Postgres's codes for a prepared statement that already exists, and for one that does not.
    const MIXED_UP: [&str; 2] = ["42P05", "26000"];

    // Each connection's first statement gets the same name, so they collide if the pooler does not keep track.
    for _ in 0..2 {
        for (connection, sql, expected) in [(&mut *one, "SELECT 1", 1), (&mut *other, "SELECT 2", 2)] {
            match sqlx::query_scalar::<_, i32>(sql).fetch_one(connection).await {
                Ok(answer) if answer == expected => {}
                Ok(_) => return Ok(Some(POOLER)),
                Err(sqlx::Error::Database(error))
                    if error.code().is_some_and(|code| MIXED_UP.contains(&&*code)) =>
                {
                    return Ok(Some(POOLER));
                }
                Err(error) => return Err(error),
            }
        }
    }
    let sql = "SELECT current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')";
    let is_utf8: bool = sqlx::query_scalar(sql).fetch_one(one).await?;
    Ok(if is_utf8 { None } else { Some("its encoding is not UTF8") })
}
