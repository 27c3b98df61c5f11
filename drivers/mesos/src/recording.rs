//! How completely a Kubernetes cluster has been recorded. It is stored with the record, and is part of the format.

use std::collections::BTreeMap;

use bcs_model::gateway::Gap;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// With no leading slash, it is no object's key.
pub(crate) const KEY: &str = "recording";

/// A recorder that has given no sign of life for this long has stopped.
const SILENCE: SignedDuration = SignedDuration::from_secs(12);
/// Beyond this number, the two oldest gaps become one.
const MOST_GAPS: usize = 50;

/// Kinds are named as `plural.group`, and times go by the database's clock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// When every kind had been listed for the first time, or had failed to be.
    began: Option<Timestamp>,
    /// The recorder's last sign of life.
    alive: Option<Timestamp>,
    kinds: BTreeMap<String, RecordedKind>,
    /// The gaps that have ended, oldest first.
    gaps: Vec<EndedGap>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct RecordedKind {
    /// When its first list was complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    /// Since when it has not been watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    interrupted: Option<Timestamp>,
    /// When the cluster stopped serving it.
    #[serde(skip_serializing_if = "Option::is_none")]
    removed: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct EndedGap {
    from: Timestamp,
    until: Timestamp,
    lossy: bool,
    resources: Vec<String>,
}

impl Recording {
    /// How often a recorder must give a sign of life.
    pub const HEARTBEAT: std::time::Duration = std::time::Duration::from_secs(5);

    /// When the record begins, if it does yet.
    pub fn began(&self) -> Option<Timestamp> {
        self.began
    }

    /// Since when a kind has been recorded.
    pub fn recorded_since(&self, resource: &str) -> Option<Timestamp> {
        self.kinds.get(resource)?.since
    }

    /// Whether a kind's watch can go on from its position. If not, the kind must be listed.
    pub fn can_resume(&self, resource: &str) -> bool {
        self.kinds.get(resource).is_some_and(|kind| kind.since.is_some() && kind.removed.is_none())
    }

    /// The kinds that the cluster served when it was last asked.
    pub fn served_kinds(&self) -> impl Iterator<Item = &str> {
        self.kinds.iter().filter(|(_, kind)| kind.removed.is_none()).map(|(name, _)| name.as_str())
    }

    /// The gaps of which any part lies between `from` and `until`, those that have not ended included.
    pub fn gaps(&self, cluster: &str, now: Timestamp, from: Timestamp, until: Timestamp) -> Vec<Gap> {
        let stopped = self.alive.filter(|alive| now.duration_since(*alive) > SILENCE);
        let mut open = BTreeMap::<Timestamp, Vec<String>>::new();
        for (name, kind) in self.kinds.iter().filter(|(_, kind)| kind.removed.is_none()) {
            if let Some(since) = kind.interrupted.or(stopped) {
                open.entry(whole_second(since)).or_default().push(name.clone());
            }
        }

        let mut gaps = Vec::new();
        for EndedGap { from, until, lossy, resources } in self.gaps.iter().cloned() {
            gaps.push(Gap { cluster: cluster.into(), from, until: Some(until), lossy, resources });
        }
        for (from, resources) in open {
            gaps.push(Gap { cluster: cluster.into(), from, until: None, lossy: true, resources });
        }
        gaps.retain(|gap| gap.overlaps(from, until));
        gaps
    }

    /// Notes that a new recorder is at work. Nothing has been watched since the last one's last sign of life.
    pub(crate) fn take_over(&mut self, now: Timestamp) {
        for kind in self.kinds.values_mut() {
            kind.interrupted = kind.interrupted.or(self.alive);
        }
        self.alive = Some(now);
    }

    /// Notes a sign of life, and forgets what ended before `horizon`.
    pub(crate) fn beat(&mut self, now: Timestamp, horizon: Timestamp) {
        self.alive = Some(now);
        self.gaps.retain(|gap| gap.until >= horizon);
        self.kinds.retain(|_, kind| kind.removed.is_none_or(|removed| removed >= horizon));
    }

    /// Notes that every kind has had its first try.
    pub fn begin(&mut self, now: Timestamp) {
        self.began.get_or_insert(now);
    }

    /// Notes that a kind has not been watched since a time.
    pub fn interrupt(&mut self, resource: &str, since: Timestamp) {
        self.kinds.entry(resource.to_owned()).or_default().interrupted.get_or_insert(since);
    }

    /// Notes that a kind's watch goes on from where it stopped. If no change came late, the record has no gap.
    pub fn resume(&mut self, resource: &str, had_changes: bool, now: Timestamp) {
        let interrupted = self.kinds.get_mut(resource).and_then(|kind| kind.interrupted.take());
        if let Some(from) = interrupted
            && had_changes
        {
            self.add_gap(resource, from, now, false);
        }
    }

    /// Notes that a kind has been listed, which tells nothing of the changes since it was last watched.
    pub fn listed(&mut self, resource: &str, now: Timestamp) {
        let kind = self.kinds.entry(resource.to_owned()).or_default();
        let interrupted = kind.interrupted.take();
        let had_objects = kind.removed.take().is_none() && kind.since.is_some();
        kind.since.get_or_insert(now);
        if let Some(from) = interrupted
            && had_objects
        {
            self.add_gap(resource, from, now, true);
        }
    }

    /// Notes that the cluster no longer serves a kind.
    pub fn remove(&mut self, resource: &str, now: Timestamp) {
        if let Some(kind) = self.kinds.get_mut(resource) {
            kind.interrupted = None;
            kind.removed.get_or_insert(now);
        }
    }

    /// Notes that a kind is no longer to be recorded. Its past can then no longer be read.
    pub fn forget(&mut self, resource: &str) {
        self.kinds.remove(resource);
    }

    fn add_gap(&mut self, resource: &str, from: Timestamp, until: Timestamp, lossy: bool) {
        // One outage interrupts all kinds at about the same time.
        let is_same_outage =
            |gap: &&mut EndedGap| gap.lossy == lossy && gap.from.duration_since(from).abs().as_secs() < 2;
        let new = EndedGap { from, until, lossy, resources: vec![resource.to_owned()] };
        match self.gaps.iter_mut().find(is_same_outage) {
            Some(gap) => gap.absorb(new),
            None => self.gaps.push(new),
        }
        if self.gaps.len() > MOST_GAPS {
            let oldest = self.gaps.remove(0);
            self.gaps[0].absorb(oldest);
        }
    }
}

impl EndedGap {
    fn absorb(&mut self, other: Self) {
        self.from = self.from.min(other.from);
        self.until = self.until.max(other.until);
        self.lossy |= other.lossy;
        self.resources.extend(other.resources);
        self.resources.sort();
        self.resources.dedup();
    }
}

fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn gaps(recording: &Recording, now: i64) -> Vec<(i64, Option<i64>, bool, String)> {
        let brief = |gap: Gap| {
            (gap.from.as_second(), gap.until.map(Timestamp::as_second), gap.lossy, gap.resources.join(" "))
        };
        recording.gaps("c", at(now), at(0), at(now)).into_iter().map(brief).collect()
    }

    #[test]
    fn an_outage_is_a_gap_for_the_kinds_that_it_may_have_harmed() {
        let mut recording = Recording::default();
        recording.take_over(at(1));
        for kind in ["late", "lost", "quiet"] {
            recording.listed(kind, at(2));
        }
        recording.beat(at(10), at(0));
        assert_eq!(gaps(&recording, 15), []);
        assert_eq!(gaps(&recording, 60), [(10, None, true, "late lost quiet".into())]);

        recording.take_over(at(100));
        recording.resume("quiet", false, at(101));
        recording.resume("late", true, at(102));
        recording.listed("lost", at(103));
        assert_eq!(
            gaps(&recording, 104),
            [(10, Some(102), false, "late".into()), (10, Some(103), true, "lost".into())]
        );
        recording.beat(at(500), at(200));
        assert_eq!(gaps(&recording, 500), []);
    }

    #[test]
    fn many_gaps_are_merged_and_none_is_forgotten() {
        let mut recording = Recording::default();
        recording.listed("a", at(1));
        for round in 1..=200 {
            recording.interrupt("a", at(round * 10));
            recording.listed("a", at(round * 10 + 1));
        }
        assert_eq!(recording.gaps.len(), MOST_GAPS);
        assert!(
            (1..=200).all(|round| !recording.gaps("c", at(3000), at(round * 10), at(round * 10)).is_empty())
        );
    }
}
