//! The string formats that a schema's `format` can name, each as lenient or strict as Kubernetes has it.

mod email;
mod network;
mod time;

use std::sync::LazyLock;

use regex::Regex;

pub use self::email::is_email;
pub use self::network::{is_cidr, is_hostname, is_ipv4, is_ipv6, is_mac, is_uri};
pub use self::time::{duration_nanos, is_date, is_date_time};
use crate::names;

/// Whether a string has some format.
pub type Check = fn(&str) -> bool;

/// The check for a format, if Kubernetes knows it. Hyphens in the name do not count.
pub fn named(name: &str) -> Option<Check> {
    Some(match name.replace('-', "").as_str() {
        "bsonobjectid" => |text| text.len() == 24 && is_hex(text),
        "byte" => is_base64,
        "cidr" => is_cidr,
        "creditcard" => is_credit_card,
        "date" => is_date,
        "datetime" => is_date_time,
        "duration" => |text| duration_nanos(text).is_some(),
        "email" => is_email,
        "hexcolor" => is_hex_color,
        "hostname" => is_hostname,
        "ipv4" => is_ipv4,
        "ipv6" => is_ipv6,
        "isbn" => |text| is_isbn10(text) || is_isbn13(text),
        "isbn10" => is_isbn10,
        "isbn13" => is_isbn13,
        "k8slongname" => |text| names::dns_subdomain(text).is_empty(),
        "k8sshortname" => |text| names::dns_label(text).is_empty(),
        "mac" => is_mac,
        "password" => |_| true,
        "rgbcolor" => is_rgb_color,
        "ssn" => is_ssn,
        "uri" => is_uri,
        "uuid" => is_uuid,
        "uuid3" => |text| uuid_digits(text).is_some_and(|digits| digits[12] == b'3'),
        "uuid4" => |text| is_variant_uuid(text, b'4'),
        "uuid5" => |text| is_variant_uuid(text, b'5'),
        _ => return None,
    })
}

/// The check that applies to objects. Kubernetes 1.34 knows the `k8s-` formats, but does not enforce them yet.
pub(crate) fn enforced(name: &str) -> Option<Check> {
    if name.replace('-', "").starts_with("k8s") { None } else { named(name) }
}

fn matches(regex: &LazyLock<Option<Regex>>, text: &str) -> bool {
    regex.as_ref().is_some_and(|regex| regex.is_match(text))
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Padded standard base64, and not empty.
pub fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && text.len() - digits.len() <= 2
        && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/')
}

/// A UUID in either case, whose hyphens are optional.
pub fn is_uuid(text: &str) -> bool {
    uuid_digits(text).is_some()
}

fn uuid_digits(text: &str) -> Option<[u8; 32]> {
    let mut digits = [0; 32];
    let mut bytes = text.bytes().peekable();
    for (position, digit) in digits.iter_mut().enumerate() {
        if matches!(position, 8 | 12 | 16 | 20) {
            bytes.next_if_eq(&b'-');
        }
        *digit = bytes.next().filter(u8::is_ascii_hexdigit)?;
    }
    if bytes.next().is_none() { Some(digits) } else { None }
}

fn is_variant_uuid(text: &str, version: u8) -> bool {
    uuid_digits(text).is_some_and(|digits| digits[12] == version && b"89abAB".contains(&digits[16]))
}

/// The weighted sum of an ISBN's digits, if it has `length` of them.
fn isbn_sum(text: &str, length: usize, weight: fn(u32) -> u32) -> Option<u32> {
    let digits: Vec<_> = text.chars().filter(|&c| c != '-' && !c.is_ascii_whitespace()).collect();
    let value = |(position, digit): (u32, char)| match digit {
        'X' if length == 10 && position == 9 => Some(10 * weight(position)),
        _ => Some(digit.to_digit(10)? * weight(position)),
    };
    if digits.len() != length {
        return None;
    }
    (0..).zip(digits).map(value).sum()
}

fn is_isbn10(text: &str) -> bool {
    isbn_sum(text, 10, |position| position + 1).is_some_and(|sum| sum % 11 == 0)
}

fn is_isbn13(text: &str) -> bool {
    isbn_sum(text, 13, |position| 1 + position % 2 * 2).is_some_and(|sum| sum % 10 == 0)
}

fn is_credit_card(text: &str) -> bool {
    let digits: Vec<_> = text.chars().filter_map(|c| c.to_digit(10)).collect();
    let prefix = digits.iter().take(4).fold(0, |prefix, digit| prefix * 10 + digit);
    let issued = matches!(
        (digits.len(), prefix),
        (13 | 16, 4000..=4999)
            | (14, 3000..=3059 | 3600..=3699 | 3800..=3899)
            | (15, 1800 | 2131 | 3400..=3499 | 3700..=3799)
            | (16, 3500..=3599 | 5100..=5599 | 6011 | 6500..=6599)
    );
    let luhn = |(position, &digit): (usize, &u32)| {
        if position % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 }
    };
    issued && digits.iter().rev().enumerate().map(luhn).sum::<u32>() % 10 == 0
}

fn is_ssn(text: &str) -> bool {
    let fits = |(position, byte): (usize, u8)| match position {
        3 | 6 => byte == b'-' || byte == b' ',
        _ => byte.is_ascii_digit(),
    };
    text.len() == 11 && text.bytes().enumerate().all(fits)
}

fn is_hex_color(text: &str) -> bool {
    let digits = text.strip_prefix('#').unwrap_or(text);
    matches!(digits.len(), 3 | 6) && is_hex(digits)
}

fn is_rgb_color(text: &str) -> bool {
    let is_channel = |text: &str| text.parse::<u8>().is_ok_and(|level| level.to_string() == text);
    text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')')).is_some_and(|list| {
        list.split(',').count() == 3 && list.split(',').map(str::trim_ascii).all(is_channel)
    })
}
