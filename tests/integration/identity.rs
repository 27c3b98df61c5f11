//! Tokens, OIDC and the gateway's own certificate.

use std::fs;
use std::sync::{Arc, Mutex, OnceLock};

use axum::routing::get;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Api, Authority, Gateway, HttpsServer, Scratch, Tool, Wire, eventually};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::service_accounts::account;

const TOKENS: &str = "/apis/gateway.bcs.io/v1/tokens";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn part(token: &str, index: usize) -> Value {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(index).unwrap()).unwrap())
        .unwrap()
}

fn with(value: &Value, changes: Value) -> Value {
    let mut changed = value.clone();
    json_patch::merge(&mut changed, &changes);
    changed
}

async fn command(gateway: &Gateway, words: &str) -> String {
    let program = Tool::new(env!("CARGO_BIN_EXE_gateway-under-test").into());
    program.run(&format!("{words} --data-dir {}", gateway.data_dir().display())).await.ok()
}

async fn comes_to(caller: &Api, code: u16) {
    eventually("the token's standing to change", async || {
        (caller.get("/apis").await.code == code).then_some(())
    })
    .await;
}

async fn who(caller: &Api) -> Value {
    caller.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({})).await.ok()["status"]["userInfo"].take()
}

#[tokio::test]
async fn only_a_token_as_it_was_issued_is_accepted() {
    let gateway = Gateway::start().await;
    let token = gateway.user("ann", &[]).await.token;
    let (header, claims) = (part(&token, 0), part(&token, 1));
    assert!(
        header["kid"].is_string()
            && claims["jti"].is_string()
            && claims["aud"] == json!(["bcs-gateway"])
            && claims["exp"].is_i64()
    );

    let secret = BASE64_STANDARD
        .decode(fs::read_to_string(gateway.data_dir().join("keys/signing.keys")).unwrap().trim())
        .unwrap();
    let sign = |secret: &[u8], changes| {
        let header = serde_json::from_value(header.clone()).unwrap();
        jsonwebtoken::encode(&header, &with(&claims, changes), &EncodingKey::from_secret(secret).unwrap())
            .unwrap()
    };
    let encode = |value: &Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    let promoted = encode(&with(&claims, json!({"groups": ["bcs:admins"]})));
    gateway.api.with_token(&sign(&secret, json!({}))).get("/apis").await.ok();
    for (bad, cause) in [
        ("garbage".to_owned(), "not valid"),
        (format!("{}.{promoted}.", encode(&with(&header, json!({"alg": "none"})))), "not valid"),
        (format!("{}.{promoted}.{}", encode(&header), token.rsplit('.').next().unwrap()), "not valid"),
        (sign(&[7; 32], json!({})), "not valid"),
        (sign(&secret, json!({"aud": ["another-service"]})), "not valid"),
        (sign(&secret, json!({"exp": null})), "not valid"),
        (sign(&secret, json!({"exp": claims["iat"]})), "expired"),
        (Gateway::start().await.api.token, "unknown"),
    ] {
        let status = gateway.api.with_token(&bad).get("/apis").await.expect(401);
        assert!(status.str_at(&["message"]).contains(cause), "{status}");
    }
}

#[tokio::test]
async fn a_token_ends_with_its_time_or_its_object() {
    let gateway = Gateway::start().await;
    let brief = gateway.create("Token", "brief", json!({"user": "bob", "expirationSeconds": 2})).await.ok();
    let ann = gateway.user("ann", &["ops"]).await;
    assert_eq!(who(&ann).await, json!({"username": "ann", "groups": ["ops"]}));
    assert!(!gateway.api.get(TOKENS).await.ok().to_string().contains(&ann.token));

    gateway.api.delete(&format!("{TOKENS}/ann")).await.ok();
    gateway.user("ann", &["ops"]).await;
    assert!(ann.get("/apis").await.expect(401).str_at(&["message"]).contains("revoked"));
    comes_to(&gateway.api.with_token(brief.str_at(&["status", "token"])), 401).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn another_replica_honours_a_grant_at_once_and_ends_watches_when_it_goes() {
    let first = Gateway::on_postgres().await;
    let second = first.replica().await;
    for (user, kind, code) in [("ann", "tokens", 401), ("bob", "grants", 403)] {
        let caller =
            second.cluster("local").with_token(&first.user_with_role(user, "viewer", "local").await.token);
        let mut watch = caller.watch(MAPS).await;
        first.api.delete(&format!("/apis/gateway.bcs.io/v1/{kind}/{user}")).await.ok();
        assert_eq!(watch.next().await, None);
        caller.get(MAPS).await.expect(code);
    }
}

#[tokio::test]
async fn rotation_keeps_tokens_until_their_key_is_retired() {
    let gateway = Gateway::start().await;
    command(&gateway, "keys rotate-signing").await;
    let recovered = gateway.api.with_token(command(&gateway, "recovery-token").await.trim());
    assert_ne!(part(&recovered.token, 0)["kid"], part(&gateway.api.token, 0)["kid"]);
    comes_to(&recovered, 200).await;
    let (ann, mut watch) = (gateway.user("ann", &[]).await, gateway.cluster("local").watch(MAPS).await);

    command(&gateway, "keys retire-signing").await;
    assert_eq!(watch.next().await, None);
    gateway.api.get("/apis").await.expect(401);
    ann.get("/apis").await.ok();
}

#[tokio::test]
async fn whoever_holds_the_keys_recovers_the_administrators_token() {
    let mut gateway = Gateway::start().await;
    let lost = gateway.api.clone();
    lost.delete(&format!("{TOKENS}/admin")).await.ok();
    let recovered = lost.with_token(command(&gateway, "recovery-token").await.trim());
    let issued = Tool::client(&recovered).run("token create --user root --group bcs:admins").await.ok();
    lost.with_token(issued.trim()).get(TOKENS).await.ok();

    gateway.restart().await;
    gateway.api.get(TOKENS).await.ok();
    gateway.api.with_token(&lost.token).get(TOKENS).await.expect(401);
}

struct Issuer {
    server: HttpsServer,
    published: Arc<Mutex<Vec<Jwk>>>,
}

impl Issuer {
    async fn start() -> Self {
        let (published, url) = (Arc::<Mutex<Vec<Jwk>>>::default(), Arc::new(OnceLock::<String>::new()));
        let (keys, own_url) = (published.clone(), url.clone());
        let discovery = async move || {
            Json(json!({"issuer": own_url.get(), "jwks_uri": format!("{}/keys", own_url.wait())}))
        };
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(discovery))
            .route("/keys", get(async move || Json(json!({"keys": *keys.lock().unwrap()}))));
        let server = HttpsServer::start(routes, &[]).await;
        url.set(server.url.clone()).unwrap();
        Self { server, published }
    }

    /// Publishes a new key in place of the earlier one, and returns what signs with it.
    fn rotate(&self, id: &str, algorithm: Algorithm) -> impl Fn(&Value) -> String + use<> {
        let curve = if algorithm == Algorithm::ES256 {
            &rcgen::PKCS_ECDSA_P256_SHA256
        } else {
            &rcgen::PKCS_ECDSA_P384_SHA384
        };
        let key = EncodingKey::from_ec_der(&rcgen::KeyPair::generate_for(curve).unwrap().serialize_der());
        let mut jwk = Jwk::from_encoding_key(&key, algorithm).unwrap();
        jwk.common.key_id = Some(id.into());
        *self.published.lock().unwrap() = vec![jwk];
        let header = Header { kid: Some(id.into()), ..Header::new(algorithm) };
        move |claims| jsonwebtoken::encode(&header, claims, &key).unwrap()
    }
}

#[tokio::test]
async fn an_issuers_tokens_are_pinned_and_prefixed() {
    let (issuer, folder) = (Issuer::start().await, Scratch::default());
    let (impostor, unpinned) =
        (issuer.rotate("one", Algorithm::ES256), issuer.rotate("one", Algorithm::ES384));
    let unpinned_key = issuer.published.lock().unwrap().remove(0);
    let sign = issuer.rotate("one", Algorithm::ES256);
    issuer.published.lock().unwrap().push(unpinned_key);
    let ca_file = folder.write("ca.crt", &issuer.server.ca);
    let flags =
        ["--oidc-issuer-url", &issuer.server.url, "--oidc-audience", "bcs", "--oidc-ca-file", &ca_file];
    let gateway = Gateway::builder().flags(&flags).start().await;
    let later = jiff::Timestamp::now().as_second() + 3600;
    let claims = json!({"iss": issuer.server.url, "aud": "bcs", "exp": later, "sub": "admin", "groups": ["bcs:admins"]});

    let caller = gateway.api.with_token(&sign(&claims));
    assert_eq!(who(&caller).await, json!({"username": "oidc:admin", "groups": ["oidc:bcs:admins"]}));
    caller.get("/clusters/local/version").await.expect(403);
    gateway.create("Grant", "", json!({"user": "oidc:admin", "role": "viewer", "fleet": "all"})).await.ok();
    caller.get("/clusters/local/version").await.ok();

    let expired =
        gateway.api.with_token(&sign(&with(&claims, json!({"exp": 1})))).get("/apis").await.expect(401);
    assert!(expired.str_at(&["message"]).contains("sign in to the OIDC issuer again"), "{expired}");

    gateway
        .create("Grant", "", json!({"user": "oidc:admin", "role": "admin", "cluster": "local"}))
        .await
        .ok();
    let robot = account(&caller.under("/clusters/local"), "default", "robot", json!({})).await;
    robot.get("/version").await.ok();
    let revocation = gateway.client().run("token revoke --user oidc:admin").await;
    assert!(revocation.stderr.contains("revoke the user's grants too"), "{revocation:?}");
    revocation.ok();
    robot.get("/version").await.expect(401);

    let changes = [
        json!({"aud": "other"}),
        json!({"exp": null}),
        json!({"aud": null}),
        json!({"iss": "https://other.example.com"}),
        json!({"exp": 1}),
        json!({"nbf": later}),
        json!({"sub": ""}),
    ];
    for bad in changes
        .map(|change| sign(&with(&claims, change)))
        .into_iter()
        .chain([impostor(&claims), unpinned(&claims)])
    {
        gateway.api.with_token(&bad).get("/apis").await.expect(401);
    }

    comes_to(&gateway.api.with_token(&issuer.rotate("two", Algorithm::ES256)(&claims)), 200).await;
    caller.get("/apis").await.expect(401);
}

#[tokio::test]
async fn an_issuers_group_reaches_into_history_from_when_its_token_was_issued() {
    let issuer = Issuer::start().await;
    let sign = issuer.rotate("one", Algorithm::ES256);
    let folder = Scratch::default();
    let ca_file = folder.write("ca.crt", &issuer.server.ca);
    let flags =
        ["--oidc-issuer-url", &issuer.server.url, "--oidc-audience", "bcs", "--oidc-ca-file", &ca_file];
    let gateway = Gateway::builder().flags(&flags).start().await;
    let api = gateway.cluster("local");
    gateway
        .create("Grant", "", json!({"group": "oidc:team", "role": "viewer", "cluster": "local"}))
        .await
        .ok();
    api.post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    api.merge(&format!("{MAPS}/a"), &json!({"data": {"a": "b"}})).await.ok();

    let now = jiff::Timestamp::now().as_second();
    let claims =
        json!({"iss": issuer.server.url, "aud": "bcs", "exp": now + 3600, "sub": "ann", "groups": ["team"]});
    for (issued, versions) in [(json!(now - 3600), 2), (json!(now + 1), 1), (Value::Null, 1)] {
        let caller = api.with_token(&sign(&with(&claims, json!({"iat": issued}))));
        let history = caller.get(&format!("/history{MAPS}/a")).await.ok();
        assert_eq!(history.items_at(&["items"]).len(), versions, "{issued}");
    }
}

#[tokio::test]
async fn the_generated_certificate_takes_extra_names() {
    let gateway = Gateway::builder().flags(&["--tls-name", "bcs.example.com,192.0.2.7"]).start().await;
    for (name, valid) in
        [("localhost", true), ("bcs.example.com", true), ("192.0.2.7", true), ("example.com", false)]
    {
        assert_eq!(Wire::try_open(&gateway.api, name).await.is_ok(), valid, "{name}");
    }
}

#[tokio::test]
async fn a_certificate_from_files_is_reloaded_once_it_is_whole() {
    let (authority, folder) = (Authority::default(), Scratch::default());
    let [old, new] =
        ["old.example.com", "new.example.com"].map(|name| authority.server(&["127.0.0.1", name]));
    let (certificate, key) = (folder.write("tls.crt", old.certificate), folder.write("tls.key", old.key));
    let ca = folder.write("ca.crt", authority.pem());
    let flags = ["--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-ca-file", &ca];
    let gateway = Gateway::builder().flags(&flags).start().await;

    folder.write("tls.crt", new.certificate);
    gateway.process.prints("cannot reload the TLS certificate").await;
    Wire::try_open(&gateway.api, "old.example.com").await.unwrap();
    folder.write("tls.key", new.key);
    eventually("the new certificate", async || Wire::try_open(&gateway.api, "new.example.com").await.ok())
        .await;
}
