//! Why a text cannot be saved, with the line to look at.

use bcs_client::manifest::{self, Manifest};
use bcs_client::{Error, printable};
use bcs_model::codec;
use bcs_model::status::Status;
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
    pub(super) fn in_refusal(refusal: Status, manifest: &Manifest, text: &str) -> Vec<Self> {
        let error = Error::from(refusal).naming_unknown_fields();
        let blamed: Vec<(&str, &str)> = match &error {
            Error::UnknownFields(paths) => {
                paths.iter().map(|path| (path.as_str(), "the kind has no such field")).collect()
            }
            _ => error
                .causes()
                .iter()
                .filter(|cause| !cause.field.is_empty())
                .map(|cause| (&*cause.field, &*cause.message))
                .collect(),
        };
        if blamed.is_empty() {
            return vec![Self::at(manifest.source.line, error.to_string())];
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

impl From<manifest::Error> for Problems {
    fn from(error: manifest::Error) -> Self {
        Self::from(match error {
            manifest::Error::Syntax { cause, .. } => {
                Problem::at(cause.line, format!("column {}: {}", cause.column, cause.cause))
            }
            manifest::Error::NotAnObject { at, cause } => Problem::at(at.line, cause),
            other => Problem::general(other.to_string()),
        })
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
