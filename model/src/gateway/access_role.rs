//! A role that an administrator defines.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{ACCESS_ROLES, Column, Object, Role, Spec};
use crate::field::FieldError;
use crate::rbac::PolicyRule;
use crate::status::Qualified;

/// A stored role.
pub type AccessRole = Object<AccessRoleSpec>;

/// A role for grants to name, beside viewer, editor, developer and admin. Deleting it deletes those grants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AccessRoleSpec {
    /// What the role allows, written as the rules of a ClusterRole are.
    #[schema(max_items = 500)]
    pub rules: Vec<PolicyRule>,
}

impl Spec for AccessRoleSpec {
    const KIND: &'static str = "AccessRole";
    const RESOURCE: Qualified<'static> = ACCESS_ROLES;
    const COLUMNS: &'static [Column] = &[];

    fn validate(&self, name: &str) -> Vec<FieldError> {
        let mut errors = Vec::new();
        if !matches!(Role::from(name.to_owned()), Role::Custom(_)) {
            errors.push(FieldError::forbidden("metadata.name", "a built-in role has this name"));
        }
        for (index, rule) in self.rules.iter().enumerate() {
            errors.extend(rule.validate(&format!("spec.rules[{index}]")));
        }
        errors
    }
}

/// The rules as JSON, for the audit log.
impl Display for AccessRoleSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rules {}", json!(self.rules))
    }
}
