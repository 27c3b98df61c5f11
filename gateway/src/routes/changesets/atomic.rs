//! A changeset in a cluster that the gateway stores: its writes are staged in a draft, and commit as one.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_mesos::{Draft, Drafted};
use bcs_model::gateway::DriverKind;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::StatusCode;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Context, Executed, Item, Mode, Script, Writer};
use crate::drivers::{Answer, Capabilities, Driver, Storage};
use crate::protocol::json;

/// For how long a changeset starts again because what it has read keeps changing.
const RETRY_FOR: Duration = Duration::from_secs(30);

/// A cluster as a draft sees it.
struct DraftDriver<'a> {
    cluster: &'a dyn Driver,
    draft: Mutex<Draft>,
}

pub(super) async fn execute(
    context: &Context,
    storage: &dyn Storage,
    script: &dyn Script,
    abandoned: &CancellationToken,
) -> Result<Executed, Status> {
    let began = Instant::now();
    while began.elapsed() < RETRY_FOR {
        let draft = storage.draft(&context.caller.user, &context.label, context.is_dry_run).await?;
        let driver = DraftDriver { cluster: &*context.cluster.driver, draft: Mutex::new(draft) };
        let writer = Writer::new(context, &driver, Mode::Staging, abandoned);
        let mut items = script.run(&writer).await?;
        let mut tally = writer.finish();
        let draft = driver.draft.into_inner();
        if draft.is_stale() {
            continue;
        }
        if items.iter().any(Item::is_refused) {
            return Ok(context.conclude_unwritten(items, tally));
        }

        let revisions = match draft.commit().await {
            Ok(Some(revisions)) => revisions,
            Ok(None) => continue,
            Err(failure) => {
                for write in &mut tally.audited {
                    write.code = failure.code;
                    write.is_dry_run = context.is_dry_run;
                    (context.auditor)(write);
                }
                return Err(failure);
            }
        };
        if context.is_dry_run {
            return Ok(context.conclude_unwritten(items, tally));
        }
        for write in &tally.audited {
            (context.auditor)(write);
        }
        for Item { target, result } in &mut items {
            if let Some(revision) = target.as_ref().and_then(|target| revisions.of(target)) {
                result.resource_version = revision.to_string();
            }
        }
        let mut executed = context.conclude(items, tally);
        executed.result.changeset = Some(context.label.id);
        return Ok(executed);
    }
    Err(Status::new(
        Reason::Conflict,
        "other writes keep changing the changeset's objects; nothing was changed",
    ))
}

impl Driver for DraftDriver<'_> {
    fn kind(&self) -> DriverKind {
        self.cluster.kind()
    }

    fn capabilities(&self) -> Capabilities {
        self.cluster.capabilities()
    }

    fn call<'a>(&'a self, api: &'a ApiRequest, user: &'a User, mut request: Request) -> Answer<'a, Response> {
        Box::pin(async move {
            let Some(target) = &api.target else { return self.cluster.call(api, user, request).await };
            let mut draft = self.draft.lock().await;
            if api.verb == Verb::Get {
                return Ok(Json(draft.get(target).await?).into_response());
            }
            let body = json::peek(&mut request).await?;
            Ok(response_to(draft.write(api, user, json::media_type(request.headers()), body).await?))
        })
    }
}

pub(super) fn response_to(Drafted { object, is_new, warnings, annotations }: Drafted) -> Response {
    let mut response =
        (if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(object)).into_response();
    json::add_warnings(response.headers_mut(), &warnings);
    response.extensions_mut().insert(annotations);
    response
}
