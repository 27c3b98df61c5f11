//! Forks: Mesos-style clusters that begin as a copy of another.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Where a cluster was forked from. While it has no labels, a fork is in no fleet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Fork {
    /// The id of the original.
    pub of: String,
    /// The time whose objects it began with.
    pub at: Timestamp,
    /// When the gateway removes it, with all that it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
    /// Set by the gateway while it copies the objects. The fork serves nothing until then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub filling: bool,
}

/// Asks for a fork.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ForkRequest {
    /// The new cluster's id.
    pub name: String,
    /// An RFC 3339 time, or an age such as 2h. The default is now.
    pub at: Option<String>,
    /// After how many seconds the fork is removed. By default it stays.
    pub ttl_seconds: Option<u32>,
    /// Also copy the Secrets. They have no history, so they are always as they are now.
    #[serde(default)]
    pub with_secrets: bool,
    /// Make the fork although some objects cannot be had.
    #[serde(default)]
    pub partial: bool,
}

/// A fork that has been made.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind")]
pub struct Forked {
    /// The new cluster's id.
    pub name: String,
    /// Its origin and its end.
    pub fork: Fork,
    /// How many objects it began with.
    pub objects: u64,
    /// How it differs from the original.
    pub warnings: Vec<String>,
}
