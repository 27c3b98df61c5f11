//! What a service account's write needs beyond its verb, which shows only once the object is known.

use serde::Deserialize;
use serde_json::Value;

use super::binding::{Role, RoleRef};
use super::policy_rule::PolicyRule;
use super::{Action, GROUP, Rights, Stored};
use crate::json::ValueExt;
use crate::request::Target;
use crate::status::Status;
use crate::user::User;

/// A rule allows every combination of its lists, so a small body can name billions.
const MAX_PERMISSIONS: usize = 50_000;

/// Refuses an update or apply that would create an object without the right to `create`, and a role or
/// binding that would pass on more than its writer holds.
pub fn check_write(
    cluster: &impl Stored,
    user: &User,
    target: &Target,
    object: &Value,
    old: Option<&Value>,
) -> Result<(), Status> {
    let creates_by_update = old.is_none() && target.name.is_some();
    let passes_on_rights =
        target.group == GROUP && !old.is_some_and(|old| differ_only_in_bookkeeping(object, old));
    if !creates_by_update && !passes_on_rights {
        return Ok(());
    }
    let rights = Rights::bound_to(cluster, user, Action::on("create", target).binding_namespace());
    let writer = Writer { rights, user, target, object };
    if creates_by_update && !writer.may("create", target) {
        return Err(writer.refusal("may not create it, and it does not exist"));
    }
    match target.plural.as_str() {
        "roles" | "clusterroles" if passes_on_rights => writer.check_role(old),
        "rolebindings" | "clusterrolebindings" if passes_on_rights => writer.check_binding(cluster),
        _ => Ok(()),
    }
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

struct Writer<'a> {
    rights: Rights,
    user: &'a User,
    target: &'a Target,
    object: &'a Value,
}

impl Writer<'_> {
    fn check_role(&self, old: Option<&Value>) -> Result<(), Status> {
        if self.may("escalate", self.target) {
            return Ok(());
        }
        // Aggregation can gather any rule at all.
        let aggregates =
            |role: &Value| !role.items_at(&["aggregationRule", "clusterRoleSelectors"]).is_empty();
        if aggregates(self.object) || old.is_some_and(aggregates) {
            return self.check_held(&PolicyRule::everything());
        }
        self.check_held(&Role::deserialize(self.object).map_err(unreadable)?.rules.unwrap_or_default())
    }

    fn check_binding(&self, cluster: &impl Stored) -> Result<(), Status> {
        let role = RoleRef::deserialize(&self.object["roleRef"]).map_err(unreadable)?;
        let bound =
            Target { plural: role.plural().into(), name: Some(role.name.clone()), ..self.target.clone() };
        if self.may("bind", &bound) {
            return Ok(());
        }
        let rules = role.rules(cluster, self.target.namespace.as_deref());
        self.check_held(&rules.ok_or_else(|| Status::not_found(bound.qualified(), &role.name))?)
    }

    fn check_held(&self, rules: &[PolicyRule]) -> Result<(), Status> {
        let mut permissions = rules.iter().flat_map(PolicyRule::permissions);
        let lacking =
            permissions.by_ref().take(MAX_PERMISSIONS).find(|wanted| !self.rights.may_grant(*wanted));
        match (lacking, permissions.next()) {
            (None, None) => Ok(()),
            (Some(lacking), _) => Err(self.refusal(&format!(
                "is attempting to grant RBAC permissions not currently held, such as {lacking}"
            ))),
            (None, Some(_)) => Err(self.refusal(&format!(
                "needs the verb escalate or bind to grant more than {MAX_PERMISSIONS} permissions at once"
            ))),
        }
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
