//! A definition's accepted names and conditions, derived from it and the others of its group.

use std::slice::from_ref;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::approval::Approval;
use super::check::is_certificate_bundle;
use crate::json::{self, ValueExt};
use crate::meta;
use crate::resource::Names;

/// Holds a deleted definition until its objects are gone.
pub const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

const ACCEPTED_NAMES: &[&str] = &["status", "acceptedNames"];
const CONDITIONS: &[&str] = &["status", "conditions"];

/// Accepts the names that none of `siblings`, the other definitions of the group, holds, and sets the
/// conditions that follow. Returns whether anything changed.
pub fn settle(definition: &mut Value, siblings: &[Value], now: Timestamp) -> bool {
    let before = definition.get("status").cloned();
    if let Some(approval) = Approval::of(definition) {
        let is_granted = matches!(approval, Approval::Granted(_));
        let ty = "KubernetesAPIApprovalPolicyConformant";
        Condition::new(ty, is_granted, approval.reason(), approval.message()).set(definition, now);
    }

    let (accepted, conflict) = accept_names(definition, siblings);
    let all_accepted = conflict.is_none();
    definition.set_at(ACCEPTED_NAMES, json!(accepted));
    let no_conflict = || Condition::new("NamesAccepted", true, "NoConflicts", "no conflicts found");
    conflict.unwrap_or_else(no_conflict).set(definition, now);

    // A definition stays established, even if it later asks for a name that is taken.
    if !is_established(definition) {
        establishment(definition, all_accepted).set(definition, now);
    }
    definition.get("status") != before.as_ref()
}

/// Adds the cleanup finalizer and the `Terminating` condition.
pub fn begin_deletion(definition: &mut Value, now: Timestamp) {
    meta::set_finalizer(definition, CLEANUP_FINALIZER, true);
    Cleanup::Pending.record(definition, now);
}

/// How far the deletion of a definition's objects has come, as its `Terminating` condition tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    /// It has not begun.
    Pending,
    /// Objects may remain.
    InProgress,
    /// None is left.
    Completed,
}

impl Cleanup {
    /// The stage of a definition that is being deleted.
    pub fn of(definition: &Value) -> Self {
        let is_reported = |stage: &Self| {
            let Condition { ty, reason, .. } = stage.condition();
            definition
                .items_at(CONDITIONS)
                .iter()
                .any(|found| found["type"] == ty && found["reason"] == reason)
        };
        [Self::InProgress, Self::Completed].into_iter().find(is_reported).unwrap_or(Self::Pending)
    }

    /// Records this stage in the definition's `Terminating` condition.
    pub fn record(self, definition: &mut Value, now: Timestamp) {
        self.condition().set(definition, now);
    }

    fn condition(self) -> Condition {
        let (reason, message) = match self {
            Self::Pending => (
                "InstanceDeletionPending",
                "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
            ),
            Self::InProgress => ("InstanceDeletionInProgress", "CustomResource deletion is in progress"),
            Self::Completed => ("InstanceDeletionCompleted", "removed all instances"),
        };
        Condition::new("Terminating", self != Self::Completed, reason, message)
    }
}

/// Whether a definition's kind is served, or soon will be. Discovery can lag behind this.
pub fn is_established(definition: &Value) -> bool {
    holds(definition, "Established")
}

/// Why a definition will not be established, if that is because another has its names.
pub fn name_conflict(definition: &Value) -> Option<&str> {
    if is_established(definition) {
        return None;
    }
    let is_refusal =
        |condition: &&Value| condition["type"] == "NamesAccepted" && condition["status"] == "False";
    definition.items_at(CONDITIONS).iter().find(is_refusal).map(|refusal| refusal.str_at(&["message"]))
}

/// The names that a definition is served under, once it is served at all.
pub(super) fn established_names(definition: &Value) -> Option<Names> {
    if is_established(definition) { Some(accepted_names(definition)) } else { None }
}

pub(super) fn accepted_names(definition: &Value) -> Names {
    names_at(definition, ACCEPTED_NAMES)
}

fn names_at(definition: &Value, path: &[&str]) -> Names {
    definition.at(path).and_then(|names| Names::deserialize(names).ok()).unwrap_or_default()
}

fn holds(definition: &Value, ty: &str) -> bool {
    definition
        .items_at(CONDITIONS)
        .iter()
        .any(|condition| condition["type"] == ty && condition["status"] == "True")
}

fn establishment(definition: &Value, names_accepted: bool) -> Condition {
    let bundle = definition.str_at(&["spec", "conversion", "webhook", "clientConfig", "caBundle"]);
    let (holds, reason, message) = if !names_accepted {
        (false, "NotAccepted", "not all names are accepted")
    } else if !bundle.is_empty() && !is_certificate_bundle(bundle) {
        (false, "InvalidCABundle", "The conversion webhook CABundle is invalid")
    } else {
        (true, "InitialNamesAccepted", "the initial names have been accepted")
    };
    Condition::new("Established", holds, reason, message)
}

/// Each name is accepted on its own, and the last conflict is the one reported.
fn accept_names(definition: &Value, siblings: &[Value]) -> (Names, Option<Condition>) {
    let wanted = names_at(definition, &["spec", "names"]);
    let mut accepted = accepted_names(definition);
    // A definition's own accepted names count too: it cannot move a name from one role to another in one step.
    let held: Vec<_> = siblings.iter().chain([definition]).map(accepted_names).collect();
    let resources: Vec<_> = held
        .iter()
        .flat_map(|names| [&names.plural, &names.singular].into_iter().chain(&names.short_names))
        .collect();
    let kinds: Vec<_> = held.iter().flat_map(|names| [&names.kind, &names.list_kind]).collect();

    // Names are free if no definition holds them, or if this one already has them in the same role.
    let mut conflict = None;
    let mut is_free = |reason, wanted: &[String], own: &[String], taken: &[&String]| {
        let clashes: Vec<_> = (wanted.iter().filter(|name| !own.contains(name) && taken.contains(name)))
            .map(|name| format!("{name:?} is already in use"))
            .collect();
        let message = match clashes.as_slice() {
            [] => return true,
            [only] => only.clone(),
            several => format!("[{}]", several.join(", ")),
        };
        conflict = Some(Condition::new("NamesAccepted", false, reason, message));
        false
    };
    if is_free("PluralConflict", from_ref(&wanted.plural), from_ref(&accepted.plural), &resources) {
        accepted.plural.clone_from(&wanted.plural);
    }
    if is_free("SingularConflict", from_ref(&wanted.singular), from_ref(&accepted.singular), &resources) {
        accepted.singular.clone_from(&wanted.singular);
    }
    if is_free("ShortNamesConflict", &wanted.short_names, &accepted.short_names, &resources) {
        accepted.short_names = wanted.short_names;
    }
    if is_free("KindConflict", from_ref(&wanted.kind), from_ref(&accepted.kind), &kinds) {
        accepted.kind.clone_from(&wanted.kind);
    }
    if is_free("ListKindConflict", from_ref(&wanted.list_kind), from_ref(&accepted.list_kind), &kinds) {
        accepted.list_kind.clone_from(&wanted.list_kind);
    }
    accepted.categories = wanted.categories;
    (accepted, conflict)
}

struct Condition {
    ty: &'static str,
    holds: bool,
    reason: &'static str,
    message: String,
}

impl Condition {
    fn new(ty: &'static str, holds: bool, reason: &'static str, message: impl Into<String>) -> Self {
        Self { ty, holds, reason, message: message.into() }
    }

    /// Adds or replaces the condition. Its transition time changes only when its status does.
    fn set(self, definition: &mut Value, now: Timestamp) {
        let status = if self.holds { "True" } else { "False" };
        let mut conditions = definition.items_at(CONDITIONS).to_vec();
        let mut new = json!({
            "type": self.ty,
            "status": status,
            "reason": self.reason,
            "message": self.message,
            "lastTransitionTime": json::time(now),
        });
        match conditions.iter_mut().find(|condition| condition["type"] == self.ty) {
            Some(old) => {
                if old["status"] == status
                    && let Some(since) = old.at(&["lastTransitionTime"])
                {
                    new.set_at(&["lastTransitionTime"], since.clone());
                }
                *old = new;
            }
            None => conditions.push(new),
        }
        definition.set_at(CONDITIONS, conditions);
    }
}
