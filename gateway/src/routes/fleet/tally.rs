//! How the members answered, and what that makes of the fleet's answer.

use std::collections::BTreeMap;

use bcs_model::status::{Reason, Status};

// Clients and proxies refuse an answer with too many headers, or too long ones.
const MOST_CAUSES: usize = 10;
const LONGEST_CAUSE: usize = 300;
const MOST_FURTHER_NAMES: usize = 200;

#[derive(Default)]
pub(super) struct Tally {
    /// Whether any member gave a successful answer.
    answered: bool,
    /// How a member said that it has no such kind or object.
    absent: Option<Status>,
    /// What a caller would have been told, had the request not been narrowed to their namespaces.
    narrowed: Option<Status>,
    /// By cluster id.
    failures: BTreeMap<String, Status>,
}

impl Tally {
    /// Notes how a member answered, and returns the answer if it is a success. A member that lacks the kind or the
    /// object has not failed, and causes no warning.
    pub(super) fn count<T>(&mut self, cluster: &str, result: Result<T, Status>) -> Option<T> {
        match result {
            Ok(answer) => {
                self.answered = true;
                return Some(answer);
            }
            // A member that has the kind names the missing object, which tells the caller more.
            Err(status)
                if status.reason == Reason::NotFound
                    && status.details.as_ref().is_some_and(|details| !details.name.is_empty()) =>
            {
                self.absent = Some(status)
            }
            Err(status) if status.code == 404 => _ = self.absent.get_or_insert_with(Status::no_such_path),
            Err(status) => self.fail(cluster, status),
        }
        None
    }

    pub(super) fn fail(&mut self, cluster: &str, status: Status) {
        self.failures.insert(cluster.to_owned(), status);
    }

    pub(super) fn narrow(&mut self, refusal: Status) {
        self.narrowed = Some(refusal);
    }

    /// The ids of the members that an answer lacks.
    pub(super) fn missing(&self) -> Vec<String> {
        self.failures.keys().cloned().collect()
    }

    /// Whether a member that failed might answer later.
    pub(super) fn has_outages(&self) -> bool {
        self.failures.values().any(is_outage)
    }

    /// Whether this member has failed, and might answer later.
    pub(super) fn is_down(&self, cluster: &str) -> bool {
        self.failures.get(cluster).is_some_and(is_outage)
    }

    /// The warnings of an answer, or the refusal to give in its place when no member had one.
    pub(super) fn warnings_or_refusal(self) -> Result<Vec<String>, Status> {
        let warnings = self.warnings();
        if self.answered {
            return Ok(warnings);
        }
        if self.has_outages() {
            let message = "no cluster of the fleet could answer: ".to_owned() + &warnings.join("; ");
            let outage = Status { warnings, ..Status::new(Reason::ServiceUnavailable, message) };
            // Asking the fleet again asks every member again, so the longest of their pauses counts.
            let pauses =
                self.failures.values().filter_map(|status| status.details.as_ref()?.retry_after_seconds);
            return Err(match pauses.max() {
                Some(seconds) => outage.retry_after(seconds),
                None => outage,
            });
        }
        let refusal = self.failures.into_values().next().or(self.narrowed).or(self.absent);
        Err(refusal.unwrap_or_else(|| Status::new(Reason::NotFound, "the fleet has no clusters")))
    }

    /// The first few failures get a warning each, with its cause. One more warning names the rest.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (cluster, status) in self.failures.iter().take(MOST_CAUSES) {
            let cause: String = status.message.chars().take(LONGEST_CAUSE).collect();
            warnings.push(format!("cluster {cluster:?} is missing from this answer: {cause}"));
        }
        let further = self.failures.len().saturating_sub(MOST_CAUSES);
        if further > 0 {
            let names = self.failures.keys().skip(MOST_CAUSES).take(MOST_FURTHER_NAMES);
            let names = Vec::from_iter(names.map(String::as_str)).join(", ");
            let ellipsis = if further > MOST_FURTHER_NAMES { ", ..." } else { "" };
            warnings.push(format!("{further} more clusters are missing: {names}{ellipsis}"));
        }
        warnings
    }
}

fn is_outage(failure: &Status) -> bool {
    failure.code >= 500 || failure.code == 429
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hundred_failures_are_all_named_in_a_few_headers() {
        let mut tally = Tally::default();
        let ids = Vec::from_iter((0..100).map(|number| format!("bcs-k8s-{number:05}")));
        for id in &ids {
            tally.fail(id, Status::new(Reason::ServiceUnavailable, "down ".repeat(1000)));
        }
        let warnings = tally.warnings();
        let text = warnings.concat();
        assert!(ids.iter().all(|id| text.contains(id)));
        assert!(warnings.len() == MOST_CAUSES + 1 && text.len() < 6000, "{}", text.len());
    }
}
