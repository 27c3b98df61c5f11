//! `/clusters/{id}@{time}`: the cluster as it was.

use bcs_tests::setting;
use jiff::Timestamp;

use super::*;
use crate::widgets::{DEFINITION, at, gone, spec_fields};

const LISTS: [&str; 4] = [
    WIDGETS,
    "/api/v1/configmaps",
    "/api/v1/namespaces/team/configmaps?labelSelector=odd",
    "/apis/example.com/v1/namespaces/team/widgets/w1",
];

/// The code and the objects of each of [`LISTS`].
async fn read_all(api: &Api) -> Vec<(u16, Value)> {
    let mut answers = Vec::new();
    for path in LISTS {
        let answer = api.get(path).await;
        assert!(answer.header("warning").is_empty(), "{:?}", answer.header("warning"));
        let objects = if answer.code == 200 {
            answer.body.get("items").unwrap_or(&answer.body).clone()
        } else {
            Value::Null
        };
        answers.push((answer.code, objects));
    }
    answers
}

/// `reader` may be another replica.
async fn the_past_equals_the_lists_taken_then(site: &Site, reader: &Api) {
    let seed = setting("SEED", 1);
    let mut random = fastrand::Rng::with_seed(seed);
    let api = &site.api;
    let mut moments = Vec::new();
    for step in 0..setting("STEPS", 120) {
        let name = format!("w{}", random.usize(..6));
        let mut labelled = map("team", &name, &step.to_string());
        labelled["metadata"]["labels"] = if step % 2 == 1 { json!({"odd": ""}) } else { json!({}) };
        let apply = |object: Value| json!({"operation": "apply", "force": true, "object": object});
        match if step == 0 { 0 } else { random.usize(..24) } {
            // A default in the definition changes how stored objects read.
            0..=3 => {
                let mut objects = bundle(&[]);
                spec_fields(&mut objects[0])["colour"]["default"] = format!("c{step}").into();
                site.apply("", &objects).await;
            }
            4 => {
                api.delete(DEFINITION).await;
                gone(api, DEFINITION).await;
            }
            5..=7 => _ = api.delete(&at(&name)).await,
            8..=9 => _ = api.delete(&format!("/api/v1/namespaces/team/configmaps/{name}")).await,
            10..=12 => _ = api.post(WIDGETS, &widget(&name, step)).await,
            13..=15 => _ = api.merge(&at(&name), &json!({"spec": {"size": step}})).await,
            16..=17 => {
                _ = api
                    .merge(&format!("{}/status", at(&name)), &json!({"status": {"phase": step.to_string()}}))
                    .await
            }
            _ => {
                _ = api
                    .post(
                        "/changesets",
                        &json!({"items": [apply(in_team(widget(&name, step))), apply(labelled)]}),
                    )
                    .await
            }
        }
        moments.push((read_all(api).await, Timestamp::now()));
    }

    assert!(
        moments.windows(2).filter(|pair| pair[0].0 != pair[1].0).count() > moments.len() / 3,
        "too few steps changed anything"
    );
    for (step, (then, time)) in moments.iter().enumerate() {
        assert_eq!(&read_all(&reader.under(&format!("@{time}"))).await, then, "SEED={seed}, step {step}");
    }
}

#[tokio::test]
async fn the_past_equals_the_lists_taken_then_on_sqlite() {
    let site = Site::mesos(Gateway::start().await).await;
    the_past_equals_the_lists_taken_then(&site, &site.api).await;
}

/// With so short a window, the versions come from the history and not from the recent changes.
#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_past_equals_the_lists_taken_then_on_another_replica() {
    let database = bcs_tests::Database::fresh().await;
    let site =
        Site::mesos(Gateway::builder().database(&database).flags(&["--keep-changes", "1s"]).start().await)
            .await;
    let replica = site.gateway.replica().await;
    the_past_equals_the_lists_taken_then(&site, &replica.cluster("local")).await;
}

#[tokio::test]
async fn the_past_says_what_it_does_not_have() {
    let site = Site::mesos(Gateway::start().await).await;
    site.apply("", &[secret("default", "key", "one"), map("default", "a", "")]).await;
    let maps = "/api/v1/namespaces/default/configmaps";
    let message = async |time: &str, path: &str, code| {
        site.api.under(time).get(path).await.expect(code).str_at(&["message"]).to_owned()
    };

    assert!(message("@0s", "/api/v1/secrets", 410).await.contains("no history is kept of secrets"));
    assert!(message("@30d", maps, 410).await.contains("does not reach back"));
    assert!(message("@yesterday", maps, 400).await.contains("neither an age"));
    assert!(message("@2999-01-01T00:00:00Z", maps, 400).await.contains("in the future"));
    let past = site.api.under("@0s");
    past.get(&format!("{maps}?watch=true")).await.expect(405);
    past.delete(&format!("{maps}/a")).await.expect(405);
    assert!(
        past.post(
            "/changesets",
            &json!({"items": [{"operation": "delete", "object": map("default", "a", "")}]})
        )
        .await
        .code
            >= 400
    );
    site.api.get(&format!("{maps}/a")).await.ok();
}
