//! The `bcs-gateway` program: its flags, its commands, and the start and end of serving.

mod cli;
mod commands;
mod envtest;
mod logging;
mod memory;
mod start;
mod welcome;

use std::process::ExitCode;

use clap::Parser;

use self::cli::{Cli, Command, LogFormat};

// A write builds and drops a tree of small JSON values, so the allocator is much of its cost.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs `bcs-gateway` with the process's arguments.
pub fn main() -> ExitCode {
    if let Some(outcome) = envtest::run_if_linked() {
        return exit(LogFormat::Text, outcome);
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return refuse_arguments(&error),
    };
    // Only a serving gateway and an agent have a log. A command's output is for whoever ran it.
    let mut format = LogFormat::Text;
    if matches!(cli.command, None | Some(Command::Agent(_))) {
        format = cli.serve.log_format;
        logging::start(format, cli.serve.log.clone());
    }
    exit(format, run(cli))
}

fn exit(format: LogFormat, outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logging::report_failure(format, &format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn refuse_arguments(error: &clap::Error) -> ExitCode {
    const USAGE_ERROR: u8 = 2;
    // To clap, `--help` and `--version` are errors too, which go to standard output.
    if !error.use_stderr() || matches!(logging::format_in_arguments(), LogFormat::Text) {
        error.exit();
    }
    logging::report_failure(LogFormat::Json, error.to_string().trim_end());
    ExitCode::from(USAGE_ERROR)
}

fn run(Cli { command, state, serve }: Cli) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    match command {
        None => runtime.block_on(start::serve(&state, serve, None)),
        Some(command) => runtime.block_on(commands::run(command, &state)),
    }
}
