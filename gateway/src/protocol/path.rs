//! From a target back to its path.

use bcs_model::request::Target;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The path of an object or a collection, relative to its cluster. Each part stays one segment.
pub(crate) fn path_of(target: &Target) -> String {
    let mut segments = if target.group.is_empty() { vec!["api"] } else { vec!["apis", &target.group] };
    segments.push(&target.version);
    if let Some(namespace) = &target.namespace {
        segments.extend(["namespaces", namespace]);
    }
    segments.push(&target.plural);
    segments.extend(target.name.as_deref());
    segments.extend(target.subresource.as_deref());
    segments.into_iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED))).collect()
}

/// Names an object whatever the version and the subresource through which it is reached.
pub(crate) fn key_of(target: &Target) -> String {
    path_of(&Target { version: String::new(), subresource: None, ..target.clone() })
}
