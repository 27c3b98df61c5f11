//! Rewrites a regular expression from Go's syntax into Rust's.
//!
//! Go's syntax (RE2) and Rust's overlap without agreeing. `\d`, `\w`, `\s` and `\b` are ASCII in Go,
//! `[a&&b]` and `a{,3}` are plain characters there, and each side refuses patterns that the other takes.
//! So a pattern is parsed by Go's rules and written out again in a form that Rust can read only one way.

use std::fmt::Write;

use super::TOO_LARGE;

const MOST_REPEATS: u32 = 1000;
pub(super) const MOST_NESTING: usize = 45;
/// The limit on compiled size applies only after parsing, which takes kilobytes for each `\pL`.
/// These two bound the parsing.
const MOST_SOURCE_BYTES: usize = 256 << 10;
const MOST_UNICODE_CLASSES: usize = 500;
const NOTHING: &str = r"[^\x{0}-\x{10FFFF}]";
const FLAGS: &str = "imsU";
const POSIX_CLASSES: &str =
    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
/// Any other script name of four letters is an abbreviation, which Go does not know.
const SHORT_SCRIPTS: &str = "ahom cham kawi lisu miao modi newa thai toto";

/// The same expression in Rust's syntax, or what Go would find wrong with it.
pub(super) fn translate(source: &str) -> Result<String, String> {
    if source.len() > MOST_SOURCE_BYTES {
        return Err(TOO_LARGE.into());
    }
    let mut parser = Parser { rest: source, out: String::new(), unicode_classes: 0 };
    let why = match parser.sequence(0) {
        Ok(_) if parser.rest.is_empty() => return Ok(parser.out),
        Ok(_) => "unexpected )",
        Err(why) => why,
    };
    Err(format!("error parsing regexp: {why}: `{source}`"))
}

fn listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry == name)
}

type Parsed<T> = Result<T, &'static str>;

/// The expression that a repetition would apply to.
#[derive(Clone, Copy)]
struct Operand {
    start: usize,
    /// How many copies of its innermost part its own counted repetitions make.
    copies: u32,
}

struct Parser<'a> {
    rest: &'a str,
    out: String,
    unicode_classes: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    /// Reads up to a closing parenthesis or the end, and returns the most copies that any part makes.
    fn sequence(&mut self, depth: usize) -> Parsed<u32> {
        let mut operand: Option<Operand> = None;
        let mut most_copies = 1;
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            let start = self.out.len();
            if let Some((min, max)) = self.repetition() {
                let repeated = operand.take().ok_or("missing argument to repetition operator")?;
                most_copies = most_copies.max(self.repeat(repeated, min, max)?);
            } else if self.eat("|") {
                self.out.push('|');
                operand = None;
            } else if self.eat("(") {
                operand = self.group(depth)?.map(|copies| Operand { start, copies });
                most_copies = most_copies.max(operand.map_or(1, |group| group.copies));
            } else if self.eat(r"\Q") {
                for literal in self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest)).chars() {
                    operand = Some(Operand { start: self.out.len(), copies: 1 });
                    self.range(literal.into(), literal.into());
                }
            } else {
                self.atom()?;
                operand = Some(Operand { start, copies: 1 });
            }
        }
        Ok(most_copies)
    }

    /// Reads a repetition operator and returns its bounds. Braces that do not spell a count are plain characters.
    fn repetition(&mut self) -> Option<(u32, Option<u32>)> {
        for (operator, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(operator) {
                return Some(bounds);
            }
        }
        let inside = self.rest.strip_prefix('{')?;
        let (counts, rest) = inside.split_at(inside.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        let count = |digits: &str| {
            let has_leading_zero = digits.len() > 1 && digits.starts_with('0');
            if digits.is_empty() || has_leading_zero || digits.contains(',') {
                return None;
            }
            // A count that overflows saturates, and is then refused as too large.
            Some(digits.parse().unwrap_or(u32::MAX))
        };
        let bounds = match counts.split_once(',') {
            None => (count(counts)?, count(counts)),
            Some((min, "")) => (count(min)?, None),
            Some((min, max)) => (count(min)?, Some(count(max)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(bounds)
    }

    fn repeat(&mut self, operand: Operand, min: u32, max: Option<u32>) -> Parsed<u32> {
        let copies = match max {
            Some(0) => 1,
            _ => operand.copies.saturating_mul(max.unwrap_or(min).max(1)),
        };
        if copies > MOST_REPEATS || max.is_some_and(|max| max < min) {
            return Err("invalid repeat count");
        }
        let lazy = if self.eat("?") { "?" } else { "" };
        if self.repetition().is_some() {
            return Err("invalid nested repetition operator");
        }
        let max = max.map(|max| max.to_string()).unwrap_or_default();
        self.out.insert_str(operand.start, "(?:");
        let _ = write!(self.out, "){{{min},{max}}}{lazy}");
        Ok(copies)
    }

    /// Returns `None` for a group that only sets flags.
    fn group(&mut self, depth: usize) -> Parsed<Option<u32>> {
        if depth >= MOST_NESTING {
            return Err("expression nests too deeply");
        }
        if self.eat("?P<") || self.eat("?<") {
            let is_word = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            self.until(">").filter(|name| !name.is_empty()).filter(is_word).ok_or("invalid named capture")?;
            self.out.push('(');
        } else if self.eat("?") {
            let flags = self.flags().ok_or("invalid or unsupported Perl syntax")?;
            if self.eat(")") {
                if !flags.is_empty() {
                    let _ = write!(self.out, "(?{flags})");
                }
                return Ok(None);
            }
            self.eat(":");
            let _ = write!(self.out, "(?{flags}:");
        } else {
            self.out.push('(');
        }
        let copies = self.sequence(depth + 1)?;
        self.out.push(')');
        if self.eat(")") { Ok(Some(copies)) } else { Err("missing closing )") }
    }

    /// Reads a group's flags and returns each once, because Go lets a flag repeat and Rust does not.
    fn flags(&mut self) -> Option<String> {
        let (flags, rest) = self.rest.split_at(self.rest.find([':', ')'])?);
        let (on, off) = flags.split_once('-').unwrap_or((flags, ""));
        if flags.ends_with('-') || !on.chars().chain(off.chars()).all(|flag| FLAGS.contains(flag)) {
            return None;
        }
        self.rest = rest;
        let mut distinct: String =
            FLAGS.chars().filter(|&flag| on.contains(flag) && !off.contains(flag)).collect();
        if !off.is_empty() {
            distinct.push('-');
            distinct.extend(FLAGS.chars().filter(|&flag| off.contains(flag)));
        }
        Some(distinct)
    }

    fn atom(&mut self) -> Parsed<()> {
        let fixed = [
            (".", "."),
            ("^", "^"),
            ("$", "$"),
            (r"\A", r"\A"),
            (r"\z", r"\z"),
            (r"\b", r"(?-u:\b)"),
            (r"\B", r"(?-u:\B)"),
        ];
        if let Some((_, rust)) = fixed.into_iter().find(|(go, _)| self.eat(go)) {
            self.out.push_str(rust);
        } else if self.eat("[") {
            self.class()?;
        } else if !self.named_class()? {
            let literal = self.character()?;
            self.range(literal, literal);
        }
        Ok(())
    }

    fn class(&mut self) -> Parsed<()> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            if !self.posix_class()? && !self.named_class()? {
                let low = self.character()?;
                let high =
                    if !self.rest.starts_with("-]") && self.eat("-") { self.character()? } else { low };
                if high < low {
                    return Err("invalid character class range");
                }
                self.range(low, high);
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn posix_class(&mut self) -> Parsed<bool> {
        let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) else {
            return Ok(false);
        };
        if !listed(POSIX_CLASSES, name.strip_prefix('^').unwrap_or(name)) {
            return Err("invalid character class range");
        }
        self.rest = rest;
        let _ = write!(self.out, "[:{name}:]");
        Ok(true)
    }

    /// Reads `\d`, `\pL` and their like, if one comes next.
    fn named_class(&mut self) -> Parsed<bool> {
        let Some(&[b'\\', letter]) = self.rest.as_bytes().first_chunk() else { return Ok(false) };
        if !b"dswp".contains(&letter.to_ascii_lowercase()) {
            return Ok(false);
        }
        self.next();
        self.next();
        let (negated, members) = match letter.to_ascii_lowercase() {
            b'd' => (false, "0-9".into()),
            b's' => (false, r"\t\n\f\r\x20".into()),
            b'w' => (false, "0-9A-Za-z_".into()),
            _ if self.unicode_classes == MOST_UNICODE_CLASSES => return Err("expression too large"),
            _ => self.unicode_class().ok_or("invalid character class range")?,
        };
        let caret = if negated == letter.is_ascii_uppercase() { "" } else { "^" };
        let _ = write!(self.out, "[{caret}{members}]");
        Ok(true)
    }

    /// Reads the name after `\p`. Returns whether it is negated, and the class in Rust's syntax.
    fn unicode_class(&mut self) -> Option<(bool, String)> {
        self.unicode_classes += 1;
        let spelled = if self.eat("{") { self.until("}")?.to_owned() } else { self.next()?.to_string() };
        let name = spelled.strip_prefix('^').unwrap_or(&spelled);
        let bare = name.replace([' ', '_', '-'], "").to_ascii_lowercase();
        let known = |property: &str| {
            let class = format!(r"\p{{{property}={bare}}}");
            if regex_syntax::parse(&class).is_ok() { Some(class) } else { None }
        };
        if !bare.bytes().all(|byte| byte.is_ascii_alphabetic()) || bare.starts_with("is") {
            return None;
        }
        let members = if bare == "cs" || bare == "surrogate" {
            NOTHING.into()
        } else if let Some(category) = known("gc") {
            category
        } else if bare.len() != 4 || listed(SHORT_SCRIPTS, &bare) {
            known("sc")?
        } else {
            return None;
        };
        Some((name.len() != spelled.len(), members))
    }

    /// A code point, not a `char`: Go lets a pattern name surrogates.
    fn character(&mut self) -> Parsed<u32> {
        match self.next().ok_or("missing closing ]")? {
            '\\' if self.rest.is_empty() => Err("trailing backslash at end of expression"),
            '\\' => self.escape().ok_or("invalid escape sequence"),
            plain => Ok(plain.into()),
        }
    }

    fn escape(&mut self) -> Option<u32> {
        let octal = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        // A lone digit other than 0 would be a back-reference.
        if octal > 1 || self.rest.starts_with('0') {
            return self.number(octal, 8);
        }
        match self.next()? {
            'x' if self.eat("{") => {
                let code = self.number(self.rest.find('}')?, 16)?;
                if self.eat("}") && code <= char::MAX.into() { Some(code) } else { None }
            }
            'x' => self.number(2, 16),
            'a' => Some(7),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => Some(other.into()),
            _ => None,
        }
    }

    fn number(&mut self, digits: usize, radix: u32) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(digits)?;
        self.rest = rest;
        if digits.starts_with('+') {
            return None;
        }
        u32::from_str_radix(digits, radix).ok()
    }

    /// Writes characters in a form that means the same inside and outside a class.
    fn range(&mut self, low: u32, high: u32) {
        let low = if char::from_u32(low).is_some() { low } else { 0xE000 };
        let high = if char::from_u32(high).is_some() { high } else { 0xD7FF };
        let _ = match low.cmp(&high) {
            std::cmp::Ordering::Less => write!(self.out, r"\x{{{low:X}}}-\x{{{high:X}}}"),
            std::cmp::Ordering::Equal => write!(self.out, r"\x{{{low:X}}}"),
            std::cmp::Ordering::Greater => write!(self.out, "{NOTHING}"),
        };
    }
}
