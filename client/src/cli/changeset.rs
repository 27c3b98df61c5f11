//! Making the writes of one run a changeset, and telling its id.

use anyhow::Result;
use clap::Args;

use super::console::Console;
use crate::api::{Api, Gateway};

#[derive(Args)]
pub(super) struct Message {
    /// Why, in one line; `changes` and `history` show it
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

impl Message {
    /// The same API, with all its writes in one new changeset.
    pub(super) fn begin(&self, mut api: Api) -> Result<Api> {
        api.gateway = api.gateway.in_changeset(self.message.as_deref().unwrap_or_default())?;
        Ok(api)
    }
}

/// Prints the id that `revert` takes. Call it if the run has changed anything, even if it then failed.
pub(super) fn print_id(gateway: &Gateway, console: &Console) {
    if let Some(id) = gateway.changeset() {
        console.line(format_args!("changeset {id}"));
    }
}
