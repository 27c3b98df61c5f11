//! Declares the gateway's own kinds to the driver that stores them.
//!
//! Their types, schemas and checks are in `bcs_model::gateway`. This adds what the model cannot know: whether a
//! cluster's settings can be used, and what is deleted in the same commit as an object.

use std::sync::Arc;

use bcs_kubernetes::{ApiServer, SettingsError};
use bcs_mesos::{Dependents, FixedKind};
use bcs_model::field::{FieldError, Problem};
use bcs_model::gateway::{
    self, ACCESS_ROLES, AccessRoleSpec, CLUSTERS, ClusterSpec, DELEGATIONS, DelegationSpec, Endpoint, FLEETS,
    FleetSpec, GRANTS, GrantSpec, Spec, TOKENS, Token, TokenSpec,
};
use bcs_model::json::ValueExt;
use bcs_model::status::Qualified;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Monitor;

pub(super) fn all(monitor: Arc<Monitor>) -> Vec<FixedKind> {
    let clusters = FixedKind {
        write_only: Some(&["spec", "credentials"]),
        check: check_cluster,
        check_omission: check_cluster_without_credentials,
        complete: Some(Box::new(move |cluster| monitor.complete(cluster))),
        ..kind::<ClusterSpec>()
    };
    vec![
        kind::<AccessRoleSpec>(),
        clusters,
        kind::<DelegationSpec>(),
        kind::<FleetSpec>(),
        kind::<GrantSpec>(),
        kind::<TokenSpec>(),
    ]
}

fn kind<S: Spec>() -> FixedKind {
    FixedKind {
        definition: gateway::definition::<S>(),
        write_only: None,
        check: gateway::check::<S>,
        check_omission: |_, _| Vec::new(),
        dependents: dependents_of(S::RESOURCE),
        complete: None,
    }
}

/// Also refuses an address or credentials that the driver could never use. No error shows a credential.
fn check_cluster(new: &Value, old: Option<&Value>) -> Vec<FieldError> {
    let mut errors = gateway::check::<ClusterSpec>(new, old);
    if let Ok(spec) = ClusterSpec::deserialize(&new["spec"])
        && let Some(endpoint) = spec.endpoint()
        && !endpoint.agent
        && let Err(error) =
            ApiServer::new(new.name(), endpoint, &spec.credentials.clone().unwrap_or_default(), None)
    {
        errors.push(FieldError::new(Problem::Invalid, field_at_fault(&error), error.to_string()));
    }
    errors
}

fn field_at_fault(error: &SettingsError) -> &'static str {
    match error {
        SettingsError::Server => "spec.kubernetes.server",
        SettingsError::Authority(_) => "spec.kubernetes.certificateAuthorityData",
        SettingsError::ServerName => "spec.kubernetes.tlsServerName",
        SettingsError::Token => "spec.credentials.token",
        SettingsError::ClientCertificate(_) => "spec.credentials",
        SettingsError::Proxy(_) | SettingsError::LoginInProxyUrl | SettingsError::LoginWithoutProxy => {
            "spec.kubernetes.proxyURL"
        }
    }
}

/// The stored credentials were given for one server, and must not be sent to another that a later write names.
fn check_cluster_without_credentials(new: &Value, old: &Value) -> Vec<FieldError> {
    let server =
        |cluster: &Value| Some(Endpoint::deserialize(&cluster["spec"]["kubernetes"]).ok()?.server_identity());
    if let Some(new_server) = server(new)
        && let Some(old_server) = server(old)
        && new_server != old_server
    {
        return vec![FieldError::required(
            "spec.credentials",
            "the stored credentials are not sent to another server, by another proxy or under another authority: \
             give credentials in the same write, or `credentials: {}` for none",
        )];
    }
    Vec::new()
}

/// What is deleted in the same commit as an object of this kind.
pub(super) fn dependents_of(kind: Qualified) -> &'static [Dependents] {
    match kind {
        CLUSTERS => &[
            Dependents { plural: GRANTS.name, goes_with: names_cluster },
            Dependents { plural: TOKENS.name, goes_with: names_cluster },
            Dependents { plural: DELEGATIONS.name, goes_with: delegation_ends_with_cluster },
        ],
        ACCESS_ROLES => &[Dependents { plural: GRANTS.name, goes_with: grant_names_role }],
        FLEETS => &[Dependents { plural: GRANTS.name, goes_with: grant_names_fleet }],
        TOKENS => &[Dependents { plural: DELEGATIONS.name, goes_with: delegation_ends_with_token }],
        _ => &[],
    }
}

// These three read one field and not the whole spec. A grant that this version cannot read must go too, or a later
// version would apply it to the next cluster, fleet or role of that name.
fn names_cluster(grant_or_token: &Value, cluster: &Value) -> bool {
    grant_or_token.str_at(&["spec", "cluster"]).eq_ignore_ascii_case(cluster.name())
}

fn grant_names_fleet(grant: &Value, fleet: &Value) -> bool {
    grant.str_at(&["spec", "fleet"]) == fleet.name()
}

fn grant_names_role(grant: &Value, role: &Value) -> bool {
    grant.str_at(&["spec", "role"]) == role.name()
}

fn delegation_ends_with_cluster(delegation: &Value, cluster: &Value) -> bool {
    revocable(delegation).is_some_and(|spec| spec.cluster.uid.to_string() == cluster.uid())
}

/// Deleting an expired token revokes nothing: the gateway does that by itself, and operators must go on running.
fn delegation_ends_with_token(delegation: &Value, token: &Value) -> bool {
    let Some(asked_with) = revocable(delegation).and_then(|spec| spec.token) else { return false };
    asked_with.uid.to_string() == token.uid()
        && Token::deserialize(token).is_ok_and(|token| token.expires() > Timestamp::now())
}

/// A delegation's spec, if deleting it ends its tokens. Any other delegation stays, as a record of tokens that work.
fn revocable(delegation: &Value) -> Option<DelegationSpec> {
    DelegationSpec::deserialize(&delegation["spec"]).ok().filter(DelegationSpec::is_revocable)
}
