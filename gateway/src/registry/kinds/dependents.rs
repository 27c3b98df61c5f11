//! What is deleted in the same commit as a cluster, a fleet or a token.

use bcs_mesos::Dependents;
use bcs_model::json::ValueExt;
use bcs_model::status::Qualified;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{CLUSTERS, DELEGATIONS, FLEETS, GRANTS, TOKENS, Token};

pub(in crate::registry) fn of(kind: Qualified) -> &'static [Dependents] {
    match kind {
        CLUSTERS => &[
            Dependents { plural: GRANTS.name, goes_with: names_cluster },
            Dependents { plural: DELEGATIONS.name, goes_with: ends_with_cluster },
        ],
        FLEETS => &[Dependents { plural: GRANTS.name, goes_with: names_fleet }],
        TOKENS => &[Dependents { plural: DELEGATIONS.name, goes_with: ends_with_token }],
        _ => &[],
    }
}

fn names_cluster(grant: &Value, cluster: &Value) -> bool {
    grant.str_at(&["spec", "cluster"]).eq_ignore_ascii_case(cluster.name())
}

fn names_fleet(grant: &Value, fleet: &Value) -> bool {
    grant.str_at(&["spec", "fleet"]) == fleet.name()
}

fn ends_with_cluster(delegation: &Value, cluster: &Value) -> bool {
    is_revocable(delegation) && delegation.str_at(&["spec", "cluster", "uid"]) == cluster.uid()
}

/// Deleting an expired token revokes nothing: the gateway does that by itself, and operators must go on running.
fn ends_with_token(delegation: &Value, token: &Value) -> bool {
    is_revocable(delegation)
        && delegation.str_at(&["spec", "token", "uid"]) == token.uid()
        && Token::deserialize(token).is_ok_and(|token| token.expires() > Timestamp::now())
}

/// A Kubernetes cluster's tokens stay valid whatever happens here, so their record stays too.
fn is_revocable(delegation: &Value) -> bool {
    delegation.str_at(&["spec", "driver"]) == "mesos"
}
