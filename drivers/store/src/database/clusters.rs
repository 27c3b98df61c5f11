//! The tables `clusters` and `meta`: creating and removing a cluster, raising its revision, and binding the keys.

use std::collections::HashMap;

use uuid::Uuid;

use super::{Database, bytes, new_token, now_micros, signed};
use crate::{ClusterId, Error, Revision};

/// After a restore or a failover, revisions are raised by at least this, which passes any that a client has seen.
///
/// They are also raised to at least the time in microseconds, so that two restores of one backup give different
/// revisions. `check_lineage` in the Postgres migration does the same.
pub(super) const REVISION_BUMP: i64 = 1 << 32;

/// Moves the revision and the floor of the clusters that match to `revision + $1` or `$2`, whichever is higher,
/// and gives them the token `$3`.
macro_rules! bump_revisions {
    ($condition:literal) => {
        concat!(
            "UPDATE clusters SET token = $3, floor_token = $3,
                revision = CASE WHEN revision + $1 > $2 THEN revision + $1 ELSE $2 END,
                floor = CASE WHEN revision + $1 > $2 THEN revision + $1 ELSE $2 END
            WHERE ",
            $condition
        )
    };
}

pub(super) const RAISE_CLUSTERS: &str = bump_revisions!("NOT removed");
pub(super) const RAISE_FIRST_REVISION: &str = "UPDATE meta
    SET first_revision = CASE WHEN first_revision + $1 > $2 THEN first_revision + $1 ELSE $2 END";

impl Database {
    pub(crate) async fn bind_keys(&self, fingerprint: &str) -> Result<(), Error> {
        loop {
            // Reading before writing lets a gateway start on a database that is full or read-only.
            let rows: Vec<(Option<String>,)> = fetch!(self, write, "SELECT keys_fingerprint FROM meta");
            let Some((bound,)) = rows.first() else { return Err(Error::ForeignKeys) };
            if let Some(bound) = bound {
                return if bound == fingerprint { Ok(()) } else { Err(Error::ForeignKeys) };
            }
            // Another replica may bind its keys first, so the loop reads the result.
            execute!(
                self,
                "UPDATE meta SET keys_fingerprint = $1 WHERE keys_fingerprint IS NULL",
                fingerprint
            );
        }
    }

    /// Creates a cluster's row, unless it has one. Its revision starts above those of earlier clusters of that name.
    pub(super) async fn ensure_cluster(&self, id: &ClusterId) -> Result<(), Error> {
        execute!(
            self,
            "INSERT INTO clusters (uid, name, revision, token, floor, floor_token, swept, expired)
            SELECT $1, $2, max(start), $3, max(start), $3, max(start), max(start) FROM (
                SELECT first_revision AS start FROM meta
                UNION ALL SELECT revision + 1 FROM clusters WHERE name = $2
            ) AS starts WHERE true
            ON CONFLICT (uid) DO NOTHING",
            bytes(&id.uid),
            &id.name,
            new_token(),
        );
        Ok(())
    }

    pub(crate) async fn clusters(&self) -> Result<Vec<ClusterId>, Error> {
        let rows: Vec<(Vec<u8>, String)> =
            fetch!(self, queries, "SELECT uid, name FROM clusters WHERE NOT removed ORDER BY name");
        let mut clusters = Vec::with_capacity(rows.len());
        for (uid, name) in rows {
            clusters.push(ClusterId { uid: Uuid::try_from(uid).map_err(Error::unavailable)?, name });
        }
        Ok(clusters)
    }

    /// The size of each cluster's bodies in the log.
    pub(crate) async fn logged_bytes(&self) -> Result<HashMap<Uuid, u64>, Error> {
        let rows: Vec<(Vec<u8>, i64)> =
            fetch!(self, queries, "SELECT uid, bytes FROM clusters WHERE NOT removed");
        let parse = |(uid, bytes): (Vec<u8>, i64)| Some((Uuid::try_from(uid).ok()?, bytes.try_into().ok()?));
        Ok(rows.into_iter().filter_map(parse).collect())
    }

    /// Marks a cluster as removed. Resetting `swept` makes compaction purge its rows if the caller fails to.
    pub(crate) async fn mark_removed(&self, id: &ClusterId) -> Result<(), Error> {
        self.ensure_cluster(id).await?;
        execute!(self, "UPDATE clusters SET removed = true, swept = 0 WHERE uid = $1", bytes(&id.uid));
        Ok(())
    }

    /// Raises a cluster past a revision that the database has lost, unless another replica has already done so.
    pub(crate) async fn raise_past(&self, id: &ClusterId, lost: Revision) -> Result<(), Error> {
        self.ensure_cluster(id).await?;
        let at_least = now_micros().max(signed(lost).saturating_add(REVISION_BUMP));
        let sql = bump_revisions!("uid = $4 AND floor <= $5 AND NOT removed");
        execute!(self, sql, REVISION_BUMP, at_least, new_token(), bytes(&id.uid), signed(lost));
        Ok(())
    }

    pub(crate) async fn raise_all(&self) -> Result<(), Error> {
        let now = now_micros();
        execute!(self, RAISE_FIRST_REVISION, REVISION_BUMP, now);
        execute!(self, RAISE_CLUSTERS, REVISION_BUMP, now, new_token());
        Ok(())
    }
}
