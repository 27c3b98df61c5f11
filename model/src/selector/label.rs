//! What a label selector means.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use crate::field::{FieldError, Path};
use crate::json::ValueExt;
use crate::names;

/// Requirements that an object's labels must all meet. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Requirement {
    pub(super) key: String,
    pub(super) test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Exists,
    Absent,
    Equals(String),
    Differs(String),
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    /// Reads the text form, such as `app=web,tier in (a,b),!legacy`.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::checked(super::parse::requirements(text)?).map_err(super::parse::in_requirement)
    }

    /// Reads the object form, with `matchLabels` and `matchExpressions`.
    pub fn from_json(selector: &Value) -> Result<Self, String> {
        let text = |value: &Value| value.str_at(&[]).to_owned();
        let labels = selector["matchLabels"].as_object().into_iter().flatten();
        let mut requirements: Vec<_> = labels
            .map(|(key, value)| Requirement { key: key.clone(), test: Test::Equals(text(value)) })
            .collect();
        for expression in selector.items_at(&["matchExpressions"]) {
            let values: Vec<String> = expression.items_at(&["values"]).iter().map(text).collect();
            let test = match (expression.str_at(&["operator"]), values.is_empty()) {
                ("In", false) => Test::In(values),
                ("NotIn", false) => Test::NotIn(values),
                ("Exists", true) => Test::Exists,
                ("DoesNotExist", true) => Test::Absent,
                (operator @ ("In" | "NotIn"), true) => return Err(format!("{operator} needs values")),
                (operator @ ("Exists" | "DoesNotExist"), false) => {
                    return Err(format!("{operator} takes no values"));
                }
                (operator, _) => return Err(format!("{operator:?} is not a valid label selector operator")),
            };
            requirements.push(Requirement { key: text(&expression["key"]), test });
        }
        Self::checked(requirements)
    }

    /// The object form, which has no `<` or `>`.
    pub fn to_json(&self) -> Result<Value, String> {
        let mut selector = json!({});
        let mut expressions = Vec::new();
        for Requirement { key, test } in &self.0 {
            let (operator, values) = match test {
                Test::Equals(value) if selector.at(&["matchLabels", key]).is_none() => {
                    selector.set_at(&["matchLabels", key], value.as_str());
                    continue;
                }
                Test::Equals(value) => ("In", std::slice::from_ref(value)),
                Test::Differs(value) => ("NotIn", std::slice::from_ref(value)),
                Test::In(values) => ("In", &values[..]),
                Test::NotIn(values) => ("NotIn", &values[..]),
                Test::Exists => ("Exists", &[][..]),
                Test::Absent => ("DoesNotExist", &[][..]),
                Test::Above(_) | Test::Below(_) => {
                    return Err(format!("{key} cannot be compared with < or > here"));
                }
            };
            expressions.push(json!({"key": key, "operator": operator, "values": values}));
        }
        if !expressions.is_empty() {
            selector.set_at(&["matchExpressions"], expressions);
        }
        Ok(selector)
    }

    fn checked(mut requirements: Vec<Requirement>) -> Result<Self, String> {
        for Requirement { key, test } in &mut requirements {
            let problems = names::qualified_name(key);
            if !problems.is_empty() {
                return Err(FieldError::invalid(Path::Root, key.as_str(), problems.join("; ")).to_string());
            }
            let values = match test {
                Test::Equals(value) | Test::Differs(value) => std::slice::from_mut(value),
                Test::In(values) | Test::NotIn(values) => values,
                _ => continue,
            };
            values.sort();
            for (index, value) in values.iter().enumerate() {
                let problems = names::label_value(value);
                if !problems.is_empty() {
                    let path = format!("values[{index}][{key}]");
                    return Err(FieldError::invalid(path, value.as_str(), problems.join("; ")).to_string());
                }
            }
        }
        requirements.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(Self(requirements))
    }

    /// How many requirements it has.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it selects everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an object is selected, given a way to look up its labels.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|requirement| requirement.test.passes(label(&requirement.key)))
    }

    /// Whether an object's `metadata.labels` are selected.
    pub fn matches_object(&self, object: &Value) -> bool {
        self.matches(|key| object["metadata"]["labels"][key].as_str())
    }
}

impl Test {
    fn passes(&self, found: Option<&str>) -> bool {
        let among = |values: &[String]| values.iter().any(|value| found == Some(value));
        let number = || found.and_then(|text| text.parse::<i64>().ok());
        match self {
            Self::Exists => found.is_some(),
            Self::Absent => found.is_none(),
            Self::Equals(value) => found == Some(value),
            Self::Differs(value) => found != Some(value),
            Self::In(values) => among(values),
            Self::NotIn(values) => !among(values),
            Self::Above(bound) => number().is_some_and(|number| number > *bound),
            Self::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, test }) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match test {
                Test::Exists => write!(f, "{key}"),
                Test::Absent => write!(f, "!{key}"),
                Test::Equals(value) => write!(f, "{key}={value}"),
                Test::Differs(value) => write!(f, "{key}!={value}"),
                Test::In(values) => write!(f, "{key} in ({})", values.join(",")),
                Test::NotIn(values) => write!(f, "{key} notin ({})", values.join(",")),
                Test::Above(bound) => write!(f, "{key}>{bound}"),
                Test::Below(bound) => write!(f, "{key}<{bound}"),
            }?;
        }
        Ok(())
    }
}
