//! From a file's bytes to its JSON and YAML documents.

use std::fs;
use std::path::Path;

use bcs_model::codec::{self, Document, Error};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A notation for objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Format {
    Json,
    Yaml,
}

/// A file's text with `\n` for line ends: UTF-8, or UTF-16 after a byte order mark.
pub fn text(bytes: &[u8]) -> Result<String, Error> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    // kubectl drops the `\r` before each `\n`, and its parser then takes a `\r\n` that is left as one line end.
    let text = text.replace("\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    let Some(at) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) else {
        return Ok(text);
    };
    Err(Error::after(text.split_at(at).0, "this is not UTF-8 text; save the file as UTF-8"))
}

/// Reads a file of one document, such as settings or a kubeconfig, by the rules for manifests. An empty file is null.
pub fn single(bytes: &[u8], format: Option<Format>) -> Result<Value, Error> {
    let mut documents = read(&text(bytes)?, format)?.into_iter().filter(|document| !document.value.is_null());
    let Some(first) = documents.next() else { return Ok(Value::Null) };
    if let Some(second) = documents.next() {
        return Err(Error { line: second.line, column: 1, cause: "a second document starts here".into() });
    }
    Ok(first.value)
}

/// Reads a file of settings, which is one document.
pub fn settings<T: DeserializeOwned>(file: &Path) -> anyhow::Result<T> {
    let document = single(&fs::read(file)?, None)?;
    anyhow::ensure!(!document.is_null(), "it is empty");
    Ok(serde_path_to_error::deserialize(document)?)
}

/// The documents between a file's `---` lines, which BCS users put between JSON documents too.
pub fn read(text: &str, format: Option<Format>) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    let mut lines_before = 0;
    // Files joined with `cat` keep their byte order marks.
    let lines = Vec::from_iter(text.split_inclusive('\n').map(|line| line.trim_start_matches('\u{feff}')));
    for section in lines.split(|line| is_separator(line)) {
        let found = read_section(section, format)
            .map_err(|error| Error { line: error.line + lines_before, ..error })?;
        documents.extend(found.into_iter().map(|next| Document { line: next.line + lines_before, ..next }));
        lines_before += section.len() + 1;
    }
    Ok(documents)
}

fn is_separator(line: &str) -> bool {
    line.strip_prefix("---").is_some_and(is_blank)
}

fn is_blank(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

fn read_section(lines: &[&str], format: Option<Format>) -> Result<Vec<Document>, Error> {
    if lines.iter().all(|line| is_blank(line) || line.starts_with("%YAML")) {
        return Ok(Vec::new());
    }
    let text = lines.concat();
    let as_json = || codec::json_documents(&text).map_err(|error| explain_json_error(error, lines));
    // kubectl ends every line that it reads, so a block at the end of a file has its last newline too.
    let ending = if text.ends_with('\n') { "" } else { "\n" };
    let as_yaml = || {
        codec::yaml_documents(&format!("{text}{ending}")).map_err(|error| explain_yaml_error(error, lines))
    };
    match format {
        Some(Format::Json) => as_json(),
        Some(Format::Yaml) => as_yaml(),
        None if !starts_like_json(&text) => as_yaml(),
        // As YAML, a `// comment` would silently become part of a key or a value.
        None if has_slash_comment(&text) => as_json(),
        // kubectl reads as YAML what is nearly JSON, such as an object with a comma before its closing bracket.
        None => as_json().or_else(|error| as_yaml().map_err(|_| error)),
    }
}

fn starts_like_json(text: &str) -> bool {
    let after_brackets = text.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '{' || c == '[');
    let is_bracketed = text.trim_start().starts_with(['{', '[']);
    (is_bracketed && after_brackets.starts_with('"')) || after_brackets.starts_with('/')
}

fn has_slash_comment(text: &str) -> bool {
    text.match_indices('/').any(|(at, _)| {
        let (before, rest) = text.split_at(at);
        // The slashes in a URL follow a colon.
        (rest.starts_with("//") || rest.starts_with("/*")) && !before.ends_with(':')
    })
}

/// Text that was pasted from a page or typed with an input method can hold characters that only look right. The parser
/// fails on that line or the next with a message that does not name them, so this looks for the real cause.
fn explain_yaml_error(error: Error, lines: &[&str]) -> Error {
    for (number, line) in (1..).zip(lines) {
        let is_near = error.line == number || error.line == number + 1;
        if is_near && let Some(cause) = pasting_mistake(line, number) {
            return cause;
        }
    }
    error
}

fn pasting_mistake(line: &str, number: usize) -> Option<Error> {
    if line.starts_with("```") {
        return Some(Error { line: number, column: 1, cause: "this is a Markdown fence; remove it".into() });
    }
    // Only the part before the first `: ` or comment is structure. The rest is the user's text, and may hold anything.
    let key = line.split('#').next()?.split(": ").next()?;
    let is_look_alike = |c: char| c == '：' || (c.is_whitespace() && !c.is_ascii());
    let (column, character) = (1..).zip(key.chars()).find(|(_, c)| is_look_alike(*c))?;
    let cause =
        format!("U+{:04X} only looks like a space or a colon; type a plain one", u32::from(character));
    Some(Error { line: number, column, cause })
}

/// Names the mistake if it is one of the two that JavaScript allows: a comment, or a trailing comma.
fn explain_json_error(error: Error, lines: &[&str]) -> Error {
    let whole_lines: usize = lines.iter().take(error.line.saturating_sub(1)).map(|line| line.len()).sum();
    let text = lines.concat();
    let cause = match text.split_at_checked(whole_lines + error.column.saturating_sub(1)) {
        Some((_, after)) if after.starts_with("//") || after.starts_with("/*") => "JSON allows no comments",
        Some((before, after)) if before.trim_end().ends_with(',') && after.starts_with(['}', ']']) => {
            "JSON allows no comma before a closing bracket"
        }
        _ => return error,
    };
    Error { cause: cause.into(), ..error }
}
