//! Lets the caller of a restore compare the backup with what it replaces, and amend it.

use bytes::Bytes;
use uuid::Uuid;

use super::Link;
use crate::database::{bytes, new_token, now_micros};
use crate::snapshot::successor;
use crate::{Error, Keyring, Operation};

/// What the history shows as the author of an amendment.
const AUTHOR: &str = "system:restore";

/// One of the two states that a restore has before it.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    /// What is being restored.
    Backup,
    /// What is being replaced.
    Database,
}

/// A live entry of either side. If it is put, it is encrypted and kept as it was there.
#[derive(Clone)]
pub struct LiveRow {
    /// Its key.
    pub key: String,
    /// Its body, decrypted.
    pub body: Bytes,
    cluster: Uuid,
    encrypted: bool,
    retention: i16,
}

/// Both sides of a restore that has not yet changed anything. Reads never see the amendments.
pub struct Comparison<'a> {
    backup: Link<'a>,
    database: Link<'a>,
    keys: &'a Keyring,
    amendments: Vec<Amendment>,
}

pub(super) struct Amendment {
    row: LiveRow,
    deletes: bool,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(backup: Link<'a>, database: Link<'a>, keys: &'a Keyring) -> Self {
        Self { backup, database, keys, amendments: Vec::new() }
    }

    /// The entries under a prefix, which must not be empty. A cluster that is absent or removed has none.
    pub async fn range(&mut self, side: Side, cluster: Uuid, prefix: &str) -> Result<Vec<LiveRow>, Error> {
        let sql = "SELECT l.key, l.body, l.key_id, l.retention FROM live k
            JOIN clusters c ON c.uid = k.cluster AND NOT c.removed
            JOIN log l ON l.cluster = k.cluster AND l.revision = k.revision
            WHERE k.cluster = $1 AND k.key >= $2 AND k.key < $3 ORDER BY k.key";
        let link = match side {
            Side::Backup => &mut self.backup,
            Side::Database => &mut self.database,
        };
        let rows: Vec<(String, Vec<u8>, Option<String>, i16)> = on!(*link, link => {
            let query = sqlx::query_as(sql).bind(bytes(&cluster)).bind(prefix).bind(successor(prefix));
            query.fetch_all(&mut **link).await?
        });
        let mut live = Vec::new();
        for (key, mut body, key_id, retention) in rows {
            if let Some(key_id) = &key_id {
                body = self.keys.open(key_id, cluster, &key, body)?;
            }
            live.push(LiveRow { key, body: body.into(), cluster, encrypted: key_id.is_some(), retention });
        }
        Ok(live)
    }

    /// Writes a row over the backup, which must hold the row's cluster.
    pub fn put(&mut self, row: LiveRow) {
        self.amendments.push(Amendment { row, deletes: false });
    }

    /// Deletes one of the backup's rows.
    pub fn delete(&mut self, row: LiveRow) {
        self.amendments.push(Amendment { row, deletes: true });
    }

    pub(super) fn into_amendments(self) -> Vec<Amendment> {
        self.amendments
    }
}

impl Amendment {
    /// Adds an ordinary change to the restored log. The cluster's token is set when its revision is raised.
    pub(super) async fn append(self, mut to: Link<'_>, keys: &Keyring) -> Result<(), Error> {
        const ADVANCE: &str = "UPDATE clusters SET revision = revision + 1 WHERE uid = $1 RETURNING revision";
        const UNLIST: &str = "DELETE FROM live WHERE cluster = $1 AND key = $2";
        const LIST: &str = "INSERT INTO live (cluster, key, revision) VALUES ($1, $2, $3)";
        const LOG: &str = "INSERT INTO log
                (cluster, key, revision, token, written_at, operation, retention, author, key_id, body, version)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10,
                1 + coalesce((SELECT max(version) FROM log WHERE key = $2 AND cluster = $1), 0))";

        let LiveRow { key, body, cluster, encrypted, retention } = self.row;
        let (body, key_id) = if encrypted {
            (keys.seal(cluster, &key, &body)?, Some(keys.active_id()))
        } else {
            (body.to_vec(), None)
        };
        let cluster = bytes(&cluster);
        on!(to, to => {
            let revision: i64 = sqlx::query_scalar(ADVANCE).bind(cluster).fetch_one(&mut **to).await?;
            let unlisted = sqlx::query(UNLIST).bind(cluster).bind(&key).execute(&mut **to).await?;
            let operation = match (self.deletes, unlisted.rows_affected()) {
                (true, _) => Operation::Delete,
                (false, 0) => Operation::Create,
                (false, _) => Operation::Update,
            };
            let change = sqlx::query(LOG).bind(cluster).bind(&key).bind(revision).bind(new_token());
            let change = change.bind(now_micros()).bind(operation).bind(retention).bind(AUTHOR);
            change.bind(key_id).bind(body).execute(&mut **to).await?;
            if !self.deletes {
                sqlx::query(LIST).bind(cluster).bind(&key).bind(revision).execute(&mut **to).await?;
            }
        });
        Ok(())
    }
}
