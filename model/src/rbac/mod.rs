//! Roles as lists of rules, and the decision whether they allow an action. Also service accounts and their tokens.
//!
//! [`Rights`] holds the rules of one caller, whether they come from a grant or from a RoleBinding. A service account's
//! are read from the stored objects themselves, so there is no index that could be out of date.

mod account;
mod action;
mod aggregation;
mod binding;
mod defaults;
mod escalation;
mod policy_rule;
mod regained;
mod review;
mod rights;
mod rule;
mod token;

use std::fmt::Debug;

pub use self::action::{Action, ResourceAction};
pub use self::aggregation::aggregated_rules;
pub use self::defaults::{DefaultObject, defaults};
pub use self::escalation::{MustBeCustom, Writer, check_write};
pub use self::policy_rule::PolicyRule;
pub use self::regained::regaining_rights;
pub use self::review::{review_access, review_kind};
pub use self::rights::{Rights, RulesStatus};
pub use self::rule::{Kinds, KindsRule, Rule, Verdict};
pub use self::token::TokenRequest;
use crate::user::User;
pub use crate::user::{Account, Bound};

/// The API group of Roles and bindings.
pub const GROUP: &str = "rbac.authorization.k8s.io";

/// Decides what users may do in one cluster, for the admission steps that need to know.
pub trait Authoriser: Debug + Sync {
    /// Whether the user may do this.
    fn allows(&self, user: &User, action: &Action) -> bool;
}

/// A cluster's objects at one revision, as JSON text.
pub trait Stored {
    /// One object.
    fn json(&self, group: &str, plural: &str, namespace: Option<&str>, name: &str) -> Option<&[u8]>;
    /// A kind's objects in one namespace, or in all.
    fn all_json(&self, group: &str, plural: &str, namespace: Option<&str>) -> Vec<&[u8]>;
}
