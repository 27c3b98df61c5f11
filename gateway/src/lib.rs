//! The gateway: one HTTPS door in front of every cluster.
//!
//! `pipeline` is the place to start reading: it shows every step that a request takes.

mod access;
mod audit;
mod bcs;
mod cli;
mod commands;
mod driver;
mod exchange;
mod files;
mod fleet;
mod history;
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

use self::cli::Cli;

// A write builds and drops a tree of small JSON values, so the allocator is much of its cost.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    let runtime = tokio::runtime::Runtime::new()?;
    match command {
        None => runtime.block_on(start::serve(&state, serve)),
        Some(command) => runtime.block_on(commands::run(command, &state)),
    }
}
