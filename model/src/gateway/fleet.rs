//! A named set of clusters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Column, FLEETS, Object, Spec};
use crate::field::{FieldError, Problem};
use crate::selector::LabelSelector;
use crate::status::Qualified;

/// The name of the fleet that always exists and has every cluster.
pub const EVERY_CLUSTER: &str = "all";

/// In a fleet's answers, this annotation says which cluster an object is in.
pub const CLUSTER_ANNOTATION: &str = "gateway.bcs.io/cluster";

/// A stored fleet.
pub type Fleet = Object<FleetSpec>;

/// The clusters whose labels match a selector. The fleet named all always exists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FleetSpec {
    /// A label selector over clusters. An empty one matches them all.
    pub selector: Selector,
}

/// A label selector as an object spells it. [`Selector::compile`] gives the form that matches labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selector {
    /// Labels that a cluster must have, with exactly these values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_labels: Option<BTreeMap<String, String>>,
    /// Further requirements, all of which a cluster must meet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_expressions: Option<Vec<SelectorRequirement>>,
}

/// A requirement on one label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SelectorRequirement {
    /// The label's key.
    pub key: String,
    /// How the label is compared with the values.
    pub operator: SelectorOperator,
    /// In and NotIn need at least one. Exists and DoesNotExist take none.
    #[serde(default)]
    pub values: Vec<String>,
}

/// How a requirement tests its label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum SelectorOperator {
    /// The label has one of the values.
    In,
    /// The label is missing, or has none of the values.
    NotIn,
    /// The label has any value.
    Exists,
    /// The label is missing.
    DoesNotExist,
}

/// The answer to a request for a fleet's members.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FleetMembers {
    /// The ids of the fleet's clusters that the caller may use, in order.
    pub clusters: Vec<String>,
}

impl Spec for FleetSpec {
    const KIND: &'static str = "Fleet";
    const RESOURCE: Qualified<'static> = FLEETS;
    const COLUMNS: &'static [Column] = &[
        Column::string("Labels", ".spec.selector.matchLabels"),
        Column::string("Expressions", ".spec.selector.matchExpressions"),
    ];
    const ATOMIC_FIELDS: &'static [&'static str] = &["selector"];

    fn validate(&self, name: &str) -> Vec<FieldError> {
        if let Err(why) = self.selector.compile() {
            return vec![FieldError::new(Problem::Invalid, "spec.selector", why)];
        }
        if name == EVERY_CLUSTER && self.selector != Selector::default() {
            return vec![FieldError::forbidden("spec.selector", "the fleet \"all\" selects every cluster")];
        }
        Vec::new()
    }
}

impl Selector {
    /// Reads the text form, such as `env=prod,region in (east,west)`. The error is a message for the user.
    pub fn parse(text: &str) -> Result<Self, String> {
        let object = LabelSelector::parse(text)?.to_json()?;
        Self::deserialize(object).map_err(|error| error.to_string())
    }

    /// Checks the keys and values, and returns the form that matches labels. The error is a message for the user.
    pub fn compile(&self) -> Result<LabelSelector, String> {
        LabelSelector::from_json(&json!(self))
    }
}
