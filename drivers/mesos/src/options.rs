//! The driver's settings, which include every period that its background work waits for.

use std::net::Ipv4Addr;
use std::time::Duration;

use ipnet::Ipv4Net;

use crate::access::GrantsSlot;
use crate::webhook::AddressPolicy;

/// The settings that all Mesos-style clusters of a gateway share. Start from the default, and change what differs.
#[derive(Clone, Debug)]
pub struct Options {
    /// How long a cluster stays in memory after its last use, if memory is not short. It must not be zero.
    pub idle_after: Duration,
    /// The most memory that the objects of all loaded clusters may take.
    pub memory_for_objects: u64,
    /// How often a watch that allows bookmarks gets one.
    pub bookmark_interval: Duration,
    /// How long an Event outlives its last write. Expired Events are looked for 60 times in this period.
    pub event_lifetime: Duration,
    /// How long the janitor waits before it tries failed work again. Each further failure doubles that, four times.
    pub janitor_retry_after: Duration,
    /// How long the janitor waits for slow work before it starts other work beside it.
    pub janitor_patience: Duration,
    /// The addresses that webhooks may be at.
    pub webhook_addresses: AddressPolicy,
    /// The addresses that Services get. It must hold at least eight.
    pub service_range: Ipv4Net,
    /// Whether the janitor does the work of kube-controller-manager, such as collecting garbage. Only a test control
    /// plane goes without.
    pub runs_controllers: bool,
    /// Whether somebody ends the grace periods of Pods. In a test control plane nobody does, so the janitor gives none.
    pub has_kubelets: bool,
    /// The rights that users hold besides those of a cluster's RBAC.
    pub grants: GrantsSlot,
}

impl Options {
    /// The address of the Service `kubernetes`, which is the first of the range.
    pub(crate) fn api_address(&self) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.service_range.network().to_bits() + 1)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            idle_after: Duration::from_secs(300),
            memory_for_objects: u64::MAX,
            bookmark_interval: Duration::from_secs(60),
            event_lifetime: Duration::from_secs(3600),
            janitor_retry_after: Duration::from_secs(1),
            janitor_patience: Duration::from_millis(500),
            webhook_addresses: AddressPolicy::default(),
            service_range: Ipv4Net::new_assert(Ipv4Addr::new(10, 96, 0, 0), 16),
            runs_controllers: true,
            has_kubelets: true,
            grants: GrantsSlot::default(),
        }
    }
}
