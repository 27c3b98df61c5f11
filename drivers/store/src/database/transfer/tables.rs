//! Copies the store's tables from one database to another of the same format.

use futures_util::TryStreamExt;
use sqlx::{PgConnection, QueryBuilder, SqliteConnection};

use crate::Error;

/// The current format: the number of the last migration.
///
/// When a migration adds a table or a column, add it to [`copy`] too, but copy it only if the source's format has
/// it. A restore always copies from the current format, but a backup may be taken before the upgrade.
pub(super) const FORMAT: i64 = 4;
/// The first format that has `clusters.bytes`.
const FORMAT_WITH_SIZES: i64 = 3;
/// The first format whose log has changesets.
const FORMAT_WITH_CHANGESETS: i64 = 4;
const ROWS_PER_INSERT: usize = 64;

/// What a backup or restore carried over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copied {
    /// The number of live entries.
    pub entries: u64,
    /// The number of rows in the log, history included.
    pub changes: u64,
}

/// A connection to either kind of database.
pub(super) enum AnyConnection<'c> {
    Postgres(&'c mut PgConnection),
    Sqlite(&'c mut SqliteConnection),
}

impl AnyConnection<'_> {
    pub(super) fn reborrow(&mut self) -> AnyConnection<'_> {
        match self {
            Self::Postgres(connection) => AnyConnection::Postgres(connection),
            Self::Sqlite(connection) => AnyConnection::Sqlite(connection),
        }
    }
}

/// The format of a store. Fails with [`Error::Unsuitable`] if it is no store, or a later release's.
pub(super) async fn format_of(mut store: AnyConnection<'_>) -> Result<i64, Error> {
    // Other programs have a `_sqlx_migrations` too, so the query also names a table that every format has.
    let sql = "SELECT (SELECT max(version) FROM _sqlx_migrations) FROM meta";
    let format: i64 = with_connection!(store, store => sqlx::query_scalar(sql).fetch_one(&mut **store).await)
        .map_err(|error| Error::Unsuitable(format!("it holds no gateway's data ({error})")))?;
    if format > FORMAT {
        return Err(Error::Unsuitable(format!(
            "a newer release has written it in format {format}, and this one reads formats up to {FORMAT}: \
             use that release"
        )));
    }
    Ok(format)
}

/// Streams the given columns of a table into the same table of another database, and returns the number of rows.
macro_rules! copy_table {
    ($from:expr, $to:expr, $table:literal { $($column:ident: $type:ty),* }) => {{
        let columns = [$(stringify!($column)),*].join(", ");
        let select = sqlx::AssertSqlSafe(format!("SELECT {columns} FROM {}", $table));
        let rows = with_connection!($from, from => sqlx::query_as::<_, ($($type,)*)>(select).fetch(&mut **from));
        let mut chunks = rows.try_chunks(ROWS_PER_INSERT);
        let mut count = 0;
        while let Some(chunk) = chunks.try_next().await.map_err(|failed| failed.1)? {
            count += with_connection!($to, to => {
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

/// Sets `clusters.bytes` from the log, if the format has that column. Call it after the last change to a copy.
pub(super) async fn count_bytes(mut store: AnyConnection<'_>, format: i64) -> Result<(), Error> {
    if format >= FORMAT_WITH_SIZES {
        let sql = "UPDATE clusters SET bytes = coalesce((SELECT sum(length(body)) FROM log WHERE cluster = uid), 0)";
        with_connection!(store, store => _ = sqlx::query(sql).execute(&mut **store).await?);
    }
    Ok(())
}

/// Copies a store into a database whose tables are empty, apart from the one row of `meta`.
pub(super) async fn copy(
    mut from: AnyConnection<'_>,
    mut to: AnyConnection<'_>,
    format: i64,
) -> Result<Copied, Error> {
    // Postgres's `meta.lineage` and `clusters.contended` describe one server's state, and are not copied.
    let select = "SELECT keys_fingerprint, first_revision FROM meta";
    let (fingerprint, first_revision): (Option<String>, i64) =
        with_connection!(from, from => sqlx::query_as(select).fetch_one(&mut **from).await?);
    let update = "UPDATE meta SET keys_fingerprint = $1, first_revision = $2";
    with_connection!(to, to => {
        sqlx::query(update).bind(fingerprint).bind(first_revision).execute(&mut **to).await?;
    });

    copy_table!(from, to, "clusters" {
        uid: Vec<u8>, name: String, revision: i64, token: i64, floor: i64, floor_token: i64,
        swept: i64, expired: i64, removed: bool
    });
    // sqlx reads at most sixteen columns into a tuple.
    macro_rules! copy_log {
        ($($column:ident: $type:ty),*) => {
            copy_table!(from, to, "log" {
                cluster: Vec<u8>, revision: i64, key: String, version: i64, token: i64, written_at: i64,
                operation: i16, retention: i16, author: String, key_id: Option<String>, cascade_id: Option<Vec<u8>>,
                body: Vec<u8> $(, $column: $type)*
            })
        };
    }
    let changes = if format >= FORMAT_WITH_CHANGESETS {
        copy_log!(changeset: Option<i64>, message: Option<String>, origin: Option<i64>, flags: Option<i16>)
    } else {
        copy_log!()
    };
    let entries = copy_table!(from, to, "live" { cluster: Vec<u8>, key: String, revision: i64 });
    Ok(Copied { entries, changes })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::database::sqlite;

    /// A backup of Postgres gets its tables from the SQLite migrations with the same numbers.
    #[test]
    fn both_databases_have_one_migration_for_each_format_that_is_copied() {
        for migrations in [&sqlite::MIGRATIONS, &sqlx::migrate!("../../migrations/postgres")] {
            let numbers: Vec<i64> = migrations.iter().map(|migration| migration.version).collect();
            assert_eq!(numbers, Vec::from_iter(1..=FORMAT), "see the comment on FORMAT");
        }
    }
}
