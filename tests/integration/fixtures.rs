//! The fixtures do what other tests rely on them for.

use std::net::TcpStream;

use bcs_tests::{Postgres, Reference, Tool};

#[tokio::test]
#[ignore = "needs Postgres"]
async fn postgres_really_crashes_and_is_gone_when_dropped() {
    let mut postgres = Postgres::start(&[]).await;
    let database = postgres.database().await;
    database.sql("create table kept as select 7").await;
    postgres.crash();
    postgres.restart().await;
    assert!(postgres.log().contains("not properly shut down"), "{}", postgres.log());
    assert_eq!(database.sql("table kept").await, "7");

    let port = postgres.port();
    drop(postgres);
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[tokio::test]
#[ignore = "needs kube-apiserver, kubectl and curl"]
async fn the_reference_is_the_release_that_the_recordings_name() {
    let api = Reference::shared().await.api();
    assert_eq!(Tool::kubectl(&api).run("version -o json").await.json()["serverVersion"]["minor"], "34");
    assert_eq!(Tool::curl(&api).run(&format!("{}/api", api.url)).await.json()["kind"], "APIVersions");
}
