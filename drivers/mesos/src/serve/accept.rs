//! Content negotiation: the first entry of `Accept` that can be served wins.

use bcs_model::request::Query;
use bcs_model::status::{Reason, Status};
use http::HeaderMap;
use http::header::ACCEPT;

/// One entry of an `Accept` header.
pub(super) struct MediaRange<'a> {
    pub media_type: &'a str,
    parameters: &'a str,
}

impl<'a> MediaRange<'a> {
    /// The entries, best first. No header means anything.
    pub(super) fn all(headers: &'a HeaderMap) -> Vec<Self> {
        let accept =
            Some(super::header(headers, ACCEPT)).filter(|accept| !accept.is_empty()).unwrap_or("*/*");
        let parse = |entry: &'a str| {
            let (media_type, parameters) = entry.split_once(';').unwrap_or((entry, ""));
            Self { media_type: media_type.trim(), parameters }
        };
        let mut ranges: Vec<_> = accept.split(',').map(parse).collect();
        let quality = |range: &Self| range.parameter("q").parse().unwrap_or(1.0_f32);
        let wildcards = |range: &Self| range.media_type.matches('*').count();
        ranges.sort_by(|a, b| quality(b).total_cmp(&quality(a)).then(wildcards(a).cmp(&wildcards(b))));
        ranges
    }

    pub(super) fn parameter(&self, name: &str) -> &'a str {
        let mut pairs = self.parameters.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.trim() == name).map_or("", |(_, value)| value.trim())
    }

    pub(super) fn encoding(&self) -> Option<Encoding> {
        match self.media_type {
            "application/json" | "application/*" | "*/*" => Some(Encoding::Json),
            "application/yaml" => Some(Encoding::Yaml),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Json,
    Yaml,
}

/// What stands for each object. The other forms carry their `apiVersion`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Whole,
    Metadata(&'static str),
    Table(&'static str, RowObject),
}

/// What a table's row holds beside its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RowObject {
    None,
    Metadata,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Wanted {
    pub encoding: Encoding,
    pub form: Form,
}

impl Wanted {
    pub(super) fn negotiate(headers: &HeaderMap, query: &Query, is_list: bool) -> Result<Self, Status> {
        for range in MediaRange::all(headers) {
            let Some(encoding) = range.encoding() else { continue };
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

pub(super) fn not_acceptable() -> Status {
    Status::new(
        Reason::NotAcceptable,
        "only the following media types are accepted: application/json, application/yaml",
    )
}

fn row_object(query: &Query) -> Result<RowObject, Status> {
    match query.text("includeObject") {
        "" | "Metadata" => Ok(RowObject::Metadata),
        "None" => Ok(RowObject::None),
        "Object" => Ok(RowObject::Whole),
        other => {
            Err(Status::bad_request(format!("includeObject must be Metadata, Object or None, not {other:?}")))
        }
    }
}
