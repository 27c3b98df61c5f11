//! The log as a sequence of changes: the feed, and the rows of one changeset.

use uuid::Uuid;

use super::history::{VersionRow, versions};
use super::load::EntryRow;
use super::{Backend, Database, bytes, signed};
use crate::author::lone_revision;
use crate::{Author, Entry, Error, Revision, Version};

impl Database {
    /// Looks at the `most` rows before a revision. Returns those that are history, newest first, and in any case the
    /// last that it looked at, unless the log ends before that.
    pub(crate) async fn changes_before(
        &self,
        cluster: Uuid,
        before: Revision,
        most: u32,
        with_minor: bool,
    ) -> Result<(Vec<Version>, bool), Error> {
        #[derive(sqlx::FromRow)]
        struct PlacedRow {
            #[sqlx(flatten)]
            row: VersionRow,
            place: i64,
        }
        let sql = concat!(
            "SELECT * FROM (SELECT *, row_number() OVER (ORDER BY revision DESC) AS place FROM (SELECT ",
            version_columns!(),
            ", written_at AS current_until FROM log WHERE cluster = $1 AND revision < $2 ORDER BY revision DESC LIMIT $3
            ) AS seen) AS placed
            WHERE place = $3 OR retention > 0 AND (retention <> 2 OR $4) AND (changeset <> 0 OR changeset IS NULL)
            ORDER BY revision DESC"
        );
        let rows: Vec<PlacedRow> =
            fetch!(self, queries, sql, bytes(&cluster), signed(before), i64::from(most), with_minor);
        let has_more = rows.last().is_some_and(|last| last.place == i64::from(most));
        Ok((versions(cluster, rows.into_iter().map(|placed| placed.row).collect())?, has_more))
    }

    /// The first `most` versions of a changeset after a revision, oldest first.
    pub(crate) async fn changeset(
        &self,
        cluster: Uuid,
        id: u64,
        after: Revision,
        most: u32,
    ) -> Result<Vec<Version>, Error> {
        let sql = concat!(
            "SELECT * FROM (SELECT ",
            version_columns!(),
            ", written_at AS current_until FROM log
                WHERE changeset = $2 AND changeset <> 0 AND cluster = $1 AND revision > $4 ORDER BY revision LIMIT $5
            ) AS labelled UNION ALL SELECT ",
            version_columns!(),
            ", written_at FROM log WHERE cluster = $1 AND revision = $3 AND revision > $4 AND changeset IS NULL AND retention > 0"
        );
        let lone = signed(lone_revision(cluster, id));
        let rows = fetch!(
            self,
            queries,
            sql,
            bytes(&cluster),
            id.cast_signed(),
            lone,
            signed(after),
            i64::from(most)
        );
        let mut found = versions(cluster, rows)?;
        found.sort_unstable_by_key(|version| version.revision);
        Ok(found)
    }

    /// The first bytes of the bodies at these revisions, in no order. Encrypted ones are left out.
    pub(crate) async fn beginnings(
        &self,
        cluster: Uuid,
        revisions: &[Revision],
        length: i32,
    ) -> Result<Vec<(Revision, Vec<u8>)>, Error> {
        let rows: Vec<(i64, Vec<u8>)> = fetch_among!(
            self,
            queries,
            ["SELECT revision, substr(body, 1, $2) FROM", "$3", "AS l WHERE key_id IS NULL"],
            bytes(&cluster),
            length;
            revisions
        );
        Ok(rows.into_iter().map(|(revision, start)| (revision.cast_unsigned(), start)).collect())
    }

    /// A key's present entry, if it has one.
    pub(crate) async fn live_entry(&self, cluster: Uuid, key: &str) -> Result<Option<Entry>, Error> {
        let sql = "SELECT key, revision, body, key_id FROM log
            WHERE cluster = $1 AND revision = (SELECT revision FROM live WHERE cluster = $1 AND key = $2)";
        let mut rows: Vec<EntryRow> = fetch!(self, queries, sql, bytes(&cluster), key);
        rows.pop()
            .map(|(key, revision, body, key_id)| self.entry(cluster, &key, revision, body, key_id))
            .transpose()
    }

    /// Gives the versions at these revisions another user, changeset and message.
    pub(crate) async fn set_author(
        &self,
        cluster: Uuid,
        revisions: &[Revision],
        author: &Author,
    ) -> Result<(), Error> {
        macro_rules! update_among {
            ($list:literal) => {
                concat!("UPDATE log SET author = $2, changeset = $3, message = $4 WHERE cluster = $1 AND revision ", $list)
            };
        }
        let sql = match self.backend {
            Backend::Postgres(_) => update_among!(
                "= ANY (CAST(translate($5, '[]', '{}') AS bigint[])) AND revision BETWEEN $6 AND $7"
            ),
            Backend::Sqlite(_) => {
                update_among!("IN (SELECT value FROM json_each($5)) AND revision + 0 BETWEEN $6 AND $7")
            }
        };
        // The bounds keep a planner with stale statistics from reading the cluster's whole log.
        let first = signed(revisions.iter().copied().min().unwrap_or(0));
        let last = signed(revisions.iter().copied().max().unwrap_or(0));
        let list = format!("{revisions:?}");
        let changeset = author.changeset.map(u64::cast_signed);
        execute!(
            self,
            sql,
            bytes(&cluster),
            &author.user,
            changeset,
            author.message.as_deref(),
            &list,
            first,
            last
        );
        Ok(())
    }
}
