//! A control plane that is started as controller-runtime's envtest starts one.

use std::path::Path;

use crate::api::Api;
use crate::process::{Process, Scratch, free_port};
use crate::tls::Authority;

/// The programs `etcd` and `kube-apiserver` of one folder: the real ones, or those of `bcs-gateway envtest`.
#[derive(Debug)]
pub struct TestControlPlane {
    server: Process,
    etcd: Process,
    authority: Authority,
    url: String,
    certificates: Scratch,
    _etcd_data: Scratch,
}

impl TestControlPlane {
    /// Starts both with envtest's flags, one after the other, and waits until each says that it is healthy.
    pub async fn start(assets: &Path, environment: &[(&str, &str)]) -> Self {
        let etcd_data = Scratch::default();
        let clients = format!("http://127.0.0.1:{}", free_port());
        let mut etcd = Process::spawn(etcd_data.command(assets.join("etcd")).args([
            &format!("--advertise-client-urls={clients}"),
            &format!("--listen-client-urls={clients}"),
            &format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()),
            "--data-dir=data",
            "--unsafe-no-fsync=true",
        ]));
        let authority = Authority::default();
        wait_for_health(&mut etcd, &Api::new(&clients, "", &authority.pem()), "/health").await;

        let certificates = Scratch::default();
        let identity = authority.server(&["127.0.0.1"]);
        certificates.write("apiserver.crt", identity.certificate);
        certificates.write("apiserver.key", identity.key);
        certificates.write("client-ca.crt", authority.pem());
        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        let mut command = certificates.command(assets.join("kube-apiserver"));
        command.envs(environment.iter().copied()).args([
            &format!("--etcd-servers={clients}"),
            &format!("--secure-port={port}"),
            &format!("--cert-dir={}", certificates.path().display()),
            &format!("--service-account-issuer={url}"),
            "--allow-privileged=true",
            "--authorization-mode=RBAC",
            "--bind-address=127.0.0.1",
            "--client-ca-file=client-ca.crt",
            "--disable-admission-plugins=ServiceAccount",
            "--service-account-key-file=apiserver.crt",
            "--service-account-signing-key-file=apiserver.key",
            "--service-cluster-ip-range=10.0.0.0/24",
            // Without these two, kube-apiserver needs a route to the outside.
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
        ]);
        let mut server = Process::spawn(&mut command);
        wait_for_health(&mut server, &Api::new(&url, "", &authority.pem()), "/healthz").await;
        Self { server, etcd, authority, url, certificates, _etcd_data: etcd_data }
    }

    /// A caller without credentials.
    pub fn anonymous(&self) -> Api {
        Api::new(&self.url, "", &self.authority.pem())
    }

    /// A caller with a client certificate.
    pub fn caller(&self, user: &str, group: &str) -> Api {
        self.anonymous().with_certificate(&self.authority.client(user, group))
    }

    /// Stops both with SIGTERM, and returns the names that are left in the server's folder.
    pub async fn stop(&mut self) -> Vec<String> {
        for process in [&mut self.server, &mut self.etcd] {
            process.signal("TERM");
            process.wait().await;
        }
        let entries = self.certificates.path().read_dir().expect("read the folder").flatten();
        let mut names = Vec::from_iter(entries.map(|entry| entry.file_name().display().to_string()));
        names.sort();
        names
    }
}

async fn wait_for_health(process: &mut Process, api: &Api, path: &str) {
    let is_healthy =
        async || api.request("GET", path).send().await.ok().filter(|answer| answer.status() == 200);
    if let Err(log) = process.ready(is_healthy).await {
        panic!("{} did not become healthy:\n{log}", api.url);
    }
}
