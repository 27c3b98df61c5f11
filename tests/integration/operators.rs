//! Operators and controllers that know nothing of the gateway.

use bcs_model::json::ValueExt;
use bcs_tests::{Gateway, Process, Tool, installed};
use serde_json::{Value, json};

use crate::examples::{listed, meaning};
use crate::site::{Site, example, on_both_drivers};

const APPS: &str = "apis/apps/v1";
const BATCH: &str = "apis/batch/v1";
const CORE: &str = "api/v1";

/// One of the operators in `examples/operators`, which runs until this is dropped.
pub(crate) struct Operator {
    process: Process,
    _home: Tool,
}

impl Operator {
    fn start(site: &Site, name: &str) -> Self {
        let home = Tool::with_kubeconfig(env!("CARGO_BIN_EXE_operators-under-test").into(), &site.api);
        Self { process: home.spawn(&format!("{name} --namespace {}", site.namespace)), _home: home }
    }

    pub(crate) async fn with_example(site: &Site, name: &str) -> Self {
        site.client.run(&format!("apply --strict -f {}", example(name))).await.ok();
        Self::start(site, name)
    }
}

fn guestbook(site: &Site) -> String {
    site.path("apis/apps.example.com/v1", "visitorsapps/guestbook")
}

/// Does the part of the kubelet and the controllers, which would make the database ready.
async fn deploy_guestbook(site: &Site) -> Value {
    site.once(&guestbook(site), |app| app["status"]["phase"] == "WaitingForDatabase").await;
    assert_eq!(site.names(&site.path(APPS, "deployments")).await, ["guestbook-database"]);
    let ready = json!({"status": {"replicas": 1, "readyReplicas": 1}});
    site.api.merge(&site.path(APPS, "deployments/guestbook-database/status"), &ready).await.ok();
    site.once(&guestbook(site), |app| app["status"]["phase"] == "Deployed").await
}

#[tokio::test]
#[ignore = "needs Postgres and kube-apiserver"]
async fn the_visitors_operator_waits_for_its_database_and_follows_changes_under_a_new_leader() {
    on_both_drivers("visitors", async |_, site| {
        let mut leader = Operator::with_example(&site, "visitors").await;
        leader.process.prints("is the leader").await;
        let deputy = Operator::start(&site, "visitors");
        deputy.process.prints("is waiting for the lease").await;
        let status = deploy_guestbook(&site).await["status"].take();
        assert!(status.str_at(&["backendImage"]).contains("visitors-service"));
        assert!(status.str_at(&["frontendImage"]).contains("visitors-webui"));
        let secret = site.path(CORE, "secrets/guestbook-database");
        let password = site.api.get(&secret).await.ok()["data"]["password"].take();
        assert!(password.is_string() && !deputy.process.log().contains("is the leader"));

        leader.process.signal("TERM");
        assert!(leader.process.wait().await.success());
        site.api.merge(&guestbook(&site), &json!({"spec": {"size": 4, "title": "访客"}})).await.ok();
        site.once(&guestbook(&site), |app| app["status"]["observedGeneration"] == 2).await;
        assert!(deputy.process.log().contains("is the leader"));
        let service = site.path(CORE, "services/guestbook-backend");
        site.api.delete(&service).await.ok();
        site.once(&service, |_| true).await;

        let deployments = listed(&site, "-t deployments").await;
        assert_eq!(deployments[0]["spec"]["replicas"], 4);
        assert_eq!(deployments[2]["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"], "访客");
        assert_eq!(site.api.get(&secret).await.ok()["data"]["password"], password);
        json!([status, deployments, listed(&site, "-t services").await])
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres and kube-apiserver"]
async fn a_probe_becomes_a_job_or_a_cron_job() {
    on_both_drivers("probes", async |_, site| {
        let _operator = Operator::with_example(&site, "probe").await;
        let probe = |name: &str| site.path("apis/checks.example.com/v1", &format!("probes/{name}"));
        site.once(&probe("smoke"), |probe| probe["status"]["workload"] == "Job/smoke-1").await;
        let job = site.api.get(&site.path(BATCH, "jobs/smoke-1")).await.ok();
        let pod = &job["spec"]["template"]["spec"];
        assert_eq!(pod["containers"][0]["env"][0]["name"], "URL");
        let cron = site.once(&site.path(BATCH, "cronjobs/network"), |_| true).await;
        assert_eq!(cron["spec"]["schedule"], "@every 45m");
        let env = json!([{"name": "SECONDS", "value": "5"}, {"name": "HOST", "value": "guestbook-database"}]);
        assert_eq!(cron["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][1]["env"], env);

        site.api.merge(&probe("smoke"), &json!({"spec": {"policy": {"runInterval": 5}}})).await.ok();
        site.api.merge(&probe("network"), &json!({"spec": {"policy": null}})).await.ok();
        site.once(&probe("smoke"), |probe| probe["status"]["workload"] == "CronJob/smoke").await;
        site.once(&probe("network"), |probe| probe["status"]["workload"] == "Job/network-2").await;
        assert_eq!(site.names(&site.path(BATCH, "jobs")).await, ["network-2"]);
        assert_eq!(site.names(&site.path(BATCH, "cronjobs")).await, ["smoke"]);
        json!([pod, meaning(cron)])
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres, kube-apiserver and kopf"]
async fn a_kopf_operator_keeps_a_finalizer_status_and_a_child() {
    on_both_drivers("banners", async |_, site| {
        site.client.run(&format!("apply --strict -f {}", example("kopf"))).await.ok();
        let kopf = Tool::with_kubeconfig(installed("kopf"), &site.api).env("PYTHONDONTWRITEBYTECODE", "1");
        let operator = kopf.spawn(&format!("run {} --standalone -n banners", example("kopf/banners.py")));
        let path = site.path("apis/notices.example.com/v1", "banners/maintenance");
        let child = site.path(CORE, "configmaps/maintenance-banner");
        let banner =
            site.once(&path, |banner| banner["status"]["publish"]["configMap"] == "maintenance-banner").await;
        assert_eq!(banner.items_at(&["metadata", "finalizers"]).len(), 1);

        site.api.merge(&path, &json!({"spec": {"text": "Open <now>"}})).await.ok();
        let page = site.once(&child, |page| page["data"]["banner.html"] == "<p>Open &lt;now&gt;</p>").await;
        assert_eq!(page["metadata"]["ownerReferences"][0]["uid"], banner.uid());
        site.once(&site.path(CORE, "events"), |events| !events.items_at(&["items"]).is_empty()).await;

        site.api.delete(&path).await.ok();
        operator.prints("Withdrew 'Open <now>'").await;
        site.gone(&path).await;
        // A bare kube-apiserver collects no garbage.
        if site.id == "local" {
            site.gone(&child).await;
        }
        meaning(page)
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres and kube-controller-manager"]
async fn the_controller_manager_makes_and_scales_pods_and_they_go_with_their_owners() {
    let gateway = Gateway::on_postgres().await;
    let site = Site::new(&gateway, "local", "default").await;
    let _operators =
        (Operator::with_example(&site, "visitors").await, Operator::with_example(&site, "probe").await);
    site.client.run(&format!("apply -f {}", example("yarn"))).await.ok();
    let tool = Tool::with_kubeconfig(installed("kube-controller-manager"), &site.api);
    let _manager = tool
        .spawn("--kubeconfig=.kube/config --controllers=deployment,replicaset,job,cronjob --secure-port=0");
    let counted = async |kind: &str, group: &str, labels: &str, count: usize| {
        let path = site.path(group, &format!("{kind}?labelSelector={labels}"));
        site.once(&path, |list| list.items_at(&["items"]).len() == count).await["items"].take()
    };
    let pods = async |labels: &str, count: usize| counted("pods", CORE, labels, count).await;
    // The kubelet's part.
    let report = async |pod: &Value, status: Value| {
        let path = site.path(CORE, &format!("pods/{}/status", pod.name()));
        site.api.merge(&path, &json!({"status": status})).await.ok();
    };

    pods("role=resourcemanager", 1).await;
    pods("role=nodemanager", 2).await;
    for replicas in [4, 1] {
        let scale = json!({"spec": {"replicas": replicas}});
        site.api.merge(&site.path(APPS, "deployments/nodemanager/scale"), &scale).await.ok();
        pods("role=nodemanager", replicas).await;
    }
    let lease =
        site.api.get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager");
    assert!(lease.await.ok()["spec"]["holderIdentity"].is_string());

    report(&pods("job-name=smoke-1", 1).await[0], json!({"phase": "Succeeded"})).await;
    site.once(&site.path(BATCH, "jobs/smoke-1"), |job| job["status"]["completionTime"].is_string()).await;
    // The operator would undo a change to its own CronJob's schedule.
    let mut often = site.api.get(&site.path(BATCH, "cronjobs/network")).await.ok();
    (often["metadata"], often["spec"]["schedule"]) = (json!({"name": "often"}), json!("@every 1s"));
    site.api.post(&site.path(BATCH, "cronjobs"), &often).await.ok();
    site.once(&site.path(BATCH, "cronjobs/often"), |cron| cron["status"]["active"][0]["kind"] == "Job").await;

    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    report(&pods("app.kubernetes.io/component=database", 1).await[0], ready).await;
    pods("app.kubernetes.io/component=backend", 2).await;
    site.api.merge(&guestbook(&site), &json!({"spec": {"size": 3}})).await.ok();
    let of_guestbook = "app.kubernetes.io/instance=guestbook";
    let children = [
        ("deployments", APPS, 3),
        ("replicasets", APPS, 3),
        ("pods", CORE, 5),
        ("services", CORE, 3),
        ("secrets", CORE, 1),
    ];
    for (kind, group, count) in children {
        counted(kind, group, of_guestbook, count).await;
    }
    site.client.run("delete -t visitorsapp -n guestbook").await.ok();
    for (kind, group, _) in children {
        counted(kind, group, of_guestbook, 0).await;
    }
}
