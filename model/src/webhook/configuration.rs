//! Webhook configurations, compiled.

use std::time::Duration;

use serde::Deserialize;
use serde::de::Error as _;
use serde_json::Value;

use super::matching::{Conditions, Matching};
use super::{Attributes, ClientConfig};
use crate::cel::{Environment, Failure, Inputs};
use crate::json::ValueExt;
use crate::status::Status;

/// All of a cluster's admission webhooks, in the order in which they are asked.
#[derive(Debug, Default)]
pub struct Webhooks {
    /// Those that may change an object.
    pub mutating: Vec<Webhook>,
    /// Those that may only accept or refuse the result.
    pub validating: Vec<Webhook>,
}

/// One entry of a configuration's `webhooks`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// Its name, which messages about it give.
    pub name: String,
    /// Where it listens.
    pub client_config: ClientConfig,
    #[serde(skip)]
    pub(super) mutates: bool,
    pub(super) admission_review_versions: Vec<String>,
    timeout_seconds: u64,
    failure_policy: FailurePolicy,
    #[serde(default)]
    reinvocation_policy: ReinvocationPolicy,
    /// Its rules and selectors.
    #[serde(flatten)]
    pub matching: Matching,
    #[serde(skip)]
    conditions: Conditions,
}

#[derive(Debug, PartialEq, Deserialize)]
enum FailurePolicy {
    Fail,
    Ignore,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
enum ReinvocationPolicy {
    #[default]
    Never,
    IfNeeded,
}

impl Webhooks {
    /// Adds the webhooks of a stored configuration of either kind.
    pub fn add(&mut self, configuration: &Value) -> Result<(), serde_json::Error> {
        let mutates = configuration["kind"] == "MutatingWebhookConfiguration";
        let list = if mutates { &mut self.mutating } else { &mut self.validating };
        for webhook in configuration.items_at(&["webhooks"]) {
            let conditions =
                Conditions::compile(webhook, Environment::default()).map_err(serde_json::Error::custom)?;
            list.push(Webhook { mutates, conditions, ..Webhook::deserialize(webhook)? });
        }
        Ok(())
    }
}

impl Webhook {
    /// How long it has to answer.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds)
    }

    /// Whether a write goes ahead when it gives no usable answer.
    pub fn ignores_failure(&self) -> bool {
        self.failure_policy == FailurePolicy::Ignore
    }

    /// Whether it is called once more if a later webhook changes the object.
    pub fn allows_reinvocation(&self) -> bool {
        self.reinvocation_policy == ReinvocationPolicy::IfNeeded
    }

    /// Whether it has match conditions.
    pub fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    /// Whether its match conditions hold. If they cannot be evaluated, its `failurePolicy` decides.
    pub fn conditions_hold(&self, attributes: &Attributes, inputs: &Inputs) -> Result<bool, Status> {
        let (condition, failure) = match self.conditions.hold(inputs) {
            Ok(answer) => return Ok(answer),
            Err(_) if self.ignores_failure() => return Ok(false),
            Err(fault) => fault,
        };
        let why = match failure {
            Failure::Error(why) => {
                format!("match condition {:?} of webhook {:?} failed: {why}", condition.name, self.name)
            }
            Failure::OutOfBudget => failure.describe(&condition.source),
        };
        Err(Status::forbidden(attributes.info.plural(), attributes.name, why))
    }
}
