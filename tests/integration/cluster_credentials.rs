//! A cluster's credential goes only to the server that it was given for.

use axum::Router;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, HttpsServer, Scratch};
use serde_json::{Value, json};

const FAR: &str = "/apis/gateway.bcs.io/v1/clusters/far";
const WRITES: [&str; 4] = ["put", "merge", "json", "apply"];

/// Answers with the `Authorization` header that it was sent.
async fn mirror() -> HttpsServer {
    let answer = async |headers: HeaderMap| {
        headers.get("authorization").map_or("none", |header| header.to_str().unwrap()).to_owned()
    };
    HttpsServer::start(Router::new().fallback(answer), &[]).await
}

fn endpoint(server: &HttpsServer) -> Value {
    json!({"server": server.url, "certificateAuthorityData": BASE64_STANDARD.encode(&server.ca)})
}

async fn sent(gateway: &Gateway) -> Value {
    gateway.cluster("far").get("/version").await.ok()
}

/// Sets the fields of `changes` in the cluster's spec, by one of the [`WRITES`].
async fn write(api: &Api, how: &str, changes: &Value) -> Answer {
    api.read_and_write(FAR, async |stored| write_over(stored, api, how, changes).await).await
}

async fn write_over(mut whole: Value, api: &Api, how: &str, changes: &Value) -> Answer {
    whole.remove_at(&["metadata", "managedFields"]);
    let mut operations = Vec::new();
    for (field, value) in changes.as_object().unwrap() {
        whole.set_at(&["spec", field], value.clone());
        operations.push(json!({"op": "add", "path": format!("/spec/{field}"), "value": value}));
    }
    let patch = |media_type: &str, query: &str| {
        api.request("PATCH", &format!("{FAR}{query}"))
            .header("content-type", format!("application/{media_type}"))
    };
    match how {
        "put" => api.put(FAR, &whole).await,
        "merge" => api.merge(FAR, &json!({"spec": changes})).await,
        "json" => Answer::to(patch("json-patch+json", "").json(&operations)).await,
        _ => Answer::to(patch("apply-patch+yaml", "?fieldManager=test&force=true").json(&whole)).await,
    }
}

#[tokio::test]
async fn a_new_server_or_authority_needs_credentials_in_the_same_write() {
    let (home, elsewhere, gateway) = tokio::join!(mirror(), mirror(), Gateway::start());
    for how in WRITES {
        gateway.add_kubernetes("far", &Api::new(&home.url, "secret", &home.ca)).await;
        for (field, value) in [
            ("server", json!(elsewhere.url)),
            ("certificateAuthorityData", json!(BASE64_STANDARD.encode(home.ca.repeat(2)))),
            ("tlsServerName", json!("example.com")),
            ("proxyURL", json!("http://127.0.0.1:1")),
            ("insecureSkipTLSVerify", json!(true)),
        ] {
            let mut changed = endpoint(&home);
            changed[field] = value;
            for changes in
                [json!({"kubernetes": changed}), json!({"kubernetes": changed, "credentials": null})]
            {
                let refusal = write(&gateway.api, how, &changes).await.expect(422);
                assert_eq!(refusal["details"]["causes"][0]["field"], "spec.credentials", "{how} {field}");
            }
        }
        let mut same = endpoint(&home);
        same["insecureSkipTLSVerify"] = false.into();
        same["impersonate"] = true.into();
        write(&gateway.api, how, &json!({"kubernetes": same})).await.ok();
        assert_eq!(sent(&gateway).await, "Bearer secret", "{how}");

        write(&gateway.api, how, &json!({"kubernetes": endpoint(&elsewhere), "credentials": {}})).await.ok();
        assert_eq!(sent(&gateway).await, "none", "{how}");
        let back = json!({"kubernetes": endpoint(&home), "credentials": {"token": "new"}});
        write(&gateway.api, how, &back).await.ok();
        assert_eq!(sent(&gateway).await, "Bearer new", "{how}");
        gateway.api.delete(FAR).await.ok();
    }
}

#[tokio::test]
async fn a_token_file_stays_with_its_first_server() {
    let (home, elsewhere) = tokio::join!(mirror(), mirror());
    let folder = Scratch::default();
    let flag = format!("far={}", folder.write("token", "from-file\n"));
    let mut gateway = Gateway::builder().flags(&["--cluster-token-file", &flag]).start().await;
    gateway.add_kubernetes("far", &Api::new(&home.url, "", &home.ca)).await;
    assert_eq!(sent(&gateway).await, "Bearer from-file");

    let moved =
        write(&gateway.api, "merge", &json!({"kubernetes": endpoint(&elsewhere), "credentials": {}})).await;
    assert_eq!(sent(&gateway).await, "none");
    assert!(moved.header("warning").concat().contains("--cluster-token-file"));
    gateway.api.delete(FAR).await.ok();
    gateway.restart().await;
    gateway.add_kubernetes("far", &Api::new(&elsewhere.url, "guess", &elsewhere.ca)).await;
    gateway.restart().await;
    assert_eq!(sent(&gateway).await, "Bearer guess");

    // Whoever has the file's token may move it.
    write(&gateway.api, "merge", &json!({"credentials": {"token": "from-file"}})).await.ok();
    folder.write("token", "rotated");
    assert_eq!(sent(&gateway).await, "Bearer rotated");
}
