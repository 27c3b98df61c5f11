//! Who is calling.

use crate::rbac::Account;

/// An authenticated caller.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    /// The name that grants, audit records and history use.
    pub name: String,
    /// The groups that the caller's credential vouches for.
    pub groups: Vec<String>,
    /// Set for a service account, whose rights come from its cluster's RBAC and from no grant.
    pub account: Option<Account>,
}

impl User {
    /// Tells callers apart: service accounts of one name in many clusters are many callers.
    pub fn identity(&self) -> (&str, Option<&str>) {
        (&self.name, self.account.as_ref().map(|account| account.cluster.as_str()))
    }
}
