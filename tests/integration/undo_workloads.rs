//! Rollbacks and copies of objects that policies, classes and controllers have had a hand in.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, Tool, installed, until};
use serde_json::{Value, json};

use crate::widgets::gone;

const TEAM: &str = "/api/v1/namespaces/team";
const UNDO_TEAM: &str = "rollback -t namespace -n team --clusterid local";
const PRIORITY_CLASSES: &str = "/apis/scheduling.k8s.io/v1/priorityclasses";

async fn with_team(gateway: &Gateway) -> (Api, Tool) {
    let local = gateway.cluster("local");
    local.post("/api/v1/namespaces", &json!({"metadata": {"name": "team"}})).await.ok();
    (local, gateway.client())
}

/// Creates the object `a` in the namespace.
async fn add(api: &Api, plural: &str, spec: Value) -> Value {
    api.post(&format!("{TEAM}/{plural}"), &json!({"metadata": {"name": "a"}, "spec": spec})).await.ok()
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "a", "image": "a"}]})
}

async fn delete(api: &Api, path: &str) {
    api.delete(path).await.ok();
    gone(api, path).await;
}

#[tokio::test]
async fn a_pod_comes_back_and_moves_after_debugging_and_under_a_new_default_class_and_new_limits() {
    let gateway = Gateway::start().await;
    let (local, client) = with_team(&gateway).await;
    let pod = format!("{TEAM}/pods/a");
    add(&local, "pods", pod_spec()).await;
    let debugger = json!({"spec": {"ephemeralContainers": [{"name": "shell", "image": "shell"}]}});
    local.merge(&format!("{pod}/ephemeralcontainers"), &debugger).await.ok();

    let class = json!({"metadata": {"name": "usual"}, "value": 5, "globalDefault": true});
    let other = gateway.add_mesos("other").await;
    other.post(PRIORITY_CLASSES, &class).await.ok();
    client.run("copy --from local --to other").await.ok();
    assert_eq!(other.get(&pod).await.ok()["spec"]["priority"], 5);

    local.post(PRIORITY_CLASSES, &class).await.ok();
    add(&local, "limitranges", json!({"limits": [{"type": "Container", "default": {"cpu": "1"}}]})).await;
    delete(&local, &pod).await;
    client.run("rollback -t pod -n a -ns team --clusterid local").await.ok();
    let back = local.get(&pod).await.ok();
    assert!(back["spec"]["priority"] == 5 && back["status"]["qosClass"] == "Burstable", "{back}");
}

#[tokio::test]
async fn what_a_cluster_assigned_is_still_not_copied_after_a_rollback() {
    let gateway = Gateway::start().await;
    let (local, client) = with_team(&gateway).await;
    add(&local, "services", json!({"type": "NodePort", "ports": [{"port": 80}]})).await;
    let other = gateway.add_mesos("other").await;
    client.run("copy --from local --to other").await.ok();
    let endpoints = json!({"metadata": {"name": "a"}, "subsets": [{"addresses": [{"ip": "10.1.1.1"}]}]});
    local.post(&format!("{TEAM}/endpoints?fieldManager=kube-controller-manager"), &endpoints).await.ok();

    delete(&local, TEAM).await;
    client.run(UNDO_TEAM).await.ok();
    client.run("diff --from local --to other").await.ok();
    client.run("copy --from local --to other").await.ok();
    other.get(&format!("{TEAM}/endpoints/a")).await.expect(404);
}

#[tokio::test]
async fn a_rehearsal_knows_the_policies_and_classes_that_the_real_run_would_write() {
    let gateway = Gateway::start().await;
    let (local, client) = with_team(&gateway).await;
    let other = gateway.add_mesos("other").await;
    // A rehearsal has its objects checked in the namespace `default`, whose own policies must not count.
    for cluster in [&local, &other] {
        let closed = json!({"metadata": {"name": "closed"}, "spec": {"hard": {"pods": "0"}}});
        cluster.post("/api/v1/namespaces/default/resourcequotas", &closed).await.ok();
    }
    let mut privileged = pod_spec();
    privileged["containers"][0]["securityContext"] = json!({"privileged": true});
    add(&local, "pods", privileged).await;
    let mut spec = pod_spec();
    spec["priorityClassName"] = "gold".into();
    let file = json!([
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b", "namespace": "team"}, "spec": spec},
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "gold"}, "value": 9},
    ]);
    client.feed("apply --clusterid local --dry-run", file.to_string()).await.ok();
    client.feed("apply --clusterid local", file.to_string()).await.ok();
    client.run("copy --from local --to other --dry-run").await.ok();

    let label = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}});
    local.merge(TEAM, &label).await.ok();
    assert!(
        client.run("copy --from local --to other --dry-run").await.failed().contains("violates PodSecurity")
    );
    delete(&local, TEAM).await;
    assert!(client.run(UNDO_TEAM).await.failed().contains("violates PodSecurity"));
    local.get(TEAM).await.expect(404);
    client.run(&format!("{UNDO_TEAM} --partial")).await.ok();
    local.get(&format!("{TEAM}/pods/b")).await.ok();
}

#[tokio::test]
#[ignore = "needs kube-controller-manager"]
async fn a_claim_gets_its_retained_volume_back_and_the_rollback_can_be_repeated() {
    let gateway = Gateway::start().await;
    let (local, client) = with_team(&gateway).await;
    let home = Tool::with_kubeconfig(installed("kube-controller-manager"), &local);
    let _manager = home.spawn(
        "--kubeconfig=.kube/config --controllers=persistentvolume-binder,endpoint --leader-elect=false --secure-port=0 \
         --pvclaimbinder-sync-period=1s",
    );
    let volume =
        json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/a"}});
    local
        .post("/api/v1/persistentvolumes", &json!({"metadata": {"name": "disk"}, "spec": volume}))
        .await
        .ok();
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    add(&local, "persistentvolumeclaims", claim).await;
    add(&local, "resourcequotas", json!({"hard": {"persistentvolumeclaims": "1"}})).await;
    add(&local, "services", json!({"selector": {"app": "a"}, "ports": [{"port": 80}]})).await;
    let reaches = async |path: &str, phase: &str| {
        until(&format!("{path} to be {phase}"), async || {
            local.get(path).await.ok()["status"]["phase"] == phase
        })
        .await;
    };
    let (claim, volume) = (format!("{TEAM}/persistentvolumeclaims/a"), "/api/v1/persistentvolumes/disk");
    reaches(&claim, "Bound").await;

    delete(&local, TEAM).await;
    reaches(volume, "Released").await;
    client.run(UNDO_TEAM).await.ok();
    reaches(volume, "Bound").await;
    reaches(&claim, "Bound").await;
    assert_eq!(local.get(volume).await.ok()["spec"]["claimRef"]["uid"], local.get(&claim).await.ok().uid());
    client.run(UNDO_TEAM).await.ok();
}

#[tokio::test]
async fn a_rollback_passes_over_the_revision_that_a_controller_has_noted() {
    let gateway = Gateway::start().await;
    let (local, client) = with_team(&gateway).await;
    let template = client.run("template -t deployment --clusterid local -ns team").await.ok();
    let path = "/apis/apps/v1/namespaces/team/deployments/my-deployment";
    for (revision, image) in [("1", "example:1.0"), ("2", "example:2.0")] {
        client.feed("apply --clusterid local", template.replace("example:1.0", image)).await.ok();
        local
            .merge(
                path,
                &json!({"metadata": {"annotations": {"deployment.kubernetes.io/revision": revision}}}),
            )
            .await
            .ok();
    }
    client.run("rollback -t deployment -n my-deployment --clusterid local -ns team").await.ok();
    assert_eq!(
        local.get(path).await.ok()["spec"]["template"]["spec"]["containers"][0]["image"],
        "example:1.0"
    );
}
