//! How a cluster is doing.

use std::fmt::{self, Display};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::status::{Reason, Status};

/// What the gateway found when it last checked the cluster. Only the gateway writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// One condition, of the type Ready.
    #[serde(default)]
    pub conditions: Vec<Condition>,
    /// The version of Kubernetes that the cluster last reported.
    pub version: Option<String>,
    /// When the cluster last answered the gateway. A change of this alone sends no event to a watch.
    pub last_seen: Option<Timestamp>,
    /// When the gateway's credential on the cluster stops working, if the credential says so.
    pub credential_expires: Option<Timestamp>,
}

/// Whether a cluster is ready, in the form that kubectl wait reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Always Ready.
    pub r#type: String,
    /// True, False, or Unknown before the first check.
    pub status: String,
    /// Ready, or why the cluster is not.
    pub reason: Readiness,
    /// The cause, in words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the reason last changed.
    pub last_transition_time: Timestamp,
    /// The generation of the Cluster whose settings were checked.
    pub observed_generation: i64,
}

/// Whether a cluster can be used, or why it cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Readiness {
    /// It answers.
    Ready,
    /// It has not been checked yet.
    Checking,
    /// It is reached by agents, and none is connected.
    NoAgent,
    /// Its API server does not answer.
    Unreachable,
    /// Its API server's certificate is not trusted.
    BadCertificate,
    /// Its API server refuses the credential.
    CredentialRefused,
    /// Its API server knows the credential, and does not allow it what the gateway needs.
    Forbidden,
    /// Its API server answers with a failure.
    Unhealthy,
}

impl ClusterStatus {
    /// The condition Ready, which a cluster has once it has been checked.
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.first()
    }
}

impl Condition {
    /// The condition Ready, with the status that goes with this reason.
    pub fn new(reason: Readiness, message: String, since: Timestamp, observed_generation: i64) -> Self {
        let status = match reason {
            Readiness::Ready => "True",
            Readiness::Checking => "Unknown",
            _ => "False",
        };
        Self {
            r#type: "Ready".into(),
            status: status.into(),
            reason,
            message,
            last_transition_time: since,
            observed_generation,
        }
    }
}

impl Readiness {
    /// The answer to a request that changed nothing, because the cluster is in this state.
    ///
    /// It has no `Retry-After`, with which kubectl would keep its user waiting through ten more tries.
    pub fn refusal(self, id: &str, why: &str) -> Status {
        let message = format!("cluster {id:?} is unavailable: {why}");
        Status::new(Reason::ServiceUnavailable, message).because(&self.to_string(), "", why)
    }

    /// The state and its cause in words, if a failure is a [`Self::refusal`].
    pub fn behind(failure: &Status) -> Option<(Self, &str)> {
        let cause = failure.causes().first()?;
        Some((serde_json::from_value(cause.reason.as_str().into()).ok()?, &cause.message))
    }
}

impl Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
