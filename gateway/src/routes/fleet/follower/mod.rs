//! Follows one source of an open watch, through outages and restarts.
//!
//! A follower is a state machine. [`State`] lists its phases, and [`Follower::step`] goes from one to the next.

mod joining;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use bcs_model::status::{Reason, Status};
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, Lines};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::io::StreamReader;

use self::joining::Addition;
use super::backlog::{Backlog, Room};
use super::expired;
use super::jobs::before_parsing;
use super::member_list::{Column, Form, Item, MemberList, unreadable};
use super::pages::Pages;
use super::source::Source;
use super::version::{Position, SourceKey};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// The cap on a page of a check or a comparison, which all the sources of a watch may make at once.
const COMPARED_PAGE_BYTES: usize = 256 << 10;

/// Each check is a whole list, and one user may hold thousands of watches that fall silent together.
const SILENCE_CHECKS_AT_ONCE: usize = 4;

/// Makes the followers of one cluster take turns at checking why their streams are silent.
pub(super) struct SilenceChecks(Semaphore);

impl Default for SilenceChecks {
    fn default() -> Self {
        Self(Semaphore::new(SILENCE_CHECKS_AT_ONCE))
    }
}

type Events = Lines<StreamReader<BoxStream<'static, io::Result<Bytes>>, Bytes>>;

/// In each state, `at` is the revision up to which all has been reported.
pub(super) enum State {
    /// Nothing has been reported, so all that exists is new.
    Joining,
    /// The objects of a source that has joined are being reported.
    Adding(Box<Addition>),
    /// The member no longer has the events after `at`, as after a restart of kube-apiserver, but it can still list
    /// that revision. Comparing that list with the one at `to`, or with the newest, gives the missing changes.
    Relisting {
        at: u64,
        to: Option<u64>,
    },
    /// These changes, in no order of revision, lead to `to`.
    Sending {
        changes: Vec<(Change, Item)>,
        to: u64,
    },
    Connecting {
        at: u64,
    },
    Following {
        at: u64,
        events: Box<Events>,
    },
    /// A pause before the next try. Without a cause, the member just ended its stream.
    Waiting {
        at: Option<u64>,
        cause: Option<Status>,
    },
    /// What happened since `at` can no longer be known.
    Lost(Status),
}

impl State {
    /// Where to start for a caller who has seen the source up to this revision, or has seen nothing of it.
    pub(super) fn starting_at(revision: Option<u64>) -> Self {
        match revision {
            Some(at) => Self::Connecting { at },
            None => Self::Joining,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Change {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

impl Change {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
            Self::Bookmark => "BOOKMARK",
            Self::Error => "ERROR",
        }
    }
}

/// What a follower tells its watch.
pub(super) enum Report {
    /// A change, and where the source stands after it.
    Changed { change: Change, item: Item, columns: Arc<[Column]>, position: Position, _room: Room },
    /// All has been reported up to this revision.
    Reached(u64),
    /// The member has stopped answering, or has started again.
    Failing(bool),
    /// The whole watch must end with this error.
    Lost(Status),
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: Change,
    #[serde(borrow)]
    object: &'a RawValue,
}

pub(super) struct Follower {
    source: Source,
    form: Form,
    reports: Sender<(SourceKey, Report)>,
    backlog: Arc<Backlog>,
    /// A table's columns, which a member sends only with the first event of a stream.
    columns: Arc<[Column]>,
    /// How long to wait before the next try. It doubles with each failure.
    pause: Duration,
    /// When the last event or check showed that nothing had been missed. A new connection does not show that.
    last_confirmed: Instant,
    /// What the last check found. While no event follows, the next needs no list of the past, which may be compacted.
    checked: Option<Contents>,
}

/// The watched objects at one revision, in a form that only tells whether they have changed.
#[derive(Clone, Copy)]
struct Contents {
    revision: u64,
    digest: u64,
}

/// What a check finds behind a silent stream.
enum Silence {
    /// Nothing has changed up to this revision.
    Quiet(u64),
    /// The stream has not delivered a change.
    Stalled,
    /// The member is there, but does not say what has changed.
    Unexplained,
    Down(Status),
}

impl Follower {
    pub(super) fn new(
        source: Source,
        form: Form,
        reports: Sender<(SourceKey, Report)>,
        backlog: Arc<Backlog>,
    ) -> Self {
        Self {
            source,
            form,
            reports,
            backlog,
            columns: Arc::default(),
            pause: SHORTEST_PAUSE,
            last_confirmed: Instant::now(),
            checked: None,
        }
    }

    /// Runs until the source is lost, the gateway shuts down, or the watch drops the task.
    pub(super) async fn run(mut self, mut state: State) {
        let mut was_failing = false;
        loop {
            let is_failing = match state {
                State::Lost(status) => return self.report(Report::Lost(status)).await,
                // A shutdown ends the members' streams. The last bookmark must not name them as unavailable for that.
                State::Waiting { .. } if self.source.fleet.shared.closing.is_cancelled() => return,
                // Neither a missing kind nor the caller's revoked token is the member's failure.
                State::Waiting { cause: Some(ref cause), .. } => !matches!(cause.code, 401 | 404),
                State::Adding(ref addition) if addition.is_failing() => true,
                State::Following { .. } => false,
                _ => was_failing,
            };
            if is_failing != was_failing {
                was_failing = is_failing;
                self.report(Report::Failing(is_failing)).await;
            }
            state = self.step(state).await;
        }
    }

    /// From `Joining` and `Connecting` it reports nothing, so a watch can take that step before it reads.
    pub(super) async fn step(&mut self, state: State) -> State {
        match state {
            State::Joining => self.join().await.unwrap_or_else(|cause| self.failed(None, cause)),
            State::Adding(addition) => self.add(addition).await,
            State::Relisting { at, to } => match self.compare(at, to).await {
                Err(Status { code: 410, .. }) => self.lost("no longer has the changes since this version"),
                outcome => outcome.unwrap_or_else(|cause| self.failed(Some(at), cause)),
            },
            State::Sending { changes, to } => self.send_last(changes, to).await,
            State::Connecting { at } => match self.source.watch(self.form, at).await {
                Ok(body) => {
                    let chunks = body.into_data_stream().map_err(io::Error::other).boxed();
                    State::Following { at, events: Box::new(StreamReader::new(chunks).lines()) }
                }
                Err(cause) => self.failed(Some(at), cause),
            },
            State::Following { at, events } => self.follow(at, events).await,
            State::Waiting { at, cause } => {
                self.wait(cause.as_ref()).await;
                State::starting_at(at)
            }
            lost @ State::Lost(_) => lost,
        }
    }

    async fn wait(&mut self, cause: Option<&Status>) {
        sleep(self.pause.max(cause.and_then(Status::pause).unwrap_or_default())).await;
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
    }

    /// Reports the changes that complete the state at `to`.
    async fn send_last(&mut self, changes: Vec<(Change, Item)>, to: u64) -> State {
        let count = changes.len();
        for (number, (change, item)) in (1..).zip(changes) {
            // Only the last of the changes leaves the caller with the state of a revision.
            let position = if number == count { Position::At(to) } else { Position::Unresumable };
            self.report_change(change, item, position).await;
        }
        self.report(Report::Reached(to)).await;
        self.last_confirmed = Instant::now();
        State::Connecting { at: to }
    }

    /// Waits for one event. The stream stays open during a check, so a check loses none.
    async fn follow(&mut self, at: u64, mut events: Box<Events>) -> State {
        let silence = tokio::select! {
            biased;
            line = events.next_line() => {
                let Ok(Some(line)) = line else { return State::Waiting { at: Some(at), cause: None } };
                return match self.pass_on(line).await {
                    Ok(at) => State::Following { at, events },
                    Err(cause) => self.failed(Some(at), cause),
                };
            }
            silence = self.check_when_silent(at) => silence,
        };
        self.last_confirmed = Instant::now();
        match silence {
            Silence::Quiet(newest) => {
                self.report(Report::Reached(newest)).await;
                State::Following { at: newest, events }
            }
            Silence::Unexplained => State::Following { at, events },
            Silence::Stalled => State::Connecting { at },
            Silence::Down(cause) => State::Waiting { at: Some(at), cause: Some(cause) },
        }
    }

    /// Kubernetes sends no bookmarks on a kind that it does not cache, such as Events, so silence proves nothing.
    /// Comparing lists tells quiet from dead. It also does a bookmark's job, which is to move the revision on before
    /// the member compacts it.
    async fn check_when_silent(&mut self, at: u64) -> Silence {
        sleep_until(self.last_confirmed + self.source.fleet.shared.options.fleet_member_silence).await;
        match self.revision_if_unchanged(at).await {
            Ok(Some(newest)) => Silence::Quiet(newest),
            // Without the state at `at`, no later check could tell either. A new connection settles it.
            Ok(None) | Err(Status { code: 410, .. }) => Silence::Stalled,
            Err(refusal) => {
                sleep(refusal.pause().unwrap_or_default()).await;
                // A long list may time out on a healthy member, whose stream must then be kept.
                match self.source.check_alive().await {
                    Ok(()) => Silence::Unexplained,
                    Err(outage) => Silence::Down(outage),
                }
            }
        }
    }

    /// The member's newest revision, if the watched objects are the same there as at `at`.
    async fn revision_if_unchanged(&mut self, at: u64) -> Result<Option<u64>, Status> {
        let checks = self.source.fleet.shared.silence_checks.get(&self.source.cluster);
        let _turn = checks.0.acquire().await;
        let before = match self.checked {
            Some(checked) if checked.revision == at => checked,
            _ => self.contents(Some(at)).await?,
        };
        self.checked = Some(before);
        let newest = self.contents(None).await?;
        if newest.digest != before.digest {
            return Ok(None);
        }
        self.checked = Some(newest);
        Ok(Some(newest.revision))
    }

    async fn contents(&mut self, revision: Option<u64>) -> Result<Contents, Status> {
        // A sum does not depend on the order of the objects, or on where the pages end.
        let mut digest = 0_u64;
        let add_to_digest = |item: Item| {
            let mut hasher = DefaultHasher::new();
            (item.uid, item.version).hash(&mut hasher);
            digest = digest.wrapping_add(hasher.finish());
        };
        let revision = self.visit(revision, add_to_digest).await?;
        Ok(Contents { revision, digest })
    }

    /// Goes through the watched objects at a revision, or at the newest, and returns that revision.
    async fn visit(&mut self, revision: Option<u64>, mut action: impl FnMut(Item)) -> Result<u64, Status> {
        let mut pages = Pages::new(&self.source, self.form, revision);
        let mut revision = 0;
        while let Some(page) = pages.next(COMPARED_PAGE_BYTES).await? {
            revision = self.accept(&page.list)?;
            page.list.items.into_iter().for_each(&mut action);
        }
        Ok(revision)
    }

    fn failed(&self, at: Option<u64>, cause: Status) -> State {
        match (at, cause.code) {
            (Some(at), 410) => State::Relisting { at, to: oldest_in(&cause.message).filter(|to| *to > at) },
            (Some(_), 404) => self.lost("no longer serves this kind"),
            _ => State::Waiting { at, cause: Some(cause) },
        }
    }

    fn lost(&self, why: &str) -> State {
        State::Lost(expired(format_args!("cluster {:?} {why}", self.source.id())))
    }

    /// Reports one event of the member's, and returns its revision.
    async fn pass_on(&mut self, line: String) -> Result<u64, Status> {
        before_parsing(line.as_bytes()).await?;
        let Event { r#type: change, object } = serde_json::from_str(&line).map_err(unreadable)?;
        if change == Change::Error {
            return Err(serde_json::from_str(object.get()).unwrap_or_else(unreadable));
        }
        let mut page = MemberList::of_one(object.get().as_bytes(), self.source.id(), self.form)?;
        let at = self.accept(&page)?;
        // Reporting may have to wait for the caller, so only one copy of the object is kept.
        drop(line);
        match page.items.pop() {
            Some(item) if change != Change::Bookmark => self.report_change(change, item, page.position).await,
            _ => self.report(Report::Reached(at)).await,
        }
        self.pause = SHORTEST_PAUSE;
        self.last_confirmed = Instant::now();
        Ok(at)
    }

    /// The changes that lead from one state to another. Of an unchanged object, only the uid and version are held.
    async fn compare(&mut self, from: u64, to: Option<u64>) -> Result<State, Status> {
        let mut old_versions = HashMap::new();
        self.visit(Some(from), |item| _ = old_versions.insert(item.uid, item.version)).await?;

        let mut written = Vec::new();
        let note_written = |item: Item| match old_versions.remove(&item.uid) {
            None => written.push((Change::Added, item)),
            Some(before) if before != item.version => written.push((Change::Modified, item)),
            Some(_) => {}
        };
        let to = self.visit(to, note_written).await?;

        // Deletions go first, because a new object may have taken the name.
        let mut changes = Vec::new();
        if !old_versions.is_empty() {
            let note_deleted = |item: Item| {
                if old_versions.contains_key(&item.uid) {
                    changes.push((Change::Deleted, item));
                }
            };
            self.visit(Some(from), note_deleted).await?;
        }
        changes.append(&mut written);
        Ok(State::Sending { changes, to })
    }

    /// Keeps a page's columns, and returns its revision.
    fn accept(&mut self, page: &MemberList) -> Result<u64, Status> {
        if !page.columns.is_empty() {
            self.columns = page.columns.clone();
        }
        page.position
            .revision()
            .ok_or_else(|| Status::new(Reason::MethodNotAllowed, "it cannot watch this kind"))
    }

    async fn report_change(&self, change: Change, item: Item, position: Position) {
        let room = self.backlog.room_for_change(item.size()).await;
        self.report(Report::Changed { change, item, columns: self.columns.clone(), position, _room: room })
            .await;
    }

    async fn report(&self, report: Report) {
        // Only a watch that is gone has stopped reading, and it ends this task.
        let _ = self.reports.send((self.source.key, report)).await;
    }
}

/// Kubernetes says `too old resource version: 7 (12)`, where 12 is the oldest from which it has every event.
fn oldest_in(message: &str) -> Option<u64> {
    message.strip_suffix(')')?.rsplit_once('(')?.1.parse().ok()
}
