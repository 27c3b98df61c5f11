//! The command line: it parses arguments, calls the library and prints.

mod arguments;
mod changeset;
mod clusters;
mod connection;
mod console;
mod defaults;
mod files;
mod find;
mod fleet_writes;
mod fleets;
mod grants;
mod history;
mod input;
mod list;
mod login;
mod moving;
mod restore_report;
mod session;
mod show;
mod table;
mod tokens;
mod web_console;
mod write_report;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use self::arguments::{Command, CommandLine};
use self::console::Console;
use self::session::Session;
use crate::batch::Action;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let line = arguments::parse(std::env::args_os());
    let console = Console::default();
    // As with diff(1), the exit code 1 of `diff` means that there are differences, so its errors exit with 2.
    let error_code =
        if matches!(line.command, Command::Diff(_)) { ExitCode::from(2) } else { ExitCode::FAILURE };
    let result = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(run(line, console.clone())),
        Err(error) => Err(error.into()),
    };
    let code = match result {
        Ok(code) => code,
        Err(error) => {
            console.error(format_args!("{error:#}"));
            return error_code;
        }
    };
    // A closed pipe is no failure: a reader such as `head` has all that it wants.
    if let Some(error) = console.failure()
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        console.error(format_args!("cannot write the results: {error}"));
        return error_code;
    }
    code
}

async fn run(CommandLine { connection, command }: CommandLine, console: Console) -> Result<ExitCode> {
    let session = || Session::open(&connection, console.clone());
    match command {
        Command::Create(files) => return files::write(&session()?, Action::Create, files).await,
        Command::Update(files) => return files::write(&session()?, Action::Update, files).await,
        Command::Apply(files) => return files::write(&session()?, Action::Apply, files).await,
        Command::Clean(files) => return files::write(&session()?, Action::Clean, files).await,
        Command::Delete(delete) => return files::delete(&session()?, delete).await,
        Command::Inspect(inspect) => show::inspect(&session()?, inspect).await?,
        Command::List(list) => list::list(&session()?, list).await?,
        Command::Template(template) => show::template(&session()?, template).await?,
        Command::History(asked) => history::history(&session()?, asked).await?,
        Command::Rollback(asked) => history::rollback(&session()?, asked).await?,
        Command::Changes(asked) => history::changes(&session()?, asked).await?,
        Command::Revert(asked) => history::revert(&session()?, asked).await?,
        Command::Find(asked) => find::find(&session()?, asked).await?,
        Command::Dump(dump) => moving::dump(&session()?, dump).await?,
        Command::Diff(diff) => return moving::diff(&session()?, diff).await,
        Command::Copy(copy) => moving::copy(&session()?, copy).await?,
        Command::Export => defaults::export(&connection, &console).await?,
        Command::Env => defaults::env(&session()?),
        Command::Login(login) => login.run(&connection, &console).await?,
        Command::Logout => login::logout(&connection, &console).await?,
        Command::Whoami => login::whoami(&session()?).await?,
        Command::Credential => login::credential(&session()?).await?,
        Command::Console(open) => open.run(&session()?).await?,
        Command::Cluster(command) => clusters::run(&session()?, command).await?,
        Command::Fleet(command) => fleets::run(&session()?, command).await?,
        Command::Kubeconfig => clusters::kubeconfig(&session()?).await?,
        Command::Token(command) => tokens::run(&session()?, &connection, command).await?,
        Command::Grant(terms) => grants::grant(&session()?, &connection, terms).await?,
        Command::Revoke(terms) => grants::revoke(&session()?, &connection, terms).await?,
        Command::Grants(view) => grants::list(&session()?, view).await?,
        Command::Completion { shell } => completion(shell, &console),
    }
    Ok(ExitCode::SUCCESS)
}

fn completion(shell: clap_complete::Shell, console: &Console) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "bcs-client", &mut script);
    // For bash, clap_complete spells the dash in our name in two ways, and no subcommand then completes.
    console.print(&String::from_utf8_lossy(&script).replace("bcs__subcmd__client", "bcs__client"));
}
