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

#[tokio::test]
async fn an_object_with_values_of_the_wrong_type_is_named_and_can_be_labelled_corrected_and_deleted() {
    let mut gateway = Gateway::start().await;
    let class = |name: &str| {
        let mut class = stored(
            "storage.k8s.io/v1",
            "StorageClass",
            name,
            json!({"provisioner": "a", "parameters": {"replicas": 3}}),
        );
        class.remove_at(&["metadata", "namespace"]);
        class.set_at(&["metadata", "finalizers"], json!(["example.com/keep"]));
        class
    };
    let mut definition = stand_in("storage.k8s.io", "StorageClass", "storageclasses");
    definition["spec"]["scope"] = "Cluster".into();
    let objects = [
        ("/apiextensions.k8s.io/customresourcedefinitions/storageclasses.storage.k8s.io", &definition),
        ("/storage.k8s.io/storageclasses/kept", &class("kept")),
        ("/storage.k8s.io/storageclasses/unwanted", &class("unwanted")),
    ];
    let local = store_unchecked(&mut gateway, &objects).await;
    let [kept, unwanted] =
        ["kept", "unwanted"].map(|name| format!("/apis/storage.k8s.io/v1/storageclasses/{name}"));

    let labelled = local.merge(&kept, &json!({"metadata": {"labels": {"a": "b"}}})).await.ok();
    assert_eq!(labelled["parameters"], json!({"replicas": 3}));
    assert!(gateway.log().lines().any(|line| line.contains("does not fit") && line.contains("unwanted")));
    local.merge(&kept, &json!({"parameters": {"replicas": 4}})).await.expect(422);
    local.merge(&kept, &json!({"parameters": {"replicas": "3"}})).await.ok();
    local.merge(&kept, &json!({"parameters": {"replicas": "4"}})).await.expect(422);

    local.delete(&unwanted).await.ok();
    local.merge(&unwanted, &json!({"metadata": {"finalizers": null}})).await.ok();
    gone(&local, &unwanted).await;
}

#[tokio::test]
async fn a_stand_in_is_not_served_at_its_own_version_and_the_client_neither_copies_it_nor_fears_for_its_objects()
 {
    let mut gateway = Gateway::start().await;
    let mut definition = stand_in("networking.k8s.io", "NetworkPolicy", "networkpolicies");
    definition["spec"]["versions"][0]["name"] = "v1beta1".into();
    definition["status"]["storedVersions"] = json!(["v1beta1"]);
    let policy =
        stored("networking.k8s.io/v1beta1", "NetworkPolicy", "a", json!({"spec": {"podSelector": {}}}));
    let objects = [
        ("/apiextensions.k8s.io/customresourcedefinitions/networkpolicies.networking.k8s.io", &definition),
        ("/networking.k8s.io/networkpolicies/default/a", &policy),
    ];
    let local = store_unchecked(&mut gateway, &objects).await;
    local.get(&POLICIES.replace("v1", "v1beta1")).await.expect(404);
    let editor = gateway.user_with_role("ann", "editor", "local").await;
    editor.delete(&format!("{POLICIES}/a")).await.expect(403);

    let client = gateway.client();
    for (id, only) in [("all", ""), ("one", "-t networkpolicy")] {
        let other = gateway.add_mesos(id).await;
        client.run(&format!("copy --from local --to {id} {only}")).await.ok();
        other.get(&format!("{POLICIES}/a")).await.ok();
    }
    let deletion = client.run("delete -t crd -n networkpolicies.networking.k8s.io --clusterid local").await;
    assert!(!deletion.stderr.contains("with it") && !deletion.ok().contains("with it"));
    assert_eq!(local.get(&format!("{POLICIES}/a")).await.ok().uid(), policy.uid());
}

#[tokio::test]
async fn a_thousand_old_faults_hide_no_new_one() {
    let mut gateway = Gateway::start().await;
    let rules = vec![json!({"ports": [{"port": 80, "protocol": "Pigeon"}]}); 1000];
    let spec = json!({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": rules});
    let policy = stored("networking.k8s.io/v1", "NetworkPolicy", "a", json!({"spec": spec}));
    let local =
        store_unchecked(&mut gateway, &[("/networking.k8s.io/networkpolicies/default/a", &policy)]).await;
    local.merge(&format!("{POLICIES}/a"), &json!({"spec": {"policyTypes": ["Sideways"]}})).await.expect(422);
    local.merge(&format!("{POLICIES}/a"), &json!({"metadata": {"labels": {"a": "b"}}})).await.ok();
}
