//! Undoing: `revert` takes back a changeset, and `rollback` takes one object back to an earlier version.
//!
//! Each reads the history into a [`Plan`], whose steps are then written as a changeset in the caller's name.
//!
//! | File | Its job |
//! |---|---|
//! | `revert.rs`, `rollback.rs` | Choose the versions to go back to |
//! | `lifeline.rs` | Finds where in an object's history its deletion began |
//! | `search.rs`, `scope.rs` | Find in the history what was deleted along with an object |
//! | `lingering.rs` | Finds what is still being deleted along with it |
//! | `cascade.rs` | Adds the steps for those objects, or says why they cannot come back |
//! | `bystanders.rs`, `stored_fields.rs` | Keep the plan from deleting or pruning objects that it does not name |
//! | `plan.rs` | Orders the steps, and runs them in portions |
//! | `steps.rs` | Writes one step, after comparing it with the object as it is now |

mod bystanders;
mod cascade;
mod lifeline;
mod lingering;
mod plan;
mod revert;
mod rollback;
mod scope;
mod search;
mod steps;
mod stored_fields;

use bcs_model::request::Query;

pub(crate) use self::revert::revert;
pub(crate) use self::rollback::rollback;

/// What a caller allows beyond the safe default.
#[derive(Clone, Copy)]
struct UndoOptions {
    /// To go on although fields would be lost, or an object has changed since.
    force: bool,
    /// To undo a part, where the whole cannot be.
    partial: bool,
    /// To delete objects that the changeset did not create.
    purge: bool,
}

impl UndoOptions {
    fn given_in(query: &Query) -> Self {
        // These allow harm, so anything but a plain `true` leaves them off.
        let is_given = |name| query.text(name) == "true";
        Self { force: is_given("force"), partial: is_given("partial"), purge: is_given("purge") }
    }
}
