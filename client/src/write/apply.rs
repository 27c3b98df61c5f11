//! Server-side apply: a file states the fields that it wants, and leaves all others to their managers.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::gateway::{ItemOperation, ItemResult};
use bcs_model::json::ValueExt;
use bcs_model::status::{Cause, Reason, Status};
use serde_json::{Value, json};

use super::adopt::Adoption;
use super::create::Verb;
use super::{Effect, Outcome, Written, refuse_if_changed, retry_on_conflict, unknown_fields};
use crate::api::{Collection, MERGE_PATCH, WriteOptions, item, object_in};
use crate::error::{Error, found};
use crate::text::non_empty;
use bcs_model::object::portable::without_server_fields;
use bcs_model::object::{Identity, RESOURCE_VERSION, STATUS};

/// What a file that was saved from a stored object says about that object.
pub(super) struct Precondition<'a> {
    uid: Option<&'a str>,
    saved_version: &'a str,
    /// An [`Adoption`] gives the object a new version without changing its content, so that version replaces the
    /// saved one.
    adopted_version: OnceLock<String>,
}

impl<'a> Precondition<'a> {
    /// `None` for a file without a `resourceVersion`.
    pub(super) fn of(wanted: &'a Value) -> Option<Self> {
        let saved_version = non_empty(wanted.str_at(RESOURCE_VERSION))?;
        Some(Self { uid: non_empty(wanted.uid()), saved_version, adopted_version: OnceLock::new() })
    }

    /// The version in a file that was saved from another object says nothing about this one.
    pub(super) fn is_about(&self, live: &Value) -> bool {
        self.uid.is_none_or(|uid| uid == live.uid())
    }

    pub(super) fn version(&self) -> &str {
        self.adopted_version.get().map_or(self.saved_version, String::as_str)
    }
}

impl Collection<'_> {
    /// Gives an object the values that `wanted` states, and creates it if it is missing.
    ///
    /// It removes only what this client set earlier and `wanted` leaves out. A `resourceVersion` in `wanted` is a
    /// condition, unless its `uid` shows that the file was saved from another object.
    pub async fn apply(&self, wanted: &Value, options: WriteOptions) -> Result<Written, Error> {
        let mut configuration = configuration(wanted, self.kind.has_status);
        let precondition = if options.force { None } else { Precondition::of(wanted) };
        loop {
            let attempt = || self.apply_once(&configuration, precondition.as_ref(), options);
            match retry_on_conflict(Error::is_version_conflict, attempt).await {
                // Each round drops at least one field, so this ends.
                Err(error) => unknown_fields::drop_or_refuse(&mut configuration, error, self.api, options)?,
                written => return written,
            }
        }
    }

    async fn apply_once(
        &self,
        configuration: &Value,
        precondition: Option<&Precondition<'_>>,
        options: WriteOptions,
    ) -> Result<Written, Error> {
        let Some(live) = found(self.get(configuration.name()).await)? else {
            let stored = self.add_by(Verb::Apply, configuration, options).await?;
            return Ok(Written::new(Outcome::Created, stored));
        };
        if live.is_terminating() {
            return Err(being_deleted());
        }

        // A file saved from an earlier version is accepted only if it would change nothing.
        let precondition = precondition.filter(|precondition| precondition.is_about(&live));
        if precondition.is_some_and(|precondition| precondition.version() != live.str_at(RESOURCE_VERSION)) {
            return refuse_if_changed(self.dry_run_apply(&live, configuration, options).await?);
        }
        if options.dry_run {
            return self.dry_run_apply(&live, configuration, options).await;
        }

        // Take over the fields that `create` and `update` set, so that the apply can remove them.
        if let Some(adoption) = Adoption::of(&live, configuration) {
            // The adoption gives the object a new version. If the apply were refused after that, the user's file would
            // have become outdated for nothing, so a dry run checks it first.
            if precondition.is_some() {
                self.dry_run_apply(&live, configuration, options).await?;
            }
            let adopted = self.patch(&[live.name()], MERGE_PATCH, &adoption.patch(&live), options).await?;
            if let Some(precondition) = precondition {
                precondition.adopted_version.get_or_init(|| adopted.str_at(RESOURCE_VERSION).to_owned());
            }
        }

        // The server enforces the precondition too, in case someone has written since the read above.
        let mut configuration = configuration.clone();
        if let Some(precondition) = precondition {
            configuration.set_at(RESOURCE_VERSION, precondition.version());
        }
        let (stored, effects) = self.force_apply(&configuration, options).await?;
        Ok(Written { outcome: Outcome::between(&live, &stored), stored, effects })
    }

    /// The dry run of an apply over `live`.
    async fn dry_run_apply(
        &self,
        live: &Value,
        configuration: &Value,
        options: WriteOptions,
    ) -> Result<Written, Error> {
        let options = options.dry();
        let Some(adoption) = Adoption::of(live, configuration) else {
            let (stored, effects) = self.force_apply(configuration, options).await?;
            return Ok(Written { outcome: Outcome::between(live, &stored), stored, effects });
        };

        // A dry run alone would not store the adoption. In a changeset, the apply sees it.
        let mut configuration = configuration.clone();
        configuration.put_at(&["metadata", "namespace"], live.at(&["metadata", "namespace"]));
        let items = vec![
            item(ItemOperation::Patch, &adoption.patch(live))?,
            item(ItemOperation::Apply, &configuration)?,
        ];
        let items = self.api.submit(items, options, true).await?.result.items;
        if let Some(refusal) = items.iter().find_map(ItemResult::refusal) {
            return Err(refusal.into());
        }
        let applied = items.into_iter().last().unwrap_or_default();
        applied.warnings.iter().for_each(|warning| self.api.gateway.warn(warning));
        let stored = object_in(applied.after.as_deref())?.unwrap_or_default();
        let effects = overridden_managers(&applied.overridden);
        Ok(Written { outcome: Outcome::between(live, &stored), stored, effects })
    }

    /// Applies, and forces the apply if it conflicts with other field managers. The first try does not force, because
    /// only a refusal names those managers.
    async fn force_apply(
        &self,
        configuration: &Value,
        options: WriteOptions,
    ) -> Result<(Value, Vec<Effect>), Error> {
        let request = || self.request_to(Verb::Apply, configuration, options);
        let error = match self.api.call(request()?).await {
            Ok(stored) => return Ok((stored, Vec::new())),
            Err(error) => error,
        };
        let overridden = overridden_managers(error.causes());
        if overridden.is_empty() {
            return Err(error);
        }
        Ok((self.api.call(request()?.query(&[("force", "true")])).await?, overridden))
    }
}

/// What a file says, in the form that server-side apply takes.
pub(super) fn configuration(wanted: &Value, has_status: bool) -> Value {
    let mut configuration = without_server_fields(wanted);
    if has_status {
        configuration.remove_at(STATUS);
    }
    // A server records `stringData` under its own name, and so would never remove a key from `data`.
    encode_string_data(&mut configuration);
    configuration
}

pub(super) fn being_deleted() -> Error {
    let message =
        "it is being deleted, and would take the file's values with it; apply again once it is gone";
    Status::new(Reason::Conflict, message).into()
}

/// Moves a Secret's `stringData` into `data`, as a server stores it. Any other object is left alone.
pub(super) fn encode_string_data(secret: &mut Value) {
    if !Identity::of(secret).is_secret() {
        return;
    }
    let Some(Value::Object(texts)) = secret.get("stringData").cloned() else { return };
    for (key, text) in texts {
        // Whatever is not text stays, for the server to refuse.
        if let Value::String(text) = text {
            secret.set_at(&["data", &key], BASE64_STANDARD.encode(text));
            secret.remove_at(&["stringData", &key]);
        }
    }
    if secret["stringData"] == json!({}) {
        secret.remove_at(&["stringData"]);
    }
}

/// The field managers that a refused apply conflicts with, each with its fields.
pub(super) fn overridden_managers(causes: &[Cause]) -> Vec<Effect> {
    let mut by_manager = BTreeMap::<&str, Vec<String>>::new();
    for cause in causes.iter().filter(|cause| cause.reason == "FieldManagerConflict") {
        // The message reads: conflict with "kubectl" with subresource "scale" using apps/v1
        let manager = cause.message.split('"').nth(1).unwrap_or(&cause.message);
        by_manager.entry(manager).or_default().push(cause.field.trim_start_matches('.').to_owned());
    }
    let effect = |(manager, fields): (&str, _)| Effect::Overrode { manager: manager.to_owned(), fields };
    by_manager.into_iter().map(effect).collect()
}
