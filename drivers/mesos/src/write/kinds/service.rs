//! Services, each of which gets a cluster IP and node ports that no other Service in its cluster has.
//!
//! Whatever a Service holds has a key of its own in the store, written and deleted in the Service's
//! transaction. Two replicas that want the same thing therefore conflict, and nothing ever needs repair.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use bcs_model::builtin::service;
use bcs_model::field::FieldError;
use bcs_model::json::ValueExt;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_store::{Class, Keep, Transaction};
use bytes::Bytes;
use serde_json::Value;

use super::{Attempt, Existing, Hooks};
use crate::options::Options;

const CLASS: Class = Class { encrypted: false, keep: Keep::Nothing };

pub(super) struct Services;

impl Hooks for Services {
    /// Confirms that what the Service newly names is free, and fills in what it lacks.
    fn allocate(&self, attempt: &mut Attempt, object: &mut Value, old: Option<&Value>) -> Result<(), Status> {
        let options = &*attempt.request.cluster.options;
        let transaction = &mut *attempt.transaction;
        check_free(transaction, options, object, &old.map(Allocations::of).unwrap_or_default())?;
        let mut allocator = Allocator { held: Allocations::of(object), transaction, options };
        match object.get_mut("spec") {
            Some(spec) => allocator.fill(spec),
            None => Ok(()),
        }
    }

    fn after_put(&self, attempt: &mut Attempt, key: &str, object: &Value, old: Option<&Value>) {
        Allocations::of(object).record(
            &old.map(Allocations::of).unwrap_or_default(),
            key,
            attempt.transaction,
        );
    }

    fn after_removal(&self, attempt: &mut Attempt, Existing { entry, object }: &Existing) {
        Allocations::default().record(&Allocations::of(object), &entry.key, attempt.transaction);
    }
}

/// Reserves what a Service holds that is stored without being admitted.
pub(crate) fn record_allocations(transaction: &mut Transaction, key: &str, service: &Value) {
    Allocations::of(service).record(&Allocations::default(), key, transaction);
}

/// A range that Services draw from. An address is handled as its 32 bits, so both pools hold numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Pool {
    Addresses,
    NodePorts,
}

impl Pool {
    /// The range of addresses without its ends and that of the Service `kubernetes`, and Kubernetes' usual ports.
    fn all(self, options: &Options) -> RangeInclusive<u32> {
        match self {
            Self::Addresses => {
                options.api_address().to_bits() + 1..=options.service_range.broadcast().to_bits() - 1
            }
            Self::NodePorts => 30000..=32767,
        }
    }

    /// The numbers below this one are given out last, so that those who ask for one by number find it free.
    fn first_dynamic(self, options: &Options) -> u32 {
        match self {
            Self::Addresses => {
                let sixteenth = options.service_range.hostmask().to_bits() / 16 + 1;
                options.api_address().to_bits() + sixteenth.min(256)
            }
            Self::NodePorts => 30086,
        }
    }

    fn show(self, number: u32) -> String {
        match self {
            Self::Addresses => Ipv4Addr::from_bits(number).to_string(),
            Self::NodePorts => number.to_string(),
        }
    }

    fn out_of_range(self) -> &'static str {
        match self {
            Self::Addresses => "the provided network does not match the current range",
            Self::NodePorts => {
                "provided port is not in the valid range. The range of valid ports is 30000-32767"
            }
        }
    }

    fn already_allocated(self) -> &'static str {
        match self {
            Self::Addresses => "provided IP is already allocated",
            Self::NodePorts => "provided port is already allocated",
        }
    }

    /// This is part of the storage format. With no leading slash, it is no object's key.
    fn prefix(self) -> &'static str {
        if self == Self::Addresses { "held/addresses/" } else { "held/nodeports/" }
    }

    fn key(self, number: u32) -> String {
        [self.prefix(), &self.show(number)].concat()
    }

    /// The number that a field's value stands for, or `None` if it cannot be one of this pool.
    fn number(self, value: &Value) -> Option<u32> {
        match self {
            Self::Addresses => value.as_str()?.parse().ok().map(Ipv4Addr::to_bits),
            Self::NodePorts => value.as_u64()?.try_into().ok(),
        }
    }
}

/// The addresses and ports that one Service holds.
#[derive(Default)]
struct Allocations(BTreeSet<(Pool, u32)>);

impl Allocations {
    fn of(service: &Value) -> Self {
        let claims = claims(&service["spec"]).into_iter();
        Self(claims.filter_map(|Claim { pool, value, .. }| Some((pool, pool.number(value)?))).collect())
    }

    /// Writes the change from `old` to these.
    fn record(&self, old: &Self, service_key: &str, transaction: &mut Transaction) {
        let holder = Bytes::copy_from_slice(service_key.as_bytes());
        for (pool, number) in self.0.difference(&old.0) {
            transaction.put(&pool.key(*number), holder.clone(), CLASS);
        }
        for (pool, number) in old.0.difference(&self.0) {
            transaction.delete(&pool.key(*number), holder.clone(), CLASS);
        }
    }
}

/// An address or a port that a spec names.
struct Claim<'a> {
    pool: Pool,
    value: &'a Value,
    /// The field that an error about it names.
    field: String,
}

impl Claim<'_> {
    fn refusal(&self, service: &Value, problem: &str) -> Status {
        let field = self.field.as_str();
        let error = match self.pool {
            Pool::NodePorts => FieldError::invalid(field, self.value.clone(), problem),
            Pool::Addresses => {
                let why = format!("failed to allocate IP {}: {problem}", self.value.str_at(&[]));
                FieldError::invalid(field, vec![self.value.clone()], why)
            }
        };
        Status::invalid(Qualified { group: "", name: "Service" }, service.name(), &[error])
    }
}

fn claims(spec: &Value) -> Vec<Claim<'_>> {
    let mut claims = Vec::new();
    if let Some(value) = spec.get("clusterIP")
        && value != "None"
    {
        claims.push(Claim { pool: Pool::Addresses, value, field: "spec.clusterIPs".into() });
    }
    if service::takes_node_ports(spec) {
        for (index, port) in spec.items_at(&["ports"]).iter().enumerate() {
            if let Some(value) = port.get("nodePort") {
                claims.push(Claim {
                    pool: Pool::NodePorts,
                    value,
                    field: format!("spec.ports[{index}].nodePort"),
                });
            }
        }
    }
    if let Some(value) = spec.get("healthCheckNodePort") {
        claims.push(Claim { pool: Pool::NodePorts, value, field: "spec.healthCheckNodePort".into() });
    }
    claims
}

/// Refuses a Service that names an address or a port which is out of range, or which another Service holds.
fn check_free(
    transaction: &mut Transaction,
    options: &Options,
    object: &Value,
    old: &Allocations,
) -> Result<(), Status> {
    let is_the_api = (object.namespace(), object.name()) == ("default", "kubernetes");
    for claim in claims(&object["spec"]) {
        let is_in_range = |number: &u32| {
            claim.pool.all(options).contains(number)
                || (is_the_api && *number == options.api_address().to_bits())
        };
        let Some(number) = claim.pool.number(claim.value).filter(is_in_range) else {
            return Err(claim.refusal(object, claim.pool.out_of_range()));
        };
        if !old.0.contains(&(claim.pool, number)) && transaction.get(&claim.pool.key(number)).is_some() {
            return Err(claim.refusal(object, claim.pool.already_allocated()));
        }
    }
    Ok(())
}

/// Chooses the addresses and ports that one Service lacks.
struct Allocator<'a> {
    /// What the Service names or has been given so far, which the store may not show yet.
    held: Allocations,
    transaction: &'a mut Transaction,
    options: &'a Options,
}

impl Allocator<'_> {
    fn fill(&mut self, spec: &mut Value) -> Result<(), Status> {
        if service::has_cluster_ip(spec) && spec.get("clusterIP").is_none() {
            let address = Pool::Addresses.show(self.pick(Pool::Addresses)?);
            spec.set_at(&["clusterIP"], address.as_str());
            spec.set_at(&["clusterIPs"], vec![address]);
        }
        if service::needs_health_check_port(spec) && spec.get("healthCheckNodePort").is_none() {
            spec.set_at(&["healthCheckNodePort"], self.pick(Pool::NodePorts)?);
        }
        if !service::needs_node_ports(spec) {
            return Ok(());
        }
        let Some(Value::Array(ports)) = spec.get_mut("ports") else { return Ok(()) };
        // One node port serves all protocols of one port.
        let mut by_port: HashMap<_, _> = ports
            .iter()
            .filter_map(|port| Some((port["port"].as_i64(), port["nodePort"].as_u64()?)))
            .collect();
        for port in ports.iter_mut().filter(|port| port.get("nodePort").is_none()) {
            let node_port = match by_port.entry(port["port"].as_i64()) {
                Entry::Occupied(shared) => *shared.get(),
                Entry::Vacant(first) => *first.insert(self.pick(Pool::NodePorts)?.into()),
            };
            port.set_at(&["nodePort"], node_port);
        }
        Ok(())
    }

    /// Finds a free number. The search starts at random, so that concurrent writers seldom collide, and the
    /// commit depends only on the number that is chosen.
    fn pick(&mut self, pool: Pool) -> Result<u32, Status> {
        let (first, last) = pool.all(self.options).into_inner();
        let dynamic = pool.first_dynamic(self.options);
        let start = fastrand::u32(dynamic..=last);
        let is_free = |number: &u32| {
            !self.held.0.contains(&(pool, *number))
                && self.transaction.snapshot().get(&pool.key(*number)).is_none()
        };
        let Some(number) = (start..=last).chain(dynamic..start).chain(first..dynamic).find(is_free) else {
            // Another replica may just have freed one, so this refusal depends on them all.
            self.transaction.range(pool.prefix());
            let range = format!("{} to {}", pool.show(first), pool.show(last));
            return Err(Status::new(
                Reason::InternalError,
                format!("failed to allocate: the range {range} is full"),
            ));
        };
        self.transaction.get(&pool.key(number));
        self.held.0.insert((pool, number));
        Ok(number)
    }
}
