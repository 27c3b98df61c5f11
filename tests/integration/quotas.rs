//! A Mesos-style cluster stores no more than its quota, and one that is over it can still be read and emptied.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Database, Gateway, until};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::observability::metric;
use crate::widgets::gone;

const LOCAL: &str = "/apis/gateway.bcs.io/v1/clusters/local";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const NAMESPACES: &str = "/api/v1/namespaces";

async fn set_quota(gateway: &Gateway, quota: Value) -> Answer {
    gateway.api.merge(LOCAL, &json!({"spec": {"quota": quota}})).await
}

async fn used(gateway: &Gateway, resource: &str) -> u64 {
    gateway.cluster("local").get(NAMESPACES).await.ok();
    metric(&gateway.api, &format!(r#"bcs_quota_used{{cluster="local",resource="{resource}"}}"#)).await as u64
}

fn map(name: &str, bytes: usize) -> Value {
    json!({"metadata": {"name": name}, "data": {"a": "x".repeat(bytes)}})
}

#[track_caller]
fn assert_exceeds(answer: Answer, field: &str) {
    let status = answer.expect(403);
    let message = status.str_at(&["message"]);
    assert!(message.contains(&format!("exceeded quota: spec.quota.{field}")), "{message}");
}

async fn racing_creates_stop_at_the_quota_of_objects(gateway: Gateway) {
    let cluster = gateway.cluster("local");
    let most = used(&gateway, "objects").await + 10;
    set_quota(&gateway, json!({"objects": most})).await.ok();

    let create = async |number: u32| cluster.post(MAPS, &map(&format!("m{number}"), 1)).await;
    let (created, refused): (Vec<_>, Vec<_>) =
        join_all((0..40).map(create)).await.into_iter().partition(|answer| answer.code == 201);
    assert_eq!(created.len(), 10);
    for answer in refused {
        assert_exceeds(answer, "objects");
    }
    assert_eq!(used(&gateway, "objects").await, most);
    assert_exceeds(cluster.post(&format!("{MAPS}?dryRun=All"), &map("more", 1)).await, "objects");

    let first = format!("{MAPS}/{}", created[0].body.name());
    cluster.merge(&first, &json!({"data": {"a": "changed"}})).await.ok();
    gateway.add_mesos("other").await.post(MAPS, &map("more", 1)).await.ok();
    cluster.delete(&first).await.ok();
    cluster.post(MAPS, &map("more", 1)).await.ok();
}

#[tokio::test]
async fn racing_creates_stop_at_the_quota_of_objects_on_sqlite() {
    racing_creates_stop_at_the_quota_of_objects(Gateway::start().await).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn racing_creates_stop_at_the_quota_of_objects_on_postgres() {
    racing_creates_stop_at_the_quota_of_objects(Gateway::on_postgres().await).await;
}

/// Makes small patches to an object until one is refused. Returns how many were made.
async fn patch_until_refused(cluster: &Api, path: &str) -> u32 {
    for made in 0..100 {
        let answer = cluster.merge(path, &json!({"data": {"count": made.to_string()}})).await;
        if answer.code != 200 {
            assert_exceeds(answer, "bytes");
            return made;
        }
    }
    panic!("the quota never stopped the patches");
}

async fn history_counts_until_it_is_erased(mut gateway: Gateway) {
    set_quota(&gateway, json!({"bytes": "1Mi"})).await.ok();
    let large = format!("{MAPS}/large");
    gateway.cluster("local").post(MAPS, &map("large", 100_000)).await.ok();
    assert_eq!(patch_until_refused(&gateway.cluster("local"), &large).await, 9);

    let before = used(&gateway, "bytes").await;
    assert!((1_000_000..1 << 20).contains(&before), "{before}");
    gateway.restart().await;
    assert_eq!(used(&gateway, "bytes").await, before);

    let cluster = gateway.cluster("local");
    assert_eq!(patch_until_refused(&cluster, &large).await, 0);
    cluster.delete(&format!("/history{large}")).await.ok();
    assert_eq!(patch_until_refused(&cluster, &large).await, 9);
}

#[tokio::test]
async fn history_counts_until_it_is_erased_on_sqlite() {
    history_counts_until_it_is_erased(Gateway::start().await).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn history_counts_until_it_is_erased_on_postgres() {
    history_counts_until_it_is_erased(Gateway::on_postgres().await).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn replicas_share_one_quota_and_all_see_what_compaction_frees() {
    let flags = ["--keep-changes", "1s"];
    let gateway = Gateway::builder().database(&Database::fresh().await).flags(&flags).start().await;
    set_quota(&gateway, json!({"bytes": "1Mi"})).await.ok();
    let replica = gateway.replica().await;
    let secrets = "/api/v1/namespaces/default/secrets";
    let secret = |name| json!({"metadata": {"name": name}, "stringData": {"a": "x".repeat(450_000)}});
    let other = replica.cluster("local");
    other.get(secrets).await.ok();

    gateway.cluster("local").post(secrets, &secret("first")).await.ok();
    other.get(&format!("{secrets}/first")).await.ok();
    assert_exceeds(other.post(secrets, &secret("second")).await, "bytes");

    // A Secret has no history.
    gateway.cluster("local").delete(&format!("{secrets}/first")).await.ok();
    until("room for another", async || other.post(secrets, &secret("second")).await.code == 201).await;
}

#[tokio::test]
async fn a_cluster_over_its_quota_is_read_and_emptied_as_usual() {
    let gateway = Gateway::start().await;
    let cluster = gateway.cluster("local");
    let team_maps = "/api/v1/namespaces/team/configmaps";
    cluster.post(NAMESPACES, &json!({"metadata": {"name": "team"}})).await.ok();
    cluster.post(team_maps, &map("plain", 1000)).await.ok();
    cluster.post(team_maps, &json!({"metadata": {"name": "held", "finalizers": ["a.io/b"]}})).await.ok();
    let before = cluster.get(team_maps).await.ok();
    set_quota(&gateway, json!({"bytes": 1, "objects": 1})).await.ok();

    assert_eq!(cluster.get(team_maps).await.ok(), before);
    cluster.get(&format!("/history{team_maps}/plain")).await.ok();
    let held = format!("{team_maps}/held");
    assert_exceeds(cluster.merge(&held, &json!({"data": {"a": "b"}})).await, "bytes");
    // A write that changes nothing stores nothing.
    cluster.merge(&held, &json!({})).await.ok();

    cluster.delete(&held).await.ok();
    assert_exceeds(cluster.merge(&held, &json!({"data": {"a": "b"}})).await, "bytes");
    cluster.delete(&format!("{NAMESPACES}/team")).await.ok();
    cluster.merge(&held, &json!({"metadata": {"finalizers": null}})).await.ok();
    gone(&cluster, &format!("{NAMESPACES}/team")).await;
}

#[tokio::test]
async fn finalizers_are_no_way_round_a_quota() {
    let gateway = Gateway::start().await;
    let cluster = gateway.cluster("local");
    let finalizers = |count| json!(Vec::from_iter((0..count).map(|number| format!("a.io/f{number}"))));
    let held = format!("{MAPS}/held");
    cluster.post(MAPS, &json!({"metadata": {"name": "held", "finalizers": finalizers(100)}})).await.ok();
    set_quota(&gateway, json!({"bytes": 1})).await.ok();
    cluster.delete(&held).await.ok();

    let leaving = |count| json!({"metadata": {"finalizers": finalizers(count)}});
    assert_exceeds(cluster.merge(&held, &leaving(99)).await, "bytes");
    cluster.merge(&held, &leaving(2)).await.ok();
    let mut growing = leaving(1);
    growing["data"] = json!({"a": "x".repeat(10_000)});
    assert_exceeds(cluster.merge(&held, &growing).await, "bytes");
    cluster.merge(&held, &leaving(0)).await.ok();
    cluster.get(&held).await.expect(404);
}

#[tokio::test]
async fn a_quota_has_defaults_and_a_bad_one_is_refused() {
    let gateway = Gateway::start().await;
    used(&gateway, "bytes").await;
    for (resource, default) in [("bytes", 16_u64 << 30), ("objects", 2_000_000)] {
        let series = format!(r#"bcs_quota_limit{{cluster="local",resource="{resource}"}}"#);
        assert_eq!(metric(&gateway.api, &series).await as u64, default);
    }
    for (quota, field) in [
        (json!({"bytes": "500m"}), "spec.quota.bytes"),
        (json!({"bytes": "10 gigs"}), "spec.quota.bytes"),
        (json!({"bytes": -1}), "spec.quota.bytes"),
        (json!({"objects": -1}), "spec.quota.objects"),
    ] {
        assert_eq!(set_quota(&gateway, quota).await.expect(422)["details"]["causes"][0]["field"], field);
    }

    gateway.add_kubernetes("real", &gateway.cluster("local")).await;
    let patch = json!({"spec": {"quota": {"objects": 1}}});
    let refusal = gateway.api.merge("/apis/gateway.bcs.io/v1/clusters/real", &patch).await.expect(422);
    assert_eq!(refusal["details"]["causes"][0]["field"], "spec.quota");
}
