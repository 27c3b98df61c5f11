//! Putting what was typed onto an object that others may have changed meanwhile.

use std::collections::BTreeSet;

use serde_json::Value;

/// The forms of an object that the editor shows, which lack what servers set and the values of a Secret.
#[derive(Clone, Copy)]
pub(super) struct Versions<'a> {
    /// What the editor began with.
    pub(super) base: Option<&'a Value>,
    /// What the visitor has made of that.
    pub(super) typed: Option<&'a Value>,
    /// What the editor would begin with now.
    pub(super) latest: Option<&'a Value>,
}

/// Gives the stored object the changes from `base` to `typed`, and leaves all else as it is stored. A list counts as one
/// value. Where somebody else has changed the same field, the typed value wins and its path is added to `overlaps`.
pub(super) fn merge(
    versions: Versions,
    stored: Option<Value>,
    path: &str,
    overlaps: &mut Vec<String>,
) -> Option<Value> {
    let Versions { base, typed, latest } = versions;
    if base == typed {
        return stored;
    }
    if let Some(Value::Object(typed_fields)) = typed
        && base.is_none_or(Value::is_object)
        && let Some(Value::Object(mut fields)) = stored
    {
        let base_keys = base.and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
        for key in BTreeSet::from_iter(base_keys.chain(typed_fields.keys())) {
            let [base, typed, latest] = [base, typed, latest].map(|value| value?.get(key));
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            if let Some(value) = merge(Versions { base, typed, latest }, fields.remove(key), &path, overlaps)
            {
                fields.insert(key.clone(), value);
            }
        }
        return Some(fields.into());
    }
    if latest != base && latest != typed {
        overlaps.push(path.to_owned());
    }
    typed.cloned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_was_typed_changes_and_overlaps_are_named() {
        let base = json!({"data": {"mine": 1, "theirs": 1, "both": 1, "alike": 1, "dropped": 1, "secret": "(hidden)"}});
        let typed = json!({"data": {"mine": 2, "theirs": 1, "both": 2, "alike": 2, "secret": "(hidden)"}, "tags": {"a": 1}});
        let latest = json!({"data": {"mine": 1, "theirs": 3, "both": 3, "alike": 2, "dropped": 1, "secret": "(hidden)"}, "tags": {"b": 1}});
        let mut stored = latest.clone();
        stored["data"]["secret"] = json!("real");
        stored["status"] = json!("kept");

        let mut overlaps = Vec::new();
        let merged = merge(
            Versions { base: Some(&base), typed: Some(&typed), latest: Some(&latest) },
            Some(stored),
            "",
            &mut overlaps,
        );
        let data = json!({"mine": 2, "theirs": 3, "both": 2, "alike": 2, "secret": "real"});
        assert_eq!(merged.unwrap(), json!({"data": data, "tags": {"a": 1, "b": 1}, "status": "kept"}));
        assert_eq!(overlaps, ["data.both"]);
    }
}
