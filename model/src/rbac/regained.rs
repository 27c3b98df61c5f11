//! Which service accounts would get rights back if a cluster's roles and bindings returned to an earlier state.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::binding::Binding;
use super::policy_rule::PolicyRule;
use super::rule::Verdict;
use super::{GROUP, Rights, Stored};
use crate::json::ValueExt;
use crate::user::User;

/// A changed role that names more combinations than this is taken to give something back.
const MAX_PERMISSIONS: usize = 50_000;

/// The names of those `accounts` that may do something in `earlier` that they may not do in `current`.
pub fn regaining_rights(accounts: &[User], earlier: &impl Stored, current: &impl Stored) -> BTreeSet<String> {
    let mut regaining = BTreeSet::new();
    for plural in ["clusterrolebindings", "rolebindings"] {
        for json in earlier.all_json(GROUP, plural, None) {
            let Ok(object) = serde_json::from_slice::<Value>(json) else { continue };
            let Ok(binding) = Binding::deserialize(&object) else { continue };
            let namespace = object.at(&["metadata", "namespace"]).and_then(Value::as_str);
            let Some(rules) = binding.role_ref.rules(earlier, namespace) else { continue };
            let is_unchanged = current.json(GROUP, plural, namespace, object.name()) == Some(json)
                && binding.role_ref.rules(current, namespace).as_ref() == Some(&rules);
            if is_unchanged {
                continue;
            }
            for account in accounts {
                let is_bound = binding.subjects.iter().any(|subject| subject.includes(account, namespace));
                if is_bound && !holds_all(&Rights::bound_to(current, account, namespace), &rules) {
                    regaining.insert(account.name.clone());
                }
            }
        }
    }
    regaining
}

fn holds_all(rights: &Rights, rules: &[PolicyRule]) -> bool {
    let mut permissions = rules.iter().flat_map(PolicyRule::permissions);
    permissions
        .by_ref()
        .take(MAX_PERMISSIONS)
        .all(|permission| rights.may_grant(permission) == Verdict::Allowed)
        && permissions.next().is_none()
}
