//! What a service account's write needs beyond its verb, which shows only once the object is known.

use serde::Deserialize;
use serde_json::Value;

use super::rights::{Role, RoleRef};
use super::rule::Rule;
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
    let creates_in_place = old.is_none() && target.name.is_some();
    let confers = target.group == GROUP && !old.is_some_and(|old| differ_only_in_ties(object, old));
    if !creates_in_place && !confers {
        return Ok(());
    }
    let rights = Rights::of(cluster, user, Action::namespace_of(target));
    let writer = Writer { rights, user, target, object };
    if creates_in_place && !writer.may("create", target.clone()) {
        return Err(writer.refusal("may not create it, and it does not exist"));
    }
    match target.plural.as_str() {
        "roles" | "clusterroles" if confers => writer.check_role(old),
        "rolebindings" | "clusterrolebindings" if confers => writer.check_binding(cluster),
        _ => Ok(()),
    }
}

/// A garbage collector has to change these on any role or binding.
fn differ_only_in_ties(object: &Value, old: &Value) -> bool {
    let [object, old] = [object, old].map(|version| {
        let mut version = version.clone();
        for field in ["ownerReferences", "finalizers", "managedFields"] {
            version.remove_at(&["metadata", field]);
        }
        version
    });
    object == old
}

struct Writer<'a> {
    rights: Rights,
    user: &'a User,
    target: &'a Target,
    object: &'a Value,
}

impl Writer<'_> {
    fn check_role(&self, old: Option<&Value>) -> Result<(), Status> {
        if self.may("escalate", self.target.clone()) {
            return Ok(());
        }
        // Aggregation can gather any rule at all.
        let aggregates =
            |role: &Value| !role.items_at(&["aggregationRule", "clusterRoleSelectors"]).is_empty();
        if aggregates(self.object) || old.is_some_and(aggregates) {
            return self.check_held(&Rule::everything());
        }
        self.check_held(&Role::deserialize(self.object).map_err(unreadable)?.rules.unwrap_or_default())
    }

    fn check_binding(&self, cluster: &impl Stored) -> Result<(), Status> {
        let role = RoleRef::deserialize(&self.object["roleRef"]).map_err(unreadable)?;
        let bound =
            Target { plural: role.plural().into(), name: Some(role.name.clone()), ..self.target.clone() };
        if self.may("bind", bound.clone()) {
            return Ok(());
        }
        let rules = role.rules(cluster, self.target.namespace.as_deref());
        self.check_held(&rules.ok_or_else(|| Status::not_found(bound.qualified(), &role.name))?)
    }

    fn check_held(&self, rules: &[Rule]) -> Result<(), Status> {
        let mut permissions = rules.iter().flat_map(Rule::permissions);
        let lacking = permissions.by_ref().take(MAX_PERMISSIONS).find(|wanted| !self.rights.hold(*wanted));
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

    fn may(&self, verb: &str, target: Target) -> bool {
        self.rights.allow(&Action::Resource(verb, target))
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
