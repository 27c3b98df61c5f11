//! Large objects. They are made of many small values, as real ones are, because those cost far more to parse than one
//! long string.

use bcs_tests::Api;
use serde_json::json;

use crate::caller::{Caller, Refusals};
use crate::{load, objects};

pub(super) const BLOBS: &str = "/apis/bench.example.com/v1/namespaces/default/blobs";
/// This many bytes are just within the limit on a request's body.
pub(super) const LARGE: usize = 3_000_000;

/// The kind has a column from its `spec`, so a Table needs more than each object's metadata.
pub(super) async fn define(api: &Api) {
    let text = json!({"type": "string"});
    let entry = json!({"type": "object", "properties": {"key": text, "value": text}});
    let fields = json!({"counter": {"type": "integer"}, "entries": {"type": "array", "items": entry}});
    let mut definition = objects::definition_with("Blob", json!({"type": "object", "properties": fields}));
    definition["spec"]["versions"][0]["additionalPrinterColumns"] =
        json!([{"name": "Counter", "type": "integer", "jsonPath": ".spec.counter"}]);
    objects::define(api, &definition, BLOBS).await;
}

/// Defines the kind, and creates `count` blobs of this many bytes.
pub(super) async fn store(api: &Api, count: usize, bytes: usize) {
    const CLIENTS: usize = 4;
    define(api).await;
    let content = Content::of_size(bytes);
    let refusals = Refusals::default();
    let work = async |client| {
        let caller = Caller::new(api, &refusals);
        for number in (client..count).step_by(CLIENTS) {
            content.create(&caller, number).await.expect("a create in time");
        }
    };
    load::all((0..CLIENTS).map(work)).await;
}

/// A merge patch that changes only the counter of the first blob.
pub(super) fn patch(api: &Api, counter: usize) -> reqwest::RequestBuilder {
    let request = api.request("PATCH", &format!("{BLOBS}/b0"));
    request
        .header("content-type", "application/merge-patch+json")
        .json(&json!({"spec": {"counter": counter}}))
}

/// A blob's entries as JSON. They are random, so that the database cannot compress them away.
pub(super) struct Content(String);

impl Content {
    pub(super) fn of_size(bytes: usize) -> Self {
        let word = |length| std::iter::repeat_with(fastrand::alphanumeric).take(length).collect::<String>();
        let entry = || format!(r#"{{"key":"{}","value":"{}"}}"#, word(8), word(24));
        let count = bytes / (entry().len() + 1);
        Self(std::iter::repeat_with(entry).take(count).collect::<Vec<_>>().join(","))
    }

    /// The blob `b{number}`, whose counter is that number.
    pub(super) fn blob(&self, number: usize) -> String {
        let entries = &self.0;
        format!(
            r#"{{"apiVersion":"bench.example.com/v1","kind":"Blob","metadata":{{"name":"b{number}"}},"spec":{{"counter":{number},"entries":[{entries}]}}}}"#
        )
    }

    pub(super) async fn create(&self, caller: &Caller<'_>, number: usize) -> Option<()> {
        self.check(&caller.post(BLOBS, self.blob(number)).await?, number);
        Some(())
    }

    pub(super) fn check(&self, blob: &[u8], counter: usize) {
        objects::check_counter(blob, counter);
        assert!(blob.len() > self.0.len(), "the blob has only {} bytes", blob.len());
    }
}
