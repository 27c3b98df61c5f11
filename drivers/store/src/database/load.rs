//! The reads that load a cluster.
//!
//! One statement lists the revisions of the live entries. Their rows never change, so they can then be read in pages,
//! between which other clusters' loads get their turn. The caller must check afterwards that neither compaction nor a
//! restore has passed the position of the list.

use std::sync::Arc;

use uuid::Uuid;

use super::{Database, Position, bytes};
use crate::{ClusterId, Entry, Error, Revision};

/// The columns `key`, `revision`, `body` and `key_id`.
pub(super) type EntryRow = (String, i64, Vec<u8>, Option<String>);

impl Database {
    /// A cluster's position, and the revisions of its entries there in no order. Creates the cluster if it has no row.
    pub(crate) async fn live_revisions(&self, id: &ClusterId) -> Result<(Position, Vec<Revision>), Error> {
        // Only the cluster's own row has a token.
        let sql = "SELECT revision, token FROM clusters WHERE uid = $1
            UNION ALL SELECT revision, NULL FROM live WHERE cluster = $1";
        loop {
            let turn = self.loads.acquire().await;
            let rows: Vec<(i64, Option<i64>)> = fetch!(self, load, sql, bytes(&id.uid));
            drop(turn);

            let mut position = None;
            let mut revisions = Vec::with_capacity(rows.len());
            for (revision, token) in rows {
                match token {
                    Some(token) => position = Some(Position { revision: revision.cast_unsigned(), token }),
                    None => revisions.push(revision.cast_unsigned()),
                }
            }
            match position {
                Some(position) => return Ok((position, revisions)),
                None => self.ensure_cluster(id).await?,
            }
        }
    }

    /// The entries that were written at these revisions, in no order.
    pub(crate) async fn load_page(
        &self,
        cluster: Uuid,
        revisions: &[Revision],
    ) -> Result<Vec<Arc<Entry>>, Error> {
        let turn = self.loads.acquire().await;
        let rows: Vec<EntryRow> = fetch_among!(
            self,
            load,
            ["SELECT * FROM", "$2", "AS l"],
            bytes(&cluster);
            revisions
        );
        drop(turn);
        let decode =
            |(key, revision, body, key_id): EntryRow| self.entry(cluster, &key, revision, body, key_id);
        rows.into_iter().map(|row| decode(row).map(Arc::new)).collect()
    }
}
