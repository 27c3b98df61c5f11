//! What place a write gets in the history, where that depends on more than its kind.

use bcs_model::json::ValueExt;
use bcs_store::{Class, Keep};
use serde_json::Value;

use super::{Attempt, Existing};
use crate::key;

/// A status write changes these along with the status. The generation rises if the kind has no `status` subresource.
const BOOKKEEPING: [&str; 3] = ["generation", "managedFields", "resourceVersion"];
/// Starts the key of a note that a cascade began a Secret's deletion. The note holds the Secret's uid.
const TAKEN: &str = "taken:";
const NOTE: Class = Class { encrypted: false, keep: Keep::Nothing };

impl Attempt<'_> {
    /// An update that changes only the status must not push a change of content out of the history.
    pub(super) fn class_of_update(&self, old: &Value, new: &Value) -> Class {
        let is_minor = self.kind.class.keep == Keep::Version
            && equal_but_for(&["metadata", "status"], old, new)
            && equal_but_for(&BOOKKEEPING, &old["metadata"], &new["metadata"]);
        if is_minor { Class { keep: Keep::MinorVersion, ..self.kind.class } } else { self.kind.class }
    }

    /// A finalizer can hold a Secret that a cascade has marked, and then it is a user's write that removes it.
    /// So the marking leaves a note for that write.
    pub(super) fn note_if_taken(&mut self, existing: &Existing) {
        if self.kind.prefix == key::SECRETS && self.request.is_internal() && !existing.object.is_terminating()
        {
            self.transaction.put(&note_key(existing), existing.object.uid().to_owned().into(), NOTE);
        }
    }

    /// Removes a Secret. One that a cascade took stays in the history, as part of its first owner's cascade.
    /// The server deletes a Secret only when its namespace or its owners go.
    pub(super) fn remove_secret(&mut self, existing: &Existing) {
        let Existing { entry, object } = existing;
        let note_key = note_key(existing);
        let note = self.transaction.get(&note_key);
        let is_taken = if object.is_terminating() {
            note.as_ref().is_some_and(|note| note.body == object.uid())
        } else {
            self.request.is_internal()
        };
        let mut class = self.kind.class;
        if is_taken {
            class.keep = Keep::Version;
            let owner = object.items_at(&["metadata", "ownerReferences"]).first();
            if let Some(uid) = owner.and_then(|owner| owner.str_at(&["uid"]).parse().ok()) {
                self.transaction.set_cascade(uid);
            }
        }
        self.transaction.delete(&entry.key, entry.body.clone(), class);
        if let Some(note) = note {
            self.transaction.delete(&note_key, note.body.clone(), NOTE);
        }
    }
}

fn note_key(secret: &Existing) -> String {
    [TAKEN, &secret.entry.key].concat()
}

fn equal_but_for(ignored: &[&str], a: &Value, b: &Value) -> bool {
    let [a, b] = [a, b].map(|value| {
        value.as_object().into_iter().flatten().filter(|(name, _)| !ignored.contains(&name.as_str()))
    });
    a.eq(b)
}
