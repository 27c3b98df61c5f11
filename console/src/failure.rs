//! Turning failures into statuses and codes.

use axum::Json;
use axum::response::{IntoResponse, Response};
use bcs_client::Error;
use bcs_limits::Busy;
use bcs_model::status::{Reason, Status};
use http::StatusCode;

/// A failure of the client library as a status with a true code.
pub(crate) fn status_of(error: &Error) -> Status {
    match error {
        Error::Refused(status) => status.clone(),
        Error::UnknownType { .. } => Status::new(Reason::NotFound, error.to_string()),
        Error::Unreachable { .. } | Error::Interrupted(_) | Error::InvalidResponse(_) => {
            Status::new(Reason::ServiceUnavailable, error.to_string())
        }
        _ => Status::bad_request(error.to_string()),
    }
}

/// The visitor has used up their share. This is no 429, which the client library would wait out and repeat.
pub(crate) fn too_busy(busy: Busy) -> Status {
    Status::new(Reason::ServiceUnavailable, busy.to_string())
}

/// A refusal of what a form gave, with all of its causes.
pub(crate) fn bad_input(error: anyhow::Error) -> Status {
    Status::bad_request(format!("{error:#}"))
}

/// A failure in the form that programs read.
pub(crate) fn as_json(status: Status) -> Response {
    (code_of(&status), Json(status.to_json())).into_response()
}

pub(crate) fn code_of(status: &Status) -> StatusCode {
    StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

pub(crate) fn no_such_page() -> Error {
    Status::new(Reason::NotFound, "the console has no such page").into()
}
