//! Mutation fuzzing of the parsers: no input may panic. It is not guided by coverage; an input that a parser
//! accepts becomes a seed for more. `tests/fuzz` runs it for longer, under a limit on memory.

mod mutate;
mod seeds;

use std::fs;
use std::io::{Seek, Write};
use std::time::{Duration, Instant};

use bcs_model::cel::try_condition;
use bcs_model::jsonpath::JsonPath;
use bcs_model::options::{DeleteOptions, ListOptions, WriteOptions};
use bcs_model::ownership::{self, Manager};
use bcs_model::request::ApiRequest;
use bcs_model::resource::Part;
use bcs_model::schema::pattern;
use bcs_model::selector::{FieldSelector, LabelSelector};
use bcs_model::{builtin, codec, patch, protobuf};
use bcs_tests::setting;
use fastrand::Rng;
use serde_json::{Value, json};

use self::mutate::Input;

const FEWEST_INPUTS: usize = 500;
const MOST_SEEDS: usize = 4000;
const LARGEST_SEED: usize = 2000;

/// `parse` says whether it accepted the input.
fn fuzz<I: Input>(name: &str, mut seeds: Vec<I>, parse: impl Fn(&I) -> bool) {
    let mut random = Rng::with_seed(setting("SEED", 1));
    let length = Duration::from_secs(setting("FUZZ_SECONDS", 0));
    // A stack overflow or a failed allocation leaves no time to print the input, so it is saved first.
    let path = format!("{}/fuzz-{name}", env!("CARGO_TARGET_TMPDIR"));
    let mut latest = fs::File::create(&path).unwrap();
    println!("{name}: each input is first written to {path}");

    let started = Instant::now();
    let originals = seeds.len();
    let mut inputs = 0;
    let mut accepted = 0;
    let mut slowest = (Duration::ZERO, Vec::<u8>::new());
    while inputs < FEWEST_INPUTS || started.elapsed() < length {
        let among = if random.bool() { originals } else { seeds.len() };
        let mut input = seeds[random.usize(..among)].clone();
        for _ in 0..1 << random.u8(..3) {
            input.mutate(&seeds[random.usize(..originals)], &mut random);
        }
        let bytes = input.to_bytes();
        latest
            .rewind()
            .and_then(|()| latest.write_all(&bytes))
            .and_then(|()| latest.set_len(bytes.len() as u64))
            .unwrap();

        let began = Instant::now();
        let is_accepted = parse(&input);
        if is_accepted && bytes.len() <= LARGEST_SEED {
            seeds.push(input);
            if seeds.len() > originals + MOST_SEEDS {
                seeds.swap_remove(random.usize(originals..seeds.len()));
            }
        }
        (inputs, accepted) = (inputs + 1, accepted + usize::from(is_accepted));
        slowest = slowest.max((began.elapsed(), bytes));
    }
    fs::write(format!("{path}-slowest"), &slowest.1).unwrap();
    println!(
        "{name}: {inputs} inputs, {accepted} accepted; the slowest took {:?} for {} bytes",
        slowest.0,
        slowest.1.len()
    );
    assert!(accepted > inputs / 50, "too few inputs get past the first checks");
}

fn deployment() -> Value {
    let env = json!([{"name": "A", "value": "a"}, {"name": "B", "value": "b"}, {"name": "C", "value": "c"}]);
    let main = json!({"name": "main", "args": ["a", "b"], "env": env, "ports": [{"containerPort": 80}]});
    let pod = json!({"containers": [main, {"name": "side"}], "volumes": [{"name": "data", "emptyDir": {}}]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "a", "labels": {"a": "x"}, "finalizers": ["a.io/a", "a.io/b", "a.io/c"]},
        "spec": {"replicas": 1, "template": {"spec": pod}},
    })
}

/// Runs `change` on an object of each of three built-in kinds, and says whether any took it.
fn on_built_in_kinds(change: impl Fn(&bcs_model::resource::Resource, Value) -> bool) -> bool {
    let object = |kind: &str, field: &str, value: Value| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, field: value});
    let ports =
        json!({"ports": [{"name": "a", "port": 1}, {"name": "b", "port": 2}, {"name": "c", "port": 3}]});
    let taken = [
        ("apps", "deployments", deployment()),
        ("", "services", object("Service", "spec", ports)),
        ("", "configmaps", object("ConfigMap", "data", json!({"a": "x", "b": "x"}))),
    ]
    .map(|(group, plural, object)| change(&builtin::resource(group, "v1", plural).unwrap(), object));
    taken.contains(&true)
}

#[test]
fn paths_and_queries() {
    fuzz("paths", seeds::urls(), |url| {
        let (path, query) = url.split_once('?').unwrap_or((url.as_str(), ""));
        let Ok(request) = ApiRequest::parse("GET", path, Some(query)) else { return false };
        assert!(
            request
                .segments
                .iter()
                .all(|segment| !["", ".", ".."].contains(&segment.as_str()) && !segment.contains('/'))
        );
        _ = DeleteOptions::parse(None, &request.query);
        _ = WriteOptions::parse(bcs_model::request::Verb::Patch, true, &request.query, url);
        ListOptions::parse(&request.query, url.len().is_multiple_of(2)).is_ok()
    });
}

#[test]
fn label_selectors() {
    let object = deployment();
    fuzz("labels", seeds::parameters("labelSelector"), |text| {
        LabelSelector::parse(text).map(|selector| selector.matches_object(&object)).is_ok()
    });
}

#[test]
fn field_selectors() {
    fuzz("fields", seeds::parameters("fieldSelector"), |text| FieldSelector::parse(text).is_ok());
}

#[test]
fn json_paths() {
    let object = deployment();
    let into_the_object =
        [".spec..env[?(@.name=='A')].value", ".metadata.finalizers[0:2:1]", "..containers[*].args[-1,0]"];
    let seeds =
        [seeds::texts("jsonPath"), into_the_object.repeat(20).into_iter().map(String::from).collect()]
            .concat();
    fuzz("jsonpath", seeds, |text| JsonPath::parse(text).map(|path| path.first(&object)).is_ok());
}

#[test]
fn protobuf_bodies() {
    fuzz("protobuf", seeds::protobuf(), |body| protobuf::decode(body).is_ok());
}

#[test]
fn json_bodies() {
    fuzz("json", seeds::bodies("post").iter().map(Input::to_bytes).collect(), |body: &Vec<u8>| {
        codec::json(body).is_ok()
    });
}

#[test]
fn yaml_bodies() {
    let written = seeds::bodies("apply").iter().map(codec::to_yaml).collect();
    let anchors = vec![
            "a: &a {b: [1, 0x1f, ~, !!str 2]}\nc: {<<: *a}\nd: |-\n  text\n---\n- ? e\n  : >\n    f\n".into();
            50
        ];
    fuzz("yaml", [written, anchors, seeds::texts("raw")].concat(), |text: &String| {
        codec::yaml(text.as_bytes()).is_ok() | codec::yaml_documents(text).is_ok()
    });
}

#[test]
fn json_patches() {
    let into_the_object = json!([
        {"op": "copy", "from": "/metadata", "path": "/spec/template/spec/volumes/-"},
        {"op": "move", "from": "/metadata/finalizers/0", "path": "/metadata/finalizers/2"},
        {"op": "test", "path": "/spec/replicas", "value": 1},
    ]);
    fuzz("json-patch", [seeds::bodies("jsonpatch"), vec![into_the_object; 30]].concat(), |operations| {
        _ = patch::unknown_members(operations).count();
        patch::json(&mut deployment(), operations).is_ok()
    });
}

#[test]
fn merge_patches() {
    fuzz("merge", seeds::bodies("merge"), |changes| {
        let mut object = deployment();
        patch::merge(&mut object, changes);
        object.is_object()
    });
}

#[test]
fn strategic_patches() {
    fuzz("strategic", seeds::bodies("strategic"), |changes| {
        on_built_in_kinds(|resource, mut object| {
            patch::strategic(&resource.schema, &mut object, changes).is_ok()
        })
    });
}

#[test]
fn applied_configurations() {
    let manager = Manager { name: "fuzz", part: Part::Main, now: jiff::Timestamp::UNIX_EPOCH };
    fuzz("apply", [seeds::bodies("apply"), seeds::bodies("strategic")].concat(), |changes| {
        on_built_in_kinds(|resource, live| {
            let mut applied = json!({"apiVersion": live["apiVersion"], "kind": live["kind"]});
            patch::merge(&mut applied, changes);
            ownership::apply(resource, Some(&live), &applied, &manager, true).is_ok()
        })
    });
}

#[test]
fn cel_expressions() {
    // Clause by clause too, since the first false one would hide the others.
    let rules = seeds::texts("rule");
    let clauses = rules.iter().flat_map(|rule| rule.split(" && ")).map(String::from).collect();
    let object = json!({"text": "héllo", "size": 3, "list": [1, 2], "map": {"a": "b"}});
    fuzz("cel", [rules, clauses].concat(), |source: &String| try_condition(source, &object).is_some());
}

#[test]
fn a_pattern_that_would_take_gigabytes_to_parse_is_refused() {
    for (piece, most) in [(r"\pL", 500), ("a", 256 << 10)] {
        assert_eq!(pattern::check(&piece.repeat(most)), Ok(()));
        assert!(pattern::compile(&piece.repeat(most + 1)).unwrap_err().contains("expression too large"));
    }
}

#[test]
fn go_patterns() {
    fuzz("patterns", seeds::texts("pattern"), |source| {
        pattern::compile(source).map(|regex| regex.is_match("Some text, 42 字")).is_ok()
    });
}
