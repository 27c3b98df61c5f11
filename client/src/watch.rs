//! A watch that outlives its connections.

use std::time::Duration;

use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use reqwest::Response;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{align, take_list};
use crate::{Collection, Error, Page, Selection, Shape};

/// On a fleet's bookmark: the clusters that the gateway cannot follow at present.
const UNAVAILABLE: &[&str] = &["metadata", "annotations", "gateway.bcs.io/unavailable"];
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
/// Enough for a gateway or its database to restart.
const RECONNECT_TRIES: u32 = 30;

/// One change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// `ADDED`, `MODIFIED` or `DELETED`.
    #[serde(rename = "type")]
    pub change: String,
    /// The object, or its row.
    pub object: Value,
}

/// The changes to a collection, in order, with none missing and none repeated.
pub struct Watch<'a> {
    collection: Collection<'a>,
    selection: &'a Selection,
    resource_version: String,
    /// The list's columns, which every row is given, and those that the server last announced.
    columns: Vec<Value>,
    announced: Vec<Value>,
    stream: Option<Response>,
    /// What has arrived beyond the last whole event.
    pending: Vec<u8>,
}

impl<'a> Collection<'a> {
    /// Follows the changes after a list.
    pub fn watch(self, selection: &'a Selection, after: &Page) -> Watch<'a> {
        Watch {
            collection: self,
            selection,
            resource_version: after.resource_version.clone(),
            columns: after.columns.clone(),
            announced: after.columns.clone(),
            stream: None,
            pending: Vec::new(),
        }
    }
}

impl Watch<'_> {
    /// Waits for the next change. A refusal with the code 410 means: list again.
    pub async fn next(&mut self) -> Result<Event, Error> {
        let mut failures = 0;
        loop {
            match self.read().await {
                Ok(Some(event)) if event.change == "BOOKMARK" => failures = 0,
                Ok(Some(event)) => return Ok(event),
                Ok(None) => {
                    failures = 0;
                    self.disconnect().await;
                }
                Err(error) if is_passing(&error) && failures < RECONNECT_TRIES => {
                    failures += 1;
                    self.disconnect().await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn disconnect(&mut self) {
        self.stream = None;
        self.pending.clear();
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }

    async fn read(&mut self) -> Result<Option<Event>, Error> {
        let Some(line) = self.line().await? else { return Ok(None) };
        let mut event: Event = crate::api::read(&line)?;
        if event.change == "ERROR" {
            return Err(Status::deserialize(event.object)?.into());
        }
        event.object.str_at(&["metadata", "resourceVersion"]).clone_into(&mut self.resource_version);
        for id in
            event.object.str_at(UNAVAILABLE).split_terminator(',').filter(|_| event.change == "BOOKMARK")
        {
            let warning = format!("cluster {id:?} is unavailable; its changes follow when it is back");
            self.collection.api.gateway.warn(&warning);
        }
        if self.selection.shape == Shape::Rows {
            if let columns @ [_, ..] = event.object.items_at(&["columnDefinitions"]) {
                self.announced = columns.to_vec();
            }
            event.object = take_list(&mut event.object, "rows").pop().unwrap_or_default();
            align(&mut event.object, &self.announced, &self.columns);
        }
        Ok(Some(event))
    }

    async fn line(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let gateway = &self.collection.api.gateway;
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => {
                let from = self.resource_version.as_str();
                let query = [("watch", "true"), ("allowWatchBookmarks", "true"), ("resourceVersion", from)];
                self.stream.insert(gateway.send(self.collection.select(self.selection)?.query(&query)).await?)
            }
        };
        let mut searched = 0;
        loop {
            if let Some(end) = self.pending.iter().skip(searched).position(|&byte| byte == b'\n') {
                return Ok(Some(self.pending.drain(..=searched + end).collect()));
            }
            searched = self.pending.len();
            match stream.chunk().await.map_err(|error| gateway.failure(error))? {
                Some(chunk) => self.pending.extend_from_slice(&chunk),
                None => return Ok(None),
            }
        }
    }
}

fn is_passing(error: &Error) -> bool {
    match error {
        Error::Refused(status) => status.code >= 500 || status.code == 429,
        error => matches!(error, Error::Unreachable { .. } | Error::Interrupted(_)),
    }
}
