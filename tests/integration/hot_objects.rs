//! Many writers of one object commit together, and each still gets a version of its own.

use std::collections::BTreeMap;

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::observability::metric;
use crate::widgets::{WIDGETS, at, widget, with_widgets};

const WRITERS: usize = 24;
const ROUNDS: usize = 5;

fn revision(object: &Value) -> u64 {
    object.str_at(&["metadata", "resourceVersion"]).parse().unwrap()
}

/// Each writer counts in a label of its own, and makes an invalid patch before each valid one.
async fn no_patch_is_lost_or_merged_with_another(replicas: &[Api]) {
    let created = replicas[0].post(WIDGETS, &widget("hot", 1)).await.ok();
    let mut watch = replicas[0].watch(&format!("{WIDGETS}?resourceVersion={}", revision(&created))).await;
    let write = async |writer: usize| {
        let api = &replicas[writer % replicas.len()];
        let mut answers = Vec::new();
        for round in 0..ROUNDS {
            api.merge(&at("hot"), &json!({"spec": {"size": "large"}})).await.expect(422);
            let labels = json!({format!("w{writer}"): round.to_string()});
            answers.push(api.merge(&at("hot"), &json!({"metadata": {"labels": labels}})).await.ok());
        }
        answers
    };
    let answers = join_all((0..WRITERS).map(write)).await.concat();
    let in_order = BTreeMap::from_iter(answers.iter().map(|answer| (revision(answer), answer)));
    assert_eq!(in_order.len(), WRITERS * ROUNDS);

    let mut previous = &created;
    for answer in in_order.into_values() {
        assert_eq!(&watch.event().await["object"], answer);
        let labels = answer["metadata"]["labels"].as_object().unwrap();
        let changed = labels.iter().filter(|(name, value)| previous["metadata"]["labels"][name] != **value);
        assert_eq!(changed.count(), 1, "{previous} became {answer}");
        previous = answer;
    }
    for replica in replicas {
        assert_eq!(&replica.get(&at("hot")).await.ok(), previous);
    }
    let history = replicas[0].get(&format!("/history{}", at("hot"))).await.ok();
    let kept = history.items_at(&["items"]).iter().map(|version| version["revision"].as_u64().unwrap());
    assert!(kept.eq(revision(previous) - 49..=revision(previous)));
}

#[tokio::test]
async fn on_one_server() {
    let mut gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    no_patch_is_lost_or_merged_with_another(std::slice::from_ref(&api)).await;
    assert!(metric(&gateway.api, "bcs_store_commit_batches_total").await < (WRITERS * ROUNDS) as f64);

    let last = api.get(&at("hot")).await.ok();
    gateway.kill();
    gateway.restart().await;
    assert_eq!(gateway.cluster("local").get(&at("hot")).await.ok(), last);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn on_three_replicas() {
    let gateway = Gateway::on_postgres().await;
    let (api, _) = with_widgets(&gateway).await;
    let others = [gateway.replica().await, gateway.replica().await];
    let replicas = [api, others[0].cluster("local"), others[1].cluster("local")];
    no_patch_is_lost_or_merged_with_another(&replicas).await;

    let last = replicas[0].get(&at("hot")).await.ok();
    assert_eq!(gateway.replica().await.cluster("local").get(&at("hot")).await.ok(), last);
}

#[tokio::test]
async fn of_updates_from_one_version_exactly_one_wins() {
    let gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    let created = api.post(WIDGETS, &widget("hot", 0)).await.ok();
    let update = async |size: usize| {
        let mut object = created.clone();
        object["spec"]["size"] = size.into();
        api.put(&at("hot"), &object).await
    };
    let (won, lost): (Vec<_>, Vec<_>) =
        join_all((1..=WRITERS).map(update)).await.into_iter().partition(|answer| answer.code == 200);
    assert!(lost.iter().all(|answer| answer.code == 409));
    assert_eq!(Vec::from_iter(won.into_iter().map(|answer| answer.body)), [api.get(&at("hot")).await.ok()]);
}
