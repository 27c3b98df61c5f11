//! The statements of compaction.
//!
//! None deletes while it locks a cluster's row, so commits never wait for a deletion. Each one checks for itself
//! what is safe to delete, because a restore may have come since the statement before it.

use uuid::Uuid;

use super::{Backend, Database, bytes, signed};
use crate::{Error, Retention, Revision};

const BATCH: i64 = 1000;

/// For each key of the cluster `$1` that changed after revision `$2` and up to `$3`, deletes the replaced rows that
/// its history does not keep. A key's live row is never deleted.
///
/// The history keeps `$4` versions, or any number if that is null, and `$5` minor ones. The Postgres function
/// `delete_replaced` does the same, and explains the rule.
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
pub(crate) struct DueCluster {
    #[sqlx(try_from = "Vec<u8>")]
    pub(crate) uid: Uuid,
    #[sqlx(try_from = "i64")]
    pub(crate) revision: Revision,
    #[sqlx(try_from = "i64")]
    pub(crate) floor: Revision,
    pub(crate) removed: bool,
}

/// One of the two columns of a cluster's row that record how far its log has been compacted.
#[derive(Clone, Copy)]
pub(crate) enum Cursor {
    /// `swept` moves up to the floor. It deletes the replaced rows that the history does not keep.
    Swept(Retention),
    /// `expired` moves up to `swept`, over the changes made before a time. It deletes all that they replaced.
    Expired { written_before: i64 },
}

/// The revisions that one step of a cursor covers.
#[derive(sqlx::FromRow)]
struct Span {
    /// Where the cursor is.
    after: i64,
    /// Where it goes, or `None` if it has nothing to do.
    through: Option<i64>,
}

impl Database {
    /// The clusters that have a sweep unfinished, changes from before `changes_before` above the floor, or history
    /// from before `history_before`.
    pub(crate) async fn due_clusters(
        &self,
        changes_before: i64,
        history_before: i64,
    ) -> Result<Vec<DueCluster>, Error> {
        Ok(fetch!(
            self,
            queries,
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

    /// How many changes below their cluster's floor are still to be swept.
    pub(crate) async fn backlog(&self) -> Result<u64, Error> {
        // This counts from the first such row to the last. `floor - swept` would also count the revisions that a
        // restore has skipped.
        let rows: Vec<(i64,)> = fetch!(
            self,
            queries,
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
        let rows: Vec<(i64,)> = fetch!(self, queries, sql, bytes(&cluster), signed(revision));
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
        let Some(Span { after, through: Some(through) }) = self.next_span(cluster, cursor).await? else {
            return Ok(false);
        };
        let cluster = bytes(&cluster);

        // Delete what the changes in the span have replaced.
        let delete = match self.backend {
            Backend::Postgres(_) => "SELECT delete_replaced($1, $2, $3, $4, $5)",
            Backend::Sqlite(_) => DELETE_REPLACED,
        };
        let (versions, minor_versions) = match cursor {
            Cursor::Swept(keep) => (keep.versions.map(i64::from), i64::from(keep.minor_versions)),
            Cursor::Expired { .. } => (Some(0), 0),
        };
        execute!(self, delete, cluster, after, through, versions, minor_versions);

        // Record the progress, unless another replica or a restore has moved the cursor meanwhile.
        let record = match cursor {
            Cursor::Swept(_) => {
                "UPDATE clusters SET swept = $3 WHERE uid = $1 AND swept = $2 AND floor >= $3"
            }
            Cursor::Expired { .. } => {
                "UPDATE clusters SET expired = $3 WHERE uid = $1 AND expired = $2 AND swept >= $3"
            }
        };
        execute!(self, record, cluster, after, through);
        Ok(true)
    }

    async fn next_span(&self, cluster: Uuid, cursor: Cursor) -> Result<Option<Span>, Error> {
        let mut spans: Vec<Span> = match cursor {
            Cursor::Swept(_) => {
                let sql = concat!(
                    "SELECT swept AS after, coalesce((SELECT max(revision) FROM log WHERE ",
                    batch_after!("c.swept"),
                    " AND revision <= c.floor), floor) AS through
                    FROM clusters c WHERE uid = $1 AND swept < floor AND NOT removed"
                );
                fetch!(self, queries, sql, bytes(&cluster), BATCH)
            }
            Cursor::Expired { written_before } => {
                let sql = concat!(
                    "SELECT expired AS after, (SELECT max(revision) FROM log WHERE ",
                    batch_after!("c.expired"),
                    " AND revision <= c.swept AND written_at < $3) AS through
                    FROM clusters c WHERE uid = $1 AND NOT removed"
                );
                fetch!(self, queries, sql, bytes(&cluster), BATCH, written_before)
            }
        };
        Ok(spans.pop())
    }

    /// Deletes what a removed cluster held, a batch at a time.
    pub(crate) async fn purge(&self, cluster: Uuid) -> Result<(), Error> {
        let delete_live = "DELETE FROM live
            WHERE cluster = $1 AND key IN (SELECT key FROM live WHERE cluster = $1 LIMIT $2)
                AND (SELECT removed FROM clusters WHERE uid = $1) RETURNING 1";
        let delete_log = concat!(
            "DELETE FROM log WHERE ",
            batch_after!("0"),
            " AND (SELECT removed FROM clusters WHERE uid = $1) RETURNING 1"
        );
        for sql in [delete_live, delete_log] {
            loop {
                let deleted: Vec<()> = fetch!(self, write, sql, bytes(&cluster), BATCH);
                if deleted.is_empty() {
                    break;
                }
            }
        }
        // Once `swept` is at the floor, compaction no longer finds the cluster due.
        execute!(
            self,
            "UPDATE clusters SET swept = floor WHERE uid = $1 AND removed
                AND NOT EXISTS (SELECT 1 FROM log WHERE cluster = $1)",
            bytes(&cluster),
        );
        Ok(())
    }
}
