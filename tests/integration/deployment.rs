//! What `deploy/` holds. No container is run here: the chart's pods are played by plain processes.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::codec;
use bcs_model::json::ValueExt;
use bcs_tests::{
    Api, Database, Output, Process, Reference, Scratch, Tool, free_port, installed, repository, until,
};
use serde_json::{Value, json};

const GATEWAY: &str = env!("CARGO_BIN_EXE_gateway-under-test");
const CLIENT: &str = env!("CARGO_BIN_EXE_client-under-test");
const NAMESPACE: &str = "chart";
const CURL_BAD_CERTIFICATE: i32 = 60;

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
    let script = format!("PATH=$PWD/bin:$PATH\n{}", suggested.join("\n"));
    assert!(shell.feed("-e", script).await.ok().contains("Hello, world"), "{printed}");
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
    for chart in ["chart/Chart.yaml", "agent-chart/Chart.yaml"] {
        assert!(read(chart).contains(concat!("appVersion: ", env!("CARGO_PKG_VERSION"), "\n")), "{chart}");
    }
    assert!(read("Dockerfile").contains(concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION"), "-")));
}

#[tokio::test]
async fn the_values_schema_lists_every_flag() {
    let help = Tool::new(GATEWAY.into()).run("--help").await.ok();
    let declaration = regex::Regex::new("(?m)^ +--([a-z-]+)").unwrap();
    let mut flags = BTreeSet::from_iter(declaration.captures_iter(&help).map(|found| found[1].to_owned()));
    assert!(flags.remove("database-url"));
    let schema = fs::read(repository().join("deploy/chart/values.schema.json")).unwrap();
    let schema: Value = serde_json::from_slice(&schema).unwrap();
    let listed = schema["properties"]["flags"]["properties"].as_object().unwrap();
    assert_eq!(BTreeSet::from_iter(listed.keys().cloned()), flags);
}

/// Renders the Deployment from a file of values and further arguments.
async fn render(values: &str, arguments: &str) -> Output {
    let helm = Tool::new(installed("helm"));
    helm.folder.write("values.yaml", values);
    let chart = format!("bcs '{}/deploy/chart' -n team --set image.repository=bcs", repository().display());
    helm.run(&format!("template {chart} --show-only templates/deployment.yaml -f values.yaml {arguments}"))
        .await
}

#[tokio::test]
#[ignore = "needs Helm"]
async fn the_chart_passes_values_on_as_they_were_written() {
    let container = async |values, arguments| {
        let mut deployment = codec::yaml(render(values, arguments).await.ok().as_bytes()).unwrap().value;
        deployment["spec"]["template"]["spec"]["containers"][0].take()
    };
    for (values, arguments, tag) in [
        ("image: {tag: null}", "", env!("CARGO_PKG_VERSION")),
        ("image: {tag: 20260301}", "", "20260301"),
        ("image: {tag: '1.10'}", "", "1.10"),
        ("", "--set image.tag=0", "0"),
    ] {
        assert_eq!(container(values, arguments).await["image"], format!("bcs:{tag}"));
    }
    for (values, port) in [("", 8443), ("flags: {listen: '[::]:9443'}", 9443)] {
        assert_eq!(container(values, "").await["ports"][0]["containerPort"], port);
    }

    let values =
        "{clusterDomain: corp, tlsNames: [a.example], extraEnv: [{name: NO_PROXY, value: .corp}], flags: {
        webhook-allow: [10.0.0.0/8, 192.168.0.0/16], webhook-deny: [], tls-name: [b.example], audit-log: null,
        log-format: text, max-watches-per-user: 2000000, oidc-required-claim: ['hd=a,b', tid=c]}}";
    let container = container(values, "--set flags.oidc-audience=123456789012345678").await;
    for (name, expected) in [
        ("BCS_WEBHOOK_ALLOW", Some("10.0.0.0/8,192.168.0.0/16")),
        ("BCS_WEBHOOK_DENY", None),
        ("BCS_TLS_NAME", Some("bcs,bcs.team,bcs.team.svc,bcs.team.svc.corp,a.example,b.example")),
        ("BCS_AUDIT_LOG", Some("-")),
        ("BCS_LOG_FORMAT", Some("text")),
        ("BCS_MAX_WATCHES_PER_USER", Some("2000000")),
        ("BCS_OIDC_AUDIENCE", Some("123456789012345678")),
        ("BCS_OIDC_REQUIRED_CLAIM", Some("hd=a,b\ntid=c")),
        ("NO_PROXY", Some(".corp")),
    ] {
        let variable = container.items_at(&["env"]).iter().find(|variable| variable["name"] == name);
        assert_eq!(variable.map(|variable| variable.str_at(&["value"])), expected, "{name}");
    }
}

#[tokio::test]
#[ignore = "needs Helm"]
async fn the_chart_refuses_values_that_it_would_ignore_or_change() {
    for (values, named) in [
        ("replica: 2", "replica"),
        ("image: {tags: v1}", "tags"),
        ("flags: {keep-histroy: 30d}", "keep-histroy"),
        ("flags: {database-url: 'postgres://db'}", "database-url"),
        ("flags: {keep-history: 30}", "keep-history"),
        ("flags: {keep-versions: 1.5}", "keep-versions"),
        ("flags: {audit-level: everything}", "audit-level"),
        ("flags: {oidc-audience: [a, b]}", "oidc-audience"),
        ("flags: {oidc-audience: 123456789012345678}", "put it in quotes"),
        ("image: {tag: 1.10}", "image/tag"),
        ("image: {tag: 2.0}", "put it in quotes"),
    ] {
        let refusal = render(values, "").await.failed();
        assert!(refusal.contains(named), "{values}: {refusal}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres, kube-apiserver, kubectl and Helm"]
async fn the_chart_installs_and_its_settings_start_replicas_that_share_their_data() {
    let api = Reference::shared().await.api();
    let database = Database::fresh().await;
    let kubectl = Tool::kubectl(&api);
    let helm = Tool::helm(&api);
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
        .write("values.yaml", "image: {repository: bcs-gateway}\nflags: {max-watches-per-user: 2000000, webhook-allow: [10.0.0.0/8, 127.0.0.1]}");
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
        let root = Scratch::default();
        let container = &spec["containers"][0];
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

        let mut command = root.command(GATEWAY);
        let address = format!("127.0.0.1:{}", free_port());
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
            let kubelet = api.with_token("");
            let path = container.str_at(&[probe, "httpGet", "path"]);
            until(probe, async || kubelet.get(path).await.code == 200).await;
        }
        // Callers in the cluster may use any of the Service's names.
        let curl = Tool::curl(&api);
        for (domain, is_valid) in
            [("", true), (".svc", true), (".svc.cluster.local", true), (".svc.other", false)]
        {
            let url = format!("https://bcs.{NAMESPACE}{domain}/livez");
            let output = curl.run(&format!("--connect-to ::{address} {url}")).await;
            assert_eq!(
                output.code,
                Some(if is_valid { 0 } else { CURL_BAD_CERTIFICATE }),
                "{url}: {}",
                output.stderr
            );
        }
        for line in process.log().lines() {
            assert!(serde_json::from_str::<Value>(line).is_ok(), "{line}");
        }
        Self { api, _process: process, _root: root }
    }
}
