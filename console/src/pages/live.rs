//! Live updates. The script asks here, gets an answer once something has changed, and then loads its page again. So a
//! change is rendered by the same code as the first view, and a page never drifts from what a reload would show.

use std::time::Duration;

use axum::response::IntoResponse;
use bcs_client::{Error, ObjectList, Selection, Shape, kinds};
use bcs_model::resource::{Names, ResourceInfo};
use bcs_model::status::{Reason, Status};
use http::StatusCode;

use crate::links::{Link, Place};
use crate::visit::{Reply, Visit};

/// After this long the page is loaded again in any case, for its ages, its events and the members that are down.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Where to wait for a change after this version of a list. Add `labels` or `fields` to narrow it.
pub(super) fn link(place: &Place, kind: &ResourceInfo, namespace: &str, version: &str) -> Option<Link> {
    // Each read of Secrets is an action in the audit log, which an open tab must not fill.
    if matches!(place, Place::Past(..)) || kind.plural() == kinds::secrets().plural() {
        return None;
    }
    let link = place.link().join("live").with("group", &kind.group).with("version", &kind.version);
    Some(link.with("plural", &kind.names.plural).with("namespace", namespace).with("after", version))
}

pub(crate) async fn wait(visit: &Visit, place: &Place) -> Result<Reply, Error> {
    let query = visit.query();
    let kind = ResourceInfo {
        group: query.get("group").into(),
        version: query.get("version").into(),
        names: Names { plural: query.get("plural").into(), ..Names::default() },
        namespaced: true,
        ..ResourceInfo::default()
    };
    let selection = Selection {
        labels: query.get("labels").into(),
        fields: query.get("fields").into(),
        shape: Shape::Rows,
    };
    let after = ObjectList { resource_version: query.get("after").into(), ..ObjectList::default() };
    let api = visit.api(place);
    let mut watch = api.objects(&kind, query.given("namespace")).watch(&selection, &after);
    match tokio::time::timeout(LONGEST_WAIT, watch.next_in_stream()).await {
        Ok(Err(error)) if !error.is(Reason::Expired) => Err(error),
        // The script pauses after a failure, so a stream that keeps ending does not make it ask again and again.
        Ok(Ok(None)) => Err(Status::new(Reason::ServiceUnavailable, "the watch has ended").into()),
        _ => Ok(Reply::Other(StatusCode::NO_CONTENT.into_response())),
    }
}
