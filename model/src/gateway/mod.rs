//! The gateway's own API: its kinds, and the answers of its routes that Kubernetes does not have.
//!
//! The server and the client share these types. Each kind's CustomResourceDefinition and the API description are
//! derived from them, so the doc comments of their fields are also what `kubectl explain` prints.

mod access_role;
mod agent;
mod changes;
mod changeset;
mod cluster;
mod cluster_status;
mod definition;
mod delegation;
mod fleet;
mod fork;
mod grant;
mod history;
mod login;
mod moment;
mod object;
mod quota;
mod record;
mod role;
mod token;

pub use self::access_role::{AccessRole, AccessRoleSpec};
pub use self::agent::AgentConfig;
pub use self::changes::{Change, Changes, Gap};
pub use self::changeset::{
    CHANGESET_HEADER, CHANGESET_KEY_HEADER, CHANGESET_MESSAGE_HEADER, Changeset, ChangesetId, ChangesetItem,
    ChangesetLabel, ChangesetResult, ItemOperation, ItemOutcome, ItemResult, MAX_CHANGESET_BYTES,
    MAX_CHANGESET_ITEMS, check_message,
};
pub use self::cluster::{
    ACCOUNT_TOKEN_LIFETIME, AccountName, Cluster, ClusterSpec, Credentials, DriverKind, Endpoint,
    GATEWAY_CONTEXT, OWN_NAMESPACE,
};
pub use self::cluster_status::{ClusterStatus, Condition, Readiness};
pub use self::definition::{definition, schema};
pub use self::delegation::{DelegatedAccount, Delegation, DelegationSpec, Reference};
pub use self::fleet::{
    CLUSTER_ANNOTATION, EVERY_CLUSTER, Fleet, FleetMembers, FleetSpec, Selector, SelectorOperator,
    SelectorRequirement,
};
pub use self::fork::{Fork, ForkRequest, Forked};
pub use self::grant::{Grant, GrantSpec, GrantTarget, Parties, Subject};
pub use self::history::{History, Operation, Version};
pub use self::login::{ConsoleLink, LoginIssuer, LoginOptions};
pub use self::moment::Moment;
pub use self::object::{Column, Metadata, NewMetadata, Object, Spec, check};
pub use self::quota::{Quota, Size};
pub use self::record::Record;
pub use self::role::Role;
pub use self::token::{MAX_TOKEN_SECONDS, Token, TokenSpec, TokenStatus, issuer_in};
use crate::status::Qualified;

/// The API group of the gateway's own kinds.
pub const GROUP: &str = "gateway.bcs.io";
/// The group's only version.
pub const VERSION: &str = "v1";

/// The resource that holds each [`AccessRole`].
pub const ACCESS_ROLES: Qualified = Qualified { group: GROUP, name: "accessroles" };
/// The resource that holds each [`Cluster`].
pub const CLUSTERS: Qualified = Qualified { group: GROUP, name: "clusters" };
/// The resource that holds each [`Delegation`].
pub const DELEGATIONS: Qualified = Qualified { group: GROUP, name: "delegations" };
/// The resource that holds each [`Fleet`].
pub const FLEETS: Qualified = Qualified { group: GROUP, name: "fleets" };
/// The resource that holds each [`Grant`].
pub const GRANTS: Qualified = Qualified { group: GROUP, name: "grants" };
/// The resource that holds each [`Token`].
pub const TOKENS: Qualified = Qualified { group: GROUP, name: "tokens" };
