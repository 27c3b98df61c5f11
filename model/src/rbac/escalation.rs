//! What a write needs beyond its verb, which shows only once the object is known.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::binding::{Role, RoleRef};
use super::policy_rule::{Permission, PolicyRule};
use super::{Action, GROUP, Rights, Stored, Verdict};
use crate::json::ValueExt;
use crate::request::Target;
use crate::status::Status;
use crate::user::User;

/// A rule allows every combination of its lists, so a small body can name billions.
const MAX_PERMISSIONS: usize = 50_000;

/// The resources, each by its API group and plural, on which a writer holds the rights only if they are custom ones.
pub type MustBeCustom = BTreeSet<(String, String)>;

/// Refuses a service account's update or apply that would create an object without the right to `create`, and its
/// role or binding that would pass on more than it holds.
pub fn check_write(
    cluster: &impl Stored,
    user: &User,
    target: &Target,
    object: &Value,
    old: Option<&Value>,
) -> Result<(), Status> {
    let creates_by_update = old.is_none() && target.name.is_some();
    if !creates_by_update && target.group != GROUP {
        return Ok(());
    }
    let rights = Rights::bound_to(cluster, user, Action::on("create", target).binding_namespace());
    let writer = Writer { rights: &rights, user, target, object };
    if creates_by_update && !writer.may("create", target) {
        return Err(writer.refusal("may not create it, and it does not exist"));
    }
    // Kubernetes' own rules do not depend on whether a resource is a custom one.
    writer.check_passed_on(cluster, old).map(drop)
}

/// A garbage collector has to change these fields on any role or binding, and doing so passes on no rights.
fn differ_only_in_bookkeeping(object: &Value, old: &Value) -> bool {
    let without_bookkeeping = |version: &Value| {
        let mut version = version.clone();
        for field in ["ownerReferences", "finalizers", "managedFields"] {
            version.remove_at(&["metadata", field]);
        }
        version
    };
    without_bookkeeping(object) == without_bookkeeping(old)
}

/// Somebody who is about to store an object.
pub struct Writer<'a> {
    /// What they hold where the object is.
    pub rights: &'a Rights,
    /// Who they are.
    pub user: &'a User,
    /// What their request names.
    pub target: &'a Target,
    /// The object as it would be stored.
    pub object: &'a Value,
}

impl Writer<'_> {
    /// Refuses a role or a binding that would pass on more than the writer holds. `cluster` needs to have only the
    /// role that a binding names.
    pub fn check_passed_on(
        &self,
        cluster: &impl Stored,
        old: Option<&Value>,
    ) -> Result<MustBeCustom, Status> {
        if self.target.group != GROUP || old.is_some_and(|old| differ_only_in_bookkeeping(self.object, old)) {
            return Ok(MustBeCustom::new());
        }
        let rules = match self.target.plural.as_str() {
            "roles" | "clusterroles" => self.rules_of_role(old)?,
            "rolebindings" | "clusterrolebindings" => self.rules_of_binding(cluster)?,
            _ => Vec::new(),
        };
        self.check_held(&rules)
    }

    /// The rules that the writer of a role must hold.
    fn rules_of_role(&self, old: Option<&Value>) -> Result<Vec<PolicyRule>, Status> {
        if self.may("escalate", self.target) {
            return Ok(Vec::new());
        }
        // Aggregation can gather any rule at all.
        let aggregates =
            |role: &Value| !role.items_at(&["aggregationRule", "clusterRoleSelectors"]).is_empty();
        if aggregates(self.object) || old.is_some_and(aggregates) {
            return Ok(PolicyRule::everything());
        }
        Ok(Role::deserialize(self.object).map_err(unreadable)?.rules.unwrap_or_default())
    }

    /// The rules that the writer of a binding must hold.
    fn rules_of_binding(&self, cluster: &impl Stored) -> Result<Vec<PolicyRule>, Status> {
        let role = RoleRef::deserialize(&self.object["roleRef"]).map_err(unreadable)?;
        let bound =
            Target { plural: role.plural().into(), name: Some(role.name.clone()), ..self.target.clone() };
        if self.may("bind", &bound) {
            return Ok(Vec::new());
        }
        let rules = role.rules(cluster, self.target.namespace.as_deref());
        rules.ok_or_else(|| Status::not_found(bound.qualified(), &role.name))
    }

    fn check_held(&self, rules: &[PolicyRule]) -> Result<MustBeCustom, Status> {
        let mut must_be_custom = MustBeCustom::new();
        for (count, wanted) in rules.iter().flat_map(PolicyRule::permissions).enumerate() {
            if count == MAX_PERMISSIONS {
                return Err(self.refusal(&format!(
                    "needs the verb escalate or bind to grant more than {MAX_PERMISSIONS} permissions at once"
                )));
            }
            match (self.rights.may_grant(wanted), wanted) {
                (Verdict::Allowed, _) => {}
                // Every custom resource has a dot in its API group.
                (Verdict::AllowedIfCustom, Permission::Resource { group, resource, .. })
                    if group.contains('.') =>
                {
                    let plural = resource.split('/').next().unwrap_or_default();
                    must_be_custom.insert((group.into(), plural.into()));
                }
                _ => return Err(self.not_held(wanted)),
            }
        }
        Ok(must_be_custom)
    }

    /// The refusal of a role or a binding that passes on this.
    pub fn not_held(&self, example: impl std::fmt::Display) -> Status {
        self.refusal(&format!(
            "is attempting to grant RBAC permissions not currently held, such as {example}"
        ))
    }

    fn may(&self, verb: &str, target: &Target) -> bool {
        self.rights.allows(&Action::on(verb, target))
    }

    fn refusal(&self, why: &str) -> Status {
        Status::forbidden(
            self.target.qualified(),
            self.object.name(),
            format!("user {:?} {why}", self.user.name),
        )
    }
}

fn unreadable(error: serde_json::Error) -> Status {
    Status::bad_request(format!("the rules or the role that the object names cannot be read: {error}"))
}
