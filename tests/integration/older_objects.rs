//! Objects that an earlier release stored without today's checks, or under a definition that stood in for a kind.

use bcs_model::json::ValueExt;
use bcs_store::{Class, Keep, Keyring, Location, Options, Store, Transaction};
use bcs_tests::{Api, Gateway};
use serde_json::{Value, json};

use crate::widgets::gone;

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const POLICIES: &str = "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies";

/// Puts objects under their keys in the cluster `local`, behind the back of a stopped gateway.
async fn store_unchecked(gateway: &mut Gateway, objects: &[(&str, &Value)]) -> Api {
    gateway.cluster("local").get("/api/v1/namespaces").await.ok();
    gateway.stop().await;
    let unused_keys = Keyring::new([("unused", [0; 32])]).unwrap();
    let store = Store::open(Options::new(Location::Sqlite(gateway.data_dir().join("bcs.db")), unused_keys))
        .await
        .unwrap();
    let local = store.clusters().await.unwrap().into_iter().find(|cluster| cluster.name == "local").unwrap();
    let view = store.view(&local).await.unwrap();
    let mut transaction = Transaction::new(view.current(), "an earlier release");
    for (key, object) in objects {
        transaction.put(key, object.to_string().into(), Class { encrypted: false, keep: Keep::Version });
    }
    view.commit(transaction).await.unwrap();
    store.close().await;
    drop((view, store));
    gateway.restart().await;
    gateway.cluster("local")
}

/// The server's part of an object in the namespace `default`, added to the given fields.
fn stored(api_version: &str, kind: &str, name: &str, mut object: Value) -> Value {
    object["apiVersion"] = api_version.into();
    object["kind"] = kind.into();
    let uid = uuid::Uuid::new_v4();
    object["metadata"] = json!({"name": name, "namespace": "default", "uid": uid, "generation": 1, "creationTimestamp": "2026-01-01T00:00:00Z"});
    object
}

/// An established definition of any object, in one of Kubernetes' own groups.
fn stand_in(group: &str, kind: &str, plural: &str) -> Value {
    let names = json!({"kind": kind, "listKind": format!("{kind}List"), "plural": plural, "singular": kind.to_lowercase()});
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    let conditions = ["NamesAccepted", "Established"].map(|name| json!({"type": name, "status": "True"}));
    let fields = json!({
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version], "conversion": {"strategy": "None"}},
        "status": {"acceptedNames": names, "conditions": conditions, "storedVersions": ["v1"]},
    });
    let mut definition =
        stored("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), fields);
    definition.remove_at(&["metadata", "namespace"]);
    definition.set_at(&["metadata", "annotations", "api-approved.kubernetes.io"], "unapproved, a stand-in");
    definition
}

#[tokio::test]
async fn an_object_that_is_invalid_today_can_be_updated_but_not_made_worse() {
    let mut gateway = Gateway::start().await;
    let volume = json!({"name": "data", "nfs": {"server": "files", "path": "relative"}});
    let pod = json!({"containers": [{"name": "a", "image": "a:1"}], "volumes": [volume]});
    let spec = json!({"selector": {"matchLabels": {"app": "a"}}, "template": {"metadata": {"labels": {"app": "a"}}, "spec": pod}});
    let old = stored("apps/v1", "Deployment", "old", json!({"spec": spec}));
    let local = store_unchecked(&mut gateway, &[("/apps/deployments/default/old", &old)]).await;

    let deployments = "/apis/apps/v1/namespaces/default/deployments";
    let refusal =
        local.post(deployments, &json!({"metadata": {"name": "new"}, "spec": spec})).await.expect(422);
    assert!(refusal.str_at(&["message"]).contains("must be an absolute path"), "{refusal}");
    let path = format!("{deployments}/old");
    let with_pod = |pod: Value| json!({"spec": {"template": {"spec": pod}}});
    local.merge(&path, &with_pod(json!({"containers": [{"name": "a", "image": "a:2"}]}))).await.ok();
    local.merge(&format!("{path}/scale"), &json!({"spec": {"replicas": 3}})).await.ok();
    local.merge(&format!("{path}/status"), &json!({"status": {"replicas": 3}})).await.ok();
    let worse = json!({"name": "data", "nfs": {"server": "files", "path": "another"}});
    local.merge(&path, &with_pod(json!({"volumes": [worse]}))).await.expect(422);
    local.delete(&path).await.ok();
}

#[tokio::test]
async fn the_built_in_kind_takes_over_the_objects_of_its_stand_in_and_keeps_them_when_that_is_deleted() {
    let mut gateway = Gateway::start().await;
    let policy =
        |name, spec: Value| stored("networking.k8s.io/v1", "NetworkPolicy", name, json!({"spec": spec}));
    let usual =
        policy("usual", json!({"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}], "note": "mine"}));
    let odd = policy("odd", json!({"podSelector": "all"}));
    let objects = [
        (
            "/apiextensions.k8s.io/customresourcedefinitions/networkpolicies.networking.k8s.io",
            &stand_in("networking.k8s.io", "NetworkPolicy", "networkpolicies"),
        ),
        ("/networking.k8s.io/networkpolicies/default/usual", &usual),
        ("/networking.k8s.io/networkpolicies/default/odd", &odd),
    ];
    let local = store_unchecked(&mut gateway, &objects).await;

    let listed = local.get(POLICIES).await.ok()["items"].take();
    assert_eq!([listed[0].uid(), listed[1].uid()], [odd.uid(), usual.uid()]);
    assert_eq!(listed[0]["spec"], odd["spec"]);
    let ingress = json!([{"ports": [{"port": 80, "protocol": "TCP"}]}]);
    assert_eq!(
        listed[1]["spec"],
        json!({"podSelector": {}, "ingress": ingress, "policyTypes": ["Ingress"], "note": "mine"})
    );
    let resources = local.get("/apis/networking.k8s.io/v1").await.ok();
    assert_eq!(
        resources.items_at(&["resources"]).iter().filter(|found| found["name"] == "networkpolicies").count(),
        1
    );

    let definition = format!("{DEFINITIONS}/networkpolicies.networking.k8s.io");
    local.delete(&definition).await.ok();
    gone(&local, &definition).await;
    assert_eq!(local.get(POLICIES).await.ok()["items"], listed);
    local.merge(&format!("{POLICIES}/usual"), &json!({"metadata": {"labels": {"a": "b"}}})).await.ok();
    local.merge(&format!("{POLICIES}/odd"), &json!({"spec": {"podSelector": {}}})).await.ok();
    local.delete(&format!("{POLICIES}/odd")).await.ok();
}

#[tokio::test]
async fn a_stand_in_of_another_scope_goes_on_serving_its_objects() {
    let mut gateway = Gateway::start().await;
    let class = stored("storage.k8s.io/v1", "StorageClass", "disks", json!({"provisioner": "a"}));
    let objects = [
        (
            "/apiextensions.k8s.io/customresourcedefinitions/storageclasses.storage.k8s.io",
            &stand_in("storage.k8s.io", "StorageClass", "storageclasses"),
        ),
        ("/storage.k8s.io/storageclasses/default/disks", &class),
    ];
    let local = store_unchecked(&mut gateway, &objects).await;
    let path = "/apis/storage.k8s.io/v1/namespaces/default/storageclasses/disks";
    assert_eq!(local.merge(path, &json!({"provisioner": "b"})).await.ok().uid(), class.uid());
}
