//! Finding in the history what was deleted along with an object: all that a definition or a namespace held, and the
//! dependents that the garbage collector took.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use bcs_mesos::subject_of;
use bcs_model::object::Identity;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_store::{Revision, Version};
use jiff::SignedDuration;

use super::lifeline::{Deletion, Lifeline, Outline};
use super::plan::{Over, Plan, Problem, Step, room_for};
use crate::access::Sight;

const REMOVALS_PER_QUERY: u32 = 20_000;
/// Each is kept in outline until it is known whether it is a dependent.
const MOST_CANDIDATES: usize = 500_000;
/// Each kind has a watch of its own, so a record may have a deletion this much before the one that caused it.
const DISORDER: SignedDuration = SignedDuration::from_mins(2);

/// Which dependents come back with an owner that is no definition or namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dependents {
    /// An operator can make all the others again.
    Secrets,
    /// All but those that Kubernetes' own controllers make again.
    All,
}

/// The search for what went with some deletions.
struct Search<'a> {
    roots: &'a [Deletion],
    is_record: bool,
    /// The definitions among the roots, by name. They and the namespaces are *holders*: all that they hold goes with them.
    definitions: HashMap<&'a str, &'a Deletion>,
    /// The namespaces among the roots, by name.
    namespaces: HashMap<&'a str, &'a Deletion>,
    /// The namespaces in which the dependents of the other roots can be. `None` if they can be anywhere.
    reach: Option<HashSet<&'a str>>,
    /// The uids of `namespaces`. What a namespace held can own nothing outside it, but the namespace itself can.
    namespace_uids: HashSet<&'a str>,
}

/// What the searches of one cascade have come across.
#[derive(Default)]
struct Met {
    objects: HashSet<Identity>,
    /// The kinds of those that the caller may not see, with the reason.
    hidden: BTreeSet<(Sight, String)>,
}

/// What one search has found among the removals.
struct Taken<'a> {
    /// The removals that were part of the roots' deletions, oldest first.
    members: Vec<Outline>,
    /// The keys that were deleted again after their holder had come back, each with that holder.
    deleted_again: HashMap<Arc<str>, &'a Identity>,
}

impl Plan<'_> {
    /// Adds a step for each object that was deleted along with one of these, directly or through others.
    pub(super) async fn add_cascade(
        &mut self,
        mut roots: Vec<Deletion>,
        mut dependents: Dependents,
    ) -> Result<(), Status> {
        let mut met =
            Met { objects: self.steps.iter().map(|step| step.identity.clone()).collect(), ..Met::default() };
        while !roots.is_empty() {
            self.note_lost_secrets(&roots).await?;
            let search = Search::new(&roots, self.archive.is_record());
            let taken = self.find_taken(&search, dependents).await?;
            roots = self.add_taken(&search, taken, &mut met).await?;
            dependents = Dependents::All;
        }
        for (sight, kind) in met.hidden {
            self.problems.push(Problem::forbidden(match sight {
                Sight::TooEarly => format!("some {kind} were deleted before your right to read them began"),
                Sight::Denied | Sight::Allowed => {
                    format!("you may not list {kind}, so none of those can be brought back")
                }
            }));
        }
        Ok(())
    }

    /// A record has no Secrets, so one of its namespaces comes back whole only if that is known to have held none.
    async fn note_lost_secrets(&mut self, roots: &[Deletion]) -> Result<(), Status> {
        if !self.archive.is_record() {
            return Ok(());
        }
        for Deletion { intact: Outline { identity, uid, .. }, .. } in roots {
            if identity.is_namespace() && !self.archive.held_no_secrets(uid).await? {
                self.problems.push(Problem::conflict(format!(
                    "{identity} may have held Secrets, and a Kubernetes cluster's record has none to bring back"
                )));
            }
        }
        Ok(())
    }

    /// Goes through the removals since the roots' deletions began.
    async fn find_taken<'a>(
        &mut self,
        search: &Search<'a>,
        dependents: Dependents,
    ) -> Result<Taken<'a>, Status> {
        let only_secrets = dependents == Dependents::Secrets && !search.has_holders();
        let resource = if only_secrets { Some(Qualified { group: "", name: "secrets" }) } else { None };
        let mut members = Vec::new();
        let mut candidates = Vec::new();
        let mut deleted_again = HashMap::new();
        let mut after = self.start_of(search.roots).await?;
        loop {
            let mut removals = self.archive.removals(resource, after, REMOVALS_PER_QUERY).await?;
            let is_last_page = removals.len() < REMOVALS_PER_QUERY as usize;
            after = removals.last().map_or(after, |last| last.revision);
            for removal in &removals {
                if let Some(holder) = search.holder_after_return(removal) {
                    deleted_again.insert(removal.key.clone(), &holder.intact.identity);
                }
            }
            removals
                .retain(|removal| search.holder_of(removal).is_some() || search.may_be_dependent(removal));

            let room_for_page = room_for(removals.len())?;
            let kept_before = members.len() + candidates.len();
            for outline in Outline::read_all(&self.archive, removals).await? {
                if search.holder_of(&outline.version).is_some() {
                    members.push(outline);
                } else if search.is_candidate(&outline) {
                    candidates.push(outline);
                }
            }
            drop(room_for_page);
            let kept = members.len() + candidates.len();
            self.make_room_for(kept - kept_before)?;
            if kept > MOST_CANDIDATES {
                let message = format!(
                    "more than {MOST_CANDIDATES} objects have been deleted since, which is too many to search"
                );
                return Err(Status::new(Reason::RequestEntityTooLarge, message));
            }
            if is_last_page {
                break;
            }
        }
        let owners = search.roots.iter().map(|root| &root.intact).chain(&members);
        members.extend(dependents_of(owners.map(|owner| owner.uid.clone()).collect(), candidates));
        // An operator may have made a dependent again, only for that one to be collected too. The first is the original.
        members.sort_by_key(|member| member.version.revision);
        Ok(Taken { members, deleted_again })
    }

    /// Adds the steps for what a search has found. It returns the deletions among them that need a search of their own.
    async fn add_taken(
        &mut self,
        search: &Search<'_>,
        Taken { members, deleted_again }: Taken<'_>,
        met: &mut Met,
    ) -> Result<Vec<Deletion>, Status> {
        let mut next_roots = Vec::new();
        for member in members {
            // Kubernetes' controllers make these again. A Mesos-style cluster may have none, so what a holder held returns.
            if member.is_system && (search.is_record || !search.has_holders()) {
                continue;
            }
            if met.objects.contains(&member.identity) {
                continue;
            }
            let Some(deletion) = self.deletion_of(search, &member).await? else { continue };
            let Some(key) = subject_of(&member.version) else { continue };
            met.objects.insert(member.identity.clone());
            let sight = self.rights.sight(key, deletion.began.version.time).await?;
            if sight != Sight::Allowed {
                met.hidden.insert((sight, key.resource().to_string()));
            } else if let Some(holder) = deleted_again.get(&member.version.key) {
                self.warnings.push(format!(
                    "{} was deleted again after {holder} came back, so it is left out",
                    member.identity
                ));
            } else {
                // A definition prunes its own objects when it serves them, so dropping their unknown fields loses nothing.
                let is_lenient = search.definitions.contains_key(key.resource().to_string().as_str());
                self.steps.push(Step { is_lenient, ..Step::restore(deletion.intact.clone(), Over::Nothing) });
                if search.stops_at(&member) {
                    next_roots.push(deletion);
                }
            }
        }
        Ok(next_roots)
    }

    /// A revision from before all that these deletions took.
    async fn start_of(&self, roots: &[Deletion]) -> Result<Revision, Status> {
        let earliest = roots
            .iter()
            .map(|root| root.began.deleted_at.unwrap_or(root.began.version.time).min(root.began.version.time))
            .min();
        let located =
            self.rights.access.history.stored.feed().locate(earliest.unwrap_or_default() - DISORDER).await?;
        Ok(located.revision)
    }

    /// The deletion that a removal has ended. `None` if that had begun before its holder's, and only a finalizer had
    /// kept the object.
    async fn deletion_of(&self, search: &Search<'_>, removed: &Outline) -> Result<Option<Deletion>, Status> {
        if removed.went_at_once() || removed.identity.is_secret() {
            return Ok(Some(Deletion::at_once(removed)));
        }
        let Some(deletion) = Lifeline::of(&self.archive, &removed.version).await?.deletion_of(&removed.uid)
        else {
            return Ok(None);
        };
        if search
            .holder_of(&removed.version)
            .is_some_and(|holder| !search.follows(&deletion.began.version, holder))
        {
            return Ok(None);
        }
        Ok(Some(deletion))
    }
}

impl<'a> Search<'a> {
    fn new(roots: &'a [Deletion], is_record: bool) -> Self {
        let mut search = Self {
            roots,
            is_record,
            definitions: HashMap::new(),
            namespaces: HashMap::new(),
            reach: Some(HashSet::new()),
            namespace_uids: HashSet::new(),
        };
        for root in roots {
            let identity = &root.intact.identity;
            if identity.is_definition() {
                search.definitions.insert(&identity.name, root);
            }
            if identity.is_namespace() {
                search.namespaces.insert(&identity.name, root);
                search.namespace_uids.insert(&root.intact.uid);
            } else if identity.namespace.is_empty() {
                search.reach = None;
            } else if let Some(reach) = &mut search.reach {
                reach.insert(&identity.namespace);
            }
        }
        search
    }

    fn has_holders(&self) -> bool {
        !self.definitions.is_empty() || !self.namespaces.is_empty()
    }

    fn holders_around(&self, removal: &Version) -> impl Iterator<Item = &'a Deletion> {
        let key = subject_of(removal);
        let definition =
            key.and_then(|key| self.definitions.get(key.resource().to_string().as_str()).copied());
        let namespace = key.and_then(|key| self.namespaces.get(key.namespace?).copied());
        definition.into_iter().chain(namespace)
    }

    /// The definition or namespace whose deletion a removal was part of.
    fn holder_of(&self, removal: &Version) -> Option<&'a Deletion> {
        self.holders_around(removal).find(|holder| {
            self.follows(removal, holder)
                && holder.successor.as_ref().is_none_or(|successor| removal.sequence() < successor.sequence())
        })
    }

    /// The definition or namespace that a removal was from, after that had come back. Such a removal was on purpose.
    fn holder_after_return(&self, removal: &Version) -> Option<&'a Deletion> {
        self.holders_around(removal)
            .find(|holder| holder.came_back.as_ref().is_some_and(|back| removal.sequence() > back.sequence()))
    }

    /// Whether a change came after the start of a holder's deletion.
    fn follows(&self, change: &Version, holder: &Deletion) -> bool {
        let Deletion { intact, began, .. } = holder;
        match began.deleted_at {
            Some(_) if intact.is_intact() => change.sequence() > began.version.sequence(),
            // A slow deletion can push its own first versions out of the history.
            Some(deleted_at) => change.time >= deleted_at,
            // The deletion fell into a gap of the record, and all that it took was found missing at about the same time.
            None => self.is_record && change.time >= began.version.time - DISORDER,
        }
    }

    fn is_in_reach(&self, removal: &Version) -> bool {
        let namespace = subject_of(removal).and_then(|key| key.namespace);
        self.reach.as_ref().is_none_or(|all| namespace.is_some_and(|name| all.contains(name)))
    }

    /// Whether a removal's object must be read, to see who owned it.
    fn may_be_dependent(&self, removal: &Version) -> bool {
        let is_late_enough = |root: &Deletion| {
            self.is_record || !root.intact.is_intact() || removal.revision > root.began.version.revision
        };
        (self.is_in_reach(removal) || !self.namespaces.is_empty()) && self.roots.iter().any(is_late_enough)
    }

    /// Whether to keep a removed object until all are read. Out of reach, only a namespace's own dependents are kept,
    /// so that the churn of other namespaces takes no memory.
    fn is_candidate(&self, removed: &Outline) -> bool {
        if self.is_in_reach(&removed.version) {
            return !removed.owners.is_empty();
        }
        removed.owners.iter().any(|owner| self.namespace_uids.contains(owner.as_str()))
    }

    /// Whether a member may have taken objects with it that this search has not looked for.
    fn stops_at(&self, member: &Outline) -> bool {
        member.identity.is_definition_or_namespace()
            || (self.holder_of(&member.version).is_none() && !self.is_in_reach(&member.version))
    }
}

/// The candidates that name one of these uids as an owner, directly or through each other.
fn dependents_of(mut owners: Vec<String>, candidates: Vec<Outline>) -> Vec<Outline> {
    let mut by_owner = HashMap::<String, Vec<usize>>::new();
    for (index, candidate) in candidates.iter().enumerate() {
        for owner in &candidate.owners {
            by_owner.entry(owner.clone()).or_default().push(index);
        }
    }
    let mut candidates = Vec::from_iter(candidates.into_iter().map(Some));
    let mut dependents = Vec::new();
    while let Some(owner) = owners.pop() {
        for index in by_owner.remove(&owner).unwrap_or_default() {
            if let Some(dependent) = candidates[index].take() {
                owners.push(dependent.uid.clone());
                dependents.push(dependent);
            }
        }
    }
    dependents
}
