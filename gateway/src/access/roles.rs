//! The roles that are built into the gateway, each as a list of rules.
//!
//! They are allow-lists, because the gateway's credential on a cluster may be able to do anything. Whatever no
//! rule of `viewer` or `editor` names needs `admin`.

use std::sync::LazyLock;

use bcs_model::gateway::{CLUSTERS, Role};
use bcs_model::rbac::{Action, Kinds, KindsRule, PolicyRule, Rights, Rule, Verdict};

const READ: &[&str] = &["get", "list", "watch"];
const READ_AND_WRITE: &[&str] =
    &["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

/// The built-in resources that an editor may write, by API group and plural.
const EDITABLE: &[(&str, &str)] = &[
    ("", "configmaps"),
    ("", "services"),
    ("", "events"),
    ("events.k8s.io", "events"),
    ("coordination.k8s.io", "leases"),
];

const READ_ALL_BUT_SECRETS: Rule = Rule::Kinds(KindsRule {
    verbs: READ,
    kinds: Kinds::AllButSecrets,
    subresources: &["status", "scale", "log"],
});

static VIEWER: [Rule; 1] = [READ_ALL_BUT_SECRETS];

static EDITOR: [Rule; 3] = [READ_ALL_BUT_SECRETS, edit(Kinds::Listed(EDITABLE)), edit(Kinds::Custom)];

static ADMIN: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let mut rules = Vec::from_iter(PolicyRule::everything().into_iter().map(Rule::Policy));
    rules.push(Rule::Administer);
    rules
});

/// What comes with any grant on a cluster, whichever namespaces it names. Everybody holds it on the gateway itself.
pub(super) static DISCOVERY: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let paths = "/ /api /api/* /apis /apis/* /openapi /openapi/* /version /version/*";
    vec![
        Rule::Policy(PolicyRule::on_paths("get", paths)),
        Rule::Kinds(KindsRule { verbs: &["create"], kinds: Kinds::SelfReviews, subresources: &[] }),
    ]
});

/// Everybody may look for the clusters that they can use. The route leaves the others out of the answer.
pub(super) static FIND_CLUSTERS: LazyLock<[Rule; 1]> =
    LazyLock::new(|| [Rule::Policy(PolicyRule::on_resources("get list", CLUSTERS.group, CLUSTERS.name))]);

/// The role of the group `bcs:monitors` on the gateway itself.
pub(super) static MONITOR: LazyLock<[Rule; 1]> =
    LazyLock::new(|| [Rule::Policy(PolicyRule::on_paths("get", "/metrics"))]);

const fn edit(kinds: Kinds) -> Rule {
    Rule::Kinds(KindsRule { verbs: READ_AND_WRITE, kinds, subresources: &["status", "scale"] })
}

/// The rules of a role that a grant names. Each role allows all that the lesser ones do.
pub(super) fn rules_of(role: Role) -> &'static [Rule] {
    match role {
        Role::Viewer => &VIEWER,
        Role::Editor => &EDITOR,
        Role::Admin => &ADMIN,
    }
}

/// The least role whose grant can allow an action, with that role's verdict on it.
pub(super) fn least_role(action: &Action) -> (Role, Verdict) {
    let mut rights = Rights::default();
    rights.add(&DISCOVERY);
    for role in [Role::Viewer, Role::Editor] {
        rights.add(rules_of(role));
        let verdict = rights.decide(action);
        if verdict != Verdict::Denied {
            return (role, verdict);
        }
    }
    (Role::Admin, Verdict::Allowed)
}

/// The namespace whose grants cover an action. With `None`, only a grant on the whole cluster does.
///
/// A grant on a namespace covers reading that Namespace object. Unlike a RoleBinding, it does not cover changing it.
pub(super) fn grant_namespace<'a>(action: &'a Action) -> Option<&'a str> {
    let Action::Resource(action) = action else { return None };
    let target = &*action.target;
    let is_about_namespaces = target.group.is_empty() && target.plural == "namespaces";
    if !is_about_namespaces {
        target.namespace.as_deref()
    } else if READ.contains(&action.verb) {
        target.name.as_deref()
    } else {
        None
    }
}
