//! A get by name over a whole fleet.

use std::sync::Arc;

use axum::response::Response;
use bcs_model::status::{Reason, Status};
use futures_util::StreamExt;
use serde_json::json;

use super::FleetRequest;
use super::jobs::in_parallel;
use super::member_list::Form;
use super::merge::MergedList;
use super::readable::Readable;
use super::source::Got;
use crate::protocol::json::holding;

/// A table has a row for each cluster with an object of that name. An object is returned only if one cluster has it.
pub(super) async fn get(
    fleet: &Arc<FleetRequest>,
    form: Form,
    readable: Readable,
) -> Result<Response, Status> {
    let Readable { sources, mut tally } = readable;
    let mut answers = in_parallel(sources.iter().map(|source| source.clone().get(form)).collect());
    let mut found = MergedList::default();
    let mut holders = Vec::new();
    let mut held = Vec::new();
    for source in &sources {
        let Some(answer) = answers.next().await else { break };
        match tally.count(source.id(), answer) {
            Some(Got::Object { list, room }) => {
                holders.push(source.id());
                found.add(list);
                held.push(room);
            }
            Some(Got::NoRoom(busy)) => return Err(bcs_mesos::too_busy(busy)),
            None => {}
        }
    }
    let warnings = tally.warnings_or_refusal()?;

    if form != Form::Objects {
        return Ok(fleet.respond_json(holding(found.render(json!({}), form), held), &warnings));
    }
    let [only] = found.items() else {
        let message = format!(
            "the clusters {} each have an object of this name: ask one of them, or list with the field \
             selector metadata.name",
            holders.join(", ")
        );
        return Err(Status { warnings, ..Status::new(Reason::Conflict, message) });
    };
    let mut body = String::new();
    only.write(&mut body, form);
    Ok(fleet.respond_json(holding(body, held), &warnings))
}
