//! From bindings to roles to what one caller may do.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rule::{Permission, Rule};
use super::{Action, GROUP, Stored};
use crate::user::User;

/// What Kubernetes lets everybody do who has a token.
static COMMON: LazyLock<[Rule; 3]> = LazyLock::new(|| {
    let described =
        "/api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz /version /version/";
    [
        Rule::on_paths("get", described),
        Rule::on_resources("create", "authentication.k8s.io", "selfsubjectreviews"),
        Rule::on_resources(
            "create",
            "authorization.k8s.io",
            "selfsubjectaccessreviews selfsubjectrulesreviews",
        ),
    ]
});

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

#[derive(Deserialize)]
pub(super) struct Role {
    pub rules: Option<Vec<Rule>>,
}

impl Subject {
    /// `home` is the namespace of the binding.
    pub(super) fn includes(&self, user: &User, home: Option<&str>) -> bool {
        match self.kind.as_str() {
            "User" => user.name == self.name,
            "Group" => user.groups.contains(&self.name),
            "ServiceAccount" => user.account.as_ref().is_some_and(|account| {
                account.name == self.name && self.namespace.as_deref().or(home) == Some(&account.namespace)
            }),
            _ => false,
        }
    }
}

impl RoleRef {
    pub(super) fn plural(&self) -> &'static str {
        if self.kind == "Role" { "roles" } else { "clusterroles" }
    }

    /// `None` if the role does not exist. `home` is the namespace of the binding.
    pub(super) fn rules(&self, cluster: &impl Stored, home: Option<&str>) -> Option<Vec<Rule>> {
        let json = cluster.json(GROUP, self.plural(), home.filter(|_| self.kind == "Role"), &self.name)?;
        Some(serde_json::from_slice::<Role>(json).ok()?.rules.unwrap_or_default())
    }
}

/// The rules that apply to a service account in one namespace, or across the cluster.
#[derive(Debug)]
pub struct Rights(Vec<Rule>);

impl Rights {
    /// Follows the ClusterRoleBindings, and the RoleBindings of `namespace`.
    pub fn of(cluster: &impl Stored, user: &User, namespace: Option<&str>) -> Self {
        // Most bindings are for others, and need no parsing: an account's user and groups all start alike.
        let own_name = user.account.as_ref().map_or("", |account| &account.name);
        let mentions = [own_name, "\"system:"].map(Finder::new);
        let mut rules = Vec::new();
        let local = namespace.map(|_| ("rolebindings", namespace));
        for (plural, home) in [("clusterrolebindings", None)].into_iter().chain(local) {
            let bound = (cluster.all_json(GROUP, plural, home).into_iter())
                .filter(|json| mentions.iter().any(|mention| mention.find(json).is_some()))
                .filter_map(|json| serde_json::from_slice::<Binding>(json).ok())
                .filter(|binding| binding.subjects.iter().any(|subject| subject.includes(user, home)));
            rules.extend(bound.filter_map(|binding| binding.role_ref.rules(cluster, home)).flatten());
        }
        Self(rules)
    }

    /// Whether any rule allows it.
    pub fn allow(&self, action: &Action) -> bool {
        match action {
            Action::Path(verb, path) => self.hold(Permission::Path { verb, path }),
            Action::Resource(verb, target) => {
                let part = target.subresource.as_ref().map(|part| format!("{}/{part}", target.plural));
                let resource = part.as_ref().unwrap_or(&target.plural);
                let name = Some(target.name.as_deref().unwrap_or_default());
                self.hold(Permission::Resource { verb, group: &target.group, resource, name })
            }
        }
    }

    /// The status of a SelfSubjectRulesReview.
    pub fn listed(&self) -> Value {
        let (resources, paths): (Vec<_>, Vec<_>) = self.rules().partition(|rule| rule.paths.is_empty());
        json!({"resourceRules": resources, "nonResourceRules": paths, "incomplete": false})
    }

    pub(super) fn hold(&self, permission: Permission) -> bool {
        self.rules().any(|rule| rule.allows(permission))
    }

    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter().chain(&*COMMON)
    }
}
