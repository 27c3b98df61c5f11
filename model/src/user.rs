//! Who is calling.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// An authenticated caller.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    /// The name that grants, audit records and history use.
    pub name: String,
    /// The groups that the caller's credential vouches for.
    pub groups: Vec<String>,
    /// Set for a service account, whose rights come from its cluster's RBAC and from no grant.
    pub account: Option<Account>,
    /// The id of the one cluster that a person's token is valid for, if it is not valid for all.
    pub only_cluster: Option<String>,
    /// Set for the other callers of a test control plane, whose rights also come from RBAC.
    pub is_of_test_cluster: bool,
    /// The administrator who is acting as this user, with `kubectl --as`.
    pub impersonated_by: Option<Box<User>>,
}

/// The members of this group may do anything, whatever a cluster's roles say. The gateway issues no token for it.
pub const MASTERS: &str = "system:masters";
/// The group of everybody who has a credential.
pub const AUTHENTICATED: &str = "system:authenticated";
/// The name under which a cluster makes its own writes.
pub const API_SERVER: &str = "system:apiserver";
/// The name of a caller without a credential.
pub const ANONYMOUS: &str = "system:anonymous";
/// That caller's group.
pub const UNAUTHENTICATED: &str = "system:unauthenticated";

impl User {
    /// A service account as RBAC sees it, with the groups that Kubernetes gives it.
    pub fn service_account(namespace: &str, name: &str) -> Self {
        let groups = vec![
            "system:serviceaccounts".into(),
            format!("system:serviceaccounts:{namespace}"),
            AUTHENTICATED.into(),
        ];
        Self { name: format!("system:serviceaccount:{namespace}:{name}"), groups, ..Self::default() }
    }

    /// The namespace and the name of the service account that the user's name stands for, if it stands for one.
    pub fn as_service_account(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix("system:serviceaccount:")?.split_once(':')
    }

    /// The user as reviews describe them.
    pub fn info(&self) -> Value {
        let mut info = json!({"username": self.name, "groups": self.groups});
        if let Some(account) = &self.account {
            info["uid"] = account.uid.as_str().into();
        }
        info
    }

    /// Whether the user is in this group.
    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    /// Whether the user's rights come from a cluster's RBAC, and from no grant.
    pub fn is_judged_by_rbac(&self) -> bool {
        self.account.is_some()
            || self.is_of_test_cluster
            || (self.impersonated_by.is_some() && self.name.starts_with("system:"))
    }

    /// The user whose credential the request came with.
    pub fn authenticated(&self) -> &Self {
        self.impersonated_by.as_deref().unwrap_or(self)
    }

    /// Whom the history names for this user's writes.
    pub fn author(&self) -> Cow<'_, str> {
        match &self.impersonated_by {
            Some(administrator) => format!("{} as {}", administrator.name, self.name).into(),
            None => self.name.as_str().into(),
        }
    }

    /// Whether the caller's credential is valid in one cluster alone.
    pub fn belongs_to_one_cluster(&self) -> bool {
        self.is_judged_by_rbac() || self.only_cluster.is_some()
    }

    /// Tells callers apart: service accounts of one name in many clusters are many callers.
    pub fn identity(&self) -> (&str, Option<&str>) {
        (&self.authenticated().name, self.account.as_ref().map(|account| account.cluster.as_str()))
    }
}

/// One service account of one cluster. One that is created later under the same name has another uid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    /// The uid of its cluster.
    pub cluster: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name there.
    pub name: String,
    /// The uid of its ServiceAccount.
    pub uid: String,
    /// The Pod, Secret or Node that the token also ends with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<Bound>,
}

/// A further object that the token ends with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Bound {
    /// `pods`, `secrets` or `nodes`.
    pub plural: String,
    /// Its name, in the account's namespace unless it is a Node.
    pub name: String,
    /// A later object of that name has another uid, and does not count.
    pub uid: String,
}

impl Account {
    /// The name under which it calls.
    pub fn user_name(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }

    /// The caller that it is, in the groups that Kubernetes gives it.
    pub fn into_user(self) -> User {
        let user = User::service_account(&self.namespace, &self.name);
        User { account: Some(self), ..user }
    }
}
