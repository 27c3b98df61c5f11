//! What one object uses of the resources that quotas limit.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::builtin::kinds::pod::sizing::{self, Amounts};
use crate::builtin::kinds::resources;
use crate::builtin::kinds::volume::claim::storage_class;
use crate::builtin::{Amount, attributes_classes, has_ended};
use crate::json::ValueExt;
use crate::status::Qualified;

pub(super) const OF_STORAGE_CLASS: &str = ".storageclass.storage.k8s.io/";
pub(super) const OF_DEVICE_CLASS: &str = ".deviceclass.resource.k8s.io/devices";

/// What an object uses, and the scopes that it is in. The default is that of no object.
#[derive(Debug, Default, PartialEq)]
pub struct Footprint {
    pub(super) amounts: Amounts,
    /// Each scope, with the class that the object has in it. A scope without classes has an empty one.
    pub(super) scopes: BTreeSet<(&'static str, String)>,
    pub(super) sort: Sort,
}

/// Which scopes can apply to an object.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Sort {
    Pod,
    Claim,
    #[default]
    Other,
}

/// Whether the objects of a kind differ in what they use. The others only count.
pub fn is_measured(resource: Qualified) -> bool {
    matches!(
        (resource.group, resource.name),
        ("", "pods" | "services" | "persistentvolumeclaims") | ("resource.k8s.io", "resourceclaims")
    )
}

impl Footprint {
    /// That of one object.
    pub fn of(resource: Qualified, object: &Value) -> Self {
        let mut footprint = Self::counting(resource, 1);
        match (resource.group, resource.name) {
            ("", "pods") => footprint.add_pod(object),
            ("", "services") => footprint.add_service(&object["spec"]),
            ("", "persistentvolumeclaims") => footprint.add_claim(object),
            ("resource.k8s.io", "resourceclaims") => footprint.add_devices(object),
            _ => {}
        }
        footprint
    }

    /// That of so many objects of a kind that is not [measured](is_measured).
    pub fn counting(resource: Qualified, count: usize) -> Self {
        let mut footprint = Self::default();
        footprint.add(format!("count/{resource}"), Amount::count(count));
        if resource.group.is_empty() && resources::COUNTED.contains(&resource.name) {
            footprint.add(resource.name, Amount::count(count));
        }
        footprint
    }

    fn add(&mut self, name: impl Into<String>, amount: Amount) {
        let total = self.amounts.entry(name.into()).or_default();
        *total = *total + amount;
    }

    fn add_pod(&mut self, pod: &Value) {
        let spec = &pod["spec"];
        self.sort = Sort::Pod;
        let lifetime =
            if spec.get("activeDeadlineSeconds").is_some() { "Terminating" } else { "NotTerminating" };
        let effort =
            if sizing::quality_of_service(spec) == "BestEffort" { "BestEffort" } else { "NotBestEffort" };
        self.scopes.extend([(lifetime, String::new()), (effort, String::new())]);
        self.scopes
            .extend(spec["priorityClassName"].as_str().map(|class| ("PriorityClass", class.to_owned())));
        if reaches_other_namespaces(&spec["affinity"]) {
            self.scopes.insert(("CrossNamespacePodAffinity", String::new()));
        }

        // A Pod that has ended is still an object, but uses nothing else.
        if has_ended(pod) {
            self.amounts.remove("pods");
            return;
        }
        let overhead = sizing::amounts_in(&spec["overhead"]);
        let limits = sizing::of_pod(spec, "limits");
        for (name, amount) in sizing::of_pod(spec, "requests").into_iter().chain(overhead.clone()) {
            self.add(format!("requests.{name}"), amount);
            if !resources::is_extended(&name) {
                self.add(name, amount);
            }
        }
        // The overhead adds only to a limit that there is.
        for (name, amount) in limits.into_iter().filter(|(name, _)| resources::may_overcommit(name)) {
            self.add(format!("limits.{name}"), amount + overhead.get(&name).copied().unwrap_or_default());
        }
    }

    fn add_service(&mut self, spec: &Value) {
        let ports = spec.items_at(&["ports"]).iter();
        let node_ports = match spec.str_at(&["type"]) {
            "LoadBalancer" if spec["allocateLoadBalancerNodePorts"] == false => {
                ports.filter(|port| port.get("nodePort").is_some()).count()
            }
            "LoadBalancer" | "NodePort" => ports.count(),
            _ => 0,
        };
        self.add("services.nodeports", Amount::count(node_ports));
        self.add("services.loadbalancers", Amount::count((spec["type"] == "LoadBalancer").into()));
    }

    fn add_claim(&mut self, claim: &Value) {
        self.sort = Sort::Claim;
        self.scopes
            .extend(attributes_classes(claim).map(|class| ("VolumeAttributesClass", class.to_owned())));

        let requested = Amount::of(&claim["spec"]["resources"]["requests"]["storage"]);
        let storage = requested.max(Amount::of(&claim["status"]["allocatedResources"]["storage"]));
        self.add("requests.storage", storage);
        if let Some(class) = storage_class(claim).filter(|class| !class.is_empty()) {
            self.add(format!("{class}{OF_STORAGE_CLASS}requests.storage"), storage);
            self.add(format!("{class}{OF_STORAGE_CLASS}persistentvolumeclaims"), Amount::count(1));
        }
    }

    fn add_devices(&mut self, claim: &Value) {
        /// A request for all devices is charged as the most that one claim can get.
        const ALL_DEVICES: usize = 32;
        for request in claim.items_at(&["spec", "devices", "requests"]) {
            // Only one of a request's alternatives will be met, so each class is charged its largest.
            let mut most = Amounts::new();
            for wanted in request.get("exactly").into_iter().chain(request.items_at(&["firstAvailable"])) {
                let count = wanted["count"]
                    .as_u64()
                    .map_or(ALL_DEVICES, |count| count.try_into().unwrap_or(usize::MAX));
                let of_class = most
                    .entry(format!("{}{OF_DEVICE_CLASS}", wanted.str_at(&["deviceClassName"])))
                    .or_default();
                *of_class = Amount::count(count).max(*of_class);
            }
            most.into_iter().for_each(|(name, count)| self.add(name, count));
        }
    }
}

fn reaches_other_namespaces(affinity: &Value) -> bool {
    ["podAffinity", "podAntiAffinity"].into_iter().any(|side| {
        let required = affinity.items_at(&[side, "requiredDuringSchedulingIgnoredDuringExecution"]).iter();
        let preferred = affinity.items_at(&[side, "preferredDuringSchedulingIgnoredDuringExecution"]).iter();
        let mut terms = required.chain(preferred.map(|weighted| &weighted["podAffinityTerm"]));
        terms.any(|term| term.get("namespaces").is_some() || term.get("namespaceSelector").is_some())
    })
}
