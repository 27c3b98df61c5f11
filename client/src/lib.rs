//! The command line and library for the gateway.
//!
//! [`Settings`] say how to reach a [`Gateway`], which hands out one [`Api`] for each cluster. [`manifest`]
//! reads users' files and a [`Batch`] writes them. Only the command line prints.
//!
//! This program is `examples/list_objects.rs`:
//!
//! ```no_run
#![doc = include_str!("../examples/list_objects.rs")]
//! ```
//!
//! # Modules
//!
//! A module uses only those that come before it here.
//!
//! | Module | Its job |
//! |---|---|
//! | `text` | Wording for messages, and escaping for terminals |
//! | `kinds` | The kinds that need no discovery |
//! | `diff` | How objects differ |
//! | `error` | Why a call failed |
//! | `manifest` | Reading users' files |
//! | `private_file` | Replacing a file that holds a secret |
//! | `login` | Signing in at an OIDC issuer, and keeping the token fresh |
//! | `settings` | Reading and writing `bcs.conf` |
//! | `api` | The connection, discovery, and the plain verbs of the Kubernetes API |
//! | `kubeconfig` | Writing a kubeconfig for the gateway |
//! | `joining` | Bringing a Kubernetes cluster to the gateway: by its credential, an account or an agent |
//! | `template` | Starter files, made from a schema |
//! | `write` | Create, apply, update and delete, with their checks and the order of owners |
//! | `batch` | Writing the objects of users' files |
//! | `inventory` | Reading all that a cluster holds, for `diff`, `copy` and `dump` |
//! | `search` | Finding objects by a part of their name |
//! | `dump` | Saving objects as a folder of files |
//! | `restore` | Writing objects that were stored elsewhere, for `copy` |
//! | `history` | Reading history and the feed of changes, and undoing |
//! | `cli` | Arguments, output and exit codes |

mod api;
mod batch;
mod cli;
pub mod diff;
mod dump;
mod error;
mod history;
mod inventory;
pub mod joining;
pub mod kinds;
pub mod kubeconfig;
pub mod login;
pub mod manifest;
mod private_file;
mod restore;
mod search;
mod settings;
pub mod template;
mod text;
mod write;

pub use api::{
    Api, ChangesetAnswer, Collection, Event, EventType, Gateway, Kinds, MERGE_PATCH, ObjectList, Selection,
    Shape, Transport, Watch, WriteOptions, item, object_in,
};
pub use batch::{Action, Batch, Progress, Report};
pub use bcs_model::object::Identity;
pub use cli::main;
pub use error::{Error, found};
pub use history::{ChangeFilter, UndoOptions};
pub use inventory::{Inventory, Reduce, Scope};
pub use restore::{Restore, RestoreOutcome, Restored};
pub use settings::Settings;
pub use text::printable;
pub use write::{Effect, Incompatibility, Outcome, SchemaProblem, Written};
