//! The list of commands, and parsing the command line.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use super::connection::Connection;
use super::{clusters, files, find, fleets, grants, history, list, login, moving, show, tokens, web_console};

/// Manages custom resources in Kubernetes and Mesos-style clusters through the gateway
#[derive(Parser)]
#[command(name = "bcs-client", version)]
pub(super) struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create the objects in files
    #[command(mut_arg("files", |files| files.required(true)))]
    Create(files::Files),
    /// Replace existing objects with what files say, removing all that the files leave out
    #[command(mut_arg("files", |files| files.required(true)))]
    Update(files::Files),
    /// Create objects or give them the values in files, keeping what others have set
    Apply(files::Files),
    /// Delete the objects that files or standard input name, if they exist
    Clean(files::Files),
    /// Delete one object, or those that files name
    Delete(files::Delete),
    /// Print one object
    #[command(alias = "get")]
    Inspect(show::Inspect),
    /// List the objects of a type, and optionally watch them
    List(list::List),
    /// Print a starter file for a type, made from its schema
    Template(show::Starter),
    /// Show who changed an object and how, or list the deleted objects of a type
    History(history::History),
    /// Undo an object's last change or its deletion; a definition or namespace brings its objects back
    Rollback(history::Rollback),
    /// List who changed what, in every kind
    Changes(history::Changes),
    /// Undo a changeset's creates, changes and deletes
    Revert(history::Revert),
    /// Find objects of any kind by a part of their name
    Find(find::Find),
    /// Save all that users made as a folder of files, which `apply` takes back
    Dump(moving::Dump),
    /// Show what applying files would change, or how clusters differ; exits with 1 if anything does, and 2 on an error
    Diff(moving::Diff),
    /// Copy all that users made to another cluster, with status and owners
    Copy(moving::Copy),
    /// Save --clusterid and --namespace as the defaults
    Export,
    /// Show the settings in use
    Env,
    /// Sign in to a gateway, with a browser or a token
    Login(login::LogIn),
    /// Forget the login, and end its session at the issuer
    Logout,
    /// Show who the gateway takes you for
    Whoami,
    /// Print the login's token for kubectl; a kubeconfig from `kubeconfig` runs this
    Credential,
    /// Open the web console in a browser, signed in as you
    Console(web_console::Open),
    /// Add, update, fork, list and remove clusters
    #[command(subcommand)]
    Cluster(clusters::Command),
    /// Add, list and remove fleets: sets of clusters that --fleet works on
    #[command(subcommand)]
    Fleet(fleets::Command),
    /// Print a kubeconfig with a context for each cluster that you may use
    Kubeconfig,
    /// Issue, list and revoke tokens
    #[command(subcommand)]
    Token(tokens::Command),
    /// Give a user or group a role on --clusterid or --fleet, and with -ns only in those namespaces, such as 'team-*'
    Grant(grants::NewGrant),
    /// Take back what `grant` gave with the same flags
    Revoke(grants::Terms),
    /// List your grants, or as an administrator all
    Grants(list::View),
    /// Print the completion script for a shell
    Completion { shell: clap_complete::Shell },
}

/// Reads the command line, or exits with what is wrong with it.
pub(super) fn parse(arguments: impl IntoIterator<Item = OsString>) -> CommandLine {
    let line = CommandLine::try_parse_from(with_bcs_spellings(arguments)).unwrap_or_else(|mut error| {
        // Those who know kubectl reach for -n. It is unknown to some commands, and clashes with -f in `delete`.
        let is_blamed = |kind| {
            error.get(kind).is_some_and(|blamed| {
                let blamed = blamed.to_string();
                blamed == "-n" || blamed.starts_with("--name ")
            })
        };
        let is_misplaced = matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::ArgumentConflict);
        if is_misplaced && (is_blamed(ContextKind::InvalidArg) || is_blamed(ContextKind::PriorArg)) {
            let tip = "as in BCS, -n is an object's name; for a namespace, use -ns";
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error.exit()
    });
    if line.connection.namespaces.len() > 1 && !matches!(line.command, Command::Grant(_) | Command::Revoke(_))
    {
        let message =
            "the argument '--namespace' cannot be used multiple times, except with grant and revoke";
        CommandLine::command().error(ErrorKind::ArgumentConflict, message).exit();
    }
    line
}

/// BCS takes long flags after one dash, as in `-ns`, which would otherwise read as `-n s`.
fn with_bcs_spellings(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let command = CommandLine::command();
    let respelled = |argument: OsString| {
        let Some(flag) = argument.to_str().and_then(|text| text.strip_prefix('-')) else { return argument };
        let name = flag.split_once('=').map_or(flag, |(name, _value)| name);
        if has_long_flag(&command, name) { format!("--{flag}").into() } else { argument }
    };
    arguments.into_iter().map(respelled).collect()
}

fn has_long_flag(command: &clap::Command, name: &str) -> bool {
    let is_named =
        |flag: &clap::Arg| flag.get_long_and_visible_aliases().is_some_and(|all| all.contains(&name));
    command.get_arguments().any(is_named) || command.get_subcommands().any(|inner| has_long_flag(inner, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_declared_commands_are_consistent() {
        CommandLine::command().debug_assert();
    }

    #[test]
    fn long_flags_may_follow_one_dash() {
        let given = ["list", "-ns", "a", "-ns=b", "-an", "-name", "-n", "ns", "--ns", "-", "-ojson"];
        let read = ["list", "--ns", "a", "--ns=b", "--an", "--name", "-n", "ns", "--ns", "-", "-ojson"];
        assert_eq!(with_bcs_spellings(given.map(OsString::from)), read);
    }
}
