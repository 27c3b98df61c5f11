//! Service accounts, and the Roles and bindings that say what they may do.
//!
//! Every decision is made on the stored objects themselves, so there is no index that could trail them.

mod account;
mod action;
mod aggregation;
mod defaults;
mod escalation;
mod regained;
mod rights;
mod rule;
mod token;

pub use self::account::{Account, Bound};
pub use self::action::Action;
pub use self::aggregation::aggregated_rules;
pub use self::defaults::{DEFAULT_ROLES, default_roles};
pub use self::escalation::check_write;
pub use self::regained::regaining_rights;
pub use self::rights::Rights;
pub use self::token::TokenRequest;

/// The API group of Roles and bindings.
pub const GROUP: &str = "rbac.authorization.k8s.io";

/// A cluster's objects at one revision, as JSON text.
pub trait Stored {
    /// One object.
    fn json(&self, group: &str, plural: &str, namespace: Option<&str>, name: &str) -> Option<&[u8]>;
    /// A kind's objects in one namespace, or in all.
    fn all_json(&self, group: &str, plural: &str, namespace: Option<&str>) -> Vec<&[u8]>;
}
