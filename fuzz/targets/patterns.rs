//! Go's regular expressions. A pattern whose syntax passes the check compiles, unless it is too large. It then
//! matches what the `regex` crate matches, which does not shrink the pattern's alphabet.

#![no_main]

#[path = "../../model/src/schema/pattern/translate.rs"]
mod translate;

use bcs_model::schema::pattern;
use regex::RegexBuilder;

/// The included file imports this.
const TOO_LARGE: &str = "too large";

libfuzzer_sys::fuzz_target!(|source: &str| {
    let compiled = pattern::compile(source);
    let Ok(translated) = translate::translate(source) else {
        assert!(compiled.is_err() && pattern::check(source).is_err());
        return;
    };
    match RegexBuilder::new(&translated).size_limit(1 << 20).build() {
        Ok(plain) => {
            let compiled = compiled.unwrap();
            for text in ["", "a", "é", "字", "\u{212a}", "Some text, 42 字\nΩω😀", source] {
                assert_eq!(compiled.is_match(text), plain.is_match(text), "on {text:?}");
            }
        }
        Err(regex::Error::CompiledTooBig(_)) => _ = compiled.map(|compiled| compiled.is_match(source)),
        Err(error) => panic!("the check let through what cannot compile: {error}"),
    }
});
