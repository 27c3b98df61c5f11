//! A user's bearer token.

use std::fmt::{self, Display};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::object::{check_name, check_names, subject_name};
use super::{Column, Object, Spec, TOKENS};
use crate::field::FieldError;
use crate::names;
use crate::status::Qualified;

/// The longest lifetime of a token, which is 3650 days.
pub const MAX_TOKEN_SECONDS: i64 = 315_360_000;

/// The record of a token, which works only while this exists. It does not hold the token itself.
pub type Token = Object<TokenSpec>;

/// A bearer token. The answer to its creation holds the token itself in status.token; it is not stored and not
/// shown again. Deleting the object revokes it, with the tokens of Mesos-style clusters' service accounts that were
/// asked for with it. Its spec cannot change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenSpec {
    /// Whose token it is. Kubernetes' names, which start with system:, and the names of OIDC issuers are refused.
    pub user: String,
    /// The user's groups. Members of bcs:admins administer the gateway and every cluster.
    #[serde(default)]
    #[schema(max_items = 64)]
    pub groups: Vec<String>,
    /// Makes the token valid for this cluster alone, which it then also reaches without the path prefix. The token is
    /// deleted with the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Makes the token an enrolment, with which an agent serves that cluster and can do nothing else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub agent: bool,
    /// How long after its creation the token works.
    #[schema(required = false, default = 86400, minimum = 1, maximum = 315360000)]
    pub expiration_seconds: i64,
}

/// The status of a new Token. Only the answer to its creation has one.
// There is no `Debug`, so that the token cannot reach a log.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenStatus {
    /// The bearer token.
    pub token: String,
    /// When it stops working.
    pub expiration_timestamp: Timestamp,
}

impl Spec for TokenSpec {
    const KIND: &'static str = "Token";
    const RESOURCE: Qualified<'static> = TOKENS;
    const COLUMNS: &'static [Column] = &[
        Column::string("User", ".spec.user"),
        Column::string("Groups", ".spec.groups"),
        Column { json_type: "integer", ..Column::string("Seconds", ".spec.expirationSeconds") },
        Column::string("Cluster", ".spec.cluster"),
    ];
    const IMMUTABLE: Option<&'static [&'static str]> = Some(&["spec"]);

    fn validate(&self, _name: &str) -> Vec<FieldError> {
        let mut errors = check_name("user", &self.user, unreserved_subject_name);
        errors.extend(check_names("groups", &self.groups, unreserved_subject_name));
        if let Some(cluster) = &self.cluster {
            errors
                .extend(check_name("cluster", cluster, |id| names::dns_subdomain(&id.to_ascii_lowercase())));
        } else if self.agent {
            errors.push(FieldError::required("spec.cluster", "an agent is enrolled for one cluster"));
        }
        if self.agent && !self.groups.is_empty() {
            errors.push(FieldError::forbidden("spec.groups", "an enrolment gives no rights"));
        }
        errors
    }
}

/// On a cluster where the gateway impersonates its callers, a token for `system:masters` could do anything.
fn unreserved_subject_name(name: &str) -> Vec<String> {
    let reserved = if name.starts_with("system:") { Some("system") } else { issuer_in(name) };
    match reserved {
        Some(prefix) => {
            vec![format!("the gateway issues no token for a name that starts with \"{prefix}:\"")]
        }
        None => subject_name(name),
    }
}

/// The OpenID Connect issuer that a user's or a group's name belongs to: `oidc` or `oidc-NAME`, before a colon.
///
/// An issuer's name has no colon, so no claim of one issuer can spell a name of another.
pub fn issuer_in(name: &str) -> Option<&str> {
    let (prefix, _) = name.split_once(':')?;
    if prefix == "oidc" || prefix.starts_with("oidc-") { Some(prefix) } else { None }
}

impl Token {
    /// When the token stops working.
    pub fn expires(&self) -> Timestamp {
        let created = self.metadata.creation_timestamp;
        created.checked_add(SignedDuration::from_secs(self.spec.expiration_seconds)).unwrap_or(created)
    }
}

/// Such as `of user "ann" in the groups ["ops"]`, for the audit log and for reports.
impl Display for TokenSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "of user {:?}", self.user)?;
        if !self.groups.is_empty() {
            write!(f, " in the groups {}", json!(self.groups))?;
        }
        if let Some(cluster) = &self.cluster {
            write!(f, " for {}cluster {cluster}", if self.agent { "the agents of " } else { "" })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The derive takes only a literal, so the number is written twice.
    #[test]
    fn the_schema_has_the_same_longest_lifetime() {
        let schema = crate::gateway::schema::<TokenSpec>();
        let seconds = &schema["properties"]["spec"]["properties"]["expirationSeconds"];
        assert_eq!(seconds["maximum"], MAX_TOKEN_SECONDS);
    }
}
