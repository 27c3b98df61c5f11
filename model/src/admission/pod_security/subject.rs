//! A Pod as the checks of Pod Security read it, and the phrases of their messages.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json::ValueExt;

/// One check that a Pod fails.
pub(super) struct Violation {
    pub reason: &'static str,
    pub detail: String,
}

/// A Pod or a pod template, under the standards of one release.
#[derive(Clone, Copy)]
pub(super) struct Pod<'a> {
    pub object: &'a Value,
    /// The release's minor version.
    pub minor: u32,
}

impl<'a> Pod<'a> {
    pub(super) fn spec(self) -> &'a Value {
        &self.object["spec"]
    }

    pub(super) fn containers(self) -> impl Iterator<Item = &'a Value> {
        ["initContainers", "containers", "ephemeralContainers"]
            .into_iter()
            .flat_map(move |list| self.spec().items_at(&[list]))
    }

    /// The names of the containers that pass a test.
    pub(super) fn containers_where(self, test: impl Fn(&Value) -> bool) -> Names<'a> {
        Names::of("container", self.containers().filter(|container| test(container)))
    }

    /// Such as `pod and container "web"`: those whose security context passes a test. `None` if there are none.
    pub(super) fn contexts_where(self, test: impl Fn(&Value) -> bool) -> Option<String> {
        let containers = self.containers_where(|container| test(&container["securityContext"]));
        match (test(&self.spec()["securityContext"]), containers.phrase()) {
            (true, Some(containers)) => Some(format!("pod and {containers}")),
            (true, None) => Some("pod".into()),
            (false, containers) => containers,
        }
    }

    /// The values at this path in the security contexts of the Pod and of its containers.
    pub(super) fn settings(self, path: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.containers()
            .chain([self.spec()])
            .filter_map(|holder| holder["securityContext"].at(path)?.as_str())
    }

    /// The capabilities that its containers add beyond these, with the containers that add them.
    pub(super) fn capabilities_beyond(self, allowed: &[&str]) -> Option<String> {
        const ADDED: &[&str] = &["securityContext", "capabilities", "add"];
        let is_beyond = |name: &&Value| !allowed.contains(&name.str_at(&[]));
        let who = self
            .containers_where(|container| container.items_at(ADDED).iter().any(|name| is_beyond(&name)))
            .phrase()?;
        let names = self.containers().flat_map(|container| container.items_at(ADDED)).filter(is_beyond);
        Some(format!(
            "{who} must not include {} in securityContext.capabilities.add",
            quoted(names.map(|name| name.str_at(&[])))
        ))
    }
}

/// The names of some containers or volumes.
pub(super) struct Names<'a> {
    noun: &'static str,
    names: Vec<&'a str>,
}

impl<'a> Names<'a> {
    pub(super) fn of(noun: &'static str, items: impl Iterator<Item = &'a Value>) -> Self {
        Self { noun, names: items.map(|item| item.str_at(&["name"])).collect() }
    }

    /// Such as `containers "a", "b"`. `None` if there are none.
    pub(super) fn phrase(&self) -> Option<String> {
        let names: Vec<_> = self.names.iter().map(|name| format!("\"{name}\"")).collect();
        if names.is_empty() {
            None
        } else {
            Some(format!("{} {}", plural(self.noun, names.len()), names.join(", ")))
        }
    }

    /// Such as `container "a" uses hostPorts 1, 2`, in which `thing` is `hostPort`.
    pub(super) fn using(&self, thing: &str, used: &BTreeSet<String>) -> Option<String> {
        let verb = if self.names.len() == 1 { "uses" } else { "use" };
        let listed = Vec::from_iter(used.iter().map(String::as_str)).join(", ");
        Some(format!("{} {verb} {} {listed}", self.phrase()?, plural(thing, used.len())))
    }
}

pub(super) fn plural(noun: &str, count: usize) -> String {
    if count == 1 { noun.into() } else { format!("{noun}s") }
}

/// The distinct words, in order and in quotes.
pub(super) fn quoted<'a>(words: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(words).into_iter().map(|word| format!("\"{word}\""))).join(", ")
}

/// The violations among checks that each give a reason, and a detail if they fail.
pub(super) fn failed(checks: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<Violation> {
    checks.into_iter().filter_map(|(reason, detail)| Some(Violation { reason, detail: detail? })).collect()
}
