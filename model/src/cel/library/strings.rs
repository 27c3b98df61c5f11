//! Functions on strings. Positions count characters, not bytes.

use super::Kind::{self, Bool, Int, Text};
use super::{Function, Signature, define, function, made, made_list, method, template};
use crate::cel::meter::Meter;
use crate::cel::price::Price;
use crate::cel::value::{Fault, List, Outcome, Val};

const TEST: &[Signature] = &[method(&[Text, Text], Bool)];
const REWRITE: &[Signature] = &[method(&[Text], Text)];
const POSITION: &[Signature] = &[method(&[Text, Text], Int), method(&[Text, Text, Int], Int)];

pub(super) const FUNCTIONS: &[Function] = &[
    define!("contains", Price::Substring, TEST, |_| [Val::Text(text), Val::Text(part)] => Val::Bool(text.contains(&**part))),
    define!("startsWith", Price::Affix, TEST, |_| [Val::Text(text), Val::Text(part)] => Val::Bool(text.starts_with(&**part))),
    define!("endsWith", Price::Affix, TEST, |_| [Val::Text(text), Val::Text(part)] => Val::Bool(text.ends_with(&**part))),
    define!("lowerAscii", Price::Rewrite, REWRITE, |meter| [Val::Text(text)] => made(text.to_ascii_lowercase(), meter)?),
    define!("upperAscii", Price::Rewrite, REWRITE, |meter| [Val::Text(text)] => made(text.to_ascii_uppercase(), meter)?),
    define!("trim", Price::Rewrite, REWRITE, |meter| [Val::Text(text)] => made(text.trim(), meter)?),
    define!("charAt", Price::One, &[method(&[Text, Int], Text)], |meter|
        [Val::Text(text), Val::Int(index)] => made(characters(split_at(text, *index, meter)?.1).next().unwrap_or_default(), meter)?,
    ),
    define!("substring", Price::Rewrite, &[method(&[Text, Int], Text), method(&[Text, Int, Int], Text)], |meter|
        [Val::Text(text), Val::Int(start)] => made(split_at(text, *start, meter)?.1, meter)?,
        [Val::Text(_), Val::Int(start), Val::Int(end)] if start > end => {
            Err(Fault::new(format_args!("invalid substring range. start: {start}, end: {end}")))?
        },
        [Val::Text(text), Val::Int(start), Val::Int(end)] => {
            let skipped = split_at(text, *start, meter)?.0;
            made(split_at(text, *end, meter)?.0.strip_prefix(skipped).unwrap_or_default(), meter)?
        },
    ),
    define!("indexOf", Price::Walk, POSITION, |meter|
        [Val::Text(text), Val::Text(part)] => position(text, part, 0, false, meter)?,
        [Val::Text(text), Val::Text(part), Val::Int(from)] => position(text, part, *from, false, meter)?,
    ),
    define!("lastIndexOf", Price::Walk, POSITION, |meter|
        [Val::Text(text), Val::Text(part)] => found(text, text.rfind(&**part)),
        [Val::Text(text), Val::Text(part), Val::Int(from)] => position(text, part, *from, true, meter)?,
    ),
    define!("replace", Price::Replace, &[method(&[Text, Text, Text], Text), method(&[Text, Text, Text, Int], Text)], |meter|
        [Val::Text(text), Val::Text(old), Val::Text(new)] => replace(text, old, new, usize::MAX, meter)?,
        [Val::Text(text), Val::Text(old), Val::Text(new), Val::Int(most)] => replace(text, old, new, limit(*most), meter)?,
    ),
    define!("split", Price::Split, &[method(&[Text, Text], Kind::TEXTS), method(&[Text, Text, Int], Kind::TEXTS)], |meter|
        [Val::Text(text), Val::Text(separator)] => split(text, separator, usize::MAX, meter)?,
        [Val::Text(text), Val::Text(separator), Val::Int(most)] => split(text, separator, limit(*most), meter)?,
    ),
    define!("join", Price::Join, &[method(&[Kind::TEXTS], Text), method(&[Kind::TEXTS, Text], Text)], |meter|
        [Val::List(list)] => join(list, "", meter)?,
        [Val::List(list), Val::Text(separator)] => join(list, separator, meter)?,
    ),
    define!("strings.quote", Price::Quote, &[function(&[Text], Text)], |meter| [Val::Text(text)] => made(quote(text), meter)?),
    define!("format", Price::Read(1), &[method(&[Text, Kind::List(&Kind::Dyn)], Text)], |meter|
        [Val::Text(text), Val::List(values)] => Val::text(template::fill(text, values, meter)?),
    ),
];

/// A count of results, where any negative number means all.
pub(super) fn limit(most: i64) -> usize {
    most.try_into().unwrap_or(usize::MAX)
}

fn characters(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(|_| true)
}

fn split_at<'t>(text: &'t str, index: i64, meter: &mut Meter) -> Result<(&'t str, &'t str), Fault> {
    meter.allocate(limit(index).min(text.len()) / 4)?;
    let offset = text.char_indices().map(|(offset, _)| offset).chain([text.len()]).nth(limit(index));
    offset
        .map(|offset| text.split_at(offset))
        .ok_or_else(|| Fault::new(format_args!("index out of range: {index}")))
}

/// The character position of a byte offset, or -1.
fn found<'a>(text: &str, offset: Option<usize>) -> Val<'a> {
    offset
        .and_then(|offset| text.get(..offset))
        .map_or(Val::Int(-1), |before| Val::count(before.chars().count()))
}

/// The first occurrence that starts at or after `from`, or the last that starts at or before it.
fn position<'a>(text: &str, part: &str, from: i64, backwards: bool, meter: &mut Meter) -> Outcome<'a> {
    if part.is_empty() {
        return Ok(Val::Int(from));
    }
    if from >= 0 && limit(from) >= text.chars().count() {
        return Ok(Val::Int(-1));
    }
    let (before, after) = split_at(text, from, meter)?;
    let offset = if backwards {
        text.split_at(text.floor_char_boundary(before.len() + part.len())).0.rfind(part)
    } else {
        after.find(part).map(|offset| before.len() + offset)
    };
    Ok(found(text, offset))
}

fn replace<'a>(text: &str, old: &str, new: &str, most: usize, meter: &mut Meter) -> Outcome<'a> {
    meter.allocate(text.matches(old).take(most).count().saturating_mul(new.len()))?;
    made(text.replacen(old, new, most), meter)
}

fn split<'a>(text: &str, separator: &str, most: usize, meter: &mut Meter) -> Outcome<'a> {
    if !separator.is_empty() || most == 0 {
        return made_list(text.splitn(most, separator), meter);
    }
    let (singles, rest) =
        text.split_at(text.char_indices().nth(most - 1).map_or(text.len(), |(offset, _)| offset));
    made_list(characters(singles).chain(Some(rest).filter(|rest| !rest.is_empty())), meter)
}

fn join<'a>(list: &List, separator: &str, meter: &mut Meter) -> Outcome<'a> {
    let mut joined = String::new();
    for (index, item) in list.iter().enumerate() {
        let Val::Text(text) = item? else { return Err(Fault::NoOverload) };
        meter.allocate(1 + separator.len() + text.len())?;
        joined.extend([if index > 0 { separator } else { "" }, &text]);
    }
    Ok(Val::text(joined))
}

pub(super) fn quote(text: &str) -> String {
    let escaped = characters(text).map(|character| match character {
        "\x07" => "\\a",
        "\x08" => "\\b",
        "\x0c" => "\\f",
        "\n" => "\\n",
        "\r" => "\\r",
        "\t" => "\\t",
        "\x0b" => "\\v",
        "\\" => "\\\\",
        "\"" => "\\\"",
        plain => plain,
    });
    format!("\"{}\"", escaped.collect::<String>())
}
