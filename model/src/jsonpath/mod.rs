//! kubectl's dialect of JSONPath, as printer columns use it.
//!
//! It differs from RFC 9535: a name runs up to the next delimiter, so `.labels.my-app` needs no
//! quoting; a backslash escapes a dot; and a step that does not fit its input makes the whole search fail.

mod parse;
#[cfg(test)]
mod tests;

use serde_json::Value;

/// How many values one search may visit. A user writes the path, and unions and descents multiply the work.
const MAX_VISITS: usize = 1_000_000;

/// A parsed path such as `.status.conditions[?(@.type=="Ready")].status`.
#[derive(Clone, Debug)]
pub struct JsonPath {
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
enum Step {
    Field(String),
    /// `.*`
    Children,
    /// `..`: a value and everything below it.
    Descend,
    Index(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        stride: Option<i64>,
    },
    Union(Vec<JsonPath>),
    /// `[?(@.path)]`
    Has(JsonPath),
    /// `[?(left operator right)]`
    Where {
        left: Operand,
        /// Kubernetes parses any run of operator characters. An unknown one is `None`, and fails the search.
        operator: Option<Operator>,
        right: Operand,
    },
    /// Well-formed to Kubernetes, but of no use in a column: it finds nothing.
    Nothing,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Debug)]
enum Operand {
    Path(JsonPath),
    Literal(Value),
}

impl JsonPath {
    /// Parses a path without the braces that kubectl puts around it.
    pub fn parse(text: &str) -> Result<Self, String> {
        parse::path(text)
    }

    /// The plain names that the path begins with. It reads nothing outside the value that they lead to.
    pub fn leading_names(&self) -> Vec<&str> {
        let names = self.steps.iter().map_while(|step| match step {
            Step::Field(name) => Some(name.as_str()),
            _ => None,
        });
        names.collect()
    }

    /// Whether a search may visit a value many times.
    pub fn is_costly(&self) -> bool {
        let searches = |operand: &Operand| matches!(operand, Operand::Path(path) if path.is_costly());
        self.steps.iter().any(|step| match step {
            Step::Descend | Step::Union(_) => true,
            Step::Has(path) => path.is_costly(),
            Step::Where { left, right, .. } => searches(left) || searches(right),
            _ => false,
        })
    }

    /// The first value that the path selects.
    pub fn first<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        // Most paths are plain names, which need no lists of candidates.
        let mut value = root;
        let mut steps = self.steps.as_slice();
        while let [Step::Field(name), rest @ ..] = steps {
            value = value.get(name)?;
            steps = rest;
        }
        if steps.is_empty() {
            return Some(value);
        }
        Search { visits_left: MAX_VISITS }.all(steps, value)?.first().copied()
    }
}

/// One evaluation. Its methods return `None` when the whole search has failed.
struct Search {
    visits_left: usize,
}

impl Search {
    fn all<'a>(&mut self, steps: &[Step], root: &'a Value) -> Option<Vec<&'a Value>> {
        let mut values = vec![root];
        for step in steps {
            let mut found = Vec::new();
            for value in values {
                let before = found.len();
                self.select(step, value, &mut found)?;
                self.visits_left = self.visits_left.checked_sub(1 + found.len() - before)?;
            }
            values = found;
        }
        Some(values)
    }

    /// Adds to `found` what one step selects in `value`.
    fn select<'a>(&mut self, step: &Step, value: &'a Value, found: &mut Vec<&'a Value>) -> Option<()> {
        match step {
            Step::Field(name) => {
                if let Some(field) = value.get(name) {
                    found.push(field);
                }
            }
            Step::Children => found.extend(children(value)),
            Step::Descend => descend(value, found),
            Step::Index(_) | Step::Slice { .. } if value.is_null() => {}
            Step::Index(index) => {
                let items = value.as_array()?;
                found.push(items.get(position(*index, items.len())?)?);
            }
            Step::Slice { start, end, stride } => {
                let items = value.as_array()?;
                let start = start.map_or(Some(0), |start| position(start, items.len()))?;
                let end = end.map_or(Some(items.len()), |end| position(end, items.len()))?;
                let stride = usize::try_from(stride.unwrap_or(1)).ok().filter(|stride| *stride > 0)?;
                found.extend(items.get(start..end)?.iter().step_by(stride));
            }
            Step::Union(paths) => {
                for path in paths {
                    found.extend(self.all(&path.steps, value)?);
                }
            }
            Step::Has(path) => {
                for item in value.as_array()? {
                    if !self.all(&path.steps, item)?.is_empty() {
                        found.push(item);
                    }
                }
            }
            Step::Where { left, operator, right } => {
                for item in value.as_array()? {
                    match (self.operand(left, item)?.as_slice(), self.operand(right, item)?.as_slice()) {
                        ([], _) | (_, []) => {}
                        ([left], [right]) => {
                            if holds(left, (*operator)?, right)? {
                                found.push(item);
                            }
                        }
                        _ => return None,
                    }
                }
            }
            Step::Nothing => return None,
        }
        Some(())
    }

    fn operand<'a>(&mut self, operand: &'a Operand, item: &'a Value) -> Option<Vec<&'a Value>> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        match operand {
            Operand::Path(path) => self.all(&path.steps, item),
            Operand::Literal(value) => Some(vec![value]),
        }
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|object| object.values());
    fields.chain(value.as_array().into_iter().flatten())
}

/// Adds `value` and every value below it, if they have children of their own.
fn descend<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
    if children(value).next().is_some() {
        found.push(value);
        for child in children(value) {
            descend(child, found);
        }
    }
}

/// A negative index counts from the end.
fn position(index: i64, length: usize) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 { length.checked_sub(distance) } else { Some(distance) }
}

/// Whether a comparison holds, or `None` if the values cannot be compared. As in Go, an integer and a float cannot.
fn holds(left: &Value, operator: Operator, right: &Value) -> Option<bool> {
    let order = match (left, right) {
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Value::Bool(left), Value::Bool(right))
            if matches!(operator, Operator::Equal | Operator::NotEqual) =>
        {
            left.cmp(right)
        }
        (Value::Number(left), Value::Number(right)) => match (left.as_i64(), right.as_i64()) {
            (Some(left), Some(right)) => left.cmp(&right),
            (None, None) => left.as_f64().partial_cmp(&right.as_f64())?,
            _ => return None,
        },
        _ => return None,
    };
    Some(match operator {
        Operator::Equal => order.is_eq(),
        Operator::NotEqual => order.is_ne(),
        Operator::Less => order.is_lt(),
        Operator::LessOrEqual => order.is_le(),
        Operator::Greater => order.is_gt(),
        Operator::GreaterOrEqual => order.is_ge(),
    })
}
