//! `additionalPrinterColumns`.

use serde_json::Value;

use super::must_be;
use crate::field::{FieldError, Path};
use crate::json::ValueExt;

const TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];
const FORMATS: [&str; 8] = ["byte", "date", "date-time", "double", "float", "int32", "int64", "password"];

pub(super) fn check(columns: &[Value], path: &Path) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let path = path.index(index);
        let [name, ty, format, target] =
            ["name", "type", "format", "jsonPath"].map(|field| column.str_at(&[field]));
        if name.is_empty() {
            errors.push(FieldError::required(path.field("name"), ""));
        }
        if !TYPES.contains(&ty) {
            errors.push(must_be(&path.field("type"), ty, format!("must be one of {}", TYPES.join(", "))));
        }
        if !format.is_empty() && !FORMATS.contains(&format) {
            errors.push(must_be(
                &path.field("format"),
                format,
                format!("must be one of {}", FORMATS.join(", ")),
            ));
        }
        if !target.starts_with('.') {
            errors.push(must_be(&path.field("JSONPath"), target, "must be a JSON path that starts with ."));
        }
    }
    errors
}
