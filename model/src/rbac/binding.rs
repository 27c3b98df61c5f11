//! From a cluster's stored bindings to the rules of the roles that they name.

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::Value;

use super::policy_rule::PolicyRule;
use super::{GROUP, Stored};
use crate::user::User;

/// A RoleBinding or a ClusterRoleBinding.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Binding {
    pub role_ref: RoleRef,
    #[serde(default)]
    pub subjects: Vec<Subject>,
}

#[derive(Deserialize)]
pub(super) struct Subject {
    kind: String,
    name: String,
    namespace: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct RoleRef {
    kind: String,
    pub name: String,
}

/// A Role or a ClusterRole.
#[derive(Deserialize)]
pub(super) struct Role {
    pub rules: Option<Vec<PolicyRule>>,
}

impl Subject {
    /// A ServiceAccount subject without a namespace is in the namespace of its binding.
    pub(super) fn includes(&self, user: &User, binding_namespace: Option<&str>) -> bool {
        match self.kind.as_str() {
            "User" => user.name == self.name,
            "Group" => user.groups.contains(&self.name),
            "ServiceAccount" => {
                let namespace = self.namespace.as_deref().or(binding_namespace).unwrap_or_default();
                user.as_service_account() == Some((namespace, &self.name))
            }
            _ => false,
        }
    }
}

impl RoleRef {
    pub(super) fn plural(&self) -> &'static str {
        if self.kind == "Role" { "roles" } else { "clusterroles" }
    }

    /// The rules of the role, or `None` if it does not exist.
    pub(super) fn rules(
        &self,
        cluster: &impl Stored,
        binding_namespace: Option<&str>,
    ) -> Option<Vec<PolicyRule>> {
        let namespace = if self.kind == "Role" { binding_namespace } else { None };
        let json = cluster.json(GROUP, self.plural(), namespace, &self.name)?;
        Some(serde_json::from_slice::<Role>(json).ok()?.rules.unwrap_or_default())
    }
}

/// The rules that the ClusterRoleBindings, and the RoleBindings of `namespace`, give a user.
pub(super) fn bound_rules(cluster: &impl Stored, user: &User, namespace: Option<&str>) -> Vec<PolicyRule> {
    // Most bindings are for others and need no parsing. One that is for this user holds one of these strings.
    let account = user.as_service_account().map(|(_, name)| name);
    let names = user.groups.iter().map(String::as_str).chain([user.name.as_str()]).chain(account);
    let spellings: Vec<String> = names.map(|name| Value::from(name).to_string()).collect();
    let finders: Vec<_> = spellings.iter().map(Finder::new).collect();

    let mut collections = vec![("clusterrolebindings", None)];
    if namespace.is_some() {
        collections.push(("rolebindings", namespace));
    }
    let mut rules = Vec::new();
    for (plural, binding_namespace) in collections {
        for json in cluster.all_json(GROUP, plural, binding_namespace) {
            if finders.iter().all(|finder| finder.find(json).is_none()) {
                continue;
            }
            let Ok(binding) = serde_json::from_slice::<Binding>(json) else { continue };
            if binding.subjects.iter().any(|subject| subject.includes(user, binding_namespace)) {
                rules.extend(binding.role_ref.rules(cluster, binding_namespace).unwrap_or_default());
            }
        }
    }
    rules
}
