//! The command line and library for the gateway.

use std::process::ExitCode;

use clap::Parser;

/// Manages custom resources in Kubernetes and Mesos-style clusters through the gateway.
#[derive(Parser)]
#[command(name = "bcs-client", version, arg_required_else_help = true)]
struct CommandLine {}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    CommandLine::parse();
    ExitCode::SUCCESS
}
