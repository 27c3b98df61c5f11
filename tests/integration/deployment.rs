//! What `deploy/` holds. No container is run here: the chart's pods are played by plain processes.

use std::fs;
use std::os::unix::fs::symlink;

use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Api, Database, Process, Reference, Scratch, Tool, eventually, free_port, repository};
use serde_json::{Value, json};

const GATEWAY: &str = env!("CARGO_BIN_EXE_gateway-under-test");
const CLIENT: &str = env!("CARGO_BIN_EXE_client-under-test");
const NAMESPACE: &str = "chart";

#[tokio::test]
async fn the_archive_works_outside_the_checkout() {
    // Debug programs are large, and would take long to compress well.
    let shell = Tool::new("sh".into()).env("GZIP", "-1");
    let home = shell.folder.path();
    symlink(GATEWAY, home.join("bcs-gateway")).unwrap();
    symlink(CLIENT, home.join("bcs-client")).unwrap();
    let script = format!(
        "archive=$('{}/deploy/package' --programs . --output out)
        rm bcs-gateway bcs-client
        (cd out && sha256sum --check *.sha256)
        tar --extract --strip-components 1 --file $archive",
        repository().display()
    );
    shell.feed("-e", script).await.ok();
    for file in ["README.md", "docs/operations.md", "deploy/bcs-gateway.service", "deploy/chart/Chart.yaml"] {
        assert!(home.join(file).is_file(), "{file}");
    }

    let gateway =
        Process::spawn(shell.folder.command(home.join("bin/bcs-gateway")).args(["--listen", "127.0.0.1:0"]));
    gateway.prints("The API reference").await;
    let printed = gateway.log();
    let suggested: Vec<_> = printed.lines().filter(|line| line.contains("--clusterid")).collect();
    assert!(shell.feed("-e", suggested.join("\n")).await.ok().contains("Hello, world"), "{printed}");
    shell.feed("-e", "bin/bcs-client apply -f examples/log-collection --clusterid local").await.ok();
}

#[tokio::test]
async fn the_deployment_files_name_real_flags_and_this_version() {
    let gateway = Tool::new(GATEWAY.into());
    let help = gateway.run("--help").await.ok();
    let read = |file: &str| fs::read_to_string(repository().join("deploy").join(file)).unwrap();
    let files = ["Dockerfile", "compose.yaml", "bcs-gateway.service"].map(read).concat();
    for variable in regex::Regex::new("BCS_[A-Z_]+").unwrap().find_iter(&files).map(|found| found.as_str()) {
        assert!(variable == "BCS_CONFIG" || help.contains(&format!("[env: {variable}")), "{variable}");
    }
    assert!(read("chart/Chart.yaml").contains(concat!("appVersion: ", env!("CARGO_PKG_VERSION"), "\n")));
    assert!(read("Dockerfile").contains(concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION"), "-")));
}

#[tokio::test]
#[ignore = "needs Postgres, kube-apiserver, kubectl and Helm"]
async fn the_chart_installs_and_its_settings_start_replicas_that_share_their_data() {
    let (api, database) = (Reference::shared().await.api(), Database::fresh().await);
    let (kubectl, helm) = (Tool::kubectl(&api), Tool::helm(&api));
    let keys = kubectl.folder.path().join("keys").display().to_string();
    Tool::new(GATEWAY.into()).run(&format!("keys init --keys-dir {keys}")).await.ok();
    let strict = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    api.post("/api/v1/namespaces", &json!({"metadata": {"name": NAMESPACE, "labels": strict}})).await.ok();
    for secret in
        [format!("bcs-keys --from-file {keys}"), format!("bcs-database --from-literal url={}", database.url)]
    {
        kubectl.run(&format!("-n {NAMESPACE} create secret generic {secret}")).await.ok();
    }
    let chart = format!("-n {NAMESPACE} bcs '{}/deploy/chart'", repository().display());
    assert!(helm.run(&format!("install {chart}")).await.failed().contains("set image.repository"));
    let values = helm
        .folder
        .write("values.yaml", "image: {repository: bcs-gateway}\nflags: {max-watches-per-user: 2000000}");
    helm.run(&format!("install {chart} -f {values}")).await.ok();

    let core = api.under(&format!("/api/v1/namespaces/{NAMESPACE}"));
    let deployment = format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments/bcs");
    let template = api.get(&deployment).await.ok()["spec"]["template"].take();
    // The server admits such a pod under the strictest security profile, and the Service selects it.
    core.post("/serviceaccounts", &json!({"metadata": {"name": "default"}})).await;
    let mut pod = template.clone();
    pod["metadata"]["name"] = "replica".into();
    core.post("/pods?dryRun=All", &pod).await.expect(201);
    assert_eq!(core.get("/services/bcs").await.ok()["spec"]["selector"], template["metadata"]["labels"]);

    let replicas = tokio::join!(Pod::start(&core, &template["spec"]), Pod::start(&core, &template["spec"]));
    replicas
        .0
        .api
        .post("/clusters/local/api/v1/namespaces", &json!({"metadata": {"name": "shared"}}))
        .await
        .ok();
    replicas
        .1
        .api
        .with_token(&replicas.0.api.token)
        .get("/clusters/local/api/v1/namespaces/shared")
        .await
        .ok();

    helm.run(&format!("upgrade {chart} -f {values} --set replicas=5,tlsSecret=served")).await.ok();
    assert_eq!(api.get(&deployment).await.ok()["spec"]["replicas"], 5);
    helm.run(&format!("-n {NAMESPACE} uninstall bcs")).await.ok();
    core.get("/secrets/bcs-keys").await.ok();
}

/// Does a kubelet's part: fills the volumes and the environment, starts the program and waits for its probes.
struct Pod {
    api: Api,
    _process: Process,
    _root: Scratch,
}

impl Pod {
    async fn start(core: &Api, spec: &Value) -> Self {
        let (root, container) = (Scratch::default(), &spec["containers"][0]);
        let secret = async |name: &str| core.get(&format!("/secrets/{name}")).await.ok()["data"].take();
        let decode = |data: &Value| {
            String::from_utf8(BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap()).unwrap()
        };
        for mount in container.items_at(&["volumeMounts"]) {
            let volume =
                spec.items_at(&["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap();
            let Some(name) = volume["secret"]["secretName"].as_str() else { continue };
            for (file, data) in secret(name).await.as_object().unwrap() {
                root.write(&format!(".{}/{file}", mount.str_at(&["mountPath"])), decode(data));
            }
        }

        let (mut command, address) = (root.command(GATEWAY), format!("127.0.0.1:{}", free_port()));
        for variable in container.items_at(&["env"]) {
            let source = &variable["valueFrom"]["secretKeyRef"];
            let value = match variable["value"].as_str() {
                Some(path) if path.starts_with('/') => format!(".{path}"),
                Some(text) => text.to_owned(),
                None => decode(&secret(source.str_at(&["name"])).await[source.str_at(&["key"])]),
            };
            command.env(variable.str_at(&["name"]), value);
        }
        let process = Process::spawn(command.args(["--listen", &address]));
        process.prints("is ready at").await;

        let read = |file| fs::read_to_string(root.path().join(file)).unwrap();
        let settings: Value = serde_json::from_str(&read("var/lib/bcs/bcs.conf")).unwrap();
        let api = Api::new(
            &format!("https://{address}"),
            settings.str_at(&["bcs_token"]),
            &read("etc/bcs/keys/ca.crt"),
        );
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let (kubelet, path) = (api.with_token(""), container.str_at(&[probe, "httpGet", "path"]));
            eventually(probe, async || (kubelet.get(path).await.code == 200).then_some(())).await;
        }
        Self { api, _process: process, _root: root }
    }
}
