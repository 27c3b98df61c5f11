//! The same tokens, put to the gateway and to kube-apiserver.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::Api;
use serde_json::{Value, json};

use super::issuer::{Issuer, Key, encode, now};
use crate::identity::with;

/// The user's name followed by their groups, or `None` for a 401.
async fn verdict(server: &Api, token: &str) -> Option<Vec<Value>> {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    // kube-apiserver closes an HTTP/2 connection after a 401, which would fail the other cases on it.
    let caller = Api::new(&server.url, token, &server.ca);
    let answer = caller.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review).await;
    if answer.code == 401 {
        return None;
    }
    let user = answer.ok()["status"]["userInfo"].take();
    let groups = user.items_at(&["groups"]).iter().filter(|group| *group != "system:authenticated");
    Some([&user["username"]].into_iter().chain(groups).cloned().collect())
}

/// `accepted` says what each case is meant to show, so that the two cannot agree for a wrong reason.
async fn assert_agree(ours: &Api, real: &Api, accepted: bool, cases: &[(&str, String)]) {
    let judge = async |(case, token): &(&str, String)| {
        let theirs = verdict(real, token).await;
        let mine = verdict(ours, token).await;
        (mine != theirs || theirs.is_some() != accepted)
            .then(|| format!("{case}: kube-apiserver {theirs:?}, gateway {mine:?}"))
    };
    let faults = futures_util::future::join_all(cases.iter().map(judge)).await;
    let faults = Vec::from_iter(faults.into_iter().flatten());
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn keys_and_claims_get_kube_apiservers_verdict() {
    let rsa = Key::new("RS256", "rsa");
    let mut padded = Key::new("RS256", "padded");
    let modulus = BASE64_URL_SAFE_NO_PAD.decode(padded.jwk.str_at(&["n"])).unwrap();
    padded.jwk["n"] = encode([&[0], &modulus[..]].concat()).into();
    let mut unusual = Key::new("ES256", "unusual");
    unusual.jwk = with(&unusual.jwk, json!({"use": "enc", "alg": "ECDH-ES+A128KW", "issuer": {"a": 1}}));
    let [twin, second_twin, nameless, second_nameless, stranger, successor] =
        ["twin", "twin", "", "", "twin", "twin"].map(|id| Key::new("ES256", id));
    let other_type = Key::new("ES256", "rsa");
    let p384 = Key::new("ES384", "p384");
    let p521 = Key::new("ES512", "p521");
    let issuer = Issuer::start(&[
        &other_type,
        &rsa,
        &padded,
        &unusual,
        &twin,
        &second_twin,
        &nameless,
        &second_nameless,
        &p384,
        &p521,
    ])
    .await;
    let good = || issuer.claims(json!({}));
    let saying = |changes| twin.sign(&issuer.claims(changes));
    let algorithms = "RS256,PS384,ES256,ES512";
    let gateway = issuer.gateway().flags(&["--oidc-algorithms", algorithms]).start().await;
    let reference = issuer.reference(&["--oidc-signing-algs", algorithms], &rsa.sign(&good())).await;
    let ours = &gateway.api;
    let real = &reference.api();

    let sources = json!({"src1": {"endpoint": format!("{}/groups", issuer.server.url)}});
    let no_kid = || json!({"kid": null});
    let accepted = [
        ("RS256", rsa.sign(&good())),
        ("PS384", rsa.sign_with(json!({"alg": "PS384"}), &good())),
        ("ES512", p521.sign(&good())),
        ("no kid", rsa.sign_with(no_kid(), &good())),
        ("an empty kid", second_twin.sign_with(json!({"kid": ""}), &good())),
        ("the first key of a kid", twin.sign(&good())),
        ("the second key of a kid", second_twin.sign(&good())),
        ("a kid that two types of key share", other_type.sign(&good())),
        ("the first key without a kid", nameless.sign(&good())),
        ("the second key without a kid", second_nameless.sign(&good())),
        ("a modulus with a leading zero", padded.sign(&good())),
        ("a key with unusual fields", unusual.sign(&good())),
        ("unusual headers", twin.sign_with(json!({"typ": "at+jwt", "ver": 1, "tenant": {"a": []}}), &good())),
        ("several audiences", saying(json!({"aud": ["other", "bcs"], "azp": "other"}))),
        ("a list of groups", saying(json!({"groups": ["a", "system:masters"]}))),
        ("one group", saying(json!({"groups": "a,b"}))),
        (
            "groups beside _claim_names",
            saying(json!({"groups": ["a"], "_claim_names": {"groups": "src1"}, "_claim_sources": sources})),
        ),
        ("times with fractions", saying(json!({"exp": now() as f64 + 600.5, "nbf": 1.5, "iat": 1.5}))),
        ("times in quotes", saying(json!({"exp": (now() + 600).to_string(), "nbf": "1", "iat": "1"}))),
        ("a clock that is a little ahead", saying(json!({"nbf": now() + 30, "iat": now() + 30}))),
        ("an unverified email that is not the name", saying(json!({"email_verified": false}))),
    ];
    assert_agree(ours, real, true, &accepted).await;

    let unsigned = format!("{}.{}.", encode(r#"{"alg":"none"}"#), encode(good().to_string()));
    let public_secret = jsonwebtoken::EncodingKey::from_secret(&modulus).unwrap();
    let hmac = jsonwebtoken::Header { kid: Some("padded".into()), ..Default::default() };
    let signed = twin.sign(&good());
    let parts = Vec::from_iter(signed.split('.'));
    let altered = [parts[0], &encode(issuer.claims(json!({"sub": "bob"})).to_string()), parts[2]].join(".");
    let refused = [
        ("an unpublished key under a published kid", stranger.sign(&good())),
        ("an unpublished key and no kid", stranger.sign_with(no_kid(), &good())),
        ("an unpublished key in the header", stranger.sign_with(json!({"jwk": stranger.jwk}), &good())),
        ("another key's kid", twin.sign_with(json!({"kid": "unusual"}), &good())),
        ("a kid that the key lacks", nameless.sign_with(json!({"kid": "new"}), &good())),
        ("an algorithm that is not listed", p384.sign(&good())),
        ("a listed algorithm that is not the key's", p384.sign_with(json!({"alg": "ES256"}), &good())),
        ("no signature", unsigned),
        ("HMAC with a public key", jsonwebtoken::encode(&hmac, &good(), &public_secret).unwrap()),
        ("altered claims", altered),
        ("a critical header", twin.sign_with(json!({"crit": ["new"], "new": 1}), &good())),
        ("another issuer", saying(json!({"iss": "https://other.example.com"}))),
        ("the issuer with a slash", saying(json!({"iss": format!("{}/", issuer.server.url)}))),
        ("the issuer in a list", saying(json!({"iss": [issuer.server.url]}))),
        ("no issuer", saying(json!({"iss": null}))),
        ("another audience", saying(json!({"aud": ["other"], "azp": "bcs"}))),
        ("no audience", saying(json!({"aud": null}))),
        ("no expiry", saying(json!({"exp": null}))),
        ("an expiry in words", saying(json!({"exp": "never"}))),
        ("just expired", saying(json!({"exp": now() - 2}))),
        ("not valid yet", saying(json!({"nbf": now() + 600}))),
        ("a start in words", saying(json!({"nbf": "soon"}))),
        ("_claim_names without its source", saying(json!({"_claim_names": {"address": "src1"}}))),
        ("no subject", saying(json!({"sub": null}))),
        ("a number as the subject", saying(json!({"sub": 7}))),
        ("a number among the groups", saying(json!({"groups": ["a", 7]}))),
        ("an object as the groups", saying(json!({"groups": {"a": "b"}}))),
    ];
    assert_agree(ours, real, false, &refused).await;

    issuer.publish(&[&successor]);
    assert_agree(ours, real, true, &[("a key replaced under its kid", successor.sign(&good()))]).await;
    assert_agree(ours, real, false, &[("the key that it replaced", twin.sign(&good()))]).await;
    ours.with_token(&signed).get("/apis").await.expect(401);

    // These are the differences that docs/oidc.md lists.
    let nobody = successor.sign(&issuer.claims(json!({"sub": ""})));
    assert_eq!(
        [verdict(real, &nobody).await.is_some(), verdict(ours, &nobody).await.is_some()],
        [true, false]
    );
    let too_many = successor
        .sign(&issuer.claims(json!({"_claim_names": {"groups": "src1"}, "_claim_sources": sources})));
    assert_eq!(
        [verdict(real, &too_many).await, verdict(ours, &too_many).await],
        [None, Some(vec![json!("oidc:ann")])]
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn required_claims_and_emails_get_kube_apiservers_verdict() {
    let key = Key::new("ES256", "one");
    let issuer = Issuer::start(&[&key]).await;
    let good = json!({"email": "ann@example.com", "hd": "example.com", "unit": "ou=a,dc=b", "mfa": "true"});
    let saying = |changes| key.sign(&issuer.claims(with(&good, changes)));
    let flags = [
        "--oidc-username-claim=email",
        "--oidc-required-claim=hd = example.com",
        "--oidc-required-claim=unit=ou=a,dc=b",
        "--oidc-required-claim=mfa=true",
    ];
    let gateway = issuer.gateway().flags(&flags).start().await;
    let reference =
        issuer.reference(&[&flags[..], &["--oidc-signing-algs=ES256"]].concat(), &saying(json!({}))).await;

    let accepted = [
        ("all of the claims", saying(json!({}))),
        ("a verified email", saying(json!({"email_verified": true}))),
    ];
    assert_agree(&gateway.api, &reference.api(), true, &accepted).await;
    let refused = [
        ("a claim is missing", saying(json!({"hd": null}))),
        ("another value", saying(json!({"hd": "example.org"}))),
        ("another letter case", saying(json!({"hd": "Example.com"}))),
        ("a part of the value", saying(json!({"unit": "ou=a"}))),
        ("the value in a list", saying(json!({"hd": ["example.com"]}))),
        ("the value as a boolean", saying(json!({"mfa": true}))),
        ("a number as the subject", saying(json!({"sub": 5}))),
        ("no email", saying(json!({"email": null}))),
        ("an unverified email", saying(json!({"email_verified": false}))),
        ("an email verified in words", saying(json!({"email_verified": "true"}))),
    ];
    assert_agree(&gateway.api, &reference.api(), false, &refused).await;
}
