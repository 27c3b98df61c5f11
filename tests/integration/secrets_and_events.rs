//! The two built-in kinds that are kept differently from the rest.

use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_tests::{Database, Gateway};
use serde_json::json;

#[tokio::test]
#[ignore = "needs Postgres"]
async fn no_version_of_a_secret_can_be_read_in_the_database() {
    let database = Database::fresh().await;
    let mut gateway = Gateway::builder().database(&database).start().await;
    let api = gateway.cluster("local").under("/api/v1/namespaces/default");
    let [first, second] = ["first password", "second password"].map(|text| BASE64_STANDARD.encode(text));
    // The ConfigMap shows that the search finds what is there.
    for kind in ["secrets", "configmaps"] {
        for name in ["kept", "deleted"] {
            api.post(&format!("/{kind}"), &json!({"metadata": {"name": name}, "data": {"a": first}}))
                .await
                .ok();
        }
        api.merge(&format!("/{kind}/kept"), &json!({"data": {"a": second}})).await.ok();
        api.delete(&format!("/{kind}/deleted")).await.ok();
    }
    let readable = format!(
        "SELECT DISTINCT key FROM log WHERE position('{first}' IN body) + position('{second}' IN body) > 0 ORDER BY key"
    );
    assert_eq!(database.sql(&readable).await, "//configmaps/default/deleted\n//configmaps/default/kept");

    gateway.restart().await;
    let secret = gateway.cluster("local").get("/api/v1/namespaces/default/secrets/kept").await.ok();
    assert_eq!(secret["data"]["a"], second);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn an_event_expires_from_both_groups() {
    let gateway =
        Gateway::builder().database(&Database::fresh().await).flags(&["--event-ttl", "3s"]).start().await;
    let api = gateway.cluster("local");
    let (events, newer) =
        ("/api/v1/namespaces/default/events", "/apis/events.k8s.io/v1/namespaces/default/events");
    let mut watch = api.watch(newer).await;
    // The reporter's clock has no say.
    let event =
        json!({"metadata": {"name": "a"}, "involvedObject": {}, "lastTimestamp": "2999-01-01T00:00:00Z"});
    let created = api.post(events, &event).await.expect(201);
    assert_eq!(
        [watch.event().await["type"].take(), watch.event().await["type"].take()],
        ["ADDED", "DELETED"]
    );

    let born: jiff::Timestamp = created["metadata"]["creationTimestamp"].as_str().unwrap().parse().unwrap();
    assert!(born.duration_until(jiff::Timestamp::now()).as_secs() >= 3);
    assert_eq!(api.get(&format!("{events}/a")).await.code, 404);
}
