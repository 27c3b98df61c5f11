//! What all the policies together make of one write.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::binding::Action;
use super::{Binding, Policy};
use crate::admission::Remarks;
use crate::status::{Reason, Status};
use crate::webhook::Attributes;

/// The most warnings, audited failures, and values of one annotation that are kept for one write.
const MOST_REMARKS: usize = 100;

/// A validation that was false, or could not be run.
pub(super) struct Failed {
    pub index: usize,
    pub message: String,
    pub reason: Reason,
}

/// Collects the policies' verdicts on one write. The first denial is the one that the caller gets.
#[derive(Default)]
pub struct Judgement {
    denial: Option<(Reason, String)>,
    warnings: Vec<String>,
    audited: Vec<Value>,
    annotations: BTreeMap<String, BTreeSet<String>>,
}

impl Judgement {
    /// Notes that a policy or a binding cannot be applied as it is written. The policy's `failurePolicy` decides.
    pub fn misconfigured(&mut self, policy: &Policy, binding: Option<&Binding>, why: &str) {
        if !policy.ignores_failure {
            let what = if binding.is_some() { "binding" } else { "policy" };
            self.deny(policy, binding, Reason::Invalid, &format!("failed to configure {what}: {why}"));
        }
    }

    pub(super) fn deny(&mut self, policy: &Policy, binding: Option<&Binding>, reason: Reason, why: &str) {
        self.denial
            .get_or_insert_with(|| (reason, format!("{} denied request: {why}", subject(policy, binding))));
    }

    pub(super) fn failed(
        &mut self,
        policy: &Policy,
        binding: &Binding,
        Failed { index, message, reason }: Failed,
    ) {
        for action in &binding.actions {
            match action {
                Action::Deny => self.deny(policy, Some(binding), reason, &message),
                Action::Warn if self.warnings.len() < MOST_REMARKS => {
                    let warning =
                        format!("Validation failed for {}: {message}", subject(policy, Some(binding)));
                    if !self.warnings.contains(&warning) {
                        self.warnings.push(warning);
                    }
                }
                Action::Audit if self.audited.len() < MOST_REMARKS => self.audited.push(json!({
                    "message": message, "policy": policy.name, "binding": binding.name,
                    "expressionIndex": index, "validationActions": binding.actions,
                })),
                Action::Warn | Action::Audit => {}
            }
        }
    }

    pub(super) fn annotate(&mut self, key: String, value: &str) {
        if value.trim().is_empty() {
            return;
        }
        let values = self.annotations.entry(key).or_default();
        if values.len() < MOST_REMARKS {
            values.insert(value.trim().into());
        }
    }

    /// Passes on the remarks, and refuses the write if a policy has denied it.
    pub fn conclude(self, attributes: &Attributes, remarks: Remarks) -> Result<(), Status> {
        remarks.warnings.extend(self.warnings);
        let annotations = &mut remarks.annotations.0;
        annotations.extend(
            self.annotations.into_iter().map(|(key, values)| (key, Vec::from_iter(values).join(", "))),
        );
        if !self.audited.is_empty() {
            annotations.insert(
                "validation.policy.admission.k8s.io/validation_failure".into(),
                Value::from(self.audited).to_string(),
            );
        }
        let Some((reason, message)) = self.denial else { return Ok(()) };
        let refusal = attributes.forbidden(&Value::Null, &message).because("", "", message);
        Err(Status { code: reason.code(), reason, ..refusal })
    }
}

fn subject(policy: &Policy, binding: Option<&Binding>) -> String {
    let with = binding.map(|binding| format!(" with binding '{}'", binding.name)).unwrap_or_default();
    format!("ValidatingAdmissionPolicy '{}'{with}", policy.name)
}
