//! Where in a JSON document its keys are. A `Value` has lost that, since it sorts them.

use std::collections::HashMap;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::field::Path;

/// For each of these paths, the numbers of the keys that have it, counted from the start of the document.
/// The document must already have been read once, which has bounded its depth.
pub fn key_positions<'p>(json: &[u8], paths: impl Iterator<Item = &'p str>) -> HashMap<String, Vec<usize>> {
    let mut found =
        Found { keys_seen: 0, positions: paths.map(|path| (path.to_owned(), Vec::new())).collect() };
    // Whatever stops the walk leaves the later keys without a position.
    let _ = Walk { path: &Path::Root, found: &mut found }
        .deserialize(&mut serde_json::Deserializer::from_slice(json));
    found.positions
}

struct Found {
    keys_seen: usize,
    positions: HashMap<String, Vec<usize>>,
}

struct Walk<'a> {
    path: &'a Path<'a>,
    found: &'a mut Found,
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! skip {
    ($($method:ident($($ty:ty)?)),+) => {
        $(fn $method<E>(self $(, _: $ty)?) -> Result<(), E> {
            Ok(())
        })+
    };
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    skip!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut index = 0;
        while items.next_element_seed(Walk { path: &self.path.index(index), found: self.found })?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            let path = self.path.field(&key);
            self.found.keys_seen += 1;
            let spelt = path.to_string();
            if let Some(positions) = self.found.positions.get_mut(&spelt) {
                positions.push(self.found.keys_seen);
            }
            // Spelling out every path of a deep document would take far longer than reading it.
            if self.found.positions.keys().any(|wanted| wanted.starts_with(&spelt)) {
                entries.next_value_seed(Walk { path: &path, found: self.found })?;
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
