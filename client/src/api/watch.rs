//! Watching a collection. When the connection is lost, the watch connects again and goes on from where it was.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::time::Duration;

use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use reqwest::Response;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use super::list::align_cells;
use super::{Collection, ObjectList, Selection, Shape, parse_answer};
use crate::error::Error;
use bcs_model::object::{RESOURCE_VERSION, take_list};

/// This annotation of a fleet's bookmark names the clusters that the gateway cannot follow at present.
const UNAVAILABLE: &[&str] = &["metadata", "annotations", "gateway.bcs.io/unavailable"];
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
/// Enough for a gateway or its database to restart.
const RECONNECT_TRIES: u32 = 30;
/// Longer than the minute between two bookmarks, and well within the five for which Kubernetes keeps a revision.
const CHECK_AFTER: Duration = Duration::from_secs(90);

/// One change to a watched collection.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// What happened to the object.
    #[serde(rename = "type")]
    pub change: EventType,
    /// The object, or its row.
    pub object: Value,
}

/// What happened to a watched object. It displays as Kubernetes spells it, such as `ADDED`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum EventType {
    /// It was created, or has begun to match the selectors.
    Added,
    /// It was changed.
    Modified,
    /// It was deleted, or no longer matches the selectors.
    Deleted,
}

impl Display for EventType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
        })
    }
}

/// One line of a watch's stream.
#[derive(Deserialize)]
struct Message {
    #[serde(rename = "type")]
    message_type: MessageType,
    object: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum MessageType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// The changes to a collection, in order, with none repeated. None is missing, unless an object came and went
/// while a stream had stalled unnoticed.
pub struct Watch<'a> {
    collection: Collection<'a>,
    selection: &'a Selection,
    resource_version: String,
    /// The list's columns. Every row is rearranged to fit them.
    columns: Vec<Value>,
    /// The columns that the server last announced, which its rows follow.
    server_columns: Vec<Value>,
    stream: Option<Response>,
    /// What has arrived beyond the last whole event.
    pending: Vec<u8>,
    /// The selected objects as of `resource_version`.
    versions: Versions,
    check_after: Duration,
    /// When the last event or check showed that nothing had been missed. A new connection does not show that.
    last_confirmed: Instant,
}

/// Each object's `resourceVersion`, by its uid.
type Versions = HashMap<String, String>;

/// The result of waiting once on the stream.
enum Step {
    Changed(Event),
    /// A bookmark or a check showed that the server is there.
    Alive,
    /// The stream has ended, or has failed to deliver a change.
    Reconnect,
}

impl<'a> Collection<'a> {
    /// Follows the changes after a list.
    pub fn watch(self, selection: &'a Selection, after: &ObjectList) -> Watch<'a> {
        Watch {
            collection: self,
            selection,
            resource_version: after.resource_version.clone(),
            columns: after.columns.clone(),
            server_columns: after.columns.clone(),
            stream: None,
            pending: Vec::new(),
            versions: versions_in(after, selection.shape),
            check_after: CHECK_AFTER,
            last_confirmed: Instant::now(),
        }
    }
}

impl Watch<'_> {
    /// Sets how long the stream may be silent before a list checks that nothing has been missed. It must be shorter
    /// than the time for which the cluster keeps a revision.
    pub fn check_after(self, silence: Duration) -> Self {
        Self { check_after: silence, ..self }
    }

    /// The version up to which all changes have been returned.
    pub fn resource_version(&self) -> &str {
        &self.resource_version
    }

    /// Waits for the next change. A refusal with the code 410 means: list again.
    pub async fn next(&mut self) -> Result<Event, Error> {
        let mut failures = 0;
        loop {
            match self.step().await {
                Ok(Step::Changed(event)) => return Ok(event),
                Ok(Step::Alive) => failures = 0,
                Ok(Step::Reconnect) => {
                    failures = 0;
                    self.disconnect(RECONNECT_PAUSE).await;
                }
                Err(error) if is_transient(&error) && failures < RECONNECT_TRIES => {
                    failures += 1;
                    self.disconnect(RECONNECT_PAUSE.max(retry_after(&error))).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Waits for the next change without ever connecting again. It returns `None` once the stream has ended, as it does
    /// when the gateway shuts down.
    pub async fn next_in_stream(&mut self) -> Result<Option<Event>, Error> {
        loop {
            match self.step().await? {
                Step::Changed(event) => return Ok(Some(event)),
                Step::Alive => {}
                Step::Reconnect => return Ok(None),
            }
        }
    }

    async fn disconnect(&mut self, pause: Duration) {
        self.stream = None;
        self.pending.clear();
        sleep(pause).await;
    }

    /// Waits for the next line. If the stream stays silent for too long, it lists the collection instead.
    ///
    /// Kubernetes sends no bookmarks on a kind that it does not cache, such as Events, so a silent stream may be
    /// healthy or stalled. A list that differs from what the watch has seen shows that it has stalled. A list that
    /// agrees does a bookmark's job: it moves the version on before the cluster compacts it. The stream stays open
    /// meanwhile, so a check loses no event.
    async fn step(&mut self) -> Result<Step, Error> {
        self.connect().await?;
        let collection = self.collection;
        let selection = self.selection;
        let due = self.last_confirmed + self.check_after;
        let check = async move {
            sleep_until(due).await;
            // The gateway checks a fleet's members itself, so this only asks whether the gateway is there.
            if collection.api.is_fleet() {
                return collection.api.get::<Value>(&["members"]).await.map(|_| None);
            }
            collection.list(selection).await.map(Some)
        };
        let listed = tokio::select! {
            biased;
            line = self.line() => return self.accept(line?),
            listed = check => listed,
        };
        self.last_confirmed = Instant::now();
        match listed {
            Ok(Some(list)) if versions_in(&list, selection.shape) != self.versions => {
                return Ok(Step::Reconnect);
            }
            Ok(Some(list)) => self.resource_version = list.resource_version,
            Ok(None) => {}
            // A refusal shows that the server is there. The token may have expired, which ends no open stream.
            Err(Error::Refused(status)) if status.code < 500 => {}
            Err(error) => return Err(error),
        }
        Ok(Step::Alive)
    }

    /// Handles one line of the stream, or with `None` the stream's end.
    fn accept(&mut self, line: Option<Vec<u8>>) -> Result<Step, Error> {
        let Some(line) = line else { return Ok(Step::Reconnect) };
        let Message { message_type, object } = parse_answer(&line)?;
        let change = match message_type {
            MessageType::Added => EventType::Added,
            MessageType::Modified => EventType::Modified,
            MessageType::Deleted => EventType::Deleted,
            MessageType::Bookmark => {
                self.advance_to(&object);
                for id in object.str_at(UNAVAILABLE).split_terminator(',') {
                    let warning =
                        format!("cluster {id:?} is unavailable; its changes follow when it is back");
                    self.collection.api.gateway.warn(&warning);
                }
                return Ok(Step::Alive);
            }
            MessageType::Error => return Err(Status::deserialize(object)?.into()),
        };
        self.advance_to(&object);
        let object = match self.selection.shape {
            Shape::Objects | Shape::Metadata => object,
            Shape::Rows => self.row_of(object),
        };
        let (uid, version) = version_of(&object, self.selection.shape);
        if change == EventType::Deleted {
            self.versions.remove(&uid);
        } else {
            self.versions.insert(uid, version);
        }
        Ok(Step::Changed(Event { change, object }))
    }

    /// Records how far the stream has come. A server announces a table's columns only once, perhaps in a bookmark.
    fn advance_to(&mut self, object: &Value) {
        self.last_confirmed = Instant::now();
        object.str_at(RESOURCE_VERSION).clone_into(&mut self.resource_version);
        let columns = object.items_at(&["columnDefinitions"]);
        if self.selection.shape == Shape::Rows && !columns.is_empty() {
            self.server_columns = columns.to_vec();
        }
    }

    /// The one row of an event's table, under the list's columns.
    fn row_of(&self, mut table: Value) -> Value {
        let mut row = take_list(&mut table, "rows").pop().unwrap_or_default();
        align_cells(&mut row, &self.server_columns, &self.columns);
        row
    }

    async fn connect(&mut self) -> Result<(), Error> {
        if self.stream.is_none() {
            let from = self.resource_version.as_str();
            let query = [("watch", "true"), ("allowWatchBookmarks", "true"), ("resourceVersion", from)];
            let request = self.collection.list_request(self.selection)?.query(&query);
            self.stream = Some(self.collection.api.gateway.send(request).await?);
        }
        Ok(())
    }

    /// Reads the next line, or `None` at the stream's end. It is safe to cancel: a partial line stays in `pending`.
    async fn line(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let gateway = &self.collection.api.gateway;
        let Some(stream) = &mut self.stream else { return Ok(None) };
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

fn versions_in(list: &ObjectList, shape: Shape) -> Versions {
    list.items.iter().map(|item| version_of(item, shape)).collect()
}

/// The uid and the `resourceVersion` of an object or a row.
fn version_of(item: &Value, shape: Shape) -> (String, String) {
    let object = if shape == Shape::Rows { &item["object"] } else { item };
    (object.uid().to_owned(), object.str_at(RESOURCE_VERSION).to_owned())
}

fn retry_after(error: &Error) -> Duration {
    let Error::Refused(status) = error else { return Duration::ZERO };
    status.pause().unwrap_or_default()
}

/// Whether connecting again may cure the failure.
fn is_transient(error: &Error) -> bool {
    match error {
        Error::Refused(status) => status.code >= 500 || status.code == 429,
        error => matches!(error, Error::Unreachable { .. } | Error::Interrupted(_)),
    }
}
