//! The driver's settings, which include every period that its background work waits for.

use std::time::Duration;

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
        }
    }
}
