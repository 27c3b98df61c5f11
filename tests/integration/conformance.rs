//! The recorded answers of a real kube-apiserver, replayed on each driver. `CASES=a,b` picks files.

use bcs_tests::conformance::{Server, Suite, replay};
use bcs_tests::{Gateway, Reference};

fn suites() -> Vec<Suite> {
    let filters = std::env::var("CASES").unwrap_or_default();
    Suite::load(&filters.split(',').map(String::from).collect::<Vec<_>>())
}

#[tokio::test]
async fn on_sqlite() {
    let gateway = Gateway::start().await;
    replay(&gateway.cluster("local"), Server::Mesos, &suites()).await.assert("on SQLite");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn on_postgres() {
    let gateway = Gateway::on_postgres().await;
    replay(&gateway.cluster("local"), Server::Mesos, &suites()).await.assert("on Postgres");
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kube-controller-manager"]
async fn through_the_kubernetes_driver() {
    let (gateway, reference) = tokio::join!(Gateway::start(), Reference::start(&[]));
    let cluster = gateway.add_kubernetes("real", &reference.api()).await;
    replay(&cluster, Server::Kubernetes, &suites()).await.assert("through the Kubernetes driver");
}
