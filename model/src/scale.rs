//! The `scale` subresource: an object's replica count, as a kind of its own.

use serde_json::{Value, json};

use crate::json::ValueExt;
use crate::resource::ScalePaths;
use crate::selector::LabelSelector;

/// The keys of a path such as `.spec.replicas`.
fn steps(path: &str) -> Vec<&str> {
    path.split('.').skip(1).collect()
}

impl ScalePaths {
    /// The wanted count, if the object states one.
    pub fn wanted(&self, object: &Value) -> Option<i64> {
        object.at(&steps(&self.spec_replicas_path)).and_then(Value::as_i64)
    }

    /// Sets the wanted count.
    pub fn set_wanted(&self, object: &mut Value, replicas: i64) {
        object.set_at(&steps(&self.spec_replicas_path), replicas);
    }

    /// The object's `Scale`.
    pub fn view(&self, object: &Value) -> Value {
        let observed = object.at(&steps(&self.status_replicas_path)).and_then(Value::as_i64).unwrap_or(0);
        let mut scale = json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {}, "status": {"replicas": observed}});
        for name in ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"] {
            scale.put_at(&["metadata", name], object.at(&["metadata", name]));
        }
        // A `Scale` leaves a count of zero out.
        if let Some(wanted) = self.wanted(object)
            && wanted != 0
        {
            scale.set_at(&["spec", "replicas"], wanted);
        }
        let selector = match self.label_selector_path.as_ref().and_then(|path| object.at(&steps(path))) {
            Some(Value::String(text)) => text.clone(),
            // A ReplicationController's selector is a plain map of labels.
            Some(labels @ Value::Object(entries)) if entries.values().all(Value::is_string) => {
                LabelSelector::from_json(&json!({"matchLabels": labels})).unwrap_or_default().to_string()
            }
            Some(selector) => LabelSelector::from_json(selector).unwrap_or_default().to_string(),
            None => String::new(),
        };
        if !selector.is_empty() {
            scale.set_at(&["status", "selector"], selector);
        }
        scale
    }
}
