//! Discovery, lists and gets.

use axum::Router;
use bcs_tests::HttpsServer;

use super::*;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

#[tokio::test]
async fn a_list_selects_across_members_and_a_get_needs_a_unique_name() {
    let gateway = Gateway::start().await;
    let east = harbour(&gateway, "east", &["argo", "bounty"]).await;
    harbour(&gateway, "west", &["argo"]).await;
    let all = gateway.api.under("/fleets/all");

    // `local` has no ships, and that is no failure.
    let list = all.get(ALL_SHIPS).await;
    assert_eq!(list.header("warning"), [""; 0]);
    assert_eq!(list.body["kind"], "ShipList");
    assert_eq!(titles(&list.body), ["east/argo", "east/bounty", "west/argo"]);
    let selected = async |query: &str| titles(&all.get(&format!("{SHIPS}?{query}")).await.ok());
    assert_eq!(selected("labelSelector=name%20in%20(bounty)").await, ["east/bounty"]);
    assert_eq!(selected("fieldSelector=metadata.name=argo").await, ["east/argo", "west/argo"]);
    for query in ["labelSelector=a%20b", "fieldSelector=spec.cargo=tea", "continue=nonsense", "limit=x"] {
        all.get(&format!("{SHIPS}?{query}")).await.expect(400);
    }
    all.get("/apis/fleet.example.com/v1/boats").await.expect(404);

    let mut bounty = all.get(&format!("{SHIPS}/bounty")).await.ok();
    assert_eq!(
        bounty.remove_at(&["metadata", "annotations"]),
        Some(json!({"gateway.bcs.io/cluster": "east"}))
    );
    assert_eq!(bounty, east.get(&format!("{SHIPS}/bounty")).await.ok());
    let argo = format!("{SHIPS}/argo");
    assert!(all.get(&argo).await.expect(409).str_at(&["message"]).contains("east, west"));
    assert_eq!(get_as(&all, &argo, TABLE).await.ok().items_at(&["rows"]).len(), 2);
    gateway.add_mesos("zero").await;
    assert_eq!(all.get(&format!("{SHIPS}/missing")).await.expect(404)["details"]["name"], "missing");

    label(&gateway, "west", json!({"tier": "prod"})).await;
    gateway.create("Fleet", "prod", json!({"selector": {"matchLabels": {"tier": "prod"}}})).await.ok();
    assert_eq!(titles(&gateway.api.under("/fleets/prod").get(SHIPS).await.ok()), ["west/argo"]);
    gateway.api.get(&format!("/fleets/typo{SHIPS}")).await.expect(404);
}

#[tokio::test]
async fn writes_and_subresources_are_refused_with_a_hint() {
    let gateway = Gateway::start().await;
    let east = harbour(&gateway, "east", &["argo"]).await;
    let all = gateway.api.under("/fleets/all");
    let argo = format!("{SHIPS}/argo");
    let refusals = [
        all.post(SHIPS, &ship("new")).await,
        all.put(&argo, &ship("argo")).await,
        all.merge(&argo, &json!({})).await,
        all.delete(&argo).await,
        all.delete(SHIPS).await,
        all.get("/api/v1/namespaces/default/pods/a/exec").await,
    ];
    for refusal in refusals {
        assert!(refusal.expect(405).str_at(&["message"]).contains("/clusters/{id}/api"));
    }
    assert_eq!(east.get(SHIPS).await.ok().items_at(&["items"]).len(), 1);
}

#[tokio::test]
async fn pages_of_any_size_are_full_and_come_from_one_snapshot() {
    let gateway = Gateway::start().await;
    harbour(&gateway, "a", &["s1", "s2", "s3"]).await;
    harbour(&gateway, "b", &[]).await;
    harbour(&gateway, "c", &["s1"]).await;
    let last = harbour(&gateway, "d", &["s1", "s2", "s3", "s4", "s5", "s6", "s7"]).await;
    let all = gateway.api.under("/fleets/all");
    for limit in 1..=12 {
        let whole = all.get(SHIPS).await.ok();
        let mut paged = Vec::new();
        let mut token = String::new();
        loop {
            let page = all.get(&format!("{SHIPS}?limit={limit}&continue={token}")).await.ok();
            if token.is_empty() {
                last.post(SHIPS, &ship("late")).await.ok();
            }
            assert_eq!(version(&page), version(&whole));
            paged.extend(titles(&page));
            page.str_at(&["metadata", "continue"]).clone_into(&mut token);
            if token.is_empty() {
                break;
            }
            assert_eq!(titles(&page).len(), limit);
        }
        assert_eq!(paged, titles(&whole), "in pages of {limit}");
        last.delete(&format!("{SHIPS}/late")).await.ok();
    }

    let first = all.get(&format!("{SHIPS}?limit=1")).await.ok();
    gateway.api.delete("/apis/gateway.bcs.io/v1/clusters/d?purge=true").await.ok();
    all.get(&format!("{SHIPS}?limit=1&continue={}", first.str_at(&["metadata", "continue"])))
        .await
        .expect(410);
}

#[tokio::test]
async fn members_with_other_columns_and_versions_are_merged_or_named() {
    let gateway = Gateway::start().await;
    gateway.add_mesos("a").await.post(DEFINITIONS, &definition("v2", &[])).await.ok();
    harbour(&gateway, "b", &["argo"]).await;
    let other = gateway.add_mesos("c").await;
    other.post(DEFINITIONS, &definition("v1", &["flag", "cargo"])).await.ok();
    other.post(SHIPS, &ship("bounty")).await.ok();
    let all = gateway.api.under("/fleets/all");

    let table = get_as(&all, &format!("{SHIPS}?includeObject=None"), TABLE).await;
    let names = table.body.items_at(&["columnDefinitions"]).iter().map(|column| column["name"].clone());
    assert_eq!(Value::from_iter(names), json!(["Cluster", "Name", "cargo", "flag"]));
    let rows = [["b", "argo", "tea"].map(Value::from).to_vec(), vec![Value::Null]].concat();
    let rows =
        json!([{"cells": rows, "object": null}, {"cells": ["c", "bounty", "tea", "red"], "object": null}]);
    assert_eq!(table.body["rows"], rows);
    let warnings = table.header("warning");
    assert!(matches!(&warnings[..], [only] if only.contains(r#"\"a\""#) && only.contains("not serve v1")));

    let group = all.get("/apis/fleet.example.com").await.ok();
    assert_eq!(
        (&group["preferredVersion"]["version"], &group["versions"][1]["version"]),
        (&json!("v1"), &json!("v2"))
    );
    let listed = all.get("/apis").await.ok();
    assert_eq!(listed.items_at(&["groups"]).last().unwrap()["versions"], group["versions"]);
    let verbs = json!(["get", "list", "watch"]);
    assert_eq!(all.get("/apis/fleet.example.com/v2").await.ok()["resources"][0]["verbs"], verbs);
    let aggregated = get_as(&all, "/apis", AGGREGATED).await;
    assert_eq!(aggregated.header("content-type"), [AGGREGATED]);
    let versions = aggregated.body.items_at(&["items"]).last().unwrap().items_at(&["versions"]);
    let outline =
        |it: &Value| json!([it["version"], it.items_at(&["resources"]).len(), it["resources"][0]["verbs"]]);
    assert_eq!(Value::from_iter(versions.iter().map(outline)), json!([["v1", 1, verbs], ["v2", 1, verbs]]));
    assert_eq!(all.get("/api").await.ok()["versions"], json!(["v1"]));
    assert_eq!(all.get("/version").await.ok(), other.get("/version").await.ok());
}

#[tokio::test]
async fn dead_and_silent_members_are_named_and_hold_nothing_back() {
    let gateway = Gateway::builder().flags(&["--fleet-member-timeout", "3s"]).start().await;
    harbour(&gateway, "east", &["argo"]).await;
    // A busy machine may need longer than the timeout for a member's first answers.
    for id in ["east", "local"] {
        gateway.cluster(id).get("/apis").await.ok();
    }
    add_dead(&gateway, "dead").await;
    let silent = HttpsServer::start(Router::new().fallback(std::future::pending::<()>), &[]).await;
    gateway.add_kubernetes("silent", &Api::new(&silent.url, "token", &silent.ca)).await;
    let all = gateway.api.under("/fleets/all");

    let argo = format!("{SHIPS}/argo");
    let watch = format!("{SHIPS}?watch=true&timeoutSeconds=1");
    let (list, get, groups, watch, unknown) = tokio::join!(
        all.get(SHIPS),
        all.get(&argo),
        all.get("/apis"),
        all.get(&watch),
        all.get("/apis/a.b/v1/c")
    );
    assert_eq!(titles(&list.body), ["east/argo"]);
    for (answer, code) in [(list, 200), (get, 200), (groups, 200), (watch, 200), (unknown, 503)] {
        let warnings = answer.header("warning");
        assert!(warnings[0].contains(r#"cluster \"dead\" is missing"#), "{warnings:?}");
        assert!(warnings[1].contains(r#"cluster \"silent\" is missing"#), "{warnings:?}");
        answer.expect(code);
    }
}

#[tokio::test]
async fn a_member_that_fails_between_pages_is_named_and_leaves_the_version() {
    let (gateway, mut upstream) = tokio::join!(Gateway::start(), Gateway::start());
    harbour(&gateway, "a", &["argo"]).await;
    gateway.add_kubernetes("b", &harbour(&upstream, "far", &["bounty", "cutty"]).await).await;
    harbour(&gateway, "c", &["dawn"]).await;
    let all = gateway.api.under("/fleets/all");
    let after = async |page: &Value| {
        all.get(&format!("{SHIPS}?limit=9&continue={}", page.str_at(&["metadata", "continue"]))).await
    };
    let before_b = all.get(&format!("{SHIPS}?limit=1")).await.ok();
    let within_b = all.get(&format!("{SHIPS}?limit=2")).await.ok();

    upstream.kill();
    let unseen = after(&before_b).await;
    let half_seen = after(&within_b).await;
    for page in [&unseen, &half_seen] {
        assert_eq!(titles(&page.body), ["c/dawn"]);
        assert!(page.header("warning")[0].contains(r#"cluster \"b\" is missing"#));
    }
    upstream.restart().await;
    let watch =
        async |page: &Answer| all.watch(&format!("{SHIPS}?resourceVersion={}", version(&page.body))).await;
    assert_eq!(summary(&watch(&unseen).await.event().await), "ADDED b/bounty");
    assert_expired(watch(&half_seen).await).await;
}
