//! Checks of security contexts, and of the namespaces that a pod shares with its host.

use std::collections::HashSet;

use crate::builtin::check::Checked;

const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];
const MAX_SYSCTL_BYTES: usize = 253;
const IPC_SYSCTLS: [&str; 4] = ["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."];

/// The fields of a pod's or a container's security context that Windows does not have.
const LINUX_ONLY: [&str; 16] = [
    "allowPrivilegeEscalation",
    "appArmorProfile",
    "capabilities",
    "fsGroup",
    "fsGroupChangePolicy",
    "privileged",
    "procMount",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsUser",
    "seLinuxChangePolicy",
    "seLinuxOptions",
    "seccompProfile",
    "supplementalGroups",
    "supplementalGroupsPolicy",
    "sysctls",
];

pub(super) fn validate_of_pod(spec: &Checked) {
    let context = spec.get("securityContext");
    validate_shared(&context);
    context.get("fsGroup").between(0, i32::MAX.into());
    context.get("supplementalGroups").items().for_each(|group| group.between(0, i32::MAX.into()));
    context.get("fsGroupChangePolicy").one_of(&["Always", "OnRootMismatch"]);
    context.get("supplementalGroupsPolicy").one_of(&["Merge", "Strict"]);
    context.get("seLinuxChangePolicy").one_of(&["Recursive"]);
    validate_sysctls(&context.get("sysctls"), spec);
    if !spec.get("shareProcessNamespace").is_empty() && spec.get("hostPID").is_set() {
        spec.get_as("shareProcessNamespace", "securityContext.shareProcessNamespace")
            .invalid("ShareProcessNamespace and HostPID cannot both be enabled");
    }
    if *spec.get("hostUsers").value == false {
        validate_own_users(spec);
    }
    validate_host_processes(spec);
    validate_for_os(spec);
}

pub(super) fn validate_of_container(context: &Checked, spec: &Checked) {
    validate_shared(context);
    let proc_mount = context.get("procMount");
    proc_mount.one_of(&["Default", "Unmasked"]);
    if proc_mount.text() == "Unmasked" && *spec.get("hostUsers").value != false {
        proc_mount.invalid("`hostUsers` must be false to use `Unmasked`");
    }
    if *context.get("allowPrivilegeEscalation").value == false {
        if !context.get("privileged").is_empty() {
            context.invalid("cannot set `allowPrivilegeEscalation` to false and `privileged` to true");
        }
        if context.get("capabilities.add").items().any(|added| added.text() == "CAP_SYS_ADMIN") {
            context.invalid(
                "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN",
            );
        }
    }
}

/// Checks the fields that the contexts of pods and of containers both have.
fn validate_shared(context: &Checked) {
    context.get("runAsUser").between(0, i32::MAX.into());
    context.get("runAsGroup").between(0, i32::MAX.into());
    if let Some(profile) = context.get("seccompProfile").if_set() {
        validate_profile(&profile, "seccomp", "seccompProfile");
        if profile.get("type").text() == "Localhost" {
            profile.get("localhostProfile").descending_path();
        }
    }
    if let Some(profile) = context.get("appArmorProfile").if_set() {
        validate_profile(&profile, "AppArmor", "appArmorProfile");
        let name = profile.get("localhostProfile");
        if profile.get("type").text() == "Localhost" && name.is_set() {
            name.require_because("must be set when AppArmor type is Localhost");
            if name.text().trim() != name.text() {
                name.invalid("must not be padded with whitespace");
            }
        }
    }
    for field in ["gmsaCredentialSpecName", "gmsaCredentialSpec", "runAsUserName"] {
        let options = context.get("windowsOptions");
        let option = options.get(field);
        if field == "gmsaCredentialSpecName" {
            option.follows(crate::names::dns_subdomain);
        } else if *option.value == "" {
            option.invalid(format!("{field} cannot be an empty string"));
        }
    }
}

fn validate_profile(profile: &Checked, system: &str, field: &str) {
    let ty = profile.get("type");
    let name = profile.get("localhostProfile");
    if let Some(ty) = ty.require_because(&format!("type is required when {field} is set")) {
        ty.one_of(&["Localhost", "RuntimeDefault", "Unconfined"]);
    }
    if ty.text() == "Localhost" && !name.is_set() {
        name.required(&format!("must be set when {system} type is Localhost"));
    } else if ty.text() != "Localhost" && name.is_set() {
        name.invalid(format!("can only be set when {system} type is Localhost"));
    }
}

fn validate_sysctls(sysctls: &Checked, spec: &Checked) {
    let is_edge = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_segment = |segment: &str| {
        segment.starts_with(is_edge)
            && segment.ends_with(is_edge)
            && segment.chars().all(|letter| is_edge(letter) || letter == '-' || letter == '_')
    };
    let mut seen = HashSet::new();
    for sysctl in sysctls.items() {
        let Some(name) = sysctl.get("name").require() else { continue };
        if name.text().len() > MAX_SYSCTL_BYTES || !name.text().split(['.', '/']).all(is_segment) {
            name.invalid(format!(
                "must have at most {MAX_SYSCTL_BYTES} characters and match regex \
                 ^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$"
            ));
        } else {
            name.unique(&mut seen);
        }
        let dotted = name.text().replace('/', ".");
        if dotted.starts_with("net.") && spec.get("hostNetwork").is_set() {
            name.invalid("may not be specified when 'hostNetwork' is true");
        } else if IPC_SYSCTLS.iter().any(|start| dotted.starts_with(start)) && spec.get("hostIPC").is_set() {
            name.invalid("may not be specified when 'hostIPC' is true");
        }
    }
}

/// A pod with a user namespace of its own can share nothing else with its host.
fn validate_own_users(spec: &Checked) {
    const WHY: &str = "when `hostUsers` is false";
    spec.get("hostNetwork").forbid(WHY);
    spec.get_as("hostPID", "HostPID").forbid(WHY);
    spec.get_as("hostIPC", "HostIPC").forbid(WHY);
    each_container(spec, |container| container.get("volumeDevices").forbid(WHY));
}

/// On Windows, either all of a pod's containers are processes of the host or none is.
fn validate_host_processes(spec: &Checked) {
    const FIELD: &str = "securityContext.windowsOptions.hostProcess";
    let of_pod = spec.get(FIELD).value.as_bool();
    let mut seen = HashSet::new();
    each_container(spec, |container| {
        let own = container.get(FIELD);
        if of_pod.is_some() && own.is_set() && own.value.as_bool() != of_pod {
            own.invalid(format!(
                "pod hostProcess value must be identical if both are specified, was {}",
                of_pod == Some(true)
            ));
        }
        seen.insert(own.value.as_bool().or(of_pod) == Some(true));
    });
    if !seen.contains(&true) {
        return;
    }
    if seen.contains(&false) {
        spec.invalid_unshown(
            "If pod contains any hostProcess containers then all containers must be HostProcess containers",
        );
    }
    if !spec.get("hostNetwork").is_set() {
        spec.get("hostNetwork")
            .holding(&false.into())
            .invalid("hostNetwork must be true if pod contains any hostProcess containers");
    }
}

fn validate_for_os(spec: &Checked) {
    let Some(os) = spec.get("os").if_set() else { return };
    let (foreign, why): (&[&str], _) = match os.get("name").text() {
        "" => return os.get("name").required(""),
        "linux" => (&["windowsOptions"], "windows options cannot be set for a linux pod"),
        "windows" => (&LINUX_ONLY, "cannot be set for a windows pod"),
        _ => return os.holding(os.get("name").value).one_of(&["linux", "windows"]),
    };
    let refuse_foreign = |holder: &Checked| {
        let context = holder.get("securityContext");
        foreign.iter().for_each(|field| context.get(field).forbid(why));
    };
    refuse_foreign(spec);
    each_container(spec, refuse_foreign);
    if os.get("name").text() == "windows" {
        for field in ["hostUsers", "hostPID", "hostIPC", "shareProcessNamespace"] {
            spec.get(field).forbid(why);
        }
        spec.get("resources").forbid("may not be set for a windows pod");
    }
}

fn each_container(spec: &Checked, mut check: impl FnMut(&Checked)) {
    for list in CONTAINER_LISTS {
        spec.get(list).items().for_each(|container| check(&container));
    }
}
