//! The gateway: one HTTPS door in front of every cluster.
//!
//! `pipeline` is the place to start reading: it shows every step that a request takes.

mod access;
mod audit;
mod bcs;
mod cli;
mod driver;
mod exchange;
mod files;
mod identity;
mod json;
mod keys;
mod limits;
mod metrics;
mod openapi;
mod pages;
mod pipeline;
mod registry;
mod reload;
mod route;
mod server;
mod start;
mod stream;
mod welcome;

use std::process::ExitCode;

use clap::Parser;

use self::cli::{Cli, Command, KeysCommand};
use self::identity::Signer;
use self::keys::{Keys, SecretFile};

/// Runs `bcs-gateway` with the process's arguments.
pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bcs-gateway: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { command, state, serve }: Cli) -> anyhow::Result<()> {
    let keys_dir = state.keys_dir()?;
    let signing = SecretFile::signing(&keys_dir);
    match command {
        None => tokio::runtime::Runtime::new()?.block_on(start::serve(&state, serve))?,
        Some(Command::RecoveryToken) => println!("{}", Signer::new(&signing.read()?)?.issue_for_recovery()?),
        Some(Command::Keys(KeysCommand::Init)) => {
            Keys::open(&keys_dir)?;
            eprintln!("The keys are in {}.", keys_dir.display());
        }
        Some(Command::Keys(KeysCommand::RotateSigning)) => {
            signing.rotate()?;
            eprintln!("New tokens are signed with a new key. Earlier ones work until `keys retire-signing`.");
        }
        Some(Command::Keys(KeysCommand::RetireSigning)) => {
            eprintln!("Earlier signing keys retired: {}.", signing.retire()?);
        }
    }
    Ok(())
}
