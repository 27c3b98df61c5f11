//! JSON and YAML. What either reader accepts reads back the same from both forms.

#![no_main]

use bcs_model::codec;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let json = codec::json(body);
    let yaml = codec::yaml(body);
    for decoded in json.iter().chain(&yaml) {
        reads_back(&decoded.value);
    }

    let Ok(text) = codec::utf8(body) else { return };
    _ = codec::yaml_documents(text);
    if let (Ok(documents), Ok(decoded)) = (codec::json_documents(text), json) {
        assert_eq!(documents.len(), 1);
        assert_eq!(documents[0].value, decoded.value);
    }
});

fn reads_back(value: &Value) {
    assert_eq!(&codec::json(value.to_string().as_bytes()).unwrap().value, value);
    // Only the JSON reader allows for the extra levels of `managedFields`.
    if codec::depth(value) <= codec::MAX_DEPTH {
        let written = codec::to_yaml(value);
        let read = codec::yaml(written.as_bytes()).map(|decoded| decoded.value);
        assert_eq!(read.as_ref(), Ok(value), "written as {written:?}");
    }
}
