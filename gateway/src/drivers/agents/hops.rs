//! Finds a way to a cluster whose tunnel this replica does not hold.
//!
//! Each cluster has a hop of its own, so that one cluster's streams and failures do not touch another's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bcs_model::gateway::Readiness;
use bcs_model::status::Status;
use bcs_store::ClusterId;
use bcs_tunnel::{DialError, Dialer, HOP_PATH, Link};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use rustls::ClientConfig;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::held::HeldTunnels;
use super::leases::{Holder, Leases};
use super::no_agent;

/// The name by which replicas call each other. Each presents a certificate for it from the gateway's own authority,
/// whatever certificate it shows to clients.
pub(crate) const REPLICA_NAME: &str = "replica.bcs-gateway.invalid";
/// How long a request waits for an agent that was connected a moment ago.
const WAIT_FOR_AGENT: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Hops {
    tls: ClientConfig,
    by_cluster: Mutex<HashMap<Uuid, Hop>>,
}

struct Hop {
    link: Option<Link>,
    /// Makes requests take turns at dialling, so that they all share one hop.
    dialling: Arc<tokio::sync::Mutex<()>>,
    last_use: Instant,
    /// Whether the last dial found no replica at the holder's address.
    is_holder_unreachable: bool,
}

impl Hops {
    pub(super) fn new(tls: ClientConfig) -> Self {
        Self { tls, by_cluster: Mutex::default() }
    }

    /// A hop to a replica that holds a tunnel, or a tunnel that arrives here meanwhile.
    pub(super) async fn find(
        &self,
        cluster: &ClusterId,
        held: &HeldTunnels,
        leases: &Leases,
    ) -> Result<Link, Status> {
        let usable = || held.pick(cluster.uid).or_else(|| self.with(cluster.uid, |hop| hop.usable_link()));
        if let Some(link) = usable() {
            return Ok(link);
        }
        let dialling = self.with(cluster.uid, |hop| hop.dialling.clone());
        let searching = async {
            if leases.holders(cluster.uid).is_empty() {
                leases.refresh().await;
            }
            let _turn = dialling.lock().await;
            self.search(cluster, leases, usable).await
        };
        if let Ok(Some(link)) = timeout(WAIT_FOR_AGENT, Box::pin(searching)).await {
            return Ok(link);
        }
        let is_held =
            leases.holders(cluster.uid).iter().any(|holder| holder.is_current && !holder.is_this_replica);
        if is_held && self.with(cluster.uid, |hop| hop.is_holder_unreachable) {
            let why =
                "the replica that its agent last connected to cannot be reached; the gateway's log says why";
            return Err(Readiness::Unreachable.refusal(&cluster.name, why));
        }
        Err(no_agent(cluster))
    }

    /// Dials all holders at once, so that a dead one delays nothing. It goes on while any lease is current.
    async fn search(
        &self,
        cluster: &ClusterId,
        leases: &Leases,
        usable: impl Fn() -> Option<Link>,
    ) -> Option<Link> {
        let mut dials = FuturesUnordered::new();
        let mut not_to_dial = HashSet::new();
        loop {
            if let Some(link) = usable() {
                return Some(link);
            }
            let holders = leases.holders(cluster.uid);
            let is_expected = holders.iter().any(|holder| holder.is_current);
            for holder in holders {
                if !holder.is_this_replica && not_to_dial.insert(holder.replica) {
                    dials.push(self.dial(cluster, holder));
                }
            }
            if dials.is_empty() && !is_expected {
                return None;
            }
            tokio::select! {
                Some(outcome) = dials.next() => {
                    if let Err(holder) = outcome && holder.is_current {
                        not_to_dial.remove(&holder.replica);
                    }
                }
                () = sleep(RETRY_PAUSE) => {}
            }
        }
    }

    /// Opens a hop and keeps it. If that fails, it pauses and gives the holder back.
    async fn dial(&self, cluster: &ClusterId, holder: Holder) -> Result<(), Holder> {
        let url = format!("https://{REPLICA_NAME}:{}{HOP_PATH}/{}", holder.address.port(), cluster.uid);
        let Ok(url) = url.parse() else { return Err(holder) };
        let dialer = Dialer {
            url,
            token: holder.secret.clone(),
            tls: self.tls.clone(),
            proxy: None,
            address: Some(holder.address),
        };
        let mut is_unreachable = false;
        match timeout(WAIT_FOR_AGENT / 2, dialer.dial()).await.unwrap_or_else(|_| Err(too_slow())) {
            Ok(connection) => {
                if let Some(link) = Link::open(connection).await {
                    self.with(cluster.uid, |hop| {
                        hop.link = Some(link);
                        hop.is_holder_unreachable = false;
                    });
                    return Ok(());
                }
            }
            // The replica is there, and has lost its tunnel.
            Err(DialError::Refused(status)) if status.code == 503 => {}
            Err(error) => {
                is_unreachable = true;
                if !self.with(cluster.uid, |hop| hop.is_holder_unreachable) {
                    let address = holder.address;
                    tracing::warn!(
                        cluster = cluster.name,
                        "no hop to the replica at {address}, which holds the agent's tunnel: {error}. If that replica is \
                         running, let replicas reach each other, or give it --replica-address"
                    );
                }
            }
        }
        self.with(cluster.uid, |hop| hop.is_holder_unreachable = is_unreachable);
        sleep(RETRY_PAUSE).await;
        Err(holder)
    }

    /// Stops using a hop whose replica has lost its tunnel. The requests on it go on.
    pub(super) fn forget(&self, cluster: Uuid, link: &Link) {
        self.with(cluster, |hop| hop.link.take_if(|kept| kept.is_same(link)));
    }

    pub(super) fn drop_idle(&self) {
        let is_busy = |hop: &Hop| hop.link.as_ref().is_some_and(|link| link.load() > 0);
        self.by_cluster.lock().retain(|_, hop| hop.last_use.elapsed() < IDLE_TIMEOUT || is_busy(hop));
    }

    fn with<T>(&self, cluster: Uuid, use_it: impl FnOnce(&mut Hop) -> T) -> T {
        let now = Instant::now();
        let mut all = self.by_cluster.lock();
        let new =
            || Hop { link: None, dialling: Arc::default(), last_use: now, is_holder_unreachable: false };
        let hop = all.entry(cluster).or_insert_with(new);
        hop.last_use = now;
        use_it(hop)
    }
}

impl Hop {
    fn usable_link(&self) -> Option<Link> {
        self.link.clone().filter(Link::is_usable)
    }
}

fn too_slow() -> DialError {
    DialError::Unreachable("it gave no answer in time".into())
}
