//! The fields behind a `scale` subresource must fit a `Scale`, whatever the schema allows.

use serde_json::Value;

use crate::field::FieldError;
use crate::resource::ScalePaths;

pub(super) fn validate_spec(paths: &ScalePaths, object: &Value) -> Option<FieldError> {
    check(object, &paths.spec_replicas_path, count_problem)
}

pub(super) fn validate_status(paths: &ScalePaths, object: &Value) -> impl Iterator<Item = FieldError> {
    let text_problem = |value: &Value| (!value.is_string()).then_some("must be a string");
    let selector = paths.label_selector_path.as_ref().and_then(|path| check(object, path, text_problem));
    check(object, &paths.status_replicas_path, count_problem).into_iter().chain(selector)
}

fn count_problem(value: &Value) -> Option<&'static str> {
    match value.as_i64() {
        None | Some(..0) => Some("should be a non-negative integer"),
        Some(count) => i32::try_from(count).is_err().then_some("should be less than or equal to 2147483647"),
    }
}

fn check(object: &Value, path: &str, problem: fn(&Value) -> Option<&'static str>) -> Option<FieldError> {
    let mut value = object;
    for name in path.strip_prefix('.').unwrap_or(path).split('.') {
        value = match value {
            Value::Null => return None,
            Value::Object(object) => object.get(name)?,
            other => {
                return Some(FieldError::invalid(
                    path,
                    other.clone(),
                    format!("must be an object to hold {name}"),
                ));
            }
        };
    }
    problem(value).map(|why| FieldError::invalid(path, value.clone(), why))
}
