//! Watches: the objects that exist, if asked for, then every change in order, with bookmarks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bcs_model::accept::{Encoding, not_acceptable};
use bcs_model::json::ValueExt;
use bcs_model::options::{ListOptions, ReadAt};
use bcs_model::request::Target;
use bcs_model::status::{Reason, Status};
use bcs_store::{Change, Entry, Revision, Watch};
use futures_util::future::OptionFuture;
use http::Response;
use serde_json::json;
use tokio::time::Instant;

use super::accept::Wanted;
use super::filter::Filter;
use super::render::{self, JSON};
use super::selection::Selection;
use super::{Call, respond, with_warnings};
use crate::kind::{Kind, Served, Use};
use crate::open::InUse;
use crate::output::{self, Chunks, Output, Rest};
use crate::{cost, failure};

/// A watch without a timeout ends after this long or up to twice that, so that clients spread over replicas.
const USUAL_SECONDS: u64 = 1800;
/// No watch lasts longer than this, whatever timeout it asks for.
const LONGEST: Duration = Duration::from_secs(24 * 3600);

impl Call<'_> {
    pub(super) async fn watch(&self) -> Result<Response<Body>, Status> {
        let options = ListOptions::parse(&self.request.query, true)?;
        // Whatever revision the events start from, the kind is that of the newest state.
        let newest = self
            .cluster
            .snapshot(if options.at == ReadAt::Any { ReadAt::Any } else { ReadAt::Latest })
            .await?;
        let filter = self.filter(&options).await?;
        let wanted = self.wanted(false)?;
        if wanted.encoding != Encoding::Json {
            return Err(not_acceptable());
        }
        let kind = filter.kind.clone();
        // From here on the answer is 200 and a failure is an event, unless the client is only to try again later.
        let body = match Watcher::start(self, filter, wanted, &options, newest).await {
            Ok(watcher) => output::continuing(Output::default(), watcher),
            Err(status) if status.reason == Reason::TooManyRequests => return Err(status),
            Err(status) => status.to_error_event().into(),
        };
        Ok(with_warnings(respond(JSON, body), kind.info().deprecation.as_slice()))
    }
}

/// How far a watch has got.
enum Phase {
    /// Sending the objects that existed, then perhaps a bookmark at their revision.
    Initial {
        entries: Box<Selection>,
        end: Option<Revision>,
    },
    /// Sending changes as they happen.
    Following,
    /// The kind's definition changed at this revision. The watch sends the changes up to it, and then ends.
    Closing(Revision),
    Over,
}

struct Watcher {
    cluster: InUse,
    target: Target,
    filter: Filter,
    wanted: Wanted,
    /// A watch of tables sends the column headings only with its first event.
    headings_sent: bool,
    objects: Watch,
    /// The changes that `objects` has given, and that did not fit into the last chunk.
    unreported: VecDeque<Arc<Change>>,
    /// For a custom kind, a watch on its definition.
    definition: Option<Watch>,
    phase: Phase,
    /// `None` if the client does not allow bookmarks.
    next_bookmark: Option<Instant>,
    deadline: Instant,
}

impl Watcher {
    async fn start(
        call: &Call<'_>,
        filter: Filter,
        wanted: Wanted,
        options: &ListOptions,
        newest: bcs_store::Snapshot,
    ) -> Result<Self, Status> {
        let cluster = call.cluster.clone();
        let resolved_at = newest.revision();

        // Find the revision that the changes follow, and the objects to send first.
        let (after, phase) = match options.at {
            _ if options.initial_events => {
                let snapshot =
                    if options.at == ReadAt::Latest { newest } else { cluster.snapshot(options.at).await? };
                let revision = snapshot.revision();
                let entries = Box::new(Selection::all(snapshot, filter.clone(), None).await?);
                let end = if options.initial_events_end { Some(revision) } else { None };
                (revision, Phase::Initial { entries, end })
            }
            ReadAt::NotOlderThan(revision) | ReadAt::Exact(revision) => (revision, Phase::Following),
            ReadAt::Latest | ReadAt::Any => (resolved_at, Phase::Following),
        };
        let view = &cluster.view;
        let objects = view.watch(&filter.prefix, after).await.map_err(failure::from_store)?;
        let mut definition = None;
        if let Some(defined) = filter.kind.defined() {
            let after = resolved_at.max(defined.revision);
            definition = Some(view.watch(&defined.key, after).await.map_err(failure::from_store)?);
        }

        let next_bookmark =
            if options.bookmarks { Some(Instant::now() + cluster.options.bookmark_interval) } else { None };
        let usual = || Duration::from_secs(fastrand::u64(USUAL_SECONDS..2 * USUAL_SECONDS));
        Ok(Self {
            target: call.target.clone(),
            headings_sent: false,
            next_bookmark,
            deadline: Instant::now() + options.timeout.unwrap_or_else(usual).min(LONGEST),
            cluster,
            filter,
            wanted,
            objects,
            unreported: VecDeque::new(),
            definition,
            phase,
        })
    }

    /// Does the next piece of work, which may add one event to `out`.
    async fn step(&mut self, out: &mut Output) -> Result<(), Status> {
        if let Some(change) = self.unreported.pop_front() {
            let length = out.len();
            self.report(out, &change).await?;
            // Changes that are not sent fill no chunk, so nothing else would make this watch yield.
            return if out.len() == length { cost::pace().await } else { Ok(()) };
        }
        match &mut self.phase {
            Phase::Initial { entries, end } => {
                let end = *end;
                if let Some(served) = entries.next(self.wanted.purpose()).await? {
                    return self.event(out, "ADDED", served);
                }
                self.phase = Phase::Following;
                if let Some(revision) = end {
                    self.bookmark(out, revision, true);
                }
            }
            Phase::Following => self.follow(out).await?,
            Phase::Closing(revision) if self.objects.position() < *revision => {
                self.unreported =
                    self.objects.next_until(*revision).await.map_err(failure::from_store)?.into();
            }
            Phase::Closing(_) | Phase::Over => self.phase = Phase::Over,
        }
        Ok(())
    }

    /// Whether the next step has something to send without waiting for a change.
    fn has_more_at_hand(&self) -> bool {
        !self.unreported.is_empty() || matches!(self.phase, Phase::Initial { .. })
    }

    /// Waits for changes, the next bookmark or the end of the watch, whichever comes first.
    async fn follow(&mut self, out: &mut Output) -> Result<(), Status> {
        let wake = self.next_bookmark.map_or(self.deadline, |bookmark| bookmark.min(self.deadline));
        let is_over = tokio::select! {
            changes = self.objects.next() => {
                self.unreported = changes.map_err(failure::from_store)?.into();
                return Ok(());
            }
            Some(changes) = OptionFuture::from(self.definition.as_mut().map(Watch::next)) => {
                changes.map_err(failure::from_store)?;
                Box::pin(self.follow_definition()).await;
                return Ok(());
            }
            () = tokio::time::sleep_until(wake) => wake == self.deadline,
            () = self.cluster.stopping.cancelled() => true,
        };
        // With a last bookmark, the client resumes from here on another replica, and not from its last event.
        if self.next_bookmark.is_some() {
            self.bookmark(out, self.objects.position(), false);
            self.next_bookmark = Some(Instant::now() + self.cluster.options.bookmark_interval);
        }
        if is_over {
            self.phase = Phase::Over;
        }
        Ok(())
    }

    /// A watch outlives changes to its definition's metadata and status, but not to what it defines.
    async fn follow_definition(&mut self) {
        let snapshot = self.cluster.view.current();
        let now = self.cluster.catalog.resolve_in(&snapshot, &self.target).await;
        let digest = |kind: &Kind| kind.defined().map(|defined| defined.digest.clone());
        if !now.is_ok_and(|kind| digest(&kind) == digest(&self.filter.kind)) {
            self.phase = Phase::Closing(snapshot.revision());
        }
    }

    /// An object that starts or stops matching the filter is added or deleted, as far as this watch knows.
    async fn report(&mut self, out: &mut Output, change: &Change) -> Result<(), Status> {
        let purpose = self.wanted.purpose();
        if !change.deleted {
            // This comes first, so that the two versions never hold memory at the same time.
            let did_match = self.did_match(change).await?;
            if let Some(served) = self.select(&change.entry, purpose).await? {
                return self.event(out, if did_match { "MODIFIED" } else { "ADDED" }, served);
            }
            if !did_match {
                return Ok(());
            }
        }
        if let Some(previous) = &change.previous
            && let Some(Served { entry, room }) = self.select(previous, purpose).await?
        {
            let entry = Arc::new(Entry { revision: change.entry.revision, ..Entry::clone(&entry) });
            self.event(out, "DELETED", Served { entry, room })?;
        }
        Ok(())
    }

    /// Whether the object matched the filter before a change.
    async fn did_match(&self, change: &Change) -> Result<bool, Status> {
        match &change.previous {
            None => Ok(false),
            Some(previous) if self.filter.ignores_content() => Ok(self.filter.may_match(previous)),
            Some(previous) => Ok(self.select(previous, Use::Send).await?.is_some()),
        }
    }

    async fn select(&self, entry: &Arc<Entry>, purpose: Use) -> Result<Option<Served>, Status> {
        if !self.filter.may_match(entry) || self.filter.lacks_wanted_text(entry) {
            return Ok(None);
        }
        self.filter.select(entry.clone(), purpose).await
    }

    /// Appends one event. If that fails, `out` is left as it was.
    fn event(&mut self, out: &mut Output, event_type: &str, served: Served) -> Result<(), Status> {
        let start = out.len();
        for piece in [r#"{"type":""#, event_type, r#"","object":"#] {
            out.push(piece);
        }
        let headings = !std::mem::replace(&mut self.headings_sent, true);
        render::append_object(out, &self.filter.kind, &served.entry, self.wanted.form, headings)
            .inspect_err(|_| out.truncate(start))?;
        out.push("}\n");
        out.keep(served.room);
        Ok(())
    }

    /// Appends a bookmark, which holds an empty object of the kind, in the same form as the other events.
    fn bookmark(&mut self, out: &mut Output, revision: Revision, ends_initial_events: bool) {
        let kind = &self.filter.kind;
        let mut object = kind.resource.strategy.blank().clone();
        object.set_at(&["apiVersion"], kind.api_version.as_str());
        object.set_at(&["kind"], kind.info().names.kind.as_str());
        object.set_at(&["metadata", "resourceVersion"], revision.to_string());
        if ends_initial_events {
            object.set_at(&["metadata", "annotations", "k8s.io/initial-events-end"], "true");
        }
        let headings = !std::mem::replace(&mut self.headings_sent, true);
        let object = render::reshaped(&kind.resource, object, self.wanted.form, headings);
        out.push(format!("{}\n", json!({"type": "BOOKMARK", "object": object})));
    }
}

impl Chunks for Watcher {
    async fn fill(&mut self, out: &mut Output) -> Result<Rest, Status> {
        while !matches!(self.phase, Phase::Over) {
            if out.is_full() || (!out.is_empty() && !self.has_more_at_hand()) {
                return Ok(Rest::More);
            }
            if let Err(status) = self.step(out).await {
                out.push(status.to_error_event());
                break;
            }
        }
        Ok(Rest::None)
    }
}
