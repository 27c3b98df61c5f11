//! The forms that names, label keys and label values take.
//!
//! Each check returns one message for each rule broken. Kubernetes makes a field error of each, so
//! their number is part of the answer.

/// A check of one form of name.
pub type NameRule = fn(&str) -> Vec<String>;

// These are Kubernetes' messages, word for word and space for space, because clients' tests match on them.
const LABEL_FORM: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', \
    and must start and end with an alphanumeric character (e.g. 'my-name',  or '123-abc', \
    regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?')";
const DNS_1035_LABEL_FORM: &str = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', \
    start with an alphabetic character, and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', \
    regex used for validation is '[a-z]([-a-z0-9]*[a-z0-9])?')";
const SUBDOMAIN_FORM: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, \
    '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', \
    regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";
const QUALIFIED_NAME_FORM: &str = "must consist of alphanumeric characters, '-', '_' or '.', \
    and must start and end with an alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', \
    regex used for validation is '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
const LABEL_VALUE_FORM: &str = "a valid label must be an empty string or consist of alphanumeric characters, \
    '-', '_' or '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  \
    or '12345', regex used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";

fn is_lower_or_digit(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Whether text starts and ends with an `edge` byte, and has only those and `punctuation` between.
fn has_shape(text: &str, edge: fn(u8) -> bool, punctuation: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(|&byte| edge(byte))
        && bytes.last().is_some_and(|&byte| edge(byte))
        && bytes.iter().all(|&byte| edge(byte) || punctuation.contains(&byte))
}

fn is_label(text: &str) -> bool {
    has_shape(text, is_lower_or_digit, b"-")
}

fn is_subdomain(text: &str) -> bool {
    text.split('.').all(is_label)
}

fn is_word(text: &str) -> bool {
    has_shape(text, |byte| byte.is_ascii_alphanumeric(), b"-_.")
}

/// The messages for a name of at most `most` bytes. `form` is the message for one that is not well formed.
fn broken(text: &str, most: usize, well_formed: bool, form: &str) -> Vec<String> {
    let mut problems = Vec::new();
    if text.len() > most {
        problems.push(format!("must be no more than {most} characters"));
    }
    if !well_formed {
        problems.push(form.to_owned());
    }
    problems
}

/// An RFC 1123 label, such as a namespace's name.
pub fn dns_label(name: &str) -> Vec<String> {
    let form = if is_subdomain(name) { "must not contain dots" } else { LABEL_FORM };
    broken(name, 63, is_label(name), form)
}

/// An RFC 1035 label, such as a plural or a version.
pub fn dns_1035_label(name: &str) -> Vec<String> {
    let starts_with_letter = name.starts_with(|first: char| first.is_ascii_lowercase());
    broken(name, 63, is_label(name) && starts_with_letter, DNS_1035_LABEL_FORM)
}

/// What is wrong with a kind's name, if anything.
pub fn kind_problem(kind: &str) -> Option<String> {
    let problems = dns_1035_label(&kind.to_lowercase());
    if problems.is_empty() {
        return None;
    }
    Some(format!("may have mixed case, but should otherwise match: {}", problems.join(",")))
}

/// An RFC 1123 subdomain, such as most objects' names.
pub fn dns_subdomain(name: &str) -> Vec<String> {
    broken(name, 253, is_subdomain(name), SUBDOMAIN_FORM)
}

/// Anything that can stand as one segment of a URL's path.
pub fn path_segment(name: &str) -> Vec<String> {
    if name == "." || name == ".." {
        return vec![format!("may not be '{name}'")];
    }
    ['/', '%'].iter().filter(|c| name.contains(**c)).map(|c| format!("may not contain '{c}'")).collect()
}

/// A label key, annotation key or finalizer: a name with an optional `subdomain/` prefix.
pub fn qualified_name(key: &str) -> Vec<String> {
    let (mut problems, name) = match key.split_once('/') {
        None => (Vec::new(), key),
        Some((_, name)) if name.contains('/') => {
            return vec![format!(
                "a qualified name {QUALIFIED_NAME_FORM} with an optional DNS subdomain prefix and '/' \
                 (e.g. 'example.com/MyName')"
            )];
        }
        Some(("", name)) => (vec!["prefix part must be non-empty".to_owned()], name),
        Some((prefix, name)) => {
            (dns_subdomain(prefix).iter().map(|problem| format!("prefix part {problem}")).collect(), name)
        }
    };
    if name.is_empty() {
        problems.push("name part must be non-empty".into());
    }
    for problem in broken(name, 63, is_word(name), QUALIFIED_NAME_FORM) {
        problems.push(format!("name part {problem}"));
    }
    problems
}

/// A label's value.
pub fn label_value(value: &str) -> Vec<String> {
    broken(value, 63, value.is_empty() || is_word(value), LABEL_VALUE_FORM)
}

/// The group and the version in an `apiVersion`. The core group has no name.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Sorts version names from the most preferred: stable, beta and alpha, each newest first, then any others.
pub fn version_rank(name: &str) -> impl Ord + '_ {
    (std::cmp::Reverse(parse_version(name)), name)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stability {
    Alpha,
    Beta,
    Stable,
}

/// The stability and the two numbers of a name such as `v2beta1`.
fn parse_version(name: &str) -> Option<(Stability, u64, u64)> {
    let number = |digits: &str| if digits.starts_with('+') { None } else { digits.parse::<u64>().ok() };
    let rest = name.strip_prefix('v')?;
    if let Some((major, minor)) = rest.split_once("beta") {
        Some((Stability::Beta, number(major)?, number(minor)?))
    } else if let Some((major, minor)) = rest.split_once("alpha") {
        Some((Stability::Alpha, number(major)?, number(minor)?))
    } else {
        Some((Stability::Stable, number(rest)?, 0))
    }
}
