//! Starting, restarting and stopping the gateway.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use bcs_model::codec;
use bcs_model::json::ValueExt;
use bcs_tests::{Database, Gateway, Process, Scratch, Tool, Wire, until};
use serde_json::{Value, json};

const GATEWAY: &str = env!("CARGO_BIN_EXE_gateway-under-test");
const CLUSTERS: &str = "/apis/gateway.bcs.io/v1/clusters";

fn settings(data_dir: &Path) -> Value {
    serde_json::from_slice(&fs::read(data_dir.join("bcs.conf")).unwrap()).unwrap()
}

fn printed_commands(log: &str) -> Vec<&str> {
    log.lines().filter_map(|line| line.strip_prefix("  ")).collect()
}

#[tokio::test]
async fn the_first_start_leaves_private_settings_that_name_the_real_port() {
    let gateway = Gateway::start().await;
    for file in [
        "keys",
        "keys/ca.key",
        "keys/signing.keys",
        "keys/encryption.keys",
        "kubeconfig",
        "bcs.conf",
        "bcs.db",
    ] {
        let mode = fs::metadata(gateway.data_dir().join(file)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{file} is open to others");
    }
    let kubeconfig = codec::yaml(&fs::read(gateway.data_dir().join("kubeconfig")).unwrap()).unwrap().value;
    let servers = kubeconfig.items_at(&["clusters"]).iter().map(|entry| entry.str_at(&["cluster", "server"]));
    assert_eq!(Vec::from_iter(servers), [&gateway.cluster("local").url, &gateway.api.url]);
    assert_eq!(
        Vec::from_iter(kubeconfig.items_at(&["contexts"]).iter().map(|entry| &entry["name"])),
        ["local", "gateway"]
    );
    assert_eq!(kubeconfig["current-context"], "local");
    gateway.cluster("local").get("/api/v1/namespaces/default").await.ok();
}

#[tokio::test]
#[ignore = "needs kubectl"]
async fn kubectl_uses_both_contexts_of_the_written_kubeconfig() {
    let gateway = Gateway::start().await;
    let kubeconfig = gateway.data_dir().join("kubeconfig");
    let kubectl = Tool::kubectl(&gateway.api).env("KUBECONFIG", kubeconfig.to_str().unwrap());
    assert!(kubectl.run("get namespaces").await.ok().contains("default"));
    let cluster = "{apiVersion: gateway.bcs.io/v1, kind: Cluster, metadata: {name: BCS-MESOS-1}, spec: {driver: mesos}}";
    // kubectl itself refuses to patch an object whose name differs from the file's, even in case.
    for cluster in [cluster, cluster.replace("BCS-MESOS", "bcs-mesos").as_str()] {
        kubectl.feed("--context gateway apply -f -", format!("---\n{cluster}")).await.ok();
    }
    let listed = kubectl.run("--context gateway get clusters,fleets,tokens,grants").await.ok();
    assert!(listed.contains("bcs-mesos-1") && listed.contains("DRIVER"), "{listed}");
    kubectl.run("--context gateway delete cluster bcs-mesos-1").await.ok();
}

#[tokio::test]
async fn the_printed_commands_work_as_printed() {
    for flags in [&[][..], &["--data-dir", "it's my data"]] {
        let home = Scratch::default();
        let bin = home.path().join("bin");
        fs::create_dir(&bin).unwrap();
        symlink(env!("CARGO_BIN_EXE_client-under-test"), bin.join("bcs-client")).unwrap();
        let mut start = home.command(GATEWAY);
        start.env("PATH", &bin).args(["--listen", "127.0.0.1:0"]).args(flags);
        let gateway = Process::spawn(&mut start);
        gateway.prints("/docs").await;

        let mut outputs = Vec::new();
        for command in printed_commands(&gateway.log()) {
            let output = home
                .command("/bin/sh")
                .env("PATH", &bin)
                .current_dir("/")
                .args(["-c", command])
                .output()
                .unwrap();
            assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
            outputs.push(String::from_utf8(output.stdout).unwrap());
        }
        let [.., list, console] = outputs.as_slice() else { panic!("{outputs:?}") };
        assert!(list.contains("Hello, world"), "{list}");
        assert!(console.contains("/console/sign-in/link?code="), "{console}");
    }
}

#[tokio::test]
async fn a_restart_keeps_the_token_the_defaults_and_a_removal() {
    let mut gateway = Gateway::start().await;
    gateway
        .add_mesos("kept")
        .await
        .post("/api/v1/namespaces", &json!({"metadata": {"name": "a"}}))
        .await
        .ok();
    gateway.api.delete(&format!("{CLUSTERS}/local")).await.ok();
    let mut before = settings(gateway.data_dir());
    before["clusterid"] = "kept".into();
    fs::write(gateway.data_dir().join("bcs.conf"), before.to_string()).unwrap();

    gateway.restart().await;
    assert_eq!(settings(gateway.data_dir()), before);
    gateway.cluster("kept").get("/api/v1/namespaces/a").await.ok();
    gateway.cluster("local").get("/version").await.expect(404);
}

#[tokio::test]
async fn keys_that_are_not_the_databases_stop_the_start() {
    let mut gateway = Gateway::start().await;
    let keys = gateway.data_dir().join("keys");
    let aside = gateway.data_dir().join("aside");
    gateway.stop().await;
    fs::rename(&keys, &aside).unwrap();
    let log = gateway.try_restart().await.unwrap_err();
    assert!(log.contains("keys do not belong to this database"), "{log}");

    fs::remove_dir_all(&keys).unwrap();
    fs::rename(&aside, &keys).unwrap();
    gateway.restart().await;

    fs::remove_file(keys.join("encryption.keys")).unwrap();
    assert!(gateway.try_restart().await.unwrap_err().contains("encryption.keys"));
}

#[tokio::test]
async fn a_bad_database_url_is_refused_without_being_shown() {
    let start =
        Gateway::builder().flags(&["--database-url", "mysql://root:hunter2@127.0.0.1/bcs"]).try_start();
    let log = start.await.unwrap_err();
    assert!(log.contains("postgres://") && !log.contains("hunter2"), "{log}");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn replicas_may_make_their_first_start_at_once() {
    let database = Database::fresh().await;
    let keys = Scratch::default();
    let builder =
        Gateway::builder().database(&database).flags(&["--keys-dir", keys.path().to_str().unwrap()]);
    let replicas = futures_util::future::join_all((0..3).map(|_| builder.clone().start())).await;
    for replica in &replicas {
        assert_eq!((&replica.api.token, &replica.api.ca), (&replicas[0].api.token, &replicas[0].api.ca));
        assert_eq!(replica.api.get(CLUSTERS).await.ok().items_at(&["items"]).len(), 1);
    }
}

#[tokio::test]
async fn a_shutdown_ends_watches_and_finishes_writes() {
    let mut gateway = Gateway::builder().flags(&["--shutdown-delay", "1s"]).start().await;
    let local = gateway.cluster("local");
    let mut watch = local.watch("/api/v1/namespaces/default/secrets").await;
    let body = json!({"metadata": {"name": "late"}}).to_string();
    let mut writer = Wire::open(&local).await;
    let length = format!("Content-Length: {}", body.len());
    writer.begin("POST", "/api/v1/namespaces", &[&length, "Expect: 100-continue"]).await;
    assert_eq!(writer.answer().await.0, 100);

    gateway.process.signal("TERM");
    until("/readyz to fail", async || !gateway.api.is_ready().await).await;
    assert_eq!(watch.next().await, None);
    writer.send(&body).await;
    assert_eq!(writer.answer().await.0, 201);
    assert!(gateway.process.wait().await.success());

    gateway.restart().await;
    gateway.cluster("local").get("/api/v1/namespaces/late").await.ok();
}

#[tokio::test]
async fn the_gateway_takes_as_many_open_files_as_it_may() {
    let shell = Tool::new("sh".into());
    let gateway =
        shell.spawn(&format!("-c 'ulimit -Sn 200 && exec \"$0\" --listen 127.0.0.1:0' '{GATEWAY}'"));
    gateway.prints("is ready").await;
    let limits = fs::read_to_string(format!("/proc/{}/limits", gateway.id())).unwrap();
    let files = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    let [soft, hard, _] = Vec::from_iter(files.split_whitespace())[..] else { panic!("{files}") };
    assert_eq!(soft, hard);
}
