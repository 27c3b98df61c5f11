//! The rows that the log keeps as history: reading them, and erasing them before their time.

use jiff::Timestamp;
use uuid::Uuid;

use super::load::EntryRow;
use super::{BEGINS_DELETION, Backend, Database, INCOMPLETE, bytes, signed};
use crate::author::lone_changeset;
use crate::snapshot::successor;
use crate::{Entry, Error, Keep, Operation, Retention, Revision, Version};

/// The start of a query for [`VersionRow`]s of deletions and cascades. It does not look up what replaced a row, so
/// `current_until` is the row's own time.
macro_rules! select_versions {
    ($rest:literal) => {
        concat!("SELECT ", version_columns!(), ", written_at AS current_until FROM log ", $rest)
    };
}

/// The versions of a key that compaction will keep, whether or not it has run. Where it has removed the row that
/// replaced a version, all that is known is that the version was current when it was written.
///
/// `retention` is 0 for no history, 1 for a version, 2 for a minor one and 3 for an encrypted one. `operation` 2 is
/// a delete. `$3` is how many versions are kept, or null for any number, and `$4` is how many minor ones.
const HISTORY: &str = concat!("SELECT ", version_columns!(), ",
        CASE WHEN operation = 2 OR next_version > version + 1 THEN written_at ELSE next_written_at END AS current_until
    FROM (
        SELECT revision AS placed_at,
            count(*) FILTER (WHERE retention IN (1, 3)) OVER later AS later_major,
            count(*) FILTER (WHERE retention = 2) OVER later AS later_minor,
            lag(retention) OVER later AS next_retention,
            lag(version) OVER later AS next_version,
            lag(written_at) OVER later AS next_written_at
        FROM log WHERE key = $2 AND cluster = $1
        WINDOW later AS (ORDER BY version DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ) AS placed
    CROSS JOIN log l
    WHERE l.cluster = $1 AND l.revision = placed_at AND l.key = $2 AND retention > 0
        AND (later_major < $3 OR $3 IS NULL) AND (later_minor < $4 OR retention <> 2 OR next_retention <> 2)");

/// Deletes the rows of the key `$2` before revision `$3`, and that row too if it is a delete. The `+ 0` makes the
/// planner use the index on keys. The Postgres function `erase_replaced` does the same.
const ERASE_REPLACED: &str = "DELETE FROM log WHERE key = $2 AND cluster = $1
    AND (revision + 0 < $3 OR revision + 0 = $3 AND operation = 2)
    AND $3 <= (SELECT floor FROM clusters WHERE uid = $1) RETURNING revision";

#[derive(sqlx::FromRow)]
pub(super) struct VersionRow {
    key: String,
    revision: i64,
    version: i64,
    retention: i16,
    changeset: Option<i64>,
    message: Option<String>,
    origin: Option<i64>,
    flags: Option<i16>,
    #[sqlx(try_from = "i32")]
    size: usize,
    operation: Operation,
    author: String,
    written_at: i64,
    current_until: Option<i64>,
    cascade_id: Option<Vec<u8>>,
}

/// A key's last change, and how many earlier bodies the log has for the key.
#[derive(sqlx::FromRow)]
pub(crate) struct LastChange {
    #[sqlx(try_from = "i64")]
    pub(crate) revision: Revision,
    pub(crate) written_at: i64,
    /// How many rows hold a body that is not the key's present one.
    #[sqlx(try_from = "i64")]
    pub(crate) replaced: u64,
}

impl Database {
    pub(crate) async fn history(
        &self,
        cluster: Uuid,
        key: &str,
        keep: Retention,
    ) -> Result<Vec<Version>, Error> {
        let most = keep.versions.map(i64::from);
        let minor_versions = i64::from(keep.minor_versions);
        let mut rows: Vec<VersionRow> =
            fetch!(self, queries, HISTORY, bytes(&cluster), key, most, minor_versions);
        rows.sort_unstable_by_key(|row| row.revision);
        versions(cluster, rows)
    }

    pub(crate) async fn cascade(
        &self,
        cluster: Uuid,
        id: Uuid,
        prefix: &str,
        after: Revision,
        most: u32,
    ) -> Result<Vec<Version>, Error> {
        // The `+ 0` makes the planner use the index on cascades. It would otherwise read the cluster's whole log.
        let sql = select_versions!(
            "WHERE cascade_id = $2 AND cluster = $1 AND retention > 0
            AND key >= $3 AND key < $4 AND revision + 0 > $5
            ORDER BY revision + 0 LIMIT $6"
        );
        let end = upper_bound(prefix);
        let rows: Vec<VersionRow> = fetch!(
            self,
            queries,
            sql,
            bytes(&cluster),
            bytes(&id),
            prefix,
            end.as_str(),
            signed(after),
            i64::from(most)
        );
        versions(cluster, rows)
    }

    pub(crate) async fn deleted(
        &self,
        cluster: Uuid,
        prefix: &str,
        most: u32,
    ) -> Result<Vec<Version>, Error> {
        // The inner LIMIT keeps the outer condition out of the subquery, so it is tested only until `most` rows pass.
        let sql = concat!(
            "SELECT * FROM (",
            select_versions!(
                "WHERE cluster = $1 AND key >= $2 AND key < $3 AND operation = 2 AND retention > 0
                ORDER BY revision + 0 DESC LIMIT 9223372036854775807"
            ),
            ") AS deletion WHERE revision = (
                SELECT revision FROM log WHERE key = deletion.key AND cluster = $1 ORDER BY version DESC LIMIT 1)
            LIMIT $4"
        );
        let end = upper_bound(prefix);
        let mut rows: Vec<VersionRow> =
            fetch!(self, queries, sql, bytes(&cluster), prefix, end.as_str(), i64::from(most));
        rows.sort_unstable_by_key(|row| row.revision);
        versions(cluster, rows)
    }

    pub(crate) async fn deleted_after(
        &self,
        cluster: Uuid,
        prefix: &str,
        after: Revision,
        most: u32,
    ) -> Result<Vec<Version>, Error> {
        // The `+ 0` makes the planner use the index on deletions.
        let sql = select_versions!(
            "WHERE key >= $2 AND key < $3 AND cluster = $1 AND revision + 0 > $4
            AND operation = 2 AND retention > 0 ORDER BY revision + 0 LIMIT $5"
        );
        let end = upper_bound(prefix);
        let rows: Vec<VersionRow> =
            fetch!(self, queries, sql, bytes(&cluster), prefix, end.as_str(), signed(after), i64::from(most));
        versions(cluster, rows)
    }

    /// Goes on after `place`, which is a key and a revision.
    pub(crate) async fn deleted_by_key(
        &self,
        cluster: Uuid,
        prefix: &str,
        after: Revision,
        place: (&str, Revision),
        most: u32,
    ) -> Result<Vec<Version>, Error> {
        // The `+ 0` makes the planner use the index on deletions.
        let sql = select_versions!(
            "WHERE cluster = $1 AND key >= $2 AND key < $3 AND revision + 0 > $4 AND (key > $2 OR revision + 0 > $5)
            AND operation = 2 AND retention > 0 ORDER BY key, revision + 0 LIMIT $6"
        );
        let (key, revision) = place;
        let end = upper_bound(prefix);
        let rows: Vec<VersionRow> = fetch!(
            self,
            queries,
            sql,
            bytes(&cluster),
            key,
            end.as_str(),
            signed(after),
            signed(revision),
            i64::from(most)
        );
        versions(cluster, rows)
    }

    /// The entries that were written at these revisions, as far as the log still has them, in no order.
    pub(crate) async fn entries(&self, cluster: Uuid, revisions: &[Revision]) -> Result<Vec<Entry>, Error> {
        let rows: Vec<EntryRow> = fetch_among!(
            self,
            queries,
            ["SELECT * FROM", "$2", "AS l"],
            bytes(&cluster);
            revisions
        );
        let decode =
            |(key, revision, body, key_id): EntryRow| self.entry(cluster, &key, revision, body, key_id);
        rows.into_iter().map(decode).collect()
    }

    pub(crate) async fn last_change(&self, cluster: Uuid, key: &str) -> Result<Option<LastChange>, Error> {
        let sql = "SELECT revision, written_at,
                (SELECT count(*) FROM log WHERE key = $2 AND cluster = $1)
                    - CASE WHEN operation = 2 THEN 0 ELSE 1 END AS replaced
            FROM log WHERE key = $2 AND cluster = $1 ORDER BY version DESC LIMIT 1";
        let mut rows: Vec<LastChange> = fetch!(self, queries, sql, bytes(&cluster), key);
        Ok(rows.pop())
    }

    /// Deletes what a key held before its change at `latest`, provided that the floor has reached that change.
    pub(crate) async fn erase(&self, cluster: Uuid, key: &str, latest: Revision) -> Result<u64, Error> {
        let sql = match self.backend {
            Backend::Postgres(_) => "SELECT * FROM erase_replaced($1, $2, $3)",
            Backend::Sqlite(_) => ERASE_REPLACED,
        };
        // Erasing may take long. It waits for a turn as a read of history does, and so cannot take every connection
        // that commits need.
        let _turn = match self.query_turns() {
            Some(turns) => Some(bcs_limits::acquire(turns).await?),
            None => None,
        };
        let erased: Vec<()> = fetch!(self, write, sql, bytes(&cluster), key, signed(latest));
        Ok(erased.len() as u64)
    }

    pub(crate) async fn forget_deletion(&self, cluster: Uuid, revision: Revision) -> Result<(), Error> {
        let sql = "UPDATE log SET retention = 0 WHERE cluster = $1 AND revision = $2 AND operation = 2";
        execute!(self, sql, bytes(&cluster), signed(revision));
        Ok(())
    }
}

pub(super) fn versions(cluster: Uuid, rows: Vec<VersionRow>) -> Result<Vec<Version>, Error> {
    rows.into_iter().map(|row| row.into_version(cluster)).collect()
}

impl VersionRow {
    pub(super) fn into_version(self, cluster: Uuid) -> Result<Version, Error> {
        let flags = self.flags.unwrap_or(0);
        Ok(Version {
            number: self.version.cast_unsigned(),
            keep: match self.retention {
                0 => Keep::Nothing,
                2 => Keep::MinorVersion,
                _ => Keep::Version,
            },
            changeset: match self.changeset {
                Some(id) => id.cast_unsigned(),
                None => lone_changeset(cluster, self.revision.cast_unsigned()),
            },
            message: self.message,
            origin: self.origin.map(i64::cast_unsigned),
            begins_deletion: flags & BEGINS_DELETION != 0,
            lacks_siblings: flags & INCOMPLETE != 0,
            key: self.key.into(),
            revision: self.revision.cast_unsigned(),
            bytes: self.size,
            operation: self.operation,
            user: self.author,
            time: timestamp(self.written_at)?,
            current_until: self.current_until.map(timestamp).transpose()?,
            cascade: self.cascade_id.map(Uuid::try_from).transpose().map_err(Error::unavailable)?,
        })
    }
}

/// The exclusive end of the keys that start with `prefix`.
///
/// The empty prefix has no successor. It gets the last character of Unicode, because a query whose bound may be null
/// could not use its index for that bound.
fn upper_bound(prefix: &str) -> String {
    successor(prefix).unwrap_or_else(|| char::MAX.into())
}

pub(crate) fn timestamp(micros: i64) -> Result<Timestamp, Error> {
    Timestamp::from_microsecond(micros).map_err(Error::unavailable)
}
