//! A watch: its followers' reports as one stream, in which each event carries the version of the whole fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bcs_model::json::ValueExt;
use bcs_model::options::ListOptions;
use bcs_model::status::Status;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinSet;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, sleep_until};

use super::backlog::Backlog;
use super::follower::{Change, Follower, Report, State};
use super::jobs::{in_parallel, patient_account, run_as};
use super::member_list::{self, Column, Form, Item};
use super::readable::Readable;
use super::source::Source;
use super::version::{Position, SourceKey, Version};
use super::{FleetRequest, expired};
use crate::protocol::json;
use crate::registry::Records;

/// On a bookmark: the ids of the clusters that cannot be followed at present, separated by commas.
const UNAVAILABLE: &str = "gateway.bcs.io/unavailable";
const MOST_WAITING_REPORTS: usize = 64;
const MEMBERSHIP_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// How often the sources are worked out again for a caller whose grants have a pattern or an expiry.
const MOVING_GRANTS_INTERVAL: Duration = Duration::from_secs(2);
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
const LONGEST_WATCH: Duration = Duration::from_secs(24 * 3600);
/// How long a watch goes on after shutdown has begun. The members' last bookmarks arrive in this time, and the
/// pipeline cuts the watch off only later.
const CLOSING_TIME: Duration = Duration::from_millis(200);

struct Watch {
    fleet: Arc<FleetRequest>,
    form: Form,
    /// What the caller has been sent so far.
    version: Version,
    /// The revision of the registry from which `sources` were worked out.
    registry_revision: u64,
    /// When they must be worked out again, even if the registry has not changed.
    sources_expire: Option<Instant>,
    sources: BTreeMap<SourceKey, Source>,
    /// The task that is working them out again, if there is one.
    next_sources: JoinSet<Readable>,
    failing: BTreeSet<SourceKey>,
    followers: JoinSet<()>,
    sender: Sender<(SourceKey, Report)>,
    reports: Receiver<(SourceKey, Report)>,
    backlog: Arc<Backlog>,
    /// The columns that were last sent. An event repeats them only when they change.
    columns: Arc<[Column]>,
    /// A bookmark without its metadata, if the caller allows them.
    bookmark: Option<Value>,
    membership_check: Interval,
    bookmark_due: Interval,
    deadline: Instant,
    /// Whether the deadline has been brought forward for a shutdown.
    is_closing: bool,
}

/// Answers once every source has been tried, so that the headers can name those that failed.
pub(super) async fn open(
    fleet: &Arc<FleetRequest>,
    form: Form,
    options: &ListOptions,
    records: Arc<Records>,
) -> Result<Response, Status> {
    let Readable { sources, mut tally } = fleet.readable(&records).await;
    let version = match starting_version(fleet.api.query.text("resourceVersion"), &sources) {
        Ok(version) => version,
        Err(status) => return Ok(fleet.respond_json(status.to_error_event(), &[])),
    };

    // Take the first step of every follower at once. That shows which sources can be watched.
    let (sender, reports) = mpsc::channel(MOST_WAITING_REPORTS);
    let backlog = Arc::<Backlog>::default();
    let first_steps = Vec::from_iter(sources.iter().map(|source| {
        let mut follower = Follower::new(source.clone(), form, sender.clone(), backlog.clone());
        let first_state = State::starting_at(version.revision_of(source.key));
        async move {
            let state = follower.step(first_state).await;
            Ok((follower, state))
        }
    }));
    let mut tried = in_parallel(first_steps);

    // Every follower then runs on its own, also one that failed, since its member may come back.
    let mut followers = JoinSet::new();
    let mut answering = None;
    for source in &sources {
        let Some((follower, state)) = tried.next().await.transpose()? else { break };
        let outcome = match &state {
            State::Waiting { cause: Some(cause), .. } => Err(cause.clone()),
            _ => Ok(source),
        };
        answering = answering.or(tally.count(source.id(), outcome));
        followers.spawn(run_as(patient_account(), follower.run(state)));
    }

    // A watch that no source could open is refused, unless waiting may help.
    let warnings = if tally.has_outages() { tally.warnings() } else { tally.warnings_or_refusal()? };
    let bookmark = if options.bookmarks { blank_bookmark(form, answering).await } else { None };

    let watch = Watch {
        fleet: fleet.clone(),
        form,
        version,
        registry_revision: records.revision(),
        sources_expire: sources_expire(fleet, &records),
        sources: sources.into_iter().map(|source| (source.key, source)).collect(),
        next_sources: JoinSet::new(),
        failing: BTreeSet::new(),
        followers,
        sender,
        reports,
        backlog,
        columns: Arc::default(),
        bookmark,
        membership_check: every(MEMBERSHIP_CHECK_INTERVAL),
        bookmark_due: every(BOOKMARK_INTERVAL),
        deadline: Instant::now() + options.timeout.unwrap_or(LONGEST_WATCH).min(LONGEST_WATCH),
        is_closing: false,
    };
    let account = patient_account();
    let chunks = stream::unfold(Some(watch), move |watch| run_as(account.clone(), next_chunk(watch)));
    Ok(fleet.respond_json(Body::from_stream(chunks), &warnings))
}

fn sources_expire(fleet: &FleetRequest, records: &Records) -> Option<Instant> {
    if fleet.has_moving_grants(records) { Some(Instant::now() + MOVING_GRANTS_INTERVAL) } else { None }
}

fn starting_version(text: &str, sources: &[Source]) -> Result<Version, Status> {
    if matches!(text, "" | "0") {
        return Ok(Version::default());
    }
    let version = Version::parse(text).ok_or_else(|| expired("this is not the version of a fleet's list"))?;
    if version.0.values().any(|position| *position == Position::Unresumable) {
        return Err(expired("this version holds only a part of one cluster's objects"));
    }
    check_none_left(version.0.keys(), sources)?;
    Ok(version)
}

/// A source that left sends no deletions, so the caller would keep its objects for ever.
fn check_none_left<'a>(
    mut known: impl Iterator<Item = &'a SourceKey>,
    sources: &[Source],
) -> Result<(), Status> {
    let present = BTreeSet::from_iter(sources.iter().map(|source| source.key));
    if known.all(|key| present.contains(key)) {
        return Ok(());
    }
    Err(expired("a cluster has left the fleet, or the caller's grants or namespaces have changed"))
}

/// Clients decode a bookmark as the watched kind, whose name only a member knows.
async fn blank_bookmark(form: Form, source: Option<&Source>) -> Option<Value> {
    if form != Form::Objects {
        return Some(member_list::table_head(json!({}), None));
    }
    let source = source?;
    let answer = source.read(source.uri(&source.group_path(), &[]).ok()?, json::MEDIA_TYPE).await.ok()?;
    let listed = serde_json::from_slice::<Value>(answer.body()).ok()?;
    let target = source.fleet.api.target.as_ref()?;
    let resource =
        listed.items_at(&["resources"]).iter().find(|entry| entry.str_at(&["name"]) == target.plural)?;
    Some(json!({"apiVersion": listed.get("groupVersion"), "kind": resource.get("kind")}))
}

fn every(period: Duration) -> Interval {
    let mut interval = interval_at(Instant::now() + period, period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    interval
}

/// The next piece of the response, and the watch itself unless that piece is the last.
async fn next_chunk(watch: Option<Watch>) -> Option<(Result<String, Infallible>, Option<Watch>)> {
    let mut watch = watch?;
    let mut out = String::new();
    while out.is_empty() {
        if Instant::now() >= watch.deadline {
            watch.write_bookmark(&mut out);
            return Some((Ok(out), None));
        }
        if let Err(status) = watch.step(&mut out).await {
            return Some((Ok(out + &status.to_error_event()), None));
        }
    }
    Some((Ok(out), Some(watch)))
}

impl Watch {
    async fn step(&mut self, out: &mut String) -> Result<(), Status> {
        let mut reports = Vec::new();
        tokio::select! {
            _ = self.reports.recv_many(&mut reports, MOST_WAITING_REPORTS) => {}
            _ = self.membership_check.tick() => self.check_membership()?,
            Some(Ok(readable)) = self.next_sources.join_next() => self.follow(readable)?,
            _ = self.bookmark_due.tick() => self.write_bookmark(out),
            () = sleep_until(self.deadline) => {}
            () = self.fleet.shared.closing.cancelled(), if !self.is_closing => {
                self.is_closing = true;
                self.deadline = self.deadline.min(Instant::now() + CLOSING_TIME);
            }
        }
        for (key, report) in reports {
            match report {
                Report::Changed { change, item, columns, position, .. } => {
                    self.version.0.insert(key, position);
                    self.write_event(out, change, item, columns);
                }
                Report::Reached(revision) => {
                    self.version.0.insert(key, Position::At(revision));
                }
                Report::Failing(is_failing) => {
                    if is_failing {
                        self.failing.insert(key);
                    } else {
                        self.failing.remove(&key);
                    }
                    self.write_bookmark(out);
                }
                Report::Lost(status) => return Err(status),
            }
        }
        Ok(())
    }

    /// Begins to work the sources out again, if they may have changed. That can wait for a silent member, so it runs
    /// beside the other members' events.
    fn check_membership(&mut self) -> Result<(), Status> {
        let records = self.fleet.shared.registry.records()?;
        let has_expired = self.sources_expire.is_some_and(|time| time <= Instant::now());
        let is_current = records.revision() == self.registry_revision && !has_expired;
        if is_current || !self.next_sources.is_empty() {
            return Ok(());
        }
        self.registry_revision = records.revision();
        self.sources_expire = sources_expire(&self.fleet, &records);
        let fleet = self.fleet.clone();
        let working_out = async move { fleet.readable_within(&records, MOVING_GRANTS_INTERVAL).await };
        self.next_sources.spawn(run_as(patient_account(), working_out));
        Ok(())
    }

    /// Starts on the sources that have joined, and fails if one has left.
    fn follow(&mut self, Readable { mut sources, tally }: Readable) -> Result<(), Status> {
        // A member that cannot list its namespaces at present has not left.
        let comparable = self.sources.values().filter(|source| !tally.is_down(source.id()));
        check_none_left(comparable.map(|source| &source.key), &sources)?;
        sources.retain(|source| !self.sources.contains_key(&source.key));
        for source in sources {
            let follower =
                Follower::new(source.clone(), self.form, self.sender.clone(), self.backlog.clone());
            self.followers.spawn(run_as(patient_account(), follower.run(State::Joining)));
            self.sources.insert(source.key, source);
        }
        Ok(())
    }

    /// The fleet's version goes where clients look for the version to resume from.
    fn write_event(&mut self, out: &mut String, change: Change, mut item: Item, columns: Arc<[Column]>) {
        let version = self.version.to_string();
        out.extend([r#"{"type":""#, change.as_str(), r#"","object":"#]);
        if self.form == Form::Objects {
            item.version = version;
            item.write(out, self.form);
        } else {
            let changed = if columns == self.columns { None } else { Some(&*columns) };
            let head = member_list::table_head(json!({"resourceVersion": version}), changed);
            member_list::write_list(out, &head, &[item], self.form);
            self.columns = columns;
        }
        out.push_str("}\n");
    }

    fn write_bookmark(&self, out: &mut String) {
        let Some(mut object) = self.bookmark.clone() else { return };
        object.set_at(&["metadata", "resourceVersion"], self.version.to_string());
        let failing =
            BTreeSet::from_iter(self.failing.iter().filter_map(|key| Some(self.sources.get(key)?.id())));
        if !failing.is_empty() {
            object.set_at(&["metadata", "annotations", UNAVAILABLE], Vec::from_iter(failing).join(","));
        }
        *out += &format!("{}\n", json!({"type": Change::Bookmark.as_str(), "object": object}));
    }
}
