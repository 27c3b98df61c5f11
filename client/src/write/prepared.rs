//! One object's create, apply, update or delete as items of a changeset. It means what the same write means alone.

use bcs_model::gateway::{ChangesetItem, ItemOperation, ItemResult};
use bcs_model::json::ValueExt;
use bcs_model::object::{OWNERS, RESOURCE_VERSION};
use serde_json::{Value, json};

use super::adopt::Adoption;
use super::apply::{Precondition, being_deleted, configuration, overridden_managers};
use super::create::as_new;
use super::update::{is_outdated, removals, updated};
use super::{Outcome, Written, unknown_fields};
use crate::api::{Api, WriteOptions, item, object_in};
use crate::error::Error;

/// A write that is ready to be sent.
pub(crate) struct Prepared {
    operation: ItemOperation,
    object: Value,
    if_exists: bool,
    /// A patch that goes just before it.
    adoption: Option<Value>,
    /// A patch that goes after all other writes, with the references to owners that come later.
    late_owners: Option<Value>,
    /// Whether the file was saved from an earlier version, and so is accepted only if it changes nothing.
    pub(crate) is_outdated: bool,
}

impl Prepared {
    fn new(operation: ItemOperation, object: Value) -> Self {
        Self { operation, object, if_exists: false, adoption: None, late_owners: None, is_outdated: false }
    }

    pub(crate) fn create(wanted: &Value) -> Self {
        Self::new(ItemOperation::Create, as_new(wanted))
    }

    pub(crate) fn apply(
        wanted: &Value,
        live: Option<&Value>,
        has_status: bool,
        options: WriteOptions,
    ) -> Result<Self, Error> {
        let mut prepared = Self::new(ItemOperation::Apply, configuration(wanted, has_status));
        let Some(live) = live else { return Ok(prepared) };
        if live.is_terminating() {
            return Err(being_deleted());
        }
        prepared.adoption = Adoption::of(live, &prepared.object).map(|adoption| adoption.patch(live));
        if !options.force
            && let Some(precondition) = Precondition::of(wanted)
            && precondition.is_about(live)
        {
            prepared.is_outdated = precondition.version() != live.str_at(RESOURCE_VERSION);
            // An adoption has that condition already, and gives the object a new version.
            if prepared.adoption.is_none() {
                prepared.object.put_at(RESOURCE_VERSION, live.at(RESOURCE_VERSION));
            }
        }
        Ok(prepared)
    }

    pub(crate) fn update(wanted: &Value, live: &Value, options: WriteOptions) -> Self {
        let is_outdated = !options.force && is_outdated(wanted, live);
        Self { is_outdated, ..Self::new(ItemOperation::Update, updated(live, wanted)) }
    }

    pub(crate) fn delete(named: &Value, if_exists: bool) -> Self {
        Self { if_exists, ..Self::new(ItemOperation::Delete, outline_of(named)) }
    }

    pub(crate) fn set_late_owners(&mut self, references: Vec<Value>) {
        let mut patch = outline_of(&self.object);
        patch.set_at(OWNERS, references);
        self.late_owners = Some(patch);
    }

    /// Its items, of which the last is the write itself.
    pub(crate) fn items(&self) -> Result<Vec<ChangesetItem>, Error> {
        let mut items = Vec::from_iter(
            self.adoption.as_ref().map(|patch| item(ItemOperation::Patch, patch)).transpose()?,
        );
        items.push(ChangesetItem { if_exists: self.if_exists, ..item(self.operation, &self.object)? });
        Ok(items)
    }

    pub(crate) fn late_item(&self) -> Result<Option<ChangesetItem>, Error> {
        self.late_owners.as_ref().map(|patch| item(ItemOperation::Patch, patch)).transpose()
    }

    /// Mends the write so that it can be sent again, or returns the refusal.
    pub(crate) fn mend(&mut self, refusal: Error, api: &Api, options: WriteOptions) -> Result<(), Error> {
        if self.operation != ItemOperation::Apply {
            return Err(refusal);
        }
        unknown_fields::drop_or_refuse(&mut self.object, refusal, api, options)
    }

    /// What the write came to, given its own item's result. Unless the answer has objects, only the name is `stored`.
    pub(crate) fn conclude(&self, result: &ItemResult, live: Option<&Value>) -> Result<Written, Error> {
        let outcome = Outcome::from(result.outcome);
        if self.is_outdated && outcome != Outcome::Unchanged {
            return Err(Error::Outdated);
        }
        let after = object_in(result.after.as_deref())?;
        let mut effects = overridden_managers(&result.overridden);
        if self.operation == ItemOperation::Update
            && let (Some(live), Some(after)) = (live, &after)
        {
            effects.extend(removals(live, self.object.clone(), after));
        }
        Ok(Written {
            outcome,
            stored: after.unwrap_or_else(|| json!({"metadata": {"name": result.name}})),
            effects,
        })
    }
}

/// An object's type, name and namespace, and nothing else.
pub(super) fn outline_of(object: &Value) -> Value {
    let mut outline = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": {"name": object.name()}});
    outline.put_at(&["metadata", "namespace"], object.at(&["metadata", "namespace"]));
    outline
}
