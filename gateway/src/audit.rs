//! The audit log: who did what, where, and with what result, in JSON lines.
//!
//! Anybody can cause refusals without end, and any viewer inquiries. A limit on their rate would only delay the
//! day on which they push the actions out. So neither counts towards the log's rotation. Each has a share of the
//! log, and beyond it goes to a file of its own, where it can displace only its like.

mod class;
mod record;
mod sink;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::oneshot;

use self::class::Class;
use self::record::Record;
use self::sink::{Rotation, Sink};
use crate::access;
use crate::exchange::Exchange;
use crate::route::Call;

const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
/// An action has happened by the time it is recorded, so a log that is stuck must not withhold its answer for good.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const ROTATE_AT_BYTES: u64 = 256 << 20;
/// How much of the log inquiries may take, and refusals too.
const SHARE_BYTES: u64 = 16 << 20;
const ROTATE_OVERFLOW_AT_BYTES: u64 = 64 << 20;
/// For each user, and for all strangers together, so that one caller does not use up the share in a moment.
const REFUSALS_A_MINUTE: u32 = 60;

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
    /// Writes, refusals, reads of history, and reads that need the admin role
    Changes,
    All,
}

pub(crate) struct Audit {
    level: Level,
    log: Sink,
    /// `None` if the log is a stream, which its reader rotates.
    overflow: Option<Overflow>,
    /// A minute, and how many refusals it has seen for each caller.
    refusals: Mutex<(i64, HashMap<Option<Caller>, u32>)>,
    /// Wakes the thread that writes. It drops each sender when it has written all that was recorded before.
    waiters: mpsc::Sender<oneshot::Sender<()>>,
    pub(crate) dropped: Counter,
}

struct Overflow {
    inquiries: Sink,
    refusals: Sink,
}

/// An owned [`User::identity`].
#[derive(Debug, PartialEq, Eq, Hash)]
struct Caller {
    name: String,
    cluster: Option<String>,
}

impl Audit {
    pub(crate) fn start(options: &AuditOptions, data_dir: &Path) -> anyhow::Result<Arc<Self>> {
        let path = options.audit_log.clone().unwrap_or_else(|| data_dir.join("audit.log"));
        let file = if path == Path::new("-") { None } else { Some(path.clone()) };
        let log = Sink::new(file, Rotation::AtActionBytes(ROTATE_AT_BYTES));
        let regular_file = log.open().with_context(|| format!("cannot open {}", path.display()))?;
        let overflow = regular_file.map(|file| {
            let beside = |ending| {
                Sink::new(
                    Some(file.with_added_extension(ending)),
                    Rotation::AtBytes(ROTATE_OVERFLOW_AT_BYTES),
                )
            };
            Overflow { inquiries: beside("inquiries"), refusals: beside("refusals") }
        });
        let (waiters, arrivals) = mpsc::channel();
        let audit = Arc::new(Self {
            level: options.audit_level,
            log,
            overflow,
            refusals: Mutex::default(),
            waiters,
            dropped: Counter::default(),
        });
        let writer = audit.clone();
        std::thread::Builder::new().name("audit".into()).spawn(move || {
            loop {
                let mut waiting = Vec::from_iter(arrivals.recv_timeout(FLUSH_INTERVAL));
                waiting.extend(arrivals.try_iter());
                writer.flush();
                drop(waiting);
            }
        })?;
        Ok(audit)
    }

    /// Refuses a call that ought to be recorded and could not be.
    pub(crate) fn admit(&self, call: &Call) -> Result<(), Status> {
        if self.covers(Some(call), false) && self.log.is_backed_up() {
            return Err(Status::new(Reason::ServiceUnavailable, "the audit log cannot be written"));
        }
        Ok(())
    }

    fn covers(&self, call: Option<&Call>, refused: bool) -> bool {
        match self.level {
            Level::None => false,
            Level::Changes => refused || call.is_some_and(access::is_privileged),
            Level::All => refused || call.is_some(),
        }
    }

    fn is_flooded_by(&self, user: Option<&User>) -> bool {
        let (now, (minute, counts)) = (Timestamp::now().as_second() / 60, &mut *self.refusals.lock());
        if std::mem::replace(minute, now) != now {
            counts.clear();
        }
        let caller = user
            .map(User::identity)
            .map(|(name, cluster)| Caller { name: name.into(), cluster: cluster.map(Into::into) });
        let count = counts.entry(caller).or_default();
        *count = count.saturating_add(1);
        *count > REFUSALS_A_MINUTE
    }

    pub(crate) fn record(&self, exchange: &Exchange) {
        if !self.covers(exchange.call.as_deref(), matches!(exchange.code, 401 | 403)) {
            return;
        }
        if let Some(code) = exchange.namespace_creation.as_ref().and_then(|creation| creation.code()) {
            let class = Class::of_code(code);
            self.push(exchange, class, &Record::of_namespace(exchange, code, class));
        }
        let class = Class::of(exchange);
        self.push(exchange, class, &Record::of(exchange, class));
    }

    fn push(&self, exchange: &Exchange, class: Class, record: &Record) {
        let is_flood = class == Class::Refusal && self.is_flooded_by(exchange.user.as_deref());
        let sink = match (class, &self.overflow) {
            (Class::Refusal, None) if is_flood => return,
            (Class::Refusal, Some(overflow)) if is_flood || self.log.bytes_of_refusals() > SHARE_BYTES => {
                &overflow.refusals
            }
            (Class::Inquiry, Some(overflow)) if self.log.bytes_of_inquiries() > SHARE_BYTES => {
                &overflow.inquiries
            }
            _ => &self.log,
        };
        if !sink.push(record) {
            self.dropped.inc();
        }
    }

    /// Whether the answer must wait for [`Self::written`], so that a crash loses no record of what was acknowledged.
    pub(crate) fn holds_back(&self, exchange: &Exchange) -> bool {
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
