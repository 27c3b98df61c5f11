//! A stand-in for a Kubernetes cluster, which pages through ships of any size and notes what it is asked for.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use bcs_tests::HttpsServer;
use futures_util::{StreamExt, stream};

use super::*;

pub(super) const KIB: usize = 1 << 10;

#[derive(Default)]
pub(super) struct StandIn {
    /// The length of each ship's cargo.
    pub sizes: Vec<usize>,
    /// The column that a table has after `Name`. Its cells repeat its name.
    pub column: &'static str,
    pub ignores_limit: bool,
    /// A list that starts at this ship or later gets 503.
    pub fails_from: Mutex<Option<usize>>,
    /// The `limit` of each list so far, with 0 for none.
    pub limits: Mutex<Vec<usize>>,
}

/// A stand-in that has been registered.
pub(super) struct Member {
    pub id: String,
    pub state: Arc<StandIn>,
    _server: HttpsServer,
}

impl StandIn {
    pub(super) fn of(count: usize, size: usize) -> Self {
        Self { sizes: vec![size; count], ..Self::default() }
    }

    pub(super) fn failing_from(self, ship: usize) -> Self {
        Self { fails_from: Some(ship).into(), ..self }
    }

    fn ship(&self, number: usize) -> Value {
        let name = format!("s{number:04}");
        let metadata = json!({"name": name, "uid": name, "resourceVersion": "1"});
        let spec = json!({"cargo": "x".repeat(self.sizes[number])});
        json!({"apiVersion": "fleet.example.com/v1", "kind": "Ship", "metadata": metadata, "spec": spec})
    }
}

/// Registers the stand-ins as `m00`, `m01` and so on.
pub(super) async fn register(gateway: &Gateway, stand_ins: impl IntoIterator<Item = StandIn>) -> Vec<Member> {
    let mut members = Vec::new();
    for (number, stand_in) in stand_ins.into_iter().enumerate() {
        let id = format!("m{number:02}");
        let state = Arc::new(stand_in);
        let server =
            HttpsServer::start(Router::new().route(SHIPS, get(serve)).with_state(state.clone()), &[]).await;
        gateway.add_kubernetes(&id, &Api::new(&server.url, "token", &server.ca)).await;
        members.push(Member { id, state, _server: server });
    }
    members
}

impl Member {
    /// The titles of the ships whose number is a multiple of `step`.
    pub(super) fn titles(&self, step: usize) -> Vec<String> {
        (0..self.state.sizes.len()).step_by(step).map(|number| format!("{}/s{number:04}", self.id)).collect()
    }

    /// The limits that it has been asked for since the last call.
    pub(super) fn take_limits(&self) -> Vec<usize> {
        std::mem::take(&mut self.state.limits.lock().unwrap())
    }
}

/// Any label selector picks every third ship.
async fn serve(
    State(member): State<Arc<StandIn>>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    if query.contains_key("watch") {
        return Body::from_stream(stream::pending::<Result<String, Infallible>>().boxed()).into_response();
    }
    let number = |name: &str| query.get(name).map_or(0, |text| text.parse::<usize>().unwrap());
    let start = number("continue");
    let limit = number("limit");
    member.limits.lock().unwrap().push(limit);
    if member.fails_from.lock().unwrap().is_some_and(|first| start >= first) {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }

    let step = if query.contains_key("labelSelector") { 3 } else { 1 };
    let most = if limit == 0 || member.ignores_limit { usize::MAX } else { limit };
    let numbers = Vec::from_iter((start..member.sizes.len()).filter(|number| number % step == 0).take(most));
    let mut metadata = json!({"resourceVersion": "1"});
    // As in Kubernetes, a full page has a token even if nothing after it matches, and a count only without a selector.
    if numbers.len() == most
        && let Some(last) = numbers.last()
        && last + 1 < member.sizes.len()
    {
        metadata["continue"] = (last + 1).to_string().into();
        if step == 1 {
            metadata["remainingItemCount"] = (member.sizes.len() - last - 1).into();
        }
    }

    let ships = numbers.into_iter().map(|number| member.ship(number));
    let mut list = json!({"apiVersion": "fleet.example.com/v1", "kind": "ShipList", "metadata": metadata});
    if headers["accept"].to_str().unwrap().contains("Table") {
        list["columnDefinitions"] = json!([{"name": "Name"}, {"name": member.column}]);
        list["rows"] =
            ships.map(|ship| json!({"cells": [ship.name(), member.column], "object": ship})).collect();
    } else {
        list["items"] = ships.collect();
    }
    Json(list).into_response()
}
