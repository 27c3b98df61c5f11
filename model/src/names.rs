//! The forms that names, label keys and label values take.
//!
//! Each check returns one message for each rule broken. Kubernetes makes a field error of each, so
//! their number is part of the answer.

/// A check of one form of name.
pub type NameRule = fn(&str) -> Vec<String>;

fn is_lower_or_digit(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

fn has_shape(text: &str, edge: fn(u8) -> bool, punctuation: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(|&byte| edge(byte))
        && bytes.last().is_some_and(|&byte| edge(byte))
        && bytes.iter().all(|&byte| edge(byte) || punctuation.contains(&byte))
}

fn is_label(text: &str) -> bool {
    has_shape(text, is_lower_or_digit, b"-")
}

fn is_word(text: &str) -> bool {
    has_shape(text, |byte| byte.is_ascii_alphanumeric(), b"-_.")
}

fn broken(text: &str, most: usize, well_formed: bool, form: &str) -> Vec<String> {
    let too_long = (text.len() > most).then(|| format!("must be no more than {most} characters"));
    too_long.into_iter().chain((!well_formed).then(|| form.to_owned())).collect()
}

/// An RFC 1123 label, such as a namespace's name.
pub fn dns_label(name: &str) -> Vec<String> {
    let form = "must be a lowercase RFC 1123 label: a-z, 0-9 and '-', with a letter or digit at each end";
    broken(name, 63, is_label(name), form)
}

/// An RFC 1035 label, such as a plural or a version.
pub fn dns_1035_label(name: &str) -> Vec<String> {
    let form = "must be a DNS-1035 label: a-z, 0-9 and '-', from a letter to a letter or digit";
    broken(name, 63, is_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase()), form)
}

/// What is wrong with a kind's name, if anything.
pub fn kind_problem(kind: &str) -> Option<String> {
    let problems = dns_1035_label(&kind.to_lowercase());
    (!problems.is_empty()).then(|| format!("may have mixed case, but otherwise {}", problems.join(", and ")))
}

/// An RFC 1123 subdomain, such as most objects' names.
pub fn dns_subdomain(name: &str) -> Vec<String> {
    let form = "must be a lowercase RFC 1123 subdomain: a-z, 0-9, '-' and '.', \
                with a letter or digit at each end of each part";
    broken(name, 253, name.split('.').all(is_label), form)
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
    let form = "must consist of letters, digits, '-', '_' and '.', with a letter or digit at each end";
    let (mut problems, name) = match key.split_once('/') {
        None => (Vec::new(), key),
        Some((_, name)) if name.contains('/') => {
            return vec![format!("a qualified name {form}, after an optional DNS subdomain and one '/'")];
        }
        Some(("", name)) => (vec!["prefix part must be non-empty".to_owned()], name),
        Some((prefix, name)) => {
            (dns_subdomain(prefix).iter().map(|problem| format!("prefix part {problem}")).collect(), name)
        }
    };
    if name.is_empty() {
        problems.push("name part must be non-empty".into());
    }
    problems
        .extend(broken(name, 63, is_word(name), form).iter().map(|problem| format!("name part {problem}")));
    problems
}

/// A label's value.
pub fn label_value(value: &str) -> Vec<String> {
    let form = "a label value must be empty or consist of letters, digits, '-', '_' and '.', \
                with a letter or digit at each end";
    broken(value, 63, value.is_empty() || is_word(value), form)
}

/// Sorts version names from the most preferred: stable, beta and alpha, each newest first, then any others.
pub fn version_rank(name: &str) -> impl Ord + '_ {
    let number = |digits: &str| digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+'));
    let rank =
        name.strip_prefix('v').and_then(|rest| match (rest.split_once("beta"), rest.split_once("alpha")) {
            (Some((major, minor)), _) => Some((2, number(major)?, number(minor)?)),
            (_, Some((major, minor))) => Some((1, number(major)?, number(minor)?)),
            _ => Some((3, number(rest)?, 0)),
        });
    (std::cmp::Reverse(rank), name)
}
