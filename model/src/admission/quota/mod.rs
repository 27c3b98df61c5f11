//! ResourceQuota: what a quota charges for an object, and whether there is room for it. The driver keeps the totals.

mod footprint;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::footprint::{Footprint, is_measured};
use self::footprint::{OF_DEVICE_CLASS, OF_STORAGE_CLASS, Sort};
use crate::builtin::kinds::pod::sizing::{Amounts, amounts_in};
use crate::builtin::kinds::resources::COUNTED;
use crate::json::ValueExt;
use crate::status::Qualified;

/// A stored ResourceQuota.
pub struct Quota {
    object: Value,
    hard: Amounts,
}

/// How much is used of each resource that a quota limits, or by how much that changes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Usage(Amounts);

impl Usage {
    /// The form of `status.used`.
    fn to_json(&self) -> Value {
        self.0.iter().map(|(name, amount)| (name, amount.to_string())).collect()
    }

    /// Whether it changes nothing.
    pub fn is_zero(&self) -> bool {
        self.0.values().all(|amount| amount.is_zero())
    }

    /// Adds a change.
    pub fn add(&mut self, change: &Self) {
        for (name, amount) in &change.0 {
            let total = self.0.entry(name.clone()).or_default();
            *total = *total + *amount;
        }
    }
}

impl Quota {
    /// Reads the stored object.
    pub fn new(object: Value) -> Self {
        Self { hard: amounts_in(&object["spec"]["hard"]), object }
    }

    /// The stored object.
    pub fn object(&self) -> &Value {
        &self.object
    }

    /// Its status when this much is used.
    pub fn status(&self, used: &Usage) -> Value {
        if self.hard.is_empty() {
            json!({})
        } else {
            json!({"hard": self.object["spec"]["hard"], "used": used.to_json()})
        }
    }

    /// The resources whose objects it charges for.
    pub fn counted(&self) -> Vec<Qualified<'_>> {
        let distinct: BTreeSet<_> = self.hard.keys().map(|name| charged_resource(name)).collect();
        distinct.into_iter().map(|(group, name)| Qualified { group, name }).collect()
    }

    /// The change in its usage when an object's footprint changes.
    pub fn charge(&self, new: &Footprint, old: &Footprint) -> Usage {
        let covered = [new, old].map(|footprint| Some(footprint).filter(|footprint| self.covers(footprint)));
        let change = |name: &String| {
            let [new, old] = covered.map(|footprint| {
                footprint.and_then(|footprint| footprint.amounts.get(name).copied()).unwrap_or_default()
            });
            (name.clone(), new - old)
        };
        Usage(self.hard.keys().map(change).collect())
    }

    fn covers(&self, footprint: &Footprint) -> bool {
        let matches = |scope: &str, operator: &str, values: &[Value]| {
            let sort = if scope == "VolumeAttributesClass" { Sort::Claim } else { Sort::Pod };
            let classes: Vec<_> =
                footprint.scopes.iter().filter(|(own, _)| *own == scope).map(|(_, class)| class).collect();
            let is_listed = |class: &&String| values.iter().any(|value| value == *class);
            footprint.sort == sort
                && match operator {
                    "In" => classes.iter().any(is_listed),
                    "NotIn" => classes.is_empty() || !classes.iter().all(is_listed),
                    "DoesNotExist" => classes.is_empty(),
                    _ => !classes.is_empty(),
                }
        };
        let spec = &self.object["spec"];
        spec.items_at(&["scopes"]).iter().all(|scope| matches(scope.str_at(&[]), "Exists", &[]))
            && spec.items_at(&["scopeSelector", "matchExpressions"]).iter().all(|expression| {
                matches(
                    expression.str_at(&["scopeName"]),
                    expression.str_at(&["operator"]),
                    expression.items_at(&["values"]),
                )
            })
    }

    /// Refuses a Pod that could escape a limit on processor time or memory by stating none.
    pub fn check_stated(&self, object: &Value, footprint: &Footprint) -> Result<(), String> {
        let spec = &object["spec"];
        if footprint.sort != Sort::Pod
            || !self.covers(footprint)
            || spec["resources"].as_object().is_some_and(|own| !own.is_empty())
        {
            return Ok(());
        }
        let mut missing = Vec::new();
        for name in self.hard.keys() {
            let (side @ ("requests" | "limits"), resource @ ("cpu" | "memory")) =
                name.split_once('.').unwrap_or(("requests", name))
            else {
                continue;
            };
            let containers = spec.items_at(&["containers"]).iter().chain(spec.items_at(&["initContainers"]));
            let silent = containers.filter(|container| container["resources"][side].get(resource).is_none());
            let names: BTreeSet<_> = silent.map(|container| container.str_at(&["name"])).collect();
            if !names.is_empty() {
                missing.push(format!("{name} for: {}", Vec::from_iter(names).join(",")));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        Err(format!("failed quota: {}: must specify {}", self.object.name(), missing.join("; ")))
    }

    /// Refuses a change that raises the use of a resource beyond its limit.
    pub fn check_room(&self, used: &Usage, change: &Usage) -> Result<(), String> {
        let amount = |amounts: &Amounts, name: &String| amounts.get(name).copied().unwrap_or_default();
        let exceeds = |name: &&String| {
            let more = amount(&change.0, name);
            more.is_positive() && amount(&used.0, name) + more > amount(&self.hard, name)
        };
        let exceeded: Vec<_> = self.hard.keys().filter(exceeds).collect();
        if exceeded.is_empty() {
            return Ok(());
        }
        let [requested, used, limited] = [&change.0, &used.0, &self.hard].map(|amounts| {
            Vec::from_iter(exceeded.iter().map(|name| format!("{name}={}", amount(amounts, name)))).join(",")
        });
        Err(format!(
            "exceeded quota: {}, requested: {requested}, used: {used}, limited: {limited}",
            self.object.name()
        ))
    }
}

/// The group and the plural of the objects that use the resource with this name.
fn charged_resource(name: &str) -> (&str, &str) {
    if let Some(counted) = name.strip_prefix("count/") {
        let (plural, group) = counted.split_once('.').unwrap_or((counted, ""));
        (group, plural)
    } else if COUNTED.contains(&name) {
        ("", name.split('.').next().unwrap_or(name))
    } else if name == "requests.storage" || name.contains(OF_STORAGE_CLASS) {
        ("", "persistentvolumeclaims")
    } else if name.ends_with(OF_DEVICE_CLASS) {
        ("resource.k8s.io", "resourceclaims")
    } else {
        ("", "pods")
    }
}
