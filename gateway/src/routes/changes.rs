//! The feed of changes, for one cluster or a fleet.
//!
//! It runs backwards in time, so its first page needs no search. The members' logs are merged as they are read, and no
//! cluster is loaded into memory for it. A page ends when it is full or has taken its share of work.

use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::response::{IntoResponse, Response};
use bcs_mesos::{Described, Feed, Key, Trace, subject_of, too_busy};
use bcs_model::builtin::NAMESPACES;
use bcs_model::gateway::{Change, Changes, ChangesetId, Moment};
use bcs_model::request::Query;
use bcs_model::status::{Reason, Status};
use bcs_model::user::API_SERVER;
use bcs_store::{BASELINE, Keep, Revision, Version};
use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};

use crate::access::{Authoriser, PastAccess, PastRights, Sight};
use crate::identity::Caller;
use crate::registry::{Cluster, Records, Registry};

const USUAL_LIMIT: usize = 100;
const MOST_ITEMS: usize = 1000;
/// One read of a log looks at between this many rows and the next number.
const FEWEST_ROWS: u32 = 8;
const MOST_ROWS: u32 = 4000;
/// Besides the first read of each log, one page looks at no more rows than this, and for no longer than that.
const ROWS_PER_PAGE: u32 = 50_000;
const TIME_PER_PAGE: Duration = Duration::from_secs(1);
const MEMBERS_AT_ONCE: usize = 8;

/// Which changes a caller asks for.
struct Wanted<'a> {
    since: Timestamp,
    until: Option<Timestamp>,
    /// A kind, as `plural.group`.
    resource: Option<&'a str>,
    namespace: Option<&'a str>,
    user: Option<&'a str>,
    changeset: Option<ChangesetId>,
    /// Whether changes of nothing but the status count.
    with_status: bool,
    /// Whether to leave out the objects that a cluster creates for itself, such as its default roles.
    omits_defaults: bool,
    limit: usize,
    after: Option<Position>,
}

/// A place in the merged feed. A later change compares as greater.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    time: Timestamp,
    cluster: String,
    revision: Revision,
}

/// One cluster's log, as it is being read.
struct Member<'a> {
    rights: PastRights<'a>,
    feed: Feed,
    unread: VecDeque<Version>,
    /// The revision before which the next read goes on, unless the log has ended.
    next_before: Option<Revision>,
    rows_per_read: u32,
}

pub(crate) async fn of_cluster(
    registry: &Registry,
    cluster: &Arc<Cluster>,
    caller: &Caller,
    query: &Query,
) -> Result<Response, Status> {
    let records = registry.latest().await?;
    PastAccess::of(registry, &records, cluster, caller)?;
    let changes = read(registry, &records, std::slice::from_ref(cluster), caller, query).await?;
    if !changes.unrecorded_clusters.is_empty() {
        return Err(Status::new(
            Reason::NotFound,
            "the recording of this cluster has not begun yet; `bcs-client cluster list` shows whether it answers",
        ));
    }
    Ok(Json(changes).into_response())
}

pub(crate) async fn of_fleet(
    registry: &Registry,
    fleet: &str,
    caller: &Caller,
    query: &Query,
) -> Result<Response, Status> {
    let records = registry.latest().await?;
    let mut clusters = Vec::new();
    for id in Authoriser::new(&records, &caller.user).visible_members(fleet) {
        clusters.extend(records.cluster(&id)?);
    }
    Ok(Json(read(registry, &records, &clusters, caller, query).await?).into_response())
}

async fn read(
    registry: &Registry,
    records: &Records,
    clusters: &[Arc<Cluster>],
    caller: &Caller,
    query: &Query,
) -> Result<Changes, Status> {
    let now = registry.history().stored.feed().now().await?;
    let wanted = Wanted::parse(query, now)?;
    let mut changes = Changes::default();
    let rows_per_read = u32::try_from(2 * wanted.limit / clusters.len().max(1))
        .unwrap_or(MOST_ROWS)
        .clamp(FEWEST_ROWS, MOST_ROWS);
    let mut members = Vec::new();
    for cluster in clusters {
        match PastAccess::of(registry, records, cluster, caller) {
            Ok(access) => {
                let feed = access.history.stored.feed();
                members.push(Member {
                    rights: PastRights::new(access),
                    feed,
                    unread: VecDeque::new(),
                    next_before: None,
                    rows_per_read,
                });
            }
            Err(_) => changes.unrecorded_clusters.push(cluster.id.name.clone()),
        }
    }
    for some in members.chunks_mut(MEMBERS_AT_ONCE) {
        for notes in try_join_all(some.iter_mut().map(|member| member.begin(&wanted, now))).await? {
            changes.gaps.extend(notes.gaps);
            changes.unrecorded_clusters.extend(notes.unrecorded_clusters);
        }
    }

    let (found, next) = merge(&mut members, &wanted).await?;
    changes.next = next.map(|Position { time, cluster, revision }| {
        format!("{}:{revision}:{cluster}", time.as_microsecond())
    });
    changes.items = describe(&members, found).await?;
    Ok(changes)
}

/// The next changes that are wanted and visible, each with the index of its member, and where the page ends.
async fn merge(
    members: &mut [Member<'_>],
    wanted: &Wanted<'_>,
) -> Result<(Vec<(usize, Version)>, Option<Position>), Status> {
    let began = Instant::now();
    let mut rows = 0;
    let mut found = Vec::new();
    let heads = members.iter().enumerate().filter_map(|(index, member)| Some((member.head()?, index)));
    let mut heads = BinaryHeap::from_iter(heads);
    while let Some((position, index)) = heads.pop()
        && position.time >= wanted.since
    {
        bcs_limits::pace().await.map_err(too_busy)?;
        let member = &mut members[index];
        if let Some(version) = member.unread.pop_front()
            && member.shows(&version, wanted).await?
        {
            found.push((index, version));
        }
        let is_spent = rows >= ROWS_PER_PAGE || began.elapsed() > TIME_PER_PAGE;
        if found.len() >= wanted.limit || is_spent {
            let has_more = !heads.is_empty() || !member.unread.is_empty() || member.next_before.is_some();
            return Ok((found, if has_more { Some(position) } else { None }));
        }
        if member.unread.is_empty() {
            member.rows_per_read = MOST_ROWS.min(member.rows_per_read * 4);
            rows += member.rows_per_read;
            member.read_on(wanted).await?;
        }
        heads.extend(member.head().map(|head| (head, index)));
    }
    Ok((found, None))
}

async fn describe(members: &[Member<'_>], found: Vec<(usize, Version)>) -> Result<Vec<Change>, Status> {
    let mut by_member = vec![Vec::new(); members.len()];
    for (index, version) in &found {
        by_member[*index].push(version);
    }
    let mut described = Vec::with_capacity(members.len());
    for (members, versions) in members.chunks(MEMBERS_AT_ONCE).zip(by_member.chunks(MEMBERS_AT_ONCE)) {
        described.extend(
            try_join_all(
                members.iter().zip(versions).map(|(member, versions)| member.feed.describe(versions)),
            )
            .await?,
        );
    }

    let mut changes = Vec::with_capacity(found.len());
    for (index, version) in &found {
        let (Some(key), Some(Described { api_version, kind, operation })) =
            (subject_of(version), described[*index].remove(&version.revision))
        else {
            continue;
        };
        changes.push(Change {
            changeset: ChangesetId(version.changeset),
            message: version.message.clone().unwrap_or_default(),
            cluster: members[*index].id().to_owned(),
            revision: version.revision,
            time: version.time,
            user: version.user.clone(),
            operation,
            api_version,
            kind,
            namespace: key.namespace.unwrap_or_default().to_owned(),
            name: key.name.to_owned(),
            pending: version.begins_deletion && version.operation != bcs_store::Operation::Delete,
            direct: version.origin.is_some() && version.message.is_none(),
        });
    }
    Ok(changes)
}

impl Member<'_> {
    fn id(&self) -> &str {
        &self.rights.access.cluster.id.name
    }

    fn head(&self) -> Option<Position> {
        let Version { time, revision, .. } = self.unread.front()?;
        Some(Position { time: *time, cluster: self.id().to_owned(), revision: *revision })
    }

    /// Makes the first read, and returns what the answer must say about this member besides its changes.
    async fn begin(&mut self, wanted: &Wanted<'_>, now: Timestamp) -> Result<Changes, Status> {
        let mut notes = Changes::default();
        if wanted.after.is_none() {
            self.rights.access.history.catch_up().await;
            if let Some(recording) = self.feed.recording().await? {
                notes.gaps = recording.gaps(self.id(), now, wanted.since, wanted.until.unwrap_or(now));
                notes.gaps.retain(|gap| {
                    wanted
                        .resource
                        .is_none_or(|wanted| gap.resources.iter().any(|resource| resource == wanted))
                });
                if recording.began().is_none() {
                    notes.unrecorded_clusters.push(self.id().to_owned());
                }
            }
        }

        // Of two changes with the same time, that of the cluster with the greater id comes first.
        let latest = match &wanted.after {
            Some(after) if after.cluster == self.id() => None,
            Some(after) if after.cluster.as_str() > self.id() => Some(after.time),
            Some(after) => Some(after.time - SignedDuration::from_micros(1)),
            None => wanted.until,
        };
        self.next_before = Some(match latest {
            Some(time) => self.feed.locate(time).await?.revision + 1,
            None => wanted.after.as_ref().map_or(Revision::MAX, |after| after.revision),
        });
        self.read_on(wanted).await?;
        Ok(notes)
    }

    async fn read_on(&mut self, wanted: &Wanted<'_>) -> Result<(), Status> {
        if let Some(before) = self.next_before.take() {
            let scanned = self.feed.before(before, self.rows_per_read, wanted.with_status).await?;
            if scanned.has_more {
                self.next_before = scanned.versions.last().map(|last| last.revision);
            }
            self.unread = scanned.versions.into();
        }
        Ok(())
    }

    async fn shows(&mut self, version: &Version, wanted: &Wanted<'_>) -> Result<bool, Status> {
        let Some(key) = subject_of(version) else { return Ok(false) };
        // A record has traces of only some writes to the kinds that it leaves out.
        let is_stray = Trace::is(version) && self.rights.access.history.recorded.is_some();
        Ok(!is_stray
            && wanted.selects(version, key)
            && self.rights.sight_by_list(key, version.time).await? == Sight::Allowed)
    }
}

impl<'a> Wanted<'a> {
    fn parse(query: &'a Query, now: Timestamp) -> Result<Self, Status> {
        let given = |name| query.get(name).filter(|text| !text.is_empty());
        let time = |name| given(name).map(|text| text.parse::<Moment>()?.resolve(now)).transpose();
        let limit = match given("limit").map(str::parse) {
            None => USUAL_LIMIT,
            Some(Ok(limit @ 1..)) => MOST_ITEMS.min(limit),
            Some(_) => return Err(Status::bad_request("limit must be a number above 0")),
        };
        let position = |token: &str| {
            let mut parts = token.splitn(3, ':');
            let time =
                Timestamp::from_microsecond(parts.next()?.parse::<u64>().ok()?.try_into().ok()?).ok()?;
            Some(Position { time, revision: parts.next()?.parse().ok()?, cluster: parts.next()?.to_owned() })
        };
        let after = given("continue").map(|token| {
            position(token).ok_or_else(|| Status::bad_request("continue is not a token of this feed"))
        });
        let since = time("since")?.unwrap_or(Timestamp::MIN);
        let until = time("until")?;
        if until.is_some_and(|until| until < since) {
            return Err(Status::bad_request("until is earlier than since: swap them"));
        }
        Ok(Self {
            since,
            until,
            resource: given("resource"),
            namespace: given("namespace"),
            user: given("user"),
            changeset: given("changeset").map(str::parse).transpose()?,
            with_status: query.flag("status"),
            omits_defaults: query.flag("omitDefaults"),
            limit,
            after: after.transpose()?,
        })
    }

    fn selects(&self, version: &Version, key: Key) -> bool {
        let is_change = match version.keep {
            Keep::Version => true,
            Keep::MinorVersion => self.with_status,
            Keep::Nothing => false,
        };
        let is_namespace = key.resource() == NAMESPACES;
        // An administrator's write under `kubectl --as` is by "admin as ann", and is found under both names.
        let is_by = |user: &str| version.user == user || version.user.split(" as ").any(|name| name == user);
        let is_default = version.operation == bcs_store::Operation::Create && version.user == API_SERVER;
        is_change
            && !(self.omits_defaults && is_default)
            && version.changeset != BASELINE
            && self.resource.is_none_or(|resource| key.resource().to_string() == resource)
            && self.namespace.is_none_or(|namespace| {
                key.namespace == Some(namespace) || (is_namespace && key.name == namespace)
            })
            && self.user.is_none_or(is_by)
            && self.changeset.is_none_or(|id| id.0 == version.changeset)
    }
}
