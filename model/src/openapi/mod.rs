//! The OpenAPI documents that kubectl reads to validate, explain and patch objects.
//!
//! Version 3 is served for each group-version. Version 2 is one document for the whole cluster, in
//! protobuf, and is what kubectl 1.20 and `kind: List` files use.

mod builder;
mod built_in;
mod json;
mod paths;
mod protobuf;
mod schemas;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

pub use self::builder::{Builder, Format};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    V2,
    V3,
}

impl Dialect {
    fn reference(self, name: &str) -> Value {
        match self {
            Self::V2 => json!({"$ref": format!("#/definitions/{name}")}),
            Self::V3 => json!({"$ref": format!("#/components/schemas/{name}")}),
        }
    }
}

fn info() -> Value {
    json!({"title": "Kubernetes", "version": "unversioned"})
}
