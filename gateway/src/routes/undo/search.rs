//! Finding in the history what some deletions took with them.
//!
//! An object went with another if two things are true. The other owned it or *held* it, as a namespace or a definition
//! holds its objects. And the other's deletion began first. The search follows that from the given deletions, its *roots*.
//!
//! To keep memory small, the first pass over the history keeps only the removals that the roots can have
//! reached. If it finds a namespace or a definition among them, or a dependent elsewhere, another pass starts from those.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bcs_limits::Permit;
use bcs_mesos::{Archive, subject_of, too_busy};
use bcs_model::gateway::Gap;
use bcs_model::object::Identity;
use bcs_model::status::{Reason, Status};
use bcs_store::{Revision, Version};
use jiff::{SignedDuration, Timestamp};

use super::lifeline::{Deletion, Lifeline, Outline};
use super::plan::room_for;
use super::scope::{Dependents, Scope};
use crate::drivers::History;

const REMOVALS_PER_QUERY: u32 = 20_000;
/// How many removals one pass may keep.
const MOST_CANDIDATES: usize = 500_000;
/// After the third pass, only a definition that an object of another definition owned needs a further one.
const MOST_PASSES: usize = 10;
/// Each kind has a watch of its own, so a record may have a deletion this much before the one that caused it.
const DISORDER: SignedDuration = SignedDuration::from_mins(2);

/// An object that was deleted: a root, or one that went with a root.
pub(super) struct Deleted {
    /// The version to bring back.
    pub(super) earlier: Outline,
    /// When its deletion began.
    pub(super) time: Timestamp,
    /// Whether it went with a namespace or a definition, directly or through its owners.
    pub(super) went_with_holder: bool,
    /// Its root, if that has come back and an object of this name has been deleted since, which was then on purpose.
    pub(super) returned_root: Option<Identity>,
    /// The [`Version::sequence`] at which the next object of this name was created.
    pub(super) successor: Option<Revision>,
    start: Start,
    /// The index of its root.
    root: usize,
}

/// What a search has found.
pub(super) struct Found {
    /// The roots, and then the others in the order of their versions.
    pub(super) deleted: Vec<Deleted>,
    /// The times for which a record may have missed changes.
    pub(super) lossy_gaps: Vec<Gap>,
    /// The caller's share of memory for them.
    pub(super) room: Vec<Permit>,
}

/// When a deletion began, as exactly as the history knows.
#[derive(Clone, Copy)]
enum Start {
    /// At this [`Version::sequence`].
    At(Revision),
    NotBefore(Timestamp),
}

/// The removals that one pass keeps.
#[derive(Default)]
struct Candidates {
    removed: Vec<Outline>,
    /// Their indexes, by the uids of their owners and holders.
    by_owner_or_holder: HashMap<String, Vec<usize>>,
    /// The [`Version::sequence`] of the last removal under each of their keys.
    last_removals: HashMap<Arc<str>, Revision>,
    room: Vec<Permit>,
}

struct Search<'a> {
    archive: &'a Archive,
    roots: &'a [Deletion],
    /// A revision from before all that the roots took.
    after: Revision,
    lossy_gaps: Vec<Gap>,
    deleted: Vec<Deleted>,
    uids: HashSet<String>,
}

/// Finds all that went with `roots`.
pub(super) async fn search(
    history: &History,
    archive: &Archive,
    roots: &[Deletion],
    dependents: Dependents,
) -> Result<Found, Status> {
    let mut search = Search::new(history, archive, roots).await?;
    let mut room = Vec::new();
    let mut causes = Vec::from_iter(0..roots.len());
    let mut scope = Scope::of(roots.iter().map(|root| &root.intact), dependents);
    for _ in 0..MOST_PASSES {
        let known = search.deleted.len();
        let candidates = search.read_candidates(&scope).await?;
        search.follow(causes, &candidates).await?;
        drop(candidates);
        room.extend(room_for(search.deleted.len() - known)?);

        let is_unexplored = |index: &usize| !scope.covers_what_went_with(&search.deleted[*index].earlier);
        causes = (known..search.deleted.len()).filter(is_unexplored).collect();
        if causes.is_empty() {
            // An operator may have made a dependent again, only for that to be collected too. The original comes first.
            search.deleted[roots.len()..].sort_by_key(|deleted| deleted.earlier.version.revision);
            return Ok(Found { deleted: search.deleted, lossy_gaps: search.lossy_gaps, room });
        }
        causes.sort_by_key(|index| search.deleted[*index].earlier.version.revision);
        scope = Scope::of(causes.iter().map(|index| &search.deleted[*index].earlier), Dependents::All)
            .everywhere();
    }
    let message = format!(
        "definitions own each other too deeply to search in {MOST_PASSES} passes; roll back the inner ones first"
    );
    Err(Status::new(Reason::RequestEntityTooLarge, message))
}

impl<'a> Search<'a> {
    async fn new(history: &History, archive: &'a Archive, roots: &'a [Deletion]) -> Result<Self, Status> {
        let feed = history.stored.feed();
        let mut lossy_gaps = Vec::new();
        if let Some(recording) = feed.recording().await? {
            let now = feed.now().await?;
            // These gaps are not shown to anybody, so they need not name their cluster.
            lossy_gaps
                .extend(recording.gaps("", now, Timestamp::MIN, now).into_iter().filter(|gap| gap.lossy));
        }
        let mut search =
            Self { archive, roots, after: 0, lossy_gaps, deleted: Vec::new(), uids: HashSet::new() };
        let mut earliest = Timestamp::MAX;
        for (index, root) in roots.iter().enumerate() {
            let deleted = search.describe(root.clone(), index);
            earliest = earliest.min(deleted.time).min(root.began.deleted_at.unwrap_or(Timestamp::MAX));
            if let Start::NotBefore(time) = deleted.start {
                earliest = earliest.min(time);
            }
            search.add(deleted);
        }
        search.after = feed.locate(earliest - DISORDER).await?.revision;
        Ok(search)
    }

    /// Goes through the removals since the roots' deletions began.
    async fn read_candidates(&self, scope: &Scope) -> Result<Candidates, Status> {
        let mut candidates = Candidates::default();
        let mut previous = None;
        loop {
            let mut page =
                self.archive.removals(scope.only, self.after, previous.as_ref(), REMOVALS_PER_QUERY).await?;
            let is_wanted =
                |removal: &&Version| subject_of(removal).is_some_and(|key| scope.may_include(key));
            let wanted = Vec::from_iter(page.iter().filter(is_wanted).cloned());

            // The page takes its room only while it is read, and what is kept of it until the pass ends.
            let room_for_page = room_for(wanted.len())?;
            let kept_before = candidates.removed.len();
            for removed in Outline::read_all(self.archive, wanted).await? {
                let owners_and_holders = scope.owners_and_holders_of(&removed);
                candidates.keep(removed, owners_and_holders);
            }
            drop(room_for_page);
            candidates.room.extend(room_for(candidates.removed.len() - kept_before)?);
            if candidates.removed.len() > MOST_CANDIDATES {
                let message = format!(
                    "more than {MOST_CANDIDATES} objects have been deleted since, which is too many to search"
                );
                return Err(Status::new(Reason::RequestEntityTooLarge, message));
            }

            for removal in &page {
                if let Some(last) = candidates.last_removals.get_mut(&removal.key) {
                    *last = removal.sequence();
                }
            }
            if page.len() < REMOVALS_PER_QUERY as usize {
                return Ok(candidates);
            }
            previous = page.pop();
        }
    }

    /// Adds the candidates that went with these, given by their indexes, and then those that went with them.
    async fn follow(&mut self, mut causes: Vec<usize>, candidates: &Candidates) -> Result<(), Status> {
        // Holders are taken first, so that an object which had both an owner and a holder counts as the holder's.
        causes.sort_by_key(|index| self.deleted[*index].is_holder());
        while let Some(cause) = causes.pop() {
            if self.deleted[cause].returned_root.is_some() {
                continue;
            }
            let uid = &self.deleted[cause].earlier.uid;
            for index in candidates.by_owner_or_holder.get(uid).into_iter().flatten() {
                bcs_limits::pace().await.map_err(too_busy)?;
                let removed = &candidates.removed[*index];
                if let Some(mut deleted) = self.went_with(&self.deleted[cause], removed).await? {
                    deleted.returned_root = self.returned_root(deleted.root, &removed.version, candidates);
                    causes.push(self.deleted.len());
                    self.add(deleted);
                }
            }
        }
        Ok(())
    }

    /// Describes a removed object that `cause` owned or held, if it went with that and is not yet known.
    async fn went_with(&self, cause: &Deleted, removed: &Outline) -> Result<Option<Deleted>, Status> {
        // A holder is known only by its name, so what was removed after the next of that name began was not its own.
        let is_owner = removed.owners.contains(&cause.earlier.uid);
        let is_too_late = !is_owner && cause.successor.is_some_and(|next| removed.version.sequence() > next);
        if is_too_late || self.uids.contains(&removed.uid) || !cause.start.precedes(&removed.version) {
            return Ok(None);
        }
        let deletion = if removed.went_at_once() || removed.identity.is_secret() {
            Some(Deletion::at_once(removed))
        } else {
            Lifeline::of(self.archive, &removed.version).await?.deletion_of(&removed.uid)
        };
        let Some(deletion) = deletion.filter(|deletion| cause.start.precedes(&deletion.began.version)) else {
            return Ok(None);
        };

        let mut deleted = self.describe(deletion, cause.root);
        deleted.went_with_holder = cause.went_with_holder || cause.is_holder();
        // A record stops watching a kind when its definition goes, and then dates the remaining removals too late.
        if self.archive.is_record() && cause.earlier.identity.is_definition() && removed.went_at_once() {
            deleted.start = cause.start;
        }
        Ok(Some(deleted))
    }

    /// A removal's root, if that has come back and an object of the removal's name has been removed since.
    fn returned_root(&self, root: usize, removal: &Version, candidates: &Candidates) -> Option<Identity> {
        let Deletion { intact, came_back, .. } = &self.roots[root];
        let last_removal = *candidates.last_removals.get(&removal.key)?;
        if last_removal > removal.sequence() && last_removal > came_back.as_ref()?.sequence() {
            return Some(intact.identity.clone());
        }
        None
    }

    fn describe(&self, deletion: Deletion, root: usize) -> Deleted {
        Deleted {
            start: Start::of(&deletion, &self.lossy_gaps, self.archive.is_record()),
            time: deletion.began.version.time,
            successor: deletion.successor.map(|version| version.sequence()),
            earlier: deletion.intact,
            went_with_holder: false,
            returned_root: None,
            root,
        }
    }

    fn add(&mut self, deleted: Deleted) {
        self.uids.insert(deleted.earlier.uid.clone());
        self.deleted.push(deleted);
    }
}

impl Deleted {
    fn is_holder(&self) -> bool {
        self.earlier.identity.is_definition_or_namespace()
    }
}

impl Start {
    fn of(Deletion { intact, began, .. }: &Deletion, lossy_gaps: &[Gap], is_record: bool) -> Self {
        let time = began.version.time;
        let resource = subject_of(&began.version).map(|key| key.resource().to_string()).unwrap_or_default();
        let hides_it = |gap: &&Gap| gap.overlaps(time - DISORDER, time) && gap.resources.contains(&resource);
        let gap_began = lossy_gaps.iter().filter(hides_it).map(|gap| gap.from).min();
        match (began.deleted_at, gap_began) {
            // A slow deletion can push its own first versions out of the history, and a gap can hide them.
            (Some(deleted_at), _) if !intact.is_intact() || gap_began.is_some() => {
                Self::NotBefore(deleted_at.min(time))
            }
            (None, Some(gap_began)) => Self::NotBefore(gap_began),
            // Kubernetes marks a holder before it removes that, so a record that lacks the mark has missed the start.
            (None, None) if is_record && intact.identity.is_definition_or_namespace() => {
                Self::NotBefore(time - DISORDER)
            }
            _ => Self::At(began.version.sequence()),
        }
    }

    fn precedes(self, change: &Version) -> bool {
        match self {
            Self::At(sequence) => change.sequence() > sequence,
            Self::NotBefore(time) => change.time >= time,
        }
    }
}

impl Candidates {
    fn keep(&mut self, removed: Outline, owners_and_holders: Vec<String>) {
        if owners_and_holders.is_empty() {
            return;
        }
        for uid in owners_and_holders {
            self.by_owner_or_holder.entry(uid).or_default().push(self.removed.len());
        }
        self.last_removals.insert(removed.version.key.clone(), removed.version.sequence());
        self.removed.push(removed);
    }
}
