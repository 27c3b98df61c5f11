//! ValidatingAdmissionPolicyBinding: where a policy applies, with which parameters, and to what effect.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::ValueExt;
use crate::resource::Resource;
use crate::selector::LabelSelector;
use crate::webhook::{Attributes, Matching};

/// A compiled binding.
#[derive(Debug)]
pub struct Binding {
    pub(super) name: String,
    pub(super) actions: Vec<Action>,
    matching: Option<Matching>,
    /// Which objects are the policy's parameters.
    pub parameters: Option<ParameterReference>,
}

/// What follows when a validation fails.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Action {
    Deny,
    Warn,
    Audit,
}

/// A binding's `paramRef`.
#[derive(Debug)]
pub struct ParameterReference {
    /// The one object, unless `selector` picks them.
    pub name: Option<String>,
    /// Which objects, unless `name` gives one.
    pub selector: LabelSelector,
    /// Where they are. Without it, those of a namespaced kind are in the namespace of the write.
    pub namespace: Option<String>,
    /// Whether it is a fault if there are none.
    pub is_required: bool,
}

impl Binding {
    pub(super) fn read(binding: &Value) -> Option<Self> {
        let spec = &binding["spec"];
        let parameters = spec.get("paramRef").map(|reference| ParameterReference {
            name: reference["name"].as_str().map(String::from),
            selector: LabelSelector::from_json(&reference["selector"]).unwrap_or_default(),
            namespace: reference["namespace"].as_str().map(String::from),
            is_required: reference["parameterNotFoundAction"] == "Deny",
        });
        Some(Self {
            name: binding.name().into(),
            actions: Vec::deserialize(&spec["validationActions"]).ok()?,
            matching: Option::deserialize(&spec["matchResources"]).ok()?,
            parameters,
        })
    }

    /// Whether it applies its policy to a write that the policy is about. The arguments are those of [`Matching`].
    pub fn applies(
        &self,
        attributes: &Attributes,
        versions: &[Arc<Resource>],
        namespace: Option<&Value>,
        objects: [&Value; 2],
    ) -> bool {
        self.matching.as_ref().is_none_or(|matching| {
            matching.narrows_to(attributes, versions) && matching.selects(namespace, objects)
        })
    }
}
