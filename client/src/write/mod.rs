//! What creating, applying, updating and deleting objects mean, on top of the plain verbs.
//!
//! | Files | Their job |
//! |---|---|
//! | `create`, `apply`, `update`, `delete` | One object's write. `adopt` and `unknown_fields` serve `apply` |
//! | `prepared` | The same writes as items of a changeset |
//! | `schema_check`, `cascade` | What a write would do to other objects |
//! | `owners`, `passes` | Writing many objects so that their owner references stay valid |
//! | `established` | Waiting until a definition is served |
//! | `retry` | Starting a write over when someone else wrote first |

mod adopt;
mod apply;
mod cascade;
mod create;
mod delete;
mod established;
pub(crate) mod owners;
pub(crate) mod passes;
mod prepared;
mod retry;
mod schema_check;
mod unknown_fields;
mod update;

use std::fmt::{self, Display};
use std::time::Duration;

use bcs_model::gateway::ItemOutcome;
use serde_json::Value;

pub(crate) use self::prepared::Prepared;
pub(crate) use self::retry::retry_on_conflict;
pub(crate) use self::schema_check::refuse_loss;
use crate::error::Error;
pub use bcs_model::impact::{Incompatibility, SchemaProblem};
use bcs_model::object::Identity;
use bcs_model::object::portable::is_unchanged;

/// The pause between two looks at a definition that is being established or deleted.
const POLL_PAUSE: Duration = Duration::from_millis(25);

/// What became of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is new.
    Created,
    /// It changed.
    Updated,
    /// It already was as the file says.
    Unchanged,
    /// It is gone.
    Deleted,
    /// Its deletion has begun and waits for finalizers, its contents or a grace period.
    Terminating,
    /// It was not there to be deleted.
    Absent,
    /// A dry run could not check it, because it needs an object of the same batch that is refused or not written yet.
    Unchecked,
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Deleted => "deleted",
            Self::Terminating => "terminating",
            Self::Absent => "already absent",
            Self::Unchecked => "not checked: what it needs is not written yet",
        })
    }
}

impl From<ItemOutcome> for Outcome {
    fn from(outcome: ItemOutcome) -> Self {
        match outcome {
            ItemOutcome::Created => Self::Created,
            ItemOutcome::Updated => Self::Updated,
            ItemOutcome::Unchanged => Self::Unchanged,
            ItemOutcome::Deleted => Self::Deleted,
            ItemOutcome::Terminating => Self::Terminating,
            ItemOutcome::Absent => Self::Absent,
            ItemOutcome::Unchecked | ItemOutcome::Refused => Self::Unchecked,
        }
    }
}

impl Outcome {
    /// Whether the cluster is different afterwards.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Created | Self::Updated | Self::Deleted | Self::Terminating)
    }

    /// Whether a write changed the object. A new `resourceVersion` or field manager alone does not count.
    pub(crate) fn between(live: &Value, stored: &Value) -> Self {
        if is_unchanged(live, stored) { Self::Unchanged } else { Self::Updated }
    }
}

/// What a write does besides giving an object the values of its file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// An update removed the field at this path, or put it back to its default.
    Removed(String),
    /// An apply changed values that another manager held.
    Overrode {
        /// The manager's name in `managedFields`.
        manager: String,
        /// The values' paths.
        fields: Vec<String>,
    },
    /// The file names this owner, which is not in the cluster, so the reference was dropped.
    MissingOwner(Identity),
    /// A changed definition does not fit these stored objects.
    Incompatible(Vec<Incompatibility>),
    /// A deleted definition or namespace takes these objects, which the command did not name.
    Cascades(Vec<Identity>),
    /// The object's namespace is missing, and would be created. Only a plan tells this.
    CreatesNamespace(String),
}

/// The result of an apply or an update.
#[derive(Clone, Debug)]
pub struct Written {
    /// What became of the object.
    pub outcome: Outcome,
    /// The object as it is stored, or would be.
    pub stored: Value,
    /// What else the write did.
    pub effects: Vec<Effect>,
}

impl Written {
    /// The result of a write that did nothing else.
    pub(crate) fn new(outcome: Outcome, stored: Value) -> Self {
        Self { outcome, stored, effects: Vec::new() }
    }
}

/// Decides about a file that was saved from an earlier version of its object, given a dry run of it. The file is
/// accepted only if it changes nothing.
fn refuse_if_changed(dry_run: Written) -> Result<Written, Error> {
    if dry_run.outcome == Outcome::Unchanged { Ok(dry_run) } else { Err(Error::Outdated) }
}
