//! The pages that need no token.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Redirect, Response};
use bcs_model::status::{Reason, Status};
use http::header;
use utoipa_swagger_ui::Config;

use super::openapi;
use crate::identity::Authenticator;
use crate::protocol::PublicPage;
use crate::registry::Registry;

/// Makes the browser refuse anything that the API reference would load from another site.
const OWN_ASSETS_ONLY: &str = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'";

/// `is_draining` says that the gateway has begun to shut down.
pub(crate) fn serve(
    page: PublicPage,
    registry: &Registry,
    authenticator: &Authenticator,
    is_draining: bool,
) -> Result<Response, Status> {
    match page {
        PublicPage::Livez => Ok("ok".into_response()),
        PublicPage::Readyz if is_draining => {
            Err(Status::new(Reason::ServiceUnavailable, "the gateway is shutting down"))
        }
        PublicPage::Readyz => registry.records().map(|_| "ok".into_response()),
        PublicPage::Login => Ok(Json(authenticator.login_options()).into_response()),
        PublicPage::OpenApi => Ok(Json(openapi::document()).into_response()),
        PublicPage::Docs(path) => match path.strip_prefix('/') {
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
