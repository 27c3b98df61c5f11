//! Finding in the history what was deleted along with an object: all that a definition or a namespace held, and the
//! dependents that the garbage collector took.

use std::collections::{BTreeSet, HashMap, HashSet};

use bcs_mesos::{Key, subject_of};
use bcs_model::status::{Qualified, Reason, Status};
use bcs_store::{Revision, Version};
use jiff::SignedDuration;

use super::lifeline::{Deletion, Lifeline, Outline};
use super::plan::{Over, Plan, Problem, Step};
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
    /// The namespaces in which dependents can be. `None` if they can be anywhere.
    reach: Option<HashSet<&'a str>>,
}

impl Plan<'_> {
    /// Adds a step for each object that was deleted along with one of these.
    pub(super) async fn add_cascade(
        &mut self,
        roots: &[Deletion],
        dependents: Dependents,
    ) -> Result<(), Status> {
        if roots.is_empty() {
            return Ok(());
        }
        let search = Search::new(roots, self.archive.is_record());
        let only_secrets = dependents == Dependents::Secrets && !search.has_holders();
        let resource = if only_secrets { Some(Qualified { group: "", name: "secrets" }) } else { None };

        // Go through the removals since, and keep those that the holders held and those that have owners.
        let mut members = Vec::new();
        let mut candidates = Vec::new();
        let mut deleted_again = HashMap::new();
        let mut after = self.start_of(roots).await?;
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
            self.make_room_for(removals.len())?;
            for outline in Outline::read_all(&self.archive, removals).await? {
                if search.holder_of(&outline.version).is_some() {
                    members.push(outline);
                } else if !outline.owners.is_empty() {
                    candidates.push(outline);
                }
            }
            if members.len() + candidates.len() > MOST_CANDIDATES {
                let message = format!(
                    "more than {MOST_CANDIDATES} objects have been deleted since, which is too many to search"
                );
                return Err(Status::new(Reason::RequestEntityTooLarge, message));
            }
            if is_last_page {
                break;
            }
        }
        let owners =
            roots.iter().map(|root| &root.intact).chain(&members).map(|owner| owner.uid.clone()).collect();
        members.extend(dependents_of(owners, candidates));
        // An operator may have made a dependent again, only for that one to be collected too. The first is the original.
        members.sort_by_key(|member| member.version.revision);

        let mut seen = HashSet::<_>::from_iter(self.steps.iter().map(|step| step.identity.clone()));
        let mut unseen = BTreeSet::new();
        for member in members {
            // Kubernetes' controllers make these again. A Mesos-style cluster may have none, so what a holder held returns.
            if member.is_system && (search.is_record || !search.has_holders()) {
                continue;
            }
            let Some((intact, current_until)) = self.before_deletion(&search, &member).await? else {
                continue;
            };
            let Some(key) = subject_of(&member.version) else { continue };
            if !seen.insert(member.identity.clone()) {
                continue;
            }
            let sight = self.rights.sight(key, current_until).await?;
            if sight != Sight::Allowed {
                unseen.insert((sight, key.resource().to_string()));
            } else if let Some(holder) = deleted_again.get(&member.version.key) {
                self.warnings.push(format!(
                    "{} was deleted again after {holder} came back, so it is left out",
                    member.identity
                ));
            } else {
                // A definition prunes its own objects when it serves them, so dropping their unknown fields loses nothing.
                let is_of_root = search.definitions.contains_key(key.resource().to_string().as_str());
                self.steps.push(Step { is_lenient: is_of_root, ..Step::restore(intact, Over::Nothing) });
            }
        }
        for (sight, kind) in unseen {
            self.problems.push(Problem::forbidden(match sight {
                Sight::TooEarly => format!("some {kind} were deleted before your right to read them began"),
                Sight::Denied | Sight::Allowed => {
                    format!("you may not list {kind}, so none of those can be brought back")
                }
            }));
        }
        if search.is_record && roots.iter().any(|root| root.intact.identity.is_namespace()) {
            self.warnings.push(
                "a Kubernetes cluster's record has no Secrets, so those of a namespace do not come back"
                    .into(),
            );
        }
        Ok(())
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

    /// The version of a removed object to bring back, and until when that was current. `None` if its own deletion
    /// had begun before its holder's, and only a finalizer had kept it.
    async fn before_deletion(
        &self,
        search: &Search<'_>,
        removed: &Outline,
    ) -> Result<Option<(Outline, jiff::Timestamp)>, Status> {
        if removed.deleted_at.is_none() || removed.identity.is_secret() {
            return Ok(Some((removed.clone(), removed.version.time)));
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
        Ok(Some((deletion.intact, deletion.began.version.time)))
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
        };
        for root in roots {
            let identity = &root.intact.identity;
            if identity.is_definition() {
                search.definitions.insert(&identity.name, root);
            }
            if identity.is_namespace() {
                // What a namespace held can own nothing outside it.
                search.namespaces.insert(&identity.name, root);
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

    fn may_be_dependent(&self, removal: &Version) -> bool {
        let is_in_reach = |key: Key| {
            self.reach.as_ref().is_none_or(|all| key.namespace.is_some_and(|name| all.contains(name)))
        };
        let is_late_enough = |root: &Deletion| {
            self.is_record || !root.intact.is_intact() || removal.revision > root.began.version.revision
        };
        subject_of(removal).is_some_and(is_in_reach) && self.roots.iter().any(is_late_enough)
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
