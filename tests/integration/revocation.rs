//! What ends with a user's token, and what a restore must not bring back.

mod restores;

use axum::http::StatusCode;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, HttpsServer, Reference, Tool, eventually};
use jsonwebtoken::EncodingKey;
use serde_json::{Value, json};

use crate::open_streams::assert_refused;
use crate::service_accounts::{RBAC, account};
use crate::widgets::gone;

const OWN: &str = "/apis/gateway.bcs.io/v1";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";

/// Gives an account of the namespace `default` a ClusterRole there, by a binding of the account's name.
pub(crate) async fn bind(cluster: &Api, name: &str, role: &str) {
    let binding = json!({
        "metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": name}],
    });
    cluster.post(&format!("{RBAC}/namespaces/default/rolebindings"), &binding).await.ok();
}

/// Calls as an account, with a token that `asker` asks for.
async fn robot(asker: &Api, name: &str) -> Api {
    account(asker, "default", name, json!({})).await
}

async fn codes<const N: usize>(callers: [&Api; N]) -> [u16; N] {
    let mut codes = [0; N];
    for (code, caller) in codes.iter_mut().zip(callers) {
        *code = caller.get("/version").await.code;
    }
    codes
}

pub(crate) async fn user_with_token(gateway: &Gateway, object: &str, spec: Value) -> Api {
    let token = gateway.create("Token", object, spec).await.ok();
    gateway.cluster("local").with_token(token.str_at(&["status", "token"]))
}

/// The same caller with changed claims, signed with the gateway's key.
pub(crate) fn signed_again(gateway: &Gateway, caller: &Api, changes: Value) -> Api {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(caller.token.split('.').nth(1).unwrap()).unwrap();
    let mut claims: Value = serde_json::from_slice(&payload).unwrap();
    json_patch::merge(&mut claims, &changes);
    let keys = std::fs::read_to_string(gateway.data_dir().join("keys/signing.keys")).unwrap();
    let key = EncodingKey::from_secret(&BASE64_STANDARD.decode(keys.trim()).unwrap()).unwrap();
    let header = jsonwebtoken::decode_header(&caller.token).unwrap();
    caller.with_token(&jsonwebtoken::encode(&header, &claims, &key).unwrap())
}

/// `told` takes the revocation, which `used` must honour. They may be two replicas.
async fn account_tokens_end_with_the_user_who_asked(told: &Gateway, used: &Gateway) {
    let local = told.cluster("local");
    let ann = told.user_with_role("ann", "admin", "local").await;
    for name in ["first", "second", "third"] {
        bind(&local, name, "admin").await;
    }
    let first = robot(&ann, "first").await;
    let second = robot(&first, "second").await;
    let third = robot(&second, "third").await;
    let others = robot(&local, "first").await;
    let [first, second, third, others] =
        [first, second, third, others].map(|caller| used.cluster("local").with_token(&caller.token));
    let watch = third.watch(MAPS).await;

    let said = told.client().run("token revoke --user ann").await.ok();
    assert!(said.contains("serviceaccount/default/third in cluster local"), "{said}");
    assert_refused(watch, 401, "the user who asked for it").await;
    assert_eq!(codes([&first, &second, &third, &others]).await, [401, 401, 401, 200]);

    let returned = user_with_token(told, "ann", json!({"user": "ann"})).await;
    let fresh = used.cluster("local").with_token(&robot(&returned, "first").await.token);
    assert_eq!(codes([&fresh, &first]).await, [200, 401]);
}

#[tokio::test]
async fn revoking_a_user_ends_the_account_tokens_that_they_led_to() {
    let gateway = Gateway::start().await;
    account_tokens_end_with_the_user_who_asked(&gateway, &gateway).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn they_end_on_another_replica_too() {
    let first = Gateway::on_postgres().await;
    account_tokens_end_with_the_user_who_asked(&first, &first.replica().await).await;
}

#[tokio::test]
async fn deleting_one_token_ends_only_what_was_asked_for_with_it() {
    let gateway = Gateway::start().await;
    let leaked = gateway.user_with_role("ann", "admin", "local").await;
    let kept = user_with_token(&gateway, "kept", json!({"user": "ann"})).await;
    let of_leaked = robot(&leaked, "robot").await;
    let of_kept = robot(&kept, "robot").await;

    let status = gateway.api.delete(&format!("{OWN}/tokens/ann")).await.ok();
    assert_eq!(codes([&of_leaked, &of_kept]).await, [401, 200]);
    assert_eq!(status.items_at(&["details", "causes"]).len(), 1, "{status}");
    gateway.api.delete(&format!("{OWN}/tokens?fieldSelector=metadata.name=kept")).await.ok();
    assert_eq!(codes([&of_kept]).await, [401]);
}

#[tokio::test]
async fn an_account_token_outlasts_the_askers_expiry_and_can_still_be_revoked() {
    let mut gateway = Gateway::start().await;
    gateway.create("Grant", "", json!({"user": "ann", "role": "admin", "cluster": "local"})).await.ok();
    robot(&gateway.cluster("local"), "robot").await;
    let ann = user_with_token(&gateway, "brief", json!({"user": "ann", "expirationSeconds": 5})).await;
    let operator = robot(&ann, "robot").await;
    let refusal = eventually("the token to expire", async || {
        Some(ann.get("/version").await).filter(|answer| answer.code == 401)
    })
    .await;
    let message = refusal.body.str_at(&["message"]);
    assert!(message.contains("has expired") && message.contains("bcs-client token create"), "{message}");

    // A start deletes what has expired.
    gateway.restart().await;
    gone(&gateway.api, &format!("{OWN}/tokens/brief")).await;
    assert_eq!(codes([&operator]).await, [200]);
    gateway.client().run("token revoke --user ann").await.ok();
    assert_eq!(codes([&operator]).await, [401]);
    assert!(gateway.client().run("token revoke --user ann").await.failed().contains("no such token"));
}

#[tokio::test]
async fn a_request_that_races_the_revocation_gets_no_working_token() {
    let gateway = Gateway::start().await;
    let ann = gateway.user_with_role("ann", "admin", "local").await;
    robot(&ann, "robot").await;
    // Each lasts longer than the one before, so that each needs a write.
    let ask_until_refused = async || {
        let mut tokens = Vec::new();
        loop {
            let spec = json!({"spec": {"expirationSeconds": 3600 + 60 * tokens.len()}});
            let answer = ann.post(&format!("{ACCOUNTS}/robot/token"), &spec).await;
            if answer.code == 401 {
                return tokens;
            }
            tokens.push(answer.ok().str_at(&["status", "token"]).to_owned());
        }
    };
    let client = gateway.client();
    let askers = futures_util::future::join_all((0..8).map(|_| ask_until_refused()));
    let (tokens, revocation) = tokio::join!(askers, client.run("token revoke --user ann"));
    revocation.ok();
    assert!(!tokens.concat().is_empty());
    for token in tokens.concat() {
        assert_eq!(codes([&ann.with_token(&token)]).await, [401]);
    }
}

#[tokio::test]
async fn the_record_of_an_asker_is_bounded_and_only_the_gateway_writes_it() {
    let gateway = Gateway::start().await;
    let ann = gateway.user_with_role("ann", "admin", "local").await;
    let unlisted = account(&ann, "default", "unlisted", json!({"expirationSeconds": 600})).await;
    for number in 0..200 {
        robot(&ann, &format!("robot-{number}")).await;
    }
    let list = gateway.api.get(&format!("{OWN}/delegations")).await.ok();
    let [record] = list.items_at(&["items"]) else { panic!("{list}") };
    assert_eq!(record.items_at(&["spec", "accounts"]).len(), 200);
    let path = format!("{OWN}/delegations/{}", record.name());
    gateway.api.merge(&path, &json!({"spec": {"user": "bob"}})).await.expect(405);
    gateway.api.with_token(&ann.token).get(&path).await.expect(403);

    assert!(gateway.client().run("token revoke --user ann").await.ok().contains("further accounts"));
    assert_eq!(codes([&unlisted]).await, [401]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn a_kubernetes_clusters_tokens_are_named_until_their_account_is_made_again() {
    let gateway = Gateway::start().await;
    let reference = Reference::shared().await.api();
    gateway.add_kubernetes("k8s", &reference).await;
    let kubectl = Tool::kubectl(&gateway.user_with_role("ann", "admin", "k8s").await);
    kubectl.run("create namespace revocation").await.ok();
    kubectl.run("create serviceaccount robot -n revocation").await.ok();
    let token = kubectl.run("create token robot -n revocation --duration 24h").await.ok();
    reference.with_token(token.trim()).get("/apis").await.ok();

    let client = gateway.client();
    for _ in 0..2 {
        let said = client.run("token revoke --user ann").await.failed();
        assert!(said.contains("serviceaccount/revocation/robot in cluster k8s work until 2"), "{said}");
        assert!(said.contains("create it again"), "{said}");
    }
    kubectl.run("get namespaces").await.failed();

    let accounts = "/api/v1/namespaces/revocation/serviceaccounts";
    reference.delete(&format!("{accounts}/robot")).await.ok();
    reference.post(accounts, &json!({"metadata": {"name": "robot"}})).await.ok();
    client.run("token revoke --user ann").await.ok();
}

#[tokio::test]
async fn a_lifetime_in_years_is_refused_with_what_to_give_instead() {
    let gateway = Gateway::start().await;
    let said = gateway.client().run("token create --user ann --ttl 1y").await.failed();
    assert!(said.contains("no fixed length") && said.contains("365d"), "{said}");
    gateway.client().run("token create --user ann --ttl 365d").await.ok();
}

#[tokio::test]
async fn an_expired_account_token_says_how_to_get_another() {
    let gateway = Gateway::start().await;
    let expired =
        signed_again(&gateway, &robot(&gateway.cluster("local"), "robot").await, json!({"exp": 60}));
    let refusal = expired.get("/version").await.expect(401);
    let expected =
        "valid until 1970-01-01T00:01:00Z; get a new one with `kubectl create token robot -n default`";
    assert!(refusal.str_at(&["message"]).ends_with(expected), "{refusal}");
}

#[tokio::test]
async fn a_token_that_names_no_asker_works_until_its_account_goes() {
    let gateway = Gateway::start().await;
    let ann = gateway.user_with_role("ann", "admin", "local").await;
    bind(&ann, "robot", "admin").await;
    let old = signed_again(&gateway, &robot(&ann, "robot").await, json!({"delegation": null}));
    let renewed = robot(&old, "robot").await;
    gateway.client().run("token revoke --user ann").await.ok();
    assert_eq!(codes([&old, &renewed]).await, [200, 200]);

    let said = gateway.client().run("token revoke --user system:serviceaccount:default:robot").await.failed();
    assert!(said.contains("delete the ServiceAccount"), "{said}");
    assert_eq!(codes([&old, &renewed]).await, [200, 401]);
    gateway.cluster("local").delete(&format!("{ACCOUNTS}/robot")).await.ok();
    assert_eq!(codes([&old]).await, [401]);
}

#[tokio::test]
async fn the_record_of_an_asker_goes_when_its_tokens_have_expired() {
    let status = json!({"status": {"token": "opaque", "expirationTimestamp": "2020-01-01T00:00:00Z"}});
    let routes = Router::new().fallback(async move || (StatusCode::CREATED, Json(status)));
    let server = HttpsServer::start(routes, &[]).await;
    let mut gateway = Gateway::start().await;
    robot(&gateway.add_kubernetes("far", &Api::new(&server.url, "token", &server.ca)).await, "robot").await;
    let list = gateway.api.get(&format!("{OWN}/delegations")).await.ok();
    let lasting = robot(&gateway.cluster("local"), "robot").await;

    // A start deletes what has expired.
    gateway.restart().await;
    gone(&gateway.api, &format!("{OWN}/delegations/{}", list["items"][0].name())).await;
    assert_eq!(codes([&lasting]).await, [200]);
}

#[tokio::test]
async fn revoking_an_admins_grant_says_that_their_account_tokens_remain() {
    let gateway = Gateway::start().await;
    robot(&gateway.user_with_role("ann", "admin", "local").await, "robot").await;
    let output = gateway.client().run("revoke --user ann --role admin --clusterid local").await;
    assert!(output.stderr.contains("bcs-client token revoke --user ann"), "{output:?}");
    output.ok();
}

#[tokio::test]
async fn an_administrator_revokes_all_of_their_own_tokens() {
    let gateway = Gateway::start().await;
    let mut tokens = Vec::new();
    for name in ["a", "b", "c"] {
        tokens.push(user_with_token(&gateway, name, json!({"user": "me", "groups": ["bcs:admins"]})).await);
    }
    let output = bcs_tests::Tool::client(&gateway.api.with_token(&tokens[0].token))
        .run("token revoke --user me")
        .await;
    assert!(output.stderr.contains("the token in use"), "{output:?}");
    assert_eq!(output.ok(), "token/b revoked\ntoken/c revoked\ntoken/a revoked\n");
    assert_eq!(codes([&tokens[0], &tokens[1], &tokens[2]]).await, [401; 3]);
}
