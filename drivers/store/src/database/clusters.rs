//! The life of a cluster's row, and the one row about the database itself.

use uuid::Uuid;

use super::{Database, bytes, new_token, now_micros, signed};
use crate::{ClusterId, Error, Revision};

/// How far a rewind moves revisions at least. They also move up to the clock, in microseconds, which keeps two
/// restores of one backup apart. `check_lineage` in the Postgres migration does the same.
pub(super) const LEAP: i64 = 1 << 32;

/// Moves the rows that match to revision `revision + $1` or `$2`, whichever is higher, with the token `$3`.
macro_rules! leap {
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

pub(super) const RAISE_CLUSTERS: &str = leap!("NOT removed");
pub(super) const RAISE_FIRST_REVISION: &str = "UPDATE meta SET first_revision = CASE WHEN first_revision + $1 > $2 THEN first_revision + $1 ELSE $2 END";

impl Database {
    pub(crate) async fn bind_keys(&self, fingerprint: &str) -> Result<(), Error> {
        loop {
            // It reads first, so that a gateway can start on a database that is full or read-only.
            let bound: Vec<(Option<String>,)> = fetch!(self, write, "SELECT keys_fingerprint FROM meta");
            match bound.first() {
                Some((None,)) => {}
                Some((Some(bound),)) if bound == fingerprint => return Ok(()),
                _ => return Err(Error::ForeignKeys),
            }
            execute!(
                self,
                "UPDATE meta SET keys_fingerprint = $1 WHERE keys_fingerprint IS NULL",
                fingerprint
            );
        }
    }

    /// Creates a cluster's row, unless it has one.
    pub(super) async fn enrol(&self, id: &ClusterId) -> Result<(), Error> {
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
            fetch!(self, read, "SELECT uid, name FROM clusters WHERE NOT removed ORDER BY name");
        let id = |(uid, name): (Vec<u8>, _)| Ok(ClusterId { uid: Uuid::try_from(uid)?, name });
        rows.into_iter().map(id).collect::<Result<_, uuid::Error>>().map_err(Error::unavailable)
    }

    /// Resetting `swept` leaves the purge to compaction, should the caller not get to finish it.
    pub(crate) async fn mark_removed(&self, id: &ClusterId) -> Result<(), Error> {
        self.enrol(id).await?;
        execute!(self, "UPDATE clusters SET removed = true, swept = 0 WHERE uid = $1", bytes(&id.uid));
        Ok(())
    }

    /// Moves a cluster past a revision that the database has lost, unless another replica has seen to it.
    pub(crate) async fn raise_past(&self, id: &ClusterId, lost: Revision) -> Result<(), Error> {
        self.enrol(id).await?;
        let at_least = now_micros().max(signed(lost).saturating_add(LEAP));
        let sql = leap!("uid = $4 AND floor <= $5 AND NOT removed");
        execute!(self, sql, LEAP, at_least, new_token(), bytes(&id.uid), signed(lost));
        Ok(())
    }

    pub(crate) async fn raise_all(&self) -> Result<(), Error> {
        let now = now_micros();
        execute!(self, RAISE_FIRST_REVISION, LEAP, now);
        execute!(self, RAISE_CLUSTERS, LEAP, now, new_token());
        Ok(())
    }
}
