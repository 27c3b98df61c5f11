//! Subresources: the URLs below an object, such as `/status`.
//!
//! Each kind has a table of them, `ResourceInfo::subresources`, which routing, discovery and OpenAPI follow.
//! `status` and `scale` are declared here because any kind can have them. A built-in kind declares its others
//! in its own file.

use serde::Serialize;

use crate::request::Verb;

/// One URL below the objects of a kind.
#[derive(Debug, PartialEq, Eq)]
pub struct Subresource {
    /// The last segment of the URL.
    pub name: &'static str,
    /// The verbs that it takes, in alphabetical order.
    pub verbs: &'static [Verb],
    /// The kind that its requests and responses hold. `None` means that they hold the object itself: a write
    /// is then an update, and the kind's [`Strategy`](crate::resource::Strategy) decides what it may change.
    pub kind: Option<GroupVersionKind>,
    /// Who answers a request for it.
    pub answered_by: AnsweredBy,
}

/// Who answers the requests for a subresource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnsweredBy {
    /// The cluster's driver.
    Driver,
    /// The gateway, before the request reaches a driver.
    Gateway,
    /// A kubelet or a running Pod, to which Kubernetes relays the request.
    Node,
}

/// The full name of a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct GroupVersionKind {
    /// The API group, which is empty for the core group.
    pub group: &'static str,
    /// The version, such as `v1`.
    pub version: &'static str,
    /// The kind, such as `Scale`.
    pub kind: &'static str,
}

/// Writes to it change only the object's `status`, and other writes leave that as it is.
pub const STATUS: Subresource = Subresource::new("status", &[Verb::Get, Verb::Patch, Verb::Update]);

/// The object's replica count. A strategy sees the whole object with the new count, as on any other update.
pub const SCALE: Subresource =
    Subresource::new("scale", &[Verb::Get, Verb::Patch, Verb::Update]).of_kind("autoscaling", "v1", "Scale");

impl Subresource {
    /// A subresource whose requests and responses hold the object itself.
    pub(crate) const fn new(name: &'static str, verbs: &'static [Verb]) -> Self {
        Self { name, verbs, kind: None, answered_by: AnsweredBy::Driver }
    }

    /// A subresource that Kubernetes relays to a node. Discovery gives `kind` as its kind.
    pub(crate) const fn relayed(name: &'static str, verbs: &'static [Verb], kind: &'static str) -> Self {
        Self { answered_by: AnsweredBy::Node, ..Self::new(name, verbs).of_kind("", "v1", kind) }
    }

    /// The subresource `proxy`, which passes any request on to a Pod, a Service or a node.
    pub(crate) const fn proxy(kind: &'static str) -> Self {
        Self::relayed("proxy", &[Verb::Create, Verb::Delete, Verb::Get, Verb::Patch, Verb::Update], kind)
    }

    /// The same subresource, with requests and responses of another kind.
    pub(crate) const fn of_kind(
        self,
        group: &'static str,
        version: &'static str,
        kind: &'static str,
    ) -> Self {
        Self { kind: Some(GroupVersionKind { group, version, kind }), ..self }
    }
}

/// The part of an object that a request's URL names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The object itself.
    Main,
    /// One of its kind's subresources.
    Subresource(&'static Subresource),
}

impl Part {
    /// Whether the URL names this subresource.
    pub fn is(self, subresource: &Subresource) -> bool {
        matches!(self, Self::Subresource(own) if own.name == subresource.name)
    }

    /// Whether the URL ends in `/status`.
    pub fn is_status(self) -> bool {
        self.is(&STATUS)
    }

    /// Whether the URL ends in `/scale`.
    pub fn is_scale(self) -> bool {
        self.is(&SCALE)
    }

    /// The kind that requests and responses hold, if they do not hold the object itself.
    pub fn own_kind(self) -> Option<GroupVersionKind> {
        match self {
            Self::Main => None,
            Self::Subresource(subresource) => subresource.kind,
        }
    }

    /// The subresource's name as `managedFields` and admission reviews spell it: empty for the object itself.
    pub fn subresource(self) -> &'static str {
        match self {
            Self::Main => "",
            Self::Subresource(subresource) => subresource.name,
        }
    }
}
