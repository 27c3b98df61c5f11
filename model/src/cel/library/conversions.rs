//! Conversions between the language's own types.

use super::Kind::{self, A, Bool, Bytes, Double, Duration, Int, Text, Timestamp, Uint};
use super::operators::{fits, fits_unsigned};
use super::{Function, Time, define, function, made};
use crate::cel::price::Price;
use crate::cel::value::{self, Fault, Val};
use crate::schema::format::go_duration_nanos;

const TWO_TO_THE_63: f64 = (1_u64 << 63) as f64;

pub(super) const FUNCTIONS: &[Function] = &[
    define!("dyn", Price::Identity, &[function(&[A], Kind::Dyn)], |_| [value] => value.clone()),
    define!("type", Price::One, &[function(&[A], Kind::Meta)], |_| [value] => Val::Type(value.type_name())),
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
        [Val::Uint(number)] => Val::Int(fits((*number).try_into().ok())?),
        [Val::Double(number)] => Val::Int(fits((number.abs() < TWO_TO_THE_63).then_some(*number as i64))?),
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
        [Val::Int(number)] => Val::Uint(fits_unsigned((*number).try_into().ok())?),
        [Val::Double(number)] => Val::Uint(fits_unsigned((0.0..2.0 * TWO_TO_THE_63).contains(number).then_some(*number as u64))?),
        [Val::Text(text)] => Val::Uint(text.parse().ok().filter(|_| !text.starts_with('+')).ok_or_else(|| not_a("uint"))?),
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
        [Val::Text(text)] => {
            let in_range = |number: &f64| number.is_finite() || text.contains(['n', 'N']);
            Val::Double(text.parse().ok().filter(in_range).ok_or_else(|| not_a("double"))?)
        },
    ),
    define!("bytes", Price::One, &[function(&[Bytes], Bytes)], |_| [bytes @ Val::Bytes(_)] => bytes.clone()),
    define!("bytes", Price::Encode, &[function(&[Text], Bytes)], |_| [Val::Text(text)] => Val::Bytes(text.as_bytes().into())),
    define!("string", Price::Decode, &[function(&[Bytes], Text)], |meter|
        [Val::Bytes(bytes)] => made(decoded(bytes)?, meter)?,
    ),
    define!("string", Price::One, &[
        function(&[Text], Text),
        function(&[Bool], Text),
        function(&[Int], Text),
        function(&[Uint], Text),
        function(&[Double], Text),
        function(&[Duration], Text),
        function(&[Timestamp], Text),
        function(&[Kind::Named(value::IP)], Text),
        function(&[Kind::Named(value::CIDR)], Text),
    ], |meter|
        [text @ Val::Text(_)] => text.clone(),
        [value] => made(spelled(value).ok_or(Fault::NoOverload)?, meter)?,
    ),
    define!("duration", Price::One, &[function(&[Duration], Duration), function(&[Text], Duration)], |_|
        [Val::Duration(nanos)] => Val::Duration(*nanos),
        [Val::Text(text)] => Val::Duration(go_duration_nanos(text).ok_or_else(|| not_a(value::DURATION))?),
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

fn not_a(type_name: &str) -> Fault {
    Fault::new(format_args!("type conversion error from 'string' to '{type_name}'"))
}

pub(super) fn decoded(bytes: &[u8]) -> Result<&str, Fault> {
    str::from_utf8(bytes).map_err(|_| Fault::new("invalid UTF-8 in bytes, cannot convert to string"))
}

/// What `string()` makes of a scalar.
pub(super) fn spelled(value: &Val) -> Option<String> {
    Some(match value {
        Val::Text(text) => str::to_owned(text),
        Val::Bool(flag) => flag.to_string(),
        Val::Int(number) => number.to_string(),
        Val::Uint(number) => number.to_string(),
        Val::Double(number) => shortest(*number),
        Val::Duration(nanos) => {
            format!("{}s", (nanos / 1_000_000_000) as f64 + (nanos % 1_000_000_000) as f64 / 1e9)
        }
        Val::Timestamp(time) => time.to_string(),
        Val::Ip(address) => address.to_string(),
        Val::Cidr(network) => format!("{}/{}", network.address, network.prefix),
        _ => return None,
    })
}

/// A value in an error message.
pub(in crate::cel) fn shown(value: &Val) -> String {
    spelled(value).unwrap_or_else(|| value.type_name().to_owned())
}

/// The mantissa and exponent in Rust's `{:e}`.
pub(super) fn split_exponent(scientific: &str) -> Option<(&str, i32)> {
    let (mantissa, exponent) = scientific.split_once('e')?;
    Some((mantissa, exponent.parse().ok()?))
}

/// Go's `%g`.
pub(crate) fn shortest(number: f64) -> String {
    match split_exponent(&format!("{number:e}")) {
        Some((_, -4..6)) => number.to_string(),
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
        None if number.is_nan() => "NaN".into(),
        None => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
    }
}
