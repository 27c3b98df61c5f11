//! A cursor for checks: a value, its path and somewhere to report what is wrong with it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use super::Amount;
use super::facts::is_zero;
use crate::field::{FieldError, MAX_ERRORS, Path, Problem};
use crate::names::{self, NameRule};

pub(super) const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];

/// The value at a path such as `spec.replicas`; null if there is none.
pub(super) fn dotted<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, name| &value[name])
}

/// One field of the object being checked, which may be missing.
#[derive(Clone, Copy)]
pub(super) struct Checked<'a> {
    pub value: &'a Value,
    pub path: Path<'a>,
    errors: &'a RefCell<Vec<FieldError>>,
}

/// Everything that `check` reports about `object`.
pub(super) fn collect(object: &Value, check: impl FnOnce(&Checked)) -> Vec<FieldError> {
    let errors = RefCell::default();
    check(&Checked { value: object, path: Path::Root, errors: &errors });
    errors.into_inner()
}

impl<'a> Checked<'a> {
    /// The field at a dotted path below this one.
    pub(super) fn get<'b>(&'b self, path: &'b str) -> Checked<'b> {
        self.get_as(path, path)
    }

    /// The field at a dotted path, whose errors Kubernetes reports under the name `blamed`.
    pub(super) fn get_as<'b>(&'b self, path: &str, blamed: &'b str) -> Checked<'b> {
        Checked { value: dotted(self.value, path), path: self.path.field(blamed), errors: self.errors }
    }

    /// Another value, blamed on this field.
    pub(super) fn holding<'b>(&'b self, value: &'b Value) -> Checked<'b> {
        Checked { value, ..*self }
    }

    /// The same value, for the errors whose paths Kubernetes starts below it.
    pub(super) fn at_root(self) -> Self {
        Self { path: Path::Root, ..self }
    }

    /// This field, as an empty string if it is missing.
    pub(super) fn or_empty(self) -> Self {
        static EMPTY: Value = Value::String(String::new());
        if self.is_set() { self } else { Self { value: &EMPTY, ..self } }
    }

    /// A struct's fields that are set.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, Checked<'_>)> {
        self.entries().map(|(name, entry)| (name, Checked { path: self.path.field(name), ..entry }))
    }

    pub(super) fn items(&self) -> impl Iterator<Item = Checked<'_>> {
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items.map(|(index, value)| Checked { value, path: self.path.index(index), errors: self.errors })
    }

    /// One entry of a map.
    pub(super) fn entry<'b>(&'b self, key: &'b str) -> Checked<'b> {
        Checked { value: &self.value[key], path: self.path.key(key), errors: self.errors }
    }

    /// A map's entries.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, Checked<'_>)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(key, value)| {
            (key.as_str(), Checked { value, path: self.path.key(key), errors: self.errors })
        })
    }

    pub(super) fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    pub(super) fn int(&self) -> Option<i64> {
        self.value.as_i64()
    }

    /// Whether it is there at all.
    pub(super) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Whether it is missing, zero, false or has nothing in it.
    pub(super) fn is_empty(&self) -> bool {
        is_zero(self.value)
    }

    /// This field, unless it is missing.
    pub(super) fn if_set(self) -> Option<Self> {
        if self.is_set() { Some(self) } else { None }
    }

    pub(super) fn if_not_empty(self) -> Option<Self> {
        if self.is_empty() { None } else { Some(self) }
    }

    pub(super) fn errors_so_far(&self) -> usize {
        self.errors.borrow().len()
    }

    pub(super) fn report(&self, error: FieldError) {
        if self.errors_so_far() < MAX_ERRORS {
            self.errors.borrow_mut().push(error);
        }
    }

    pub(super) fn required(&self, detail: &str) {
        self.report(FieldError::required(self.path, detail));
    }

    pub(super) fn invalid(&self, detail: impl Into<String>) {
        self.report(FieldError::invalid(self.path, self.value.clone(), detail));
    }

    pub(super) fn forbidden(&self, detail: impl Into<String>) {
        self.report(FieldError::forbidden(self.path, detail));
    }

    pub(super) fn not_found(&self) {
        self.report(FieldError::new(Problem::NotFound, self.path, "").showing(self.or_empty().value.clone()));
    }

    pub(super) fn not_supported(&self, supported: &[&str]) {
        self.report(FieldError::not_supported(self.path, self.value.clone(), supported));
    }

    pub(super) fn duplicate(&self) {
        self.report(FieldError::duplicate(self.path, self.value.clone()));
    }

    /// Like [`Self::invalid`], for the errors in which Kubernetes shows an empty string in place of the value.
    pub(super) fn invalid_unshown(&self, detail: impl Into<String>) {
        self.report(FieldError::invalid(self.path, "", detail));
    }

    /// Refuses an empty value, and passes on any other for further checks.
    pub(super) fn require(self) -> Option<Self> {
        self.require_because("")
    }

    /// Like [`Self::require`], with an explanation in the error.
    pub(super) fn require_because(self, detail: &str) -> Option<Self> {
        if self.is_empty() {
            self.required(detail);
        }
        self.if_not_empty()
    }

    /// Refuses a missing value, but not an empty one.
    pub(super) fn require_set(&self) {
        self.require_set_because("");
    }

    pub(super) fn require_set_because(&self, detail: &str) {
        if !self.is_set() {
            self.required(detail);
        }
    }

    /// Refuses an empty string, or one that breaks the rule.
    pub(super) fn require_name(self, rule: NameRule) {
        if let Some(name) = self.require() {
            name.follows(rule);
        }
    }

    /// Refuses an empty string, or one that is not listed.
    pub(super) fn require_one_of(self, supported: &[&str]) {
        if let Some(word) = self.require() {
            word.one_of(supported);
        }
    }

    /// Refuses each of these fields that is empty.
    pub(super) fn require_fields(&self, names: &[&str]) {
        for name in names {
            self.get(name).require();
        }
    }

    // The checks below pass a missing field.

    /// Refuses the field if it is there at all.
    pub(super) fn forbid(&self, detail: &str) {
        if self.is_set() {
            self.forbidden(detail);
        }
    }

    /// Refuses a list or a map with more entries than this. Returns whether it is short enough.
    pub(super) fn at_most_items(&self, most: usize) -> bool {
        let count = self.items().count() + self.entries().count();
        if count > most {
            self.report(FieldError::too_many(self.path, count, most));
        }
        count <= most
    }

    pub(super) fn at_most_bytes(&self, most: usize) {
        if self.text().len() > most {
            self.report(FieldError::too_long(self.path, most));
        }
    }

    /// Refuses an amount such as `-1Gi`.
    pub(super) fn not_negative_amount(&self) {
        if Amount::of(self.value).is_negative() {
            self.invalid("must be greater than or equal to 0");
        }
    }

    /// A path with no `..` in it.
    pub(super) fn without_parent_steps(&self) {
        if self.text().split('/').any(|step| step == "..") {
            self.invalid("must not contain '..'");
        }
    }

    /// A path that stays inside the folder that it is relative to.
    pub(super) fn descending_path(&self) {
        if self.text().starts_with('/') {
            self.invalid("must be a relative path");
        }
        self.without_parent_steps();
    }

    pub(super) fn cidr(&self) -> Option<IpNet> {
        let range = self.value.as_str()?.parse().ok();
        if range.is_none() {
            self.invalid("must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)");
        }
        range
    }

    pub(super) fn follows(&self, rule: NameRule) {
        let Some(text) = self.value.as_str() else { return };
        for problem in rule(text) {
            self.invalid(problem);
        }
    }

    pub(super) fn one_of(&self, supported: &[&str]) {
        if self.is_set() && !supported.contains(&self.text()) {
            self.not_supported(supported);
        }
    }

    pub(super) fn at_least(&self, least: i64) {
        if self.int().is_some_and(|number| number < least) {
            self.invalid(format!("must be greater than or equal to {least}"));
        }
    }

    /// Refuses zero and less. `zero` is how the message spells it, which varies in Kubernetes.
    pub(super) fn greater_than(&self, zero: &str) {
        if self.int().is_some_and(|number| number <= 0) {
            self.invalid(format!("must be greater than {zero}"));
        }
    }

    pub(super) fn between(&self, least: i64, most: i64) {
        if self.int().is_some_and(|number| !(least..=most).contains(&number)) {
            self.invalid(format!("must be between {least} and {most}, inclusive"));
        }
    }

    /// A port, by number or by name.
    pub(super) fn port(&self) {
        self.between(1, 65535);
        self.follows(port_name);
    }

    pub(super) fn ip_address(&self) -> Option<IpAddr> {
        let address = self.value.as_str()?.parse().ok();
        if address.is_none() {
            self.invalid("must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)");
        }
        address
    }

    /// An address at which another machine could be reached.
    pub(super) fn routable_ip_address(&self) {
        let Some(text) = self.value.as_str() else { return };
        let Ok(address) = text.parse::<IpAddr>() else { return self.invalid("must be a valid IP address") };
        let (is_link_local, is_link_local_multicast) = match address.to_canonical() {
            IpAddr::V4(address) => (address.is_link_local(), matches!(address.octets(), [224, 0, 0, _])),
            IpAddr::V6(address) => (address.is_unicast_link_local(), false),
        };
        if address.is_unspecified() {
            self.invalid(format!("may not be unspecified ({text})"));
        } else if address.to_canonical().is_loopback() {
            self.invalid("may not be in the loopback range (127.0.0.0/8, ::1/128)");
        } else if is_link_local {
            self.invalid("may not be in the link-local range (169.254.0.0/16, fe80::/10)");
        } else if is_link_local_multicast {
            self.invalid("may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)");
        }
    }

    /// Refuses each negative number directly in this struct.
    pub(super) fn no_negative_fields(&self) {
        self.fields().for_each(|(_, field)| field.at_least(0));
    }

    /// Checks a count such as `2` or a share such as `25%`, and returns its number.
    pub(super) fn count_or_percentage(&self) -> i64 {
        self.at_least(0);
        if self.value.is_string() && self.percentage().is_none() {
            self.invalid(
                "a valid percent string must be a numeric string followed by an ending '%' \
                 (e.g. '1%',  or '93%', regex used for validation is '[0-9]+%')",
            );
        }
        self.int().or(self.percentage()).unwrap_or_default()
    }

    pub(super) fn at_most_all(&self) {
        if self.percentage() > Some(100) {
            self.invalid("must not be greater than 100%");
        }
    }

    fn percentage(&self) -> Option<i64> {
        self.text().strip_suffix('%').filter(|number| !number.starts_with(['+', '-']))?.parse().ok()
    }

    pub(super) fn labels(&self) {
        for (key, value) in self.entries() {
            self.holding(&key.into()).follows(names::qualified_name);
            self.holding(value.value).follows(names::label_value);
        }
    }

    pub(super) fn annotations(&self) {
        for (key, _) in self.entries() {
            self.holding(&key.into()).follows(|key| names::qualified_name(&key.to_lowercase()));
        }
    }

    /// Refuses a string that is already in `seen`.
    pub(super) fn unique(&self, seen: &mut HashSet<String>) {
        if self.is_set() && !seen.insert(self.text().into()) {
            self.duplicate();
        }
    }

    /// Refuses each string in this list that repeats an earlier one.
    pub(super) fn distinct_items(&self) {
        let mut seen = HashSet::new();
        self.items().for_each(|item| item.unique(&mut seen));
    }

    /// Refuses any change to the fields at these dotted paths.
    pub(super) fn immutable(&self, old: &Value, paths: &[&str]) {
        for field in paths.iter().filter(|path| dotted(self.value, path) != dotted(old, path)) {
            self.get(field).invalid("field is immutable");
        }
    }
}

/// An IANA service name, as ports have.
pub(super) fn port_name(name: &str) -> Vec<String> {
    let well_formed =
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    broken(&[
        (name.len() > 15, "must be no more than 15 characters"),
        (
            !well_formed || name.is_empty(),
            "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
        ),
        (!name.bytes().any(|byte| byte.is_ascii_lowercase()), "must contain at least one letter (a-z)"),
        (name.contains("--"), "must not contain consecutive hyphens"),
        (name.starts_with('-') || name.ends_with('-'), "must not begin or end with a hyphen"),
    ])
}

/// A key of a ConfigMap or Secret, which becomes a file's name.
pub(super) fn data_key(key: &str) -> Vec<String> {
    let well_formed = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let form = "a valid config key must consist of alphanumeric characters, '-', '_' or '.' \
                (e.g. 'key.name',  or 'KEY_NAME',  or 'key-name', regex used for validation is '[-._a-zA-Z0-9]+')";
    broken(&[
        (key.len() > 253, "must be no more than 253 characters"),
        (!well_formed || key.is_empty(), form),
        (key == ".", "must not be '.'"),
        (key == "..", "must not be '..'"),
        (key != ".." && key.starts_with(".."), "must not start with '..'"),
    ])
}

/// A name such as `example.com/controller`.
pub(super) fn domain_prefixed_path(name: &str) -> Vec<String> {
    let Some((domain, path)) =
        name.split_once('/').filter(|(domain, path)| !domain.is_empty() && !path.is_empty())
    else {
        return vec![r#"must be a domain-prefixed path (such as "acme.io/foo")"#.into()];
    };
    let mut problems = names::dns_subdomain(domain);
    if !path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&byte)) {
        problems
            .push(r"Invalid path (regex used for validation is '[A-Za-z0-9/\-._~%!$&'()*+,;=:]+')".into());
    }
    problems
}

/// The name of a CSI driver.
pub(super) fn driver_name(name: &str) -> Vec<String> {
    names::dns_subdomain(&name.to_lowercase())
}

/// The messages of the rules that are broken.
pub(super) fn broken(rules: &[(bool, &str)]) -> Vec<String> {
    rules.iter().filter(|(is_broken, _)| *is_broken).map(|(_, problem)| (*problem).into()).collect()
}
