//! Lists and watches one kind of a recorded cluster, for ever, and reports what it sees.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::response::Response;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use futures_util::StreamExt;
use http::{Method, StatusCode};
use serde::Deserialize;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, sleep, timeout};

use crate::drivers::{ListPage, Pages, collection_of};
use crate::protocol::{json, path_of};
use crate::registry::Cluster;

/// The cluster ends each watch after this long. One that stays silent for longer has lost its connection.
const WATCH_SECONDS: u64 = 90;
const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 10);
/// A resumed watch has caught up when it pauses for this long, or in any case after `LONGEST_CATCHING_UP`.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_CATCHING_UP: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The first request for a kind starts its cache in kube-apiserver, which refuses watches with 429 until that is filled.
/// The watch that follows a list is tried again after each of these pauses, before it counts as interrupted.
const CACHE_PAUSES: [Duration; 4] = [
    Duration::from_millis(25),
    Duration::from_millis(50),
    Duration::from_millis(100),
    Duration::from_millis(200),
];
/// No object is this large, however it is escaped.
const LONGEST_EVENT_BYTES: usize = 32 << 20;

/// What a watcher tells its session.
pub(super) enum Report {
    /// One line of a watch, and the `resourceVersion` that it reaches.
    Event(Bytes, u64),
    /// The watch has reached this `resourceVersion` without a change.
    Bookmark(u64),
    /// A list begins. Its pages follow, and then `Listed`.
    Listing,
    Page(ListPage),
    /// The list is complete, and was taken at this `resourceVersion`.
    Listed(u64),
    /// Nothing has been seen since that instant. `Resumed` or `Listed` ends the interruption.
    Interrupted(Instant, Status),
    Resumed {
        had_changes: bool,
    },
}

pub(super) struct Watcher {
    pub(super) cluster: Arc<Cluster>,
    pub(super) kind: Arc<ResourceInfo>,
    pub(super) reports: mpsc::Sender<(Arc<ResourceInfo>, Report)>,
    /// Bounds how many of the cluster's kinds are listed at once.
    pub(super) lists: Arc<Semaphore>,
    /// The `resourceVersion` up to which all has been reported. With `None`, the kind must be listed.
    pub(super) position: Option<u64>,
}

/// A watch that goes on after an interruption, and has not caught up yet.
struct CatchingUp {
    began: Instant,
    had_changes: bool,
}

/// The parts of a watch's line that the watcher itself needs.
#[derive(Deserialize)]
struct Line {
    r#type: String,
    object: LineObject,
}

#[derive(Deserialize)]
struct LineObject {
    metadata: LineMetadata,
}

#[derive(Deserialize)]
struct LineMetadata {
    #[serde(default, rename = "resourceVersion")]
    version: String,
}

impl Watcher {
    pub(super) async fn run(mut self) {
        let mut is_interrupted = true;
        let mut follows_list = false;
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            let mut last_heard = began;
            let outcome = match self.position {
                Some(position) => {
                    let pauses: &[Duration] = if follows_list { &CACHE_PAUSES } else { &[] };
                    follows_list = false;
                    self.watch(position, pauses, &mut is_interrupted, &mut last_heard).await
                }
                None => {
                    follows_list = true;
                    self.list().await.inspect(|()| is_interrupted = false)
                }
            };
            match outcome {
                Ok(()) => pause = FIRST_PAUSE,
                Err(failure) => {
                    // The cluster no longer has the changes since the position, or has been restored to before it.
                    if failure.code == 410 || failure.has_cause("ResourceVersionTooLarge") {
                        self.position = None;
                    }
                    is_interrupted = true;
                    self.report(Report::Interrupted(last_heard, failure)).await;
                    sleep(pause).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
    }

    async fn report(&self, report: Report) {
        // The session ends its watchers when it ends.
        let _ = self.reports.send((self.kind.clone(), report)).await;
    }

    async fn list(&mut self) -> Result<(), Status> {
        let _turn = self.lists.acquire().await;
        self.report(Report::Listing).await;
        let mut pages = Pages::new(&*self.cluster.driver, &self.kind, None);
        let mut position = 0;
        while let Some(page) = timeout(LONGEST_SILENCE, pages.next()).await.map_err(|_| silent())?? {
            position = parse_version(&page.metadata.resource_version)?;
            self.report(Report::Page(page)).await;
        }
        self.report(Report::Listed(position)).await;
        self.position = Some(position);
        Ok(())
    }

    /// Asks for the changes after a position. After a 429, it asks again for as long as it has pauses left.
    async fn open_watch(&self, after: u64, pauses: &[Duration]) -> Result<Response, Status> {
        let collection = path_of(&collection_of(&self.kind, None));
        let url = format!(
            "{collection}?watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={after}"
        );
        let mut pauses = pauses.iter();
        loop {
            let opening = timeout(LONGEST_SILENCE, self.cluster.driver.begin_asking(Method::GET, &url, None));
            let response = opening.await.map_err(|_| silent())??;
            match pauses.next() {
                Some(pause) if response.status() == StatusCode::TOO_MANY_REQUESTS => sleep(*pause).await,
                _ => return Ok(response),
            }
        }
    }

    /// Reports the changes after a position, until the cluster ends the watch.
    async fn watch(
        &mut self,
        after: u64,
        pauses: &[Duration],
        is_interrupted: &mut bool,
        last_heard: &mut Instant,
    ) -> Result<(), Status> {
        let response = self.open_watch(after, pauses).await?;
        if !response.status().is_success() {
            return json::outcome(response).await.map(drop);
        }

        let opened = Instant::now();
        let mut catching_up = is_interrupted.then_some(CatchingUp { began: opened, had_changes: false });
        let mut chunks = response.into_body().into_data_stream();
        let mut line = Vec::new();
        loop {
            let patience = if catching_up.is_some() { QUIET } else { LONGEST_SILENCE };
            let chunk = match timeout(patience, chunks.next()).await {
                Ok(Some(Ok(chunk))) => Some(chunk),
                Err(_) if catching_up.is_some() => None,
                Err(_) => return Err(silent()),
                // A watch that ends at once must not be opened again without a pause.
                Ok(None) if opened.elapsed() >= QUIET => return Ok(()),
                Ok(None | Some(Err(_))) => {
                    *last_heard = Instant::now();
                    return Err(Status::new(Reason::ServiceUnavailable, "its watch broke off"));
                }
            };
            *last_heard = Instant::now();

            for piece in chunk.iter().flat_map(|chunk| chunk.split_inclusive(|byte| *byte == b'\n')) {
                line.extend_from_slice(piece);
                if line.len() > LONGEST_EVENT_BYTES {
                    return Err(json::unreadable("a watch's event is too long"));
                }
                if piece.ends_with(b"\n") {
                    let is_change = self.take_line(std::mem::take(&mut line).into()).await?;
                    if let Some(catching_up) = &mut catching_up {
                        catching_up.had_changes |= is_change;
                    }
                }
            }
            if let Some(done) = catching_up
                .take_if(|catching_up| chunk.is_none() || catching_up.began.elapsed() > LONGEST_CATCHING_UP)
            {
                *is_interrupted = false;
                self.report(Report::Resumed { had_changes: done.had_changes }).await;
            }
        }
    }

    /// Reports one line of a watch, and tells whether it was a change.
    async fn take_line(&mut self, text: Bytes) -> Result<bool, Status> {
        #[derive(Deserialize)]
        struct Failure {
            object: Status,
        }
        let line: Line = serde_json::from_slice(&text).map_err(json::unreadable)?;
        if line.r#type == "ERROR" {
            return Err(serde_json::from_slice::<Failure>(&text).map_err(json::unreadable)?.object);
        }
        let position = parse_version(&line.object.metadata.version)?;
        let is_change = line.r#type != "BOOKMARK";
        self.report(if is_change { Report::Event(text, position) } else { Report::Bookmark(position) }).await;
        self.position = Some(position);
        Ok(is_change)
    }
}

fn parse_version(text: &str) -> Result<u64, Status> {
    text.parse()
        .map_err(|_| Status::new(Reason::InternalError, format!("its resourceVersion {text:?} is no number")))
}

fn silent() -> Status {
    Status::new(Reason::Timeout, "the cluster has gone silent")
}
