//! `diff` and `copy` cover all that users made, and what is copied starts its new life without harm.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, Process, Reference, Tool, installed};
use serde_json::{Value, json};

use crate::site::Site;
use crate::widgets::{at, definition, gone, widget, with_widgets};

/// What a small application is made of. It asks for an address and one node port, and leaves the other to the cluster.
const SHOP: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: example.invalid/web}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  clusterIP: 10.96.0.53
  externalTrafficPolicy: Local
  selector: {app: web}
  ports: [{name: http, port: 80}, {name: admin, port: 81, nodePort: 30081}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prices}
data: {tea: '3'}
---
apiVersion: v1
kind: Secret
metadata: {name: password}
stringData: {password: one}
---
apiVersion: v1
kind: Secret
metadata: {name: a-token, annotations: {kubernetes.io/service-account.name: robot}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: migrate, image: example.invalid/migrate}]}
";
const SHOP_OBJECTS: usize = 8;

/// Runs all of kube-controller-manager's default controllers until the result is dropped.
fn run_controllers(api: &Api) -> (Process, Tool) {
    let tool = Tool::with_kubeconfig(installed("kube-controller-manager"), api);
    tool.folder.write("ca.crt", &api.ca);
    tool.folder.write("accounts.key", bcs_tests::Authority::default().server(&["unused"]).key);
    let process = tool.spawn(
        "--kubeconfig=.kube/config --leader-elect=false --secure-port=0 --root-ca-file=ca.crt \
         --service-account-private-key-file=accounts.key --kube-api-qps=1000 --kube-api-burst=1000",
    );
    (process, tool)
}

async fn job_pods(site: &Site, job: &str) -> Vec<String> {
    site.names(&site.path("api/v1", &format!("pods?labelSelector=job-name%3D{job}"))).await
}

/// Returns once the Job controller has started a Job that was made after all the others.
async fn let_jobs_start(site: &Site) {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    let job = json!({"metadata": {"name": "later"}, "spec": {"template": {"spec": pod}}});
    site.api.post(&site.path("apis/batch/v1", "jobs"), &job).await.ok();
    site.once(&site.path("apis/batch/v1", "jobs/later"), |job| job["status"]["active"] == 1).await;
    site.client.run("delete -t job -n later").await.ok();
}

async fn controllers_have_acted(site: &Site) {
    let has_revision =
        |web: &Value| web["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "1";
    site.once(&site.path("apis/apps/v1", "deployments/web"), has_revision).await;
    site.once(&site.path("api/v1", "pods?labelSelector=app%3Dweb"), |pods| pods["items"] != json!([])).await;
    site.once(&site.path("api/v1", "configmaps/kube-root-ca.crt"), |_| true).await;
    site.once(&site.path("api/v1", "endpoints/web"), |_| true).await;
    site.once(&site.path("api/v1", "secrets/a-token"), |secret| secret["data"]["token"].is_string()).await;
}

#[tokio::test]
#[ignore = "needs Postgres, kube-apiserver and kube-controller-manager"]
async fn an_application_moves_between_clusters_that_run_the_stock_controllers() {
    let (gateway, first, second) =
        tokio::join!(Gateway::on_postgres(), Reference::start(&[]), Reference::start(&[]));
    let _controllers = [run_controllers(&first.api()), run_controllers(&second.api())];
    gateway.add_kubernetes("old", &first.api()).await;
    gateway.add_kubernetes("new", &second.api()).await;
    let old = Site::new(&gateway, "old", "shop").await;
    let new = Site::new(&gateway, "new", "shop").await;
    let client = &old.client;
    client.feed("apply", SHOP).await.ok();
    controllers_have_acted(&old).await;
    let job = old.path("apis/batch/v1", "jobs/migrate");
    old.once(&job, |job| job["status"]["active"] == 1).await;
    let pod = old.path("api/v1", &format!("pods/{}/status", job_pods(&old, "migrate").await[0]));
    old.api.merge(&pod, &json!({"status": {"phase": "Succeeded"}})).await.ok();
    old.once(&job, |job| job["status"]["completionTime"].is_string()).await;

    let before = client.run("diff --from old --to new").await;
    assert_eq!(before.stdout.matches("only in old: ").count(), SHOP_OBJECTS, "{before:?}");
    assert_eq!(before.stdout.lines().count(), SHOP_OBJECTS, "{before:?}");
    for left_out in ["ClusterRole (", "ConfigMap (", "Pod (", "ReplicaSet (", "events", "leases", "nodes"] {
        assert!(before.stderr.contains(left_out), "{left_out} in {before:?}");
    }

    // By way of a Mesos-style cluster, so that both drivers are read and written.
    for (from, to) in [("old", "local"), ("local", "new")] {
        let copied = client.run(&format!("copy --from {from} --to {to}")).await.ok();
        assert!(
            copied.ends_with(&format!("verified {SHOP_OBJECTS} objects in cluster {to:?}\n")),
            "{copied}"
        );
    }
    controllers_have_acted(&new).await;
    let_jobs_start(&new).await;
    assert_eq!(job_pods(&new, "migrate").await, [""; 0]);
    let copy = new.api.get(&job).await.ok();
    assert_eq!((&copy["status"]["succeeded"], &copy["spec"]["suspend"]), (&json!(1), &json!(false)));
    let token = old.path("api/v1", "secrets/a-token");
    assert_ne!(
        new.api.get(&token).await.ok()["data"]["token"],
        old.api.get(&token).await.ok()["data"]["token"]
    );
    let service = new.api.get(&new.path("api/v1", "services/web")).await.ok();
    assert_eq!(service["spec"]["ports"][1]["nodePort"], 30081);
    assert_eq!(service["spec"]["clusterIP"], "10.96.0.53");
    for other in ["local", "new"] {
        let same = client.run(&format!("diff --from old --to {other}")).await;
        assert!(!same.stderr.contains("warning"), "{same:?}");
        assert_eq!(same.ok(), "");
    }
    assert_eq!(
        client.run("copy --from old --to new").await.ok().matches(" unchanged\n").count(),
        SHOP_OBJECTS
    );

    new.api.merge(&new.path("api/v1", "configmaps/prices"), &json!({"data": {"tea": "4"}})).await.ok();
    new.api.merge(&new.path("apis/apps/v1", "deployments/web"), &json!({"spec": {"replicas": 2}})).await.ok();
    new.api
        .merge(&new.path("api/v1", "secrets/password"), &json!({"stringData": {"password": "two"}}))
        .await
        .ok();
    let drift = client.run("diff --from old --to new").await;
    assert_eq!(drift.stderr.lines().last(), Some("3 of 8 objects differ"), "{drift:?}");
}

#[tokio::test]
async fn built_in_objects_are_compared_and_copied_by_default() {
    let gateway = Gateway::start().await;
    gateway.add_mesos("other").await;
    let Site { client, api, .. } = Site::new(&gateway, "local", "shop").await;
    client.feed("apply", SHOP).await.ok();
    let lease = json!({"metadata": {"name": "leader"}});
    api.post("/apis/coordination.k8s.io/v1/namespaces/shop/leases", &lease).await.ok();
    api.merge("/apis/apps/v1/namespaces/shop/deployments/web", &json!({"spec": {"replicas": 7}})).await.ok();

    for (flags, count) in [("", SHOP_OBJECTS), ("-ns shop", SHOP_OBJECTS - 1)] {
        let before = client.run(&format!("diff --from local --to other {flags}")).await;
        assert_eq!((before.code, before.stdout.lines().count()), (Some(1), count), "{before:?}");
    }
    let copied = client.run("copy --from local --to other").await;
    assert!(copied.stderr.contains("left out") && copied.stderr.contains("leases"), "{copied:?}");
    assert!(copied.ok().ends_with("verified 8 objects in cluster \"other\"\n"));
    assert_eq!(client.run("diff --from local --to other").await.ok(), "");

    // A copy's fields stay with those who set them, so the files go on as they would have in the original.
    assert_eq!(client.feed("apply --clusterid other", SHOP).await.ok().matches(" unchanged\n").count(), 8);
    assert_eq!(
        client.run("inspect -t deployment -n web --clusterid other").await.json()["spec"]["replicas"],
        7
    );
}

#[tokio::test]
async fn a_caller_who_cannot_read_every_kind_gets_no_all_clear() {
    let gateway = Gateway::start().await;
    gateway.add_mesos("other").await;
    let secret = json!({"metadata": {"name": "unseen"}});
    gateway.cluster("local").post("/api/v1/namespaces/default/secrets", &secret).await.ok();
    gateway.create("Grant", "ann", json!({"user": "ann", "role": "viewer", "fleet": "all"})).await.ok();
    let viewer = Tool::client(&gateway.user("ann", &[]).await);

    for (command, code) in [("diff", 2), ("copy", 1)] {
        let output = viewer.run(&format!("{command} --from local --to other")).await;
        assert_eq!(output.code, Some(code), "{output:?}");
        assert!(
            output.stderr.contains("cannot read secrets") && output.stderr.contains("--partial"),
            "{output:?}"
        );
    }
    let partial = viewer.run("diff --from local --to other --partial").await;
    assert!(partial.stderr.contains("passing over secrets"), "{partial:?}");
    assert_eq!(partial.ok(), "");
}

#[tokio::test]
async fn a_token_secret_is_not_written_without_its_account() {
    let gateway = Gateway::start().await;
    let other = gateway.add_mesos("other").await;
    let Site { client, .. } = Site::new(&gateway, "local", "shop").await;
    client.feed("apply", SHOP).await.ok();
    let errors = client.run("copy --from local --to other -t secret").await.failed();
    assert!(errors.contains("a-token in shop: it needs its serviceaccount/robot"), "{errors}");
    other.get("/api/v1/namespaces/shop/secrets/a-token").await.expect(404);
}

#[tokio::test]
#[ignore = "needs kubectl"]
async fn kubectl_waits_for_a_controller_to_see_a_copied_or_undeleted_object() {
    let gateway = Gateway::start().await;
    let ((api, client), other) = tokio::join!(with_widgets(&gateway), gateway.add_mesos("other"));
    let mut open_status = definition();
    let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    open_status["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = status;
    client.feed("apply", json!([open_status, widget("a", 1), widget("b", 1)]).to_string()).await.ok();
    // Controllers say what they have seen in the status, or in each condition.
    let ready = json!({"type": "Ready", "status": "True"});
    let mut ready_at_first = ready.clone();
    ready_at_first["observedGeneration"] = json!(1);
    let statuses = [
        ("a", json!({"observedGeneration": 1, "conditions": [ready]})),
        ("b", json!({"conditions": [ready_at_first]})),
    ];
    let is_ready = async |api: &Api, name: &str| {
        let wait = format!("wait --for=condition=Ready --timeout=0 -n team widget/{name}");
        Tool::kubectl(api).run(&wait).await.code == Some(0)
    };
    for (name, status) in &statuses {
        api.merge(&format!("{}/status", at(name)), &json!({"status": status})).await.ok();
        assert!(is_ready(&api, name).await);
        api.merge(&at(name), &json!({"spec": {"size": 2}})).await.ok();
    }

    client.run("copy --from local --to other").await.ok();
    for (name, status) in &statuses {
        api.delete(&at(name)).await.ok();
        gone(&api, &at(name)).await;
        client.run(&format!("rollback -t widget -n {name}")).await.ok();
        for cluster in [&api, &other] {
            assert_eq!(cluster.get(&at(name)).await.ok().items_at(&["status", "conditions"]).len(), 1);
            assert!(!is_ready(cluster, name).await, "{name} at {}", cluster.url);
            cluster.merge(&format!("{}/status", at(name)), &json!({"status": status})).await.ok();
            assert!(is_ready(cluster, name).await);
        }
    }
}

#[tokio::test]
async fn what_people_add_to_a_clusters_own_objects_is_compared_and_not_written_over_unasked() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let other = gateway.add_mesos("other").await;
    let maps = "/api/v1/namespaces/kube-system/configmaps";
    let settings = |address| {
        let labels = json!({"addonmanager.kubernetes.io/mode": "EnsureExists"});
        json!({"metadata": {"name": "proxy", "labels": labels}, "data": {"server": address}})
    };
    local.post(&format!("{maps}?fieldManager=kubeadm"), &settings("first")).await.ok();
    other.post(&format!("{maps}?fieldManager=kubeadm"), &settings("second")).await.ok();
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/cluster-admin";
    assert_eq!(gateway.client().run("diff --from local --to other").await.ok(), "");

    let note = json!({"metadata": {"annotations": {"owner": "platform"}}});
    for path in [&format!("{maps}/proxy"), role] {
        local.merge(&format!("{path}?fieldManager=kubectl-edit"), &note).await.ok();
    }
    let drift = gateway.client().run("diff --from local --to other").await;
    assert_eq!(drift.stderr.lines().last(), Some("2 of 2 objects differ"), "{drift:?}");
    let refusal = gateway.client().run("copy --from local --to other").await.failed();
    assert!(refusal.contains("2 of 2 objects differ"), "{refusal}");
    assert_eq!(other.get(&format!("{maps}/proxy")).await.ok()["data"]["server"], "second");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_pod_moves_with_its_account_and_a_kind_that_the_target_lacks_needs_partial() {
    let flags = [
        "--enable-admission-plugins=ServiceAccount",
        "--feature-gates=ClusterTrustBundle=true",
        "--runtime-config=certificates.k8s.io/v1beta1=true",
    ];
    let (gateway, reference) = tokio::join!(Gateway::start(), Reference::start(&flags));
    let new = gateway.add_kubernetes("new", &reference.api()).await;
    let client = gateway.client();
    let account = json!({
        "apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "ci"}, "imagePullSecrets": [{"name": "key"}],
    });
    let spec = json!({"serviceAccountName": "ci", "containers": [{"name": "a", "image": "a"}]});
    let file =
        json!([account, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tool"}, "spec": spec}]);
    let rehearsed = client.feed("apply --clusterid new --dry-run", file.to_string()).await.ok();
    assert!(rehearsed.contains("pod/tool not checked"), "{rehearsed}");
    client.feed("apply --clusterid local", file.to_string()).await.ok();
    client.run("copy --from local --to new --dry-run").await.ok();
    assert!(client.run("copy --from local --to new").await.ok().contains("verified 2 objects"));
    let copied = new.get("/api/v1/namespaces/default/pods/tool").await.ok();
    assert_eq!(copied["spec"]["imagePullSecrets"], json!([{"name": "key"}]));

    let bundle = json!({"metadata": {"name": "roots"}, "spec": {"trustBundle": reference.authority.pem()}});
    new.post("/apis/certificates.k8s.io/v1beta1/clustertrustbundles", &bundle).await.ok();
    let other = gateway.add_mesos("other").await;
    let refusal = client.run("copy --from new --to other").await.failed();
    assert!(refusal.contains("does not serve clustertrustbundles.certificates.k8s.io"), "{refusal}");
    other.get("/api/v1/namespaces/default/serviceaccounts/ci").await.expect(404);
    let partial = client.run("copy --from new --to other --partial").await.ok();
    assert!(partial.ends_with("but not the types that were passed over\n"), "{partial}");
}
