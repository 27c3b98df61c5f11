//! Changing one object: from the editor's text to a plan, and from a plan that has been seen to a write.

use bcs_client::manifest::Manifest;
use bcs_client::{ChangesetAnswer, SchemaProblem, WriteOptions, found, item};
use bcs_model::codec;
use bcs_model::gateway::{ItemOperation, ItemOutcome, ItemResult};
use bcs_model::json::ValueExt;
use bcs_model::object::STATUS;
use bcs_model::object::portable::without_server_fields;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Reason;
use bcs_model::text::a_few;
use maud::{Markup, html};
use serde_json::Value;

use super::merge::{Versions, merge};
use super::problems::{Problem, Problems};
use super::secrets::with_placeholders;
use super::text::{Outcome, PLAN_HAS_CHANGED, Plan, Saved, parse, refuse_placeholders};
use crate::digest::fingerprint;
use crate::html::{Tone, checkbox, difference, notice, plan};
use crate::pages::object::Target;
use crate::view::View;
use crate::visit::WRITE;

/// A controller may write the status between the read and the write, again and again.
const TRIES: usize = 5;

/// The write that a text asks for.
struct Update {
    /// The text's place, with the object to send.
    manifest: Manifest,
    /// Changes with the text, and with all but the status of the object that it replaces.
    fingerprint: String,
    /// What to know before saving.
    remarks: Markup,
    /// Whether stored objects would lose fields.
    loses_fields: bool,
}

/// The form of a stored object that the editor shows.
pub(super) fn editable(kind: &ResourceInfo, stored: &Value, salt: &str) -> Value {
    with_placeholders(written_by_users(kind, stored), salt)
}

fn written_by_users(kind: &ResourceInfo, stored: &Value) -> Value {
    let mut object = without_server_fields(stored);
    if kind.has_status {
        object.remove_at(STATUS);
    }
    object
}

/// Saves the text if the form asks for that and names the plan that would be carried out. Otherwise it makes the plan.
pub(super) async fn attempt(view: &View<'_>, target: &Target, text: &str) -> Result<Outcome, Problems> {
    let form = &view.visit.form;
    let wants_to_save = form.get("action") == "save";
    let mut tries = 1;
    loop {
        let Some(stored) = found(target.get(view).await)? else {
            return Ok(Outcome::Gone(view.place.list(&target.kind).join("new")));
        };
        let Update { manifest, fingerprint, remarks, loses_fields } =
            prepare(view, target, stored, text).await?;
        let is_reviewed = form.get("reviewed") == fingerprint;
        let saves = wants_to_save && is_reviewed && (!loses_fields || form.has("force"));

        let items = vec![item(ItemOperation::Update, &manifest.object)?];
        let options = WriteOptions { dry_run: !saves, ..WRITE };
        let ChangesetAnswer { result, failure } =
            view.api_for_writing()?.submit(items, options, !saves).await?;
        match result.items.iter().find_map(ItemResult::refusal).or(failure) {
            Some(refusal) if refusal.reason == Reason::Conflict && tries < TRIES => {
                tries += 1;
                continue;
            }
            Some(refusal) => return Err(Problems(Problem::in_refusal(refusal.into(), &manifest, text))),
            None => {}
        }
        if saves {
            view.visit.warn_of(&result);
            return Ok(Outcome::Saved(Saved {
                objects: vec![target.identity.clone()],
                changeset: result.changeset,
            }));
        }

        let has_changes = result.items.iter().any(|item| item.outcome != ItemOutcome::Unchanged);
        let markup = html! {
            @if wants_to_save && !is_reviewed { (notice(Tone::Warning, PLAN_HAS_CHANGED)) }
            @else if wants_to_save { (notice(Tone::Warning, "Nothing was saved. Keep the fields in the schema, or tick the box to lose them.")) }
            (remarks)
            (plan(&result, false).await?)
            @if loses_fields { (checkbox("Save although stored objects lose these fields", "force", false)) }
        };
        return Ok(Outcome::Planned(Plan {
            markup,
            fingerprint: if has_changes { Some(fingerprint) } else { None },
        }));
    }
}

async fn prepare(view: &View<'_>, target: &Target, stored: Value, text: &str) -> Result<Update, Problems> {
    let mut manifest = only_manifest(target, text)?;
    let base = codec::json(view.visit.form.get("base").as_bytes());
    let base = base
        .map_err(|_| Problem::general("The form is damaged: copy your text, and load the page again."))?
        .value;
    let fingerprint =
        fingerprint(&[text, stored.uid(), &written_by_users(&target.kind, &stored).to_string()]);

    let latest = editable(&target.kind, &stored, view.visit.form.get("salt"));
    let typed = written_by_users(&target.kind, &manifest.object);
    let mut overlaps = Vec::new();
    let versions = Versions { base: Some(&base), typed: Some(&typed), latest: Some(&latest) };
    manifest.object = merge(versions, Some(stored), "", &mut overlaps).unwrap_or_default();
    refuse_placeholders(std::slice::from_ref(&manifest), text)?;

    let mut incompatibilities = Vec::new();
    if target.identity.is_definition() {
        // A CRD that is invalid cannot be checked. The plan then says what is wrong with it, field by field.
        let options = WriteOptions { dry_run: true, ..WRITE };
        if let Ok(accepted) = target.collection(view).replace(&manifest.object, options).await {
            incompatibilities = view.api.check_stored_objects(&accepted, false).await?;
        }
    }
    let remarks = html! {
        @if latest != base {
            @if overlaps.is_empty() { (notice(Tone::Info, "Somebody else has changed this object since you began. Their changes are kept, and yours go on top.")) }
            @else { (notice(Tone::Warning, &format!("Somebody else has changed this object since you began. Saving replaces what they wrote in {}, and keeps the rest.", a_few(&overlaps)))) }
            details.card open[!overlaps.is_empty()] { summary { "Their changes" } (difference(Some(base), Some(latest))) }
        }
        @if !incompatibilities.is_empty() { (notice(Tone::Warning, &format!("Stored objects do not fit this schema: {}", a_few(&incompatibilities)))) }
    };
    let loses_fields =
        incompatibilities.iter().any(|found| matches!(found.problem, SchemaProblem::LosesField(_)));
    Ok(Update { manifest, fingerprint, remarks, loses_fields })
}

fn only_manifest(target: &Target, text: &str) -> Result<Manifest, Problems> {
    let mut manifests = parse(text)?;
    if let Some(second) = manifests.get(1) {
        return Err(Problem::at(
            second.source.line,
            "a second object starts here, and only one can be edited at a time",
        )
        .into());
    }
    let manifest = manifests.remove(0);
    let api_version = target.kind.api_version();
    let identity = &target.identity;
    let fixed = [
        ("apiVersion", &api_version),
        ("kind", &identity.kind),
        ("metadata.namespace", &identity.namespace),
        ("metadata.name", &identity.name),
    ];
    for (field, value) in fixed {
        if manifest.object.str_at(&Vec::from_iter(field.split('.'))) != value {
            let message = format!("this must stay {value:?}; to make a copy, paste the text into Create");
            return Err(Problems(Problem::in_fields(&[(field, &message)], &manifest, text)));
        }
    }
    Ok(manifest)
}
