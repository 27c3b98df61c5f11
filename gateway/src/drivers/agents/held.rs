//! The tunnels that end at this replica.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bcs_tunnel::Link;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

/// How long a cluster stays in this replica's lease after its last tunnel. Requests wait for the agent meanwhile.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct HeldTunnels {
    by_cluster: Mutex<HashMap<Uuid, Tunnels>>,
    arrivals: Notify,
    /// Cancelled when this replica begins to shut down.
    closing: CancellationToken,
}

/// One cluster's tunnels.
struct Tunnels {
    links: Vec<Link>,
    /// Where other replicas reach this one.
    address: SocketAddr,
    last_departure: Instant,
    /// Cancelled when the last of them has ended, or this replica is shutting down.
    none_left: CancellationToken,
}

impl HeldTunnels {
    pub(super) fn add(&self, cluster: Uuid, link: &Link, address: SocketAddr) {
        let mut all = self.by_cluster.lock();
        match all.get_mut(&cluster) {
            Some(tunnels) if !tunnels.links.is_empty() => tunnels.links.push(link.clone()),
            _ => {
                let none_left = self.closing.child_token();
                all.insert(
                    cluster,
                    Tunnels { links: vec![link.clone()], address, last_departure: Instant::now(), none_left },
                );
            }
        }
        self.arrivals.notify_one();
    }

    pub(super) fn remove(&self, cluster: Uuid, link: &Link) {
        let mut all = self.by_cluster.lock();
        let Some(tunnels) = all.get_mut(&cluster) else { return };
        tunnels.links.retain(|other| !other.is_same(link));
        tunnels.last_departure = Instant::now();
        if tunnels.links.is_empty() {
            tunnels.none_left.cancel();
        }
    }

    /// The least busy tunnel, and of those the newest. Requests pile up on one that has gone silent, so that one is
    /// avoided even before a ping finds it out.
    pub(super) fn pick(&self, cluster: Uuid) -> Option<Link> {
        let all = self.by_cluster.lock();
        let usable = all.get(&cluster)?.links.iter().rev().filter(|link| link.is_usable());
        usable.min_by_key(|link| link.load()).cloned()
    }

    pub(super) fn count(&self, cluster: Uuid) -> usize {
        self.by_cluster.lock().get(&cluster).map_or(0, |tunnels| tunnels.links.len())
    }

    /// A token that is cancelled when no more hops are to be served for a cluster. `None` if that is so already.
    pub(super) fn stop_signal_for_hops(&self, cluster: Uuid) -> Option<CancellationToken> {
        self.pick(cluster)?;
        let none_left = self.by_cluster.lock().get(&cluster)?.none_left.clone();
        if none_left.is_cancelled() { None } else { Some(none_left) }
    }

    /// The clusters that belong in this replica's lease, each with the address to give for it.
    pub(super) fn addresses(&self) -> HashMap<Uuid, SocketAddr> {
        let mut all = self.by_cluster.lock();
        all.retain(|_, tunnels| !tunnels.links.is_empty() || tunnels.last_departure.elapsed() < LINGER);
        all.iter().map(|(cluster, tunnels)| (*cluster, tunnels.address)).collect()
    }

    pub(super) async fn until_one_arrives(&self) {
        self.arrivals.notified().await;
    }

    /// Ends all hops, and returns the tunnels. They go on serving this replica's own requests.
    pub(super) fn close(&self) -> Vec<Link> {
        self.closing.cancel();
        self.by_cluster.lock().values().flat_map(|tunnels| tunnels.links.clone()).collect()
    }
}
