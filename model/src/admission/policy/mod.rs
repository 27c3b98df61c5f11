//! ValidatingAdmissionPolicy: rules in CEL that every write must pass, wherever a binding applies them.
//!
//! The driver finds the [`Policy`] and each [`Binding`] that match a write, and the parameters that the binding names.
//! [`Policy::judge`] then runs the expressions, and [`Judgement`] collects what follows from them.

mod binding;
mod judgement;

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

pub use self::binding::{Binding, ParameterReference};
use self::judgement::Failed;
pub use self::judgement::Judgement;
use crate::builtin;
use crate::cel::{Environment, Expression, Failure, Inputs, MAX_VARIABLES, POLICY_BUDGET, Run};
use crate::json::ValueExt;
use crate::status::Reason;
use crate::webhook::Matching;
use crate::webhook::matching::Conditions;

/// The API group of policies and their bindings.
pub const GROUP: &str = "admissionregistration.k8s.io";
/// The plural of ValidatingAdmissionPolicy.
pub const POLICIES: &str = "validatingadmissionpolicies";
/// The plural of ValidatingAdmissionPolicyBinding.
pub const BINDINGS: &str = "validatingadmissionpolicybindings";

const MAX_MESSAGE_BYTES: usize = 5 << 10;
const MAX_ANNOTATION_BYTES: usize = 10 << 10;

/// A compiled policy, with its bindings.
#[derive(Debug)]
pub struct Policy {
    name: String,
    /// The writes that it is about.
    pub matching: Matching,
    /// The kind of its parameters, if it has any.
    pub parameter_kind: Option<ParameterKind>,
    /// There is at least one.
    pub bindings: Vec<Binding>,
    ignores_failure: bool,
    /// The expressions, or why one of them cannot be compiled.
    rules: Result<Rules, String>,
}

/// A policy's `paramKind`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParameterKind {
    /// Such as `v1` or `example.com/v1`.
    pub api_version: String,
    /// Such as `ConfigMap`.
    pub kind: String,
}

#[derive(Debug)]
struct Rules {
    conditions: Conditions,
    environment: Environment,
    validations: Vec<Validation>,
    annotations: Vec<Annotation>,
}

#[derive(Debug)]
struct Validation {
    source: String,
    expression: Expression,
    message: String,
    message_expression: Option<Expression>,
    reason: Reason,
}

#[derive(Debug)]
struct Annotation {
    key: String,
    source: String,
    expression: Expression,
}

/// Compiles the stored policies that have bindings. It leaves out an object that is not one of its kind at all, which
/// only a definition that stood in for the kind can have stored.
pub fn compile(policies: Vec<Value>, bindings: Vec<Value>) -> Vec<Policy> {
    let normalised = |plural: &'static str, objects: Vec<Value>| {
        let resource = builtin::resource(GROUP, "v1", plural);
        objects.into_iter().filter_map(move |mut object| {
            resource.as_ref()?.strategy.normalise(&mut object).ok().map(|_| object)
        })
    };
    let mut by_policy: HashMap<String, Vec<Binding>> = HashMap::new();
    for binding in normalised(BINDINGS, bindings) {
        by_policy
            .entry(binding.str_at(&["spec", "policyName"]).into())
            .or_default()
            .extend(Binding::read(&binding));
    }
    normalised(POLICIES, policies)
        .filter_map(|policy| Policy::compile(&policy, by_policy.remove(policy.name())?))
        .collect()
}

impl Policy {
    fn compile(policy: &Value, bindings: Vec<Binding>) -> Option<Self> {
        let spec = &policy["spec"];
        Some(Self {
            name: policy.name().into(),
            matching: Matching::deserialize(&spec["matchConstraints"]).ok()?,
            parameter_kind: Option::deserialize(&spec["paramKind"]).ok()?,
            bindings,
            ignores_failure: spec["failurePolicy"] == "Ignore",
            rules: Rules::compile(spec),
        })
    }

    /// Runs the policy on one write, with one of the binding's parameters.
    pub fn judge(&self, binding: &Binding, inputs: &Inputs, judgement: &mut Judgement) {
        let rules = match &self.rules {
            Ok(rules) => rules,
            Err(why) => return judgement.misconfigured(self, None, why),
        };
        let error = |index, message| Failed { index, message, reason: Reason::Invalid };
        let mut failures = Vec::new();
        match rules.conditions.hold(inputs) {
            Ok(true) => {}
            Ok(false) => return,
            Err(_) if self.ignores_failure => return,
            Err((condition, failure)) => {
                return judgement.failed(self, binding, error(0, failure.describe(&condition.source)));
            }
        }

        let mut run = rules.environment.run(inputs, POLICY_BUDGET);
        for (index, validation) in rules.validations.iter().enumerate() {
            match run.holds(&validation.expression) {
                Ok(true) => {}
                Ok(false) => failures.push(Failed {
                    index,
                    message: validation.message(&mut run),
                    reason: validation.reason,
                }),
                Err(failure) => {
                    if !self.ignores_failure {
                        failures.push(error(index, failure.describe(&validation.source)));
                    }
                    if matches!(failure, Failure::OutOfBudget) {
                        break;
                    }
                }
            }
        }
        failures.into_iter().for_each(|failed| judgement.failed(self, binding, failed));

        let mut run = rules.environment.run(inputs, POLICY_BUDGET);
        for Annotation { key, source, expression } in &rules.annotations {
            match run.text(expression) {
                Ok(text) => judgement.annotate(
                    format!("{}/{key}", self.name),
                    &text[..text.floor_char_boundary(MAX_ANNOTATION_BYTES)],
                ),
                Err(_) if self.ignores_failure => {}
                Err(failure) => {
                    judgement.deny(self, Some(binding), Reason::Invalid, &failure.describe(source))
                }
            }
        }
    }
}

impl Rules {
    fn compile(spec: &Value) -> Result<Self, String> {
        let has_parameters = spec.get("paramKind").is_some();
        let mut environment = Environment::of_policy(has_parameters);
        for variable in spec.items_at(&["variables"]).iter().take(MAX_VARIABLES) {
            environment.declare(variable.str_at(&["name"]), variable.str_at(&["expression"]))?;
        }
        let mut validations = Vec::new();
        for validation in spec.items_at(&["validations"]) {
            let source = validation.str_at(&["expression"]);
            validations.push(Validation {
                source: source.into(),
                expression: environment.condition(source)?,
                message: validation.str_at(&["message"]).trim().into(),
                message_expression: validation["messageExpression"]
                    .as_str()
                    .map(|source| environment.message(source))
                    .transpose()?,
                reason: Reason::deserialize(&validation["reason"]).unwrap_or(Reason::Invalid),
            });
        }
        let mut annotations = Vec::new();
        for annotation in spec.items_at(&["auditAnnotations"]) {
            let source = annotation.str_at(&["valueExpression"]);
            annotations.push(Annotation {
                key: annotation.str_at(&["key"]).into(),
                source: source.into(),
                expression: environment.annotation(source)?,
            });
        }
        let conditions = Conditions::compile(spec, Environment::of_policy(has_parameters))?;
        Ok(Self { conditions, environment, validations, annotations })
    }
}

impl Validation {
    /// The computed message if it is one short line, or else the fixed one, or else the expression.
    fn message<'a>(&'a self, run: &mut Run<'a>) -> String {
        let computed = self
            .message_expression
            .as_ref()
            .and_then(|expression| run.text(expression).ok())
            .unwrap_or_default();
        match computed.trim() {
            text if !text.is_empty() && text.len() <= MAX_MESSAGE_BYTES && !text.contains('\n') => {
                text.into()
            }
            _ if self.message.is_empty() => format!("failed expression: {}", self.source.trim()),
            _ => self.message.clone(),
        }
    }
}
