//! Replacing an object with what a file says, as BCS's `update` does.

use std::collections::{HashMap, HashSet, VecDeque};

use bcs_model::json::ValueExt;
use serde_json::Value;

use super::apply::encode_string_data;
use super::{Effect, Outcome, Written, refuse_if_changed, retry_on_conflict};
use crate::api::{Collection, WriteOptions};
use crate::error::Error;
use bcs_model::object::portable::{keep_filled_in, without_server_fields};
use bcs_model::object::{RESOURCE_VERSION, SET_BY_CONTROLLERS};

impl Collection<'_> {
    /// Makes a stored object say what `wanted` says, keeping the finalizers, owners and status that it
    /// does not mention. A `resourceVersion` in `wanted` is a condition.
    pub async fn update(&self, wanted: &Value, options: WriteOptions) -> Result<Written, Error> {
        retry_on_conflict(Error::is_version_conflict, || self.update_once(wanted, options)).await
    }

    async fn update_once(&self, wanted: &Value, options: WriteOptions) -> Result<Written, Error> {
        let live = self.get(wanted.name()).await?;
        // An outdated file is accepted only if it would change nothing, which a dry run shows.
        if !options.force && is_outdated(wanted, &live) {
            return refuse_if_changed(self.write_over(&live, wanted, options.dry()).await?);
        }
        self.write_over(&live, wanted, options).await
    }

    async fn write_over(
        &self,
        live: &Value,
        wanted: &Value,
        options: WriteOptions,
    ) -> Result<Written, Error> {
        let sent = updated(live, wanted);
        let stored = self.replace(&sent, options).await?;
        Ok(Written {
            outcome: Outcome::between(live, &stored),
            effects: removals(live, sent, &stored),
            stored,
        })
    }
}

/// Whether a file was saved from an earlier version of `live`, or from another object of the same name.
pub(super) fn is_outdated(wanted: &Value, live: &Value) -> bool {
    let version = wanted.str_at(RESOURCE_VERSION);
    if version.is_empty() {
        return false;
    }
    let is_another_object = !wanted.uid().is_empty() && wanted.uid() != live.uid();
    is_another_object || version != live.str_at(RESOURCE_VERSION)
}

/// What to send so that `live` becomes `wanted`, provided that nobody writes in between.
pub(super) fn updated(live: &Value, wanted: &Value) -> Value {
    let mut object = wanted.clone();
    object.put_at(RESOURCE_VERSION, live.at(RESOURCE_VERSION));
    object.remove_at(&["metadata", "uid"]);
    for path in SET_BY_CONTROLLERS.iter().filter(|path| wanted.at(path).is_none()) {
        object.put_at(path, live.at(path));
    }
    keep_filled_in(live, &mut object);
    object
}

/// The fields that an update has removed. A key that was sent as `stringData` is not among them.
pub(super) fn removals(live: &Value, mut sent: Value, stored: &Value) -> Vec<Effect> {
    encode_string_data(&mut sent);
    let mut effects = Vec::new();
    note_removals("", &without_server_fields(live), &sent, stored, &mut effects);
    effects
}

/// Notes what `old` had and the write did not send: it is gone from `new`, or back at its default.
fn note_removals(path: &str, old: &Value, sent: &Value, new: &Value, effects: &mut Vec<Effect>) {
    if old == new {
        return;
    }
    match (old, new) {
        // Even if a whole map is gone, its keys are named one by one, so that users see each label or Secret key.
        (Value::Object(fields), Value::Object(_) | Value::Null) if !fields.is_empty() => {
            let dot = if path.is_empty() { "" } else { "." };
            for (key, field) in fields {
                note_removals(&format!("{path}{dot}{key}"), field, &sent[key], &new[key], effects);
            }
        }
        (Value::Array(old_items), Value::Array(new_items)) => {
            for (index, new_index) in changed_items(old_items, new_items) {
                let path = match old[index]["name"].as_str() {
                    Some(name) => format!("{path}[name={name:?}]"),
                    None => format!("{path}[{index}]"),
                };
                match new_index {
                    Some(at) => note_removals(&path, &old[index], &sent[at], &new[at], effects),
                    None => effects.push(Effect::Removed(path)),
                }
            }
        }
        _ => {
            if new.is_null() || sent.is_null() {
                effects.push(Effect::Removed(path.to_owned()));
            }
        }
    }
}

/// The index of each old item that is not in the new list unchanged, and that of the new item which replaces it, if
/// any. An item with a name is replaced by one of the same name, and any other by the one at its index.
fn changed_items(old: &[Value], new: &[Value]) -> Vec<(usize, Option<usize>)> {
    let old_set = HashSet::<&Value>::from_iter(old);
    let new_set = HashSet::<&Value>::from_iter(new);
    let mut added_by_name = HashMap::<&Value, VecDeque<usize>>::new();
    for (index, item) in new.iter().enumerate().filter(|(_, item)| !old_set.contains(item)) {
        added_by_name.entry(&item["name"]).or_default().push_back(index);
    }

    let mut changed = Vec::new();
    for (index, item) in old.iter().enumerate().filter(|(_, item)| !new_set.contains(item)) {
        let successor = match item.get("name") {
            Some(name) => added_by_name.get_mut(name).and_then(VecDeque::pop_front),
            None if new.get(index).is_some_and(|other| !old_set.contains(other)) => Some(index),
            None => None,
        };
        changed.push((index, successor));
    }
    changed
}
