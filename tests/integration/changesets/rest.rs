//! `POST /changesets`: all the writes or none, each as if it had been sent alone.

use bcs_model::gateway::MAX_CHANGESET_ITEMS;
use bcs_tests::eventually;

use super::*;
use crate::widgets::{DEFINITION, at};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn all(operation: &str, objects: Vec<Value>) -> Vec<Value> {
    objects.into_iter().map(|object| json!({"operation": operation, "object": object})).collect()
}

fn outcomes(answer: &Value) -> String {
    Vec::from_iter(answer.items_at(&["items"]).iter().map(|item| item.str_at(&["outcome"]))).join(" ")
}

async fn a_bundle_is_written_whole_or_not_at_all(site: Site) {
    let api = &site.api;
    let good = json!({"message": "first", "items": all("create", bundle(&[("a", 1), ("b", 2)]))});
    let mut bad = good.clone();
    bad["items"][3]["object"]["spec"]["size"] = "large".into();

    // The objects are judged by a definition that is not stored.
    let plan = api.post("/changesets?dryRun=All", &good).await.ok();
    assert_eq!(outcomes(&plan), "created created created created");
    assert_eq!(plan["items"][2]["after"]["spec"]["size"], 1);
    for path in ["/changesets?dryRun=All", "/changesets"] {
        let refusal = api.post(path, &bad).await.expect(422);
        assert_eq!(outcomes(&refusal), "created created created refused");
        assert!(refusal.str_at(&["message"]).ends_with("nothing was changed"), "{refusal}");
    }
    api.get(DEFINITION).await.expect(404);
    api.get("/api/v1/namespaces/team").await.expect(404);

    let made = api.post("/changesets", &good).await.ok();
    assert_eq!(made["atomic"], site.reference.is_none());
    assert_eq!(made["warnings"].is_array(), site.reference.is_some(), "{made}");
    assert_eq!(
        made["items"][2]["resourceVersion"],
        api.get(&at("a")).await.ok()["metadata"]["resourceVersion"]
    );

    // One outdated item holds back a change, a create and a delete.
    let mut changed = api.get(&at("a")).await.ok();
    changed["spec"]["size"] = 7.into();
    let items = [
        all("delete", vec![in_team(widget("b", 0))]),
        all("apply", vec![in_team(widget("c", 3))]),
        all("update", vec![changed]),
    ];
    let mut mixed = json!({"items": items.concat()});
    api.merge(&at("a"), &json!({"spec": {"size": 5}})).await.ok();
    api.post("/changesets", &mixed).await.expect(409);
    assert_eq!(sizes(api).await, "a=5 b=2");
    mixed["items"][2]["object"].remove_at(&["metadata", "resourceVersion"]);
    mixed["items"][2]["operation"] = "patch".into();
    assert_eq!(outcomes(&api.post("/changesets", &mixed).await.ok()), "deleted created updated");
    assert_eq!(sizes(api).await, "a=7 c=3");

    let first = site.changes(&format!("--changeset {}", made.str_at(&["changeset"]))).await;
    let expected = [
        "create CustomResourceDefinition widgets.example.com",
        "create Namespace team",
        "create Widget a",
        "create Widget b",
    ];
    assert_eq!(summary(&first), expected);
    assert!(
        first.iter().all(|change| change["message"] == "first" && change["user"] == "admin"),
        "{first:?}"
    );
}

#[tokio::test]
async fn a_bundle_is_written_whole_or_not_at_all_on_sqlite() {
    a_bundle_is_written_whole_or_not_at_all(Site::mesos(Gateway::start().await).await).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_bundle_is_written_whole_or_not_at_all_on_postgres() {
    a_bundle_is_written_whole_or_not_at_all(Site::mesos(Gateway::on_postgres().await).await).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_bundle_is_written_whole_or_not_at_all_on_kubernetes() {
    a_bundle_is_written_whole_or_not_at_all(Site::kubernetes(Gateway::start().await, &[]).await).await;
}

/// Each Service passes its dry run alone. Only the second real write shows that they want the same port.
#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn kubernetes_gets_back_what_a_failed_changeset_has_changed() {
    let site = Site::kubernetes(Gateway::start().await, &[]).await;
    site.apply("", &[map("default", "changed", "old"), map("default", "deleted", "old")]).await;
    let doomed = site.api.get(&format!("{MAPS}/deleted")).await.ok();
    let service = |name: &str| {
        let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    };
    let items = [
        all("delete", vec![map("default", "deleted", "")]),
        all("patch", vec![map("default", "changed", "new")]),
        all("create", vec![service("one"), service("two")]),
    ];

    let refusal = site.api.post("/changesets", &json!({"items": items.concat()})).await.expect(422);
    assert!(
        refusal.str_at(&["message"]).ends_with("have been put back, though others may have seen them"),
        "{refusal}"
    );
    assert_eq!(site.api.get(&format!("{MAPS}/changed")).await.ok()["data"]["value"], "old");
    assert_eq!(site.api.get(&format!("{MAPS}/deleted")).await.ok(), doomed);
    site.api.get("/api/v1/namespaces/default/services/one").await.expect(404);
}

#[tokio::test]
async fn each_item_is_authorised_admitted_and_audited_as_if_alone() {
    let gateway = Gateway::start().await;
    let api = gateway.cluster("local");
    let ann = gateway.user_with_role("ann", "developer", "local").await;
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "all"}});
    let refusal = ann
        .post("/changesets", &json!({"items": all("create", vec![map("default", "a", ""), role])}))
        .await
        .expect(403);
    assert_eq!(outcomes(&refusal), "created refused");

    // A quota counts the changeset's earlier items.
    api.get(&format!("{MAPS}/a")).await.expect(404);
    let room = api.get(MAPS).await.ok().items_at(&["items"]).len() + 2;
    let quota = json!({"metadata": {"name": "few"}, "spec": {"hard": {"configmaps": room.to_string()}}});
    api.post("/api/v1/namespaces/default/resourcequotas", &quota).await.ok();
    let maps = |names: &[&str]| json!({"items": all("create", names.iter().map(|name| map("default", name, "")).collect())});
    assert_eq!(
        outcomes(&ann.post("/changesets", &maps(&["a", "b", "c"])).await.expect(403)),
        "created created refused"
    );
    let made = ann.post("/changesets", &maps(&["a", "b"])).await.ok();

    let written = eventually("the records", async || {
        let log = std::fs::read_to_string(gateway.data_dir().join("audit.log")).ok()?;
        let records = log.lines().flat_map(serde_json::from_str::<Value>);
        let records =
            Vec::from_iter(records.filter(|record| record["code"] == 201 && record["user"] == "ann"));
        if records.len() < 2 { None } else { Some(records) }
    })
    .await;
    assert_eq!(Vec::from_iter(written.iter().map(|record| record.str_at(&["name"]))), ["a", "b"]);
    assert!(written.iter().all(|record| record["changeset"] == made["changeset"]), "{written:?}");
}

#[tokio::test]
async fn a_large_bundle_fits_and_what_is_past_the_limit_is_refused() {
    let gateway = Gateway::start().await;
    let api = gateway.cluster("local");
    let maps = |count: usize| json!({"items": all("create", (0..count).map(|number| map("default", &format!("m{number}"), "")).collect())});
    let refusal = api.post("/changesets", &maps(MAX_CHANGESET_ITEMS + 1)).await.expect(413);
    assert!(refusal.str_at(&["message"]).contains("split it"), "{refusal}");
    let huge = json!({"items": all("create", vec![map("default", "huge", &"x".repeat(4 << 20))])});
    api.post("/changesets", &huge).await.expect(413);
    for body in [
        json!({}),
        json!({"items": [{"operation": "make", "object": {}}]}),
        json!({"message": "a\nb", "items": []}),
    ] {
        api.post("/changesets", &body).await.expect(400);
    }

    let made = api.post("/changesets", &maps(5000)).await.ok();
    api.get(&format!("{MAPS}/m4999")).await.ok();
    api.post(&format!("/changesets/{}/revert", made.str_at(&["changeset"])), &json!({})).await.ok();
    assert!(!api.get(MAPS).await.ok().to_string().contains("m4"));
}
