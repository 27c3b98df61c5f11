//! Which writes a webhook or an admission policy wants to see.

use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Attributes;
use crate::cel::{CONDITIONS_BUDGET, Environment, Expression, Failure, Inputs};
use crate::json::ValueExt;
use crate::resource::{Resource, ResourceInfo};
use crate::selector::LabelSelector;

/// The rules and selectors of a webhook, a policy or a policy's binding.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Matching {
    match_policy: MatchPolicy,
    #[serde(default, alias = "resourceRules")]
    rules: Vec<Rule>,
    #[serde(default)]
    exclude_resource_rules: Vec<Rule>,
    #[serde(deserialize_with = "selector")]
    namespace_selector: LabelSelector,
    #[serde(deserialize_with = "selector")]
    object_selector: LabelSelector,
}

#[derive(Debug, PartialEq, Deserialize)]
enum MatchPolicy {
    Exact,
    Equivalent,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    operations: Vec<String>,
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
    scope: String,
}

impl Matching {
    /// The version at which it takes the objects, or `None` if its rules do not cover the write.
    /// `versions` must begin with the request's own.
    pub fn version<'a>(
        &self,
        attributes: &Attributes,
        versions: &'a [Arc<Resource>],
    ) -> Option<&'a Arc<Resource>> {
        if self.excludes(attributes, versions) {
            return None;
        }
        self.covered_version(&self.rules, attributes, versions)
    }

    /// Whether the rules of a binding leave the write in. Without any they leave in all that are not excluded.
    pub(crate) fn narrows_to(&self, attributes: &Attributes, versions: &[Arc<Resource>]) -> bool {
        if self.rules.is_empty() {
            !self.excludes(attributes, versions)
        } else {
            self.version(attributes, versions).is_some()
        }
    }

    fn excludes(&self, attributes: &Attributes, versions: &[Arc<Resource>]) -> bool {
        self.covered_version(&self.exclude_resource_rules, attributes, versions).is_some()
    }

    fn covered_version<'a>(
        &self,
        rules: &[Rule],
        attributes: &Attributes,
        versions: &'a [Arc<Resource>],
    ) -> Option<&'a Arc<Resource>> {
        let (own, equivalent) = versions.split_first()?;
        if rules.iter().any(|rule| rule.covers(attributes, &own.info)) {
            return Some(own);
        }
        if self.match_policy == MatchPolicy::Exact {
            return None;
        }
        rules.iter().find_map(|rule| equivalent.iter().find(|version| rule.covers(attributes, &version.info)))
    }

    /// Whether its selectors take the write. `namespace` is `None` for an object outside all namespaces, and
    /// it is enough that one of the new and the old object is selected.
    pub fn selects(&self, namespace: Option<&Value>, objects: [&Value; 2]) -> bool {
        namespace.is_none_or(|namespace| self.namespace_selector.matches_object(namespace))
            && objects.iter().any(|object| !object.is_null() && self.object_selector.matches_object(object))
    }
}

impl Rule {
    fn covers(&self, attributes: &Attributes, version: &ResourceInfo) -> bool {
        let fits = |pattern: &str, word: &str| pattern == "*" || pattern == word;
        let lists = |patterns: &[String], word: &str| patterns.iter().any(|pattern| fits(pattern, word));
        let names_resource = |pattern: &String| {
            let (plural, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
            fits(plural, &version.names.plural) && fits(subresource, attributes.part.subresource())
        };
        fits(&self.scope, if version.namespaced { "Namespaced" } else { "Cluster" })
            && lists(&self.operations, attributes.operation.name())
            && lists(&self.api_groups, &version.group)
            && lists(&self.api_versions, &version.version)
            && self.resources.iter().any(names_resource)
            && (self.resource_names.is_empty()
                || self.resource_names.iter().any(|name| name == attributes.name))
    }
}

/// The `matchConditions` of a webhook or a policy.
#[derive(Debug, Default)]
pub(crate) struct Conditions {
    environment: Environment,
    all: Vec<Condition>,
}

#[derive(Debug)]
pub(crate) struct Condition {
    pub name: String,
    pub source: String,
    expression: Expression,
}

impl Conditions {
    /// Compiles the conditions of `holder`.
    pub(crate) fn compile(holder: &Value, environment: Environment) -> Result<Self, String> {
        let mut all = Vec::new();
        for condition in holder.items_at(&["matchConditions"]) {
            let source = condition.str_at(&["expression"]);
            all.push(Condition {
                name: condition.str_at(&["name"]).into(),
                source: source.into(),
                expression: environment.condition(source)?,
            });
        }
        Ok(Self { environment, all })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Whether they all hold. One that is false outweighs others that cannot be evaluated.
    pub(crate) fn hold<'a>(&'a self, inputs: &Inputs<'a>) -> Result<bool, (&'a Condition, Failure)> {
        let mut run = self.environment.run(inputs, CONDITIONS_BUDGET);
        let mut fault = None;
        for condition in &self.all {
            match run.holds(&condition.expression) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(Failure::OutOfBudget) => return Err((condition, Failure::OutOfBudget)),
                Err(failure) => fault = Some((condition, failure)),
            }
        }
        fault.map_or(Ok(true), Err)
    }
}

fn selector<'de, D: Deserializer<'de>>(selector: D) -> Result<LabelSelector, D::Error> {
    LabelSelector::from_json(&Value::deserialize(selector)?).map_err(D::Error::custom)
}
