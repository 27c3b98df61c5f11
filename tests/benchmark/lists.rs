//! The forms of a list that real clients ask for. Each function gives the median milliseconds of one form.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, until};
use serde_json::json;

use crate::connection::Connection;
use crate::objects::{self, DEFINITIONS, TABLE, WIDGETS};
use crate::{load, marks};

/// kubectl and informers ask for pages of this size.
pub(crate) const PAGE: usize = 500;

pub(crate) async fn whole(api: &Api, count: usize) -> f64 {
    time(&mut Connection::open(api).await, "", marks::OBJECT, count).await
}

pub(crate) async fn first_page(api: &Api) -> f64 {
    time(&mut Connection::open(api).await, &format!("?limit={PAGE}"), marks::OBJECT, PAGE).await
}

pub(crate) async fn as_table(api: &Api, count: usize) -> f64 {
    let mut connection = Connection::open(api).await;
    connection.accept(TABLE);
    time(&mut connection, "", marks::ROW, count).await
}

pub(crate) async fn as_metadata(api: &Api, count: usize) -> f64 {
    let mut connection = Connection::open(api).await;
    connection.accept("application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io");
    time(&mut connection, "", r#""kind":"PartialObjectMetadata""#, count).await
}

/// `selector` lacks only the number at the end of its value, which differs from one list to the next.
pub(crate) async fn selected(api: &Api, selector: &str, count: usize) -> f64 {
    let mut connection = Connection::open(api).await;
    let list = async |run: usize| {
        objects::list_widgets(&mut connection, &format!("?{selector}{}", run % 100), count).await;
    };
    load::median_time(list).await
}

/// Annotates the widgets' definition, which changes nothing about them, and then lists them.
pub(crate) async fn after_annotation(api: &Api, count: usize) -> f64 {
    let patch = json!({"metadata": {"annotations": {"example.com/team": "shop"}}});
    api.merge(&definition_path(), &patch).await.ok();
    time_after_change(api, marks::OBJECT, count).await
}

/// Adds a field with a default to the widgets' schema, and waits until the server applies it.
pub(crate) async fn add_default(api: &Api) {
    let mut definition = objects::definition("Widget");
    let field = ["schema", "openAPIV3Schema", "properties", "spec", "properties", "tier"];
    definition["spec"]["versions"][0].set_at(&field, json!({"type": "string", "default": "standard"}));
    api.merge(&definition_path(), &json!({"spec": definition["spec"]})).await.ok();

    let is_applied = async || api.get(&format!("{WIDGETS}/w0")).await.body["spec"]["tier"] == "standard";
    until("the new default", is_applied).await;
    // kube-apiserver refuses lists while it fills its cache again. This one matches nothing, so it prepares no answer.
    let can_list = async || api.get(&format!("{WIDGETS}?labelSelector=shard%3Dnone")).await.code == 200;
    until("lists to be served", can_list).await;
}

/// Every object in the list must have the default from [`add_default`].
pub(crate) async fn with_new_default(api: &Api, count: usize) -> f64 {
    time_after_change(api, r#""tier":"standard""#, count).await
}

/// A server may do work for the first list that later ones reuse, and the median would hide that.
async fn time_after_change(api: &Api, mark: &str, count: usize) -> f64 {
    let mut connection = Connection::open(api).await;
    let first = load::milliseconds(objects::list_marked(&mut connection, "", mark, count)).await;
    eprintln!("  The first list for the next row: {first:.2}");
    time(&mut connection, "", mark, count).await
}

async fn time(connection: &mut Connection, query: &str, mark: &str, count: usize) -> f64 {
    load::median_time(async |_| objects::list_marked(connection, query, mark, count).await).await
}

fn definition_path() -> String {
    format!("{DEFINITIONS}/widgets.bench.example.com")
}
