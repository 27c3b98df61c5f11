//! Text to steps.

use serde_json::Value;

use super::{JsonPath, Operand, Step};

/// Filters nest, and each level is a stack frame here and in the search.
const MAX_NESTING: usize = 8;

const OPERATOR_CHARACTERS: [char; 4] = ['!', '<', '=', '>'];

pub(super) fn path(text: &str) -> Result<JsonPath, String> {
    nested(text, 0)
}

fn nested(mut text: &str, depth: usize) -> Result<JsonPath, String> {
    if depth > MAX_NESTING {
        return Err(format!("nested more than {MAX_NESTING} deep"));
    }
    let mut steps = Vec::new();
    loop {
        text = text.trim_start_matches([' ', '@', '$']);
        text = if text.is_empty() {
            return Ok(JsonPath { steps });
        } else if let Some(rest) = text.strip_prefix("..") {
            if matches!(steps.last(), Some(Step::Descend)) {
                return Err("`..` cannot follow `..`".into());
            }
            steps.push(Step::Descend);
            if rest.starts_with(is_word) { field(rest, &mut steps) } else { rest }
        } else if let Some(rest) = text.strip_prefix('.') {
            field(rest, &mut steps)
        } else if let Some(rest) = text.strip_prefix("[?(") {
            let (condition, rest) = split_filter(rest).ok_or("a filter lacks its closing `)]`")?;
            steps.push(filter(condition, depth + 1)?);
            rest
        } else if let Some(rest) = text.strip_prefix('[') {
            let (inside, rest) = rest.split_once(']').ok_or("a `[` lacks its `]`")?;
            let mut choices = inside.split(',').map(|choice| subscript(choice, depth + 1));
            if inside.contains(',') {
                steps.push(Step::Union(choices.collect::<Result<_, _>>()?));
            } else if let Some(only) = choices.next() {
                steps.extend(only?.steps);
            }
            rest
        } else if text.starts_with(is_word) {
            steps.push(Step::Nothing);
            text.trim_start_matches(|character| !ends_name(character))
        } else {
            return Err(format!("unexpected {text:?}"));
        };
    }
}

fn is_word(character: char) -> bool {
    character == '_' || character.is_alphanumeric()
}

fn ends_name(character: char) -> bool {
    " \t\r\n.,[]$@{}".contains(character)
}

/// Reads one name and returns what follows it.
fn field<'a>(text: &'a str, steps: &mut Vec<Step>) -> &'a str {
    let mut name = String::new();
    let mut rest = text.chars();
    while !rest.as_str().starts_with(ends_name) {
        match rest.next() {
            Some('\\') => name.extend(rest.next()),
            Some(character) => name.push(character),
            None => break,
        }
    }
    steps.push(if name == "*" && text.starts_with('*') { Step::Children } else { Step::Field(name) });
    rest.as_str()
}

/// One of the comma-separated choices between brackets.
fn subscript(text: &str, depth: usize) -> Result<JsonPath, String> {
    let text = text.trim_matches(' ');
    if let Some(name) = text.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')) {
        // The quotes protect nothing: a dot between them still separates names.
        return nested(&format!(".{name}"), depth);
    }
    let invalid = || format!("{text:?} is not an index or a slice");
    let bounds = if text == "*" { ":" } else { text }
        .split(':')
        .map(|bound| (!bound.is_empty()).then(|| bound.parse()).transpose())
        .collect::<Result<Vec<Option<i64>>, _>>()
        .map_err(|_| invalid())?;
    let step = match *bounds {
        [index] => Step::Index(index.unwrap_or(0)),
        [start, end] => Step::Slice { start, end, stride: None },
        [start, end, stride] => Step::Slice { start, end, stride },
        _ => return Err(invalid()),
    };
    Ok(JsonPath { steps: vec![step] })
}

/// Splits at the first `)]` outside quotes.
fn split_filter(text: &str) -> Option<(&str, &str)> {
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (None, ')') => return Some((text.get(..at)?, characters.as_str().strip_prefix(']')?)),
            (None, '"' | '\'') => quote = Some(character),
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    None
}

fn filter(condition: &str, depth: usize) -> Result<Step, String> {
    let Some((left, rest)) = condition.find(OPERATOR_CHARACTERS).map(|at| condition.split_at(at)) else {
        return Ok(Step::Has(nested(condition, depth)?));
    };
    let right = rest.trim_start_matches(OPERATOR_CHARACTERS);
    if left.is_empty() || right.is_empty() {
        return Err(format!("{condition:?} lacks one side of its comparison"));
    }
    let operator = rest.strip_suffix(right).unwrap_or_default().to_owned();
    Ok(Step::Where { left: operand(left, depth)?, operator, right: operand(right, depth)? })
}

fn operand(text: &str, depth: usize) -> Result<Operand, String> {
    let text = text.trim_matches(' ');
    let literal = if let Some(inside) = text.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')) {
        serde_json::from_str(&format!("\"{}\"", inside.replace('"', "\\\"").replace("\\'", "'")))
    } else if text.starts_with(|first: char| first.is_ascii_digit() || "\"+-".contains(first))
        || matches!(text, "true" | "false")
    {
        serde_json::from_str::<Value>(text.trim_start_matches('+'))
    } else {
        return nested(text, depth).map(Operand::Path);
    };
    literal.map(Operand::Literal).map_err(|_| format!("{text} is not a string, number or boolean"))
}
