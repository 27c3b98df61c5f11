//! Lists over a fleet that holds 500 MB.

use std::cell::Cell;

use bcs_tests::Gateway;
use reqwest::header::WARNING;
use serde_json::json;

use super::Load;
use super::blobs::{self, BLOBS, Content};
use super::tenant::{Tenant, Turn, timed};
use crate::caller::{Caller, count_marks};
use crate::connection::Connection;
use crate::lists::PAGE;
use crate::load::{self, Call, Until};
use crate::marks;

const CLUSTERS: usize = 100;
const OBJECTS_EACH: usize = 500;

fn member(fleet: &str, number: usize) -> String {
    format!("{fleet}-{number}")
}

pub(super) async fn add_tenant(gateway: &Gateway, name: &str) -> Tenant {
    let clusters: Vec<_> = (0..CLUSTERS).map(|number| member(name, number)).collect();
    for cluster in &clusters {
        let metadata = json!({"name": cluster, "labels": {"fleet": name}});
        let cluster = json!({"apiVersion": "gateway.bcs.io/v1", "kind": "Cluster", "metadata": metadata, "spec": {"driver": "mesos"}});
        gateway.api.post("/apis/gateway.bcs.io/v1/clusters", &cluster).await.ok();
    }
    gateway.create("Fleet", name, json!({"selector": {"matchLabels": {"fleet": name}}})).await.ok();
    gateway.create("Grant", name, json!({"user": name, "role": "viewer", "fleet": name})).await.ok();
    let user = gateway.user(name, &[]).await.under(&format!("/fleets/{name}"));
    Tenant { load: Load::Fleet, name: name.into(), user, clusters }
}

pub(super) async fn store_objects(gateway: &Gateway, name: &str) {
    for number in 0..CLUSTERS {
        blobs::define(&gateway.cluster(&member(name, number))).await;
    }
    let content = Content::of_size(10_000);
    // The clusters are filled one after another, so that the creates share commits.
    let create = async |connection: &mut Connection, Call { number, .. }| {
        let path = format!("/clusters/{}{BLOBS}", member(name, number / OBJECTS_EACH));
        content.check(&connection.post(&path, content.blob(number)).await, number);
    };
    load::rate(&gateway.api, Until::Count(CLUSTERS * OBJECTS_EACH), create).await;
}

pub(super) async fn list(turn: &Turn<'_>) -> String {
    const PAGING_CLIENTS: usize = 16;
    let incomplete = Cell::new(0);
    let list = async |caller: &Caller, query: &str, expected: usize| {
        let response = caller.open(caller.api.request("GET", &format!("{BLOBS}{query}"))).await?;
        // A fleet may leave out a member that is busy, but it must say so.
        let has_warning = response.headers().contains_key(WARNING);
        let found = count_marks(response, marks::OBJECT).await?;
        if has_warning {
            incomplete.update(|count| count + 1);
        } else {
            assert_eq!(found, expected, "objects in the fleet's list {query}");
        }
        Some(())
    };
    let page = async |caller: &Caller| list(caller, &format!("?limit={PAGE}"), PAGE).await;
    let caller = turn.caller();
    let (pages, unlimited) =
        tokio::join!(turn.repeat(PAGING_CLIENTS, page), timed(list(&caller, "", CLUSTERS * OBJECTS_EACH)));
    format!("pages: {pages}; the unlimited list {unlimited}; {} lacked a member", incomplete.get())
}
