//! All the rules that one caller holds in one place, and what they allow.

use std::sync::{Arc, LazyLock};

use serde::Serialize;

use super::binding::bound_rules;
use super::policy_rule::{Permission, PolicyRule};
use super::rule::{Kinds, KindsRule, Rule, Verdict};
use super::{Action, GROUP, Stored};
use crate::user::{AUTHENTICATED, MASTERS, User};

static EVERYTHING: LazyLock<Vec<Rule>> =
    LazyLock::new(|| PolicyRule::everything().into_iter().map(Rule::Policy).collect());

/// What the default bindings let everybody do who has a token. It stands in for them until they are created.
static BASIC: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let paths = "/api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz /version /version/";
    let about_rights = "selfsubjectaccessreviews selfsubjectrulesreviews";
    vec![
        Rule::Policy(PolicyRule::on_paths("get", paths)),
        Rule::Policy(PolicyRule::on_resources("create", "authentication.k8s.io", "selfsubjectreviews")),
        Rule::Policy(PolicyRule::on_resources("create", "authorization.k8s.io", about_rights)),
    ]
});

/// The roles that a caller holds in one namespace, or across a cluster. The default holds none and allows nothing.
#[derive(Debug, Default)]
pub struct Rights {
    built_in: Vec<&'static [Rule]>,
    stored: Vec<Arc<[Rule]>>,
}

/// The status of a SelfSubjectRulesReview.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RulesStatus {
    /// The rules for resources.
    pub resource_rules: Vec<PolicyRule>,
    /// The rules for other paths.
    pub non_resource_rules: Vec<PolicyRule>,
    /// Whether the lists leave something out.
    pub incomplete: bool,
    /// What they leave out. `kubectl auth can-i --list` prints it as a warning.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub evaluation_error: String,
}

impl Rights {
    /// The rights that a cluster's ClusterRoleBindings, and the RoleBindings of `namespace`, give a user.
    pub fn bound_to(cluster: &impl Stored, user: &User, namespace: Option<&str>) -> Self {
        if user.is_in(MASTERS) {
            return Self::everything();
        }
        let mut rights = Self::default();
        rights.add_stored(bound_rules(cluster, user, namespace).into_iter().map(Rule::Policy).collect());
        if user.is_in(AUTHENTICATED)
            && cluster.json(GROUP, "clusterrolebindings", None, "system:discovery").is_none()
        {
            rights.add(&BASIC);
        }
        rights
    }

    /// The rights of `cluster-admin`.
    pub fn everything() -> Self {
        Self { built_in: vec![&EVERYTHING], stored: Vec::new() }
    }

    /// Adds a role that is built into the program.
    pub fn add(&mut self, role: &'static [Rule]) {
        if !self.built_in.iter().any(|held| std::ptr::eq(*held, role)) {
            self.built_in.push(role);
        }
    }

    /// Adds a role that somebody has written.
    pub fn add_stored(&mut self, role: Arc<[Rule]>) {
        self.stored.push(role);
    }

    /// Whether the caller holds no role at all.
    pub fn is_empty(&self) -> bool {
        self.built_in.is_empty() && self.stored.is_empty()
    }

    /// The best verdict that any rule gives.
    pub fn decide(&self, action: &Action) -> Verdict {
        self.best(|rule| rule.decide(action))
    }

    fn best(&self, verdict_of: impl Fn(&Rule) -> Verdict) -> Verdict {
        let mut best = Verdict::Denied;
        for rule in self.rules() {
            best = best.max(verdict_of(rule));
            if best == Verdict::Allowed {
                break;
            }
        }
        best
    }

    /// Whether a rule allows the action without any condition.
    pub fn allows(&self, action: &Action) -> bool {
        self.decide(action) == Verdict::Allowed
    }

    /// The rules in Kubernetes' form. One that has no such form is described in words.
    pub fn listed(&self) -> RulesStatus {
        let mut status = RulesStatus::default();
        let mut unlisted = Vec::new();
        for rule in self.rules() {
            match rule {
                Rule::Policy(rule) if rule.paths.is_empty() => status.resource_rules.push(rule.clone()),
                Rule::Policy(rule) => status.non_resource_rules.push(rule.clone()),
                Rule::Kinds(rule) => match rule.kinds {
                    Kinds::AllButSecrets => {
                        unlisted.push(format!("{} all resources but Secrets", access(rule)))
                    }
                    Kinds::Custom => unlisted.push(format!("{} custom resources", access(rule))),
                    // Whoever gets this answer has just made such a review.
                    Kinds::SelfReviews => {}
                    Kinds::Listed(kinds) => {
                        let verbs = rule.verbs.join(" ");
                        for (group, plural) in kinds {
                            status.resource_rules.push(PolicyRule::on_resources(&verbs, group, plural));
                        }
                    }
                },
                Rule::Administer => {}
            }
        }
        unlisted.sort();
        unlisted.dedup();
        if !unlisted.is_empty() {
            status.incomplete = true;
            status.evaluation_error = format!("you may also {}", unlisted.join(", and "));
        }
        status
    }

    /// Whether the caller may pass this permission on.
    pub(super) fn may_grant(&self, permission: Permission) -> Verdict {
        self.best(|rule| rule.covers(permission))
    }

    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.stored.iter().map(|role| &**role).chain(self.built_in.iter().copied()).flatten()
    }
}

fn access(rule: &KindsRule) -> &'static str {
    if rule.verbs.contains(&"update") { "write" } else { "read" }
}
