//! Encrypts stored bodies again with the active key. Nothing else ever changes a body in the log.

use uuid::Uuid;

use super::Database;
use crate::Error;

#[derive(sqlx::FromRow)]
struct EncryptedRow {
    cluster: Vec<u8>,
    revision: i64,
    key: String,
    key_id: String,
    body: Vec<u8>,
}

impl Database {
    pub(crate) async fn reencrypt(&self) -> Result<u64, Error> {
        let active = self.keys.active_id();
        // The rows are read in pages, in the order of their primary key.
        let mut after_cluster = Vec::new();
        let mut after_revision = 0;
        let mut rewritten = 0;
        loop {
            let rows: Vec<EncryptedRow> = fetch!(
                self,
                queries,
                "SELECT cluster, revision, key, key_id, body FROM log
                WHERE (cluster, revision) > ($1, $2) AND key_id <> $3 ORDER BY cluster, revision LIMIT 64",
                &after_cluster,
                after_revision,
                active,
            );
            if rows.is_empty() {
                return Ok(rewritten);
            }
            for EncryptedRow { cluster, revision, key, key_id, body } in rows {
                let uid = Uuid::from_slice(&cluster).map_err(Error::unavailable)?;
                let plain = self.keys.open(&key_id, uid, &key, body.clone())?;
                let sealed = self.keys.seal(uid, &key, &plain)?;
                // Comparing the old body leaves the row alone if a restore has replaced it meanwhile.
                let sql = "UPDATE log SET body = $3, key_id = $4 WHERE cluster = $1 AND revision = $2 AND body = $5";
                execute!(self, sql, &cluster, revision, &sealed, active, &body);
                after_cluster = cluster;
                after_revision = revision;
                rewritten += 1;
            }
        }
    }
}
