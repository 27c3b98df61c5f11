//! The manifests and the chart. No container is run here: a Pod is played by a process in a mount namespace.

use std::fs;

use bcs_model::codec;
use bcs_model::json::ValueExt;
use bcs_tests::{Gateway, Process, Reference, Scratch, Tool, installed, repository, until};
use serde_json::Value;

use crate::cluster_status::until_status;

const GATEWAY: &str = env!("CARGO_BIN_EXE_gateway-under-test");

/// The objects by kind, without the two values that differ with each enrolment.
fn comparable(manifests: &str) -> Value {
    let mut by_kind = Value::Null;
    for mut object in codec::yaml_documents(manifests).unwrap().into_iter().map(|document| document.value) {
        object.remove_at(&["data", "agent.yaml"]);
        object.remove_at(&["spec", "template", "metadata", "annotations", "gateway.bcs.io/enrolment"]);
        if !object.is_null() && object["kind"] != "Namespace" {
            by_kind.set_at(&[object.str_at(&["kind"])], object.clone());
        }
    }
    by_kind
}

#[tokio::test]
#[ignore = "needs Helm"]
async fn the_chart_makes_what_the_manifests_hold() {
    let gateway = Gateway::start().await;
    let helm = Tool::new(installed("helm"));
    helm.folder.write("agent.yaml", gateway.add_for_agents("far", "").await);
    let template = format!(
        "template bcs-agent '{}/deploy/agent-chart' -n bcs-system --set image.repository=bcs-gateway",
        repository().display()
    );
    assert!(helm.run(&template).await.failed().contains("bcs-client cluster agent ID -o config"));
    let rendered = comparable(&helm.run(&format!("{template} --set-file config=agent.yaml")).await.ok());
    let printed = gateway.client().run("cluster agent far").await;
    assert!(printed.stderr.contains("--image") && printed.stderr.contains("--gateway-url"), "{printed:?}");
    assert_eq!(rendered, comparable(&printed.ok()));
    assert_eq!(rendered.as_object().unwrap().len(), 4);
}

#[tokio::test]
#[ignore = "needs kube-apiserver, kubectl and mount namespaces"]
async fn the_manifests_run_an_agent_as_its_pods_own_account() {
    let (gateway, reference) = tokio::join!(Gateway::start(), Reference::start(&[]));
    let real = reference.api();
    let kubectl = Tool::kubectl(&real);
    gateway.add_for_agents("far", "").await;
    kubectl.run("create namespace bcs-system --save-config").await.ok();
    kubectl.run("label namespace bcs-system pod-security.kubernetes.io/warn=restricted").await.ok();
    let applied = kubectl.feed("apply -f -", gateway.client().run("cluster agent far").await.ok()).await;
    assert_eq!(applied.stderr, "");

    // Do what a kubelet does with the Deployment's Pod.
    let pod = Scratch::default();
    let secret = kubectl.run("get secret bcs-agent -n bcs-system -o json").await.json();
    pod.write("config/agent.yaml", codec::base64(secret.str_at(&["data", "agent.yaml"])).unwrap());
    pod.write("run/secrets/kubernetes.io/serviceaccount/ca.crt", &real.ca);
    let token = kubectl.run("create token bcs-agent -n bcs-system").await.ok();
    pod.write("run/secrets/kubernetes.io/serviceaccount/token", token);
    fs::create_dir(pod.path().join("run/bcs-agent")).unwrap();
    let deployment = kubectl.run("get deployment bcs-agent -n bcs-system -o json").await.json();
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let arguments =
        container.items_at(&["args"]).iter().map(|word| word.str_at(&[]).replace("/etc/bcs-agent", "config"));
    let mut command = pod.command("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        r#"mount -n --bind run /run && exec "$@""#,
        "pod",
        GATEWAY,
    ]);
    command
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", real.port().to_string());
    let _agent = Process::spawn(command.args(arguments));

    until_status(&gateway, "far", "Ready").await;
    let probed = container["readinessProbe"]["exec"]["command"][2].str_at(&[]).trim_start_matches('/');
    until("the Pod to be ready", async || pod.path().join(probed).exists()).await;
    Tool::kubectl(&gateway.cluster("far")).run("create namespace through-the-agent").await.ok();
}
