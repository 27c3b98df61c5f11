//! A YAML text's events, from a port of libyaml. Kubernetes' own parser is one too, so both take the same syntax.
//!
//! The port panics on two kinds of text, and is slow on a third. This module keeps all three away from it:
//!
//! - A text that ends inside a block scalar's line or an escape. It gets a last line break.
//! - A tag that a comma follows at once, as in `[!a, b]`. See [`with_harmless_tags`].
//! - Many or long `%TAG` directives, which it searches and copies for each tag. They are refused.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::sync::LazyLock;

use libyaml_safer::{Encoding, EventData, Mark, Parser, ScalarStyle};
use regex::{Captures, Regex};

use super::Error;

/// A line break that block scalars keep as it is, so that it can be told from the text's own and removed again.
const LAST_BREAK: &str = "\u{2029}";
const BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// How many bytes a text's `%TAG` directives may take together.
const MAX_TAG_DIRECTIVES: usize = 1024;

pub(super) struct Events<'a> {
    /// The text as it was written, which errors quote.
    text: &'a str,
    parser: Parser<Box<dyn BufRead + 'a>>,
    position: Mark,
}

/// What `build` makes of a text's events. It may be called twice, and must stop at the first error.
pub(super) fn read<T>(text: &str, build: impl Fn(Events) -> Result<T, Error>) -> Result<T, Error> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if let Some(harmless) = with_harmless_tags(text) {
        build(Events::new(&harmless, text)?)?;
    }
    build(Events::new(text, text)?)
}

impl<'a> Events<'a> {
    fn new(input: &'a str, text: &'a str) -> Result<Self, Error> {
        let directives = text.split(BREAKS).filter(|line| line.starts_with("%TAG"));
        if directives.map(str::len).sum::<usize>() > MAX_TAG_DIRECTIVES {
            let cause = format!("the %TAG directives take more than {MAX_TAG_DIRECTIVES} bytes");
            return Err(Error { line: 1, column: 1, cause });
        }
        let ending = if text.ends_with(BREAKS) { "" } else { LAST_BREAK };
        let mut parser = Parser::<Box<dyn BufRead>>::new();
        parser.set_encoding(Encoding::Utf8);
        parser.set_input(Box::new(input.as_bytes().chain(ending.as_bytes())));
        Ok(Self { text, parser, position: Mark::default() })
    }

    /// The next event. After the last, it is the stream's end again.
    pub(super) fn next(&mut self) -> Result<EventData, Error> {
        let mut event = self.parser.parse().map_err(|error| self.explain(&error))?;
        self.position = event.start_mark;
        if let EventData::Scalar { value, style: ScalarStyle::Literal | ScalarStyle::Folded, .. } =
            &mut event.data
            && event.end_mark.index > self.text.len() as u64
            && value.ends_with(LAST_BREAK)
        {
            value.pop();
        }
        Ok(event.data)
    }

    /// Where the latest event starts, counted from 0.
    pub(super) fn position(&self) -> Mark {
        self.position
    }

    /// An error at the start of the latest event.
    pub(super) fn error(&self, cause: impl Into<String>) -> Error {
        at(self.position, cause.into())
    }

    /// Puts the parser's error at the place that needs the fix, and names the cause where the parser does not.
    fn explain(&self, error: &libyaml_safer::Error) -> Error {
        let Some(mark) = error.problem_mark() else {
            // Only a forbidden character has no position.
            return match self.text.char_indices().find(|(_, c)| is_forbidden(*c)) {
                Some((index, c)) => {
                    let cause = format!("YAML allows U+{:04X} only as an escape in quotes", u32::from(c));
                    Error::after(self.text.split_at(index).0, cause)
                }
                None => self.error(error.to_string()),
            };
        };
        let (before, rest) = self.text.split_at_checked(mark.index as usize).unwrap_or((self.text, ""));
        let problem = error.problem();
        let start = error.context_mark().unwrap_or(mark);
        let cause = match rest.chars().next() {
            _ if problem == "could not find expected ':'" => {
                return at(start, "this is not a key with `: ` after it; check its indentation".into());
            }
            None if problem == "found unexpected end of stream" => {
                return at(start, "this quote is never closed".into());
            }
            Some('\t') if before.trim_end_matches([' ', '\t']).ends_with(BREAKS) || mark.column == 0 => {
                "this line is indented with a tab, which YAML forbids; indent it with spaces".into()
            }
            Some('\t') => "YAML allows no tab here; use a space".into(),
            Some('\\') if problem == "found unknown escape character" => {
                r"this is not an escape; between double quotes, write \\ for a backslash and ' without one"
                    .into()
            }
            Some(':') if problem == "found unexpected ':'" => {
                "put a space after this colon, or put the text that it belongs to in quotes".into()
            }
            Some(first) if problem == "found character that cannot start any token" => {
                format!("a value cannot start with {first:?} here; put it in quotes")
            }
            _ => match error.context() {
                Some(context) if !context.is_empty() && start.line != mark.line => {
                    format!("{problem} {context} that starts on line {}", start.line + 1)
                }
                _ => problem.into(),
            },
        };
        at(mark, cause)
    }
}

/// The text with `@` for `!` in all that looks like a tag before a comma, or `None` if nothing does.
///
/// Only the parser knows whether such a `!` starts a tag or is part of a value. An `@` is as good inside a value,
/// and is an error where a tag could start. So the text is safe to parse if this form of it has no error.
fn with_harmless_tags(text: &str) -> Option<String> {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    static TAG_BEFORE_COMMA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"!(?:<[!-;=?-~]*>|[0-9A-Za-z_;/?:@&=+$.%!~*'()-]*),").expect("a valid pattern")
    });
    match TAG_BEFORE_COMMA.replace_all(text, |found: &Captures| found[0].replace('!', "@")) {
        Cow::Owned(harmless) => Some(harmless),
        Cow::Borrowed(_) => None,
    }
}

fn is_forbidden(c: char) -> bool {
    (c.is_control() && c != '\t' && !BREAKS.contains(&c)) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

pub(super) fn at(mark: Mark, cause: String) -> Error {
    Error { line: mark.line as usize + 1, column: mark.column as usize + 1, cause }
}
