//! The baseline standard, which rules out the known ways out of a container.

use std::collections::BTreeSet;

use serde_json::Value;

use super::subject::{Names, Pod, Violation, failed, plural, quoted};
use crate::json::ValueExt;

const DEFAULT_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Each with the minor version from which it is allowed.
const SAFE_SYSCTLS: [(&str, u32); 12] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
];

/// With `is_restricted`, it leaves out the checks that the restricted standard replaces with stricter ones.
pub(super) fn violations(pod: &Pod, is_restricted: bool) -> Vec<Violation> {
    let pod = *pod;
    let unless_replaced =
        |since: u32, detail: Option<String>| detail.filter(|_| !is_restricted || pod.minor < since);
    let host_paths =
        pod.spec().items_at(&["volumes"]).iter().filter(|volume| volume.get("hostPath").is_some());
    let privileged = pod.containers_where(|container| container["securityContext"]["privileged"] == true);
    let host_processes = pod.contexts_where(|context| context["windowsOptions"]["hostProcess"] == true);
    failed([
        app_armor(pod),
        ("non-default capabilities", unless_replaced(22, pod.capabilities_beyond(&DEFAULT_CAPABILITIES))),
        ("host namespaces", host_namespaces(pod)),
        ("hostPath volumes", unless_replaced(0, Names::of("volume", host_paths).phrase())),
        ("hostPort", host_ports(pod)),
        ("probe or lifecycle host", probed_hosts(pod).filter(|_| pod.minor >= 34)),
        (
            "privileged",
            privileged.phrase().map(|who| format!("{who} must not set securityContext.privileged=true")),
        ),
        ("procMount", proc_mount(pod)),
        ("seLinuxOptions", se_linux(pod)),
        ("seccompProfile", unless_replaced(19, seccomp(pod))),
        ("forbidden sysctls", sysctls(pod)),
        (
            "hostProcess",
            host_processes
                .map(|who| format!("{who} must not set securityContext.windowsOptions.hostProcess=true")),
        ),
    ])
}

fn is_unconfined(profile: &str) -> bool {
    !["RuntimeDefault", "Localhost"].contains(&profile)
}

fn annotations<'a>(pod: Pod<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let all = pod.object["metadata"]["annotations"].as_object().into_iter().flatten();
    all.map(|(key, value)| (key.as_str(), value.str_at(&[])))
}

fn app_armor(pod: Pod) -> (&'static str, Option<String>) {
    const TYPE: &[&str] = &["appArmorProfile", "type"];
    let is_allowed = |profile: &str| {
        profile.is_empty() || profile == "runtime/default" || profile.starts_with("localhost/")
    };
    let annotated: Vec<_> = annotations(pod)
        .filter(|(key, profile)| {
            key.starts_with("container.apparmor.security.beta.kubernetes.io/") && !is_allowed(profile)
        })
        .map(|(key, profile)| format!("{key}={profile:?}"))
        .collect();
    let mut setters = Vec::from_iter(
        pod.contexts_where(|context| context.at(TYPE).is_some() && is_unconfined(context.str_at(TYPE))),
    );
    if !annotated.is_empty() {
        setters.push(plural("annotation", annotated.len()));
    }
    let profiles: BTreeSet<_> = pod.settings(TYPE).filter(|profile| is_unconfined(profile)).collect();
    let values: Vec<_> = profiles
        .into_iter()
        .chain(annotated.iter().map(String::as_str))
        .map(|value| format!("\"{value}\""))
        .collect();
    let reason = if values.len() == 1 { "forbidden AppArmor profile" } else { "forbidden AppArmor profiles" };
    let detail =
        format!("{} must not set AppArmor profile type to {}", setters.join(" and "), values.join(", "));
    (reason, Some(detail).filter(|_| !setters.is_empty()))
}

fn host_namespaces(pod: Pod) -> Option<String> {
    let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|field| pod.spec()[field] == true);
    shared.map(|field| format!("{field}=true")).reduce(|all, next| format!("{all}, {next}"))
}

/// Names the containers in which `find` finds something, and what it finds.
fn used(pod: Pod, thing: &str, find: fn(&Value) -> Vec<String>) -> Option<String> {
    pod.containers_where(|container| !find(container).is_empty())
        .using(thing, &pod.containers().flat_map(find).collect())
}

fn host_ports(pod: Pod) -> Option<String> {
    used(pod, "hostPort", |container| {
        container
            .items_at(&["ports"])
            .iter()
            .filter_map(|port| Some(port.get("hostPort")?.to_string()))
            .collect()
    })
}

fn probed_hosts(pod: Pod) -> Option<String> {
    used(pod, "probe or lifecycle host", |container| {
        let probes = ["livenessProbe", "readinessProbe", "startupProbe"].map(|probe| &container[probe]);
        let hooks = ["postStart", "preStop"].map(|hook| &container["lifecycle"][hook]);
        let actions =
            probes.into_iter().chain(hooks).flat_map(|handler| [&handler["httpGet"], &handler["tcpSocket"]]);
        actions.filter_map(|action| Some(action.get("host")?.to_string())).collect()
    })
}

fn proc_mount(pod: Pod) -> Option<String> {
    let is_masked = |mount: &str| mount.is_empty() || mount == "Default";
    let who = pod.contexts_where(|context| !is_masked(context.str_at(&["procMount"])))?;
    Some(format!(
        "{who} must not set securityContext.procMount to {}",
        quoted(pod.settings(&["procMount"]).filter(|mount| !is_masked(mount)))
    ))
}

fn se_linux(pod: Pod) -> Option<String> {
    let is_allowed = |ty: &str| {
        ["", "container_t", "container_init_t", "container_kvm_t"].contains(&ty)
            || (ty == "container_engine_t" && pod.minor >= 31)
    };
    let who = pod.contexts_where(|context| {
        let options = &context["seLinuxOptions"];
        !is_allowed(options.str_at(&["type"]))
            || options.get("user").is_some()
            || options.get("role").is_some()
    })?;
    let types: BTreeSet<_> = pod.settings(&["seLinuxOptions", "type"]).filter(|ty| !is_allowed(ty)).collect();
    let mut faults = Vec::new();
    if !types.is_empty() {
        faults.push(format!("{} {}", plural("type", types.len()), quoted(types.into_iter())));
    }
    for field in
        ["user", "role"].into_iter().filter(|field| pod.settings(&["seLinuxOptions", field]).next().is_some())
    {
        faults.push(format!("{field} may not be set"));
    }
    Some(format!("{who} set forbidden securityContext.seLinuxOptions: {}", faults.join("; ")))
}

pub(super) fn seccomp(pod: Pod) -> Option<String> {
    const TYPE: &[&str] = &["seccompProfile", "type"];
    // Before 1.19, profiles were set by annotations.
    if pod.minor < 19 {
        let is_allowed = |profile: &str| {
            ["runtime/default", "docker/default"].contains(&profile) || profile.starts_with("localhost/")
        };
        let forbidden: Vec<_> = annotations(pod)
            .filter(|(key, profile)| {
                key.contains("seccomp.security.alpha.kubernetes.io/") && !is_allowed(profile)
            })
            .map(|(key, profile)| format!("{key}={profile:?}"))
            .collect();
        let detail = format!("forbidden {} {}", plural("annotation", forbidden.len()), forbidden.join(", "));
        return Some(detail).filter(|_| !forbidden.is_empty());
    }
    let who =
        pod.contexts_where(|context| context.at(TYPE).is_some() && is_unconfined(context.str_at(TYPE)))?;
    let profiles = quoted(pod.settings(TYPE).filter(|profile| is_unconfined(profile)));
    Some(format!("{who} must not set securityContext.seccompProfile.type to {profiles}"))
}

fn sysctls(pod: Pod) -> Option<String> {
    let is_safe = |name: &str| SAFE_SYSCTLS.iter().any(|(safe, since)| *safe == name && pod.minor >= *since);
    let names =
        pod.spec().items_at(&["securityContext", "sysctls"]).iter().map(|sysctl| sysctl.str_at(&["name"]));
    let forbidden: Vec<_> = names.filter(|name| !is_safe(name)).collect();
    if forbidden.is_empty() { None } else { Some(forbidden.join(", ")) }
}
