//! For the few requests and answers that the gateway has to read or rewrite, rather than pass on.

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_limits::Permit;
use bcs_model::accept::{Encoding, MediaRange, not_acceptable};
use bcs_model::status::{Reason, Status, warning_header, warning_text};
use bcs_model::{codec, protobuf};
use futures_util::StreamExt;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) const MEDIA_TYPE: &str = "application/json";
pub(crate) const MERGE_PATCH: &str = "application/merge-patch+json";
pub(crate) const TABLE_MEDIA_TYPE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

const QUICKLY_PARSED_BYTES: usize = 16 << 10;
const LONGEST_OBJECT_BYTES: usize = bcs_mesos::MAX_BODY_BYTES + (64 << 10);

/// The `Accept` header. A request without one accepts anything.
pub(crate) fn accept_header(headers: &HeaderMap) -> &str {
    match headers.get(header::ACCEPT).map(HeaderValue::to_str) {
        Some(Ok(accept)) if !accept.is_empty() => accept,
        _ => "*/*",
    }
}

/// The encoding of an answer that has no other form, such as a review.
pub(crate) fn negotiate(headers: &HeaderMap) -> Result<Encoding, Status> {
    let mut plain = MediaRange::parse_all(accept_header(headers))
        .into_iter()
        .filter(|range| range.parameter("as").is_empty());
    // A client that asks for nothing but protobuf reads JSON all the same.
    plain
        .find_map(|range| {
            range.encoding().or((range.media_type == protobuf::MEDIA_TYPE).then_some(Encoding::Json))
        })
        .ok_or_else(not_acceptable)
}

pub(crate) fn respond(code: StatusCode, value: &Value, encoding: Encoding) -> Response {
    match encoding {
        Encoding::Json => (code, Json(value)).into_response(),
        Encoding::Yaml => {
            (code, [(header::CONTENT_TYPE, "application/yaml")], codec::to_yaml(value)).into_response()
        }
    }
}

/// The `Content-Type` without its parameters, in lower case.
pub(crate) fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(crate) fn set_media_type(headers: &mut HeaderMap, media_type: &'static str) {
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
}

/// Reads a request's body, and leaves it in place.
pub(crate) async fn peek(request: &mut Request) -> Result<Bytes, Status> {
    let bytes = collect(std::mem::take(request.body_mut())).await?;
    *request.body_mut() = bytes.clone().into();
    Ok(bytes)
}

/// Decodes a request's body as its type says, and leaves it in place.
pub(crate) async fn decode(request: &mut Request) -> Result<Value, Status> {
    let bytes = peek(request).await?;
    decode_as(&media_type(request.headers()), &bytes).await
}

/// Decodes an object of this media type.
pub(crate) async fn decode_as(media_type: &str, bytes: &[u8]) -> Result<Value, Status> {
    before_parsing(bytes).await?;
    let from_text = |decoded: Result<codec::Decoded, codec::Error>| match decoded {
        Ok(decoded) => Ok(decoded.value),
        Err(error) => Err(error.to_string()),
    };
    let value = match media_type {
        protobuf::MEDIA_TYPE => protobuf::decode(bytes),
        other if other.contains("yaml") => from_text(codec::yaml(bytes)),
        _ => from_text(codec::json(bytes)),
    };
    value.map_err(|cause| Status::bad_request(format!("the request body cannot be read: {cause}")))
}

/// Like [`decode`], for a request that may have no body.
pub(crate) async fn decode_optional(request: &mut Request) -> Result<Option<Value>, Status> {
    if request.body().is_end_stream() {
        return Ok(None);
    }
    decode(request).await.map(Some)
}

/// Replaces a request's body. Its type stays, because JSON is also YAML.
pub(crate) fn replace(request: &mut Request, value: &Value) {
    request.headers_mut().remove(header::CONTENT_LENGTH);
    *request.body_mut() = value.to_string().into();
}

/// Asks for an answer that [`rewrite`] can read.
pub(crate) fn accept_plain(request: &mut Request) {
    request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(MEDIA_TYPE));
    request.headers_mut().remove(header::ACCEPT_ENCODING);
}

/// Changes the body of a successful answer.
pub(crate) async fn rewrite(
    response: Response,
    change: impl FnOnce(&mut Value) -> Result<(), Status>,
) -> Result<Response, Status> {
    if !response.status().is_success() {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let (bytes, mut room) = collect_in_turn(body).await?;
    // The answer to a HEAD has no body.
    if bytes.is_empty() {
        return Ok(Response::from_parts(head, Body::empty()));
    }
    // The request may have changed something, so it is too late to refuse it.
    bcs_limits::stop_refusing();
    before_parsing(&bytes).await?;
    let mut value = codec::wrapping_json(&bytes).map_err(unreadable)?;
    change(&mut value)?;
    head.headers.remove(header::CONTENT_LENGTH);
    let text = value.to_string();
    if let Some(room) = &mut room {
        room.shrink_to(text.len());
    }
    Ok(Response::from_parts(head, holding(text, room)))
}

/// Reads a whole answer. A caller gets one at a time of those that are longer than any one object, which are lists.
async fn collect_in_turn(body: Body) -> Result<(Vec<u8>, Option<Permit>), Status> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    let mut room = None;
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(unreadable)?);
        if bytes.len() > LONGEST_OBJECT_BYTES && room.is_none() {
            room = bcs_limits::reserve_transit(usize::MAX).await.map_err(bcs_mesos::too_busy)?;
        }
    }
    Ok((bytes, room))
}

/// A body that keeps its share of memory until its client has read it.
pub(crate) fn holding(bytes: impl Into<Bytes>, room: impl Send + 'static) -> Body {
    bcs_limits::holding(bytes, room).into()
}

/// An answer as a value or a failure, whichever way its driver reported that.
pub(crate) async fn outcome(response: Response) -> Result<Value, Status> {
    codec::wrapping_json(&successful_body(response).await?).map_err(unreadable)
}

/// Like [`outcome`], but keeps only the fields that `T` has.
pub(crate) async fn typed_outcome<T: DeserializeOwned>(response: Response) -> Result<T, Status> {
    serde_json::from_slice(&successful_body(response).await?).map_err(unreadable)
}

pub(crate) async fn successful_body(response: Response) -> Result<Bytes, Status> {
    let code = response.status();
    let bytes = collect(response.into_body()).await?;
    if code.is_success() {
        before_parsing(&bytes).await?;
        return Ok(bytes);
    }
    let status = serde_json::from_slice(&bytes)
        .unwrap_or_else(|_| Status::new(Reason::Unknown, String::from_utf8_lossy(bytes.trim_ascii())));
    Err(Status { code: code.as_u16(), ..status })
}

/// Leaves the async workers if parsing this would keep one for long.
pub(crate) async fn before_parsing(text: &[u8]) -> Result<(), Status> {
    if text.len() > QUICKLY_PARSED_BYTES {
        bcs_limits::step_aside().await.map_err(bcs_mesos::too_busy)?;
    }
    Ok(())
}

pub(crate) fn add_warnings(headers: &mut HeaderMap, warnings: &[String]) {
    for text in warnings {
        if let Ok(warning) = HeaderValue::from_bytes(warning_header(text).as_bytes()) {
            headers.append(header::WARNING, warning);
        }
    }
}

/// The texts of an answer's warnings.
pub(crate) fn warnings_in(headers: &HeaderMap) -> Vec<String> {
    headers
        .get_all(header::WARNING)
        .iter()
        .map(|value| warning_text(&String::from_utf8_lossy(value.as_bytes())))
        .collect()
}

pub(crate) async fn collect(body: Body) -> Result<Bytes, Status> {
    Ok(body.collect().await.map_err(unreadable)?.to_bytes())
}

pub(crate) fn unreadable(error: impl std::fmt::Display) -> Status {
    tracing::warn!(%error, "cannot read a cluster's answer");
    Status::new(Reason::InternalError, "the cluster's answer cannot be read")
}
