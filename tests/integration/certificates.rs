//! Certificates as openssl makes them. Each gets one verdict from kubectl, kube-apiserver and all of our callers.

use std::fs;

use axum::Json;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::conformance::webhook;
use bcs_tests::{Api, Gateway, HttpsServer, Identity, Reference, Scratch, Tool, eventually, installed};
use serde_json::{Value, json};

/// Makes `NAME.crt` and `NAME.key` for each certificate that the tests name.
const RECIPES: &str = r#"
set -e
ec='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
here='subjectAltName=IP:127.0.0.1'
authority='basicConstraints=critical,CA:TRUE'
# issue NAME ISSUER DAYS [EXTENSION…]
issue() {
    name=$1 signer="-CA $2.crt -CAkey $2.key" days=$3
    if [ "$2" = itself ]; then signer="-signkey $1.key"; fi
    shift 3
    printf '%s\n' "$@" > extensions
    openssl req $ec -keyout $name.key -subj "/CN=${name%-again}" |
        openssl x509 -req $signer -set_serial 1 -days $days -extfile extensions -out $name.crt
}
openssl req -x509 -newkey rsa:2048 -nodes -keyout plain.key -out plain.crt -subj /CN=plain -addext $here
openssl req -x509 $ec -keyout plain-again.key -out plain-again.crt -subj /CN=plain -addext $here
openssl req -x509 $ec -keyout common-name.key -out common-name.crt -subj /CN=127.0.0.1
issue ca itself 9 $authority
issue ca-again itself 9 $authority
issue old-ca itself -1 $authority
issue narrow-ca itself 9 $authority 'nameConstraints=critical,permitted;IP:10.0.0.0/255.0.0.0'
issue middle ca 9 $authority
issue server ca 9 $here
issue deep middle 9 $here
issue marked ca 9 $here $authority
issue marked-deep middle 9 $here $authority
issue short-ca itself 9 $authority,pathlen:0
issue short-middle short-ca 9 $authority
issue marked-too-deep short-middle 9 $here $authority
issue marked-of-server server 9 $here $authority
issue expired ca -1 $here
issue elsewhere ca 9 subjectAltName=DNS:other.example
issue for-clients ca 9 $here extendedKeyUsage=clientAuth
issue critical ca 9 $here 1.2.3.4=critical,ASN1:NULL
issue of-old-ca old-ca 9 $here
issue of-server server 9 $here
issue of-narrow-ca narrow-ca 9 $here
issue marked-of-narrow-ca narrow-ca 9 $here $authority
"#;

/// The chain that a server presents, the bundle that callers are given, and how we refuse if Go does.
const CASES: [(&str, &str, Option<&str>); 24] = [
    ("plain", "plain", None),
    ("server", "ca", None),
    ("server", "server", None),
    ("server", "old-ca ca-again ca", None),
    ("deep middle", "ca", None),
    ("deep", "middle", None),
    ("marked", "ca", None),
    ("marked-deep middle", "ca", None),
    ("marked-too-deep short-middle", "short-ca", Some("unknown authority")),
    ("marked-of-server server", "ca", Some("unknown authority")),
    ("plain", "plain-again", Some("unknown authority")),
    ("server", "ca-again", Some("unknown authority")),
    ("marked", "ca-again", Some("unknown authority")),
    ("deep", "ca", Some("unknown authority")),
    ("of-server", "server", Some("unknown authority")),
    ("expired", "ca", Some("has expired")),
    ("expired", "expired", Some("has expired")),
    ("of-old-ca", "old-ca", Some("an authority that has expired")),
    ("elsewhere", "elsewhere", Some("not valid for the name")),
    ("common-name", "common-name", Some("subjectAltName")),
    ("for-clients", "for-clients", Some("not for servers")),
    ("critical", "critical", Some("malformed")),
    ("of-narrow-ca", "narrow-ca", Some("constraint")),
    ("marked-of-narrow-ca", "narrow-ca", Some("unknown authority")),
];

/// A folder in which a script has run.
struct Files(Tool);

impl Files {
    async fn made_by(script: &str) -> Self {
        let shell = Tool::new("sh".into());
        shell.feed("", script).await.ok();
        Self(shell)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.folder.path().join(name)).unwrap()
    }

    fn certificates(&self, names: &str) -> String {
        names.split(' ').map(|name| self.read(&format!("{name}.crt"))).collect()
    }

    fn identity(&self, chain: &str) -> Identity {
        let own = chain.split(' ').next().unwrap();
        Identity { certificate: self.certificates(chain), key: self.read(&format!("{own}.key")) }
    }
}

/// As the `base64` command prints it.
fn wrapped(pem: &str) -> String {
    let encoded = BASE64_STANDARD.encode(pem);
    encoded.as_bytes().chunks(76).map(|line| format!("{}\n", str::from_utf8(line).unwrap())).collect()
}

/// kubectl and bcs-client, with the same kubeconfig in the file `config`.
pub(crate) struct Kubeconfig {
    pub(crate) kubectl: Tool,
    client: Tool,
}

impl Kubeconfig {
    pub(crate) fn new(gateway: &Gateway, cluster: &Value, user: &Value) -> Self {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "it",
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        });
        let kubectl = Tool::new(installed("kubectl")).env("KUBECONFIG", "config");
        kubectl.folder.write("config", config.to_string());
        Self { kubectl, client: gateway.client() }
    }

    /// Hands the user's own credential over, whether or not it works.
    pub(crate) async fn register(&self, id: &str) -> bcs_tests::Output {
        let file = self.kubectl.folder.path().join("config");
        let flags = "--driver kubernetes --service-account=false --no-check";
        self.client.run(&format!("cluster add {id} {flags} --kubeconfig {}", file.display())).await
    }
}

/// Makes a write that the webhook at `url` guards, and returns the refusal's message.
pub(crate) async fn refusal_by_webhook(api: &Api, name: &str, url: &str, ca_bundle: &str) -> String {
    let rule = json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]});
    let hook = json!({
        "name": "guard.example.com", "clientConfig": {"url": url, "caBundle": ca_bundle}, "rules": [rule],
        "objectSelector": {"matchLabels": {"guarded-by": name}}, "timeoutSeconds": 5,
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    let configurations = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    api.post(configurations, &json!({"metadata": {"name": name}, "webhooks": [hook]})).await.ok();
    let map = json!({"metadata": {"name": name, "labels": {"guarded-by": name}}});
    // Kubernetes takes a moment to notice a configuration.
    let refusal = eventually("the webhook to guard", async || {
        let answer = api.post("/api/v1/namespaces/default/configmaps?dryRun=All", &map).await;
        (answer.code != 201).then(|| answer.body.str_at(&["message"]).to_owned())
    })
    .await;
    api.delete(&format!("{configurations}/{name}")).await.ok();
    refusal
}

/// A server that answers as a cluster, a gateway, a webhook and an OIDC issuer of another name.
async fn impostor(identity: &Identity) -> HttpsServer {
    let discovery = get(async || Json(json!({"issuer": "reached", "jwks_uri": ""})));
    let routes = webhook::routes()
        .route("/.well-known/openid-configuration", discovery)
        .fallback(async || Json(json!({"answer": "reached", "items": []})));
    HttpsServer::presenting(routes, identity, "").await
}

#[tokio::test]
#[ignore = "needs kube-apiserver, kubectl and openssl"]
async fn a_servers_certificate_gets_gos_verdict_from_every_caller() {
    let (files, gateway) = tokio::join!(Files::made_by(RECIPES), Gateway::start());
    let real = Reference::shared().await.api();
    for (number, (chain, bundle, refusal)) in CASES.into_iter().enumerate() {
        let id = format!("trust-{number}");
        let server = impostor(&files.identity(chain)).await;
        let pem = files.certificates(bundle);
        let says = |caller: &str, text: &str, accepted: &str, refused: Option<&str>| {
            let expected = refused.unwrap_or(accepted);
            assert!(
                text.contains(expected),
                "{caller}, {chain:?} under {bundle:?}: no {expected:?} in {text}"
            );
        };
        let gos_refusal = refusal.map(|_| "x509");

        let cluster = json!({"server": server.url, "certificate-authority-data": wrapped(&pem)});
        let kubeconfig = Kubeconfig::new(&gateway, &cluster, &json!({"token": "any"}));
        let output = kubeconfig.kubectl.run("get --raw /version").await;
        says("kubectl", &(output.stdout + &output.stderr), "reached", gos_refusal);
        kubeconfig.register(&id).await.ok();
        says("the driver", &gateway.cluster(&id).get("/version").await.body.to_string(), "reached", refusal);

        let url = format!("{}/deny", server.url);
        let message = refusal_by_webhook(&real, &id, &url, &wrapped(&pem)).await;
        says("kube-apiserver", &message, "not today", gos_refusal);
        let message = refusal_by_webhook(&gateway.cluster("local"), &id, &url, &wrapped(&pem)).await;
        says("admission", &message, "not today", refusal);

        let output = Tool::client(&Api::new(&server.url, "any", &pem)).run("cluster list -o json").await;
        says("bcs-client", &(output.stdout + &output.stderr), "[]", refusal);

        let folder = Scratch::default();
        let ca_file = folder.write("ca.crt", &pem);
        let flags = ["--oidc-issuer-url", &server.url, "--oidc-audience", "us", "--oidc-ca-file", &ca_file];
        let relying = Gateway::builder().flags(&flags).start().await;
        let complaint =
            async || relying.log().lines().find(|line| line.contains("issuer's keys")).map(str::to_owned);
        says("OIDC", &eventually("the first fetch", complaint).await, "reached", refusal);
    }
}

/// A client certificate of X.509 version 1, which OpenSSL makes by default before 3.2 and by `-x509v1` since.
const VERSION_1: &str = r#"
set -e
openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=ca
openssl genrsa -traditional -out user.key 2048
openssl req -new -key user.key -subj /CN=holder/O=system:masters -out user.csr
openssl req -x509v1 -in user.csr -CA ca.crt -CAkey ca.key -out user.crt ||
    openssl x509 -req -in user.csr -CA ca.crt -CAkey ca.key -set_serial 1 -out user.crt
openssl x509 -in user.crt -text | grep -q 'Version: 1'
openssl ecparam -name prime256v1 -genkey -out stranger.key
openssl req -x509 -key stranger.key -subj /CN=stranger -out stranger.crt
"#;

#[tokio::test]
#[ignore = "needs kube-apiserver, kubectl and openssl"]
async fn a_kubeconfigs_user_is_the_same_through_the_gateway_as_through_kubectl() {
    let (files, gateway) = tokio::join!(Files::made_by(VERSION_1), Gateway::start());
    let ca_flag = format!("--client-ca-file={}", files.0.folder.path().join("ca.crt").display());
    let reference = Reference::start(&[&ca_flag]).await;
    let real = reference.api();
    let cluster = json!({"server": real.url, "certificate-authority-data": wrapped(&real.ca)});
    let data = |name| wrapped(&files.read(name));
    let with = |certificate, key| json!({"client-certificate-data": data(certificate), "client-key-data": data(key)});
    let and_token = |mut user: Value| {
        user["token"] = real.token.as_str().into();
        user
    };
    let users = [
        (with("user.crt", "user.key"), Ok("holder")),
        (and_token(with("user.crt", "user.key")), Ok("holder")),
        (and_token(with("stranger.crt", "stranger.key")), Ok("admin")),
        (json!({"token": "stale", "tokenFile": "token"}), Ok("admin")),
        (and_token(json!({"tokenFile": "missing"})), Ok("admin")),
        (and_token(json!({"tokenFile": "empty"})), Ok("admin")),
        (json!({"tokenFile": "missing"}), Err("cannot read missing")),
        (with("user.crt", "stranger.key"), Err("belongs to another certificate")),
        (and_token(json!({"client-certificate-data": data("user.crt")})), Err("no key")),
    ];
    for (number, (user, expected)) in users.into_iter().enumerate() {
        let id = format!("user-{number}");
        let kubeconfig = Kubeconfig::new(&gateway, &cluster, &user);
        kubeconfig.kubectl.folder.write("token", format!("{}\n", real.token));
        kubeconfig.kubectl.folder.write("empty", "");
        let direct = kubeconfig.kubectl.run("auth whoami -o json").await;
        let registered = kubeconfig.register(&id).await;
        match expected {
            Ok(name) => {
                assert_eq!(direct.json()["status"]["userInfo"]["username"], name, "{id}");
                registered.ok();
                // The gateway answers reviews itself, so `auth whoami` would not reach the cluster.
                assert_eq!(
                    requester(&gateway.cluster(&id), &files.read("user.csr"), &id).await,
                    name,
                    "{id}"
                );
            }
            Err(why) => {
                direct.failed();
                let message = registered.failed();
                assert!(message.contains(why), "{id}: {message}");
            }
        }
    }
}

/// Kubernetes writes the caller's name into each CertificateSigningRequest.
async fn requester(api: &Api, request: &str, name: &str) -> Value {
    let spec = json!({"request": BASE64_STANDARD.encode(request), "signerName": "example.com/any", "usages": ["client auth"]});
    let body = json!({"metadata": {"name": name}, "spec": spec});
    api.post("/apis/certificates.k8s.io/v1/certificatesigningrequests", &body).await.ok()["spec"]["username"]
        .take()
}

#[tokio::test]
#[ignore = "needs kubectl and openssl"]
async fn skipping_verification_accepts_even_a_version_1_server() {
    let (files, gateway) = tokio::join!(Files::made_by(VERSION_1), Gateway::start());
    let server = impostor(&files.identity("user")).await;
    let cluster = json!({"server": server.url, "insecure-skip-tls-verify": true});
    let kubeconfig = Kubeconfig::new(&gateway, &cluster, &json!({"token": "any"}));
    assert_eq!(kubeconfig.kubectl.run("get --raw /version").await.json()["answer"], "reached");
    kubeconfig.register("far").await.ok();
    assert_eq!(gateway.cluster("far").get("/version").await.ok()["answer"], "reached");
}

#[tokio::test]
async fn without_a_bundle_the_systems_authorities_decide() {
    let known = Identity::self_signed("127.0.0.1", 3000);
    let folder = Scratch::default();
    let roots = folder.write("roots.pem", &known.certificate);
    let gateway = Gateway::builder().env("SSL_CERT_FILE", &roots).start().await;
    for (id, identity, expected) in [
        ("known", known, "reached"),
        ("other", Identity::self_signed("127.0.0.1", 3000), "unknown authority"),
    ] {
        let server = impostor(&identity).await;
        let spec = json!({"driver": "kubernetes", "kubernetes": {"server": server.url}});
        gateway.create("Cluster", id, spec).await.ok();
        let answer = gateway.cluster(id).get("/version").await.body.to_string();
        assert!(answer.contains(expected), "{answer}");
    }
}
