//! `bcs-gateway envtest`, started the way that controller-runtime's envtest starts a control plane.

use std::fs;

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Scratch, TestControlPlane, Tool, until};
use serde_json::{Value, json};

use crate::service_accounts::RBAC;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn gateway() -> Tool {
    Tool::new(env!("CARGO_BIN_EXE_gateway-under-test").into())
}

async fn assets() -> Scratch {
    let folder = Scratch::default();
    let line = gateway().run(&format!("envtest {}", folder.path().display())).await.ok();
    assert_eq!(line, format!("export KUBEBUILDER_ASSETS={}\n", folder.path().display()));
    folder
}

/// Deletes a namespace and an owner, and returns the paths of what only a controller would then remove.
async fn leave_garbage(plane: &TestControlPlane) -> [String; 2] {
    let admin = plane.caller("admin", "system:masters");
    admin.post("/api/v1/namespaces", &json!({"metadata": {"name": "brief"}})).await.ok();
    // No kubelet will ever stop these two.
    let pods = "/api/v1/namespaces/brief/pods";
    for name in ["running", "stopping"] {
        let spec = json!({"nodeName": "node", "containers": [{"name": "a", "image": "a"}]});
        admin.post(pods, &json!({"metadata": {"name": name}, "spec": spec})).await.ok();
    }
    admin.delete(&format!("{pods}/stopping")).await.ok();
    admin.delete("/api/v1/namespaces/brief").await.ok();
    let owner = admin.post(MAPS, &json!({"metadata": {"name": "owner"}})).await.ok();
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid()});
    admin.post(MAPS, &json!({"metadata": {"name": "dependent", "ownerReferences": [reference]}})).await.ok();
    admin.delete(&format!("{MAPS}/owner")).await.ok();
    ["/api/v1/namespaces/brief".into(), format!("{MAPS}/dependent")]
}

#[tokio::test]
async fn garbage_stays_unless_one_variable_is_set() {
    let assets = assets().await;
    let plain = TestControlPlane::start(assets.path(), &[]).await;
    let garbage = leave_garbage(&plain).await;

    // The second one starts, and collects, while the first has the time to do so too.
    let collecting = TestControlPlane::start(assets.path(), &[("BCS_ENVTEST_COLLECT", "true")]).await;
    let admin = collecting.caller("admin", "system:masters");
    for path in leave_garbage(&collecting).await {
        until(&path, async || admin.get(&path).await.code == 404).await;
    }
    for path in garbage {
        plain.caller("admin", "system:masters").get(&path).await.ok();
    }
}

#[tokio::test]
async fn users_are_certificates_and_rbac_judges_them() {
    let assets = assets().await;
    let plane = TestControlPlane::start(assets.path(), &[]).await;
    let (admin, ann) = (plane.caller("admin", "system:masters"), plane.caller("ann", "readers"));
    let service = admin.get("/api/v1/namespaces/default/services/kubernetes").await.ok();
    assert_eq!(service["spec"]["clusterIP"], "10.0.0.1");
    ann.get(MAPS).await.expect(403);
    let binding: Value = json!({
        "metadata": {"name": "readers"}, "roleRef": {"kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "Group", "name": "readers"}],
    });
    admin.post(&format!("{RBAC}/clusterrolebindings"), &binding).await.ok();
    ann.get(MAPS).await.ok();
    ann.post(MAPS, &json!({"metadata": {"name": "a"}})).await.expect(403);

    plane.anonymous().get(MAPS).await.expect(403);
    Answer::to(admin.request("GET", MAPS).header("Impersonate-User", "bob")).await.expect(403);
    let as_master = ann.request("GET", "/api/v1/secrets").header("Impersonate-User", "admin");
    Answer::to(as_master.header("Impersonate-Group", "system:masters")).await.expect(403);
}

#[tokio::test]
async fn it_keeps_nothing_and_ignores_the_settings_of_a_real_gateway() {
    let assets = assets().await;
    let real = Scratch::default();
    let settings = [
        ("BCS_DATA_DIR", real.path().to_str().unwrap()),
        ("BCS_DATABASE_URL", "postgres://127.0.0.1:1/real"),
    ];
    let mut plane = TestControlPlane::start(assets.path(), &settings).await;
    plane.caller("admin", "system:masters").post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    assert_eq!(plane.stop().await, ["apiserver.crt", "apiserver.key", "client-ca.crt"]);
    assert_eq!(real.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn it_listens_only_on_loopback_and_replaces_no_real_program() {
    let assets = assets().await;
    let server = Tool::new(assets.path().join("kube-apiserver"));
    server.run("--help").await.ok();
    let refusal = server.run("--cert-dir=. --secure-port=6443 --bind-address=192.0.2.1").await.failed();
    assert!(refusal.contains("loopback only"), "{refusal}");
    gateway().run(&format!("envtest {}", assets.path().display())).await.ok();

    let taken = Scratch::default();
    let etcd = taken.write("etcd", "the real one");
    let refusal = gateway().run(&format!("envtest {}", taken.path().display())).await.failed();
    assert!(refusal.contains("is another program"), "{refusal}");
    assert_eq!(fs::read_to_string(etcd).unwrap(), "the real one");
}
