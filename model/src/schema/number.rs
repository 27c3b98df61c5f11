//! Numbers as Kubernetes compares them: an integer meets a limit as an integer, with the limit's
//! fraction cut off, and anything else as a float.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use super::{Bound, Checks};

const LARGEST_EXACT_INTEGER: f64 = 9_007_199_254_740_991.0;

/// Whether a float counts as an integer, allowing for rounding just above one.
pub(super) fn is_whole(number: f64) -> bool {
    let whole = number.trunc();
    number.abs() <= LARGEST_EXACT_INTEGER
        && (number == whole || (whole > 0.0 && (number - whole) / (number + whole) < 1e-9))
}

/// One message for each of `multipleOf`, `minimum` and `maximum` that the number breaks.
pub(super) fn problems(checks: &Checks, number: &Number) -> impl Iterator<Item = String> {
    [
        checks.multiple_of.and_then(|factor| not_multiple(number, factor)),
        checks.minimum.and_then(|bound| outside(number, bound, Ordering::Less, "greater")),
        checks.maximum.and_then(|bound| outside(number, bound, Ordering::Greater, "less")),
    ]
    .into_iter()
    .flatten()
}

fn not_multiple(number: &Number, factor: f64) -> Option<String> {
    let factor = if number.is_i64() { factor.trunc() } else { factor };
    let divides = match (number.as_i64(), number.as_f64()?) {
        _ if factor <= 0.0 => {
            return Some(format!("has a multipleOf that must be positive, but counts as {factor}"));
        }
        (Some(integer), _) => integer % factor as i64 == 0,
        (None, float) if factor < 1.0 => is_whole(1.0 / factor * float),
        (None, float) => is_whole(float / factor),
    };
    (!divides).then(|| format!("should be a multiple of {factor}"))
}

fn outside(
    number: &Number,
    Bound { limit, exclusive }: Bound,
    beyond: Ordering,
    word: &str,
) -> Option<String> {
    let (side, limit) = match number.as_i64() {
        Some(integer) => (integer.cmp(&(limit as i64)), limit.trunc() + 0.0),
        None => (number.as_f64()?.partial_cmp(&limit)?, limit),
    };
    let or_equal = if exclusive { "" } else { " or equal to" };
    (side == beyond || (exclusive && side.is_eq()))
        .then(|| format!("should be {word} than{or_equal} {limit}"))
}

/// Whether a value is this entry of an `enum`. Go first converts it to the entry's type, which cuts off
/// a fraction and reads an integer as a character. Null is never an entry.
pub(super) fn is_entry(value: &Value, entry: &Value) -> bool {
    match (value, entry) {
        (Value::Null, _) => false,
        (Value::Number(number), Value::Number(entry)) => match entry.as_i64() {
            Some(entry) => number.as_i64().or(number.as_f64().map(|float| float as i64)) == Some(entry),
            None => number.as_f64() == entry.as_f64(),
        },
        (Value::Number(number), Value::String(entry)) => {
            let code = number.as_u64().and_then(|code| char::from_u32(code.try_into().ok()?));
            code.is_some_and(|code| entry.chars().eq([code]))
        }
        _ => value == entry,
    }
}
