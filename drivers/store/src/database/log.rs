//! Reads of the log. Those that feed a view take the cluster's row in the same statement, so that compaction or
//! a restore cannot come between the rows and the proof that they are complete.

use std::sync::Arc;

use uuid::Uuid;

use super::{Database, Head, Position, Probe, bytes, signed};
use crate::snapshot::Undo;
use crate::{Change, ClusterId, Entry, Error, Operation, Revision};

/// A page covers at most this many revisions, and ends with the row that reaches this many bytes.
const PAGE_REVISIONS: Revision = 1024;
const PAGE_BYTES: i64 = 4 << 20;

pub(crate) struct Loaded {
    pub(crate) position: Position,
    pub(crate) floor: Revision,
    pub(crate) entries: Vec<Entry>,
}

pub(crate) struct Page {
    pub(crate) head: Head,
    pub(crate) changes: Vec<Logged>,
    /// The revision that the next page starts after.
    pub(crate) through: Revision,
}

pub(crate) struct Logged {
    pub(crate) entry: Entry,
    pub(crate) deleted: bool,
    pub(crate) token: i64,
    previous: Option<Entry>,
}

impl Logged {
    pub(crate) fn into_change(self) -> Change {
        Change { entry: Arc::new(self.entry), previous: self.previous.map(Arc::new), deleted: self.deleted }
    }
}

/// The log's columns are null in the one row that an outer join returns when it finds nothing.
#[derive(sqlx::FromRow)]
struct Row {
    #[sqlx(flatten)]
    head: Head,
    key: Option<String>,
    revision: Option<i64>,
    body: Option<Vec<u8>>,
    key_id: Option<String>,
}

#[derive(sqlx::FromRow)]
struct ChangeRow {
    #[sqlx(flatten)]
    row: Row,
    operation: Option<Operation>,
    token: Option<i64>,
    previous_revision: Option<i64>,
    previous_body: Option<Vec<u8>>,
    previous_key_id: Option<String>,
}

impl Database {
    /// A cluster's live entries. Creates the cluster if it has no row.
    pub(crate) async fn load(&self, id: &ClusterId) -> Result<Loaded, Error> {
        let sql = "SELECT c.revision AS head, c.floor, c.removed, c.token AS token_at,
                l.key, l.revision, l.body, l.key_id
            FROM clusters c
            LEFT JOIN live k ON k.cluster = $1 AND NOT c.removed
            LEFT JOIN log l ON l.cluster = $1 AND l.revision = k.revision
            WHERE c.uid = $1";
        loop {
            let rows: Vec<Row> = fetch!(self, read, sql, bytes(&id.uid));
            let Some(head) = rows.first().map(|row| row.head) else {
                self.enrol(id).await?;
                continue;
            };
            if head.removed {
                return Err(Error::Removed);
            }
            let entries = rows.into_iter().filter_map(|row| self.decode(id.uid, row).transpose());
            let position = Position { revision: head.revision, token: head.token_at.unwrap_or_default() };
            return Ok(Loaded { position, floor: head.floor, entries: entries.collect::<Result<_, _>>()? });
        }
    }

    /// The next changes for a view, which knows what they replace.
    pub(crate) async fn follow(&self, probe: &Probe, until: Revision) -> Result<Page, Error> {
        self.page(probe, "", probe.position.revision, until, false).await
    }

    /// Past changes for a watcher, with what they replaced.
    pub(crate) async fn replay(
        &self,
        probe: &Probe,
        prefix: &str,
        after: Revision,
        until: Revision,
    ) -> Result<Page, Error> {
        let _slot = self.replays.acquire().await;
        self.page(probe, prefix, after, until, true).await
    }

    async fn page(
        &self,
        probe: &Probe,
        prefix: &str,
        after: Revision,
        until: Revision,
        with_previous: bool,
    ) -> Result<Page, Error> {
        let until = until.min(after + PAGE_REVISIONS);
        let mut rows: Vec<ChangeRow> = fetch!(
            self,
            read,
            concat!(
                "SELECT ",
                head_columns!(),
                ", l.key, l.revision, l.body, l.key_id, l.operation, l.token,
                    p.revision AS previous_revision, p.body AS previous_body, p.key_id AS previous_key_id
                FROM clusters c
                LEFT JOIN log l ON l.cluster = $1 AND substr(l.key, 1, length($5)) = $5
                    AND l.revision > $3 AND l.revision <= (
                        SELECT max(revision) FROM (
                            SELECT revision, sum(length(body)) OVER (ORDER BY revision) - length(body) AS ahead
                            FROM log WHERE cluster = $1 AND revision > $3 AND revision <= $4
                                AND substr(key, 1, length($5)) = $5
                        ) AS sized WHERE ahead < $6)
                LEFT JOIN log p ON p.key = CASE WHEN $7 AND l.operation <> 0 THEN l.key END
                    AND p.cluster = $1 AND p.version = l.version - 1
                WHERE c.uid = $1"
            ),
            bytes(&probe.uid),
            signed(probe.position.revision),
            signed(after),
            signed(until),
            prefix,
            PAGE_BYTES,
            with_previous,
        );
        rows.sort_unstable_by_key(|change| change.row.revision);
        let head = rows.first().map(|change| change.row.head).unwrap_or_default();
        let size: usize = rows.iter().filter_map(|change| change.row.body.as_ref()).map(Vec::len).sum();

        let mut changes = Vec::with_capacity(rows.len());
        for change in rows {
            let (Some(entry), Some(token)) = (self.decode(probe.uid, change.row)?, change.token) else {
                continue;
            };
            let previous = change.previous_revision.zip(change.previous_body);
            let previous = previous
                .map(|(revision, body)| {
                    self.entry(probe.uid, &entry.key, revision, body, change.previous_key_id)
                })
                .transpose()?;
            changes.push(Logged {
                entry,
                deleted: change.operation == Some(Operation::Delete),
                token,
                previous,
            });
        }
        let through = match changes.last() {
            Some(last) if size as i64 >= PAGE_BYTES => last.entry.revision,
            _ => until.min(head.revision),
        };
        Ok(Page { head, changes, through })
    }

    /// What each key that changed between `revision` and the probe's position held at `revision`.
    pub(crate) async fn undo_to(&self, probe: &Probe, revision: Revision) -> Result<(Head, Undo), Error> {
        let rows: Vec<Row> = fetch!(
            self,
            read,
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
        let mut earlier = Vec::with_capacity(rows.len());
        for row in rows {
            if let Some(key) = row.key.as_deref().map(Arc::from) {
                earlier.push((key, self.decode(probe.uid, row)?.map(Arc::new)));
            }
        }
        Ok((head, earlier))
    }

    fn decode(&self, cluster: Uuid, row: Row) -> Result<Option<Entry>, Error> {
        let (Some(key), Some(revision), Some(body)) = (row.key, row.revision, row.body) else {
            return Ok(None);
        };
        self.entry(cluster, &key, revision, body, row.key_id).map(Some)
    }
}
