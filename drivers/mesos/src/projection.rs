//! Reading a few fields of a stored object, and passing over the rest without parsing it.
//!
//! This reads only the JSON that `stored::encode` writes, which is valid and has no white space.

use memchr::memchr2;
use serde_json::{Map, Value};

/// A definition chooses the paths of its columns. These bound the search for each field, and the recursion.
const MOST_PATHS: usize = 64;
const LONGEST_PATH: usize = 16;

/// Which parts of a value to read.
#[derive(Clone, Debug)]
pub(crate) enum Projection {
    Whole,
    Nothing,
    /// These parts of an object's fields. Each name is in its JSON form, with quotes.
    Fields {
        named: Vec<(String, Projection)>,
        others: Box<Projection>,
    },
}

impl Projection {
    /// The values at these paths. If the paths are very many or very long, it reads more than those.
    pub(crate) fn only<'a>(paths: impl IntoIterator<Item = impl IntoIterator<Item = &'a str>>) -> Self {
        let mut projection = Self::Nothing;
        for (count, path) in paths.into_iter().enumerate() {
            if count == MOST_PATHS {
                return Self::Whole;
            }
            projection.set(&mut path.into_iter().take(LONGEST_PATH), Self::Whole);
        }
        projection
    }

    /// All but the value at this path.
    pub(crate) fn without(path: &[&str]) -> Self {
        let mut projection = Self::Whole;
        projection.set(&mut path.iter().copied(), Self::Nothing);
        projection
    }

    fn set(&mut self, path: &mut dyn Iterator<Item = &str>, part: Self) {
        let Some(name) = path.next() else { return *self = part };
        if !matches!(self, Self::Fields { .. }) {
            *self = Self::Fields { named: Vec::new(), others: Box::new(self.clone()) };
        }
        let Self::Fields { named, others } = self else { return };
        let name = Value::from(name).to_string();
        let index = named.iter().position(|(other, _)| *other == name).unwrap_or_else(|| {
            named.push((name, (**others).clone()));
            named.len() - 1
        });
        named[index].1.set(path, part);
    }

    /// Whether it reads the value at this path. No name in the path may need an escape.
    pub(crate) fn includes(&self, path: &[&str]) -> bool {
        match (self, path) {
            (Self::Fields { .. }, [name, below @ ..]) => {
                self.of_field(format!("\"{name}\"").as_bytes()).includes(below)
            }
            _ => !matches!(self, Self::Nothing),
        }
    }

    fn of_field(&self, quoted_name: &[u8]) -> &Self {
        let Self::Fields { named, others } = self else { return self };
        named.iter().find(|(name, _)| name.as_bytes() == quoted_name).map_or(others, |(_, part)| part)
    }

    /// The chosen parts of a stored object. `None` if it is damaged.
    pub(crate) fn read(&self, mut json: &[u8]) -> Option<Value> {
        self.take(&mut json, false)
    }

    /// Reads the value at the start of `json`. With `must_pass`, it leaves `json` after the end of that value.
    /// Without, it may stop as soon as it has all that it wants.
    fn take(&self, json: &mut &[u8], must_pass: bool) -> Option<Value> {
        let (Self::Fields { named, others }, Some(b'{')) = (self, json.first()) else {
            return serde_json::from_slice(take_value(json)?).ok();
        };
        let may_stop = !must_pass && matches!(**others, Self::Nothing);
        let mut fields = Map::new();
        // Each field follows the opening brace or a comma.
        while *json.split_off_first()? != b'}' {
            if json.first() == Some(&b'}') {
                continue;
            }
            let name = take_value(json)?;
            json.split_off_first()?;
            let part = self.of_field(name);
            if matches!(part, Self::Nothing) {
                take_value(json)?;
                continue;
            }
            let is_last = may_stop && fields.len() + 1 == named.len();
            fields.insert(serde_json::from_slice(name).ok()?, part.take(json, !is_last)?);
            if is_last {
                break;
            }
        }
        Some(fields.into())
    }
}

/// Splits the value at the start of `json` off it.
pub(crate) fn take_value<'a>(json: &mut &'a [u8]) -> Option<&'a [u8]> {
    let mut depth = 0_usize;
    let mut end = 0;
    while let Some(&byte) = json.get(end) {
        match byte {
            b'"' => end = closing_quote(json, end)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth > 0 => depth -= 1,
            b'}' | b']' | b',' | b':' if depth == 0 => break,
            _ => {}
        }
        end += 1;
    }
    json.split_off(..end)
}

fn closing_quote(json: &[u8], opening: usize) -> Option<usize> {
    // Most strings end before a vectorised search would have begun.
    const SHORT: usize = 32;
    let mut place = opening + 1;
    for &byte in json.get(place..)?.iter().take(SHORT) {
        match byte {
            b'"' => return Some(place),
            b'\\' => break,
            _ => place += 1,
        }
    }
    loop {
        place += memchr2(b'"', b'\\', json.get(place..)?)?;
        if json[place] == b'"' {
            return Some(place);
        }
        place += 2;
    }
}

#[cfg(test)]
mod tests {
    use bcs_model::json::ValueExt;
    use serde_json::json;

    use super::*;

    const NAMES: [&str; 5] = ["a", "b", "", "}\",:\\", "é\n"];

    fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
        let name = |random: &mut fastrand::Rng| random.choice(NAMES).unwrap();
        match random.u32(depth.min(4)..7) {
            0..=2 => {
                (0..random.usize(..5)).map(|_| (name(random), random_value(random, depth + 1))).collect()
            }
            3 => (0..random.usize(..3)).map(|_| random_value(random, depth + 1)).collect(),
            4 => name(random).into(),
            _ => random.choice([json!(null), json!(-1.5e30), json!(true), json!(7)]).unwrap(),
        }
    }

    #[test]
    fn a_projection_reads_what_a_whole_parse_reads_and_survives_damage() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let object = json!({"a": random_value(&mut random, 0), "b": random_value(&mut random, 0)});
            let bytes = object.to_string().into_bytes();
            let mut path = || Vec::from_iter((0..random.usize(1..4)).map(|_| random.choice(NAMES).unwrap()));
            let paths = [path(), path(), path()];

            let only = Projection::only(paths.clone());
            let read = only.read(&bytes).unwrap();
            for path in &paths {
                assert_eq!(read.at(path), object.at(path), "{path:?} of {object}");
            }
            let mut rest = object.clone();
            rest.remove_at(&paths[0]);
            assert_eq!(Projection::without(&paths[0]).read(&bytes).unwrap(), rest);
            only.read(&bytes[..random.usize(..bytes.len())]);
        }
    }

    #[test]
    fn fields_that_are_not_asked_for_are_left_out() {
        let projection = Projection::only([["a", "b"]]);
        assert_eq!(
            projection.read(br#"{"0":1,"a":{"a":[2],"b":3,"c":4},"z":5}"#).unwrap(),
            json!({"a": {"b": 3}})
        );
        assert!(projection.includes(&["a", "b", "c"]) && !projection.includes(&["a", "c"]));
    }
}
