//! Creating the objects of a text. It is the client's own batch, so a text means what it means to `bcs-client create
//! --atomic` or `apply --atomic`: owners come first, and exported objects get their new owners' uids.

use bcs_client::manifest::{self, Manifest};
use bcs_client::{Action, Api, Batch, Effect, Outcome as Written, Progress, Report, WriteOptions};
use bcs_model::gateway::ItemOutcome;
use bcs_model::json::ValueExt;
use bcs_model::object::portable::comparable;
use bcs_model::object::{Identity, STATUS};
use bcs_model::text::a_few;
use maud::{Markup, html};

use super::problems::{Problem, Problems};
use super::text::{Outcome, PLAN_HAS_CHANGED, Plan, Saved, parse, refuse_placeholders};
use crate::digest::fingerprint;
use crate::html::{Planned, Tone, notice};
use crate::view::View;

const MOST_OBJECTS: usize = 500;
const MOST_REFUSALS: usize = 20;

/// Saves the text if the form asks for that and names the plan that would be carried out. Otherwise it makes the plan.
pub(super) async fn attempt(view: &View<'_>, text: &str) -> Result<Outcome, Problems> {
    let form = &view.visit.form;
    let gateway = view.visit.gateway_for_writing()?;
    let api = gateway.cluster(view.place.name());
    let batch = batch(view, &api);
    let mut manifests = parse(text)?;
    if manifests.len() > MOST_OBJECTS {
        return Err(Problem::general(format!(
            "The text has more than {MOST_OBJECTS} objects. `bcs-client apply` takes more."
        ))
        .into());
    }
    refuse_placeholders(&manifests, text)?;
    batch.drop_stray_namespaces(&mut manifests).await?;
    let manifests = manifest::distinct(manifests, batch.namespace)
        .map_err(|errors| Problems(errors.into_iter().map(Problem::from).collect()))?;

    let mut reports = Vec::new();
    let progress = batch.plan(&manifests, |report| reports.push(report)).await;
    let reports = accepted(progress, reports, &manifests, text)?;
    let fingerprint = fingerprint_of(text, &reports);
    let wants_to_save = form.get("action") == "save";
    if wants_to_save && form.get("reviewed") == fingerprint {
        let mut reports = Vec::new();
        // The plan has just given the objects' warnings.
        let api = api.without_warnings();
        let progress =
            Batch { api: &api, ..batch }.run_atomically(&manifests, |report| reports.push(report)).await;
        let reports = accepted(progress, reports, &manifests, text)?;
        let objects = reports.iter().map(|report| identity_of(view, batch, report)).collect();
        return Ok(Outcome::Saved(Saved { objects, changeset: gateway.changeset() }));
    }

    let has_changes = reports.iter().any(|report| !matches!(report.result, Ok(Written::Unchanged)));
    let mut cards = Vec::new();
    for report in reports {
        cards.push(planned(view, batch, report).card(manifests.len(), false).await?);
    }
    let markup = html! {
        @if wants_to_save { (notice(Tone::Warning, PLAN_HAS_CHANGED)) }
        div.cards { @for card in cards { (card) } }
    };
    Ok(Outcome::Planned(Plan { markup, fingerprint: if has_changes { Some(fingerprint) } else { None } }))
}

/// It writes under the client's field manager, so that a later `bcs-client apply` of the same text takes over from it.
fn batch<'a>(view: &'a View, api: &'a Api) -> Batch<'a> {
    Batch {
        api,
        action: if view.visit.form.has("apply") { Action::Apply } else { Action::Create },
        namespace: view.visit.query().given("namespace").unwrap_or("default"),
        options: WriteOptions::default(),
        purge: false,
    }
}

/// The reports, if every object has one and none is a refusal.
fn accepted<'a>(
    progress: Result<Progress, bcs_client::Error>,
    reports: Vec<Report<'a>>,
    manifests: &[Manifest],
    text: &str,
) -> Result<Vec<Report<'a>>, Problems> {
    let is_whole = reports.len() == manifests.len() && reports.iter().all(|report| report.result.is_ok());
    if is_whole && matches!(progress, Ok(Progress::Ran)) {
        return Ok(reports);
    }
    let refusals = reports.into_iter().filter_map(|report| Some((report.result.err()?, report.manifest)));
    let mut problems = Vec::from_iter(
        refusals.take(MOST_REFUSALS).flat_map(|(error, manifest)| Problem::in_refusal(error, manifest, text)),
    );
    // In Kubernetes, the failure of several writes also says what they have left behind.
    if let Err(failure) = progress {
        problems.extend(Problems::from(failure).0);
    }
    if problems.is_empty() {
        problems.push(Problem::general("Not all of the objects could be checked. Try again."));
    }
    Err(Problems(problems))
}

/// Changes with the text, and with what would be written over.
fn fingerprint_of(text: &str, reports: &[Report]) -> String {
    let present =
        |report: &Report| report.before.as_ref().map(|object| comparable(object, &[STATUS]).to_string());
    let mut parts = Vec::from_iter(reports.iter().filter_map(present));
    parts.push(text.to_owned());
    fingerprint(&Vec::from_iter(parts.iter().map(String::as_str)))
}

fn identity_of(view: &View, batch: Batch, report: &Report) -> Identity {
    let mut identity = Identity::of(&report.manifest.object);
    // The title has the name that the server has generated, if the text has none.
    if report.manifest.object.name().is_empty() {
        identity.name = report.title.rsplit('/').next().unwrap_or_default().into();
    }
    if identity.namespace.is_empty() && view.kind_of(&identity).is_some_and(|kind| kind.namespaced) {
        identity.namespace = batch.namespace.into();
    }
    identity
}

fn planned(view: &View, batch: Batch, report: Report) -> Planned {
    let outcome = match report.result {
        Ok(Written::Created) => ItemOutcome::Created,
        Ok(Written::Updated) => ItemOutcome::Updated,
        Ok(Written::Unchanged) => ItemOutcome::Unchanged,
        _ => ItemOutcome::Unchecked,
    };
    let notices = html! { @for effect in &report.effects { (describe(effect)) } };
    Planned {
        title: identity_of(view, batch, &report).to_string(),
        outcome,
        notices,
        before: report.before,
        after: report.after,
    }
}

fn describe(effect: &Effect) -> Markup {
    let text = match effect {
        Effect::CreatesNamespace(name) => format!("The missing namespace {name} is created too."),
        Effect::MissingOwner(owner) => format!("It loses its owner {owner}, which is not in this cluster."),
        Effect::Overrode { manager, fields } => {
            format!("It takes over from the manager {manager:?}: {}", a_few(fields))
        }
        Effect::Incompatible(found) => format!("Stored objects do not fit this schema: {}", a_few(found)),
        Effect::Removed(path) => format!("It loses the field {path}."),
        Effect::Cascades(others) => format!("It takes with it: {}", a_few(others)),
    };
    notice(Tone::Warning, &text)
}
