//! Made-up requests, played against kube-apiserver and the gateway side by side.
//!
//! `SEEDS=0..10` chooses the rounds, and `GENERATORS=rules,corpus` what they play. A generator that finds a
//! disagreement saves its case files, from which the case at fault can be cut down and recorded.

mod built_in_kinds;
mod corpus;
mod custom_writes;
mod definitions;
mod deployment_writes;
mod expressions;
mod objects;
mod rules;
mod schemas;
mod shape;
mod values;

use std::io::{Write, stderr};
use std::ops::Range;
use std::{env, fs};

use bcs_tests::conformance::{Score, Suite, play_both};
use bcs_tests::{Api, Gateway, Reference};
use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::{Value, json};

/// After this many rounds new servers start, so that a long run does not pile up definitions.
const ROUNDS_ON_A_SERVER: usize = 10;

struct Generator {
    name: &'static str,
    /// Codes that must occur in a round. Requests that were all accepted, or all refused, would show little.
    codes: &'static [u64],
    /// Picks, by title, the steps whose messages are not compared.
    hides_messages: fn(&str) -> bool,
    /// One round's case files.
    files: fn(&mut Rng) -> Vec<Value>,
}

static GENERATORS: [Generator; 7] = [
    Generator {
        name: "built_in_kinds",
        codes: &[200, 201, 422],
        hides_messages: |_| true,
        files: |random| vec![built_in_kinds::file(random)],
    },
    Generator {
        name: "definitions",
        codes: &[201, 422],
        hides_messages: |_| true,
        files: |random| vec![cases(random, 20, definitions::case)],
    },
    Generator {
        name: "objects",
        codes: &[200, 201, 422],
        hides_messages: |_| true,
        files: |random| vec![cases(random, 12, objects::case)],
    },
    Generator {
        name: "rules",
        codes: &[201, 422],
        hides_messages: |title| !title.starts_with("post $widgets"),
        files: |random| vec![cases(random, 4, rules::case)],
    },
    Generator {
        name: "corpus",
        codes: &[200, 201, 422],
        hides_messages: |_| true,
        files: |random| vec![corpus::file(random)],
    },
    Generator {
        name: "custom_writes",
        codes: &[200, 201, 409, 422],
        hides_messages: |_| true,
        files: |random| (0..8).map(|_| custom_writes::file(random)).collect(),
    },
    Generator {
        name: "deployment_writes",
        codes: &[200, 201, 409],
        hides_messages: |_| true,
        files: |random| vec![cases(random, 20, deployment_writes::case)],
    },
];

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn requests_get_the_same_answers() {
    let names = env::var("GENERATORS").unwrap_or_default();
    let is_chosen = |generator: &&Generator| names.split(',').any(|name| generator.name.contains(name));
    let chosen: Vec<_> = GENERATORS.iter().filter(is_chosen).collect();
    let mut requests = 0;
    let mut failures = 0;
    for seeds in Vec::from_iter(seeds()).chunks(ROUNDS_ON_A_SERVER) {
        let (gateway, reference) = tokio::join!(Gateway::start(), Reference::start(&[]));
        let reference = reference.api();
        let ours = gateway.cluster("local");
        for &seed in seeds {
            let plays = chosen.iter().map(|generator| generator.play(seed, &reference, &ours));
            for score in join_all(plays).await {
                requests += score.codes.values().sum::<usize>();
                failures += score.failures.len();
            }
        }
    }
    _ = writeln!(stderr(), "{requests} generated requests agree, {failures} cases fail");
    assert!(requests > 0 && failures == 0);
}

fn seeds() -> Range<u64> {
    let seeds = env::var("SEEDS").unwrap_or("0..1".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range such as 0..10");
    first.parse().unwrap()..end.parse().unwrap()
}

impl Generator {
    async fn play(&self, seed: u64, reference: &Api, ours: &Api) -> Score {
        let name = self.name;
        let files = (self.files)(&mut Rng::with_seed(seed));
        let suite = |(index, file): (usize, &Value)| {
            let mut suite = Suite::from_json(&format!("{name}_{seed}_{index}"), file.clone()).unwrap();
            suite.hide_messages(self.hides_messages);
            suite
        };
        let suites: Vec<_> = files.iter().enumerate().map(suite).collect();
        let mut score = play_both(reference, ours, &suites).await;
        let missing = self.codes.iter().filter(|code| !score.codes.contains_key(code));
        score.failures.extend(missing.map(|code| format!("{name}: no answer had the code {code}")));

        let mut report = format!("seed {seed}, {name}: {score}; answers by code {:?}\n", score.codes);
        report.extend(score.failures.iter().map(|failure| format!("{failure}\n")));
        for (suite, file) in suites.iter().zip(&files) {
            if score.failures.iter().any(|failure| failure.starts_with(&format!("{}:", suite.name))) {
                let path = format!("{}/{}.yaml", env!("CARGO_TARGET_TMPDIR"), suite.name);
                fs::write(&path, file.to_string()).unwrap();
                report += &format!("saved {path}\n");
            }
        }
        _ = stderr().write_all(report.as_bytes());
        score
    }
}

/// A case file with `count` cases.
fn cases(random: &mut Rng, count: usize, case: impl Fn(&mut Rng) -> Vec<Value>) -> Value {
    json!({"cases": (0..count).map(|index| (format!("case {index}"), case(random))).collect::<Value>()})
}

fn pick(random: &mut Rng, choices: &Value) -> Value {
    random.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn one_in(random: &mut Rng, times: u32) -> bool {
    random.u32(..times) == 0
}
