//! An OpenID Connect issuer's tokens: whom they name, and what is said when they are refused.

pub(crate) mod issuer;
mod several;
mod verdicts;

use std::sync::atomic::Ordering;
use std::time::Instant;

use bcs_model::json::ValueExt;
use futures_util::future::join_all;
use serde_json::{Value, json};

use self::issuer::{Issuer, Key, now};
use crate::identity::who;
use crate::service_accounts::account;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

#[tokio::test]
async fn an_issuers_users_are_prefixed_and_need_grants() {
    let key = Key::new("ES256", "one");
    let issuer = Issuer::start(&[&key]).await;
    let gateway = issuer.gateway().start().await;

    let caller =
        gateway.api.with_token(&key.sign(&issuer.claims(json!({"sub": "admin", "groups": ["bcs:admins"]}))));
    assert_eq!(who(&caller).await, json!({"username": "oidc:admin", "groups": ["oidc:bcs:admins"]}));
    caller.get("/clusters/local/version").await.expect(403);
    gateway
        .create("Grant", "", json!({"user": "oidc:admin", "role": "admin", "cluster": "local"}))
        .await
        .ok();
    caller.get("/clusters/local/version").await.ok();

    let robot = account(&caller.under("/clusters/local"), "default", "robot", json!({})).await;
    robot.get("/version").await.ok();
    let revocation = gateway.client().run("token revoke --user oidc:admin").await;
    assert!(revocation.stderr.contains("revoke the user's grants too"), "{revocation:?}");
    revocation.ok();
    robot.get("/version").await.expect(401);
}

#[tokio::test]
async fn an_issuers_group_reaches_into_history_from_when_its_token_was_issued() {
    let key = Key::new("ES256", "one");
    let issuer = Issuer::start(&[&key]).await;
    let gateway = issuer.gateway().start().await;
    let api = gateway.cluster("local");
    gateway
        .create("Grant", "", json!({"group": "oidc:team", "role": "viewer", "cluster": "local"}))
        .await
        .ok();
    api.post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    api.merge(&format!("{MAPS}/a"), &json!({"data": {"a": "b"}})).await.ok();

    for (issued, versions) in [(json!(now() - 3600), 2), (json!(now() + 1), 1), (Value::Null, 1)] {
        let caller = api.with_token(&key.sign(&issuer.claims(json!({"groups": ["team"], "iat": issued}))));
        let history = caller.get(&format!("/history{MAPS}/a")).await.ok();
        assert_eq!(history.items_at(&["items"]).len(), versions, "{issued}");
    }
}

#[tokio::test]
async fn the_log_says_why_a_token_was_refused_and_never_shows_it() {
    let [key, impostor, unknown] = ["one", "one", "two"].map(|id| Key::new("ES256", id));
    let unlisted = Key::new("ES384", "three");
    let issuer = Issuer::start(&[&key, &unlisted]).await;
    let gateway =
        issuer.gateway().env("BCS_OIDC_REQUIRED_CLAIM", "sub=ann\nhd=ours.example.com").start().await;
    let good = || issuer.claims(json!({"hd": "ours.example.com"}));
    let saying = |changes| key.sign(&crate::identity::with(&good(), changes));
    gateway.api.with_token(&saying(json!({}))).get("/apis").await.ok();

    // Only the bearer of a well-signed token is told the cause.
    for (token, cause, is_told) in [
        ("opaque-access-token".to_owned(), "it is not a signed JWT", false),
        (saying(json!({"iss": "a\nforged line"})), r#"its issuer is "a\nforged line""#, false),
        (unlisted.sign(&good()), r#"its algorithm is "ES384""#, false),
        (unknown.sign(&good()), r#"no usable key with the id "two""#, false),
        (impostor.sign(&good()), "fits its signature", false),
        (saying(json!({"aud": "other"})), r#"its audience is ["other"]"#, true),
        (saying(json!({"hd": null})), r#"it has no "hd" claim"#, true),
        (saying(json!({"hd": "theirs"})), r#"its "hd" claim is "theirs""#, true),
        (saying(json!({"nbf": now() + 600})), "check the clocks", true),
        (saying(json!({"exp": 1})), "sign in to the OIDC issuer again", true),
    ] {
        let refusal = gateway.api.with_token(&token).get("/apis").await.expect(401);
        let message = refusal.str_at(&["message"]);
        assert_eq!(message.contains(cause), is_told, "{message}");
        assert!(!message.contains("ours.example.com"), "{message}");
        gateway.process.prints(cause).await;
        assert!(token.split('.').all(|part| !gateway.log().contains(part)), "{cause}");
    }
}

#[tokio::test]
async fn a_stranger_floods_neither_the_log_nor_the_issuer() {
    let [key, stranger] = ["one", "two"].map(|id| Key::new("ES256", id));
    let issuer = Issuer::start(&[&key]).await;
    let began = Instant::now();
    let gateway = issuer.gateway().start().await;
    let get = async |token: String| gateway.api.with_token(&token).get("/apis").await;
    get(key.sign(&issuer.claims(json!({})))).await.ok();

    issuer.served.is_down.store(true, Ordering::Relaxed);
    for round in 0..3 {
        let made_up = |number| json!({"kid": format!("{round}-{number}-{}", "x".repeat(2000))});
        let tokens = (0..50).map(|number| stranger.sign_with(made_up(number), &issuer.claims(json!({}))));
        assert!(join_all(tokens.map(get)).await.iter().all(|answer| answer.code == 401));
    }
    // Known keys outlast the issuer's outage, and a real user's refusal is still logged.
    get(key.sign(&issuer.claims(json!({})))).await.ok();
    get(key.sign(&issuer.claims(json!({"aud": "other"})))).await.expect(401);
    gateway.process.prints("its audience is").await;

    let log = gateway.log();
    let seconds = began.elapsed().as_secs() as usize;
    assert!(log.matches("no usable key").count() <= 20 * (1 + seconds / 60), "{log}");
    assert!(log.lines().all(|line| line.len() < 1000), "{log}");
    assert_eq!(log.matches("cannot fetch the OIDC issuer's keys").count(), 1, "{log}");
    assert!(issuer.served.key_fetches.load(Ordering::Relaxed) <= 1 + seconds);
}

#[tokio::test]
async fn a_known_token_works_again_as_soon_as_its_key_is_published_again() {
    let key = Key::new("EdDSA", "one");
    let issuer = Issuer::start(&[&key]).await;
    let gateway = issuer.gateway().flags(&["--oidc-algorithms", "EdDSA"]).start().await;
    let signed_by = |key: &Key| gateway.api.with_token(&key.sign(&issuer.claims(json!({}))));
    let caller = signed_by(&key);
    caller.get("/apis").await.ok();
    issuer.publish(&[]);
    signed_by(&Key::new("EdDSA", "one")).get("/apis").await.expect(401);
    caller.get("/apis").await.expect(401);
    issuer.publish(&[&key]);
    caller.get("/apis").await.ok();
}

#[tokio::test]
async fn tokens_get_503_until_the_issuer_has_answered_once() {
    let key = Key::new("ES256", "one");
    let mut short = Key::new("ES256", "short");
    short.jwk = json!({"kty": "RSA", "kid": "short", "e": "AQAB", "n": issuer::encode([255; 128])});
    let issuer = Issuer::start(&[&short, &key]).await;
    issuer.served.is_down.store(true, Ordering::Relaxed);
    let gateway = issuer.gateway().start().await;
    let caller = gateway.api.with_token(&key.sign(&issuer.claims(json!({}))));
    caller.get("/apis").await.expect(503);
    issuer.served.is_down.store(false, Ordering::Relaxed);
    caller.get("/apis").await.ok();
    gateway.process.prints(r#"key "short": it has fewer than 2048 bits"#).await;
}

#[tokio::test]
async fn a_caller_whose_groups_were_left_out_for_size_is_told() {
    let key = Key::new("ES256", "one");
    let issuer = Issuer::start(&[&key]).await;
    let gateway = issuer.gateway().start().await;
    let caller = |changes| gateway.api.with_token(&key.sign(&issuer.claims(changes)));
    let sources = json!({"src1": {"endpoint": format!("{}/groups", issuer.server.url)}});
    let too_many = caller(json!({"_claim_names": {"groups": "src1"}, "_claim_sources": sources}));

    let refusal = too_many.get("/clusters/local/version").await.expect(403);
    assert!(refusal.str_at(&["message"]).contains("left the groups out"), "{refusal}");
    gateway.create("Grant", "", json!({"user": "oidc:ann", "role": "viewer", "cluster": "local"})).await.ok();
    for root in ["/clusters/local", "/fleets/all"] {
        let answer = too_many.under(root).get(MAPS).await;
        assert!(
            matches!(&answer.header("warning")[..], [only] if only.contains("_claim_names")),
            "{answer:?}"
        );
        answer.ok();
    }
    let whole = caller(json!({"_claim_names": {"address": "src1"}, "_claim_sources": sources}))
        .under("/clusters/local")
        .get(MAPS)
        .await;
    assert_eq!(whole.header("warning"), [""; 0]);
}

#[tokio::test]
async fn settings_that_no_token_could_meet_stop_the_start() {
    let issuer = Issuer::start(&[]).await;
    for (flags, cause) in [
        (&["--oidc-required-claim=hd"][..], "such as hd=example.com"),
        (&["--oidc-required-claim=hd=a", "--oidc-required-claim=hd=b"], "two values"),
        (&["--oidc-algorithms=HS256"], "HMAC proves nothing"),
        (&["--oidc-algorithms=none"], "expected one of RS256"),
    ] {
        let said = issuer.gateway().flags(flags).try_start().await.unwrap_err();
        assert!(said.contains(cause), "{said}");
    }
}
