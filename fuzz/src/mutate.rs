//! Mutations that keep JSON well formed. Few changes to its bytes would get past the JSON reader.

use bcs_model::codec;
use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

/// Changes one place in the JSON in `data[..size]`, and returns the new size.
pub fn mutate_json(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let Ok(mut root) = codec::wrapping_json(&data[..size]) else {
        return fuzzer_mutate(data, size, max_size);
    };
    let other = any_node(&mut root, &mut random).clone();
    match (any_node(&mut root, &mut random), random.u8(..8)) {
        (node, 0) => *node = other,
        (Value::String(text), 2..) => *text = mutate_text(text),
        (Value::Array(items), 2..5) => items.insert(random.usize(..=items.len()), other),
        (Value::Array(items), 5..) if !items.is_empty() => {
            let item = items.remove(random.usize(..items.len()));
            items.extend(std::iter::repeat_n(item, random.usize(..3)));
        }
        (Value::Object(fields), 2..) if !fields.is_empty() => {
            let key = random.choice(fields.keys()).unwrap().clone();
            let value = fields.remove(&key).unwrap();
            if random.bool() {
                fields.insert(mutate_text(&key), value);
            }
        }
        (node, _) => {
            let edges = json!([null, true, "", [], {}, 0, -1, 0.5, 1e308, i32::MAX, i64::MAX, i64::MIN]);
            *node = random.choice(edges.as_array().unwrap()).unwrap().clone();
        }
    }
    put(&root, &mut data[..max_size]).unwrap_or_else(|| fuzzer_mutate(data, size, max_size))
}

/// Writes `first` to `out` with a part of `second` grafted on, and returns the size.
pub fn cross_json(first: &[u8], second: &[u8], out: &mut [u8], seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let Ok(mut root) = codec::wrapping_json(first) else { return 0 };
    let Ok(mut donor) = codec::wrapping_json(second) else { return 0 };
    match (any_node(&mut root, &mut random), any_node(&mut donor, &mut random).take()) {
        (Value::Object(fields), Value::Object(graft)) => fields.extend(graft),
        (Value::Array(items), graft) => items.push(graft),
        (node, graft) => *node = graft,
    }
    put(&root, out).unwrap_or(0)
}

/// Picks a node. Each is equally likely.
fn any_node<'a>(node: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let mut index = random.usize(..count(node));
    if index == 0 {
        return node;
    }
    let children: Vec<&mut Value> = match node {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    for child in children {
        let size = count(child);
        if index <= size {
            return any_node(child, random);
        }
        index -= size;
    }
    unreachable!("the index is below the number of nodes")
}

fn count(node: &Value) -> usize {
    1 + match node {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(fields) => fields.values().map(count).sum(),
        _ => 0,
    }
}

fn mutate_text(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let max_size = text.len() + 32;
    bytes.resize(max_size, 0);
    let size = fuzzer_mutate(&mut bytes, text.len(), max_size);
    String::from_utf8_lossy(&bytes[..size]).into_owned()
}

fn put(value: &Value, out: &mut [u8]) -> Option<usize> {
    let text = value.to_string();
    out.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(text.len())
}
