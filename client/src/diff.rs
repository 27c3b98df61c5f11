//! How objects differ, for the command line and the console.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bcs_model::codec;
use bcs_model::json::ValueExt;
use bcs_model::object::assigned::content;
use bcs_model::object::{Identity, STATUS, completion};
use serde_json::{Map, Value};
use similar::TextDiff;

use crate::text::printable;

/// The parts of a Secret that are hidden. Annotations count, since kubectl keeps a copy of the data in one.
pub const SECRET_VALUES: [&[&str]; 3] = [&["data"], &["stringData"], &["metadata", "annotations"]];

/// After this long, a diff is finished with larger hunks than it needs.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// Each different content that an object has in some cluster. Clusters that agree take no more memory than one.
#[derive(Default)]
pub struct Variants {
    /// The variants of each object.
    pub by_object: BTreeMap<Identity, Vec<Variant>>,
}

/// One content of an object.
pub struct Variant {
    /// What is compared of the object, or a digest of that.
    pub content: Value,
    /// The indexes of the clusters that have it.
    pub clusters: BTreeSet<usize>,
}

impl Variants {
    /// Takes in the contents that the objects have in the cluster with this index.
    pub fn add(&mut self, cluster: usize, contents: impl IntoIterator<Item = (Identity, Value)>) {
        for (identity, content) in contents {
            let variants = self.by_object.entry(identity).or_default();
            match variants.iter_mut().find(|variant| variant.content == content) {
                Some(variant) => _ = variant.clusters.insert(cluster),
                None => variants.push(Variant { content, clusters: BTreeSet::from([cluster]) }),
            }
        }
    }
}

/// The hunks of a unified diff between two objects' YAML, as lines that are safe to print.
pub fn hunks(old: Option<&Value>, new: Option<&Value>) -> String {
    let [old, new] = [old, new].map(|object| object.map(codec::to_yaml).unwrap_or_default());
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&old, &new);
    let hunks = diff.unified_diff().to_string();
    hunks.lines().map(|line| printable(line) + "\n").collect()
}

/// What is compared of one object in several clusters. It lacks what a copy of any of them would lack.
pub fn contents<const N: usize>(objects: [Option<&Value>; N], ignores_status: bool) -> [Option<Value>; N] {
    let mut ignored = Vec::from_iter(
        objects.iter().flatten().flat_map(|object| completion::fields_never_copied(object)).copied(),
    );
    if ignores_status {
        ignored.push(STATUS);
    }
    objects.map(|object| object.map(|object| content(object, &ignored)))
}

/// Like [`contents`], for an object that is taken alone. A status subresource describes one cluster only.
pub fn compared(object: &Value, ignores_status: bool) -> Value {
    let [content] = contents([Some(object)], ignores_status);
    content.unwrap_or_default()
}

/// Replaces a Secret's values by words that tell only whether they change.
pub fn hide_values(mut old: Option<&mut Value>, new: &mut Value) {
    for path in SECRET_VALUES {
        let mut none = Map::new();
        let old_values = old.as_mut().and_then(|old| old.at_mut(path)?.as_object_mut()).unwrap_or(&mut none);
        for (key, value) in new.at_mut(path).and_then(Value::as_object_mut).into_iter().flatten() {
            *value = if old_values.get(key).is_some_and(|old| old != value) {
                "(hidden, changed)"
            } else {
                "(hidden)"
            }
            .into();
        }
        old_values.values_mut().for_each(|value| *value = "(hidden)".into());
    }
}
