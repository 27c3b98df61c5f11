//! Listing a collection, as objects or as the rows of a table.

use std::collections::BTreeSet;

use bcs_model::json::ValueExt;
use reqwest::header::ACCEPT;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::Collection;
use crate::error::Error;
use bcs_model::object::{RESOURCE_VERSION, take_list};

const PAGE_SIZE: usize = 500;

/// Which objects to list or watch, and in what form. The default is all of them, as objects.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A label selector, such as `app=web`. The empty selector matches every object.
    pub labels: String,
    /// A field selector, such as `metadata.name=web`. The empty selector matches every object.
    pub fields: String,
    /// The form in which the objects come back.
    pub shape: Shape,
}

/// The form of listed objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// The objects themselves.
    #[default]
    Objects,
    /// The rows of a `Table`, each with `cells` and its `object`'s metadata.
    Rows,
    /// Objects with nothing but their metadata.
    Metadata,
}

/// The result of a list, with all its pages joined.
#[derive(Clone, Debug, Default)]
pub struct ObjectList {
    /// Objects, each with its `apiVersion` and `kind`, or rows.
    pub items: Vec<Value>,
    /// The `columnDefinitions` of rows.
    pub columns: Vec<Value>,
    /// The version of the snapshot. [`Collection::watch`] goes on from it.
    pub resource_version: String,
    /// The members of a fleet that gave no answer, and whose objects are therefore not all here.
    pub missing_clusters: BTreeSet<String>,
}

impl ObjectList {
    /// Adds the rows of one page of a table. Each cluster of a fleet may have columns of its own, so the list has the
    /// columns of all pages.
    fn add_rows(&mut self, page: &mut Value) {
        let columns = take_list(page, "columnDefinitions");
        let is_new = |column: &&Value| position_of(column, &self.columns).is_none();
        let new_columns = Vec::from_iter(columns.iter().filter(is_new).cloned());
        self.columns.extend(new_columns);
        for mut row in take_list(page, "rows") {
            align_cells(&mut row, &columns, &self.columns);
            self.items.push(row);
        }
    }
}

impl Collection<'_> {
    /// Reads every selected object, page by page, from one snapshot.
    pub async fn list(&self, selection: &Selection) -> Result<ObjectList, Error> {
        let mut list = ObjectList::default();
        self.for_each_page(selection, |page| self.add_page(&mut list, page)).await?;
        Ok(list)
    }

    /// Reads one page. The first has the empty token. Returns it with the next one's token, which is empty at the end.
    pub async fn page(
        &self,
        selection: &Selection,
        limit: usize,
        token: &str,
    ) -> Result<(ObjectList, String), Error> {
        let (page, next) = self.read_page(selection, limit, token).await?;
        let mut list = ObjectList::default();
        self.add_page(&mut list, page);
        Ok((list, next))
    }

    fn add_page(&self, list: &mut ObjectList, mut page: Value) {
        list.add_rows(&mut page);
        list.items.extend(self.take_objects(&mut page));
        page.str_at(RESOURCE_VERSION).clone_into(&mut list.resource_version);
        let missing = page.items_at(&["metadata", "missingClusters"]).iter();
        list.missing_clusters.extend(missing.filter_map(Value::as_str).map(str::to_owned));
    }

    /// Calls `visit` with every object of one snapshot, and holds only a page of them at a time.
    pub async fn for_each(&self, visit: impl FnMut(Value)) -> Result<(), Error> {
        self.for_each_selected(&Selection::default(), visit).await
    }

    /// As [`Self::for_each`], for the selected objects.
    pub async fn for_each_selected(
        &self,
        selection: &Selection,
        mut visit: impl FnMut(Value),
    ) -> Result<(), Error> {
        self.for_each_page(selection, |mut page| {
            self.take_objects(&mut page).into_iter().for_each(&mut visit);
        })
        .await
    }

    async fn for_each_page(&self, selection: &Selection, mut visit: impl FnMut(Value)) -> Result<(), Error> {
        let mut token = String::new();
        loop {
            let (page, next) = self.read_page(selection, PAGE_SIZE, &token).await?;
            token = next;
            visit(page);
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    async fn read_page(
        &self,
        selection: &Selection,
        limit: usize,
        token: &str,
    ) -> Result<(Value, String), Error> {
        let request = self.list_request(selection)?.query(&[("limit", limit)]).query(&[("continue", token)]);
        let page: Value = self.api.call(request).await?;
        let next = page.str_at(&["metadata", "continue"]).to_owned();
        Ok((page, next))
    }

    /// Starts the request of a list or a watch.
    pub(super) fn list_request(&self, selection: &Selection) -> Result<RequestBuilder, Error> {
        let accept = match selection.shape {
            Shape::Objects => "application/json",
            Shape::Metadata => {
                "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json"
            }
            Shape::Rows => "application/json;as=Table;v=v1;g=meta.k8s.io",
        };
        let mut request = self.api.request(Method::GET, &self.path(&[]))?.header(ACCEPT, accept);
        if !selection.labels.is_empty() {
            request = request.query(&[("labelSelector", &selection.labels)]);
        }
        if !selection.fields.is_empty() {
            request = request.query(&[("fieldSelector", &selection.fields)]);
        }
        Ok(request)
    }

    /// Takes a page's objects and gives each its `apiVersion` and `kind`, which Kubernetes leaves out of the lists of
    /// built-in kinds.
    fn take_objects(&self, page: &mut Value) -> Vec<Value> {
        let mut objects = take_list(page, "items");
        for object in &mut objects {
            object.set_at(&["apiVersion"], self.kind.api_version());
            object.set_at(&["kind"], self.kind.names.kind.as_str());
        }
        objects
    }
}

/// Rearranges a row's cells from its `own` columns to the `wanted` ones. A column that the row lacks gets a null.
pub(super) fn align_cells(row: &mut Value, own: &[Value], wanted: &[Value]) {
    if own != wanted {
        let cells = take_list(row, "cells");
        let cell = |column| cells.get(position_of(column, own)?).cloned();
        row.set_at(&["cells"], Value::from_iter(wanted.iter().map(cell)));
    }
}

/// Finds the same column, or failing that one of the same name.
fn position_of(column: &Value, among: &[Value]) -> Option<usize> {
    let same_name = || among.iter().position(|other| other["name"] == column["name"]);
    among.iter().position(|other| other == column).or_else(same_name)
}
