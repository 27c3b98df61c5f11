//! The reads that find what a cluster held at an earlier time.

use std::sync::Arc;

use uuid::Uuid;

use super::history::{VersionRow, versions};
use super::{Backend, Database, bytes, signed};
use crate::{Error, Revision, Version};

/// The time of the first row at or after the middle of a search.
macro_rules! middle_is_early {
    () => {
        "(SELECT written_at FROM log WHERE cluster = $1 AND revision >= low + (high - low + 1) / 2
            ORDER BY revision LIMIT 1) <= $2"
    };
}

/// Times rise with revisions, so a binary search needs no index on time. The log has gaps, so each step takes the next
/// row that it has.
const LOCATE: &str = concat!(
    "WITH RECURSIVE search (low, high) AS (
        SELECT CAST(0 AS bigint), revision FROM clusters WHERE uid = $1
        UNION ALL
        SELECT CASE WHEN ",
    middle_is_early!(),
    " THEN low + (high - low + 1) / 2 ELSE low END,
            CASE WHEN ",
    middle_is_early!(),
    " THEN high ELSE low + (high - low + 1) / 2 - 1 END
        FROM search WHERE low < high
    )
    SELECT low AS revision, expired,
        (SELECT revision FROM log WHERE cluster = $1 AND revision > low ORDER BY revision LIMIT 1) AS next
    FROM search, clusters WHERE low >= high AND uid = $1"
);

/// Where a time lies in a cluster's log.
#[derive(Default, sqlx::FromRow)]
pub(crate) struct Located {
    /// The last row that was written by then, or 0 if the log has none.
    pub(crate) revision: i64,
    /// The row after that one.
    pub(crate) next: Option<i64>,
    /// What the changes up to this revision replaced is gone.
    pub(crate) expired: i64,
}

impl Database {
    pub(crate) async fn locate(&self, cluster: Uuid, time: i64) -> Result<Located, Error> {
        let mut rows: Vec<Located> = fetch!(self, queries, LOCATE, bytes(&cluster), time);
        Ok(rows.pop().unwrap_or_default())
    }

    /// For each key, its last row up to the given revision and its first row after it, where the log has them.
    pub(crate) async fn rows_around(
        &self,
        cluster: Uuid,
        places: &[(Arc<str>, Revision)],
    ) -> Result<Vec<Version>, Error> {
        // The `+ 0` makes the planner use the index on keys.
        let sql = match self.backend {
            Backend::Postgres(_) => concat!(
                "SELECT found.*, written_at AS current_until FROM jsonb_array_elements(CAST($2 AS jsonb)) AS place, LATERAL ((SELECT ",
                version_columns!(),
                " FROM log WHERE key = place ->> 0 AND cluster = $1 AND revision + 0 <= CAST(place ->> 1 AS bigint)
                    ORDER BY version DESC LIMIT 1) UNION ALL (SELECT ",
                version_columns!(),
                " FROM log WHERE key = place ->> 0 AND cluster = $1 AND revision + 0 > CAST(place ->> 1 AS bigint)
                    ORDER BY version LIMIT 1)) AS found"
            ),
            Backend::Sqlite(_) => concat!(
                "SELECT ",
                version_columns!(),
                ", written_at AS current_until FROM log WHERE cluster = $1 AND revision IN (
                    SELECT (SELECT revision FROM log l WHERE l.key = place.value ->> 0 AND l.cluster = $1
                        AND l.revision + 0 <= place.value ->> 1 ORDER BY l.version DESC LIMIT 1) FROM json_each($2) AS place
                    UNION ALL
                    SELECT (SELECT revision FROM log l WHERE l.key = place.value ->> 0 AND l.cluster = $1
                        AND l.revision + 0 > place.value ->> 1 ORDER BY l.version LIMIT 1) FROM json_each($2) AS place)"
            ),
        };
        let places = places.iter().map(|(key, revision)| serde_json::json!([&**key, signed(*revision)]));
        let places = serde_json::Value::from_iter(places).to_string();
        let rows: Vec<VersionRow> = fetch!(self, queries, sql, bytes(&cluster), &places);
        versions(cluster, rows)
    }

    /// The revision at which the changes that are joined to the one at `revision` end.
    pub(crate) async fn end_of_joined(&self, cluster: Uuid, revision: Revision) -> Result<Revision, Error> {
        let sql = "SELECT coalesce(
            (SELECT revision - 1 FROM log WHERE cluster = $1 AND revision > $2 AND coalesce(flags, 0) & 1 = 0
                ORDER BY revision LIMIT 1),
            (SELECT revision FROM clusters WHERE uid = $1), $2)";
        let rows: Vec<(i64,)> = fetch!(self, queries, sql, bytes(&cluster), signed(revision));
        Ok(rows.first().map_or(revision, |(end,)| end.cast_unsigned()))
    }
}
