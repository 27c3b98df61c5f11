//! Watches, and the versions that they resume from.

use std::collections::BTreeSet;

use super::*;

fn from(object: &Value) -> String {
    format!("{SHIPS}?resourceVersion={}", version(object))
}

#[tokio::test]
async fn a_watch_resumes_from_a_list_and_from_every_event_even_after_a_restart() {
    let mut gateway = Gateway::start().await;
    let clusters = [harbour(&gateway, "east", &["old"]).await, harbour(&gateway, "west", &[]).await];
    let list = gateway.api.under("/fleets/all").get(SHIPS).await.ok();
    let mut expected = BTreeSet::new();
    for (cluster, id) in clusters.iter().zip(["east", "west"]) {
        cluster.post(SHIPS, &ship("argo")).await.ok();
        cluster.merge(&format!("{SHIPS}/argo"), &json!({"spec": {"cargo": "rum"}})).await.ok();
        cluster.delete(&format!("{SHIPS}/argo")).await.ok();
        expected.extend(["ADDED", "MODIFIED", "DELETED"].map(|change| format!("{change} {id}/argo")));
    }
    gateway.restart().await;

    // Each event comes from a new watch, which starts at the event before.
    let all = gateway.api.under("/fleets/all");
    let mut last = list;
    while !expected.is_empty() {
        let event = all.watch(&from(&last)).await.event().await;
        assert!(expected.remove(&summary(&event)), "{event}");
        last = event["object"].clone();
    }
    let mut rest = all.watch(&format!("{}&timeoutSeconds=1&allowWatchBookmarks=true", from(&last))).await;
    let bookmark = rest.event().await;
    assert_eq!((&bookmark["type"], &bookmark["object"]["kind"]), (&json!("BOOKMARK"), &json!("Ship")));
    assert_eq!(rest.next().await, None);
}

#[tokio::test]
async fn members_that_join_or_gain_the_kind_are_picked_up_and_one_that_leaves_ends_the_watch() {
    let gateway = Gateway::start().await;
    harbour(&gateway, "east", &["old"]).await;
    let all = gateway.api.under("/fleets/all");
    let list = all.get(SHIPS).await.ok();
    let mut watch = all.watch(&from(&list)).await;

    let west = harbour(&gateway, "west", &["argo"]).await;
    assert_eq!(summary(&watch.event().await), "ADDED west/argo");
    assert_eq!(summary(&all.watch(&from(&list)).await.event().await), "ADDED west/argo");
    west.delete(&format!("{SHIPS}/argo")).await.ok();
    assert_eq!(summary(&watch.event().await), "DELETED west/argo");
    define_ships(&gateway.cluster("local")).await;
    gateway.cluster("local").post(SHIPS, &ship("bounty")).await.ok();
    assert_eq!(summary(&watch.event().await), "ADDED local/bounty");

    gateway.api.delete("/apis/gateway.bcs.io/v1/clusters/east?purge=true").await.ok();
    assert_expired(watch).await;
    assert_expired(all.watch(&from(&list)).await).await;
}

#[tokio::test]
async fn a_version_that_cannot_resume_gets_410() {
    let gateway = Gateway::start().await;
    let east = harbour(&gateway, "east", &["argo", "bounty"]).await;
    let all = gateway.api.under("/fleets/all");
    let mut initial = all.watch(SHIPS).await;
    let first = initial.event().await;
    let second = initial.event().await;
    assert_eq!([&first, &second].map(summary), ["ADDED east/argo", "ADDED east/bounty"]);

    // Half of a cluster's objects is no state to go on from; all of them is.
    assert_expired(all.watch(&from(&first["object"])).await).await;
    east.post(SHIPS, &ship("cutty")).await.ok();
    assert_eq!(summary(&all.watch(&from(&second["object"])).await.event().await), "ADDED east/cutty");
    assert_expired(all.watch(&from(&east.get(SHIPS).await.ok())).await).await;
    all.get(&format!("{SHIPS}?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan"))
        .await
        .expect(422);

    harbour(&gateway, "west", &[]).await;
    east.delete(&format!("{DEFINITIONS}/ships.fleet.example.com")).await.ok();
    until("the kind to go", async || east.get(SHIPS).await.code == 404).await;
    assert_expired(all.watch(&from(&second["object"])).await).await;
}

#[tokio::test]
async fn a_bookmark_names_the_member_that_is_down_until_it_returns() {
    let (gateway, mut upstream) = tokio::join!(Gateway::start(), Gateway::start());
    let far = harbour(&upstream, "far", &[]).await;
    gateway.add_kubernetes("far", &far).await;
    let all = gateway.api.under("/fleets/all");
    let mut watch = all.watch(&format!("{SHIPS}?allowWatchBookmarks=true")).await;
    let annotations = |event: Value| event["object"]["metadata"]["annotations"].clone();

    upstream.kill();
    assert_eq!(annotations(watch.event().await), json!({"gateway.bcs.io/unavailable": "far"}));
    upstream.restart().await;
    upstream.cluster("far").post(SHIPS, &ship("argo")).await.ok();
    // A slow restart leaves time for a periodic bookmark.
    while !annotations(watch.event().await).is_null() {}
    assert_eq!(summary(&watch.event().await), "ADDED far/argo");
}

#[tokio::test]
async fn a_member_that_has_compacted_its_changes_expires_versions_and_tokens() {
    let gateway = Gateway::builder().flags(&["--keep-changes", "1s"]).start().await;
    let east = harbour(&gateway, "east", &["argo", "bounty"]).await;
    let all = gateway.api.under("/fleets/all");
    let first = all.get(&format!("{SHIPS}?limit=1")).await.ok();
    east.post(SHIPS, &ship("cutty")).await.ok();
    east.post(SHIPS, &ship("dawn")).await.ok();
    let next = format!("{SHIPS}?limit=1&continue={}", first.str_at(&["metadata", "continue"]));
    until("the token to expire", async || all.get(&next).await.code == 410).await;
    assert_expired(all.watch(&from(&first)).await).await;
}

#[tokio::test]
async fn a_shutdown_ends_a_watch_with_a_bookmark_to_resume_from() {
    let mut gateway = Gateway::start().await;
    let east = harbour(&gateway, "east", &["argo"]).await;
    let mut watch =
        gateway.api.under("/fleets/all").watch(&format!("{SHIPS}?allowWatchBookmarks=true")).await;
    assert_eq!(summary(&watch.event().await), "ADDED east/argo");
    east.post(SHIPS, &ship("bounty")).await.ok();
    assert_eq!(summary(&watch.event().await), "ADDED east/bounty");

    let (_, bookmark) = tokio::join!(gateway.stop(), watch.event());
    assert_eq!(bookmark["type"], "BOOKMARK", "{bookmark}");
    assert_eq!(bookmark["object"]["metadata"]["annotations"], Value::Null);
    assert_eq!(watch.next().await, None);

    gateway.restart().await;
    gateway.cluster("east").post(SHIPS, &ship("cutty")).await.ok();
    let mut resumed = gateway.api.under("/fleets/all").watch(&from(&bookmark["object"])).await;
    assert_eq!(summary(&resumed.event().await), "ADDED east/cutty");
}
