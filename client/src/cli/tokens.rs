//! `token`.

mod revoke;

use anyhow::{Context, Result, ensure};
use bcs_model::gateway::{MAX_TOKEN_SECONDS, NewMetadata, Spec, TokenSpec, TokenStatus};
use clap::{ArgGroup, Subcommand};
use jiff::{Span, SpanRelativeTo, Unit};
use serde::Deserialize;

use self::revoke::Which;
use super::connection::Connection;
use super::{Session, list};
use crate::api::WriteOptions;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Issue a token and print it. It cannot be shown again. With --clusterid, it is valid for that cluster alone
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
    /// End a token, or all of a user's, with the service-account tokens that they led to and their open watches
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

pub(super) fn seconds(text: &str) -> Result<i64> {
    let span: Span = text.parse().ok().context("expected a time such as 30m, 24h or 90d")?;
    ensure!(
        span.get_years() == 0 && span.get_months() == 0,
        "years and months have no fixed length: give days, such as 365d for a year or 30d for a month"
    );
    let seconds = span.total((Unit::Second, SpanRelativeTo::days_are_24_hours()))?;
    ensure!(seconds >= 1.0, "expected at least a second");
    ensure!(seconds <= MAX_TOKEN_SECONDS as f64, "expected at most 3650d");
    Ok(seconds as i64)
}

pub(super) async fn run(session: &Session, connection: &Connection, command: Command) -> Result<()> {
    let api = session.gateway()?.own();
    let kind = TokenSpec::resource_info();
    let tokens = api.objects(&kind, None);
    match command {
        Command::Create { user, groups, ttl } => {
            // Only the flag counts. An exported default must not narrow a token unasked.
            let spec = TokenSpec {
                user,
                groups,
                cluster: connection.clusterid.clone(),
                agent: false,
                expiration_seconds: ttl,
            };
            let token = spec.manifest(NewMetadata::generated("token-"));
            let issued = tokens.create(&token, WriteOptions::default()).await?;
            let status = TokenStatus::deserialize(&issued["status"]).context("the answer holds no token")?;
            session.console.line(status.token);
        }
        Command::List(view) => list::show(tokens, &view, &session.console).await?,
        Command::Revoke { name, user } => {
            let which = match name {
                Some(name) => Which::Named(name),
                None => Which::OfUser(user.context("give a token's name or --user")?),
            };
            let bearer = session
                .fresh_login()
                .await?
                .map_or_else(|| session.settings.bcs_token.clone(), |login| login.token);
            revoke::run(&api, &bearer, &session.console, &which).await?;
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
