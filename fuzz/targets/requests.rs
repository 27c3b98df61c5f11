//! The parts of a request: its path, its query and options, selectors, continue tokens and `Accept`.
//! Each parser gets the same text.

#![no_main]

use bcs_model::accept::MediaRange;
use bcs_model::codec;
use bcs_model::options::{Continue, DeleteOptions, ListOptions, WriteOptions};
use bcs_model::request::{ApiRequest, Query};
use bcs_model::selector::{FieldSelector, LabelSelector};

libfuzzer_sys::fuzz_target!(|text: &str| {
    url(text);
    labels(text);
    _ = FieldSelector::parse(text);
    for range in MediaRange::parse_all(text) {
        _ = (range.encoding(), range.is_plain_json(), range.is_json_as("Table", "v1"));
    }
    if let Ok(body) = codec::json(text.as_bytes()) {
        _ = DeleteOptions::parse(Some(&body.value), &Query::parse(""));
        _ = LabelSelector::from_json(&body.value);
    }

    let token = Continue { revision: Some(1), after: text.into() }.token();
    let options = ListOptions::parse(&Query::parse(&format!("continue={token}")), false).unwrap();
    assert_eq!(options.after.as_deref(), Some(text));
});

fn url(text: &str) {
    let (path, query) = text.split_once('?').unwrap_or((text, ""));
    for method in ["GET", "POST", "PATCH", "DELETE"] {
        let Ok(request) = ApiRequest::parse(method, path, Some(query)) else { return };
        for segment in &request.segments {
            assert!(!["", ".", ".."].contains(&segment.as_str()) && !segment.contains('/'), "{segment:?}");
        }
        _ = (request.is_long_running(), request.reaches_a_workload());
        _ = DeleteOptions::parse(None, &request.query);
        for is_watch_or_apply in [false, true] {
            _ = ListOptions::parse(&request.query, is_watch_or_apply);
            _ = WriteOptions::parse(request.verb, is_watch_or_apply, &request.query, text);
        }
    }
}

/// A selector reads back from its text, and selects the same labels in its object form.
fn labels(text: &str) {
    let Ok(selector) = LabelSelector::parse(text) else { return };
    assert_eq!(LabelSelector::parse(&selector.to_string()).as_ref(), Ok(&selector));
    let Ok(object_form) = selector.to_json() else { return };
    let same = LabelSelector::from_json(&object_form).unwrap();
    for value in [None, Some(""), Some("a")] {
        assert_eq!(same.matches(|_| value), selector.matches(|_| value));
    }
}
