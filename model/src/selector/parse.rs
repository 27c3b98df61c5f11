//! The text form of label selectors.

use super::label::{Requirement, Test};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];
const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];

pub(super) fn requirements(text: &str) -> Result<Vec<Requirement>, String> {
    let mut cursor = Cursor(text.trim_start_matches(SPACE));
    let mut requirements = Vec::new();
    while !cursor.0.is_empty() {
        if !requirements.is_empty() {
            cursor.expect(",")?;
        }
        requirements.push(cursor.requirement()?);
    }
    Ok(requirements)
}

/// The unread text, which never starts with a space.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn take(&mut self, symbol: &str) -> bool {
        self.0.strip_prefix(symbol).inspect(|rest| self.0 = rest.trim_start_matches(SPACE)).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Result<(), String> {
        if self.take(symbol) { Ok(()) } else { Err(self.unexpected(&format!("'{symbol}'"))) }
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.0 {
            "" => format!("expected {wanted} at the end"),
            rest => format!("expected {wanted} at {rest:?}"),
        }
    }

    /// The next word, which is empty before a symbol or the end.
    fn word(&mut self) -> &'a str {
        let end = self.0.find(|c| SPACE.contains(&c) || SYMBOLS.contains(&c)).unwrap_or(self.0.len());
        let (word, rest) = self.0.split_at(end);
        self.0 = rest.trim_start_matches(SPACE);
        word
    }

    fn requirement(&mut self) -> Result<Requirement, String> {
        let negated = self.take("!");
        let key = self.word().to_owned();
        let test = if key.is_empty() {
            return Err(self.unexpected("a label key"));
        } else if negated {
            Test::Absent
        } else if self.0.is_empty() || self.0.starts_with(',') {
            Test::Exists
        } else {
            self.comparison()?
        };
        Ok(Requirement { key, test })
    }

    fn comparison(&mut self) -> Result<Test, String> {
        if self.take("==") || self.take("=") {
            Ok(Test::Equals(self.word().into()))
        } else if self.take("!=") {
            Ok(Test::Differs(self.word().into()))
        } else if self.take(">") {
            self.number().map(Test::Above)
        } else if self.take("<") {
            self.number().map(Test::Below)
        } else {
            let before = Cursor(self.0);
            match self.word() {
                "in" => self.set().map(Test::In),
                "notin" => self.set().map(Test::NotIn),
                _ => Err(before.unexpected("one of in, notin, =, ==, !=, > and <")),
            }
        }
    }

    /// A bound is also a label value, so it has no sign.
    fn number(&mut self) -> Result<i64, String> {
        let word = self.word();
        let number = word.parse().ok().filter(|_| !word.starts_with(['+', '-']));
        number.ok_or_else(|| format!("> and < need a whole number without a sign, not {word:?}"))
    }

    /// A missing value, as in `()` or `(a,)`, is the empty string.
    fn set(&mut self) -> Result<Vec<String>, String> {
        self.expect("(")?;
        let mut values = vec![self.word().to_owned()];
        while self.take(",") {
            values.push(self.word().to_owned());
        }
        self.expect(")")?;
        Ok(values)
    }
}
