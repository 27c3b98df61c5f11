//! Writes a long YAML key as `? key`, so that it can be read back.
//!
//! YAML needs that form for a key of more than 1024 characters, and the writer uses it for those. Our parser counts
//! bytes, so it needs the form for shorter keys too if they are not ASCII.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use serde_saphyr::{Commented, DoubleQuoted};

/// A key of this many bytes stays within 1024 with its quotes, even if each byte becomes an escape of six.
const SHORT_KEY_BYTES: usize = 170;

/// A value to give to the YAML writer.
pub(super) struct WithExplicitKeys<'a>(pub(super) &'a Value);

impl Serialize for WithExplicitKeys<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            Value::Object(fields) => {
                let mut map = serializer.serialize_map(Some(fields.len()))?;
                for (key, value) in fields {
                    if key.len() <= SHORT_KEY_BYTES || key.is_ascii() {
                        map.serialize_key(key)?;
                    } else {
                        // The writer has no option for `?`, but uses it for a key with a comment, even an empty one.
                        map.serialize_key(&Commented(DoubleQuoted(key), String::new()))?;
                    }
                    map.serialize_value(&Self(value))?;
                }
                map.end()
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
