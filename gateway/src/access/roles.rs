//! The roles that are built into the gateway, each as a list of rules.
//!
//! They are allow-lists, because the gateway's credential on a cluster may be able to do anything. Whatever no
//! rule here names needs an AccessRole, or the role `admin` on the whole cluster.

use std::sync::LazyLock;

use bcs_model::builtin::NAMESPACES;
use bcs_model::gateway::{ACCESS_ROLES, CLUSTERS, GRANTS, GROUP, GrantSpec, Role};
use bcs_model::json::ValueExt;
use bcs_model::rbac::{self, Action, Kinds, KindsRule, PolicyRule, Rights, Rule, Verdict};

use crate::registry::Records;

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

/// What a developer may write besides: workloads, and what a deployment of one commonly comes with.
const WORKLOADS: &[(&str, &str)] = &[
    ("", "pods"),
    ("", "replicationcontrollers"),
    ("", "persistentvolumeclaims"),
    ("apps", "deployments"),
    ("apps", "replicasets"),
    ("apps", "statefulsets"),
    ("apps", "daemonsets"),
    ("batch", "jobs"),
    ("batch", "cronjobs"),
    ("autoscaling", "horizontalpodautoscalers"),
    ("policy", "poddisruptionbudgets"),
    ("networking.k8s.io", "ingresses"),
];

const READ_ALL_BUT_SECRETS: Rule = Rule::Kinds(KindsRule {
    verbs: READ,
    kinds: Kinds::AllButSecrets,
    subresources: &["status", "scale", "log"],
});

static VIEWER: [Rule; 1] = [READ_ALL_BUT_SECRETS];

static EDITOR: [Rule; 3] = [READ_ALL_BUT_SECRETS, edit(Kinds::Listed(EDITABLE)), edit(Kinds::Custom)];

static DEVELOPER: [Rule; 4] = [
    READ_ALL_BUT_SECRETS,
    edit(Kinds::Listed(EDITABLE)),
    edit(Kinds::Custom),
    // A workload's status is for its controller to write.
    Rule::Kinds(KindsRule {
        verbs: READ_AND_WRITE,
        kinds: Kinds::Listed(WORKLOADS),
        subresources: &["scale"],
    }),
];

/// The role `admin` in a grant that names namespaces. Unlike `cluster-admin`, Kubernetes' role `admin` cannot lift a
/// namespace's quotas and limits, or bind a role that it does not hold.
static NAMESPACE_ADMIN: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let kubernetes_admin = rbac::defaults().iter().filter(|default| default.object.name() == "admin");
    let mut rules =
        Vec::from_iter(kubernetes_admin.flat_map(|role| PolicyRule::all_of(&role.object)).map(Rule::Policy));
    rules.extend(DEVELOPER.clone());
    // Operators' Roles commonly have this, and an admin can give only what they hold.
    rules.push(Rule::Kinds(KindsRule {
        verbs: READ_AND_WRITE,
        kinds: Kinds::Custom,
        subresources: &["finalizers"],
    }));
    rules
});

/// The role `admin` on a whole cluster, and that of the gateway's administrators.
pub(super) static ADMIN: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let mut rules = Vec::from_iter(PolicyRule::everything().into_iter().map(Rule::Policy));
    rules.push(Rule::Administer);
    rules
});

/// What comes with any grant on a cluster, whichever namespaces it names. Everybody holds it on the gateway itself.
pub(super) static DISCOVERY: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let paths = "/ /api /api/* /apis /apis/* /openapi /openapi/* /version /version/*";
    vec![Rule::Policy(PolicyRule::on_paths("get", paths)), SELF_REVIEWS[0].clone()]
});

static SELF_REVIEWS: [Rule; 1] =
    [Rule::Kinds(KindsRule { verbs: &["create"], kinds: Kinds::SelfReviews, subresources: &[] })];

/// Everybody may look for their own clusters, grants and roles. The route leaves the others out of the answer.
pub(super) static FIND_OWN: LazyLock<[Rule; 1]> = LazyLock::new(|| {
    let plurals = [CLUSTERS, GRANTS, ACCESS_ROLES].map(|resource| resource.name).join(" ");
    [Rule::Policy(PolicyRule::on_resources("get list", GROUP, &plurals))]
});

/// The role of the group `bcs:monitors` on the gateway itself.
pub(super) static MONITOR: LazyLock<[Rule; 1]> =
    LazyLock::new(|| [Rule::Policy(PolicyRule::on_paths("get", "/metrics"))]);

const fn edit(kinds: Kinds) -> Rule {
    Rule::Kinds(KindsRule { verbs: READ_AND_WRITE, kinds, subresources: &["status", "scale"] })
}

/// Adds what a grant's role allows in the places that the grant covers. A missing AccessRole allows nothing.
pub(super) fn add_role(rights: &mut Rights, grant: &GrantSpec, records: &Records) {
    match &grant.role {
        Role::Viewer => rights.add(&VIEWER),
        Role::Editor => rights.add(&EDITOR),
        Role::Developer => rights.add(&DEVELOPER),
        Role::Admin if grant.namespaces.is_some() => rights.add(&NAMESPACE_ADMIN),
        Role::Admin => rights.add(&ADMIN),
        Role::Custom(name) => {
            if let Some(rules) = records.access_role(name) {
                rights.add_stored(rules.clone());
            }
        }
    }
}

/// Whether a viewer may do this.
pub(super) fn is_for_viewers(action: &Action) -> bool {
    let mut rights = Rights::default();
    rights.add(&VIEWER);
    rights.add(&DISCOVERY);
    rights.allows(action)
}

/// Whether this only asks who the caller is, or what they may do.
pub(super) fn is_self_review(action: &Action) -> bool {
    let mut rights = Rights::default();
    rights.add(&SELF_REVIEWS);
    rights.allows(action)
}

/// The least built-in role that can allow an action, with its verdict. `None` means that it takes the admin of a whole
/// cluster. With `may_be_custom` false, the resource is known to be no custom one.
pub(super) fn least_role(action: &Action, may_be_custom: bool) -> Option<(Role, Verdict)> {
    let least_verdict = if may_be_custom { Verdict::AllowedIfCustom } else { Verdict::Allowed };
    let mut rights = Rights::default();
    rights.add(&DISCOVERY);
    for (role, rules) in Role::BUILT_IN.into_iter().zip([&VIEWER[..], &EDITOR, &DEVELOPER, &NAMESPACE_ADMIN])
    {
        rights.add(rules);
        let verdict = rights.decide(action);
        if verdict >= least_verdict {
            return Some((role, verdict));
        }
    }
    None
}

/// The namespace whose grants cover an action. With `None`, only a grant on the whole cluster does.
///
/// A grant on a namespace covers reading that Namespace object. Unlike a RoleBinding, it does not cover changing it.
pub(super) fn grant_namespace<'a>(action: &'a Action) -> Option<&'a str> {
    let Action::Resource(action) = action else { return None };
    let target = &*action.target;
    let is_about_namespaces = target.qualified() == NAMESPACES;
    if !is_about_namespaces {
        target.namespace.as_deref()
    } else if READ.contains(&action.verb) {
        target.name.as_deref()
    } else {
        None
    }
}
