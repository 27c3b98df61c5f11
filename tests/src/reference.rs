//! A real kube-apiserver on its own etcd: what "the same meaning" is measured against.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use tokio::sync::OnceCell;

use crate::api::{Answer, Api};
use crate::network::Network;
use crate::process::{Process, Scratch, free_port, installed};
use crate::tls::Authority;
use crate::tool::Tool;
use crate::wait::eventually;

const TOKEN: &str = "admin";

/// A Kubernetes control plane with no nodes.
#[derive(Debug)]
pub struct Reference {
    /// Signs the server's certificate, and client certificates that it accepts.
    pub authority: Authority,
    /// The kube-apiserver process.
    pub server: Process,
    /// The etcd process.
    pub etcd: Process,
    url: String,
    etcd_url: String,
    server_command: Command,
    folder: Scratch,
}

impl Reference {
    /// The one that all tests of this process share, since a start costs seconds. Keep to names of your own.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Reference> = OnceCell::const_new();
        SHARED.get_or_init(|| Self::start(&[])).await
    }

    /// Starts one for a single test, with more flags for kube-apiserver.
    pub async fn start(flags: &[&str]) -> Self {
        Self::start_with_etcd(flags, &["--unsafe-no-fsync"]).await
    }

    /// Like [`Self::start`], with other flags for etcd. With none, etcd is as durable as in production.
    pub async fn start_with_etcd(flags: &[&str], etcd_flags: &[&str]) -> Self {
        let mut reference = Self::launch(flags, etcd_flags, None);
        reference.wait_until_usable().await;
        reference
    }

    /// Starts one inside a network namespace. It does not wait, since nothing outside can ask whether it is ready.
    pub fn start_in(network: &Network, flags: &[&str]) -> Self {
        Self::launch(flags, &["--unsafe-no-fsync"], Some(network))
    }

    fn launch(flags: &[&str], etcd_flags: &[&str], network: Option<&Network>) -> Self {
        let folder = Scratch::default();
        let command = |program| match network {
            Some(network) => network.command(&folder, installed(program)),
            None => folder.command(installed(program)),
        };

        // Start etcd.
        let clients = format!("http://127.0.0.1:{}", free_port());
        let peers = format!("http://127.0.0.1:{}", free_port());
        let mut etcd = command("etcd");
        etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
        etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        etcd.args(["--initial-cluster", &format!("default={peers}")]).args(etcd_flags);
        let etcd = Process::spawn(&mut etcd);

        // Start kube-apiserver, with a certificate and an administrator's token.
        let authority = Authority::default();
        let identity = authority.server(&["127.0.0.1", "localhost"]);
        folder.write("ca.crt", authority.pem());
        folder.write("server.crt", identity.certificate);
        folder.write("server.key", identity.key);
        folder.write("tokens", format!("{TOKEN},admin,admin,system:masters\n"));
        let port = free_port().to_string();
        let mut server = command("kube-apiserver");
        server.args(["--etcd-servers", &clients, "--secure-port", &port]).args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--service-account-key-file=server.crt",
            "--service-account-signing-key-file=server.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
        ]);
        // Without a controller manager there are no `default` accounts, and this plugin would refuse most Pods.
        if !flags.contains(&"--enable-admission-plugins=ServiceAccount") {
            server.arg("--disable-admission-plugins=ServiceAccount");
        }
        let url = format!("https://127.0.0.1:{port}");
        let process = Process::spawn(server.args(flags));
        Self { authority, server: process, etcd, url, etcd_url: clients, server_command: server, folder }
    }

    /// Kills kube-apiserver if it still runs, and starts it again on the same port and etcd.
    pub async fn restart(&mut self) {
        self.server.kill();
        self.server = Process::spawn(&mut self.server_command);
        self.wait_until_usable().await;
    }

    /// Makes etcd forget all that came before a revision, as kube-apiserver has it do every five minutes.
    pub async fn compact(&self, revision: &str) {
        let client = reqwest::Client::builder().no_proxy().build().expect("build an HTTP client");
        let request = client.post(format!("{}/v3/kv/compaction", self.etcd_url));
        Answer::to(request.json(&json!({"revision": revision}))).await.ok();
    }

    async fn wait_until_usable(&mut self) {
        let api = self.api();
        let usable = async || api.is_ready().await && api.get("/api/v1/namespaces/default").await.code == 200;
        if let Err(log) = self.server.ready(async || usable().await.then_some(())).await {
            panic!("kube-apiserver did not start:\n{log}");
        }
    }

    /// The file with the key that signs its service accounts' tokens.
    pub fn signing_key(&self) -> PathBuf {
        self.folder.path().join("server.key")
    }

    /// An administrator's client.
    pub fn api(&self) -> Api {
        Api::new(&self.url, TOKEN, &self.authority.pem())
    }

    /// Runs kube-controller-manager's garbage collector, namespace controller and quota controller on `api` until the
    /// result is dropped. The collector looks for new kinds only every 30 s, so define them first.
    pub async fn collect_garbage(api: &Api) -> (Process, Tool) {
        let tool = Tool::with_kubeconfig(installed("kube-controller-manager"), api);
        let process = tool.spawn(
            "--kubeconfig=.kube/config --controllers=garbagecollector,namespace,resourcequota --leader-elect=false \
             --secure-port=0 --kube-api-qps=1000 --kube-api-burst=1000",
        );

        // It has started once it deletes an object whose owner does not exist.
        let maps = "/api/v1/namespaces/default/configmaps";
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
        api.post(maps, &json!({"metadata": {"name": "garbage", "ownerReferences": [owner]}})).await.ok();
        let collected = async || (api.get(&format!("{maps}/garbage")).await.code == 404).then_some(());
        eventually("the garbage collector to start", collected).await;
        (process, tool)
    }
}
