//! Everyday mistakes with `bcs-client` are answered with their cause and the next step.

use bcs_tests::{Api, Authority, Gateway, Tool};

use crate::widgets::with_widgets;

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part} in {message}");
    }
}

#[tokio::test]
async fn kubectls_flag_for_a_namespace_is_answered_with_ours() {
    let gateway = Gateway::start().await;
    let (_, client) = with_widgets(&gateway).await;
    for command in
        ["list -n shop", "list -t widget -n shop", "apply -f a.yaml -n shop", "delete -f a.yaml -n shop"]
    {
        assert_says(&client.run(command).await.failed(), &["for a namespace, use -ns"]);
    }
}

#[tokio::test]
async fn not_found_says_where_it_looked() {
    let gateway = Gateway::start().await;
    let (_, client) = with_widgets(&gateway).await;
    for command in ["inspect", "delete", "history", "rollback"] {
        let message = client.run(&format!("{command} -t widget -n nothing")).await.failed();
        assert_says(&message, &["in namespace \"team\" of cluster \"local\"", "-an"]);
    }
    let message = client.run("inspect -t crd -n nothing").await.failed();
    assert_says(&message, &["not found in cluster \"local\"", "bcs-client list -t"]);
}

#[tokio::test]
async fn an_unknown_authority_is_named_with_the_flag_for_it() {
    let (gateway, other) = tokio::join!(Gateway::start(), Gateway::start());
    for authority in [Authority::default().pem(), other.api.ca.clone()] {
        let client = Tool::client(&Api::new(&gateway.api.url, &gateway.api.token, &authority));
        assert_says(&client.run("cluster list").await.failed(), &["unknown authority", "--ca-file"]);
    }
}

#[tokio::test]
async fn an_unknown_cluster_is_not_exported() {
    let mut gateway = Gateway::start().await;
    let (_, client) = with_widgets(&gateway).await;
    let message = client.run("export --clusterid locl").await.failed();
    assert_says(&message, &["no cluster \"locl\"", "bcs-client cluster list"]);
    assert_says(&client.run("env").await.ok(), &["CLUSTERID=local\n"]);

    gateway.stop().await;
    let output = client.run("export --clusterid later").await;
    assert_says(&output.stderr, &["\"later\" was not checked"]);
    assert_says(&output.ok(), &["CLUSTERID=later\n"]);
}
