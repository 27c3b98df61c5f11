//! AccessRoles, beyond what the table in `access` shows.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Gateway, Reference};
use serde_json::{Value, json};

const ROLES: &str = "/apis/gateway.bcs.io/v1/accessroles";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn on_maps(verbs: &[&str]) -> Value {
    json!({"rules": [{"verbs": verbs, "apiGroups": [""], "resources": ["configmaps"]}]})
}

async fn check_kubernetes_rules(gateway: &Gateway, id: &str) {
    let admin = gateway.cluster(id);
    let rules = json!([
        {"verbs": ["get", "list", "patch"], "apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["named", "unborn"]},
        {"verbs": ["get"], "apiGroups": [""], "resources": ["pods/exec"]},
        {"verbs": ["get"], "nonResourceURLs": ["/livez"]},
    ]);
    gateway.create("AccessRole", "narrow", json!({"rules": rules})).await.ok();
    let ann = gateway.user_with_role("ann", "narrow", id).await;
    admin.post(MAPS, &json!({"metadata": {"name": "named"}})).await.ok();
    ann.get(&format!("{MAPS}?fieldSelector=metadata.name=named")).await.ok();
    ann.get("/livez").await.ok();
    for path in
        [MAPS, &format!("{MAPS}/other"), "/api/v1/namespaces", "/api/v1/namespaces/default/pods/a/exec"]
    {
        ann.get(path).await.expect(403);
    }
    for (name, code) in [("named", 200), ("unborn", 403)] {
        let map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "b"}});
        let apply = ann
            .request("PATCH", &format!("{MAPS}/{name}?fieldManager=ann"))
            .header("content-type", "application/apply-patch+yaml");
        Answer::to(apply.json(&map)).await.expect(code);
    }
    admin.get(&format!("{MAPS}/unborn")).await.expect(404);
    assert_eq!(admin.get(&format!("{MAPS}/named")).await.ok()["data"]["a"], "b");
}

#[tokio::test]
async fn names_paths_and_applies_follow_kubernetes_rules_on_a_mesos_cluster() {
    check_kubernetes_rules(&Gateway::start().await, "local").await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn names_paths_and_applies_follow_kubernetes_rules_on_a_kubernetes_cluster() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("real", &Reference::shared().await.api()).await;
    check_kubernetes_rules(&gateway, "real").await;
}

#[tokio::test]
async fn a_role_that_would_mislead_is_refused() {
    let gateway = Gateway::start().await;
    for (name, rule, field) in [
        ("admin", on_maps(&["get"])["rules"][0].clone(), "metadata.name"),
        ("a", json!({"verbs": ["get"], "resources": ["pods"]}), "spec.rules[0].apiGroups"),
        ("a", json!({"apiGroups": [""], "resources": ["pods"]}), "spec.rules[0].verbs"),
        (
            "a",
            json!({"verbs": ["get"], "resources": ["pods"], "nonResourceURLs": ["/"]}),
            "spec.rules[0].nonResourceURLs",
        ),
    ] {
        let refusal = gateway.create("AccessRole", name, json!({"rules": [rule]})).await.expect(422);
        assert_eq!(refusal["details"]["causes"][0]["field"], field);
    }
    // Dropping the mistyped field would give every Secret.
    let mistyped =
        json!({"verbs": ["get"], "apiGroups": [""], "resources": ["secrets"], "resourceName": ["one"]});
    gateway.create("AccessRole", "a", json!({"rules": [mistyped]})).await.expect(400);
    let refusal = gateway.client().run("grant --user ann --role develper --clusterid local").await.failed();
    assert!(refusal.contains("viewer, editor, developer, admin, or the name of an AccessRole"), "{refusal}");
}

#[tokio::test]
async fn a_changed_role_holds_for_streams_history_and_restores_and_its_grants_go_with_it() {
    let mut gateway = Gateway::start().await;
    let admin = gateway.cluster("local");
    gateway.create("AccessRole", "maps", on_maps(&["watch"])).await.ok();
    let ann = gateway.user_with_role("ann", "maps", "local").await;
    admin.post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    admin.merge(&format!("{MAPS}/a"), &json!({"data": {"a": "b"}})).await.ok();
    let mut watch = ann.watch(&format!("{MAPS}?fieldSelector=metadata.name=none")).await;
    gateway.operator().run(&format!("backup {}/backup.db", gateway.data_dir().display())).await.ok();

    gateway.api.merge(&format!("{ROLES}/maps"), &json!({"spec": on_maps(&["get"])})).await.ok();
    assert_eq!(watch.event().await["object"]["code"], 403);
    assert_eq!(ann.get(&format!("/history{MAPS}/a")).await.ok().items_at(&["items"]).len(), 1);

    gateway.stop().await;
    let restored = gateway
        .operator()
        .run(&format!("restore {}/backup.db --replace", gateway.data_dir().display()))
        .await;
    assert!(restored.ok().contains("accessrole/maps keeps its current rules"));
    gateway.restart().await;
    ann.get(&format!("{MAPS}?watch=true")).await.expect(403);

    gateway.api.delete(&format!("{ROLES}/maps")).await.ok();
    gateway.create("AccessRole", "maps", on_maps(&["get"])).await.ok();
    ann.get(&format!("{MAPS}/a")).await.expect(403);
}
