//! The user who makes a load, and that user's clients.

use std::time::{Duration, Instant};

use bcs_tests::Api;

use super::Load;
use crate::caller::{Caller, Refusals};
use crate::load::{self, median, sorted};

/// A viewer or an editor, with clusters that no other load uses.
pub(super) struct Tenant {
    pub load: Load,
    /// The name of the user, and of their cluster or fleet.
    pub name: String,
    /// The user, at that cluster or fleet.
    pub user: Api,
    pub clusters: Vec<String>,
}

/// One run of a tenant's load.
pub(super) struct Turn<'a> {
    pub user: &'a Api,
    /// The gateway's administrator, at the tenant's cluster.
    pub admin: Api,
    pub refusals: &'a Refusals,
    /// How long the load lasts, unless it has a natural end.
    pub duration: Duration,
}

impl Turn<'_> {
    /// A client that waits out refusals until its work is done.
    pub(super) fn caller(&self) -> Caller<'_> {
        Caller::new(self.user, self.refusals)
    }

    /// Has each of `clients` repeat a request for the turn's duration, and says how many were answered and how fast.
    /// A request that is in flight at the end is finished, so that its answer is checked too.
    pub(super) async fn repeat(
        &self,
        clients: usize,
        request: impl AsyncFn(&Caller) -> Option<()>,
    ) -> String {
        let work = async |_| {
            let caller = self.caller().lasting(self.duration);
            let mut times = Vec::new();
            while caller.has_time() {
                let start = Instant::now();
                if request(&caller).await.is_some() {
                    times.push(start.elapsed().as_secs_f64() * 1e3);
                }
            }
            times
        };
        let times = sorted(load::all((0..clients).map(work)).await.concat());
        let Some(worst) = times.last() else { return "none answered".into() };
        format!("{} answered (median {:.0} ms, worst {worst:.0} ms)", times.len(), median(&times))
    }
}

/// Says how long some work took, or that it was given up.
pub(super) async fn timed(work: impl Future<Output = Option<()>>) -> String {
    let start = Instant::now();
    let verb = if work.await.is_some() { "took" } else { "was given up after" };
    format!("{verb} {:.2} s", start.elapsed().as_secs_f64())
}
