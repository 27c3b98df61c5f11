//! Several issuers at once, whose names cannot collide.

use bcs_model::json::ValueExt;
use bcs_tests::{Gateway, Scratch};
use serde_json::json;

use super::issuer::{Issuer, Key};
use crate::identity::who;

#[tokio::test]
async fn each_issuer_has_its_own_names_keys_and_rules() {
    let [people_key, ci_key] = [Key::new("ES256", "one"), Key::new("ES256", "one")];
    let people = Issuer::start(&[&people_key]).await;
    let ci = Issuer::start(&[&ci_key]).await;
    let ci_claims =
        |changes| crate::identity::with(&ci.claims(json!({"aud": "pipelines", "owner": "us"})), changes);
    let files = Scratch::default();
    files.write("ci.crt", &ci.server.ca);
    let listed = format!(
        "- {{name: ci, issuer-url: '{}', audience: pipelines, required-claim: {{owner: us}}, ca-file: ci.crt, login: false}}",
        ci.server.url
    );
    let gateway =
        people.gateway().flags(&["--oidc-issuers-file", &files.write("issuers.yaml", listed)]).start().await;

    let robot = gateway.api.with_token(&ci_key.sign(&ci_claims(json!({"sub": "deploy", "groups": ["a"]}))));
    assert_eq!(who(&robot).await, json!({"username": "oidc-ci:deploy", "groups": ["oidc-ci:a"]}));
    for (user, caller) in [
        ("oidc-ci:deploy", &robot),
        ("oidc:deploy", &robot.with_token(&people_key.sign(&people.claims(json!({"sub": "deploy"}))))),
    ] {
        caller.get("/clusters/local/version").await.expect(403);
        let grant =
            gateway.create("Grant", "", json!({"user": user, "role": "viewer", "cluster": "local"})).await;
        assert_eq!((grant.code, grant.header("warning").len()), (201, 0));
        caller.get("/clusters/local/version").await.ok();
    }
    for subject in ["ci:deploy", "oidc-ci:deploy", "-ci:deploy"] {
        let pretender = robot.with_token(&people_key.sign(&people.claims(json!({"sub": subject}))));
        pretender.get("/clusters/local/version").await.expect(403);
    }
    gateway.create("Token", "", json!({"user": "oidc-ci:deploy"})).await.expect(422);
    robot.with_token(&people_key.sign(&ci_claims(json!({})))).get("/apis").await.expect(401);
    let refusal =
        robot.with_token(&ci_key.sign(&ci_claims(json!({"owner": "them"})))).get("/apis").await.expect(401);
    assert!(refusal.str_at(&["message"]).contains("required-claim for oidc-ci"), "{refusal}");

    let offered = gateway.api.with_token("").get("/login").await.ok();
    assert_eq!(Vec::from_iter(offered.items_at(&["issuers"]).iter().map(|issuer| &issuer["name"])), ["oidc"]);
}

#[tokio::test]
async fn a_file_that_could_let_in_the_wrong_people_stops_the_start() {
    let files = Scratch::default();
    let issuer = "issuer-url: 'https://127.0.0.1:1', audience: a";
    for (listed, cause) in [
        (format!("- {{name: ci, {issuer}, required-claims: {{a: b}}}}"), "unknown field `required-claims`"),
        (format!("- {{name: 'c:i', {issuer}}}"), r#"the name "c:i""#),
        (format!("- {{name: a, {issuer}}}\n- {{name: b, {issuer}}}"), "two issuers have the URL"),
        (format!("- {{name: a, {issuer}, algorithms: [HS256]}}"), "HMAC"),
        (
            format!("- {{name: a, {issuer}, required-claim: {{id: 7}}}}"),
            "[0].required-claim.id: invalid type",
        ),
        (String::new(), "it is empty"),
    ] {
        let start = Gateway::builder()
            .flags(&["--oidc-issuers-file", &files.write("issuers.yaml", listed)])
            .try_start()
            .await;
        assert!(start.as_ref().unwrap_err().contains(cause), "{start:?}");
    }
}
