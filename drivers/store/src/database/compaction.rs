//! The steps of compaction. None deletes while it holds a cluster's row, and none trusts an earlier step's
//! answer for what is safe to delete.

use uuid::Uuid;

use super::{Backend, Database, bytes, signed};
use crate::{Error, Retention, Revision};

const BATCH: i64 = 1000;

/// Of each key that changed in a span, the replaced rows that its history does not keep. A key's last put is
/// spared, so no live row goes. The Postgres function `delete_replaced` does the same, and explains the rule.
const DELETE_REPLACED: &str = "DELETE FROM log WHERE cluster = $1 AND revision IN (
    SELECT revision FROM (
        SELECT old.revision, old.retention, old.version < changed.version OR old.operation = 2 AS replaced,
            count(*) FILTER (WHERE old.retention IN (1, 3)) OVER later AS later_major,
            count(*) FILTER (WHERE old.retention = 2) OVER later AS later_minor,
            lag(old.retention) OVER later AS next_retention
        FROM (
            SELECT key, max(version) AS version FROM log
            WHERE cluster = $1 AND revision > $2 AND revision <= $3
                AND revision <= (SELECT floor FROM clusters WHERE uid = $1)
            GROUP BY key
            HAVING $4 = 0 OR min(retention) = 0 OR max(retention) = 3 OR max(version) / 16 > (min(version) - 1) / 16
        ) AS changed CROSS JOIN log old
        WHERE changed.version > 1 AND old.key = changed.key AND old.cluster = $1 AND old.version <= changed.version
        WINDOW later AS (
            PARTITION BY old.key ORDER BY old.version DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ) WHERE replaced
        AND (retention = 0 OR later_major >= $4 OR retention = 2 AND next_retention = 2 AND later_minor >= $5))";

/// Selects up to `$2` rows of cluster `$1` after a revision. It is a range, not a LIMIT, so that it stays cheap
/// when the planner's statistics are out of date.
macro_rules! batch_after {
    ($revision:literal) => {
        concat!(
            "cluster = $1 AND revision > ",
            $revision,
            " AND revision < $2 + (
                SELECT revision FROM log WHERE cluster = $1 AND revision > ",
            $revision,
            " ORDER BY revision LIMIT 1)"
        )
    };
}

/// A cluster that compaction has work in.
#[derive(sqlx::FromRow)]
pub(crate) struct Due {
    #[sqlx(try_from = "Vec<u8>")]
    pub(crate) uid: Uuid,
    #[sqlx(try_from = "i64")]
    pub(crate) revision: Revision,
    #[sqlx(try_from = "i64")]
    pub(crate) floor: Revision,
    pub(crate) removed: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Cursor {
    /// Follows the floor, and leaves a key so many versions of history.
    Swept(Retention),
    /// Follows the first through the changes made before a time, and leaves no history.
    Expired { written_before: i64 },
}

impl Database {
    pub(crate) async fn due(&self, changes_before: i64, history_before: i64) -> Result<Vec<Due>, Error> {
        Ok(fetch!(
            self,
            read,
            "SELECT uid, revision, floor, removed FROM clusters c
            WHERE swept < floor OR NOT removed AND (
                floor < revision
                    AND (SELECT written_at FROM log WHERE cluster = c.uid AND revision = c.floor + 1) < $1
                OR expired < swept
                    AND (SELECT written_at FROM log WHERE cluster = c.uid AND revision > c.expired
                        ORDER BY revision LIMIT 1) < $2)",
            changes_before,
            history_before,
        ))
    }

    pub(crate) async fn backlog(&self) -> Result<u64, Error> {
        // Counted between rows, because a leap leaves revisions that never had one.
        let rows: Vec<(i64,)> = fetch!(
            self,
            read,
            "SELECT CAST(coalesce(sum(1
                + (SELECT revision FROM log WHERE cluster = c.uid AND revision > c.swept AND revision <= c.floor
                    ORDER BY revision DESC LIMIT 1)
                - (SELECT revision FROM log WHERE cluster = c.uid AND revision > c.swept ORDER BY revision LIMIT 1)
            ), 0) AS bigint) FROM clusters c WHERE swept < floor AND NOT removed",
        );
        Ok(rows.first().map_or(0, |(backlog,)| backlog.cast_unsigned()))
    }

    pub(crate) async fn written_at(&self, cluster: Uuid, revision: Revision) -> Result<Option<i64>, Error> {
        let sql = "SELECT written_at FROM log WHERE cluster = $1 AND revision = $2";
        let rows: Vec<(i64,)> = fetch!(self, read, sql, bytes(&cluster), signed(revision));
        Ok(rows.first().map(|&(time,)| time))
    }

    pub(crate) async fn raise_floor(&self, cluster: Uuid, floor: Revision) -> Result<(), Error> {
        execute!(
            self,
            "UPDATE clusters SET floor = l.revision, floor_token = l.token FROM log l
            WHERE uid = $1 AND l.cluster = $1 AND l.revision = $2 AND floor < $2",
            bytes(&cluster),
            signed(floor),
        );
        Ok(())
    }

    /// Moves a cursor over one batch of changes. Returns whether it moved.
    pub(crate) async fn advance(&self, cluster: Uuid, cursor: Cursor) -> Result<bool, Error> {
        let cluster = bytes(&cluster);
        let (span, keep, record): (Vec<(i64, Option<i64>)>, _, _) = match cursor {
            Cursor::Swept(Retention { versions, minor_versions, .. }) => {
                let sql = concat!(
                    "SELECT swept, coalesce((SELECT max(revision) FROM log WHERE ",
                    batch_after!("c.swept"),
                    " AND revision <= c.floor), floor) FROM clusters c WHERE uid = $1 AND swept < floor AND NOT removed"
                );
                let record = "UPDATE clusters SET swept = $3 WHERE uid = $1 AND swept = $2 AND floor >= $3";
                (fetch!(self, read, sql, cluster, BATCH), [versions, minor_versions], record)
            }
            Cursor::Expired { written_before } => {
                let sql = concat!(
                    "SELECT expired, (SELECT max(revision) FROM log WHERE ",
                    batch_after!("c.expired"),
                    " AND revision <= c.swept AND written_at < $3) FROM clusters c WHERE uid = $1 AND NOT removed"
                );
                let record =
                    "UPDATE clusters SET expired = $3 WHERE uid = $1 AND expired = $2 AND swept >= $3";
                (fetch!(self, read, sql, cluster, BATCH, written_before), [0, 0], record)
            }
        };
        let Some(&(after, Some(through))) = span.first() else { return Ok(false) };

        let delete = match self.backend {
            Backend::Postgres(_) => "SELECT delete_replaced($1, $2, $3, $4, $5)",
            Backend::Sqlite(_) => DELETE_REPLACED,
        };
        let [versions, minor_versions] = keep.map(i64::from);
        execute!(self, delete, cluster, after, through, versions, minor_versions);
        execute!(self, record, cluster, after, through);
        Ok(true)
    }

    /// Deletes what a removed cluster held.
    pub(crate) async fn purge(&self, cluster: Uuid) -> Result<(), Error> {
        for sql in [
            "DELETE FROM live WHERE cluster = $1 AND key IN (SELECT key FROM live WHERE cluster = $1 LIMIT $2)
                AND (SELECT removed FROM clusters WHERE uid = $1) RETURNING 1",
            concat!("DELETE FROM log WHERE ", batch_after!("0"), " AND (SELECT removed FROM clusters WHERE uid = $1) RETURNING 1"),
        ] {
            loop {
                let deleted: Vec<()> = fetch!(self, write, sql, bytes(&cluster), BATCH);
                if deleted.is_empty() {
                    break;
                }
            }
        }
        execute!(
            self,
            "UPDATE clusters SET swept = floor WHERE uid = $1 AND removed
                AND NOT EXISTS (SELECT 1 FROM log WHERE cluster = $1)",
            bytes(&cluster),
        );
        Ok(())
    }
}
