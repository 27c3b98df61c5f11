//! The columns and cells that `kubectl get` prints for a custom kind.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::builtin::coerce::parse_time;
use crate::cel;
use crate::json::ValueExt;
use crate::jsonpath::JsonPath;
use crate::resource::Column;

/// The name column, followed by a version's `additionalPrinterColumns`.
#[derive(Debug)]
pub struct PrinterColumns {
    columns: Vec<Column>,
    /// One for each column after the name.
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

    /// One value for each column: null where the object has nothing of the column's type.
    pub fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let declared = self.columns.iter().skip(1).zip(&self.paths).map(|(column, path)| {
            path.first(object).and_then(|value| cell(&column.ty, value, now)).unwrap_or(Value::Null)
        });
        std::iter::once(object.name().into()).chain(declared).collect()
    }
}

fn cell(ty: &str, value: &Value, now: Timestamp) -> Option<Value> {
    match (ty, value) {
        ("string", Value::String(_)) | ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => {
            Some(value.clone())
        }
        ("string", Value::Null) => Some("<no value>".into()),
        ("string", Value::Number(number)) if number.is_f64() => Some(cel::shortest(number.as_f64()?).into()),
        ("string", other) => Some(as_go_writes_it(other).into()),
        ("integer", Value::Number(number)) => {
            number.as_i64().or_else(|| number.as_f64().map(|float| float as i64)).map(Value::from)
        }
        ("date", Value::String(text)) => Some(match (text.as_str(), parse_time(text)) {
            ("" | "null" | "0001-01-01T00:00:00Z", _) => "<unknown>".into(),
            (_, Some(since)) => age(since, now).into(),
            (_, None) => "<invalid>".into(),
        }),
        _ => None,
    }
}

/// JSON with the escapes that make it safe in a web page.
fn as_go_writes_it(value: &Value) -> String {
    let escape =
        |text: String, special: char| text.replace(special, &format!("\\u{:04x}", u32::from(special)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(value.to_string(), escape)
}

/// A unit's length in seconds, and its suffix.
type Unit = (i64, char);

const SECOND: Unit = (1, 's');
const MINUTE: Unit = (60, 'm');
const HOUR: Unit = (60 * MINUTE.0, 'h');
const DAY: Unit = (24 * HOUR.0, 'd');
const YEAR: Unit = (365 * DAY.0, 'y');

/// Below each limit, an age is told in the first unit with a remainder in the second.
const PRECISIONS: [(i64, Unit, Option<Unit>); 8] = [
    (2 * MINUTE.0, SECOND, None),
    (10 * MINUTE.0, MINUTE, Some(SECOND)),
    (3 * HOUR.0, MINUTE, None),
    (8 * HOUR.0, HOUR, Some(MINUTE)),
    (2 * DAY.0, HOUR, None),
    (8 * DAY.0, DAY, Some(HOUR)),
    (2 * YEAR.0, DAY, None),
    (8 * YEAR.0, YEAR, Some(DAY)),
];

/// Elapsed time to two or three figures, such as `5m12s` or `41d`. Clocks may disagree by a second.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    let seconds = match now.duration_since(since).as_secs() {
        ..-1 => return "<invalid>".into(),
        seconds => seconds.max(0),
    };
    let precision = PRECISIONS.into_iter().find(|(limit, ..)| seconds < *limit);
    let ((length, suffix), finer) = precision.map_or((YEAR, None), |(_, unit, finer)| (unit, finer));
    match finer.map(|(finer, suffix)| (seconds % length / finer, suffix)) {
        Some((rest @ 1.., finer_suffix)) => format!("{}{suffix}{rest}{finer_suffix}", seconds / length),
        _ => format!("{}{suffix}", seconds / length),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn age_of(seconds: i64) -> String {
        age(Timestamp::UNIX_EPOCH, Timestamp::from_second(seconds).unwrap())
    }

    #[test]
    fn ages_lose_precision_as_they_grow() {
        let ages =
            [-2, -1, 119, 120, 121, 601, 3 * HOUR.0 + 60, 47 * HOUR.0, 49 * HOUR.0, 731 * DAY.0, 9 * YEAR.0];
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
                    let unit =
                        [SECOND, MINUTE, HOUR, DAY, YEAR].into_iter().find(|unit| part.ends_with(unit.1));
                    part[..part.len() - 1].parse::<i64>().unwrap() * unit.unwrap().0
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
