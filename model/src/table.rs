//! The columns and cells that `kubectl get` prints for a custom kind.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::go;
use crate::json::ValueExt;
use crate::jsonpath::JsonPath;
use crate::resource::Column;

/// The name column, followed by a version's `additionalPrinterColumns`.
#[derive(Debug)]
pub struct PrinterColumns {
    columns: Vec<Column>,
    /// The path of each column after the name.
    paths: Vec<JsonPath>,
}

impl PrinterColumns {
    /// A version that declares no columns gets `Age`. Kubernetes accepts a definition whose path does
    /// not parse, and then prints only the columns before that one.
    pub fn compile(additional_printer_columns: &[Value]) -> Self {
        let age = [json!({
            "name": "Age",
            "type": "date",
            "description": "How long ago the object was created.",
            "jsonPath": ".metadata.creationTimestamp",
        })];
        let declared = if additional_printer_columns.is_empty() { &age } else { additional_printer_columns };
        let mut columns = vec![Column {
            name: "Name".into(),
            ty: "string".into(),
            format: "name".into(),
            description: "The object's name, unique among its kind in its namespace.".into(),
            priority: 0,
        }];
        let mut paths = Vec::new();
        for column in declared {
            let source = column.str_at(&["jsonPath"]);
            let Ok(path) = JsonPath::parse(source) else { break };
            paths.push(path);
            columns.push(Column {
                name: column.str_at(&["name"]).into(),
                ty: column.str_at(&["type"]).into(),
                format: column.str_at(&["format"]).into(),
                description: match column.str_at(&["description"]) {
                    "" => format!("The value at {source}"),
                    description => description.into(),
                },
                priority: column["priority"].as_i64().and_then(|n| n.try_into().ok()).unwrap_or(0),
            });
        }
        Self { columns, paths }
    }

    /// Every column, the name included.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The fields that the cells are made from, each as the keys that lead to it.
    pub fn sources(&self) -> Vec<Vec<&str>> {
        self.paths.iter().map(JsonPath::leading_names).chain([vec!["metadata", "name"]]).collect()
    }

    /// Whether a cell may take long to find.
    pub fn is_costly(&self) -> bool {
        self.paths.iter().any(JsonPath::is_costly)
    }

    /// One value for each column: null where the object has nothing of the column's type.
    pub fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let declared = self.columns.iter().skip(1).zip(&self.paths).map(|(column, path)| {
            path.first(object).and_then(|value| cell(&column.ty, value, now)).unwrap_or(Value::Null)
        });
        std::iter::once(object.name().into()).chain(declared).collect()
    }
}

/// What a column of type `ty` shows for a value, if the value suits that type.
fn cell(ty: &str, value: &Value, now: Timestamp) -> Option<Value> {
    match (ty, value) {
        ("string", Value::String(_)) | ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => {
            Some(value.clone())
        }
        ("string", Value::Null) => Some("<no value>".into()),
        ("string", Value::Number(number)) if number.is_f64() => {
            Some(go::format_float(number.as_f64()?).into())
        }
        ("string", other) => Some(go::escape_html(other.to_string()).into()),
        ("integer", Value::Number(number)) => {
            number.as_i64().or_else(|| number.as_f64().map(|float| float as i64)).map(Value::from)
        }
        ("date", Value::String(text)) => Some(match (text.as_str(), go::parse_time(text)) {
            ("" | "null" | "0001-01-01T00:00:00Z", _) => "<unknown>".into(),
            (_, Some(since)) => age(since, now).into(),
            (_, None) => "<invalid>".into(),
        }),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Unit {
    seconds: i64,
    suffix: char,
}

const SECOND: Unit = Unit { seconds: 1, suffix: 's' };
const MINUTE: Unit = Unit { seconds: 60, suffix: 'm' };
const HOUR: Unit = Unit { seconds: 60 * MINUTE.seconds, suffix: 'h' };
const DAY: Unit = Unit { seconds: 24 * HOUR.seconds, suffix: 'd' };
const YEAR: Unit = Unit { seconds: 365 * DAY.seconds, suffix: 'y' };

/// Below each limit, an age is told in the first unit with a remainder in the second.
const PRECISIONS: [(i64, Unit, Option<Unit>); 8] = [
    (2 * MINUTE.seconds, SECOND, None),
    (10 * MINUTE.seconds, MINUTE, Some(SECOND)),
    (3 * HOUR.seconds, MINUTE, None),
    (8 * HOUR.seconds, HOUR, Some(MINUTE)),
    (2 * DAY.seconds, HOUR, None),
    (8 * DAY.seconds, DAY, Some(HOUR)),
    (2 * YEAR.seconds, DAY, None),
    (8 * YEAR.seconds, YEAR, Some(DAY)),
];

/// Elapsed time to two or three figures, such as `5m12s` or `41d`. Clocks may disagree by a second.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    duration(now.duration_since(since).as_secs())
}

/// A number of seconds, in the form of an age.
pub(crate) fn duration(seconds: i64) -> String {
    let seconds = match seconds {
        ..-1 => return "<invalid>".into(),
        seconds => seconds.max(0),
    };
    let precision = PRECISIONS.into_iter().find(|(limit, ..)| seconds < *limit);
    let (unit, finer) = precision.map_or((YEAR, None), |(_, unit, finer)| (unit, finer));
    let whole = seconds / unit.seconds;
    if let Some(finer) = finer {
        let rest = seconds % unit.seconds / finer.seconds;
        if rest > 0 {
            return format!("{whole}{}{rest}{}", unit.suffix, finer.suffix);
        }
    }
    format!("{whole}{}", unit.suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn age_of(seconds: i64) -> String {
        age(Timestamp::UNIX_EPOCH, Timestamp::from_second(seconds).unwrap())
    }

    #[test]
    fn ages_lose_precision_as_they_grow() {
        let ages = [
            -2,
            -1,
            119,
            120,
            121,
            601,
            3 * HOUR.seconds + 60,
            47 * HOUR.seconds,
            49 * HOUR.seconds,
            731 * DAY.seconds,
            9 * YEAR.seconds,
        ];
        let expected = ["<invalid>", "0s", "119s", "2m", "2m1s", "10m", "3h1m", "47h", "2d1h", "2y1d", "9y"];
        assert_eq!(ages.map(age_of), expected);
    }

    #[test]
    fn an_age_is_at_most_an_eighth_short() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let bits = random.u32(1..33);
            let seconds = random.i64(0..1 << bits);
            let text = age_of(seconds);
            let read_back: i64 = text
                .split_inclusive(char::is_alphabetic)
                .map(|part| {
                    let unit = [SECOND, MINUTE, HOUR, DAY, YEAR]
                        .into_iter()
                        .find(|unit| part.ends_with(unit.suffix));
                    part[..part.len() - 1].parse::<i64>().unwrap() * unit.unwrap().seconds
                })
                .sum();
            assert!((seconds - seconds / 8..=seconds).contains(&read_back), "{seconds} s shown as {text}");
        }
    }

    #[test]
    fn a_cell_takes_its_columns_type_or_is_empty() {
        let column = |ty, path| json!({"name": "C", "type": ty, "jsonPath": path});
        let columns = PrinterColumns::compile(&[
            column("string", ".list"),
            column("integer", ".ratio"),
            column("boolean", ".ratio"),
            column("date", ".at"),
            column("string", ".list["),
            column("string", ".at"),
        ]);
        let object =
            json!({"metadata": {"name": "a"}, "list": [1], "ratio": 2.9, "at": "1970-01-01T00:00:00Z"});
        let cells = columns.cells(&object, Timestamp::from_second(5).unwrap());
        assert_eq!(Value::from(cells), json!(["a", "[1]", 2, null, "5s"]));
        assert_eq!(columns.columns().len(), 5);
    }
}
