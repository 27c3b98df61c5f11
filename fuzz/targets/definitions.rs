//! CRDs, in the current and the older forms, and their schemas. The input is `[definition, object]`. A definition
//! that passes its checks compiles, and is then used on the object.

#![no_main]

use bcs_fuzz::{NOW, cross_json, mutate_json, write};
use bcs_model::codec;
use bcs_model::definition::{self, Definition, legacy};
use bcs_model::ownership::{self, Manager};
use bcs_model::resource::Part;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(input) = codec::json(input) else { return };
    let Ok([mut crd, object]) = serde_json::from_value::<[Value; 2]>(input.value) else { return };
    if legacy::is_definition(&crd) && legacy::upgrade(&mut crd).is_err() {
        return;
    }
    let Some(mut crd) = write(&definition::resource(), None, crd) else { return };
    let compiled = Definition::compile(&crd).unwrap();
    legacy::present(&mut crd);

    for resource in &compiled.versions {
        let created = write(resource, None, object.clone());
        if let Some(created) = &created {
            write(resource, Some(created), object.clone());
        }
        let manager = Manager { name: "applier", part: Part::Main, now: NOW };
        _ = ownership::apply(resource, created.as_ref(), &object, &manager, false);
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate_json(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_crossover!(|first: &[u8], second: &[u8], out: &mut [u8], seed: u32| {
    cross_json(first, second, out, seed)
});
