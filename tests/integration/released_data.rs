//! Today's gateway serves all that earlier releases stored. `tests/released/README.md` describes the data.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::HeaderMap;
use bcs_model::json::ValueExt;
use bcs_tests::{Api, Database, Gateway, GatewayBuilder, Scratch, Tool, eventually, repository, until};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

/// The server that the stored Kubernetes clusters name.
const KUBERNETES_ADDRESS: &str = "127.0.0.86:9643";
const CENTURY: &str = "36500d";
/// This close to its expiry, a token may or may not work by the time that the test uses it.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_mins(10);
const TOKENS: &str = "/apis/gateway.bcs.io/v1/tokens";
const SHOP: &str = "/api/v1/namespaces/shop";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/shop/widgets";

/// What the released gateway answered. The maps of answers go by the path of a GET.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answers {
    /// Every collection, and every object's history.
    stored: BTreeMap<String, Value>,
    /// The rest of lists that were begun before the upgrade.
    next_pages: BTreeMap<String, Value>,
    /// The credentials that reached the Kubernetes clusters.
    forwarded: BTreeMap<String, Value>,
    callers: BTreeMap<String, Caller>,
}

#[derive(Deserialize)]
struct Caller {
    token: String,
    expires: Timestamp,
    /// Whom the gateway took the caller for. A revoked token has nobody.
    user: Option<Value>,
    /// The status code of a GET of each path.
    codes: BTreeMap<String, u16>,
}

impl Caller {
    fn may_have_expired(&self) -> bool {
        Timestamp::now() > self.expires - EXPIRY_MARGIN
    }
}

/// One folder of `tests/released`.
struct Release(PathBuf);

impl Release {
    fn all() -> Vec<Self> {
        let entries = repository().join("tests/released").read_dir().unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        let releases: Vec<Self> = paths.filter(|path| path.is_dir()).map(Self).collect();
        assert!(!releases.is_empty());
        releases
    }

    fn answers(&self, database: &str) -> Answers {
        serde_json::from_slice(&fs::read(self.0.join(format!("{database}-answers.json"))).unwrap()).unwrap()
    }

    /// A data folder with the release's keys and no database.
    fn keys_alone(&self) -> Scratch {
        let folder = Scratch::default();
        for entry in self.0.join("data/keys").read_dir().unwrap() {
            let entry = entry.unwrap();
            folder.write(&format!("keys/{}", entry.file_name().display()), fs::read(entry.path()).unwrap());
        }
        folder
    }

    /// Runs `bcs-gateway restore` on a copy of the release's backup, which must stay as it is.
    async fn restore(&self, data_dir: &Path, flags: &str) {
        let backup = fs::read(self.0.join("postgres-backup.db")).unwrap();
        let operator = Tool::new(env!("CARGO_BIN_EXE_gateway-under-test").into());
        let copy = operator.folder.write("backup.db", &backup);
        operator.run(&format!("restore backup.db --data-dir {} {flags}", data_dir.display())).await.ok();
        assert!(fs::read(copy).unwrap() == backup, "the restore changed the backup");
    }
}

/// A gateway on a copy of this data folder, which lets nothing expire however old the data has become.
fn gateway_on(data_dir: &Path) -> GatewayBuilder {
    let flags = ["--keep-changes", CENTURY, "--keep-history", CENTURY, "--event-ttl", CENTURY];
    Gateway::builder().copy_of(data_dir).flags(&flags)
}

#[tokio::test]
async fn a_released_data_folder_opens_whole() {
    for release in Release::all() {
        let gateway = gateway_on(&release.0.join("data")).start().await;
        let answers = release.answers("sqlite");
        // An upgrade in place keeps revisions, so unlike a restore it keeps continue tokens too.
        assert_same_answers(&gateway.api, &answers.next_pages).await;
        assert_whole(gateway, &release, &answers).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_released_postgres_dump_opens_whole() {
    for release in Release::all() {
        let database = Database::fresh().await;
        database.sql(&fs::read_to_string(release.0.join("postgres-dump.sql")).unwrap()).await;
        let folder = release.keys_alone();
        let gateway = gateway_on(folder.path()).database(&database).start().await;
        assert_whole(gateway, &release, &release.answers("postgres")).await;
    }
}

#[tokio::test]
async fn a_released_backup_restores_whole_into_sqlite() {
    for release in Release::all() {
        let folder = release.keys_alone();
        release.restore(folder.path(), "").await;
        let gateway = gateway_on(folder.path()).start().await;
        assert_whole(gateway, &release, &release.answers("postgres")).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_released_backup_restores_whole_into_postgres() {
    for release in Release::all() {
        let folder = release.keys_alone();
        let database = Database::fresh().await;
        release.restore(folder.path(), &format!("--database-url {}", database.url)).await;
        let gateway = gateway_on(folder.path()).database(&database).start().await;
        assert_whole(gateway, &release, &release.answers("postgres")).await;
    }
}

async fn assert_whole(mut gateway: Gateway, release: &Release, answers: &Answers) {
    let (tokens, others): (BTreeMap<_, _>, _) =
        answers.stored.clone().into_iter().partition(|(path, _)| path.contains(TOKENS));
    assert_same_answers(&gateway.api, &others).await;
    if answers.callers.values().any(Caller::may_have_expired) {
        assert_histories_begin_the_same(&gateway.api, &tokens).await;
    } else {
        assert_same_answers(&gateway.api, &tokens).await;
    }
    for (name, caller) in &answers.callers {
        assert_same_access(&gateway, name, caller).await;
    }

    let kubernetes = start_kubernetes(&release.0.join("kubernetes")).await;
    assert_same_answers(&gateway.api, &answers.forwarded).await;
    drop(kubernetes);

    assert_writable(&mut gateway).await;
}

async fn assert_same_answers(api: &Api, released: &BTreeMap<String, Value>) {
    assert!(!released.is_empty());
    for (path, expected) in released {
        let mut expected = expected.clone();
        let mut answer = api.get(path).await.ok();
        // A restore raises the version of every list. The objects in a list keep theirs.
        expected.remove_at(&["metadata", "resourceVersion"]);
        answer.remove_at(&["metadata", "resourceVersion"]);
        // What every cluster has today comes on top of what the release stored.
        if let Some(items) = answer.get_mut("items").and_then(Value::as_array_mut) {
            let was_stored =
                |item: &Value| expected.items_at(&["items"]).iter().any(|old| old.name() == item.name());
            items.retain(|item| {
                was_stored(item) || item["metadata"]["managedFields"][0]["manager"] != "kube-apiserver"
            });
            // Each version now is a changeset of its own.
            for version in items.iter_mut().filter(|item| item["revision"].is_number()) {
                version.remove_at(&["changeset"]).unwrap();
            }
            // A Cluster now has a status, and storing that gives it a new version.
            for (cluster, old) in items.iter_mut().zip(expected.items_at(&["items"])) {
                if cluster["kind"] == "Cluster" {
                    cluster.remove_at(&["status"]).unwrap();
                    cluster["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"].clone();
                    cluster["metadata"]["managedFields"]
                        .as_array_mut()
                        .unwrap()
                        .retain(|entry| entry["subresource"] != "status");
                }
            }
        }
        assert_eq!(answer, expected, "{path}");
    }
}

/// The gateway deletes Tokens once they have expired. What the release stored is then only in their histories.
async fn assert_histories_begin_the_same(api: &Api, released: &BTreeMap<String, Value>) {
    for (path, expected) in released.iter().filter(|(path, _)| path.starts_with("/history/")) {
        let answer = api.get(path).await.ok();
        assert!(answer.items_at(&["items"]).starts_with(expected.items_at(&["items"])), "{path}: {answer}");
    }
}

/// Checks that a released token still stands for the same user, who may still do the same.
async fn assert_same_access(gateway: &Gateway, name: &str, caller: &Caller) {
    let who_am_i = async |api: &Api| {
        api.post("/clusters/local/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({})).await
    };
    let mut api = gateway.api.with_token(&caller.token);
    let Some(user) = &caller.user else {
        who_am_i(&api).await.expect(401);
        return;
    };

    // No user's token lasts more than ten years. From then on, a new one shows that the user's grants still hold.
    if Timestamp::now() > caller.expires + EXPIRY_MARGIN {
        who_am_i(&api).await.expect(401);
    }
    if caller.may_have_expired() {
        let spec = json!({"user": user["username"], "groups": user["groups"]});
        let issued = gateway.create("Token", "", spec).await.ok();
        api = api.with_token(issued.str_at(&["status", "token"]));
    }

    assert_eq!(&who_am_i(&api).await.ok()["status"]["userInfo"], user, "{name}");
    for (path, code) in &caller.codes {
        // Everybody may now list their own grants. Listing tokens still tells the administrators from the others.
        let path = path.replace("/grants", "/tokens");
        assert_eq!(api.get(&path).await.code, *code, "{name} at {path}");
    }
}

/// Checks that new writes build on what the release stored, and outlast a restart.
async fn assert_writable(gateway: &mut Gateway) {
    let local = gateway.cluster("local");
    let edited = format!("{WIDGETS}/edited");
    let history_before = local.get(&format!("/history{edited}")).await.ok();

    // The stored definition's rule applies, and the stored version of an object is still its current one.
    local.merge(&edited, &json!({"spec": {"size": 100}})).await.expect(422);
    let mut widget = local.get(&edited).await.ok();
    widget.set_at(&["spec", "size"], 4);
    let widget = local.put(&edited, &widget).await.ok();

    // The addresses and ports that the release allocated are still taken.
    let services = format!("{SHOP}/services");
    let taken = &local.get(&format!("{services}/outer")).await.ok()["spec"];
    for spec in [
        json!({"clusterIP": taken["clusterIP"], "ports": [{"port": 80}]}),
        json!({"type": "NodePort", "ports": taken["ports"]}),
    ] {
        let service = json!({"metadata": {"name": "second"}, "spec": spec});
        let refusal = local.post(&services, &service).await.expect(422);
        assert!(refusal.str_at(&["message"]).contains("already allocated"), "{refusal}");
    }

    // A deletion that the release began ends when the finalizer is removed.
    let terminating = format!("{WIDGETS}/terminating");
    local.merge(&terminating, &json!({"metadata": {"finalizers": null}})).await.ok();
    let secret = format!("{SHOP}/secrets/new-key");
    let written_secret = local.merge(&secret, &json!({"stringData": {"added": "today"}})).await.ok();

    gateway.restart().await;
    let local = gateway.cluster("local");
    local.get(&terminating).await.expect(404);
    assert_eq!(local.get(&secret).await.ok(), written_secret);
    assert_eq!(local.get(&edited).await.ok(), widget);
    let history = local.get(&format!("/history{edited}")).await.ok();
    let (latest, earlier) = history.items_at(&["items"]).split_last().unwrap();
    assert_eq!(earlier, history_before.items_at(&["items"]));
    assert_eq!(latest["object"]["spec"]["size"], 4);

    // The garbage collector follows an owner reference that the release stored.
    local.delete(&edited).await.ok();
    let is_collected = async || local.get(&format!("{WIDGETS}/dependent")).await.code == 404;
    until("the dependent to be collected", async || is_collected().await).await;
}

/// Stands in for the stored Kubernetes clusters until the result is dropped.
async fn start_kubernetes(certificates: &Path) -> JoinSet<()> {
    let certificate = |name: &str| CertificateDer::from_pem_file(certificates.join(name)).unwrap();
    let mut authorities = rustls::RootCertStore::empty();
    authorities.add(certificate("ca.crt")).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(Arc::new(authorities), provider.clone());
    let clients = clients.allow_unauthenticated().build().unwrap();
    let key = PrivateKeyDer::from_pem_file(certificates.join("server.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_client_cert_verifier(clients);
    let config = config.with_single_cert(vec![certificate("server.crt")], key).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));

    // The address is part of the stored data, so tests that run at once take turns with it.
    let bind = async || TcpListener::bind(KUBERNETES_ADDRESS).await.ok();
    let listener = eventually(&format!("{KUBERNETES_ADDRESS} to be free"), bind).await;
    let mut task = JoinSet::new();
    task.spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((socket, _)) = listener.accept().await {
            connections.spawn(echo_credentials(acceptor.clone(), socket));
        }
    });
    task
}

/// Answers each request on a connection with the credentials that came with it.
async fn echo_credentials(acceptor: TlsAcceptor, socket: TcpStream) {
    let stream = acceptor.accept(socket).await.unwrap();
    let has_certificate = stream.get_ref().1.peer_certificates().is_some();
    let routes = axum::Router::new().fallback(async move |headers: HeaderMap| {
        let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap());
        axum::Json(json!({
            "authorization": header("authorization"),
            "impersonate-user": header("impersonate-user"),
            "hasCertificate": has_certificate,
        }))
    });
    let server = hyper::server::conn::http1::Builder::new();
    // The gateway may close the connection without notice, which is no failure.
    let _ = server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}
