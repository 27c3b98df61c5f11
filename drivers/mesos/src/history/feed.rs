//! A cluster's changes over all kinds, read without loading the cluster.

use std::collections::HashMap;

use bcs_model::gateway::Operation;
use bcs_model::status::Status;
use bcs_store::{Log, Revision, Scanned, TimeInLog, Version};
use jiff::Timestamp;

use crate::recording::{self, Recording};
use crate::trace::Trace;
use crate::{failure, key};

/// This much of a body holds the longest `apiVersion` and `kind`, or a whole trace.
const BEGINNING_BYTES: u16 = 768;

/// From [`crate::Cluster::feed`]. It checks no rights.
#[derive(Clone)]
pub struct Feed {
    log: Log,
    is_record: bool,
}

/// What a version's key does not tell.
pub struct Described {
    /// The object's apiVersion.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// What the change did. One that begins a deletion is a delete.
    pub operation: Operation,
}

impl Feed {
    pub(crate) fn new(log: Log, is_record: bool) -> Self {
        Self { log, is_record }
    }

    /// The time by the clock that dates the changes.
    pub async fn now(&self) -> Result<Timestamp, Status> {
        self.log.now().await.map_err(failure::from_store)
    }

    /// Finds a time among the changes.
    pub async fn locate(&self, time: Timestamp) -> Result<TimeInLog, Status> {
        self.log.locate(time).await.map_err(failure::from_store)
    }

    /// For how long the history keeps a version that has been replaced.
    pub(crate) fn retention(&self) -> std::time::Duration {
        self.log.retention()
    }

    /// Looks at the `most` changes before a revision. See [`Log::changes_before`].
    pub async fn before(&self, revision: Revision, most: u32, with_status: bool) -> Result<Scanned, Status> {
        self.log.changes_before(revision, most, with_status).await.map_err(failure::from_store)
    }

    /// The first `most` versions of a changeset after a revision, oldest first.
    pub async fn changeset(&self, id: u64, after: Revision, most: u32) -> Result<Vec<Version>, Status> {
        self.log.changeset(id, after, most).await.map_err(failure::from_store)
    }

    /// How completely a Kubernetes cluster has been recorded. `None` for a Mesos-style cluster, which misses nothing.
    pub async fn recording(&self) -> Result<Option<Recording>, Status> {
        if !self.is_record {
            return Ok(None);
        }
        match self.log.get(recording::KEY).await.map_err(failure::from_store)? {
            Some(entry) => serde_json::from_slice(&entry.body).map(Some).map_err(failure::internal),
            None => Ok(Some(Recording::default())),
        }
    }

    /// Describes these versions, by their revisions. One that has left the history meanwhile is left out.
    pub async fn describe(&self, versions: &[&Version]) -> Result<HashMap<Revision, Described>, Status> {
        if versions.is_empty() {
            return Ok(HashMap::new());
        }
        let mut revisions = Vec::from_iter(versions.iter().map(|version| version.revision));
        revisions.sort_unstable();
        let beginnings =
            self.log.beginnings(&revisions, BEGINNING_BYTES).await.map_err(failure::from_store)?;
        let describe = |version: &&Version| {
            Some((version.revision, describe(version, beginnings.get(&version.revision))?))
        };
        Ok(versions.iter().filter_map(describe).collect())
    }
}

fn describe(version: &Version, beginning: Option<&Vec<u8>>) -> Option<Described> {
    let operation = if version.begins_deletion { Operation::Delete } else { operation_of(version) };
    if version.key.starts_with(key::SECRETS) {
        return Some(Described { api_version: "v1".into(), kind: "Secret".into(), operation });
    }
    if Trace::is(version) {
        let Trace { api_version, kind, operation, .. } = serde_json::from_slice(beginning?).ok()?;
        return Some(Described { api_version, kind, operation });
    }
    // A stored object begins `{"apiVersion":"…","kind":"…"`, without an escape.
    let mut strings = beginning?.split(|byte| *byte == b'"').skip(3).step_by(4);
    let mut next = || String::from_utf8(strings.next()?.to_vec()).ok();
    Some(Described { api_version: next()?, kind: next()?, operation })
}

pub(super) fn operation_of(version: &Version) -> Operation {
    match version.operation {
        bcs_store::Operation::Create => Operation::Create,
        bcs_store::Operation::Update => Operation::Update,
        bcs_store::Operation::Delete => Operation::Delete,
    }
}
