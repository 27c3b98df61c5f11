//! Why a text cannot be saved, with the line to look at.

use bcs_client::manifest::{self, Manifest};
use bcs_client::{Error, printable};
use bcs_model::codec;
use bcs_model::object::title;
use bcs_model::status::Reason;
use maud::{Markup, html};

use crate::failure::status_of;
use crate::html::prose;

const MOST_SHOWN: usize = 50;
const MOST_QUOTED_CHARACTERS: usize = 120;

pub(super) struct Problem {
    /// Counted from 1.
    line: Option<usize>,
    /// The field's path, or nothing.
    field: String,
    message: String,
}

impl Problem {
    pub(super) fn general(message: impl Into<String>) -> Self {
        Self { line: None, field: String::new(), message: message.into() }
    }

    pub(super) fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::general(message) }
    }

    /// One problem for each field that a refusal of this manifest blames, or else one for the whole.
    pub(super) fn in_refusal(error: Error, manifest: &Manifest, text: &str) -> Vec<Self> {
        let error = error.naming_unknown_fields();
        let message = error.to_string();
        let causes = error.causes().iter().filter(|cause| !cause.field.is_empty());
        let mut blamed = Vec::from_iter(causes.map(|cause| (cause.field.as_str(), cause.message.as_str())));
        match &error {
            Error::UnknownFields(paths) => {
                blamed = paths.iter().map(|path| (path.as_str(), "the kind has no such field")).collect()
            }
            Error::UnknownType { .. } => {
                blamed.push(("kind", "the cluster has no such kind at this apiVersion"))
            }
            Error::Outdated => blamed.push((
                "metadata.resourceVersion",
                "the object has changed since this version; remove this line to write over that",
            )),
            _ if error.is(Reason::AlreadyExists) => blamed.push((
                "metadata.name",
                "it exists already; choose another name, or let this update those that exist",
            )),
            _ => blamed.extend(undecodable_field(&message).map(|field| (field, message.as_str()))),
        }
        if blamed.is_empty() {
            return vec![Self::general(format!("{}: {message}", title(&manifest.object)))];
        }
        Self::in_fields(&blamed, manifest, text)
    }

    /// One problem for each field's path and message.
    pub(super) fn in_fields(blamed: &[(&str, &str)], manifest: &Manifest, text: &str) -> Vec<Self> {
        let start = manifest.source.line;
        let document: String = text.split_inclusive('\n').skip(start.saturating_sub(1)).collect();
        let within = manifest.source.item.map(|item| format!("items[{}].", item - 1)).unwrap_or_default();
        let paths = Vec::from_iter(blamed.iter().map(|(field, _)| format!("{within}{field}")));
        let lines = codec::field_lines(&document, &Vec::from_iter(paths.iter().map(String::as_str)));
        let problem = |((field, message), line): ((&str, &str), Option<usize>)| Self {
            field: field.into(),
            ..Self::at(start + line.unwrap_or(1) - 1, message)
        };
        blamed.iter().copied().zip(lines).map(problem).collect()
    }
}

/// The problems of one attempt. Any failure becomes one, so that the editor comes back with the text.
pub(super) struct Problems(pub(super) Vec<Problem>);

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl From<Error> for Problems {
    fn from(error: Error) -> Self {
        Problem::general(status_of(&error).message).into()
    }
}

impl From<manifest::Error> for Problem {
    fn from(error: manifest::Error) -> Self {
        match error {
            manifest::Error::Syntax { cause, .. } => {
                Self::at(cause.line, format!("column {}: {}", cause.column, cause.cause))
            }
            manifest::Error::NotAnObject { at, cause } => Self::at(at.line, cause),
            manifest::Error::GivenTwice { at, first, object } => Self::at(
                at.line,
                format!("{object} is also at line {}, with other content; keep one of them", first.line),
            ),
            other => Self::general(other.to_string()),
        }
    }
}

/// The field in a refusal of a value's type, which has no causes. Kubernetes starts its path with the name of
/// a Go type, and a Mesos-style cluster writes `the string at spec.replicas`.
fn undecodable_field(message: &str) -> Option<&str> {
    let (_, why) = message.split_once("cannot be handled as a ")?.1.split_once(": ")?;
    match why.split_once("Go struct field ") {
        Some((_, rest)) => Some(rest.split(' ').next()?.split_once('.')?.1),
        None => why.split_once(" at ")?.1.split([' ', ':']).next(),
    }
}

impl Problems {
    /// The script makes each line's button select that line in the editor.
    pub(super) fn render(&self, text: &str) -> Markup {
        let quote = |line: usize| {
            let line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim();
            printable(&line.chars().take(MOST_QUOTED_CHARACTERS).collect::<String>())
        };
        html! {
            div.notice.bad role="alert" tabindex="-1" data-focus {
                // A problem without a line may be a lost answer, after which the text may well be saved.
                strong { @if self.0.iter().all(|problem| problem.line.is_some()) { "This cannot be saved as it is" } @else { "That did not work" } }
                ul.problems {
                    @for Problem { line, field, message } in self.0.iter().take(MOST_SHOWN) {
                        li {
                            @if let Some(line) = line { button.link type="button" data-line=(line) { "Line " (line) } " " }
                            @if !field.is_empty() { code { (printable(field)) } ": " }
                            (prose(message))
                            @if let Some(line) = line { samp { (quote(*line)) } }
                        }
                    }
                    @if self.0.len() > MOST_SHOWN { li { "and " (self.0.len() - MOST_SHOWN) " more" } }
                }
            }
        }
    }
}
