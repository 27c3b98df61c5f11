//! A member that asks for a pause gets it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::get;
use bcs_tests::HttpsServer;

use super::*;

type Arrivals = Arc<Mutex<Vec<Instant>>>;

/// Registers a member that refuses its first requests in plain text, as Kubernetes does, and then has one ship.
async fn add_busy(
    gateway: &Gateway,
    code: StatusCode,
    seconds: u64,
    refusals: usize,
) -> (Arrivals, HttpsServer) {
    let arrivals = Arrivals::default();
    let noted = arrivals.clone();
    let ships = async move || {
        let mut arrivals = noted.lock().unwrap();
        arrivals.push(Instant::now());
        if arrivals.len() <= refusals {
            return (code, [("retry-after", seconds.to_string())], "please try again later").into_response();
        }
        let list = json!({"apiVersion": "fleet.example.com/v1", "kind": "ShipList", "metadata": {"resourceVersion": "1"}, "items": [ship("argo")]});
        axum::Json(list).into_response()
    };
    let server = HttpsServer::start(Router::new().route(SHIPS, get(ships)), &[]).await;
    gateway.add_kubernetes("busy", &Api::new(&server.url, "token", &server.ca)).await;
    (arrivals, server)
}

fn assert_first_pause(arrivals: &Arrivals, seconds: u64) {
    let arrivals = arrivals.lock().unwrap();
    assert!(arrivals[1] - arrivals[0] >= Duration::from_secs(seconds), "{arrivals:?}");
}

#[tokio::test]
async fn a_list_waits_as_long_as_a_member_asks() {
    let gateway = Gateway::start().await;
    let (arrivals, _server) = add_busy(&gateway, StatusCode::TOO_MANY_REQUESTS, 2, 1).await;
    assert_eq!(titles(&gateway.api.under("/fleets/all").get(SHIPS).await.ok()), ["busy/argo"]);
    assert_first_pause(&arrivals, 2);
}

#[tokio::test]
async fn a_member_that_asks_for_longer_than_a_list_waits_is_asked_once_and_named() {
    let gateway = Gateway::start().await;
    let (arrivals, _server) = add_busy(&gateway, StatusCode::TOO_MANY_REQUESTS, 30, usize::MAX).await;
    let all = gateway.api.under("/fleets/all");
    let alone = all.get(SHIPS).await;
    assert_eq!(alone.header("retry-after"), ["30"]);
    assert!(alone.expect(503).str_at(&["message"]).contains("please try again later"));

    harbour(&gateway, "east", &["argo"]).await;
    assert_eq!(all.get(SHIPS).await.ok()["metadata"]["missingClusters"], json!(["busy"]));
    assert_eq!(arrivals.lock().unwrap().len(), 2);
}

#[tokio::test]
async fn a_watch_stays_open_and_waits_as_long_as_a_member_asks() {
    let check = async |code| {
        let gateway = Gateway::builder().flags(&["--fleet-member-timeout", "3s"]).start().await;
        let (arrivals, _server) = add_busy(&gateway, code, 4, 1).await;
        let mut watch = gateway.api.under("/fleets/all").watch(SHIPS).await;
        assert_eq!(summary(&watch.event().await), "ADDED busy/argo");
        assert_first_pause(&arrivals, 4);
    };
    tokio::join!(check(StatusCode::TOO_MANY_REQUESTS), check(StatusCode::SERVICE_UNAVAILABLE));
}
