//! Made-up schemas, definitions and objects, played against kube-apiserver and the gateway side by side.
//!
//! `SEEDS=0..20` chooses the seeds, each a round of some hundred requests. A run that fails saves its cases as a case
//! file, from which the one at fault can be cut down and recorded.

mod corpus;
mod definitions;
mod schemas;
mod values;

use std::fs;
use std::io::Write;
use std::ops::Range;

use bcs_model::resource::{self, Part};
use bcs_tests::conformance::{Suite, play_both};
use bcs_tests::{Gateway, Reference};
use fastrand::Rng;
use serde_json::{Map, Value, json};

const OBJECTS_OF_A_KIND: usize = 12;

/// Plays each round on new servers, so that a long run does not pile up definitions. Every code in
/// `verdicts` must occur: a generator whose requests all met one fate would show nothing.
async fn play(name: &str, verdicts: &[u64], generate: impl Fn(&mut Rng) -> Vec<Value>) {
    let seeds = std::env::var("SEEDS").unwrap_or("0..1".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range such as 0..20");
    let seeds: Range<u64> = first.parse().unwrap()..end.parse().unwrap();
    assert!(!seeds.is_empty(), "SEEDS is empty");
    for seed in seeds {
        let files = generate(&mut Rng::with_seed(seed));
        let suite = |(index, file): (usize, &Value)| {
            Suite::from_json(&format!("{name}-{seed}-{index}"), file.clone())
        };
        let suites: Vec<_> = files.iter().enumerate().map(suite).collect::<Result<_, _>>().unwrap();
        let (gateway, reference) = tokio::join!(Gateway::start(), Reference::start(&[]));
        let score = play_both(&reference.api(), &gateway.cluster("local"), &suites).await;
        for (suite, file) in suites.iter().zip(&files).filter(|_| !score.failures.is_empty()) {
            let path = format!("{}/{}.yaml", env!("CARGO_TARGET_TMPDIR"), suite.name);
            fs::write(&path, file.to_string()).unwrap();
            eprintln!("saved {path}");
        }
        let requests: usize = score.codes.values().sum();
        _ = writeln!(
            std::io::stderr(),
            "{name}, seed {seed}: {requests} requests agree, by code {:?}",
            score.codes
        );
        score.assert(&format!("of {name}, seed {seed}"));
        assert!(verdicts.iter().all(|code| score.codes.contains_key(code)), "{:?}", score.codes);
    }
}

fn one_file(count: usize, mut case: impl FnMut() -> Vec<Value>) -> Vec<Value> {
    let cases: Map<_, _> = (0..count).map(|index| (format!("case {index}"), case().into())).collect();
    vec![json!({"cases": cases})]
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn definitions_get_the_same_verdict() {
    let check = |random: &mut Rng| json!({"post": "$customresourcedefinitions?dryRun=All", "body": definitions::doubtful(random)});
    play("definitions", &[201, 400, 422], |random| one_file(50, || (0..10).map(|_| check(random)).collect()))
        .await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn objects_of_random_kinds_get_the_same_answers() {
    play("objects", &[200, 201, 400, 422], |random| one_file(24, || life_of_a_kind(random))).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn real_objects_and_their_mutations_get_the_same_answers() {
    let projects = corpus::projects();
    play("corpus", &[200, 201, 422], |random| projects.iter().map(|project| project.cases(random)).collect())
        .await;
}

/// Objects are written and changed, the schema is revised under them, and they are read and changed again.
fn life_of_a_kind(random: &mut Rng) -> Vec<Value> {
    let has_status = random.bool();
    let version = if has_status { json!({"subresources": {"status": {}}}) } else { json!({}) };
    let define = |schema: &Value| json!({"define": {"kind": "Widget", "schema": schema, "version": version}, "quiet": true});
    let first = accepted(|| schemas::root(random));
    let second = accepted(|| schemas::revised(random, &first));
    let objects: Vec<_> = (0..OBJECTS_OF_A_KIND).map(|_| values::sample(random, &first)).collect();
    let mut steps = vec![define(&first)];
    for (index, object) in objects.iter().enumerate() {
        let mut body = object.clone();
        body["metadata"] = json!({"name": format!("o{index}")});
        steps.push(json!({"post": "$widgets", "body": body}));
        // Where the sample was refused, the later steps still get an object to work on.
        steps.push(json!({"post": "$widgets", "body": {"metadata": body["metadata"]}, "quiet": true}));
        let mut body = values::mutated(random, object, &first);
        body["metadata"] = json!({"name": "trial"});
        let level = random.choice(["Warn", "Warn", "Strict", "Ignore"]).unwrap();
        steps.push(json!({"post": format!("$widgets?dryRun=All&fieldValidation={level}"), "body": body}));
    }
    let mut change_each = |schema: &Value, steps: &mut Vec<Value>| {
        for (index, object) in objects.iter().enumerate() {
            let patch = values::merge_patch(object, &values::mutated(random, object, schema));
            steps.push(json!({"merge": format!("$widgets/o{index}"), "body": patch}));
            if has_status && random.bool() {
                let status = values::sample(random, &schema["properties"]["status"]);
                steps.push(json!({"merge": format!("$widgets/o{index}/status"), "body": {"status": status}}));
            }
        }
    };
    change_each(&first, &mut steps);
    steps.extend([define(&second), json!({"get": "$widgets"})]);
    change_each(&second, &mut steps);
    steps
}

/// Draws until the model accepts a schema. Those that it refuses are judged in the test of definitions.
fn accepted(mut draw: impl FnMut() -> Value) -> Value {
    let strategy = &bcs_model::definition::resource().strategy;
    let write = resource::Write { old: None, part: Part::Main, now: jiff::Timestamp::UNIX_EPOCH };
    loop {
        let schema = draw();
        let mut definition = definitions::holding(&schema);
        strategy.normalise(&mut definition).unwrap();
        if strategy.validate(&definition, &write).is_empty() {
            return schema;
        }
    }
}

fn pick(random: &mut Rng, choices: &Value) -> Value {
    random.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn one_in(random: &mut Rng, times: u32) -> bool {
    random.u32(..times) == 0
}
