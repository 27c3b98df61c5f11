//! Shrinks a pattern by merging the characters that it cannot tell apart.
//!
//! `\pL` compiles to tens of kilobytes, and `{1,255}` makes 255 copies of that. Yet such a pattern sees only two
//! sorts of non-ASCII characters: letters and the rest. So one character represents each sort, both in the pattern
//! and in the text. ASCII stays as it is, and nothing else becomes ASCII, so `\b`, `^` and `$` keep their meaning.

use std::borrow::Cow;
use std::collections::BTreeMap;

use regex_syntax::hir::{Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};
use regex_syntax::utf8::Utf8Sequences;

const FIRST_NON_ASCII: char = '\u{80}';
/// Classes that compile to fewer UTF-8 sequences than this take a few kilobytes, which is not worth copying texts for.
const FEWEST_SEQUENCES: usize = 100;

/// Which of a pattern's sets hold a character, with one bit for each set.
type Signature = u128;

/// The representative of every non-ASCII character.
#[derive(Debug)]
pub(super) struct Alphabet {
    /// These are sorted, and each ends where the next starts.
    runs: Box<[Run]>,
}

/// Consecutive characters with one representative.
#[derive(Debug)]
struct Run {
    start: char,
    representative: char,
}

impl Alphabet {
    /// Returns `None` if the pattern is small as it is, or has more sets than a signature has bits.
    pub(super) fn of(pattern: &Hir) -> Option<Self> {
        let mut sets = Sets::default();
        sets.collect(pattern, 1)?;
        if sets.sequences < FEWEST_SEQUENCES {
            return None;
        }

        // A set's bit flips wherever one of its ranges starts or has just ended.
        let mut flips = BTreeMap::<char, Signature>::from([(FIRST_NON_ASCII, 0)]);
        for (bit, set) in sets.distinct.iter().enumerate() {
            for range in set.ranges() {
                let after = (range.end()..=char::MAX).nth(1);
                for edge in [Some(range.start()), after].into_iter().flatten() {
                    *flips.entry(edge).or_default() ^= 1 << bit;
                }
            }
        }

        // The first character with a signature represents it, so a text never grows.
        let mut representatives = BTreeMap::new();
        let mut signature = 0;
        let runs = flips.into_iter().map(|(start, flipped)| {
            signature ^= flipped;
            Run { start, representative: *representatives.entry(signature).or_insert(start) }
        });
        Some(Self { runs: runs.collect() })
    }

    /// The pattern with only ASCII and representatives in its classes.
    pub(super) fn reduce_pattern(&self, pattern: Hir) -> Hir {
        let representatives = self.runs.iter().filter(|run| run.start == run.representative);
        let kept = representatives.map(|run| ClassUnicodeRange::new(run.start, run.start));
        restrict(pattern, &ClassUnicode::new(kept.chain([ClassUnicodeRange::new('\0', '\x7f')])))
    }

    /// The text with each character replaced by its representative.
    pub(super) fn reduce_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if text.is_ascii() {
            return Cow::Borrowed(text);
        }
        let mut reduced = String::with_capacity(text.len());
        reduced.extend(text.chars().map(|character| self.representative(character)));
        Cow::Owned(reduced)
    }

    fn representative(&self, character: char) -> char {
        if character.is_ascii() {
            return character;
        }
        let started = self.runs.partition_point(|run| run.start <= character);
        self.runs[..started].last().map_or(character, |run| run.representative)
    }

    pub(super) fn memory_usage(&self) -> usize {
        size_of_val(&*self.runs)
    }
}

/// The sets of non-ASCII characters that a pattern's classes and literals name.
#[derive(Default)]
struct Sets {
    distinct: Vec<ClassUnicode>,
    /// How many UTF-8 sequences the classes compile to, counting each copy that a repetition makes.
    sequences: usize,
}

impl Sets {
    /// Returns `None` if there are too many sets.
    fn collect(&mut self, pattern: &Hir, copies: usize) -> Option<()> {
        match pattern.kind() {
            HirKind::Literal(literal) => {
                // A literal is alone in its set, so it represents itself and needs no rewriting.
                for character in str::from_utf8(&literal.0).ok()?.chars().filter(|c| !c.is_ascii()) {
                    self.insert(ClassUnicode::new([ClassUnicodeRange::new(character, character)]))?;
                }
            }
            HirKind::Class(Class::Unicode(class)) if !class.is_ascii() => {
                let mut set = ClassUnicode::new([ClassUnicodeRange::new(FIRST_NON_ASCII, char::MAX)]);
                set.intersect(class);
                let sequences = set.iter().flat_map(|range| Utf8Sequences::new(range.start(), range.end()));
                self.sequences = self.sequences.saturating_add(sequences.count().saturating_mul(copies));
                self.insert(set)?;
            }
            HirKind::Repetition(repetition) => {
                let count = repetition.max.unwrap_or(repetition.min).max(1);
                self.collect(&repetition.sub, copies.saturating_mul(count as usize))?;
            }
            other => {
                for part in other.subs() {
                    self.collect(part, copies)?;
                }
            }
        }
        Some(())
    }

    fn insert(&mut self, set: ClassUnicode) -> Option<()> {
        if !self.distinct.contains(&set) {
            self.distinct.push(set);
        }
        if self.distinct.len() > Signature::BITS as usize { None } else { Some(()) }
    }
}

/// Takes every character that is not `kept` out of the pattern's classes.
fn restrict(pattern: Hir, kept: &ClassUnicode) -> Hir {
    let one = |part: Box<Hir>| Box::new(restrict(*part, kept));
    let each = |parts: Vec<Hir>| parts.into_iter().map(|part| restrict(part, kept)).collect();
    match pattern.into_kind() {
        HirKind::Class(Class::Unicode(mut class)) => {
            class.intersect(kept);
            Hir::class(Class::Unicode(class))
        }
        HirKind::Repetition(repetition) => {
            Hir::repetition(Repetition { sub: one(repetition.sub), ..repetition })
        }
        HirKind::Capture(capture) => Hir::capture(Capture { sub: one(capture.sub), ..capture }),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        HirKind::Class(bytes) => Hir::class(bytes),
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Empty => Hir::empty(),
    }
}
