//! Content negotiation: the first entry of `Accept` that can be served wins.

use bcs_model::accept::{Encoding, MediaRange, RowObject, not_acceptable};
use bcs_model::request::Query;
use bcs_model::status::{Reason, Status};
use http::HeaderMap;
use http::header::ACCEPT;

use crate::kind::Use;

/// The entries of a request's `Accept` header, best first.
pub(super) fn ranges(headers: &HeaderMap) -> Vec<MediaRange<'_>> {
    MediaRange::parse_all(super::header(headers, ACCEPT))
}

/// The form in which each object is shown. Those other than `Whole` hold the `apiVersion` that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Whole,
    Metadata(&'static str),
    Table(&'static str, RowObject),
}

/// How the caller wants the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Wanted {
    pub encoding: Encoding,
    pub form: Form,
}

impl Wanted {
    /// What must be done with each object to answer in this way.
    pub(super) fn purpose(self) -> Use {
        if self.form == Form::Whole && self.encoding == Encoding::Json { Use::Send } else { Use::Parse }
    }

    pub(super) fn negotiate(headers: &HeaderMap, query: &Query, is_list: bool) -> Result<Self, Status> {
        for range in ranges(headers) {
            let Some(encoding) = range.encoding() else { continue };
            // The parameters `g`, `v` and `as` name the group, version and kind to convert the answer to.
            let api_version = match (range.parameter("g"), range.parameter("v"), range.parameter("as")) {
                ("", "", "") => return Ok(Self { encoding, form: Form::Whole }),
                ("meta.k8s.io", "v1", _) => "meta.k8s.io/v1",
                ("meta.k8s.io", "v1beta1", _) => "meta.k8s.io/v1beta1",
                _ => continue,
            };
            let form = match (range.parameter("as"), is_list) {
                ("Table", _) => Form::Table(api_version, row_object(query)?),
                ("PartialObjectMetadata", false) | ("PartialObjectMetadataList", true) => {
                    Form::Metadata(api_version)
                }
                (kind @ ("PartialObjectMetadata" | "PartialObjectMetadataList"), _) => {
                    let answer = if is_list { "a list" } else { "not a list" };
                    return Err(Status::new(
                        Reason::NotAcceptable,
                        format!("you requested {kind}, but the answer is {answer}"),
                    ));
                }
                _ => continue,
            };
            return Ok(Self { encoding, form });
        }
        Err(not_acceptable())
    }
}

fn row_object(query: &Query) -> Result<RowObject, Status> {
    let text = query.text("includeObject");
    RowObject::parse(text).ok_or_else(|| {
        Status::bad_request(format!(
            "Unable to convert to Table as requested: includeObject: Invalid value: {text:?}: \
             must be 'Metadata', 'Object', 'None', or empty"
        ))
    })
}
