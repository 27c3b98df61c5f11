//! Finding in the history what some deletions took with them.
//!
//! A removal belongs to a deletion if two things are true. The deleted object owned it or *held* it, as a namespace or
//! a definition holds its objects. And its own deletion began later. The same goes for what such a removed object
//! owned or held in turn.
//!
//! To keep memory small, the first pass over the history keeps only the removals that the given deletions can have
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
/// After the second pass, only a definition that an object of another definition owned needs a further one.
const MOST_PASSES: usize = 10;
/// Each kind has a watch of its own, so a record may have a deletion this much before the one that caused it.
const DISORDER: SignedDuration = SignedDuration::from_mins(2);

/// An object that was deleted: one of the given *roots*, or one that went with a root.
pub(super) struct Deleted {
    /// The version to bring back.
    pub(super) earlier: Outline,
    /// When its deletion began.
    pub(super) time: Timestamp,
    /// Whether it went with a namespace or a definition, directly or through its owners.
    pub(super) went_with_holder: bool,
    /// Its root, if that has come back and an object of this name has been deleted since, which was then on purpose.
    pub(super) deleted_again_after: Option<Identity>,
    /// The [`Version::sequence`] at which the next object of this name was created.
    pub(super) successor: Option<Revision>,
    /// The index of its root.
    root: usize,
}

/// What a search has found.
pub(super) struct Found {
    /// The roots, and then the others in the order of their versions.
    pub(super) deleted: Vec<Deleted>,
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
    by_cause: HashMap<String, Vec<usize>>,
    /// The [`Version::sequence`] of the last removal under each of their keys.
    last_removals: HashMap<Arc<str>, Revision>,
    room: Vec<Permit>,
}

struct Search<'a> {
    archive: &'a Archive,
    roots: &'a [Deletion],
    /// A revision from before all that the roots took.
    after: Revision,
    /// When the deletion of each root began.
    starts: Vec<Start>,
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
            return Ok(Found { deleted: search.deleted, room });
        }
        causes.sort_by_key(|index| search.deleted[*index].earlier.version.revision);
        scope = Scope::of(causes.iter().map(|index| &search.deleted[*index].earlier), Dependents::All)
            .everywhere();
    }
    let message =
        format!("definitions own each other more than {MOST_PASSES} deep; roll back the inner ones first");
    Err(Status::new(Reason::RequestEntityTooLarge, message))
}

impl<'a> Search<'a> {
    async fn new(history: &History, archive: &'a Archive, roots: &'a [Deletion]) -> Result<Self, Status> {
        let began =
            |root: &Deletion| root.began.deleted_at.unwrap_or(Timestamp::MAX).min(root.began.version.time);
        let since = roots.iter().map(began).min().unwrap_or_default() - DISORDER;
        let feed = history.stored.feed();
        let mut lossy_gaps = Vec::new();
        if let Some(recording) = feed.recording().await? {
            let now = feed.now().await?;
            lossy_gaps.extend(recording.gaps("", now, since, now).into_iter().filter(|gap| gap.lossy));
        }
        let after = feed.locate(since).await?.revision;
        let starts = roots.iter().map(|root| Start::of(root, &lossy_gaps, archive.is_record())).collect();
        let mut search = Self { archive, roots, after, starts, deleted: Vec::new(), uids: HashSet::new() };
        for (index, root) in roots.iter().enumerate() {
            search.add(root.clone(), index, false, None);
        }
        Ok(search)
    }

    /// Goes through the removals since the roots' deletions began.
    async fn read_candidates(&self, scope: &Scope) -> Result<Candidates, Status> {
        let mut candidates = Candidates::default();
        let mut after = self.after;
        loop {
            let page = self.archive.removals(scope.only, after, REMOVALS_PER_QUERY).await?;
            let is_wanted =
                |removal: &&Version| subject_of(removal).is_some_and(|key| scope.may_include(key));
            let wanted = Vec::from_iter(page.iter().filter(is_wanted).cloned());

            // The page takes its room only while it is read, and what is kept of it until the pass ends.
            let room_for_page = room_for(wanted.len())?;
            let kept_before = candidates.removed.len();
            for removed in Outline::read_all(self.archive, wanted).await? {
                let causes = scope.possible_causes_of(&removed);
                candidates.keep(removed, causes);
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
            match page.last() {
                Some(last) if page.len() == REMOVALS_PER_QUERY as usize => after = last.revision,
                _ => return Ok(candidates),
            }
        }
    }

    /// Adds the candidates that went with these, given by their indexes, and then those that went with them.
    async fn follow(&mut self, mut causes: Vec<usize>, candidates: &Candidates) -> Result<(), Status> {
        while let Some(cause) = causes.pop() {
            if self.deleted[cause].deleted_again_after.is_some() {
                continue;
            }
            for index in candidates.by_cause.get(&self.deleted[cause].earlier.uid).into_iter().flatten() {
                bcs_limits::pace().await.map_err(too_busy)?;
                let removed = &candidates.removed[*index];
                let Some(deletion) = self.deletion_caused_by(&self.deleted[cause], removed).await? else {
                    continue;
                };

                let Deleted { root, went_with_holder, earlier, .. } = &self.deleted[cause];
                let went_with_holder = *went_with_holder || earlier.identity.is_definition_or_namespace();
                let last_removal =
                    candidates.last_removals.get(&removed.version.key).copied().unwrap_or_default();
                let Deletion { intact, came_back, .. } = &self.roots[*root];
                let is_deleted_again = last_removal > removed.version.sequence()
                    && came_back.as_ref().is_some_and(|back| last_removal > back.sequence());
                let deleted_again_after = if is_deleted_again { Some(intact.identity.clone()) } else { None };
                causes.push(self.deleted.len());
                self.add(deletion, *root, went_with_holder, deleted_again_after);
            }
        }
        Ok(())
    }

    /// The deletion that a removal ended, if that began after the root's and is not yet known. `cause` owned or held it.
    async fn deletion_caused_by(
        &self,
        cause: &Deleted,
        removed: &Outline,
    ) -> Result<Option<Deletion>, Status> {
        let start = self.starts[cause.root];
        // A holder is known only by its name, so what was removed after the next of that name began was not its own.
        let is_owner = removed.owners.contains(&cause.earlier.uid);
        let is_too_late = !is_owner && cause.successor.is_some_and(|next| removed.version.sequence() > next);
        if is_too_late || self.uids.contains(&removed.uid) || !start.precedes(&removed.version) {
            return Ok(None);
        }
        if removed.went_at_once() || removed.identity.is_secret() {
            return Ok(Some(Deletion::at_once(removed)));
        }
        let deletion = Lifeline::of(self.archive, &removed.version).await?.deletion_of(&removed.uid);
        Ok(deletion.filter(|deletion| start.precedes(&deletion.began.version)))
    }

    fn add(
        &mut self,
        deletion: Deletion,
        root: usize,
        went_with_holder: bool,
        deleted_again_after: Option<Identity>,
    ) {
        self.uids.insert(deletion.intact.uid.clone());
        self.deleted.push(Deleted {
            time: deletion.began.version.time,
            successor: deletion.successor.map(|version| version.sequence()),
            earlier: deletion.intact,
            went_with_holder,
            deleted_again_after,
            root,
        });
    }
}

impl Start {
    fn of(Deletion { intact, began, .. }: &Deletion, lossy_gaps: &[Gap], is_record: bool) -> Self {
        let time = began.version.time;
        let resource = subject_of(&began.version).map(|key| key.resource().to_string()).unwrap_or_default();
        let is_in_gap = |gap: &Gap| gap.resources.contains(&resource) && gap.overlaps(time - DISORDER, time);
        // Kubernetes marks a holder before it removes that, so a record that lacks the mark has missed the deletion.
        let may_be_missed =
            lossy_gaps.iter().any(is_in_gap) || (is_record && intact.identity.is_definition_or_namespace());
        match began.deleted_at {
            // A slow deletion can push its own first versions out of the history.
            Some(deleted_at) if !intact.is_intact() => Self::NotBefore(deleted_at),
            // After a gap, all that the deletion took was found missing at about the same time, in any order.
            None if may_be_missed => Self::NotBefore(time - DISORDER),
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
    fn keep(&mut self, removed: Outline, causes: Vec<String>) {
        if causes.is_empty() {
            return;
        }
        for cause in causes {
            self.by_cause.entry(cause).or_default().push(self.removed.len());
        }
        self.last_removals.insert(removed.version.key.clone(), removed.version.sequence());
        self.removed.push(removed);
    }
}
