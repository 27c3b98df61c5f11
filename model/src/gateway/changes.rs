//! The feed of changes, and the gaps in what was recorded.

use std::fmt::{self, Display};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ChangesetId, Operation};
use crate::object::Identity;

/// One page of the changes to a cluster or a fleet.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, tag = "kind", rename_all = "camelCase")]
pub struct Changes {
    /// The changes, newest first. A page may have few or none, and still be followed by another.
    pub items: Vec<Change>,
    /// What to send as `continue` for the next page, if there is one.
    #[serde(rename = "continue", skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// The times at which a Kubernetes cluster was not being recorded. Only the first page has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    /// The members of a fleet that keep no history.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unrecorded_clusters: Vec<String>,
}

/// One change to one object.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// The changeset that it is part of.
    pub changeset: ChangesetId,
    /// That changeset's message, or nothing.
    pub message: String,
    /// The id of the cluster.
    pub cluster: String,
    /// The version's number in the object's history.
    pub revision: u64,
    /// When it was made or, in a Kubernetes cluster, recorded.
    pub time: Timestamp,
    /// Who made it. If it bypassed the gateway, this is the field manager.
    pub user: String,
    /// What it did.
    pub operation: Operation,
    /// The object's apiVersion.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, or nothing.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether it is a delete that only marked the object. A later change removes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
    /// Whether it was made directly on a Kubernetes cluster. The writer has then chosen the name in `user`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub direct: bool,
}

impl Change {
    /// The object that it is about.
    pub fn identity(&self) -> Identity {
        Identity::versioned(&self.api_version, &self.kind, &self.namespace, &self.name)
    }
}

/// A time during which a Kubernetes cluster was not being recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Gap {
    /// The id of the cluster.
    pub cluster: String,
    /// When it began.
    pub from: Timestamp,
    /// When it ended, if it has.
    pub until: Option<Timestamp>,
    /// Whether changes may be missing. If not, all were recorded late, and have the time of its end.
    pub lossy: bool,
    /// The kinds that it concerns, each as plural.group.
    pub resources: Vec<String>,
}

impl Gap {
    /// Whether any part of it lies between two times.
    pub fn overlaps(&self, from: Timestamp, until: Timestamp) -> bool {
        self.from <= until && self.until.is_none_or(|end| end >= from)
    }
}

impl Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cluster, from, until, lossy, resources } = self;
        let kinds =
            if resources.len() > 3 { format!("{} kinds", resources.len()) } else { resources.join(", ") };
        write!(f, "the record of cluster {cluster:?} has a gap for {kinds} ")?;
        match until {
            None => write!(f, "since {from:.0}: changes made since are missing"),
            Some(until) if *lossy => {
                write!(f, "from {from:.0} to {until:.0}: only the outcome of changes made then is known")
            }
            Some(until) => {
                write!(f, "from {from:.0} to {until:.0}: changes made then have the time of its end")
            }
        }
    }
}
