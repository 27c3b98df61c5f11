//! The read of the log with which a view follows other replicas.
//!
//! The statement returns the cluster's row along with the log's rows. The caller checks from that [`Head`] that the
//! rows are complete, and neither compaction nor a restore can come between the read and the check.

use super::{Database, Head, JOINED, JoinedRow, Probe, bytes, signed};
use crate::{Entry, Error, Operation, Revision};

/// A page covers at most this many revisions, and ends with the row that reaches this many bytes.
const PAGE_REVISIONS: Revision = 1024;
const PAGE_BYTES: i64 = 4 << 20;

pub(crate) struct LogPage {
    pub(crate) head: Head,
    /// The size of all the cluster's bodies in the log, as of `head`.
    pub(crate) logged_bytes: u64,
    pub(crate) changes: Vec<FollowedChange>,
    /// The revision that the next page starts after.
    pub(crate) through: Revision,
}

/// A change without what it replaced, which the view has in memory.
pub(crate) struct FollowedChange {
    pub(crate) entry: Entry,
    pub(crate) deleted: bool,
    pub(crate) is_joined: bool,
    pub(crate) token: i64,
}

#[derive(sqlx::FromRow)]
struct ChangeRow {
    #[sqlx(flatten)]
    row: JoinedRow,
    logged_bytes: i64,
    operation: Option<Operation>,
    token: Option<i64>,
    flags: Option<i16>,
}

impl Database {
    /// The next page of changes for a view, up to the revision `until` if that is given.
    pub(crate) async fn follow(&self, probe: &Probe, until: Option<Revision>) -> Result<LogPage, Error> {
        let mut last_revision = probe.position.revision + PAGE_REVISIONS;
        if let Some(until) = until {
            last_revision = last_revision.min(until);
        }

        // `sized` adds up the bodies before each row, to find the row at which the page is full.
        let mut rows: Vec<ChangeRow> = fetch!(
            self,
            follow,
            concat!(
                "SELECT ",
                head_columns!(),
                ", c.bytes AS logged_bytes, l.key, l.revision, l.body, l.key_id, l.operation, l.token, l.flags
                FROM clusters c
                LEFT JOIN log l ON l.cluster = $1 AND l.revision > $2 AND l.revision <= (
                    SELECT max(revision) FROM (
                        SELECT revision, sum(length(body)) OVER (ORDER BY revision) - length(body) AS ahead
                        FROM log WHERE cluster = $1 AND revision > $2 AND revision <= $3
                    ) AS sized WHERE ahead < $4)
                WHERE c.uid = $1"
            ),
            bytes(&probe.uid),
            signed(probe.position.revision),
            signed(last_revision),
            PAGE_BYTES,
        );
        rows.sort_unstable_by_key(|change| change.row.revision);
        let head = rows.first().map(|change| change.row.head).unwrap_or_default();
        let logged_bytes = rows.first().and_then(|change| change.logged_bytes.try_into().ok()).unwrap_or(0);
        let size: usize = rows.iter().filter_map(|change| change.row.body.as_ref()).map(Vec::len).sum();

        let mut changes = Vec::with_capacity(rows.len());
        for ChangeRow { row, operation, token, flags, .. } in rows {
            if let Some(entry) = self.joined_entry(probe.uid, row)?
                && let Some(token) = token
            {
                let is_joined = flags.unwrap_or(0) & JOINED != 0;
                changes.push(FollowedChange {
                    entry,
                    deleted: operation == Some(Operation::Delete),
                    is_joined,
                    token,
                });
            }
        }

        // A full page ends at its last change. Any other covers all that was asked for and exists.
        let through = match changes.last() {
            Some(last) if size as i64 >= PAGE_BYTES => last.entry.revision,
            _ => last_revision.min(head.revision),
        };
        Ok(LogPage { head, logged_bytes, changes, through })
    }
}
