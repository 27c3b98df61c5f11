//! The command line and library for the gateway.
//!
//! [`Settings`] say how to reach a [`Gateway`], which hands out one [`Api`] for each cluster. [`manifest`]
//! reads users' files and a [`Batch`] writes them. Only the command line prints.

mod allotted;
mod api;
mod batch;
mod cli;
mod cluster_made;
mod contents;
mod error;
mod finished;
mod gateway;
mod history;
mod impact;
mod inventory;
mod kinds;
pub mod kubeconfig;
pub mod manifest;
mod owners;
mod portable;
mod restore;
mod settings;
pub mod template;
mod token_secret;
mod watch;
mod write;

pub use api::{Api, Collection, Page, Selection, Shape, WriteOptions};
pub use batch::{Action, Batch, Progress, Report};
pub use cli::main;
pub use error::Error;
pub use gateway::Gateway;
pub use history::{
    KeptSecret, MissingOwners, Omission, Operation, Rollback, SecretOutcome, Undeleted, Version,
};
pub use impact::{Casualty, Harm};
pub use inventory::{Inventory, Scope};
pub use portable::Identity;
pub use restore::{Fate, Restore, Restored};
pub use settings::Settings;
pub use watch::{Event, Watch};
pub use write::{Effect, Outcome, Written};
