//! Validates a value against a schema's types and keywords.

use std::collections::HashSet;
use std::fmt::Display;

use serde_json::Value;

use super::effort::{self, Allowance, Effort};
use super::ratchet::OldItems;
use super::{Additional, Schema, Type, format, number};
use crate::field::{FieldError, MAX_ERRORS, MAX_KEY_CHARS, Path, Problem};
use crate::go;
use crate::json::Object;

impl Schema {
    /// Every keyword that `value` breaks, except within the parts that are the same in `old`.
    pub(crate) fn validate(
        &self,
        value: &Value,
        old: Option<&Value>,
        path: &Path,
        allowance: Allowance,
    ) -> Vec<FieldError> {
        let effort = Effort::new(allowance);
        let errors = Walk::new(Subject::Object, &effort).run(self, value, old, path);
        if effort.is_exceeded() && allowance == Allowance::Quick {
            return vec![FieldError::invalid(path, "", effort::EXCEEDED)];
        }
        if !effort.is_exceeded() || old.is_none() {
            return errors;
        }
        // A stored object must stay writable, if only to remove its finalizers. So what has changed is checked alone.
        Walk::new(Subject::Changes, &Effort::default()).run(self, value, old, path)
    }

    /// Every keyword that a default breaks.
    pub(crate) fn validate_default(&self, default: &Value, path: &Path) -> Vec<FieldError> {
        Walk::new(Subject::Default, &Effort::default()).run(self, default, None, path)
    }
}

/// What is being validated. For a default, Kubernetes enforces every format that it knows and ignores int-or-string.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Object,
    /// An object, without the parts that are the same in the old one.
    Changes,
    Default,
}

struct Walk<'a> {
    subject: Subject,
    /// It is shared with the walks of alternatives.
    effort: &'a Effort,
    errors: Vec<FieldError>,
    /// How much of the schema applied. When no alternative holds, the errors of the one with the
    /// highest score are reported, so the weights are Kubernetes'.
    score: usize,
}

impl<'a> Walk<'a> {
    fn new(subject: Subject, effort: &'a Effort) -> Self {
        Self { subject, effort, errors: Vec::new(), score: 0 }
    }

    fn run(mut self, schema: &Schema, value: &Value, old: Option<&Value>, base: &Path) -> Vec<FieldError> {
        self.node(schema, value, old, &Path::Root);
        let mut seen = HashSet::new();
        self.errors.retain(|error| seen.insert(error.to_string()));
        if !matches!(base, Path::Root) {
            for error in &mut self.errors {
                error.field = match error.field.as_str() {
                    "<nil>" => base.to_string(),
                    below => format!("{base}.{below}"),
                };
            }
        }
        self.errors
    }

    fn invalid(&mut self, path: &Path, value: impl Into<Value>, why: impl Display) {
        let value = value.into();
        let why = format!("{path} in body {why}");
        self.effort.add_message(&why);
        self.effort.covers_error(&value, &[]);
        self.errors.push(FieldError::invalid(path, value, why));
    }

    /// `found` is the value's type, or the text that does not have the format.
    fn mistyped(&mut self, path: &Path, wanted: &str, found: &str) {
        let why = format!("{path} in body must be of type {wanted}: {}", go::quote(found));
        self.effort.add_message(&why);
        self.errors.push(FieldError::new(Problem::TypeInvalid, path, why).showing(found));
    }

    fn node(&mut self, schema: &Schema, value: &Value, old: Option<&Value>, path: &Path) {
        let before = self.errors.len();
        // It is safe to stop here. If ratcheting later drops the errors so far, this value is unchanged too.
        if before >= MAX_ERRORS {
            return;
        }
        let is_unchanged = || old.is_some_and(|old| schema.unchanged(value, old));
        if self.subject == Subject::Changes && is_unchanged() {
            return;
        }
        if self.effort.covers_node(schema, value) {
            self.keywords(schema, value, old, path);
        }
        // This is said at every level, so that no `not` or `anyOf` above takes an unfinished check for a verdict.
        if self.effort.is_exceeded() {
            self.errors.truncate(before);
            self.errors.push(FieldError::invalid(Path::Root, "", effort::EXCEEDED));
        }
        // Ratcheting: an update is not refused for a value that it leaves unchanged.
        if self.errors.len() > before && is_unchanged() {
            self.errors.truncate(before);
        }
    }

    fn keywords(&mut self, schema: &Schema, value: &Value, old: Option<&Value>, path: &Path) {
        self.json_type(schema, value, path);
        if !value.is_null() {
            self.score += 4;
            self.combinations(schema, value, path);
        }
        match value {
            Value::String(text) => self.string(schema, text, path),
            Value::Number(number) => {
                self.score += 2;
                number::check(&schema.checks, number, path, &mut self.errors);
            }
            Value::Array(items) => self.list(schema, items, old, path),
            Value::Object(object) => self.object(schema, object, old, path),
            Value::Null | Value::Bool(_) => {}
        }
        let allowed = &schema.checks.allowed;
        if !allowed.is_empty()
            && !allowed.iter().any(|entry| number::is_entry(value, entry))
            && self.effort.covers_error(value, allowed)
        {
            let spelled = |entry: &Value| entry.as_str().map_or_else(|| entry.to_string(), str::to_owned);
            let allowed: Vec<_> = allowed.iter().map(spelled).collect();
            self.errors.push(FieldError::not_supported(path, value.clone(), &allowed));
        }
    }

    fn json_type(&mut self, schema: &Schema, value: &Value, path: &Path) {
        let checks = &schema.checks;
        let is_int_or_string = self.subject != Subject::Default && schema.int_or_string;
        let wanted = if is_int_or_string { &[Type::Integer, Type::String] } else { schema.ty.as_slice() };
        let has_format = match self.subject {
            Subject::Default => checks.format.is_some(),
            Subject::Object | Subject::Changes => checks.format_check.is_some(),
        };
        let takes_numbers = wanted.contains(&Type::Integer) || wanted.contains(&Type::Number);
        let is_untyped = wanted.is_empty() && checks.unknown_type.is_none();
        if is_untyped && !has_format && !value.is_null() {
            return;
        }
        let fits = match value {
            Value::Null => is_untyped || schema.nullable,
            // Kubernetes leaves these to the format's check, which only looks at strings.
            Value::String(_) | Value::Array(_) if has_format && !takes_numbers => true,
            Value::Number(number) if number.is_i64() || number.as_f64().is_some_and(number::is_whole) => {
                takes_numbers
            }
            _ => Type::of(value).is_some_and(|ty| wanted.contains(&ty)),
        };
        self.score += usize::from(fits) + usize::from(!value.is_null());
        if fits {
            return;
        }

        // Where a format applies, Kubernetes names that and the value's Go type in place of the JSON types.
        let found = Type::of(value);
        if has_format
            && let Some(format) = &checks.format
            && !matches!(found, None | Some(Type::String | Type::Array))
        {
            let go_type = match found {
                Some(Type::Integer) => "int64",
                Some(Type::Number) => "float64",
                _ => "",
            };
            return self.mistyped(path, format, go_type);
        }
        let names: Vec<_> = wanted.iter().map(|ty| ty.name()).collect();
        let wanted = checks.unknown_type.clone().unwrap_or_else(|| names.join(","));
        self.mistyped(path, &wanted, found.map_or("null", Type::name));
    }

    fn string(&mut self, schema: &Schema, text: &str, path: &Path) {
        let checks = &schema.checks;
        let length = || text.chars().count() as i64;
        self.score += 1;
        // Kubernetes reports only the first of these three.
        if let Some(most) = checks.max_length
            && length() > most
        {
            // The message speaks of bytes, as Kubernetes' does, although both count characters.
            self.errors.push(FieldError::too_long(path, most.try_into().unwrap_or_default()));
        } else if let Some(least) = checks.min_length
            && length() < least
        {
            self.invalid(path, text, format!("should be at least {least} chars long"));
        } else if let Some(pattern) = &checks.pattern
            && let Some(why) = pattern.mismatch(text, self.effort)
        {
            self.invalid(path, text, why);
        }
        let Some(name) = &checks.format else { return };
        let check = if self.subject == Subject::Default { format::named(name) } else { checks.format_check };
        self.score += usize::from(check.is_some());
        if check.is_some_and(|check| !check(text)) {
            self.mistyped(path, name, text);
        }
    }

    fn size(&mut self, size: usize, least: Option<i64>, most: Option<i64>, unit: &str, path: &Path) {
        if let Some(least) = least.filter(|&least| (size as i64) < least) {
            self.invalid(path, size, format!("should have at least {least} {unit}"));
        }
        if let Some(most) = most.filter(|&most| size as i64 > most) {
            self.errors.push(FieldError::too_many(path, size, most.try_into().unwrap_or_default()));
        }
    }

    fn list(&mut self, schema: &Schema, items: &[Value], old: Option<&Value>, path: &Path) {
        self.score += 2;
        if let Some(item_schema) = &schema.items {
            // Pairing items with their old values costs more than checking them, so do it only once an item fails.
            let pairs = std::cell::LazyCell::new(|| OldItems::new(schema, old));
            for (index, item) in items.iter().enumerate() {
                let before = self.errors.len();
                self.node(item_schema, item, None, &path.index(index));
                if self.errors.len() > before
                    && let Some(old) = pairs.as_ref().and_then(|pairs| pairs.paired_with(item))
                {
                    self.errors.truncate(before);
                    self.node(item_schema, item, Some(old), &path.index(index));
                }
            }
        }
        self.size(items.len(), schema.checks.min_items, schema.checks.max_items, "items", path);
    }

    fn object(&mut self, schema: &Schema, object: &Object, old: Option<&Value>, path: &Path) {
        let checks = &schema.checks;
        self.score += 1;
        self.size(object.len(), checks.min_properties, checks.max_properties, "properties", path);
        for (name, value) in object {
            if let Some(field) = schema.field(name) {
                // Ratcheting does not apply to the object's own apiVersion and kind.
                let names_type = matches!(path, Path::Root) && matches!(name.as_str(), "apiVersion" | "kind");
                let old = if names_type { None } else { old.and_then(|old| old.get(name)) };
                self.node(field, value, old, &path.field(name));
            } else if matches!(schema.additional_properties, Additional::Allowed(false))
                && self.errors.len() < MAX_ERRORS
            {
                let why = format!("{path}.{name:.MAX_KEY_CHARS$} in body is a forbidden property");
                self.errors.push(FieldError::invalid(path, name.as_str(), why));
            }
        }
        let missing = checks.required.iter().filter(|name| !object.contains_key(*name)).take(MAX_ERRORS);
        self.errors.extend(missing.map(|name| FieldError::required(path.field(name), "")));
    }

    /// Checks `anyOf`, `oneOf`, `allOf` and `not`.
    fn combinations(&mut self, schema: &Schema, value: &Value, path: &Path) {
        let checks = &schema.checks;
        let Self { subject, effort, .. } = *self;
        let attempt = |branch: &Schema| {
            let mut walk = Walk::new(subject, effort);
            walk.node(branch, value, None, path);
            for error in &walk.errors {
                effort.add_kept_error(error);
            }
            walk
        };
        if !checks.any_of.is_empty() {
            let (holding, failing): (Vec<_>, Vec<_>) =
                checks.any_of.iter().map(attempt).partition(Walk::holds);
            if let Some(first) = holding.into_iter().next() {
                self.absorb(first);
            } else {
                self.unmet(path, "must validate at least one schema (anyOf)");
                self.absorb_closest(failing);
            }
        }
        if !checks.one_of.is_empty() {
            const DEMAND: &str = "must validate one and only one schema (oneOf)";
            let (holding, failing): (Vec<_>, Vec<_>) =
                checks.one_of.iter().map(attempt).partition(Walk::holds);
            match holding.len() {
                0 => {
                    self.unmet(path, &format!("{DEMAND}. Found none valid"));
                    self.absorb_closest(failing);
                }
                1 => holding.into_iter().for_each(|only| self.absorb(only)),
                count => self.unmet(path, &format!("{DEMAND}. Found {count} valid alternatives")),
            }
        }
        let attempts: Vec<_> = checks.all_of.iter().map(attempt).collect();
        if !attempts.iter().all(Walk::holds) {
            let none = if attempts.iter().any(Walk::holds) { "" } else { ". None validated" };
            self.unmet(path, &format!("must validate all the schemas (allOf){none}"));
        }
        for branch in attempts {
            self.absorb(branch);
        }
        if checks.not.as_deref().is_some_and(|branch| attempt(branch).holds()) {
            self.unmet(path, "must not validate the schema (not)");
        }
    }

    fn holds(&self) -> bool {
        self.errors.is_empty()
    }

    /// Kubernetes blames the object as a whole for these, and names the field in the message.
    fn unmet(&mut self, path: &Path, demand: &str) {
        self.errors.push(FieldError::invalid(
            Path::Root,
            "",
            format!("{} {demand}", go::quote(&path.to_string())),
        ));
    }

    /// Takes over a branch's errors and score.
    fn absorb(&mut self, branch: Self) {
        self.errors.extend(branch.errors);
        self.score += branch.score;
    }

    /// Takes over the first of the failing branches with the highest score.
    fn absorb_closest(&mut self, failing: Vec<Self>) {
        if let Some(closest) = failing.into_iter().min_by_key(|walk| std::cmp::Reverse(walk.score)) {
            self.absorb(closest);
        }
    }
}
