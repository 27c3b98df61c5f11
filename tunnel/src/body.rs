//! A request counts as open until its answer's body has been read or dropped.

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;

/// The same body, which drops `guard` only when it is dropped itself.
pub(crate) fn holding(
    body: impl HttpBody<Data = Bytes, Error: Into<axum::BoxError>> + Send + 'static,
    guard: impl Send + 'static,
) -> Body {
    // Unlike a mapping of the frames, one of the errors keeps the body's length known.
    Body::new(body.map_err(move |error| {
        let _held = &guard;
        error
    }))
}
