//! Protobuf bodies. A decoded body is one that JSON could have carried, and goes on to its kind's checks.

#![no_main]

use bcs_model::{builtin, codec, protobuf};
use prost::Message;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    decode(input);

    // Mutation seldom spells another kind's name, so the first byte also picks a kind for the rest.
    let [first, message @ ..] = input else { return };
    let Some(info) = builtin::infos().get(usize::from(*first)) else { return };
    let type_meta = TypeMeta { api_version: info.api_version(), kind: info.names.kind.clone() };
    decode(&[b"k8s\0", &Envelope { type_meta, raw: message.into() }.encode_to_vec()[..]].concat());
});

fn decode(body: &[u8]) {
    let Ok(object) = protobuf::decode(body) else { return };
    assert_eq!(codec::json(object.to_string().as_bytes()).unwrap().value, object);

    for info in builtin::infos() {
        if object["kind"] == info.names.kind && object["apiVersion"] == info.api_version() {
            let resource = builtin::resource(&info.group, &info.version, &info.names.plural).unwrap();
            bcs_fuzz::write(&resource, None, object.clone());
        }
    }
}

#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "1")]
    type_meta: TypeMeta,
    #[prost(bytes, tag = "2")]
    raw: Vec<u8>,
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = "1")]
    api_version: String,
    #[prost(string, tag = "2")]
    kind: String,
}
