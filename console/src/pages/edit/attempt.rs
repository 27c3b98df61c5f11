//! From the editor's text to a plan, and from a plan that has been seen to a write.

use bcs_client::manifest::{self, Manifest};
use bcs_client::{ChangesetAnswer, Error, SchemaProblem, WriteOptions, found, item};
use bcs_model::codec;
use bcs_model::gateway::{ChangesetResult, ItemOperation, ItemOutcome};
use bcs_model::json::ValueExt;
use bcs_model::object::portable::without_server_fields;
use bcs_model::object::{Identity, STATUS};
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Reason;
use bcs_model::text::a_few;
use maud::{Markup, html};
use serde_json::Value;

use super::merge::{Versions, merge};
use super::problems::{Problem, Problems};
use super::secrets::{stray_placeholder, with_placeholders};
use crate::digest::fingerprint;
use crate::html::{Tone, checkbox, difference, notice, plan};
use crate::links::Link;
use crate::pages::object::Target;
use crate::view::View;
use crate::visit::WRITE;

/// A controller may write the status between the read and the write, again and again.
const TRIES: usize = 5;
/// The largest object takes 3 MiB as JSON.
const MAX_TEXT_BYTES: usize = 4 << 20;
const MOST_REFUSALS: usize = 20;

pub(super) enum Outcome {
    Saved(ChangesetResult),
    Planned(Plan),
    /// The object that is being edited has been deleted. The link creates it anew.
    Gone(Link),
}

pub(super) struct Plan {
    pub(super) markup: Markup,
    /// What the form must send back in order to save this very plan. A plan without any change has none.
    pub(super) fingerprint: Option<String>,
}

/// The writes that a text asks for.
struct Writes {
    operation: ItemOperation,
    /// Each with the object to send.
    manifests: Vec<Manifest>,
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

pub(super) fn parse(text: &str) -> Result<Vec<Manifest>, Problems> {
    if text.len() > MAX_TEXT_BYTES {
        let message = format!(
            "The text has more than {} MiB. `bcs-client apply` takes larger files.",
            MAX_TEXT_BYTES >> 20
        );
        return Err(Problem::general(message).into());
    }
    let manifests = manifest::parse("the text", text.as_bytes(), None)?;
    if manifests.is_empty() {
        return Err(Problem::general("The text holds no object.").into());
    }
    Ok(manifests)
}

/// Saves the text if the form asks for that and names the plan that would be carried out. Otherwise it makes the plan.
/// Without a `target`, the text's objects are created.
pub(super) async fn attempt(
    view: &View<'_>,
    target: Option<&Target>,
    text: &str,
) -> Result<Outcome, Problems> {
    let form = &view.visit.form;
    let wants_to_save = form.get("action") == "save";
    let mut tries = 1;
    loop {
        let writes = match target {
            Some(target) => match found(target.get(view).await)? {
                Some(stored) => update(view, target, stored, text).await?,
                None => return Ok(Outcome::Gone(view.place.list(&target.kind).join("new"))),
            },
            None => creates(view, text)?,
        };
        refuse_placeholders(&writes.manifests, text)?;
        let is_reviewed = form.get("reviewed") == writes.fingerprint;
        let saves = wants_to_save && is_reviewed && (!writes.loses_fields || form.has("force"));

        let items = writes.manifests.iter().map(|manifest| item(writes.operation, &manifest.object));
        let items = items.collect::<Result<_, Error>>()?;
        let options = WriteOptions { dry_run: !saves, ..WRITE };
        let answer = view.api_for_writing()?.submit(items, options, !saves).await?;
        if answer.failure.as_ref().is_some_and(|failure| failure.reason == Reason::Conflict)
            && target.is_some()
            && tries < TRIES
        {
            tries += 1;
            continue;
        }
        let result = accepted(answer, &writes.manifests, text)?;
        if saves {
            return Ok(Outcome::Saved(result));
        }

        let has_changes = result.items.iter().any(|item| item.outcome != ItemOutcome::Unchanged);
        let markup = html! {
            @if wants_to_save && !is_reviewed {
                (notice(Tone::Warning, "Nothing was saved, since the text or the object has changed after the last plan. This is the new one."))
            } @else if wants_to_save {
                (notice(Tone::Warning, "Nothing was saved. Keep the fields in the schema, or tick the box to lose them."))
            }
            (writes.remarks)
            (plan(&result, false).await?)
            @if writes.loses_fields { (checkbox("Save although stored objects lose these fields", "force", false)) }
        };
        return Ok(Outcome::Planned(Plan {
            markup,
            fingerprint: if has_changes { Some(writes.fingerprint) } else { None },
        }));
    }
}

fn refuse_placeholders(manifests: &[Manifest], text: &str) -> Result<(), Problems> {
    for manifest in manifests {
        if let Some(field) = stray_placeholder(&manifest.object) {
            let message =
                "this only stands for a value, which cannot be moved or copied unseen: type the value itself";
            return Err(Problems(Problem::in_fields(&[(&field, message)], manifest, text)));
        }
    }
    Ok(())
}

fn accepted(
    ChangesetAnswer { result, failure }: ChangesetAnswer,
    manifests: &[Manifest],
    text: &str,
) -> Result<ChangesetResult, Problems> {
    let Some(failure) = failure else { return Ok(result) };
    let refusals =
        result.items.iter().zip(manifests).filter_map(|(item, manifest)| Some((item.refusal()?, manifest)));
    let mut problems = Vec::from_iter(
        refusals
            .take(MOST_REFUSALS)
            .flat_map(|(refusal, manifest)| Problem::in_refusal(refusal, manifest, text)),
    );
    // In Kubernetes, the failure of several writes also says what they have left behind.
    if problems.is_empty() || (!result.atomic && manifests.len() > 1) {
        problems.push(Problem::general(failure.message));
    }
    Err(Problems(problems))
}

fn creates(view: &View, text: &str) -> Result<Writes, Problems> {
    let mut manifests = parse(text)?;
    for Manifest { object, .. } in &mut manifests {
        // The text may be a copy of an object that exists elsewhere.
        *object = without_server_fields(object);
        // The gateway ignores the namespace of an object whose kind has none.
        if object.namespace().is_empty()
            && let Some(namespace) = view.visit.query().given("namespace")
        {
            object.set_at(&["metadata", "namespace"], namespace);
        }
    }
    let fingerprint = fingerprint(&[text]);
    Ok(Writes {
        operation: ItemOperation::Create,
        manifests,
        fingerprint,
        remarks: Markup::default(),
        loses_fields: false,
    })
}

async fn update(view: &View<'_>, target: &Target, stored: Value, text: &str) -> Result<Writes, Problems> {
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
    Ok(Writes {
        operation: ItemOperation::Update,
        manifests: vec![manifest],
        fingerprint,
        remarks,
        loses_fields,
    })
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
    if Identity::of(&manifest.object) != target.identity
        || manifest.object["apiVersion"] != target.kind.api_version()
    {
        let message = format!(
            "the apiVersion, kind, namespace and name of {} cannot change; to make a copy, paste this text into Create",
            target.identity
        );
        return Err(Problem::at(manifest.source.line, message).into());
    }
    Ok(manifest)
}
