//! Checks of a pod's containers.

use std::collections::HashSet;

use super::mounts::{self, Volumes};
use super::{environment, probes, security};
use crate::builtin::check::{Checked, PROTOCOLS};
use crate::builtin::kinds::resources;
use crate::field::{FieldError, Problem};
use crate::names;

const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];

/// Checks the three lists of containers in a pod's spec.
pub(super) fn validate_all(spec: &Checked, volumes: &Volumes) {
    let pod = Context::new(spec, volumes);
    let mut names = HashSet::new();

    let containers = spec.get("containers");
    containers.require();
    let mut host_ports = HashSet::new();
    for container in containers.items() {
        pod.validate(&container, &mut names);
        pod.validate_handlers(&container);
        validate_host_ports(&container, &mut host_ports);
        container.get("restartPolicy").forbid("may not be set for non-init containers");
    }

    for container in spec.get("initContainers").items() {
        pod.validate(&container, &mut names);
        // Init containers run one after another, so they may share a port of the host.
        validate_host_ports(&container, &mut HashSet::new());
        let restart = container.get("restartPolicy");
        if restart.text() == "Always" {
            pod.validate_handlers(&container);
            continue;
        }
        for field in PROBES.into_iter().chain(["lifecycle"]) {
            container.get(field).forbid("may not be set for init containers without restartPolicy=Always");
        }
    }

    let targets = names.clone();
    for container in spec.get("ephemeralContainers").items() {
        pod.validate(&container, &mut names);
        validate_ephemeral(&container, &targets);
    }
}

/// What the checks of a container need to know of its pod.
struct Context<'a> {
    spec: &'a Checked<'a>,
    volumes: &'a Volumes,
    claims: HashSet<&'a str>,
}

impl<'a> Context<'a> {
    fn new(spec: &'a Checked<'a>, volumes: &'a Volumes) -> Self {
        let claims = spec.value["resourceClaims"].as_array().into_iter().flatten();
        Self { spec, volumes, claims: claims.filter_map(|claim| claim["name"].as_str()).collect() }
    }

    /// The checks that all three sorts of container get.
    fn validate(&self, container: &Checked, names: &mut HashSet<String>) {
        container.get("name").require_name(names::dns_label);
        container.get("image").require();
        container.get("terminationMessagePolicy").one_of(&["File", "FallbackToLogsOnError"]);
        validate_ports(&container.get("ports"));
        environment::validate(container);
        mounts::validate(container, self.volumes);
        container.get("imagePullPolicy").one_of(&["Always", "IfNotPresent", "Never"]);
        resources::validate_requirements(&container.get("resources"), resources::validate_container_name);
        self.validate_claims(&container.get("resources.claims"));
        self.validate_resize_policies(&container.get("resizePolicy"));
        security::validate_of_container(&container.get("securityContext"), self.spec);
        container.get("name").unique(names);
    }

    fn validate_handlers(&self, container: &Checked) {
        let grace_period = self.spec.get("terminationGracePeriodSeconds").int().unwrap_or_default();
        for (_, handler) in container.get("lifecycle").fields() {
            probes::validate_handler(&handler, grace_period);
        }
        for name in PROBES {
            if let Some(probe) = container.get(name).if_set() {
                probes::validate_probe(&probe, name == "readinessProbe");
            }
        }
    }

    /// Each entry names one of the pod's `resourceClaims`, or one request in it.
    fn validate_claims(&self, claims: &Checked) {
        let mut whole = HashSet::new();
        let mut requests = HashSet::new();
        let mut partly = HashSet::new();
        for claim in claims.items() {
            let name = claim.get("name").value;
            let request = claim.get("request").value;
            if claim.get("name").is_empty() {
                claim.required("");
                continue;
            }
            claim.get("request").follows(names::dns_label);
            let is_new = if request.is_null() {
                !partly.contains(name) && whole.insert(name.clone())
            } else {
                partly.insert(name.clone());
                !whole.contains(name) && requests.insert((name.clone(), request.clone()))
            };
            if !is_new {
                claim.holding(name).duplicate();
            }
            if !self.claims.contains(name.as_str().unwrap_or_default()) {
                let why = "must be one of the names in pod.spec.resourceClaims";
                claim.report(FieldError::new(Problem::NotFound, claim.path, why).showing(name.clone()));
            }
        }
    }

    fn validate_resize_policies(&self, policies: &Checked) {
        let mut seen = HashSet::new();
        for policy in policies.items() {
            let resource = policy.get("resourceName");
            let restart = policy.get("restartPolicy");
            policy.holding(resource.value).unique(&mut seen);
            policies.holding(resource.value).require_one_of(&["cpu", "memory"]);
            policies.holding(restart.value).require_one_of(&["NotRequired", "RestartContainer"]);
            if self.spec.get("restartPolicy").text() == "Never" && restart.text() != "NotRequired" {
                policies
                    .holding(restart.value)
                    .invalid("must be 'NotRequired' when `restartPolicy` is 'Never'");
            }
        }
    }
}

fn validate_ports(ports: &Checked) {
    let mut names = HashSet::new();
    for port in ports.items() {
        port.get("name").port();
        port.get("name").unique(&mut names);
        if let Some(number) = port.get("containerPort").require() {
            number.port();
        }
        port.get("hostPort").port();
        port.get("protocol").one_of(PROTOCOLS);
    }
}

fn validate_host_ports(container: &Checked, taken: &mut HashSet<String>) {
    for port in container.get("ports").items() {
        let host_port = port.get("hostPort");
        if let Some(number) = host_port.int() {
            let address = format!("{}/{}/{number}", port.get("protocol").text(), port.get("hostIP").text());
            host_port.holding(&address.into()).unique(taken);
        }
    }
}

/// A container that is added for debugging gets no resources and takes no part in its pod's life cycle.
fn validate_ephemeral(container: &Checked, targets: &HashSet<String>) {
    const WHY: &str = "cannot be set for an Ephemeral Container";
    for field in PROBES.into_iter().chain(["ports", "resizePolicy", "restartPolicy", "lifecycle"]) {
        container.get(field).forbid(WHY);
    }
    if !container.get("resources").is_empty() {
        container.get("resources").forbidden(WHY);
    }
    for mount in container.get("volumeMounts").items() {
        mount.get("subPath").forbid(WHY);
        mount.get("subPathExpr").forbid(WHY);
    }
    if let Some(target) = container.get("targetContainerName").if_set()
        && !targets.contains(target.text())
    {
        target.not_found();
    }
}
