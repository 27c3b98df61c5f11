//! The failures that several modules report: the store's, the server's own, and a method that is not allowed.

use std::error::Error as _;
use std::fmt::Display;

use bcs_limits::Busy;
use bcs_model::status::{Reason, Status};
use bcs_store::Error;

/// What the caller is told of a store's error. Its cause, which may name the database, goes only to the log.
pub(crate) fn from_store(error: Error) -> Status {
    if let Some(cause) = error.source() {
        tracing::warn!(%cause, "{error}");
    }
    let status = |reason| Status::new(reason, error.to_string());
    match error {
        Error::Conflict => status(Reason::Conflict),
        Error::Expired { .. } | Error::Lagged => status(Reason::Expired),
        // Kubernetes' clients recognise this error by its cause, and the older ones by this very message.
        Error::TooNew { requested, current } => {
            let message = format!("Timeout: Too large resource version: {requested}, current: {current}");
            let status = Status::new(Reason::Timeout, message);
            status.because("ResourceVersionTooLarge", "", "Too large resource version").retry_after(1)
        }
        Error::Busy(busy) => too_busy(busy),
        Error::TooLarge(_) => Status::new(
            Reason::RequestEntityTooLarge,
            format!("{error}: ask for one namespace, or a later time"),
        ),
        Error::OverQuota(_) => status(Reason::Forbidden),
        Error::Removed => status(Reason::NotFound),
        Error::Unavailable(_) | Error::Unwritable(..) | Error::Closed => status(Reason::ServiceUnavailable),
        // This has no `Retry-After`, with which clients would repeat a write that may have been committed.
        Error::OutcomeUnknown(_) => status(Reason::Timeout),
        Error::Unstorable(_) => status(Reason::BadRequest),
        _ => internal(&error),
    }
}

/// The answer to a request whose user or cluster has used up its share of something.
pub fn too_busy(busy: Busy) -> Status {
    Status::new(Reason::TooManyRequests, busy.to_string()).retry_after(1)
}

/// Logs a fault that is not the caller's, and tells the caller only that there was one.
pub(crate) fn internal(cause: impl Display) -> Status {
    tracing::error!(%cause, "a request failed");
    Status::new(Reason::InternalError, "Internal error occurred: the gateway's log has the cause")
}

/// The answer to a verb that a URL does not take.
pub(crate) fn method_not_allowed() -> Status {
    let message = "the server does not allow this method on the requested resource";
    Status::with_empty_details(Reason::MethodNotAllowed, message)
}
