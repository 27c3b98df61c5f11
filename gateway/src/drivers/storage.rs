//! What a driver offers when the gateway itself stores a cluster's objects, or their history.

use axum::body::Body;
use bcs_mesos::{Objects, StorageUse, Undeleted};
use bcs_model::request::ApiRequest;
use bcs_model::status::Qualified;
use bcs_model::user::User;
use bcs_store::{Freshness, Revision};
use jiff::Timestamp;
use serde_json::Value;

use super::Answer;

/// Reads of a cluster's objects that need no request.
pub(crate) trait Storage: Send + Sync {
    /// Everything in the cluster at one revision.
    fn objects(&self, freshness: Freshness) -> Answer<'_, Objects>;

    /// Whether the cluster holds anything that it did not start with.
    fn holds_user_objects(&self) -> Answer<'_, bool>;

    /// What the cluster stores beside its quota, if it is in memory.
    fn usage(&self) -> Option<StorageUse>;
}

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
pub(crate) trait History: Send + Sync {
    /// The versions of what a get or a list would read, less those that had been replaced by `since`. The
    /// body is the JSON of a `History`.
    fn versions<'a>(&'a self, api: &'a ApiRequest, since: Since) -> Answer<'a, Body>;

    /// Removes the earlier versions of the object that a request names, and returns how many there were.
    fn erase<'a>(&'a self, api: &'a ApiRequest, dry_run: bool) -> Answer<'a, u64>;

    /// Brings back the Secret that a request names, if a cascading deletion took it at `since` or later.
    fn undelete_secret<'a>(
        &'a self,
        api: &'a ApiRequest,
        user: &'a User,
        since: Since,
    ) -> Answer<'a, Undeleted>;

    /// Since when an object has existed and passed a test without a break. Where the history does not reach back
    /// that far, the answer is later than the truth, and never earlier.
    fn passes_since<'a>(
        &'a self,
        resource: Qualified<'a>,
        namespace: Option<&'a str>,
        name: &'a str,
        test: ObjectTest<'a>,
    ) -> Answer<'a, Since>;

    /// Whether a list or a watch at `revision` shows nothing that had been replaced by `since`.
    fn may_serve_since(&self, revision: Revision, since: Since) -> Answer<'_, bool>;
}
