//! `token`.

use anyhow::{Context, Result, ensure};
use bcs_model::json::ValueExt;
use clap::{ArgGroup, Subcommand};
use jiff::{Span, SpanRelativeTo, Unit};
use serde_json::{Value, json};

use super::{Session, list};
use crate::error::found;
use crate::kinds::gateway_kind;
use crate::{Selection, WriteOptions};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Issue a token and print it. It cannot be shown again
    Create {
        /// Whose token it is
        #[arg(long, value_name = "NAME")]
        user: String,
        /// One of the user's groups; may be repeated
        #[arg(long = "group", value_name = "NAME")]
        groups: Vec<String>,
        /// How long it works, such as 30m, 24h or 90d
        #[arg(long, default_value = "24h", value_parser = seconds, value_name = "TIME")]
        ttl: i64,
    },
    /// List the tokens that have been issued and not revoked
    List(list::View),
    /// End a token, or all of a user's, open watches included
    #[command(group = ArgGroup::new("which").required(true))]
    Revoke {
        /// The token's name in `token list`, or its jti
        #[arg(group = "which")]
        name: Option<String>,
        /// Revoke every token of this user
        #[arg(long, group = "which", value_name = "NAME")]
        user: Option<String>,
    },
}

fn seconds(text: &str) -> Result<i64> {
    let span: Span = text.parse().ok().context("expected a time such as 30m, 24h or 90d")?;
    let seconds = span.total((Unit::Second, SpanRelativeTo::days_are_24_hours()))?;
    ensure!(seconds >= 1.0, "expected at least a second");
    Ok(seconds as i64)
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    let (api, kind) = (session.gateway()?.own(), gateway_kind("Token"));
    let tokens = api.objects(&kind, None);
    match command {
        Command::Create { user, groups, ttl } => {
            let token = json!({
                "apiVersion": kind.api_version(),
                "kind": "Token",
                "metadata": {"generateName": "token-"},
                "spec": {"user": user, "groups": groups, "expirationSeconds": ttl},
            });
            let issued = tokens.create(&token, WriteOptions::default()).await?;
            session.console.line(issued.str_at(&["status", "token"]));
        }
        Command::List(view) => list::show(tokens, &view, &session.console).await?,
        Command::Revoke { name, user } => {
            let is_meant = |token: &Value| match &name {
                Some(name) => name == token.name() || name == token.uid(),
                None => user.as_deref() == Some(token.str_at(&["spec", "user"])),
            };
            let mut meant = tokens.list(&Selection::default()).await?.items;
            meant.retain(is_meant);
            ensure!(!meant.is_empty(), "no such token: see `bcs-client token list`");
            for token in &meant {
                found(tokens.delete(token.name(), WriteOptions::default()).await)?;
                session.console.line(format_args!("token/{} revoked", token.name()));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_lifetime_is_read_in_seconds() {
        let read = ["90s", "1h30m", "2d", "0s", "-1h", "24", "soon"].map(|text| super::seconds(text).ok());
        assert_eq!(read, [Some(90), Some(5400), Some(172_800), None, None, None, None]);
    }
}
