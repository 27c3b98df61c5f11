//! Searches texts for one compiled pattern, in bounded memory.

use std::borrow::Cow;
use std::ops::Range;

use regex_automata::Input;
use regex_automata::meta::{self, Regex};
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::iter::Searcher;
use regex_automata::util::pool::Pool;
use regex_syntax::hir::{Hir, HirKind};

use super::alphabet::Alphabet;

/// The most that the lazy DFA may build during a search, in each direction.
const MOST_DFA_BYTES: usize = 256 << 10;
/// The scratch space that even the smallest pattern may keep between searches.
const LEAST_SCRATCH_BYTES: usize = 32 << 10;

/// What searches have learned about a pattern, which makes later ones faster.
type Scratch = Option<Box<meta::Cache>>;

/// A compiled pattern.
#[derive(Debug)]
pub struct Matcher {
    regex: Regex,
    /// If there is one, `regex` understands only texts that it has reduced.
    alphabet: Option<Alphabet>,
    /// The regex has such a pool too, but gives no way to limit what stays in it.
    scratch: Pool<Scratch>,
    most_scratch_bytes: usize,
    width: u64,
}

impl Matcher {
    /// Compiles an expression in Rust's syntax. Returns `None` if its program would take more than `bytes`.
    pub(super) fn new(translated: &str, bytes: usize) -> Option<Self> {
        let mut pattern = regex_syntax::parse(translated).ok()?;
        let width = width_of(&pattern);
        let alphabet = Alphabet::of(&pattern);
        if let Some(alphabet) = &alphabet {
            pattern = alphabet.reduce_pattern(pattern);
        }
        // No caller reads groups, and tracking them would multiply the scratch space by their number.
        let config = Regex::config()
            .which_captures(WhichCaptures::Implicit)
            .nfa_size_limit(Some(bytes))
            .hybrid_cache_capacity(MOST_DFA_BYTES);
        let regex = Regex::builder().configure(config).build_from_hir(&pattern).ok()?;
        let most_scratch_bytes = LEAST_SCRATCH_BYTES + 2 * regex.memory_usage();
        Some(Self { regex, alphabet, scratch: Pool::new(|| None), most_scratch_bytes, width })
    }

    /// Whether the pattern matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        let reduced = self.reduce(text);
        let input = Input::new(&*reduced).earliest(true);
        self.with_scratch(|scratch| self.regex.search_half_with(scratch, &input).is_some())
    }

    /// The first match in `text`.
    pub(crate) fn find<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.get(self.with_matches(text, |matches| matches.next())?)
    }

    /// Lends `read` the byte ranges of the matches in `text`. Each is searched for only when it is asked for.
    pub(crate) fn with_matches<T>(
        &self,
        text: &str,
        read: impl FnOnce(&mut dyn Iterator<Item = Range<usize>>) -> T,
    ) -> T {
        let reduced = self.reduce(text);
        let mut offsets = Offsets { original: text, reduced: &reduced, in_original: 0, in_reduced: 0 };
        let mut searcher = Searcher::new(Input::new(&*reduced));
        self.with_scratch(|scratch| {
            read(&mut std::iter::from_fn(|| {
                let found = searcher.advance(|input| Ok(self.regex.search_with(scratch, input)))?;
                Some(offsets.advance_to(found.start())..offsets.advance_to(found.end()))
            }))
        })
    }

    /// The most steps that searching `text` takes, each of some nanoseconds. Most searches take far fewer.
    pub(crate) fn most_steps(&self, text: &str) -> u64 {
        self.width.saturating_mul(text.len() as u64 + 1)
    }

    /// The bytes that the program takes.
    pub(crate) fn memory_usage(&self) -> usize {
        self.regex.memory_usage() + self.alphabet.as_ref().map_or(0, Alphabet::memory_usage)
    }

    /// The most that one thread's searches leave behind.
    pub(super) fn most_scratch_bytes(&self) -> usize {
        self.most_scratch_bytes
    }

    #[cfg(test)]
    pub(super) fn is_reduced(&self) -> bool {
        self.alphabet.is_some()
    }

    fn reduce<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.alphabet {
            Some(alphabet) => alphabet.reduce_text(text),
            None => Cow::Borrowed(text),
        }
    }

    fn with_scratch<T>(&self, search: impl FnOnce(&mut meta::Cache) -> T) -> T {
        let mut pooled = self.scratch.get();
        let scratch = pooled.get_or_insert_with(|| Box::new(self.regex.create_cache()));
        let result = search(scratch);
        // A tiny pattern can build a huge DFA, which the cache of patterns would hold without counting it.
        if scratch.memory_usage() > self.most_scratch_bytes {
            *pooled = None;
        }
        result
    }
}

/// How many places in a pattern a search may have to try for one character of a text.
fn width_of(pattern: &Hir) -> u64 {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => 1,
        HirKind::Literal(literal) => literal.0.len() as u64,
        HirKind::Capture(group) => width_of(&group.sub),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            width_of(&repetition.sub).saturating_mul(copies.into())
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(width_of).fold(0, u64::saturating_add)
        }
    }
}

/// Maps offsets in a reduced text back to the original, which has as many characters.
struct Offsets<'a> {
    original: &'a str,
    reduced: &'a str,
    in_original: usize,
    in_reduced: usize,
}

impl Offsets<'_> {
    /// Offsets must come in order, so that all the matches together walk the text only once.
    fn advance_to(&mut self, in_reduced: usize) -> usize {
        // No representative is longer than its character, so texts of one length agree on every offset.
        if self.original.len() == self.reduced.len() {
            return in_reduced;
        }
        let pairs = self.original[self.in_original..].chars().zip(self.reduced[self.in_reduced..].chars());
        for (original, reduced) in pairs {
            if self.in_reduced >= in_reduced {
                break;
            }
            self.in_original += original.len_utf8();
            self.in_reduced += reduced.len_utf8();
        }
        self.in_original
    }
}
