//! The audit log: who did what, where, and with what result, in JSON lines.
//!
//! Records fall into three classes: actions, inquiries and refusals. Anybody can cause any number of refusals, and
//! any viewer any number of inquiries. If those made the log rotate, they could push the record of an action out of
//! it. So only actions count towards the rotation. Each of the other classes may take a share of the log, and beyond
//! that goes to a file of its own, which rotates by itself.

mod class;
mod record;
mod sink;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
use bcs_model::gateway::ChangesetId;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::oneshot;
use uuid::Uuid;

use self::class::Class;
use self::record::Record;
use self::sink::{Rotation, Sink};
use crate::access;
use crate::pipeline::exchange::Exchange;
use crate::protocol::Call;
use crate::routes::changesets::Auditor;

const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
/// An action has happened by the time it is recorded, so a log that is stuck must not withhold its answer for good.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// How much of each class the log holds.
#[derive(Clone, Copy)]
struct Capacity {
    /// The log rotates when it holds more bytes of actions than this.
    action_bytes: u64,
    /// How much of the log inquiries may take. Refusals may take as much again.
    share_bytes: u64,
    /// A file for what is beyond a share rotates when it is larger than this.
    overflow_bytes: u64,
    /// For each user, and for all strangers together, so that one caller does not use up the share in a moment.
    refusals_a_minute: u32,
}

const CAPACITY: Capacity = Capacity {
    action_bytes: 256 << 20,
    share_bytes: 16 << 20,
    overflow_bytes: 64 << 20,
    refusals_a_minute: 60,
};

#[derive(clap::Args)]
pub(crate) struct AuditOptions {
    /// Where audit records go; `-` is standard output [default: audit.log in the data directory]
    #[arg(long, env = "BCS_AUDIT_LOG", value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// Which requests are recorded
    #[arg(long, env = "BCS_AUDIT_LEVEL", default_value = "changes", value_name = "LEVEL")]
    audit_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    None,
    /// Writes, refusals, impersonations, reads of history, and reads that a viewer may not make
    Changes,
    All,
}

pub(crate) struct Audit {
    level: Level,
    capacity: Capacity,
    log: Sink,
    /// `None` if the log is a stream, which its reader rotates.
    overflow: Option<Overflow>,
    refusals: Mutex<RefusalCounts>,
    /// Wakes the thread that writes. It drops each sender when it has written all that was recorded before.
    waiters: mpsc::Sender<oneshot::Sender<()>>,
    pub(crate) dropped: Counter,
}

struct Overflow {
    inquiries: Sink,
    refusals: Sink,
}

#[derive(Default)]
struct RefusalCounts {
    /// The minute that is being counted, in minutes since the Unix epoch.
    minute: i64,
    /// `None` stands for all callers without a valid token.
    by_caller: HashMap<Option<Caller>, u32>,
}

/// An owned [`User::identity`].
#[derive(Debug, PartialEq, Eq, Hash)]
struct Caller {
    name: String,
    cluster: Option<String>,
}

impl Audit {
    pub(crate) fn start(options: &AuditOptions, data_dir: &Path) -> anyhow::Result<Arc<Self>> {
        Self::start_with(options, data_dir, CAPACITY)
    }

    fn start_with(options: &AuditOptions, data_dir: &Path, capacity: Capacity) -> anyhow::Result<Arc<Self>> {
        let path = options.audit_log.clone().unwrap_or_else(|| data_dir.join("audit.log"));
        let file = if path == Path::new("-") { None } else { Some(path.clone()) };
        let log = Sink::new(file, Rotation::AtActionBytes(capacity.action_bytes));
        let regular_file = log.open().with_context(|| format!("cannot open {}", path.display()))?;
        let overflow = regular_file.map(|file| {
            let beside = |ending| {
                Sink::new(Some(file.with_added_extension(ending)), Rotation::AtBytes(capacity.overflow_bytes))
            };
            Overflow { inquiries: beside("inquiries"), refusals: beside("refusals") }
        });
        let (waiters, arrivals) = mpsc::channel();
        let audit = Arc::new(Self {
            level: options.audit_level,
            capacity,
            log,
            overflow,
            refusals: Mutex::default(),
            waiters,
            dropped: Counter::default(),
        });
        let writer = audit.clone();
        std::thread::Builder::new().name("audit".into()).spawn(move || writer.keep_flushing(&arrivals))?;
        Ok(audit)
    }

    /// Flushes at intervals, and at once when a request is waiting. Requests that wait together share one write.
    fn keep_flushing(&self, arrivals: &mpsc::Receiver<oneshot::Sender<()>>) {
        loop {
            let first = arrivals.recv_timeout(FLUSH_INTERVAL);
            let others = Vec::from_iter(arrivals.try_iter());
            self.flush();
            // Dropping a sender wakes the request that holds its receiver.
            drop((first, others));
        }
    }

    /// Refuses a call that ought to be recorded and could not be.
    pub(crate) fn admit(&self, call: &Call) -> Result<(), Status> {
        if self.covers(Some(call), false) && self.log.is_backed_up() {
            return Err(Status::new(Reason::ServiceUnavailable, "the audit log cannot be written"));
        }
        Ok(())
    }

    /// A refusal or an impersonation `is_notable`, whatever the call is.
    fn covers(&self, call: Option<&Call>, is_notable: bool) -> bool {
        match self.level {
            Level::None => false,
            Level::Changes => is_notable || call.is_some_and(access::is_privileged),
            Level::All => is_notable || call.is_some(),
        }
    }

    /// Counts one more refusal of this caller, and says whether they have had too many this minute.
    fn count_refusal(&self, user: Option<&User>) -> bool {
        let minute = Timestamp::now().as_second() / 60;
        let mut counts = self.refusals.lock();
        if counts.minute != minute {
            *counts = RefusalCounts { minute, by_caller: HashMap::new() };
        }
        let caller = user
            .map(User::identity)
            .map(|(name, cluster)| Caller { name: name.into(), cluster: cluster.map(Into::into) });
        let count = counts.by_caller.entry(caller).or_default();
        *count = count.saturating_add(1);
        *count > self.capacity.refusals_a_minute
    }

    pub(super) fn record(&self, exchange: &Exchange) {
        let is_impersonated = exchange.user.as_ref().is_some_and(|user| user.impersonated_by.is_some());
        if !self.covers(exchange.call.as_deref(), is_impersonated || matches!(exchange.code, 401 | 403)) {
            return;
        }
        if let Some(code) = exchange.effects.namespace_creation {
            let class = Class::of_code(code);
            self.push(exchange, class, &Record::of_namespace(exchange, code, class));
        }
        let class = Class::of(exchange);
        self.push(exchange, class, &Record::of(exchange, class));
    }

    /// What records the writes of one request's changeset, each as if it had been sent alone. It outlasts the request.
    pub(super) fn for_writes_of(
        self: Arc<Self>,
        id: Uuid,
        peer: SocketAddr,
        user: Arc<User>,
        changeset: ChangesetId,
    ) -> Auditor {
        Arc::new(move |write| {
            if !self.covers(Some(&write.call), false) {
                return;
            }
            let exchange = Exchange::of_write(id, peer, user.clone(), changeset, write);
            let class = match Class::of_code(write.code) {
                Class::Action
                    if write.is_dry_run
                        && write.call.api.target.as_ref().is_none_or(|target| target.plural != "secrets") =>
                {
                    Class::Inquiry
                }
                class => class,
            };
            self.push(&exchange, class, &Record::of_write(&exchange, write, class));
        })
    }

    fn push(&self, exchange: &Exchange, class: Class, record: &Record) {
        let Some(sink) = self.sink_for(class, exchange.user.as_deref()) else { return };
        if !sink.push(record) {
            self.dropped.inc();
        }
    }

    /// The file that a record goes to. A flood of refusals is dropped if there is no file for it.
    fn sink_for(&self, class: Class, user: Option<&User>) -> Option<&Sink> {
        let is_flood = class == Class::Refusal && self.count_refusal(user);
        let Some(overflow) = &self.overflow else {
            return if is_flood { None } else { Some(&self.log) };
        };
        let share = self.capacity.share_bytes;
        Some(match class {
            Class::Refusal if is_flood || self.log.bytes_of_refusals() > share => &overflow.refusals,
            Class::Inquiry if self.log.bytes_of_inquiries() > share => &overflow.inquiries,
            _ => &self.log,
        })
    }

    /// Whether the answer must wait for [`Self::written`], so that a crash loses no record of what was acknowledged.
    pub(super) fn must_precede_answer(&self, exchange: &Exchange) -> bool {
        self.covers(exchange.call.as_deref(), false) && Class::of(exchange) == Class::Action
    }

    /// Waits until all that has been recorded is with the operating system.
    pub(crate) async fn written(&self) {
        let (sender, receiver) = oneshot::channel();
        if self.waiters.send(sender).is_ok() {
            let _ = tokio::time::timeout(LONGEST_WAIT, receiver).await;
        }
    }

    /// Writes out all that has been recorded. It blocks.
    pub(crate) fn flush(&self) {
        self.log.flush();
        if let Some(overflow) = &self.overflow {
            overflow.inquiries.flush();
            overflow.refusals.flush();
        }
    }
}
