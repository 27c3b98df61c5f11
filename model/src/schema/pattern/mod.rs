//! Regular expressions with the meaning that Go gives them.

mod alphabet;
mod cache;
mod matcher;
#[cfg(test)]
mod tests;
mod translate;

pub(crate) use self::cache::Cached;
pub use self::matcher::Matcher;
use self::translate::translate;
use super::effort::Effort;

pub(crate) const MOST_COMPILED_BYTES: usize = 64 << 20;
const TOO_LARGE: &str = "error parsing regexp: expression too large";

/// Compiles a Go regular expression, or says what is wrong with it. The result is not cached.
pub fn compile(go_regex: &str) -> Result<Matcher, String> {
    compile_within(go_regex, MOST_COMPILED_BYTES)
}

/// Compiles a Go regular expression into a program of at most `bytes` bytes.
pub(crate) fn compile_within(go_regex: &str, bytes: usize) -> Result<Matcher, String> {
    Matcher::new(&translate(go_regex)?, bytes).ok_or_else(|| TOO_LARGE.into())
}

/// Checks a Go regular expression's syntax without compiling it.
pub fn check(go_regex: &str) -> Result<(), String> {
    translate(go_regex).map(drop)
}

/// A schema's `pattern`. Large definitions hold hundreds that no object reaches, so it compiles on first use.
#[derive(Clone, Debug)]
pub struct Pattern(Cached);

impl Pattern {
    pub(super) fn new(source: &str) -> Self {
        Self(Cached::new(source))
    }

    /// Whether compiling may take long. Counted repetitions and Unicode classes make a short source large.
    pub(crate) fn is_costly(&self) -> bool {
        let source = self.0.source();
        source.len() > 64 || ["{", r"\p", r"\P"].iter().any(|mark| source.contains(mark))
    }

    /// Why `text` does not match, if it does not. A search that the effort does not cover is not made.
    pub(super) fn mismatch(&self, text: &str, effort: &Effort) -> Option<String> {
        let source = self.0.source();
        let kept = self.0.get_if_kept();
        let compiles = kept.is_none();
        if compiles && !effort.covers_compiling() {
            return None;
        }
        match kept.unwrap_or_else(|| self.0.get()).matcher() {
            Ok(matcher) if !effort.covers_search(matcher, text, compiles) || matcher.is_match(text) => None,
            Ok(_) => Some(format!("should match '{source}'")),
            Err(why) => Some(format!("should match '{source}', but the pattern is invalid: {why}")),
        }
    }
}
