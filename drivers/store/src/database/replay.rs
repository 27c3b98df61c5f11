//! The reads of changes that have left a view's memory, for watches and lists that start from before them.
//!
//! As in `log`, each statement returns the cluster's [`Head`], from which the caller checks that the rows are complete.

use std::sync::Arc;

use super::{Database, Head, JoinedRow, Probe, bytes, signed};
use crate::snapshot::Undo;
use crate::{Entry, Error, Operation, Revision};

/// [`Database::replay`] ends with the change that reaches this many bytes, what it replaced included.
pub(crate) const MOST_REPLAYED_BYTES: usize = 256 << 10;

/// A change without its bodies.
pub(crate) struct LoggedKey {
    pub(crate) revision: Revision,
    pub(crate) key: Box<str>,
    pub(crate) bytes: usize,
}

pub(crate) struct ReplayedChange {
    pub(crate) entry: Entry,
    pub(crate) previous: Option<Entry>,
    pub(crate) deleted: bool,
}

#[derive(sqlx::FromRow)]
struct KeyRow {
    #[sqlx(flatten)]
    head: Head,
    revision: Option<i64>,
    key: Option<String>,
    size: Option<i32>,
}

#[derive(sqlx::FromRow)]
struct ReplayRow {
    #[sqlx(flatten)]
    row: JoinedRow,
    operation: Option<Operation>,
    previous_revision: Option<i64>,
    previous_body: Option<Vec<u8>>,
    previous_key_id: Option<String>,
}

impl Database {
    /// Which key each change after one revision and up to another wrote, in order.
    pub(crate) async fn logged_keys(
        &self,
        probe: &Probe,
        after: Revision,
        through: Revision,
    ) -> Result<(Head, Vec<LoggedKey>), Error> {
        let sql = concat!(
            "SELECT ",
            head_columns!(),
            ", l.revision, l.key, length(l.body) AS size FROM clusters c
            LEFT JOIN log l ON l.cluster = $1 AND l.revision > $3 AND l.revision <= $4 WHERE c.uid = $1"
        );
        let position = signed(probe.position.revision);
        let rows: Vec<KeyRow> =
            fetch!(self, queries, sql, bytes(&probe.uid), position, signed(after), signed(through));
        let head = rows.first().map(|row| row.head).unwrap_or_default();
        let logged = |row: KeyRow| {
            let revision = row.revision?.cast_unsigned();
            Some(LoggedKey { revision, key: row.key?.into(), bytes: row.size?.try_into().ok()? })
        };
        let mut keys: Vec<_> = rows.into_iter().filter_map(logged).collect();
        keys.sort_unstable_by_key(|logged| logged.revision);
        Ok((head, keys))
    }

    /// The changes at the first of these revisions, in order, with what they replaced.
    pub(crate) async fn replay(
        &self,
        probe: &Probe,
        revisions: &[Revision],
    ) -> Result<(Head, Vec<ReplayedChange>), Error> {
        // `p` is the row that a change replaced; a create (operation 0) has none. `ahead` adds up the bodies before
        // each change.
        let mut rows: Vec<ReplayRow> = fetch_among!(
            self,
            queries,
            [
                concat!(
                    "SELECT * FROM (SELECT ",
                    head_columns!(),
                    ", l.key, l.revision, l.body, l.key_id, l.operation,
                        p.revision AS previous_revision, p.body AS previous_body, p.key_id AS previous_key_id,
                        sum(length(l.body) + coalesce(length(p.body), 0))
                            OVER (ORDER BY l.revision ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS ahead
                    FROM clusters c LEFT JOIN log l ON l.cluster = $1 AND l.revision"
                ),
                "$4",
                "LEFT JOIN log p ON p.key = CASE WHEN l.operation <> 0 THEN l.key END
                        AND p.cluster = $1 AND p.version = l.version - 1
                    WHERE c.uid = $1) AS sized
                WHERE coalesce(ahead, 0) < $3"
            ],
            bytes(&probe.uid),
            signed(probe.position.revision),
            MOST_REPLAYED_BYTES as i64;
            revisions
        );
        rows.sort_unstable_by_key(|change| change.row.revision);
        let head = rows.first().map(|change| change.row.head).unwrap_or_default();

        let mut changes = Vec::with_capacity(rows.len());
        for change in rows {
            let Some(entry) = self.joined_entry(probe.uid, change.row)? else { continue };
            let mut previous = None;
            if let Some(revision) = change.previous_revision
                && let Some(body) = change.previous_body
            {
                previous = Some(self.entry(probe.uid, &entry.key, revision, body, change.previous_key_id)?);
            }
            changes.push(ReplayedChange {
                entry,
                previous,
                deleted: change.operation == Some(Operation::Delete),
            });
        }
        Ok((head, changes))
    }

    /// What each key that changed between `revision` and the probe's position held at `revision`.
    pub(crate) async fn undo_to(&self, probe: &Probe, revision: Revision) -> Result<(Head, Undo), Error> {
        // `p` is the row before each key's first change. If it is missing or a delete, the key was absent.
        let rows: Vec<JoinedRow> = fetch!(
            self,
            queries,
            concat!(
                "SELECT ",
                head_columns!(),
                ", changed.key, p.revision, p.body, p.key_id
                FROM clusters c
                LEFT JOIN (
                    SELECT key, min(version) AS version FROM log
                    WHERE cluster = $1 AND revision > $3 AND revision <= $2 GROUP BY key
                ) AS changed ON true
                LEFT JOIN log p ON p.key = changed.key AND p.cluster = $1 AND p.version = changed.version - 1
                    AND p.operation <> 2
                WHERE c.uid = $1"
            ),
            bytes(&probe.uid),
            signed(probe.position.revision),
            signed(revision),
        );
        let head = rows.first().map(|row| row.head).unwrap_or_default();
        // Without this, callers' rows could pile up while they wait for the processor.
        let _room = bcs_limits::take_transit(rows.iter().flat_map(|row| &row.body).map(Vec::len).sum())?;
        let mut earlier = Vec::with_capacity(rows.len());
        for row in rows {
            bcs_limits::pace().await?;
            if let Some(key) = row.key.as_deref().map(Arc::from) {
                earlier.push((key, self.joined_entry(probe.uid, row)?.map(Arc::new)));
            }
        }
        Ok((head, earlier))
    }
}
