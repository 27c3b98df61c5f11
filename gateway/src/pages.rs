//! The pages that need no token.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::response::{IntoResponse, Redirect, Response};
use bcs_model::status::{Reason, Status};
use http::header;
use utoipa_swagger_ui::Config;

use crate::openapi;
use crate::pipeline::Gateway;
use crate::route::Page;

/// Makes the browser hold the page to its promise of loading nothing from elsewhere.
const OWN_ASSETS_ONLY: &str = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'";

pub(crate) fn serve(gateway: &Gateway, page: Page) -> Result<Response, Status> {
    match page {
        Page::Livez => Ok("ok".into_response()),
        Page::Readyz if gateway.draining.load(Ordering::Relaxed) => {
            Err(Status::new(Reason::ServiceUnavailable, "the gateway is shutting down"))
        }
        Page::Readyz => gateway.registry.records().map(|_| "ok".into_response()),
        Page::OpenApi => Ok(Json(openapi::document()).into_response()),
        Page::Docs(path) => match path.strip_prefix('/') {
            None => Ok(Redirect::permanent("docs/").into_response()),
            Some(file) => docs(file),
        },
    }
}

fn docs(file: &str) -> Result<Response, Status> {
    let config = Arc::new(Config::new(["../openapi.json"]).validator_url("none").use_base_layout());
    let file = utoipa_swagger_ui::serve(file, config).ok().flatten().ok_or_else(Status::no_such_path)?;
    let headers =
        [(header::CONTENT_TYPE, &*file.content_type), (header::CONTENT_SECURITY_POLICY, OWN_ASSETS_ONLY)];
    Ok((headers, file.bytes.into_owned()).into_response())
}
