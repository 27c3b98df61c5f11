//! Definitions on the BCS routes, which take the older forms and show the `v4` one.

use std::io;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bcs_model::codec;
use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::Status;
use futures_util::{TryStreamExt, stream};
use http::StatusCode;
use serde_json::Value;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use super::{is_apply, settle_media_type};
use crate::driver::Driver;
use crate::json;

pub(crate) async fn definitions(
    driver: &Driver,
    api: &ApiRequest,
    mut request: Request,
) -> Result<Response, Status> {
    settle_media_type(api, &mut request).await?;
    let mut warnings = Vec::new();
    if matches!(api.verb, Verb::Create | Verb::Update) || is_apply(&request) {
        let mut definition = json::decode(&mut request).await?;
        warnings = legacy::upgrade(&mut definition)?;
        json::replace(&mut request, &definition);
    }
    json::accept_plain(&mut request);

    let response = driver.call(request).await?;
    let mut response = if api.verb == Verb::Watch && response.status() == StatusCode::OK {
        response.map(present_events)
    } else {
        json::rewrite(response, |answer| {
            present(answer);
            Ok(())
        })
        .await?
    };
    json::add_warnings(response.headers_mut(), &warnings);
    Ok(response)
}

fn present(answer: &mut Value) {
    match answer.str_at(&["kind"]) {
        "CustomResourceDefinition" => legacy::present(answer),
        "CustomResourceDefinitionList" => {
            answer.set_at(&["apiVersion"], "v4");
            for item in answer.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten() {
                // Kubernetes leaves the kind out of a list's items, and writing one back needs it.
                item.set_at(&["kind"], "CustomResourceDefinition");
                legacy::present(item);
            }
        }
        _ => {}
    }
}

fn present_events(events: Body) -> Body {
    let lines = StreamReader::new(events.into_data_stream().map_err(io::Error::other)).lines();
    Body::from_stream(stream::try_unfold(lines, async |mut lines| {
        let Some(line) = lines.next_line().await? else { return io::Result::Ok(None) };
        let mut event = codec::wrapping_json(line.as_bytes()).map_err(io::Error::other)?;
        event.get_mut("object").map(present);
        Ok(Some((format!("{event}\n"), lines)))
    }))
}
