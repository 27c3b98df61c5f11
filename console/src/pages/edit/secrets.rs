//! A Secret in the editor. Each value is a placeholder, and one that is left as it is keeps the stored value.

use bcs_client::diff::SECRET_VALUES;
use bcs_model::json::ValueExt;
use bcs_model::object::Identity;
use serde_json::Value;

use crate::digest::fingerprint;

const PLACEHOLDER: &str = "(hidden ";

/// Replaces a Secret's values. A placeholder changes with its value, so that a colleague's change is noticed. The salt
/// is that of one editor, and keeps those who see the screen from testing guesses.
pub(super) fn with_placeholders(mut object: Value, salt: &str) -> Value {
    if Identity::of(&object).is_secret() {
        for path in SECRET_VALUES {
            for (key, value) in object.at_mut(path).and_then(Value::as_object_mut).into_iter().flatten() {
                let digest: String = fingerprint(&[salt, key, &value.to_string()]).chars().take(6).collect();
                *value = format!("{PLACEHOLDER}{digest})").into();
            }
        }
    }
    object
}

/// The path of a placeholder that would be stored as if it were a value, as after its key has been renamed.
pub(super) fn stray_placeholder(object: &Value) -> Option<String> {
    if !Identity::of(object).is_secret() {
        return None;
    }
    SECRET_VALUES.into_iter().find_map(|path| {
        let mut values = object.at(path)?.as_object()?.iter();
        // The second form is that of the object's page.
        let is_placeholder = |text: &str| text.starts_with(PLACEHOLDER) || text == "(hidden)";
        let (key, _) = values.find(|(_, value)| value.as_str().is_some_and(is_placeholder))?;
        Some(format!("{}[{key}]", path.join(".")))
    })
}
