//! One rule of a role: one of Kubernetes' own, or one of the two sorts that those cannot express.

use super::action::Action;
use super::policy_rule::{Permission, PolicyRule};
use crate::request::Target;

const SELF_REVIEWS: [(&str, &str); 3] = [
    ("authentication.k8s.io", "selfsubjectreviews"),
    ("authorization.k8s.io", "selfsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectrulesreviews"),
];

/// Something that a role allows. Rules only add: none takes away what another allows.
#[derive(Clone, Debug)]
pub enum Rule {
    /// A rule as a Kubernetes Role has it.
    Policy(PolicyRule),
    /// A rule for a class of kinds, such as all but Secrets.
    Kinds(KindsRule),
    /// Allows [`Action::Administer`]. No stored Role can hold this, so no service account does.
    Administer,
}

/// Allows verbs on the objects of some kinds, and on the subresources that it lists.
///
/// In a Kubernetes rule, `*` would also allow `pods/exec` and every subresource that a later version adds.
#[derive(Clone, Copy, Debug)]
pub struct KindsRule {
    /// Such as `get`. There is no wildcard.
    pub verbs: &'static [&'static str],
    /// The kinds that it applies to.
    pub kinds: Kinds,
    /// Such as `status`. The objects themselves are always included.
    pub subresources: &'static [&'static str],
}

/// A class of kinds.
#[derive(Clone, Copy, Debug)]
pub enum Kinds {
    /// Every kind except Secret.
    AllButSecrets,
    /// The kinds that a CustomResourceDefinition defines.
    Custom,
    /// The kinds with which callers ask about themselves. A review has no name, so no request that names one is allowed.
    SelfReviews,
    /// These kinds, each by its API group and plural.
    Listed(&'static [(&'static str, &'static str)]),
}

/// What rules say about an action. Of several verdicts, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// No rule allows it.
    Denied,
    /// It is allowed if a CustomResourceDefinition defines the resource. The caller must ask the cluster, because
    /// the name of an API group does not tell a custom resource from an aggregated API.
    AllowedIfCustom,
    /// A rule allows it.
    Allowed,
}

impl Rule {
    pub(super) fn decide(&self, action: &Action) -> Verdict {
        let is_allowed = match (self, action) {
            (Self::Kinds(rule), Action::Resource(action)) => return rule.decide(action.verb, &action.target),
            (Self::Policy(rule), Action::Resource(action)) => rule.allows(Permission::Resource {
                verb: action.verb,
                group: &action.target.group,
                resource: &action.resource(),
                name: Some(action.name().unwrap_or_default()),
            }),
            (Self::Policy(rule), Action::Path { verb, path }) => rule.allows(Permission::Path { verb, path }),
            (Self::Administer, Action::Administer) => true,
            _ => false,
        };
        if is_allowed { Verdict::Allowed } else { Verdict::Denied }
    }

    /// Whether the rule allows all that a permission does, so that its holder may pass that on.
    pub(super) fn covers(&self, permission: Permission) -> Verdict {
        match (self, permission) {
            (Self::Policy(rule), _) if rule.allows(permission) => Verdict::Allowed,
            // A wildcard includes subresources, and kinds that do not exist yet.
            (Self::Kinds(rule), Permission::Resource { verb, group, resource, .. })
                if group != "*" && !resource.contains('*') =>
            {
                let (plural, subresource) = match resource.split_once('/') {
                    Some((plural, subresource)) => (plural, Some(subresource.into())),
                    None => (resource, None),
                };
                rule.decide(
                    verb,
                    &Target { group: group.into(), plural: plural.into(), subresource, ..Target::default() },
                )
            }
            _ => Verdict::Denied,
        }
    }
}

impl KindsRule {
    fn decide(&self, verb: &str, target: &Target) -> Verdict {
        if !self.verbs.contains(&verb) || !target.rest.is_empty() {
            return Verdict::Denied;
        }
        if let Some(subresource) = target.subresource.as_deref()
            && !self.subresources.contains(&subresource)
        {
            return Verdict::Denied;
        }
        let kind = (target.group.as_str(), target.plural.as_str());
        // An access review may ask about `*`, which includes Secrets.
        if matches!(kind, ("" | "*", "secrets" | "*")) {
            return Verdict::Denied;
        }
        match self.kinds {
            Kinds::AllButSecrets => Verdict::Allowed,
            Kinds::Custom => Verdict::AllowedIfCustom,
            Kinds::Listed(kinds) if kinds.contains(&kind) => Verdict::Allowed,
            Kinds::SelfReviews if SELF_REVIEWS.contains(&kind) && target.name.is_none() => Verdict::Allowed,
            Kinds::Listed(_) | Kinds::SelfReviews => Verdict::Denied,
        }
    }
}
