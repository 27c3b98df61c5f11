//! Conversions between the language's own types.

use super::SigType::{self, A, Bool, Bytes, Double, Duration, Int, Text, Timestamp, Uint};
use super::operators::{or_overflow, or_unsigned_overflow};
use super::{Function, Time, define, function, new_string};
use crate::cel::error::EvalError;
use crate::cel::price::Price;
use crate::cel::value::{self, Val};
use crate::go;

const TWO_TO_THE_63: f64 = (1_u64 << 63) as f64;

pub(super) const FUNCTIONS: &[Function] = &[
    define!("dyn", Price::Identity, &[function(&[A], SigType::Dyn)], |_| [value] => value.clone()),
    define!("type", Price::One, &[function(&[A], SigType::Meta)], |_|
        [value] => Val::Type(value.type_name()),
    ),
    define!("bool", Price::One, &[function(&[Bool], Bool), function(&[Text], Bool)], |_|
        [Val::Bool(flag)] => Val::Bool(*flag),
        [Val::Text(text)] => match &**text {
            "1" | "t" | "T" | "true" | "TRUE" | "True" => Val::Bool(true),
            "0" | "f" | "F" | "false" | "FALSE" | "False" => Val::Bool(false),
            _ => Err(not_a("bool"))?,
        },
    ),
    define!("int", Price::One, &[
        function(&[Int], Int),
        function(&[Uint], Int),
        function(&[Double], Int),
        function(&[Text], Int),
        function(&[Duration], Int),
        function(&[Timestamp], Int),
    ], |_|
        [Val::Int(number) | Val::Duration(number)] => Val::Int(*number),
        [Val::Uint(number)] => Val::Int(or_overflow((*number).try_into().ok())?),
        [Val::Double(number)] => Val::Int(or_overflow(double_to_int(*number))?),
        [Val::Text(text)] => Val::Int(text.parse().map_err(|_| not_a("int"))?),
        [Val::Timestamp(time)] => Val::Int(time.seconds),
    ),
    define!("uint", Price::One, &[
        function(&[Uint], Uint),
        function(&[Int], Uint),
        function(&[Double], Uint),
        function(&[Text], Uint),
    ], |_|
        [Val::Uint(number)] => Val::Uint(*number),
        [Val::Int(number)] => Val::Uint(or_unsigned_overflow((*number).try_into().ok())?),
        [Val::Double(number)] => Val::Uint(or_unsigned_overflow(double_to_uint(*number))?),
        [Val::Text(text)] => Val::Uint(parse_uint(text)?),
    ),
    define!("double", Price::One, &[
        function(&[Double], Double),
        function(&[Int], Double),
        function(&[Uint], Double),
        function(&[Text], Double),
    ], |_|
        [Val::Double(number)] => Val::Double(*number),
        [Val::Int(number)] => Val::Double(*number as f64),
        [Val::Uint(number)] => Val::Double(*number as f64),
        [Val::Text(text)] => Val::Double(parse_double(text)?),
    ),
    define!("bytes", Price::One, &[function(&[Bytes], Bytes)], |_| [bytes @ Val::Bytes(_)] => bytes.clone()),
    define!("bytes", Price::Encode, &[function(&[Text], Bytes)], |_|
        [Val::Text(text)] => Val::Bytes(text.as_bytes().into()),
    ),
    define!("string", Price::Decode, &[function(&[Bytes], Text)], |meter|
        [Val::Bytes(bytes)] => new_string(decode_utf8(bytes)?, meter)?,
    ),
    define!("string", Price::One, &[
        function(&[Text], Text),
        function(&[Bool], Text),
        function(&[Int], Text),
        function(&[Uint], Text),
        function(&[Double], Text),
        function(&[Duration], Text),
        function(&[Timestamp], Text),
        function(&[SigType::Named(value::IP)], Text),
        function(&[SigType::Named(value::CIDR)], Text),
    ], |meter|
        [text @ Val::Text(_)] => text.clone(),
        [value] => new_string(scalar_to_string(value).ok_or(EvalError::NoOverload)?, meter)?,
    ),
    define!("duration", Price::One, &[function(&[Duration], Duration), function(&[Text], Duration)], |_|
        [Val::Duration(nanos)] => Val::Duration(*nanos),
        [Val::Text(text)] => Val::Duration(go::duration_nanos(text).ok_or_else(|| not_a(value::DURATION))?),
    ),
    define!("timestamp", Price::One, &[
        function(&[Timestamp], Timestamp),
        function(&[Int], Timestamp),
        function(&[Text], Timestamp),
    ], |_|
        [Val::Timestamp(time)] => Val::Timestamp(*time),
        [Val::Int(seconds)] => Val::Timestamp(Time::EPOCH.shifted(i128::from(*seconds) * 1_000_000_000)?),
        [Val::Text(text)] => Val::Timestamp(Time::parse(text).ok_or_else(|| not_a(value::TIMESTAMP))?.shifted(0)?),
    ),
];

/// Whether a function is one that runs once, when the rule is compiled, if its argument is a constant.
pub(in crate::cel) fn is_conversion(name: &str) -> bool {
    FUNCTIONS.iter().any(|function| function.name == name)
}

fn double_to_int(number: f64) -> Option<i64> {
    if number.abs() < TWO_TO_THE_63 { Some(number as i64) } else { None }
}

fn double_to_uint(number: f64) -> Option<u64> {
    if (0.0..2.0 * TWO_TO_THE_63).contains(&number) { Some(number as u64) } else { None }
}

/// Unlike Rust, Go takes no `+` before an unsigned number.
fn parse_uint(text: &str) -> Result<u64, EvalError> {
    if text.starts_with('+') {
        return Err(not_a("uint"));
    }
    text.parse().map_err(|_| not_a("uint"))
}

/// Go takes the words `inf` and `nan`, but refuses digits that overflow.
fn parse_double(text: &str) -> Result<f64, EvalError> {
    let is_word = text.contains(['n', 'N']);
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() || is_word => Ok(number),
        _ => Err(not_a("double")),
    }
}

fn not_a(type_name: &str) -> EvalError {
    EvalError::new(format_args!("type conversion error from 'string' to '{type_name}'"))
}

pub(super) fn decode_utf8(bytes: &[u8]) -> Result<&str, EvalError> {
    str::from_utf8(bytes).map_err(|_| EvalError::new("invalid UTF-8 in bytes, cannot convert to string"))
}

/// What `string()` makes of a scalar.
pub(super) fn scalar_to_string(value: &Val) -> Option<String> {
    Some(match value {
        Val::Text(text) => str::to_owned(text),
        Val::Bool(flag) => flag.to_string(),
        Val::Int(number) => number.to_string(),
        Val::Uint(number) => number.to_string(),
        Val::Double(number) => go::format_float(*number),
        Val::Duration(nanos) => {
            format!("{}s", (nanos / 1_000_000_000) as f64 + (nanos % 1_000_000_000) as f64 / 1e9)
        }
        Val::Timestamp(time) => time.to_string(),
        Val::Ip(address) => address.to_string(),
        Val::Cidr(network) => format!("{}/{}", network.address, network.prefix),
        _ => return None,
    })
}

/// Writes a value for an error message: a scalar as itself, and anything else as its type.
pub(in crate::cel) fn display_value(value: &Val) -> String {
    scalar_to_string(value).unwrap_or_else(|| value.type_name().to_owned())
}
