//! Holding a value to a schema's types and keywords.

use std::collections::HashSet;

use serde_json::Value;

use super::ratchet::OldItems;
use super::{Additional, Schema, Type, format, number};
use crate::field::{FieldError, MAX_ERRORS, Path, Problem};
use crate::json::Object;

impl Schema {
    /// Every keyword that `value` breaks, except within the parts that are the same in `old`.
    pub(crate) fn validate(&self, value: &Value, old: Option<&Value>, path: &Path) -> Vec<FieldError> {
        Walk::new(Subject::Object).run(self, value, old, path)
    }

    /// Every keyword that a default breaks.
    pub(crate) fn validate_default(&self, default: &Value, path: &Path) -> Vec<FieldError> {
        Walk::new(Subject::Default).run(self, default, None, path)
    }
}

/// Kubernetes holds a default to every format it has code for, and not to int-or-string.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Object,
    Default,
}

struct Walk {
    subject: Subject,
    errors: Vec<FieldError>,
    /// How much of the schema applied. When no alternative holds, the errors of the one with the
    /// highest score are reported, so the weights are Kubernetes'.
    score: usize,
}

impl Walk {
    fn new(subject: Subject) -> Self {
        Self { subject, errors: Vec::new(), score: 0 }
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

    fn invalid(&mut self, path: &Path, value: impl Into<Value>, why: impl Into<String>) {
        self.errors.push(FieldError::invalid(path, value, why));
    }

    fn node(&mut self, schema: &Schema, value: &Value, old: Option<&Value>, path: &Path) {
        let before = self.errors.len();
        // Ratcheting can excuse these only along with a value that holds this one too.
        if before >= MAX_ERRORS {
            return;
        }
        self.json_type(schema, value, path);
        if !value.is_null() {
            self.score += 4;
            self.combinations(schema, value, path);
        }
        match value {
            Value::String(text) => self.string(schema, text, path),
            Value::Number(number) => {
                self.score += 2;
                number::problems(&schema.checks, number)
                    .for_each(|why| self.invalid(path, value.clone(), why));
            }
            Value::Array(items) => self.list(schema, items, old, path),
            Value::Object(object) => self.object(schema, object, old, path),
            Value::Null | Value::Bool(_) => {}
        }
        let allowed = &schema.checks.allowed;
        if !allowed.is_empty() && !allowed.iter().any(|entry| number::is_entry(value, entry)) {
            let spelled = |entry: &Value| entry.as_str().map_or_else(|| entry.to_string(), str::to_owned);
            let allowed: Vec<_> = allowed.iter().map(spelled).collect();
            self.errors.push(FieldError::not_supported(path, value.clone(), &allowed));
        }
        if self.errors.len() > before && old.is_some_and(|old| schema.unchanged(value, old)) {
            self.errors.truncate(before);
        }
    }

    fn json_type(&mut self, schema: &Schema, value: &Value, path: &Path) {
        let (wanted, has_format) = match (self.subject, schema.int_or_string) {
            (Subject::Default, _) => (schema.ty.as_slice(), schema.checks.format.is_some()),
            (Subject::Object, true) => {
                (&[Type::Integer, Type::String][..], schema.checks.format_check.is_some())
            }
            (Subject::Object, false) => (schema.ty.as_slice(), schema.checks.format_check.is_some()),
        };
        let takes_numbers = wanted.contains(&Type::Integer) || wanted.contains(&Type::Number);
        let is_untyped = wanted.is_empty() && !schema.checks.unknown_type;
        let fits = match value {
            Value::Null => is_untyped || schema.nullable,
            _ if is_untyped && !has_format => return,
            // Kubernetes leaves these to the format's check, which only looks at strings.
            Value::String(_) | Value::Array(_) if has_format && !takes_numbers => true,
            Value::Number(number)
                if number.as_f64().is_some_and(|float| number.is_i64() || number::is_whole(float)) =>
            {
                takes_numbers
            }
            _ => Type::of(value).is_some_and(|ty| wanted.contains(&ty)),
        };
        self.score += usize::from(fits) + usize::from(!value.is_null());
        if !fits {
            let names: Vec<_> = wanted.iter().map(|ty| ty.name()).collect();
            let wanted = match &schema.checks.format {
                Some(format) if names.is_empty() => format.to_string(),
                None if names.is_empty() => Type::String.name().into(),
                _ => names.join(" or "),
            };
            let error = FieldError::new(Problem::TypeInvalid, path, format!("must be of type {wanted}"));
            self.errors.push(error.showing(Type::of(value).map_or("null", Type::name)));
        }
    }

    fn string(&mut self, schema: &Schema, text: &str, path: &Path) {
        let checks = &schema.checks;
        let length = || text.chars().count();
        self.score += 1;
        if let Some(most) = checks.max_length.filter(|&most| length() as i64 > most) {
            self.errors.push(FieldError::new(
                Problem::TooLong,
                path,
                format!("may not be more than {most} characters"),
            ));
        } else if let Some(least) = checks.min_length.filter(|&least| (length() as i64) < least) {
            self.invalid(path, text, format!("should be at least {least} characters long"));
        } else if let Some(why) = checks.pattern.as_ref().and_then(|pattern| pattern.mismatch(text)) {
            self.invalid(path, text, why);
        }
        let Some(name) = &checks.format else { return };
        let check = if self.subject == Subject::Default { format::named(name) } else { checks.format_check };
        self.score += usize::from(check.is_some());
        if check.is_some_and(|check| !check(text)) {
            self.errors.push(
                FieldError::new(Problem::TypeInvalid, path, format!("must be of type {name}")).showing(text),
            );
        }
    }

    fn size(&mut self, size: usize, least: Option<i64>, most: Option<i64>, unit: &str, path: &Path) {
        if let Some(least) = least.filter(|&least| (size as i64) < least) {
            self.invalid(path, size, format!("should have at least {least} {unit}"));
        }
        if let Some(most) = most.filter(|&most| size as i64 > most) {
            self.errors.push(
                FieldError::new(Problem::TooMany, path, format!("must have at most {most} {unit}"))
                    .showing(size),
            );
        }
    }

    fn list(&mut self, schema: &Schema, items: &[Value], old: Option<&Value>, path: &Path) {
        self.score += 2;
        if let Some(item_schema) = &schema.items {
            // Pairing items costs more than checking them, so it waits for an item that fails.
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
                let names_type = matches!(path, Path::Root) && matches!(name.as_str(), "apiVersion" | "kind");
                let old = old.and_then(|old| old.get(name)).filter(|_| !names_type);
                self.node(field, value, old, &path.field(name));
            } else if matches!(schema.additional_properties, Additional::Allowed(false))
                && self.errors.len() < MAX_ERRORS
            {
                self.invalid(path, name.as_str(), "is a forbidden property");
            }
        }
        let missing = checks.required.iter().filter(|name| !object.contains_key(*name));
        self.errors.extend(missing.map(|name| FieldError::required(path.field(name), "")));
    }

    fn combinations(&mut self, schema: &Schema, value: &Value, path: &Path) {
        let checks = &schema.checks;
        let subject = self.subject;
        let attempt = |branch: &Schema| {
            let mut walk = Walk::new(subject);
            walk.node(branch, value, None, path);
            walk
        };
        if !checks.any_of.is_empty() {
            let (holding, failing): (Vec<_>, Vec<_>) =
                checks.any_of.iter().map(attempt).partition(Walk::holds);
            if holding.is_empty() {
                self.unmet(path, "must validate at least one schema (anyOf)");
            }
            self.absorb(holding.into_iter().next().or_else(|| closest(failing)));
        }
        if !checks.one_of.is_empty() {
            let (mut holding, failing): (Vec<_>, Vec<_>) =
                checks.one_of.iter().map(attempt).partition(Walk::holds);
            let count = holding.len();
            if count != 1 {
                self.unmet(
                    path,
                    &format!("must validate one and only one schema (oneOf), but validates {count}"),
                );
            }
            self.absorb(if count == 0 { closest(failing) } else { holding.pop().filter(|_| count == 1) });
        }
        let attempts: Vec<_> = checks.all_of.iter().map(attempt).collect();
        if !attempts.iter().all(Walk::holds) {
            let none = if attempts.iter().any(Walk::holds) { "" } else { ". None validated" };
            self.unmet(path, &format!("must validate all the schemas (allOf){none}"));
        }
        self.absorb(attempts);
        if checks.not.as_deref().is_some_and(|branch| attempt(branch).holds()) {
            self.unmet(path, "must not validate the schema (not)");
        }
    }

    fn holds(&self) -> bool {
        self.errors.is_empty()
    }

    /// Kubernetes blames the object as a whole for these, and names the field in the message.
    fn unmet(&mut self, path: &Path, demand: &str) {
        self.errors.push(FieldError::new(Problem::Invalid, Path::Root, format!("\"{path}\" {demand}")));
    }

    fn absorb(&mut self, branches: impl IntoIterator<Item = Walk>) {
        for branch in branches {
            self.errors.extend(branch.errors);
            self.score += branch.score;
        }
    }
}

fn closest(failing: Vec<Walk>) -> Option<Walk> {
    failing.into_iter().min_by_key(|walk| std::cmp::Reverse(walk.score))
}
