//! Small pieces of text for messages, and the escaping that makes a server's text safe to show.

/// How the client names itself to servers.
pub(crate) const USER_AGENT: &str = concat!("bcs-client/", env!("CARGO_PKG_VERSION"));

/// Counts objects in words: `1 object`, or `2 objects`.
pub(crate) fn objects(count: usize) -> String {
    if count == 1 { "1 object".into() } else { format!("{count} objects") }
}

/// Kubernetes and `bcs.conf` both write an empty string for "not set". This turns it into `None`.
pub(crate) fn non_empty(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}

/// The text on one line. Control characters, and those that change the direction of text, are written as escapes.
pub fn printable(text: &str) -> String {
    replace_unsafe(text, |c| c.escape_default().collect())
}

/// Whether a character could steer a terminal, break a line or change the direction of the text.
pub(crate) fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with every [unsafe](is_unsafe) character replaced by what `escape` makes of it.
pub(crate) fn replace_unsafe(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            safe += &escape(c);
        } else {
            safe.push(c);
        }
    }
    safe
}
