//! The three patch formats, server-side apply and `managedFields`. The input is `[object, patch]`, and the patch is
//! tried in every format.

#![no_main]

use bcs_fuzz::{NOW, cross_json, mutate_json, write};
use bcs_model::ownership::{self, Manager};
use bcs_model::resource::{Part, Resource};
use bcs_model::{builtin, codec, patch};
use serde_json::{Value, json};

const CREATOR: Manager = Manager { name: "creator", part: Part::Main, now: NOW };
const PATCHER: Manager = Manager { name: "patcher", ..CREATOR };

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(input) = codec::json(input) else { return };
    let Ok([mut live, changes]) = serde_json::from_value::<[Value; 2]>(input.value) else { return };
    _ = patch::unknown_members(&changes).count();
    _ = patch::json(&mut live.clone(), &changes);
    merge_until_stable(live.clone(), &changes);

    // The other formats need a schema, so the object becomes a stored one of its built-in kind.
    let Some(info) = builtin::infos().iter().find(|info| live["kind"] == info.names.kind) else { return };
    let resource = builtin::resource(&info.group, &info.version, &info.names.plural).unwrap();
    live["apiVersion"] = info.api_version().into();
    if resource.strategy.normalise(&mut live).is_err() {
        return;
    }
    ownership::record_update(&resource, None, &mut live, &CREATOR);
    let live = write(&resource, None, live.clone()).unwrap_or(live);

    let mut patched = live.clone();
    if patch::strategic(&resource.schema, &mut patched, &changes).is_ok()
        && resource.strategy.normalise(&mut patched).is_ok()
    {
        ownership::record_update(&resource, Some(&live), &mut patched, &PATCHER);
        assert_eq!(ownership::keep_readable(&json!({}), &mut patched), None);
    }
    apply_twice(&resource, &live, &changes);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate_json(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_crossover!(|first: &[u8], second: &[u8], out: &mut [u8], seed: u32| {
    cross_json(first, second, out, seed)
});

/// Repeating a merge patch changes nothing, once Kubernetes has dropped the null fields inside lists.
fn merge_until_stable(mut object: Value, changes: &Value) {
    patch::merge(&mut object, changes);
    patch::merge(&mut object, changes);
    let twice = object.clone();
    patch::merge(&mut object, changes);
    assert_eq!(object, twice);
}

/// What a manager has taken by force, it can apply again without a conflict.
fn apply_twice(resource: &Resource, live: &Value, changes: &Value) {
    let mut applied = json!({"apiVersion": live["apiVersion"], "kind": live["kind"]});
    patch::merge(&mut applied, changes);
    _ = ownership::apply(resource, Some(live), &applied, &PATCHER, false);
    let Ok(once) = ownership::apply(resource, Some(live), &applied, &PATCHER, true) else { return };
    if let Err(refusal) = ownership::apply(resource, Some(&once), &applied, &PATCHER, false) {
        assert_ne!(refusal.code, 409, "{}", refusal.message);
    }
}
