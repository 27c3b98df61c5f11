//! What one request and one user may take. What a request costs is limited where it is spent: see `bcs_limits`.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use bcs_limits::{Account, Capacity, Party};
use bcs_mesos::too_busy;
use bcs_model::request::Verb;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::{HeaderMap, Version, header};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::timeout;

use crate::protocol::{Call, Scope};
use crate::support::flags::{duration, memory_size};

/// A body up to this size does not count against its user's share of memory. The number of requests bounds those.
const SMALL_BODY_BYTES: usize = 16 << 10;
/// How much of a body is sent or received in one turn on an async worker.
pub(super) const BYTES_PER_TURN: usize = 256 << 10;
const DISCARD_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, clap::Args)]
pub(crate) struct LimitOptions {
    /// Requests that one user may have in flight on this replica. One cluster may take half of them
    #[arg(long, env = "BCS_MAX_REQUESTS_PER_USER", default_value_t = 1000, value_name = "COUNT")]
    max_requests_per_user: usize,
    /// Watches, followed logs and upgraded connections that one user may hold open on this replica
    #[arg(long, env = "BCS_MAX_WATCHES_PER_USER", default_value_t = 5000, value_name = "COUNT")]
    max_watches_per_user: usize,
    /// How long a client may take over a handshake, headers or a body, or go without reading
    #[arg(long, env = "BCS_CLIENT_TIMEOUT", default_value = "30s", value_parser = duration)]
    #[arg(value_name = "TIME")]
    client_timeout: Duration,
    /// The memory to use besides the objects of the clusters in use, such as 1GiB [default: half of the cgroup's
    /// limit, or else of the machine's memory]
    #[arg(long, env = "BCS_MEMORY_BUDGET", value_parser = memory_size, value_name = "SIZE")]
    pub(crate) memory_budget: Option<u64>,
    /// How long a request waits for its user's share of memory, processor time or database connections
    #[arg(long, env = "BCS_QUEUE_TIMEOUT", default_value = "3s", value_parser = duration)]
    #[arg(value_name = "TIME")]
    queue_timeout: Duration,
}

/// Something of which a user has only so much.
#[derive(Clone, Copy, Hash)]
enum Allowance<'a> {
    Streams,
    /// Also counts those that a fleet opens there, which may be one for each namespace.
    StreamsTo(&'a str),
    Requests,
    /// Keeps the requests that hang on a sick cluster from using up a user's whole allowance.
    RequestsTo(&'a str),
}

/// How much is in use, by a keyed hash of the user and the allowance, which spares each request a copy
/// of their names.
type Usage = Arc<Mutex<HashMap<u64, usize>>>;

pub(crate) struct Limits {
    pub(crate) capacity: Arc<Capacity>,
    options: LimitOptions,
    hasher: RandomState,
    usage: Usage,
    pub(crate) open_requests: Gauge,
    pub(crate) open_streams: Gauge,
}

/// A place within the limits, given back when dropped.
pub(crate) struct Permit {
    /// Whose share the request uses.
    pub(super) account: Account,
    usage: Usage,
    keys: [Option<u64>; 2],
    open: Gauge,
}

/// A request's body, with the memory that it counts against.
#[derive(Default)]
pub(crate) struct Received {
    pub(crate) bytes: Bytes,
    _room: Option<bcs_limits::Permit>,
}

impl Limits {
    pub(crate) fn new(options: LimitOptions, capacity: Arc<Capacity>) -> Self {
        Self {
            capacity,
            options,
            hasher: RandomState::new(),
            usage: Usage::default(),
            open_requests: Gauge::default(),
            open_streams: Gauge::default(),
        }
    }

    pub(crate) fn client_timeout(&self) -> Duration {
        self.options.client_timeout
    }

    /// The account of a request whose caller is not known yet.
    pub(crate) fn anonymous_account(&self) -> Account {
        Account { capacity: self.capacity.clone(), party: Party::GATEWAY, patience: None }
    }

    /// Whose share a call uses. A deletion waits for its turn however long that takes, because it is how a tenant
    /// who has used too much makes amends.
    pub(crate) fn account_of(&self, user: &User, call: &Call) -> Account {
        let place = match &call.scope {
            Scope::Cluster(name) | Scope::Fleet(name) => name,
            Scope::Gateway => "",
        };
        let deletes = matches!(call.api.verb, Verb::Delete | Verb::DeleteCollection);
        let patience = if deletes { None } else { Some(self.options.queue_timeout) };
        Account { capacity: self.capacity.clone(), party: Party::new(user.identity(), place), patience }
    }

    /// Counts a call towards its user's limits, or refuses it if one of them has been reached.
    pub(crate) fn admit(&self, user: &User, call: &Call, account: Account) -> Result<Permit, Status> {
        let cluster = match &call.scope {
            Scope::Cluster(id) => Some(id.as_str()),
            _ => None,
        };
        if call.is_stream() {
            self.take(
                user,
                [Some(Allowance::Streams), cluster.map(Allowance::StreamsTo)],
                &self.open_streams,
                account,
            )
        } else {
            self.take(
                user,
                [Some(Allowance::Requests), cluster.map(Allowance::RequestsTo)],
                &self.open_requests,
                account,
            )
        }
    }

    /// Like [`Self::admit`], for a watch that a fleet opens on a member. The metrics count only the fleet's own.
    pub(crate) fn admit_for_fleet(
        &self,
        user: &User,
        member: &str,
        account: Account,
    ) -> Result<Permit, Status> {
        self.take(user, [Some(Allowance::StreamsTo(member)), None], &Gauge::default(), account)
    }

    fn take(
        &self,
        user: &User,
        allowances: [Option<Allowance>; 2],
        open: &Gauge,
        account: Account,
    ) -> Result<Permit, Status> {
        let who = user.identity();
        let keys = allowances.map(|allowance| Some(self.hasher.hash_one((who, allowance?))));

        // Check every allowance before taking from any, so that a refusal leaves nothing to give back.
        let mut usage = self.usage.lock();
        for (allowance, key) in allowances.into_iter().flatten().zip(keys.iter().flatten()) {
            let (most, what) = self.limit_of(allowance);
            if usage.get(key).copied().unwrap_or(0) >= most {
                let message = format!("user {:?} already has {most} {what}, which is the limit", who.0);
                return Err(Status::new(Reason::TooManyRequests, message).retry_after(1));
            }
        }
        for key in keys.into_iter().flatten() {
            *usage.entry(key).or_default() += 1;
        }
        open.inc();
        Ok(Permit { account, usage: self.usage.clone(), keys, open: open.clone() })
    }

    /// The limit, and what it counts in the words of a refusal.
    fn limit_of(&self, allowance: Allowance) -> (usize, &'static str) {
        let requests = self.options.max_requests_per_user;
        match allowance {
            Allowance::Streams => (self.options.max_watches_per_user, "watches and streams open"),
            Allowance::StreamsTo(_) => {
                (self.options.max_watches_per_user, "watches and streams open on this cluster")
            }
            Allowance::Requests => (requests, "requests in flight"),
            Allowance::RequestsTo(_) => (requests.div_ceil(2), "requests in flight to this cluster"),
        }
    }

    /// Reads a whole body before any driver is involved, so that a slow sender holds nothing of a cluster's.
    pub(crate) async fn receive(
        &self,
        account: &Account,
        version: Version,
        headers: &HeaderMap,
        body: &mut Body,
        limit: usize,
    ) -> Result<Received, Status> {
        if body.is_end_stream() {
            return Ok(Received::default());
        }
        let announces_too_much = body.size_hint().lower() > limit as u64;
        if announces_too_much && headers.contains_key(header::EXPECT) {
            return Err(too_large(limit));
        }
        let mut outcome = Err(too_large(limit));
        if !announces_too_much {
            outcome = timeout(self.client_timeout(), self.read(account, body, limit))
                .await
                .map_err(|_| self.too_slow())?;
        }
        // A client that is still sending when the connection closes never sees the answer. HTTP/2 ends only the stream,
        // which spares the gateway the bodies that it is too busy for.
        let is_spared =
            |refusal: &Status| refusal.reason == Reason::TooManyRequests && version == Version::HTTP_2;
        if outcome.as_ref().is_err_and(|refusal| !is_spared(refusal)) {
            let _ = timeout(DISCARD_TIME, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        }
        outcome
    }

    async fn read(&self, account: &Account, body: &mut Body, limit: usize) -> Result<Received, Status> {
        let most = body.size_hint().upper().map_or(limit, |announced| announced as usize);
        let mut bytes = Vec::new();
        let mut room = None;
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|error| Status::bad_request(format!("the request body broke off: {error}")))?;
            let Some(data) = frame.data_ref() else { continue };
            let length = bytes.len() + data.len();
            if length > limit {
                return Err(too_large(limit));
            }
            // This does not wait for room. On HTTP/2, a body that is not being read would use up the connection's
            // window, and so hold up the very bodies that it waits for.
            if length > SMALL_BODY_BYTES && room.is_none() {
                room = Some(self.capacity.transit.try_acquire(account.party, most as u64).map_err(too_busy)?);
                bytes.reserve_exact(most.saturating_sub(bytes.len()));
            }
            if length / BYTES_PER_TURN > bytes.len() / BYTES_PER_TURN {
                account.worker_turn().await;
            }
            bytes.extend_from_slice(data);
        }
        Ok(Received { bytes: bytes.into(), _room: room })
    }

    fn too_slow(&self) -> Status {
        let message = format!("the request body did not arrive within {:?}", self.client_timeout());
        Status { code: 408, ..Status::new(Reason::Timeout, message) }
    }
}

fn too_large(limit: usize) -> Status {
    Status::new(Reason::RequestEntityTooLarge, format!("Request entity too large: limit is {limit}"))
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.open.dec();
        let mut usage = self.usage.lock();
        for key in self.keys.into_iter().flatten() {
            if let Entry::Occupied(mut count) = usage.entry(key) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
    }
}
