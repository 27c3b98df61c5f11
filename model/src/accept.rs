//! The `Accept` header, as Kubernetes reads it.

use crate::status::{Reason, Status};

/// One entry of an `Accept` header, such as `application/json;as=Table;v=v1;g=meta.k8s.io`.
#[derive(Clone, Copy, Debug)]
pub struct MediaRange<'a> {
    /// The type without its parameters. It may hold wildcards.
    pub media_type: &'a str,
    parameters: &'a str,
}

/// A way to write an object as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the formats' own names")]
pub enum Encoding {
    Json,
    Yaml,
}

/// What a table's row holds beside its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowObject {
    /// Nothing.
    None,
    /// The object's metadata.
    Metadata,
    /// The whole object.
    Whole,
}

impl RowObject {
    /// Reads the parameter `includeObject`, which goes with a request for a table. It is empty if it is missing.
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "None" => Some(Self::None),
            "" | "Metadata" => Some(Self::Metadata),
            "Object" => Some(Self::Whole),
            _ => None,
        }
    }
}

impl<'a> MediaRange<'a> {
    /// The entries of a header, best first. A server answers in the first that it can serve.
    ///
    /// A higher `q` is better, then fewer wildcards, then an earlier place. An empty header accepts anything.
    pub fn parse_all(header: &'a str) -> Vec<Self> {
        let header = if header.is_empty() { "*/*" } else { header };
        let mut ranges: Vec<_> = header.split(',').map(Self::parse).collect();
        ranges.sort_by(|a, b| b.quality().total_cmp(&a.quality()).then(a.wildcards().cmp(&b.wildcards())));
        ranges
    }

    fn parse(entry: &'a str) -> Self {
        let (media_type, parameters) = entry.split_once(';').unwrap_or((entry, ""));
        Self { media_type: media_type.trim(), parameters }
    }

    fn quality(&self) -> f32 {
        self.parameter("q").parse().unwrap_or(1.0)
    }

    fn wildcards(&self) -> usize {
        self.media_type.matches('*').count()
    }

    /// The value of a parameter such as `as`. Kubernetes treats a missing parameter as an empty one.
    pub fn parameter(&self, name: &str) -> &'a str {
        let mut pairs = self.parameters.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.trim() == name).map_or("", |(_, value)| value.trim())
    }

    /// The encoding that this entry asks for. A wildcard gets JSON.
    pub fn encoding(&self) -> Option<Encoding> {
        match self.media_type {
            "application/json" | "application/*" | "*/*" => Some(Encoding::Json),
            "application/yaml" => Some(Encoding::Yaml),
            _ => None,
        }
    }

    /// Whether this entry asks for the objects themselves, in JSON.
    pub fn is_plain_json(&self) -> bool {
        self.is_json_as("", "")
    }

    /// Whether this entry asks for the answer to be converted to a kind such as `Table`, in JSON.
    pub fn is_json_as(&self, kind: &str, version: &str) -> bool {
        self.encoding() == Some(Encoding::Json)
            && self.parameter("as") == kind
            && self.parameter("v") == version
    }
}

/// The refusal of a request that accepts no encoding that is served.
pub fn not_acceptable() -> Status {
    Status::new(
        Reason::NotAcceptable,
        "only the following media types are accepted: application/json, application/yaml",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_ordered_by_quality_then_wildcards_then_place() {
        let ranges = MediaRange::parse_all("a/b;q=0.5, */*, c/d, application/*, e/f");
        let types: Vec<_> = ranges.iter().map(|range| range.media_type).collect();
        assert_eq!(types, ["c/d", "e/f", "application/*", "*/*", "a/b"]);
    }

    #[test]
    fn a_table_is_not_plain_and_no_header_is() {
        let table = MediaRange::parse_all("application/json; as=Table; v=v1; g=meta.k8s.io")[0];
        assert!(table.is_json_as("Table", "v1") && !table.is_plain_json());
        assert!(MediaRange::parse_all("")[0].is_plain_json());
    }
}
