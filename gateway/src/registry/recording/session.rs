//! Records one cluster. A watcher for each kind reports to this one task, which alone writes the record.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bcs_mesos::{Recorder, Recording, Sighting, too_busy};
use bcs_model::builtin::DEFINITIONS;
use bcs_model::gateway::CLUSTERS;
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Qualified, Status};
use bcs_model::{builtin, codec, definition, names};
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::authors;
use super::watcher::{Report, Watcher};
use crate::drivers::{History, Recorded, StoredKinds};
use crate::protocol::json;
use crate::registry::{Cluster, Registry};

const QUEUED_REPORTS: usize = 256;
const LISTS_AT_ONCE: usize = 4;
/// How often the notes on authors are looked at.
const NOTES_INTERVAL: Duration = Duration::from_millis(20);
/// A definition's kind is followed as soon as the definition is seen. Discovery finds the other new kinds.
const DISCOVERY_INTERVAL: Duration = Duration::from_mins(5);
const DISCOVERY_RETRY: Duration = Duration::from_secs(1);

struct Session<'a> {
    cluster: &'a Arc<Cluster>,
    recorded: &'a Recorded,
    recorder: Recorder,
    /// What discovery last said, unless it has not answered yet.
    discovered: Option<StoredKinds>,
    /// The kinds of the definitions that have been seen, by name. `None` once the cluster no longer serves one.
    defined: BTreeMap<String, Option<ResourceInfo>>,
    followed: BTreeMap<String, Followed>,
    /// The kinds that have been neither listed nor tried in vain since the record was new.
    untried: BTreeSet<String>,
    /// The highest `resourceVersion` that has been seen.
    latest: u64,
    reports: mpsc::Sender<(Arc<ResourceInfo>, Report)>,
    lists: Arc<Semaphore>,
}

/// A kind that has a watcher.
struct Followed {
    kind: Arc<ResourceInfo>,
    /// The namespaces and names in the list that is under way.
    listed: HashSet<(String, String)>,
    /// The failure that was last logged.
    failure: Option<String>,
    _watcher: AbortOnDropHandle<()>,
}

/// Records a cluster until `stop` is cancelled or the record cannot be written.
pub(super) async fn record(registry: &Registry, id: &str, stop: &CancellationToken) -> Result<(), Status> {
    let cluster = registry.records()?.cluster(id)?.ok_or_else(|| Status::not_found(CLUSTERS, id))?;
    let Some(History { stored, recorded: Some(recorded) }) = cluster.driver.history() else { return Ok(()) };
    let (reports, mut arrivals) = mpsc::channel(QUEUED_REPORTS);
    let mut session = Session {
        cluster: &cluster,
        recorded,
        recorder: stored.take_over_record().await?,
        discovered: None,
        defined: BTreeMap::new(),
        followed: BTreeMap::new(),
        untried: BTreeSet::new(),
        latest: 0,
        reports,
        lists: Arc::new(Semaphore::new(LISTS_AT_ONCE)),
    };
    session.read_definitions().await?;

    let (discoveries, mut discovered) = mpsc::channel(1);
    let _discovery = AbortOnDropHandle::new(tokio::spawn(keep_discovering(cluster.clone(), discoveries)));
    let mut heartbeat = interval(Recording::HEARTBEAT);
    let mut notes = interval(NOTES_INTERVAL);
    notes.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut place_in_notes = None;
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            _ = arrivals.recv_many(&mut batch, QUEUED_REPORTS) => {
                for (kind, report) in batch.drain(..) {
                    bcs_limits::pace().await.map_err(too_busy)?;
                    session.take(&kind, report).await?;
                }
            }
            Some(kinds) = discovered.recv() => {
                session.discovered = Some(kinds);
                session.follow_kinds().await?;
            }
            _ = heartbeat.tick() => session.recorder.beat(),
            _ = notes.tick() => authors::take_notes(&mut session.recorder, recorded, &mut place_in_notes).await?,
        }
        if session.discovered.is_some() && session.untried.is_empty() {
            let now = session.recorder.now();
            session.recorder.recording.begin(now);
        }
        session.recorder.flush().await?;
    }
    session.recorder.beat();
    session.recorder.flush().await
}

async fn keep_discovering(cluster: Arc<Cluster>, discoveries: mpsc::Sender<StoredKinds>) {
    loop {
        let mut pause = DISCOVERY_RETRY;
        if let Ok(Ok(kinds)) = timeout(DISCOVERY_INTERVAL, StoredKinds::of(&*cluster.driver)).await {
            pause = DISCOVERY_INTERVAL;
            let _ = discoveries.send(kinds).await;
        }
        sleep(pause).await;
    }
}

impl Session<'_> {
    async fn read_definitions(&mut self) -> Result<(), Status> {
        let objects = self.recorder.objects();
        for text in bcs_model::rbac::Stored::all_json(&objects, DEFINITIONS.group, DEFINITIONS.name, None) {
            json::before_parsing(text).await?;
            self.note_definition(&serde_json::from_slice(text).map_err(json::unreadable)?, Sighting::Written);
        }
        Ok(())
    }

    /// A kind is recorded at the version that kubectl prefers, so that reading its past needs no conversion.
    fn note_definition(&mut self, definition: &Value, sighting: Sighting) {
        let mut served =
            if sighting == Sighting::Removed { Vec::new() } else { definition::outline(definition) };
        served.sort_by(|one, other| {
            names::version_rank(&one.version).cmp(&names::version_rank(&other.version))
        });
        if builtin::successor_of(definition).is_none() {
            self.defined.insert(definition.name().to_owned(), served.into_iter().next());
        }
    }

    /// The kinds that the cluster serves and that are to be recorded.
    fn wanted(&self) -> BTreeMap<String, &ResourceInfo> {
        let discovered = self.discovered.iter().flat_map(|discovered| &discovered.kinds);
        let undefined = discovered.filter(|kind| !self.defined.contains_key(&kind.plural().to_string()));
        let kinds = undefined.chain(self.defined.values().flatten());
        kinds
            .filter(|kind| self.recorded.kinds.covers(kind.plural()))
            .map(|kind| (kind.plural().to_string(), kind))
            .collect()
    }

    /// Starts a watcher for each wanted kind that has none at that version, and ends the kinds that need none.
    async fn follow_kinds(&mut self) -> Result<(), Status> {
        let Some(discovered) = &self.discovered else { return Ok(()) };
        let wanted = self.wanted();
        let is_unfollowed = |(name, kind): &(&String, &&ResourceInfo)| {
            self.followed.get(*name).is_none_or(|followed| followed.kind.version != kind.version)
        };
        let to_start =
            Vec::from_iter(wanted.iter().filter(is_unfollowed).map(|(_, kind)| Arc::new((*kind).clone())));
        // A kind that has a watcher is ended when that fails, since it may still have deletions to report.
        let has_ended = |name: &&str| {
            let is_unknown = discovered.unavailable.iter().any(|group| group == split(name).group);
            !wanted.contains_key(*name) && !self.followed.contains_key(*name) && !is_unknown
        };
        let to_end =
            Vec::from_iter(self.recorder.recording.served_kinds().filter(has_ended).map(String::from));

        for kind in to_start {
            self.start(kind).await?;
        }
        for name in to_end {
            self.end(&name).await?;
        }
        Ok(())
    }

    async fn start(&mut self, kind: Arc<ResourceInfo>) -> Result<(), Status> {
        let name = kind.plural().to_string();
        self.recorder.flush().await?;
        let position =
            if self.recorder.recording.can_resume(&name) { self.recorder.position(&name) } else { None };
        if self.recorder.recording.began().is_none() && position.is_none() {
            self.untried.insert(name.clone());
        }
        let watcher = Watcher {
            cluster: self.cluster.clone(),
            kind: kind.clone(),
            reports: self.reports.clone(),
            lists: self.lists.clone(),
            position,
        };
        let watcher = AbortOnDropHandle::new(tokio::spawn(watcher.run()));
        self.followed
            .insert(name, Followed { kind, listed: HashSet::new(), failure: None, _watcher: watcher });
        Ok(())
    }

    /// Stops recording a kind. If the cluster no longer serves it, its objects are gone.
    async fn end(&mut self, name: &str) -> Result<(), Status> {
        self.followed.remove(name);
        self.untried.remove(name);
        if !self.recorded.kinds.covers(split(name)) {
            return self.recorder.forget(split(name)).await;
        }
        self.recorder.remove_others(split(name), &HashSet::new(), self.latest).await?;
        let now = self.recorder.now();
        self.recorder.recording.remove(name, now);
        Ok(())
    }

    async fn take(&mut self, kind: &Arc<ResourceInfo>, report: Report) -> Result<(), Status> {
        let name = kind.plural().to_string();
        // A watcher that has been replaced may have left reports in the queue. The new one makes them again.
        let Some(followed) =
            self.followed.get_mut(&name).filter(|followed| Arc::ptr_eq(&followed.kind, kind))
        else {
            return Ok(());
        };
        let now = self.recorder.now();
        match report {
            Report::Event(line, position) => {
                json::before_parsing(&line).await?;
                let mut event = codec::wrapping_json(&line).map_err(json::unreadable)?;
                let sighting = if event["type"] == "DELETED" { Sighting::Removed } else { Sighting::Written };
                self.record(kind, &event["object"].take(), sighting).await?;
                self.reach(&name, position);
            }
            Report::Bookmark(position) => self.reach(&name, position),
            Report::Listing => followed.listed.clear(),
            Report::Page(page) => {
                let sighting = if self.recorder.recording.recorded_since(&name).is_some() {
                    Sighting::Listed
                } else {
                    Sighting::Found
                };
                for object in page.objects(kind) {
                    bcs_limits::pace().await.map_err(too_busy)?;
                    let object = object?;
                    if let Some(followed) = self.followed.get_mut(&name) {
                        followed.listed.insert((object.namespace().to_owned(), object.name().to_owned()));
                    }
                    self.record(kind, &object, sighting).await?;
                }
            }
            Report::Listed(position) => {
                followed.failure = None;
                let listed = std::mem::take(&mut followed.listed);
                self.recorder.remove_others(kind.plural(), &listed, position).await?;
                self.reach(&name, position);
                self.recorder.recording.listed(&name, self.recorder.now());
                self.untried.remove(&name);
                if kind.plural() == DEFINITIONS {
                    let removed = self
                        .defined
                        .iter_mut()
                        .filter(|(name, _)| !listed.contains(&(String::new(), (*name).clone())));
                    removed.for_each(|(_, kind)| *kind = None);
                }
            }
            Report::Resumed { had_changes } => {
                followed.failure = None;
                self.recorder.recording.resume(&name, had_changes, now);
            }
            Report::Interrupted(since, failure) => {
                let is_new =
                    followed.failure.replace(failure.message.clone()).as_ref() != Some(&failure.message);
                if failure.code == 404 && !self.wanted().contains_key(&name) {
                    return self.end(&name).await;
                }
                // The cluster's status reports an outage, which would be logged here once for each kind.
                if is_new && !matches!(failure.code, 404 | 410 | 429 | 503 | 504) {
                    tracing::warn!(cluster = self.cluster.id.name, kind = name, error = %failure, "cannot record a kind");
                }
                self.untried.remove(&name);
                self.recorder.recording.interrupt(&name, now - Instant::now().duration_since(since));
            }
        }
        Ok(())
    }

    async fn record(
        &mut self,
        kind: &ResourceInfo,
        object: &Value,
        sighting: Sighting,
    ) -> Result<(), Status> {
        self.recorder.record(kind.plural(), object, sighting).await?;
        if kind.plural() == DEFINITIONS {
            self.note_definition(object, sighting);
            self.follow_kinds().await?;
        }
        Ok(())
    }

    fn reach(&mut self, name: &str, position: u64) {
        self.recorder.set_position(name, position);
        self.latest = self.latest.max(position);
    }
}

fn split(name: &str) -> Qualified<'_> {
    let (plural, group) = name.split_once('.').unwrap_or((name, ""));
    Qualified { group, name: plural }
}
