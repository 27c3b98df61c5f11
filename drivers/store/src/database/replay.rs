//! The reads of changes that have left a view's memory, for watches and lists that start from before them.
//!
//! As in `log`, each statement returns the cluster's [`Head`], from which the caller checks that the rows are complete.
//!
//! A view makes one short read at a time for all its watchers. Those reads queue with the pages of loads, so that no
//! watcher waits for another user's share of the connections.

use std::sync::Arc;

use super::{Database, Head, JoinedRow, Probe, bytes, signed};
use crate::snapshot::Undo;
use crate::{Entry, Error, Operation, Revision};

/// A change without its bodies.
#[derive(Clone)]
pub(crate) struct LoggedChange {
    pub(crate) revision: Revision,
    pub(crate) key: Arc<str>,
    pub(crate) deleted: bool,
    /// The revision of the entry that it replaced, if there was one.
    pub(crate) previous: Option<Revision>,
    /// The size of its body and of the one that it replaced.
    pub(crate) bytes: usize,
}

#[derive(sqlx::FromRow)]
struct ChangeRow {
    #[sqlx(flatten)]
    head: Head,
    revision: Option<i64>,
    key: Option<String>,
    operation: Option<Operation>,
    previous: Option<i64>,
    size: Option<i32>,
}

impl Database {
    /// Each change after one revision and up to another, in order.
    pub(crate) async fn logged_changes(
        &self,
        probe: &Probe,
        after: Revision,
        through: Revision,
    ) -> Result<(Head, Vec<LoggedChange>), Error> {
        // `p` is the row that a change replaced; a create (operation 0) has none.
        let sql = concat!(
            "SELECT ",
            head_columns!(),
            ", l.revision, l.key, l.operation, p.revision AS previous,
                length(l.body) + coalesce(length(p.body), 0) AS size
            FROM clusters c
            LEFT JOIN log l ON l.cluster = $1 AND l.revision > $3 AND l.revision <= $4
            LEFT JOIN log p ON p.key = CASE WHEN l.operation <> 0 THEN l.key END
                AND p.cluster = $1 AND p.version = l.version - 1
            WHERE c.uid = $1"
        );
        let position = signed(probe.position.revision);
        let _turn = self.loads.acquire().await;
        let rows: Vec<ChangeRow> =
            fetch!(self, load, sql, bytes(&probe.uid), position, signed(after), signed(through));
        let head = rows.first().map(|row| row.head).unwrap_or_default();
        let logged = |row: ChangeRow| {
            Some(LoggedChange {
                revision: row.revision?.cast_unsigned(),
                key: row.key?.into(),
                deleted: row.operation? == Operation::Delete,
                previous: row.previous.map(i64::cast_unsigned),
                bytes: row.size?.try_into().ok()?,
            })
        };
        let mut changes: Vec<_> = rows.into_iter().filter_map(logged).collect();
        changes.sort_unstable_by_key(|change| change.revision);
        Ok((head, changes))
    }

    /// The entries that were written at these revisions, in any order.
    pub(crate) async fn logged_entries(
        &self,
        probe: &Probe,
        revisions: &[Revision],
    ) -> Result<(Head, Vec<Entry>), Error> {
        let _turn = self.loads.acquire().await;
        let rows: Vec<JoinedRow> = fetch_among!(
            self,
            load,
            [
                concat!(
                    "SELECT ",
                    head_columns!(),
                    ", l.* FROM clusters c LEFT JOIN"
                ),
                "$3",
                "AS l ON true WHERE c.uid = $1"
            ],
            bytes(&probe.uid),
            signed(probe.position.revision);
            revisions
        );
        let head = rows.first().map(|row| row.head).unwrap_or_default();
        let entries = rows.into_iter().filter_map(|row| self.joined_entry(probe.uid, row).transpose());
        Ok((head, entries.collect::<Result<_, _>>()?))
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
