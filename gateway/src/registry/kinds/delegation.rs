//! Who asked for which service accounts' tokens.

use bcs_model::rbac::Bound;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{DriverKind, Metadata};

/// With this, one user has a record of bounded size for each of their tokens and clusters.
const MAX_ACCOUNTS: usize = 200;

/// One of the gateway's own objects, and not a later one of the same name.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub(crate) name: String,
    pub(crate) uid: Uuid,
}

impl From<&Metadata> for Reference {
    fn from(metadata: &Metadata) -> Self {
        Self { name: metadata.name.clone(), uid: metadata.uid }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DelegationSpec {
    pub(crate) user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) token: Option<Reference>,
    pub(crate) cluster: Reference,
    pub(crate) driver: DriverKind,
    pub(crate) until: Timestamp,
    #[serde(default)]
    pub(crate) accounts: Vec<DelegatedAccount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unlisted_until: Option<Timestamp>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DelegatedAccount {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// Empty if a Kubernetes cluster's token does not say.
    pub(crate) uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bound_to: Option<Bound>,
    pub(crate) until: Timestamp,
}

impl DelegatedAccount {
    fn covers(&self, other: &Self) -> bool {
        self.namespace == other.namespace
            && self.name == other.name
            && self.uid == other.uid
            && self.bound_to == other.bound_to
            && self.until >= other.until
    }
}

impl DelegationSpec {
    pub(crate) fn covers(&self, account: &DelegatedAccount) -> bool {
        self.accounts.iter().any(|listed| listed.covers(account))
    }

    pub(crate) fn add(&mut self, account: DelegatedAccount, now: Timestamp) {
        self.until = self.until.max(account.until);
        self.accounts.retain(|listed| listed.until > now && !account.covers(listed));
        self.accounts.push(account);
        self.accounts.sort_by_key(|listed| std::cmp::Reverse(listed.until));
        if let Some(first_unlisted) = self.accounts.get(MAX_ACCOUNTS) {
            self.unlisted_until = self.unlisted_until.max(Some(first_unlisted.until));
            self.accounts.truncate(MAX_ACCOUNTS);
        }
    }
}
