//! Regular expressions, in Go's syntax.

use std::sync::Arc;

use super::SigType::{self, Bool, Int, Text};
use super::strings::Limit;
use super::{Function, define, function, method, new_string, new_string_list};
use crate::cel::error::EvalError;
use crate::cel::meter::Meter;
use crate::cel::price::Price;
use crate::cel::value::{EvalResult, Val};
use crate::schema::pattern::{self, Cached, MOST_COMPILED_BYTES, Matcher};

/// The memory that the first attempt to compile a computed pattern may use. It is enough for most.
const FIRST_ROOM: usize = 16 << 10;

#[derive(Debug)]
pub(in crate::cel) struct Pattern {
    compiled: Cached,
    /// The length of its source, in characters.
    pub length: u64,
}

impl Pattern {
    pub(in crate::cel) fn compile(source: &str) -> Result<Self, EvalError> {
        let compiled = Cached::new(source);
        compiled.get().matcher().map_err(EvalError::new)?;
        Ok(Self { compiled, length: source.chars().count() as u64 })
    }
}

/// Runs `search` with the compiled form of a pattern, once it has paid for searching `text`.
///
/// A literal is in the cache of patterns. Any other comes from an object, and is kept only for that object, so that
/// objects cannot push their schemas' patterns out of the cache.
fn with_matcher<T>(
    text: &str,
    pattern: &Val,
    meter: &mut Meter,
    search: impl FnOnce(&Matcher, &mut Meter) -> Result<T, EvalError>,
) -> Result<T, EvalError> {
    let search = |matcher: &Matcher, meter: &mut Meter| {
        meter.search(matcher, text)?;
        search(matcher, meter)
    };
    match pattern {
        Val::Pattern(pattern) => {
            let kept = pattern.compiled.get_if_kept();
            let compiles = kept.is_none();
            if compiles {
                meter.before_compiling()?;
            }
            let entry = kept.unwrap_or_else(|| pattern.compiled.get());
            let matcher = entry.matcher().map_err(EvalError::new)?;
            if compiles {
                // Huge literals could push each other out for ever. The price is low enough for any one to pass.
                meter.visit(matcher.memory_usage() / 16)?;
            }
            search(matcher, meter)
        }
        Val::Text(source) => search(&*computed(source, meter)?, meter),
        _ => Err(EvalError::NoOverload),
    }
}

fn computed(source: &str, meter: &mut Meter) -> Result<Arc<Matcher>, EvalError> {
    meter.scan(source.len())?;
    if let Some((last_source, matcher)) = &meter.compiled
        && last_source == source
    {
        return Ok(matcher.clone());
    }
    meter.before_compiling()?;
    meter.compiled = None;
    let matcher = Arc::new(compile_and_pay(source, meter)?);
    meter.compiled = Some((source.to_string(), matcher.clone()));
    Ok(matcher)
}

/// A pattern's length does not tell its compiled size. So each attempt gets more memory, and pays for it.
fn compile_and_pay(source: &str, meter: &mut Meter) -> Result<Matcher, EvalError> {
    let mut room = FIRST_ROOM;
    loop {
        meter.allocate(room + 100 * source.len())?;
        match pattern::compile_within(source, room) {
            Err(_) if room < MOST_COMPILED_BYTES && pattern::check(source).is_ok() => room *= 8,
            compiled => return compiled.map_err(EvalError::new),
        }
    }
}

pub(super) const FUNCTIONS: &[Function] = &[
    define!("matches", Price::Match, &[method(&[Text, Text], Bool)], |meter|
        [Val::Text(text), pattern] => matches(text, pattern, meter)?,
    ),
    define!("matches", Price::One, &[function(&[Text, Text], Bool)], |meter|
        [Val::Text(text), pattern] => meter.allocate(text.len()).and_then(|()| matches(text, pattern, meter))?,
    ),
    define!("find", Price::Find, &[method(&[Text, Text], Text)], |meter|
        [Val::Text(text), pattern] => find(text, pattern, meter)?,
    ),
    define!("findAll", Price::Find, &[method(&[Text, Text], SigType::TEXTS), method(&[Text, Text, Int], SigType::TEXTS)], |meter|
        [Val::Text(text), pattern] => find_all(text, pattern, Limit::All, meter)?,
        [Val::Text(text), pattern, Val::Int(most)] => find_all(text, pattern, Limit::from(*most), meter)?,
    ),
];

fn matches<'a>(text: &str, pattern: &Val, meter: &mut Meter) -> EvalResult<'a> {
    with_matcher(text, pattern, meter, |matcher, _| Ok(Val::Bool(matcher.is_match(text))))
}

fn find<'a>(text: &str, pattern: &Val, meter: &mut Meter) -> EvalResult<'a> {
    with_matcher(text, pattern, meter, |matcher, meter| new_string(matcher.find(text).unwrap_or(""), meter))
}

/// Each search may read to the end of the text, however early it matches.
fn find_all<'a>(text: &str, pattern: &Val, limit: Limit, meter: &mut Meter) -> EvalResult<'a> {
    with_matcher(text, pattern, meter, |matcher, meter| {
        matcher.with_matches(text, |matches| {
            let mut all = Vec::new();
            for found in matches.take(limit.count_in(text)) {
                let rest = &text[found.start..];
                meter.scan(
                    rest.len().max(usize::try_from(matcher.most_steps(rest) / 64).unwrap_or(usize::MAX)),
                )?;
                all.push(&text[found]);
            }
            new_string_list(all.into_iter(), meter)
        })
    })
}
