//! `POST /clusters/{id}/history/{object path}`: takes one object back to an earlier version.

use axum::response::Response;
use bcs_model::object::portable::comparable;
use bcs_model::object::{FINALIZERS, OWNERS, SET_BY_CONTROLLERS, assigned};
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use bcs_store::{Operation, Revision, Version};
use serde_json::Value;

use super::UndoOptions;
use super::lifeline::{Lifeline, Outline};
use super::plan::{Over, Plan, Step};
use super::scope::Dependents;
use crate::drivers::kinds_in;
use crate::routes::changesets::Context;
use crate::routes::history::check_is_recorded;

/// An object's versions, and which of them differ from the present one.
struct Compared {
    lifeline: Lifeline,
    /// The index of the latest deletion, or of the latest version whose content differs.
    last_change: Option<usize>,
    /// The same, with the status counting as content.
    last_change_of_status: Option<usize>,
}

pub(crate) async fn rollback(context: Context, api: &ApiRequest) -> Result<Response, Status> {
    let target = api.target.as_ref().ok_or_else(Status::no_such_path)?;
    let parse = |text: &str| {
        text.parse::<Revision>().map_err(|_| Status::bad_request(format!("{text:?} is not a revision")))
    };
    let revision = api.query.get("revision").map(parse).transpose()?;
    let records = context.registry.latest().await?;
    let mut plan = Plan::new(&context, &records, UndoOptions::given_in(&api.query)).await?;
    let since = plan.rights.access.allowed_since(&ApiRequest { verb: Verb::Get, ..api.clone() }).await?;
    check_is_recorded(plan.rights.access.history, api)?;
    let (versions, is_withheld) = plan.archive.versions_of(target, since.earliest()).await?;
    let Compared { lifeline, last_change, last_change_of_status } = compare(&plan, versions).await?;

    // Where a kind lacks the `status` subresource, a user may have written the status, so that counts if nothing else does.
    let index = match revision {
        Some(revision) => lifeline.0.iter().rposition(|outline| outline.version.revision == revision),
        None if last_change.is_some() => last_change,
        None => {
            let kinds = kinds_in(&*context.cluster.driver, &target.group, &target.version).await?;
            let has_status = kinds.iter().any(|kind| kind.plural() == target.qualified() && kind.has_status);
            if has_status { None } else { last_change_of_status }
        }
    };
    if let Some(last) = lifeline.0.last()
        && last.version.operation != Operation::Delete
        && !last.is_intact()
    {
        let why = "is still being deleted; it can be brought back once its finalizers have let it go";
        return Err(Status::new(Reason::Conflict, format!("{} {why}", last.identity)));
    }
    let Some(chosen) = index.map(|index| &lifeline.0[index]) else {
        let lacking =
            revision.map_or("earlier version that differs".into(), |revision| format!("revision {revision}"));
        let mut message = format!(
            "the history of {} {:?} has no {lacking}",
            target.qualified(),
            target.name.as_deref().unwrap_or_default()
        );
        if is_withheld {
            message +=
                " since your right to read it began; an administrator of the cluster sees further back";
        }
        return Err(Status::new(Reason::NotFound, message));
    };

    // Somebody who deleted a definition or a namespace and created it again probably wants its contents back.
    let last_removal = lifeline.0.iter().rfind(|outline| outline.version.operation == Operation::Delete);
    if let Some(Outline { version: removal, identity, .. }) = last_removal
        && revision.is_none()
        && identity.is_definition_or_namespace()
        && removal.revision < chosen.version.revision
    {
        let to = removal.revision;
        plan.warnings.push(format!("this undoes only the last change; `--to {to}` brings back what the earlier deletion of {identity} took"));
    }

    let deletion = lifeline.deletion_of(&chosen.uid);
    let earlier = match &deletion {
        Some(deletion) if !chosen.is_intact() => &deletion.intact,
        _ => chosen,
    };
    plan.revision = Some(earlier.version.revision);
    // A Secret that has the name now has no history, so writing over it could not be undone.
    let over = if earlier.identity.is_secret() { Over::Nothing } else { Over::Anything };
    plan.steps.push(Step::restore(earlier.clone(), over));
    plan.add_cascade(deletion.as_slice(), Dependents::Secrets).await?;
    plan.carry_out().await
}

/// Reads the versions newest first, so that only the present one has to be kept for comparing.
async fn compare(plan: &Plan<'_>, versions: Vec<Version>) -> Result<Compared, Status> {
    let mut objects = plan.archive.read(versions.into_iter().rev());
    let mut outlines = Vec::new();
    let mut of_content = LastChange { ignored: SET_BY_CONTROLLERS, ..LastChange::default() };
    let mut of_status = LastChange { ignored: &[FINALIZERS, OWNERS], ..LastChange::default() };
    while let Some((version, object)) = objects.next().await? {
        of_content.look_at(&version, &object);
        of_status.look_at(&version, &object);
        outlines.push(Outline::of(version, &object));
    }
    outlines.reverse();
    let index_of = |found: LastChange| {
        outlines.iter().position(|outline| Some(outline.version.revision) == found.revision)
    };
    Ok(Compared {
        last_change: index_of(of_content),
        last_change_of_status: index_of(of_status),
        lifeline: Lifeline(outlines),
    })
}

/// The search for the latest deletion, or the latest version that differs from the present one.
#[derive(Default)]
struct LastChange {
    ignored: &'static [&'static [&'static str]],
    present: Option<Value>,
    revision: Option<Revision>,
}

impl LastChange {
    /// Call it for each version, newest first.
    fn look_at(&mut self, version: &Version, object: &Value) {
        if self.revision.is_some() {
            return;
        }
        // A controller follows each change of a Deployment with one of its own, which is not what a user wants undone.
        let mut content = comparable(object, self.ignored);
        assigned::strip_marks(&mut content);
        if version.operation == Operation::Delete
            || self.present.as_ref().is_some_and(|present| *present != content)
        {
            self.revision = Some(version.revision);
        }
        self.present = Some(content);
    }
}
