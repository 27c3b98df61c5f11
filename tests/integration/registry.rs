//! The gateway's own resources.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Database, Gateway};
use serde_json::{Value, json};

const OWN: &str = "/apis/gateway.bcs.io/v1";

fn names(list: &Value) -> Vec<&str> {
    list.items_at(&["items"]).iter().map(ValueExt::name).collect()
}

#[tokio::test]
async fn credentials_are_used_and_never_seen_again() {
    let mut gateway = Gateway::builder().flags(&["--log", "debug"]).start().await;
    let upstream = Gateway::start().await;
    let target = upstream.cluster("local");
    let secret = &upstream.api.token;
    let mut cluster = json!({
        "apiVersion": "gateway.bcs.io/v1", "kind": "Cluster", "metadata": {"name": "far"},
        "spec": {
            "driver": "kubernetes",
            "kubernetes": {"server": target.url, "certificateAuthorityData": BASE64_STANDARD.encode(&target.ca)},
            "credentials": {"token": secret},
        },
    });
    let last_applied = cluster.to_string();
    cluster.set_at(
        &["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"],
        last_applied,
    );
    let clusters = format!("{OWN}/clusters");
    let far = format!("{OWN}/clusters/far");
    let mut watch = gateway.api.watch(&format!("{clusters}?fieldSelector=metadata.name=far")).await;
    let mut seen = vec![gateway.api.post(&clusters, &cluster).await.ok(), watch.event().await];
    seen.push(gateway.api.get(&clusters).await.ok());
    let label = async |mut read: Value| {
        read.set_at(&["metadata", "labels", "zone"], "a");
        gateway.api.put(&far, &read).await
    };
    seen.push(gateway.api.read_and_write(&far, label).await.ok());
    seen.push(
        gateway
            .api
            .merge(&far, &json!({"spec": {"credentials": {"token": format!("{secret}\nx")}}}))
            .await
            .expect(422),
    );
    let copy =
        json!([{"op": "copy", "from": "/spec/credentials/token", "path": "/metadata/annotations/leak"}]);
    let copying = gateway.api.request("PATCH", &far).header("content-type", "application/json-patch+json");
    seen.push(Answer::to(copying.json(&copy)).await.body);
    assert!(!json!(seen).to_string().contains(secret), "{seen:?}");
    gateway.cluster("far").get("/api/v1/namespaces/default").await.ok();

    gateway.stop().await;
    for entry in fs::read_dir(gateway.data_dir()).unwrap().flatten().filter(|entry| entry.path().is_file()) {
        let content = String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned();
        assert!(!content.contains(secret), "{:?} holds the credential", entry.file_name());
    }
    assert!(!gateway.log().contains(secret) && !gateway.log().contains(&gateway.api.token));
    gateway.restart().await;
    gateway.cluster("far").get("/api/v1/namespaces/default").await.ok();
}

#[tokio::test]
async fn records_that_cannot_work_are_refused_by_field() {
    let gateway = Gateway::start().await;
    let kubernetes = |endpoint, credentials| json!({"driver": "kubernetes", "kubernetes": endpoint, "credentials": credentials});
    let server = "https://127.0.0.1:1";
    let insecure = json!({"server": server, "insecureSkipTLSVerify": true});
    for (kind, spec, field) in [
        ("Cluster", json!({"driver": "nomad"}), "spec.driver"),
        ("Cluster", json!({"driver": "kubernetes"}), "spec.kubernetes"),
        ("Cluster", json!({"driver": "mesos", "kubernetes": insecure}), "spec.kubernetes"),
        ("Cluster", kubernetes(json!({"server": "http://127.0.0.1:1"}), json!({})), "spec.kubernetes.server"),
        (
            "Cluster",
            kubernetes(json!({"server": server, "certificateAuthorityData": "ca.crt"}), json!({})),
            "spec.kubernetes.certificateAuthorityData",
        ),
        ("Cluster", kubernetes(insecure.clone(), json!({"clientKeyData": "eA=="})), "spec.credentials"),
        ("Grant", json!({"role": "admin", "cluster": "local"}), "spec"),
        ("Grant", json!({"user": "a", "role": "admin", "cluster": "local", "fleet": "all"}), "spec"),
        ("Grant", json!({"user": "a", "role": "owner", "fleet": "all"}), "spec.role"),
        ("Grant", json!({"user": "a", "role": "admin", "fleet": "all", "namespaces": []}), "spec.namespaces"),
        (
            "Grant",
            json!({"user": "a", "role": "admin", "fleet": "all", "namespaces": [""]}),
            "spec.namespaces[0]",
        ),
        ("Token", json!({"user": "system:admin"}), "spec.user"),
        ("Token", json!({"user": " system:admin"}), "spec.user"),
        ("Token", json!({"user": "oidc:ann"}), "spec.user"),
        ("Token", json!({"user": "a", "groups": ["b", "system:masters"]}), "spec.groups[1]"),
        ("Token", json!({"user": "a", "expirationSeconds": 0}), "spec.expirationSeconds"),
        (
            "Fleet",
            json!({"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}),
            "spec.selector",
        ),
    ] {
        let status = gateway.create(kind, "bad", spec).await.expect(422);
        assert_eq!(status["details"]["causes"][0]["field"], field, "{status}");
    }
    for (path, patch) in [
        ("clusters/local", json!({"spec": kubernetes(insecure, json!({}))})),
        ("tokens/admin", json!({"spec": {"expirationSeconds": 60}})),
        ("tokens/admin", json!({"metadata": {"finalizers": ["example.com/keep"]}})),
        ("fleets/all", json!({"spec": {"selector": {"matchLabels": {"a": "b"}}}})),
    ] {
        gateway.api.merge(&format!("{OWN}/{path}"), &patch).await.expect(422);
    }
    gateway.api.delete(&format!("{OWN}/fleets/all")).await.expect(403);
    gateway.api.delete(&format!("{OWN}/clusters")).await.expect(405);
    gateway.api.delete(&format!("{OWN}/tokens/admin?propagationPolicy=Foreground")).await.expect(400);
    let orphan = gateway.api.request("DELETE", &format!("{OWN}/tokens/admin"));
    Answer::to(orphan.json(&json!({"propagationPolicy": "Orphan"}))).await.expect(400);
}

#[tokio::test]
async fn each_kind_prints_its_columns() {
    let gateway = Gateway::start().await;
    gateway.create("Token", "a", json!({"user": "ann", "groups": ["ops"]})).await.ok();
    gateway.create("Grant", "a", json!({"group": "ops", "role": "editor", "fleet": "all"})).await.ok();
    let table = async |plural: &str| {
        let request = gateway.api.request("GET", &format!("{OWN}/{plural}"));
        Answer::to(request.header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io")).await.ok()
    };
    for (plural, expected) in [
        ("clusters", "Name Driver Status Version Fork Of Expires Last Seen Credential Expires Message Age"),
        ("delegations", "Name User Token Cluster Driver Until Age"),
        ("fleets", "Name Labels Expressions Age"),
        ("grants", "Name User Group Role Cluster Fleet Namespaces Expires Age"),
        ("tokens", "Name User Groups Seconds Cluster Age"),
    ] {
        let table = table(plural).await;
        let columns = table.items_at(&["columnDefinitions"]).iter();
        assert_eq!(Vec::from_iter(columns.map(|column| column.str_at(&["name"]))).join(" "), expected);
    }
    for (plural, expected) in [
        ("grants", json!(["a", null, "ops", "editor", null, "all", null, null])),
        ("tokens", json!(["a", "ann", "[\"ops\"]", 86400, null])),
    ] {
        let table = table(plural).await;
        let (_age, cells) = table["rows"][0].items_at(&["cells"]).split_last().unwrap();
        assert_eq!(json!(cells), expected);
    }
}

#[tokio::test]
async fn removing_a_cluster_needs_purge_and_takes_its_grants() {
    let gateway = Gateway::start().await;
    let cluster = gateway.add_mesos("doomed").await;
    let record = format!("{OWN}/clusters/doomed");
    let maps = "/api/v1/namespaces/default/configmaps";
    cluster.post(maps, &json!({"metadata": {"name": "a"}})).await.ok();
    let ann = gateway.user_with_role("ann", "admin", "DOOMED").await;
    gateway.user_with_role("bob", "admin", "local").await;

    assert!(gateway.api.delete(&record).await.expect(409).str_at(&["message"]).contains("purge"));
    gateway.api.delete(&format!("{record}?purge=true&dryRun=All")).await.ok();
    let mut watch = ann.watch(maps).await;
    assert_eq!(watch.event().await["object"].name(), "a");

    gateway.api.delete(&format!("{record}?purge=true")).await.ok();
    while watch.next().await.is_some() {}
    assert_eq!(names(&gateway.api.get(&format!("{OWN}/grants")).await.ok()), ["bob"]);
    assert!(names(&gateway.add_mesos("doomed").await.get(maps).await.ok()).is_empty());
    ann.get(maps).await.expect(403);
}

#[tokio::test]
async fn removing_a_fleet_takes_its_grants() {
    let gateway = Gateway::start().await;
    let admin = gateway.client();
    gateway.user_with_role("bob", "admin", "local").await;
    admin.run("fleet add Local --selector env=trial").await.ok();
    admin.run("grant --user ann --role admin --fleet Local").await.ok();
    let grants = async || gateway.api.get(&format!("{OWN}/grants")).await.ok();
    gateway.api.delete(&format!("{OWN}/fleets/local?dryRun=All")).await.ok();
    gateway.api.delete(&format!("{OWN}/fleets/local%3F")).await.expect(404);
    assert_eq!(names(&grants().await).len(), 2);
    admin.run("fleet remove Local").await.ok();
    assert_eq!(names(&grants().await), ["bob"]);
}

#[tokio::test]
async fn callers_see_only_the_clusters_that_they_may_use() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("far", &gateway.cluster("local")).await;
    gateway.add_mesos("secret-project").await;
    let ann = gateway.user("ann", &["ops"]).await;
    let clusters = format!("{OWN}/clusters");
    assert!(names(&ann.get(&clusters).await.ok()).is_empty());

    gateway.create("Fleet", "prod", json!({"selector": {"matchLabels": {"tier": "prod"}}})).await.ok();
    gateway.create("Grant", "", json!({"group": "ops", "role": "viewer", "fleet": "prod"})).await.ok();
    let label = async |tier| {
        gateway
            .api
            .merge(&format!("{clusters}/far"), &json!({"metadata": {"labels": {"tier": tier}}}))
            .await
            .ok()
    };
    label("prod").await;
    let listed = ann.get(&format!("{clusters}?limit=1")).await.ok();
    assert_eq!((names(&listed), listed.at(&["metadata", "continue"])), (vec!["far"], None));
    assert_eq!(ann.get(&format!("{clusters}/FAR")).await.ok()["spec"], json!({"driver": "kubernetes"}));
    let table =
        ann.request("GET", &clusters).header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
    assert_eq!(Answer::to(table).await.ok().items_at(&["rows"]).len(), 1);
    ann.get("/clusters/far/version").await.ok();
    for id in ["secret-project", "no-such-thing"] {
        ann.get(&format!("{clusters}/{id}")).await.expect(404);
        ann.get(&format!("/clusters/{id}/version")).await.expect(403);
    }
    for path in ["clusters?watch=1", "watch/clusters", "tokens", "tokens/ann", "fleets"] {
        ann.get(&format!("{OWN}/{path}")).await.expect(403);
    }
    ann.post(&format!("{OWN}/grants"), &json!({})).await.expect(403);
    ann.delete(&format!("{clusters}/far")).await.expect(403);

    label("test").await;
    ann.get("/clusters/far/version").await.expect(403);
}

#[tokio::test]
async fn bcs_client_issues_grants_and_revokes() {
    let gateway = Gateway::start().await;
    let admin = gateway.client();
    let token = admin.run("token create --user ann --group ops --ttl 1h").await.ok();
    let ann = gateway.cluster("local").with_token(token.trim_end());
    let code = async |path: &str| ann.get(&format!("/api/v1/namespaces{path}")).await.code;
    assert!(admin.run("token list").await.ok().contains("3600"));

    let terms = "--user ann --role viewer --clusterid LOCAL -ns default";
    assert!(admin.run(&format!("grant {terms}")).await.ok().contains("created"));
    assert!(admin.run(&format!("grant {terms}")).await.ok().contains("unchanged"));
    assert_eq!((code("/default/configmaps").await, code("/kube-system/configmaps").await), (200, 403));
    assert!(admin.run("grant --user ann --role viewer --fleet typo").await.failed().contains("not found"));
    assert!(
        admin.run("revoke --user ann --role viewer --clusterid local").await.failed().contains("no grant")
    );
    admin.run(&format!("revoke {terms}")).await.ok();
    assert_eq!(code("/default/configmaps").await, 403);

    admin.run("grant --group ops --role viewer --fleet all").await.ok();
    assert!(admin.run("grants").await.ok().contains("ops"));
    assert_eq!(code("").await, 200);
    admin.run("token create --user ann").await.ok();
    admin.run_unread("token revoke --user ann").ok();
    assert_eq!(code("").await, 401);
    assert!(!admin.run("token list").await.ok().contains("ann"));
}

#[tokio::test]
async fn a_mistyped_field_cannot_widen_a_grant_or_a_fleet() {
    let gateway = Gateway::start().await;
    let grant = json!({"user": "ann", "role": "viewer", "cluster": "local", "namespace": "shop"});
    for (kind, spec, field) in [
        ("Grant", grant, "spec.namespace"),
        ("Fleet", json!({"selector": {"tier": "prod"}}), "spec.selector.tier"),
    ] {
        let refusal = gateway.create(kind, "a", spec).await.expect(400);
        assert!(refusal.str_at(&["message"]).contains(field), "{refusal}");
    }
}

#[tokio::test]
async fn a_removal_that_is_refused_or_only_tried_leaves_the_grants() {
    let gateway = Gateway::start().await;
    let ann = gateway.user_with_role("ann", "viewer", "local").await;
    for (options, code) in
        [(json!({"dryRun": ["All"]}), 200), (json!({"preconditions": {"uid": "other"}}), 409)]
    {
        Answer::to(gateway.api.request("DELETE", &format!("{OWN}/clusters/local")).json(&options))
            .await
            .expect(code);
        ann.get("/api/v1/namespaces").await.ok();
    }
    let as_curl_sends_it = gateway.api.request("DELETE", &format!("{OWN}/clusters/local")).body("{}");
    Answer::to(as_curl_sends_it.header("content-type", "application/x-www-form-urlencoded"))
        .await
        .expect(200);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_cluster_or_fleet_and_its_grants_go_in_one_commit_and_are_listed() {
    let database = Database::fresh().await;
    let gateway = Gateway::builder().database(&database).start().await;
    gateway.add_mesos("doomed").await;
    gateway.create("Fleet", "doomed", json!({"selector": {}})).await.ok();
    for (place, commits) in [("cluster", "1"), ("fleet", "2")] {
        gateway.create("Grant", "a", json!({"user": "ann", "role": "admin", place: "doomed"})).await.ok();
        let narrow = json!({"group": "ops", "role": "viewer", place: "doomed", "namespaces": ["shop"]});
        gateway.create("Grant", "b", narrow).await.ok();
        let expected = format!(
            "{place}/doomed removed\n\
             grant/a revoked: user \"ann\" as admin on {place} doomed\n\
             grant/b revoked: group \"ops\" as viewer on {place} doomed in shop\n"
        );
        let said = gateway.client().run(&format!("{place} remove doomed")).await.ok();
        // The rows of one commit share a token.
        assert_eq!(database.sql("SELECT count(DISTINCT token) FROM log WHERE operation = 2").await, commits);
        assert_eq!(said, expected);
    }
}
