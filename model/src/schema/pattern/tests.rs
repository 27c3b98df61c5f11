//! That patterns mean what they mean in Go, and take little memory.

use super::translate::MOST_NESTING;
use super::*;

const LABEL: &str = r"^[\p{L}\p{N} ._-]{1,255}$";

#[test]
fn means_what_go_means() {
    for (pattern, matching, other) in [
        (r"^\d+$", "123", "١٢٣"),
        (r"^\w+$", "a_1", "é"),
        (r"^\s$", "\t", "\u{b}"),
        (r"^[^\W\d]\S$", "a界", "1界"),
        (r"^.\b", "a界", "界界"),
        (r"^.\B", "ab", "a界"),
        (r"^[a&&b]$", "&", "c"),
        (r"^[[a]$", "[", "b"),
        (r"^[]a]$", "]", "b"),
        (r"^[\w-.]$", "-", ","),
        (r"^a{,3}$", "a{,3}", "aa"),
        (r"^\Qa.\E+$", "a..", "ab"),
        (r"^\<\101\>$", "<A>", "A"),
        (r"^\p{^Han}\pL$", "a界", "界界"),
        (r"(?ii)^a(?-i:b)$", "Ab", "AB"),
        (r"^[\x{D800}-\x{E000}]$", "\u{e000}", "a"),
    ] {
        let regex = compile(pattern).unwrap();
        assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
    }
}

#[test]
fn refuses_what_go_refuses() {
    let patterns = r"a** a{2}{3} * (?=a) (?x)a \1 \u0041 \Z a{1001} (a{100}){11} a{2,1} [b-a] [a ( ) \ \p{Grek} [[:no:]]";
    for pattern in patterns.split(' ') {
        assert!(check(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn whatever_passes_the_check_compiles() {
    let pieces: Vec<_> =
        r"a é . ^ $ ( ) (?i) (?: [ [^ ] - * + ? {2} { } | \ \d \B \Q \E [:word:] & ~ \x{D800}"
            .split(' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let pattern: String = (0..random.usize(1..7)).map(|_| *random.choice(&pieces).unwrap()).collect();
        assert_eq!(check(&pattern).is_ok(), compile(&pattern).is_ok(), "{pattern}");
    }
    let deepest = format!("{}[\\d]{}", "(a|b".repeat(MOST_NESTING), ")".repeat(MOST_NESTING));
    assert!(compile(&deepest).is_ok());
}

fn assert_agrees(source: &str, matcher: &Matcher, texts: impl Iterator<Item = String>) {
    let plain = regex::Regex::new(&translate(source).unwrap()).unwrap();
    for text in texts {
        let all: Vec<_> = plain.find_iter(&text).map(|found| found.range()).collect();
        assert_eq!(matcher.is_match(&text), plain.is_match(&text), "{source} on {text:?}");
        assert_eq!(
            matcher.find(&text),
            plain.find(&text).map(|found| found.as_str()),
            "{source} on {text:?}"
        );
        assert_eq!(
            matcher.with_matches(&text, |found| found.collect::<Vec<_>>()),
            all,
            "{source} on {text:?}"
        );
    }
}

#[test]
fn a_reduced_alphabet_changes_no_match() {
    let atoms: Vec<_> = r"a k s é σ 界 😀 . (?s:.) \w \W \pN \p{Greek} \P{Han} [^é] [à-ÿ] [\x{D7FF}-\x{E000}] \b \B ^ $ (é|\d) (ß界|) |"
        .split(' ')
        .collect();
    let letters: Vec<_> =
        "aks1 _\n\u{80}éÉàßſ\u{212a}σςΣ٣界字😀𝒜\u{d7ff}\u{e000}\u{10ffff}".chars().collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut reduced = 0;
    for _ in 0..200 {
        let mut parts = Vec::new();
        for _ in 0..random.usize(1..5) {
            let atom = *random.choice(&atoms).unwrap();
            let repeat =
                if atom == "|" { "" } else { random.choice(["", "", "*", "+?", "?", "{1,2}"]).unwrap() };
            parts.push(format!("{atom}{repeat}"));
        }
        // A large class makes the reduction worth its while.
        let large = random.choice([r"\p{Lu}?", r"\p{Ll}*", r"\P{Lu}"]).unwrap();
        parts.insert(random.usize(..=parts.len()), large.into());
        let source = format!("{}{}", random.choice(["", "", "(?i)", "(?m)"]).unwrap(), parts.concat());
        let matcher = compile(&source).unwrap();
        reduced += usize::from(matcher.is_reduced());
        let text = |_| (0..random.usize(..8)).map(|_| *random.choice(&letters).unwrap()).collect();
        assert_agrees(&source, &matcher, (0..30).map(text));
    }
    assert!(reduced > 150, "only {reduced} patterns were reduced");
}

#[test]
fn small_patterns_and_those_with_very_many_classes_keep_their_alphabet() {
    let many = String::from_iter(('一'..).take(128));
    for source in ["^[a-z][a-z0-9-]*$", "^.*é$", &format!(r"{many}|\pL")] {
        let matcher = compile(source).unwrap();
        assert!(!matcher.is_reduced(), "{source}");
        assert_agrees(source, &matcher, ["a-1", "界é", &many].map(String::from).into_iter());
    }
}

#[test]
fn a_repeated_unicode_class_takes_little_memory() {
    let matcher = compile(LABEL).unwrap();
    assert!(matcher.memory_usage() < 128 << 10, "{}", matcher.memory_usage());
    assert!(matcher.is_match(&"界".repeat(255)));
    assert!(!matcher.is_match(&"界".repeat(256)) && !matcher.is_match("a😀"));
}

#[test]
fn a_mismatch_names_the_pattern() {
    assert_eq!(Pattern::new(LABEL).mismatch("Zoë 2", &Effort::default()), None);
    assert_eq!(Pattern::new("^a").mismatch("b", &Effort::default()).unwrap(), "should match '^a'");
    assert_eq!(
        Pattern::new("(").mismatch("b", &Effort::default()).unwrap(),
        "should match '(', but the pattern is invalid: error parsing regexp: missing closing ): `(`"
    );
}
