//! What several targets share.

mod mutate;

use bcs_model::resource::{Part, Resource, Write};
use jiff::Timestamp;
use serde_json::Value;

pub use self::mutate::{cross_json, mutate_json};

/// The time of every write, which is fixed so that a finding repeats.
pub const NOW: Timestamp = Timestamp::constant(1_700_000_000, 0);

/// Takes an object through the steps of a create or an update, and returns it if its kind accepts it.
pub fn write(resource: &Resource, old: Option<&Value>, mut object: Value) -> Option<Value> {
    // The pipeline settles the root and its metadata before the kind sees the object.
    let metadata = object.as_object_mut()?.entry("metadata").or_insert(Value::Null);
    bcs_model::meta::coerce(metadata, &bcs_model::field::Path::Root).ok()?;

    let strategy = &resource.strategy;
    let write = Write { old, part: Part::Main, now: NOW };
    strategy.normalise(&mut object).ok()?;
    strategy.prepare(&mut object, &write);
    let mut ratcheted = Vec::new();
    let is_valid = strategy.validate_ratcheting(&object, &write, &mut ratcheted).is_empty();
    assert!(!strategy.passes_quick_check(&object, &write) || is_valid && ratcheted.is_empty());
    if !is_valid {
        return None;
    }
    strategy.complete(&mut object);
    strategy.warnings(&object, &write);
    assert_eq!(strategy.cells(&object, NOW).len(), strategy.columns().len());
    Some(object)
}
