//! What a driver offers when the gateway keeps a cluster's history. That is the same whether the gateway serves the
//! cluster or only records it.

use bcs_model::gateway::Record;
use bcs_model::status::{Qualified, Status};
use bcs_store::Revision;
use jiff::Timestamp;
use serde_json::Value;

use super::AuthorNotes;

/// How far back something reaches. An earlier start compares as less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Since {
    /// It reaches all of the past.
    Always,
    Time(Timestamp),
    /// It reaches none of the past.
    Never,
}

/// A question about one version of an object.
pub(crate) type ObjectTest<'a> = &'a (dyn Fn(&Value) -> bool + Sync);

/// The earlier versions of a cluster's objects.
pub(crate) struct History {
    /// Where they are stored. It checks no rights.
    pub(crate) stored: bcs_mesos::Cluster,
    /// Set if they come from watching the cluster.
    pub(crate) recorded: Option<Recorded>,
}

/// How a Kubernetes cluster is recorded.
pub(crate) struct Recorded {
    pub(crate) kinds: Record,
    pub(crate) notes: AuthorNotes,
}

impl Since {
    /// The earliest time that it reaches.
    pub(crate) fn earliest(self) -> Timestamp {
        match self {
            Self::Always => Timestamp::MIN,
            Self::Time(time) => time,
            Self::Never => Timestamp::MAX,
        }
    }
}

impl History {
    /// Gives the history a moment to show the writes that the gateway has acknowledged.
    pub(crate) async fn catch_up(&self) {
        if let Some(recorded) = &self.recorded {
            recorded.notes.until_taken().await;
        }
    }

    /// Since when an object has existed and passed a test without a break. Where the history does not reach back
    /// that far, the answer is later than the truth, and never earlier.
    pub(crate) async fn passes_since(
        &self,
        resource: Qualified<'_>,
        namespace: Option<&str>,
        name: &str,
        test: ObjectTest<'_>,
    ) -> Result<Since, Status> {
        Ok(self.stored.passes_since(resource, namespace, name, test).await?.map_or(Since::Never, Since::Time))
    }

    /// Whether a list or a watch at `revision` shows nothing that had been replaced by `since`.
    pub(crate) async fn may_serve_since(&self, revision: Revision, since: Since) -> Result<bool, Status> {
        self.stored.may_serve_since(revision, since.earliest()).await
    }
}
