//! What clients asked and saw during a run.

use std::collections::BTreeMap;

use bcs_model::json::ValueExt;
use serde_json::Value;

pub(super) type Revision = u64;
/// A logical time, which ticks whenever a call starts or ends.
pub(super) type Tick = u64;

/// An object's state. No two writes carry the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Object {
    pub(super) revision: Revision,
    pub(super) generation: u64,
    pub(super) value: u64,
}

/// One step of a cluster's life. A delete holds the object's last state, at the delete's revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Change {
    pub(super) name: String,
    pub(super) effect: Effect,
    pub(super) object: Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Get,
    List,
    Create { value: u64 },
    Patch { value: u64 },
    Update { value: u64, expected: Revision },
    Delete { expected: Revision },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Reply {
    Object(Object),
    List(Revision, BTreeMap<String, Object>),
    Deleted,
    NotFound,
    Conflict,
    /// A 503 or a refused connection, which promise that nothing was written.
    Refused,
    /// A 504, a broken connection or silence. A write may land at any later time, or never.
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    /// Empty for a list.
    pub(super) name: String,
    pub(super) request: Request,
    pub(super) reply: Reply,
    pub(super) started: Tick,
    pub(super) ended: Tick,
}

/// What one watcher learned, across all its connections.
#[derive(Clone, Debug)]
pub(super) enum Seen {
    /// It listed, as it does at first and after a 410.
    Listed(Revision),
    Event(Change),
    Bookmark(Revision),
}

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// In the order in which they started.
    pub(super) calls: Vec<Call>,
    pub(super) watchers: Vec<Vec<Seen>>,
}

impl Object {
    pub(super) fn read(object: &Value) -> Self {
        Self::at(revision_of(object), object)
    }

    pub(super) fn at(revision: Revision, object: &Value) -> Self {
        let number = |value: &Value| value.as_u64().unwrap_or_else(|| panic!("a damaged object: {object}"));
        Self {
            revision,
            generation: number(&object["metadata"]["generation"]),
            value: number(&object["spec"]["value"]),
        }
    }
}

pub(super) fn revision_of(object: &Value) -> Revision {
    object
        .str_at(&["metadata", "resourceVersion"])
        .parse()
        .unwrap_or_else(|_| panic!("no revision in {object}"))
}

impl Request {
    pub(super) fn value(self) -> Option<u64> {
        match self {
            Self::Create { value } | Self::Patch { value } | Self::Update { value, .. } => Some(value),
            Self::Get | Self::List | Self::Delete { .. } => None,
        }
    }
}

impl Call {
    pub(super) fn is_write(&self) -> bool {
        !matches!(self.request, Request::Get | Request::List)
    }

    pub(super) fn is_acknowledged_write(&self) -> bool {
        self.is_write() && matches!(self.reply, Reply::Object(_) | Reply::Deleted)
    }
}
