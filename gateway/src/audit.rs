//! The audit log: who did what, where, and with what result, in JSON lines.
//!
//! Requests append to a buffer that one task writes out, so none waits for a disk. Bodies and query
//! strings are never recorded: either may hold a secret.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use bcs_model::json::ValueExt;
use bcs_model::options::DeleteOptions;
use bcs_model::request::{Target, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use bcs_model::{codec, protobuf};
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::access;
use crate::exchange::Exchange;
use crate::route::{Call, Scope};

const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
const MAX_BACKLOG_BYTES: usize = 32 << 20;
const ROTATE_AT_BYTES: u64 = 256 << 20;
const MAX_TEXT_BYTES: usize = 1024;
/// For each user, and for all strangers together: nobody's refusals may push the other records out of the file.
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
    /// Writes, refusals, and reads that need the admin role
    Changes,
    All,
}

pub(crate) struct Audit {
    level: Level,
    /// `None` for standard output.
    file: Option<PathBuf>,
    backlog: Mutex<Vec<u8>>,
    /// Held while writing, and keeps what a failed write left over.
    unwritten: Mutex<Vec<u8>>,
    failing: AtomicBool,
    /// A minute, and how many refusals it has seen for each caller.
    refusals: Mutex<(i64, HashMap<Option<Caller>, u32>)>,
    pub(crate) dropped: Counter,
}

#[derive(Serialize)]
struct Record<'a> {
    time: Timestamp,
    id: Uuid,
    source: IpAddr,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<&'a [String]>,
    method: &'a str,
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    #[serde(flatten)]
    action: Option<Action<'a>>,
    code: u16,
    micros: u128,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Action<'a> {
    verb: &'a str,
    api_group: &'a str,
    resource: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    subresource: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
}

/// An owned [`User::identity`].
#[derive(Debug, PartialEq, Eq, Hash)]
struct Caller {
    name: String,
    cluster: Option<String>,
}

impl Audit {
    pub(crate) fn start(options: &AuditOptions, data_dir: &Path) -> anyhow::Result<Arc<Self>> {
        let file = options.audit_log.clone().unwrap_or_else(|| data_dir.join("audit.log"));
        let audit = Arc::new(Self {
            level: options.audit_level,
            file: (file != Path::new("-")).then(|| file.clone()),
            backlog: Mutex::default(),
            unwritten: Mutex::default(),
            failing: AtomicBool::new(false),
            refusals: Mutex::default(),
            dropped: Counter::default(),
        });
        audit.write(&mut Vec::new()).with_context(|| format!("cannot open {}", file.display()))?;
        let writer = audit.clone();
        std::thread::Builder::new().name("audit".into()).spawn(move || {
            loop {
                std::thread::sleep(FLUSH_INTERVAL);
                writer.flush();
            }
        })?;
        Ok(audit)
    }

    /// Refuses a call that ought to be recorded and could not be.
    pub(crate) fn admit(&self, call: &Call) -> Result<(), Status> {
        if self.covers(Some(call), false) && self.backlog.lock().len() > MAX_BACKLOG_BYTES {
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
        let call = exchange.call.as_deref();
        let refused = matches!(exchange.code, 401 | 403);
        // A 429 also comes before anything is done, and to anyone who asks fast enough.
        let may_flood = refused || exchange.code == 429;
        if !self.covers(call, refused) || may_flood && self.is_flooded_by(exchange.user.as_deref()) {
            return;
        }
        let record = Record {
            time: Timestamp::now(),
            id: exchange.id,
            source: exchange.peer.ip(),
            user: exchange.user.as_deref().map(|user| &*user.name),
            groups: exchange.user.as_deref().map(|user| &*user.groups),
            method: clipped(exchange.method.as_str()),
            path: clipped(exchange.uri.path()),
            cluster: call.and_then(|call| match &call.scope {
                Scope::Cluster(id) => Some(clipped(id)),
                Scope::Gateway | Scope::Fleet(_) => None,
            }),
            action: call.and_then(|call| action(call, &exchange.body)),
            code: exchange.code,
            micros: exchange.started.elapsed().as_micros(),
        };
        let mut backlog = self.backlog.lock();
        // Twice the bound of `admit` leaves room for the calls that it has already let through.
        if backlog.len() > 2 * MAX_BACKLOG_BYTES || serde_json::to_writer(&mut *backlog, &record).is_err() {
            self.dropped.inc();
        } else {
            backlog.push(b'\n');
        }
    }

    /// Writes out all that has been recorded. It blocks.
    pub(crate) fn flush(&self) {
        let mut unwritten = self.unwritten.lock();
        if unwritten.is_empty() {
            *unwritten = std::mem::take(&mut *self.backlog.lock());
        }
        if unwritten.is_empty() {
            return;
        }
        let outcome = self.write(&mut unwritten);
        if let (false, Err(error)) = (self.failing.swap(outcome.is_err(), Ordering::Relaxed), outcome) {
            tracing::error!(%error, "cannot write the audit log; records are kept in memory meanwhile");
        }
    }

    /// Opens the file anew each time, so that whoever moves it away needs to send no signal.
    fn write(&self, lines: &mut Vec<u8>) -> io::Result<()> {
        let Some(path) = &self.file else { return drain_into(io::stdout().lock(), lines) };
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
        drain_into(&file, lines)?;
        if file.metadata()?.len() > ROTATE_AT_BYTES {
            fs::rename(path, path.with_added_extension("1"))?;
        }
        Ok(())
    }
}

/// Leaves in `lines` exactly what was not written.
fn drain_into(mut sink: impl Write, lines: &mut Vec<u8>) -> io::Result<()> {
    while !lines.is_empty() {
        match sink.write(lines)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => drop(lines.drain(..written)),
        }
    }
    sink.flush()
}

fn action<'a>(call: &'a Call, body: &'a [u8]) -> Option<Action<'a>> {
    let target = call.api.target.as_ref()?;
    let created = || (call.api.verb == Verb::Create).then(|| name_in(body)).flatten();
    Some(Action {
        verb: call.api.verb.as_str(),
        api_group: clipped(&target.group),
        resource: clipped(&target.plural),
        subresource: target.subresource.as_deref().map(clipped),
        namespace: target.namespace.as_deref().map(clipped),
        name: target.name.as_deref().map(|name| clipped(name).into()).or_else(created),
        dry_run: is_dry_run(call, target, body),
    })
}

/// Only what the server will certainly take for one, so that no caller can pass a real write off as a trial.
fn is_dry_run(call: &Call, target: &Target, body: &[u8]) -> bool {
    match call.api.verb {
        _ if !matches!(target.subresource.as_deref(), None | Some("status" | "scale")) => false,
        Verb::Delete | Verb::DeleteCollection if !body.is_empty() => {
            let options = codec::wrapping_json(body).ok().or_else(|| protobuf::decode(body).ok());
            options.is_some_and(|body| {
                DeleteOptions::parse(Some(&body), &call.api.query).is_ok_and(|options| options.dry_run)
            })
        }
        verb => !verb.is_read() && call.api.query.get("dryRun").is_some(),
    }
}

/// A create's URL does not say what it creates.
fn name_in(body: &[u8]) -> Option<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
    }
    #[derive(Deserialize)]
    struct Metadata<'a> {
        name: &'a str,
    }
    match serde_json::from_slice::<Object>(body) {
        Ok(object) => Some(clipped(object.metadata.name).into()),
        Err(_) => {
            Some(clipped(protobuf::decode(body).ok()?.at(&["metadata", "name"])?.as_str()?).to_owned().into())
        }
    }
}

fn clipped(text: &str) -> &str {
    text.get(..text.floor_char_boundary(MAX_TEXT_BYTES)).unwrap_or_default()
}
