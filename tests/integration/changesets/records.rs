//! The history of a Kubernetes cluster, kept by watching it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::get;
use bcs_tests::{Agent, HttpsServer, eventually, until};

use super::*;
use crate::widgets::{DEFINITION, gone};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// Waits until the feed has a change to an object of this name, and returns all of them, newest first.
async fn recorded(api: &Api, name: &str, count: usize) -> Vec<Value> {
    eventually(&format!("{count} changes to {name}"), async || {
        let mut changes = api.get("/changes?limit=1000").await.ok().items_at(&["items"]).to_vec();
        changes.retain(|change| change["name"] == name);
        if changes.len() < count { None } else { Some(changes) }
    })
    .await
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn a_definition_with_a_thousand_objects_comes_back_after_a_direct_deletion() {
    let site = Site::kubernetes(Gateway::start().await, &[]).await;
    let direct = site.direct();
    let kubectl = Tool::kubectl(&direct);
    kubectl
        .feed("create -f -", json!({"apiVersion": "v1", "kind": "List", "items": bundle(&[])}).to_string())
        .await
        .ok();
    until("the kind to be served", async || direct.get(WIDGETS).await.code == 200).await;
    let create = async |number| direct.post(WIDGETS, &widget(&format!("w{number}"), number)).await.ok();
    for tens in 0..100 {
        futures_util::future::join_all((0..10).map(|unit| create(tens * 10 + unit))).await;
    }
    let before = sizes(&direct).await;

    kubectl.run("delete crd widgets.example.com").await.ok();
    gone(&direct, DEFINITION).await;
    until("the deletions to be recorded", async || {
        let changes = site.changes("-t crd").await;
        changes.iter().any(|change| change["operation"] == "delete" && change["pending"] != true)
    })
    .await;

    site.client.run("rollback -t crd -n widgets.example.com").await.ok();
    assert_eq!(sizes(&direct).await, before);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_record_names_authors_and_has_no_secrets_and_no_noise() {
    let mut site = Site::kubernetes(Gateway::start().await, &[]).await;
    let direct = site.direct();
    let pod = json!({"metadata": {"name": "noise"}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    direct.post("/api/v1/namespaces/default/pods", &pod).await.ok();
    direct.post("/api/v1/namespaces/default/secrets", &secret("default", "key", "correct-horse")).await.ok();
    direct.post(&format!("{MAPS}?fieldManager=robot"), &map("default", "settings", "1")).await.ok();
    let ann = site.gateway.user_with_role("ann", "developer", site.id).await;
    ann.merge(&format!("{MAPS}/settings?fieldManager=robot"), &json!({"data": {"value": "2"}})).await.ok();
    ann.delete(&format!("{MAPS}/settings")).await.ok();

    let changes = recorded(&site.api, "settings", 3).await;
    let authors =
        Vec::from_iter(changes.iter().map(|change| (change.str_at(&["user"]), change["direct"] == true)));
    assert_eq!(authors, [("ann", false), ("ann", false), ("robot", true)]);
    assert!(
        site.changes("-ns default")
            .await
            .iter()
            .all(|change| change["kind"] == "ConfigMap" || change["kind"] == "Namespace")
    );
    site.api.get("/history/api/v1/namespaces/default/secrets/key").await.expect(404);
    site.api.under("@0s").get("/api/v1/pods").await.expect(410);

    // New credentials keep the record, and a kind can be added to it.
    site.client.run("cluster update real --kubeconfig kubeconfig").await.ok();
    site.client.run("cluster update real --record --record-include pods").await.ok();
    until("Pods to be recorded", async || {
        site.api.under("@0s").get("/api/v1/namespaces/default/pods/noise").await.code == 200
    })
    .await;
    assert_eq!(recorded(&site.api, "settings", 3).await.len(), 3);
    assert!(
        site.client
            .run("cluster update real --record --record-include secrets")
            .await
            .failed()
            .contains("spec.record.include")
    );
    site.client.run("cluster update real --record=false").await.ok();
    assert!(site.client.run("changes").await.failed().contains("cluster update real --record"));

    site.gateway.stop().await;
    for file in
        std::fs::read_dir(site.gateway.data_dir()).unwrap().flatten().filter(|entry| entry.path().is_file())
    {
        let bytes = std::fs::read(file.path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("Y29ycmVjdC1ob3JzZQ"), "{file:?} has the Secret");
    }
}

/// Without its cache, kube-apiserver answers 410 as soon as etcd is compacted.
#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_record_survives_a_restart_and_marks_what_a_410_has_cost() {
    let mut site = Site::kubernetes(Gateway::start().await, &["--watch-cache=false"]).await;
    let direct = site.direct();
    let set = async |value: &str| {
        direct.merge(&format!("{MAPS}/kept"), &json!({"data": {"value": value}})).await.ok()
    };
    let gaps =
        async |api: &Api| api.get("/changes?resource=configmaps").await.ok().items_at(&["gaps"]).to_vec();
    for name in ["kept", "dropped"] {
        direct.post(MAPS, &map("default", name, "1")).await.ok();
    }
    recorded(&site.api, "dropped", 1).await;
    assert_eq!(gaps(&site.api).await, Vec::<Value>::new());

    site.gateway.stop().await;
    set("2").await;
    set("3").await;
    site.gateway.restart().await;
    let api = site.gateway.cluster("real");
    assert_eq!(recorded(&api, "kept", 3).await.len(), 3);
    until("the gap to end", async || gaps(&api).await.iter().any(|gap| gap["until"].is_string())).await;
    assert!(gaps(&api).await.iter().all(|gap| gap["lossy"] == false));

    site.gateway.stop().await;
    set("4").await;
    direct.delete(&format!("{MAPS}/dropped")).await.ok();
    let last = set("5").await;
    site.reference.as_ref().unwrap().compact(last.str_at(&["metadata", "resourceVersion"])).await;
    site.gateway.restart().await;
    let api = site.gateway.cluster("real");
    assert_eq!(recorded(&api, "dropped", 2).await[0]["operation"], "delete");
    let history = api.get(&format!("/history{MAPS}/kept")).await.ok();
    let values =
        history.items_at(&["items"]).iter().map(|version| version.str_at(&["object", "data", "value"]));
    assert_eq!(Vec::from_iter(values), ["1", "2", "3", "5"]);
    until("the loss to be marked", async || {
        gaps(&api).await.iter().any(|gap| gap["lossy"] == true && gap["until"].is_string())
    })
    .await;
    assert!(
        site.gateway
            .client()
            .run("changes --clusterid real")
            .await
            .stderr
            .contains("only the outcome of changes made then is known")
    );
}

#[tokio::test]
#[ignore = "needs Postgres and kube-apiserver"]
async fn another_replica_takes_a_record_over_and_misses_nothing() {
    let mut site = Site::kubernetes(Gateway::on_postgres().await, &[]).await;
    let direct = site.direct();
    let replica = site.gateway.replica().await;
    let other = replica.cluster("real");

    // The first replica records, and learns from the second who has written.
    other.post(MAPS, &map("default", "counter", "0")).await.ok();
    assert_eq!(recorded(&other, "counter", 1).await[0]["user"], "admin");

    // A revert waits for the record to have the whole changeset.
    site.gateway.kill();
    let items = json!([{"operation": "create", "object": map("default", "late", "")}]);
    let late = other.post("/changesets", &json!({"items": items})).await.ok();
    let revert = format!("/changesets/{}/revert?dryRun=All", late.str_at(&["changeset"]));
    let answer = other.post(&revert, &json!({})).await;
    assert!(answer.code == 409 || answer.body["items"][0]["outcome"] == "deleted", "{}", answer.body);

    for value in 1..10 {
        direct.merge(&format!("{MAPS}/counter"), &json!({"data": {"value": value.to_string()}})).await.ok();
    }
    recorded(&other, "counter", 10).await;
    let history = other.get(&format!("/history{MAPS}/counter")).await.ok();
    let values =
        history.items_at(&["items"]).iter().map(|version| version.str_at(&["object", "data", "value"]));
    assert_eq!(String::from_iter(values), "0123456789");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_record_works_through_an_agent_and_obeys_the_rbac_of_a_cluster_with_impersonation() {
    let gateway = Gateway::start().await;
    let reference = Reference::start(&[]).await;
    let direct = reference.api();
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    for (collection, kind, name) in
        [("clusterrolebindings", "Group", "bcs:admins"), ("namespaces/default/rolebindings", "User", "ann")]
    {
        let binding = json!({
            "metadata": {"name": "gateway"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": kind, "name": name}],
        });
        direct.post(&format!("{rbac}/{collection}"), &binding).await.ok();
    }
    let _agent =
        Agent::connect(&gateway.add_for_agents("far", "--record --impersonate").await, &direct).await;
    let api = gateway.cluster("far");
    let ann = gateway.user_with_role("ann", "admin", "far").await;
    until("the record to begin", async || api.get("/changes").await.code == 200).await;

    let objects = json!([map("default", "own", ""), map("kube-public", "other", "")]).to_string();
    let id = gateway.client().feed("apply --clusterid far --atomic", objects).await.committed();
    assert_eq!(summary(ann.get("/changes").await.ok().items_at(&["items"])), ["create ConfigMap own"]);
    ann.under("@0s").get(&format!("{MAPS}/own")).await.ok();
    ann.under("@0s").get("/api/v1/namespaces/kube-public/configmaps").await.expect(403);
    ann.post(&format!("/changesets/{id}/revert"), &json!({})).await.expect(403);

    api.post(&format!("/changesets/{id}/revert"), &json!({})).await.ok();
    direct.get(&format!("{MAPS}/own")).await.expect(404);
}

/// The gaps in the record of a cluster that refuses the first watches of ConfigMaps, while one is created.
async fn gaps_after_refused_watches(direct: &Api, name: &'static str, refusals: usize) -> Vec<Value> {
    let watches = Arc::new(AtomicUsize::new(0));
    let direct = direct.clone();
    let pass_on = async move |uri: Uri| {
        if uri.to_string().starts_with("/api/v1/configmaps?watch=true") {
            let earlier = watches.fetch_add(1, Ordering::SeqCst);
            if earlier == 0 {
                direct.post(MAPS, &map("default", name, "1")).await.ok();
            }
            if earlier < refusals {
                return (StatusCode::TOO_MANY_REQUESTS, "storage is (re)initializing").into_response();
            }
        }
        let answer = direct.request("GET", &uri.to_string()).send().await.unwrap();
        axum::http::Response::from(answer).into_response()
    };
    let front = HttpsServer::start(Router::new().fallback(get(pass_on)), &[]).await;
    let gateway = Gateway::start().await;
    let api = gateway.add_kubernetes("real", &Api::new(&front.url, "token", &front.ca)).await;
    gateway.client().run("cluster update real --record").await.ok();
    recorded(&api, name, 1).await;
    api.get("/changes?resource=configmaps").await.ok().items_at(&["gaps"]).to_vec()
}

/// kube-apiserver refuses watches like this while it fills the cache of a kind that has just been defined.
#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_first_watch_that_is_refused_for_a_moment_leaves_no_gap_and_a_longer_refusal_does() {
    let reference = Reference::start(&[]).await;
    assert_eq!(gaps_after_refused_watches(&reference.api(), "brief", 2).await, Vec::<Value>::new());
    assert_eq!(gaps_after_refused_watches(&reference.api(), "long", 6).await.len(), 1);
}
