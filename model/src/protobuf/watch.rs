//! The one message that is ever written in protobuf: the event with which a watch fails.

use prost::Message;

use crate::status::Status;

#[derive(Message)]
struct WatchEvent {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(message, required, tag = "2")]
    object: RawExtension,
}

#[derive(Message)]
struct RawExtension {
    #[prost(bytes, tag = "1")]
    raw: Vec<u8>,
}

/// The envelope of every object.
#[derive(Message)]
struct Unknown {
    #[prost(message, required, tag = "1")]
    type_meta: TypeMeta,
    #[prost(message, required, tag = "2")]
    raw: Failure,
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = "1")]
    api_version: String,
    #[prost(string, tag = "2")]
    kind: String,
}

/// A `Status` without its details.
#[derive(Message)]
struct Failure {
    #[prost(string, tag = "2")]
    status: String,
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
    #[prost(int32, tag = "6")]
    code: i32,
}

/// An `ERROR` event as it stands in a watch's stream, which puts each event's length before it.
pub fn error_event(status: &Status) -> Vec<u8> {
    let failure = Failure {
        status: "Failure".into(),
        message: status.message.clone(),
        reason: status.to_json()["reason"].as_str().unwrap_or_default().into(),
        code: status.code.into(),
    };
    let envelope =
        Unknown { type_meta: TypeMeta { api_version: "v1".into(), kind: "Status".into() }, raw: failure };
    let raw = [super::PREFIX, &envelope.encode_to_vec()].concat();
    let event = WatchEvent { r#type: "ERROR".into(), object: RawExtension { raw } }.encode_to_vec();
    let length = u32::try_from(event.len()).unwrap_or(u32::MAX);
    [&length.to_be_bytes()[..], &event].concat()
}
