//! Seeded random sequences of apply, update and patch by several managers, played on both servers.
//!
//! `SEEDS=0..200` chooses the seeds. A seed's case file is kept in `target/tmp` to read beside a failure.

mod builtin;
mod custom;
mod shape;

use std::path::Path;

use bcs_tests::conformance::{Score, Suite, play_both};
use bcs_tests::{Gateway, Reference};
use fastrand::Rng;
use serde_json::{Value, json};

const CASES_PER_SEED: usize = 6;
const STEPS_PER_CASE: usize = 14;
const SEEDS_AT_ONCE: usize = 8;

/// Whether a write that changes only a manager's time is a no-op depends on the second in which the other
/// managers wrote, so versions are left to the recorded cases.
fn step(verb: &str, path: String, body: Value) -> Value {
    json!({verb: path, "body": body, "omit": ["/metadata/resourceVersion"]})
}

async fn play(name: &str, generate: fn(&mut Rng) -> Value) {
    let seeds = std::env::var("SEEDS").unwrap_or("0..8".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range such as 0..200");
    let seeds: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap()).collect();
    assert!(!seeds.is_empty(), "SEEDS is empty");

    let (gateway, reference) = tokio::join!(Gateway::start(), Reference::shared());
    let mut total = Score::default();
    for seeds in seeds.chunks(SEEDS_AT_ONCE) {
        let suites = seeds.iter().map(|seed| {
            let (name, file) = (format!("{name}-{seed}"), generate(&mut Rng::with_seed(*seed)));
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.json"));
            std::fs::write(kept, file.to_string()).unwrap();
            Suite::from_json(&name, file).unwrap()
        });
        let score = play_both(&reference.api(), &gateway.cluster("local"), &suites.collect::<Vec<_>>()).await;
        total.agreed += score.agreed;
        total.failures.extend(score.failures);
    }
    total.assert(&format!("of {name}, each case at least {STEPS_PER_CASE} requests"));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn to_random_custom_kinds() {
    play("custom-writes", custom::file).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn to_deployments() {
    play("deployment-writes", builtin::file).await;
}
