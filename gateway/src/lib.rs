//! The gateway: one HTTPS door in front of every cluster.

use std::process::ExitCode;

/// Runs `bcs-gateway` with the process's arguments.
pub fn main() -> ExitCode {
    eprintln!("bcs-gateway: no server is built in yet");
    ExitCode::FAILURE
}
