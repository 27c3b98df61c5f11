//! What a fork has, and what it lacks.

use super::*;
use crate::widgets::{add_family, contents, gone, let_garbage_go};

#[tokio::test]
async fn a_fork_has_the_objects_but_no_labels_grants_or_secrets() {
    let site = Site::mesos(Gateway::start().await).await;
    let client = &site.client;
    site.apply("", &[bundle(&[]), vec![secret("team", "key", "one")]].concat()).await;
    add_family(&site.api).await;
    client.run("cluster update local --label tier=gold").await.ok();
    client.run("grant --user ann --role admin --fleet all").await.ok();
    let ann = site.gateway.user("ann", &[]).await;
    ann.post("/clusters/local/forks", &json!({"name": "hers"})).await.expect(403);

    client.run("cluster fork local trial").await.ok();
    let trial = site.gateway.cluster("trial");
    let_garbage_go(&trial).await;
    assert_eq!(contents(&trial).await, contents(&site.api).await);
    trial.get("/api/v1/namespaces/team/secrets/key").await.expect(404);
    ann.get(&format!("/clusters/trial{WIDGETS}")).await.expect(403);
    assert_eq!(site.gateway.api.get("/fleets/all/members").await.ok()["clusters"], json!(["local"]));
    assert!(client.run("cluster fork local trial").await.failed().contains("already exists"));
    assert_eq!(contents(&trial).await.len(), 5);

    client.run("cluster fork local keyed --with-secrets").await.ok();
    assert_eq!(
        site.gateway.cluster("keyed").get("/api/v1/namespaces/team/secrets/key").await.ok()["data"]["password"],
        "b25l"
    );

    client.run("cluster fork local brief --ttl 1s").await.ok();
    gone(&site.gateway.api, "/apis/gateway.bcs.io/v1/clusters/brief").await;
    trial.get(WIDGETS).await.ok();
}
