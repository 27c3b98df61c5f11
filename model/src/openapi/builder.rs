//! Builds a document one resource at a time.
//!
//! A schema takes many times more memory as a `Value` than as bytes, so each is encoded as soon as it is added.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Dialect, json, paths, protobuf, schemas};
use crate::resource::ResourceInfo;

/// The version and the encoding of a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The version 2 document of a whole cluster.
    V2Json,
    /// The version 2 document in protobuf, which is the only form of it that kubectl accepts.
    V2Protobuf,
    /// The version 3 document of one group-version.
    V3,
}

impl Format {
    fn dialect(self) -> Dialect {
        match self {
            Self::V2Json | Self::V2Protobuf => Dialect::V2,
            Self::V3 => Dialect::V3,
        }
    }
}

/// A document that is being built. Add each resource, then call [`Builder::finish`].
pub struct Builder {
    format: Format,
    paths: Entries,
    schemas: Entries,
    built_in: Vec<ResourceInfo>,
    has_scale: bool,
}

impl Builder {
    /// Starts a document with no resources.
    pub fn new(format: Format) -> Self {
        let (path, schema): (Encode, Encode) = match format {
            Format::V2Json | Format::V3 => (json::entry, json::entry),
            Format::V2Protobuf => (protobuf::path_entry, protobuf::schema_entry),
        };
        Self {
            format,
            paths: Entries::new(path),
            schemas: Entries::new(schema),
            built_in: Vec::new(),
            has_scale: false,
        }
    }

    /// Adds a built-in resource.
    pub fn add_built_in(&mut self, info: &ResourceInfo) {
        self.paths.extend(paths::of(info, self.format.dialect()));
        self.built_in.push(info.clone());
        self.has_scale |= info.scale.is_some();
    }

    /// Adds a custom resource with its `openAPIV3Schema`. A path or a schema replaces an earlier one of the same name.
    pub fn add(&mut self, info: &ResourceInfo, schema: Value) {
        let dialect = self.format.dialect();
        self.paths.extend(paths::of(info, dialect));
        self.schemas.extend(schemas::of(info, schema, dialect));
        self.has_scale |= info.scale.is_some();
    }

    /// Returns the document in pieces, which the caller sends in order. Joining them would double the memory.
    pub fn finish(mut self) -> Vec<Vec<u8>> {
        let dialect = self.format.dialect();
        // These come last, so that no custom kind can replace a schema that other kinds refer to.
        self.schemas.extend(schemas::shared(&self.built_in, self.has_scale, dialect));
        let paths = self.paths.by_name.into_values().collect();
        let schemas = self.schemas.by_name.into_values().collect();
        match self.format {
            Format::V2Json | Format::V3 => json::document(dialect, paths, schemas),
            Format::V2Protobuf => protobuf::document(paths, schemas),
        }
    }
}

type Encode = fn(&str, &Value) -> Vec<u8>;

/// The encoded paths or schemas of a document.
struct Entries {
    encode: Encode,
    by_name: BTreeMap<String, Vec<u8>>,
}

impl Entries {
    fn new(encode: Encode) -> Self {
        Self { encode, by_name: BTreeMap::new() }
    }

    fn extend(&mut self, entries: impl IntoIterator<Item = (String, Value)>) {
        for (name, value) in entries {
            let mut bytes = (self.encode)(&name, &value);
            // A buffer grows by doubling, and this one lives as long as the document.
            bytes.shrink_to_fit();
            self.by_name.insert(name, bytes);
        }
    }
}
