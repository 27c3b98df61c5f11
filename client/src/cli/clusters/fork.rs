//! `cluster fork`.

use anyhow::{Result, ensure};
use bcs_model::gateway::{ForkRequest, Forked, Moment};
use bcs_model::names;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use crate::cli::Session;
use crate::text::objects;

#[derive(Args)]
pub(in crate::cli) struct Fork {
    /// The cluster to copy
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
    /// The new cluster's id
    new: String,
    /// Copy it as it was at this age, such as 2h, or at this RFC 3339 time [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Remove the fork, with all that it holds, after this long, such as 2h [default: never]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    ttl: Option<u32>,
    /// Also copy the Secrets, as they are now
    #[arg(long)]
    with_secrets: bool,
    /// Make the fork although some objects cannot be had
    #[arg(long)]
    partial: bool,
}

fn seconds(text: &str) -> Result<u32, &'static str> {
    const EXPECTED: &str = "expected a duration such as 90s, 2h or 3d";
    match text.parse() {
        Ok(Moment::Ago(duration)) => duration.as_secs().try_into().map_err(|_| EXPECTED),
        _ => Err(EXPECTED),
    }
}

impl Fork {
    pub(super) async fn run(self, session: &Session) -> Result<()> {
        let Self { id, new, at, ttl, with_secrets, partial } = self;
        ensure!(names::path_segment(&id).is_empty(), "{id:?} cannot be a cluster's id");
        let request = ForkRequest { name: new, at, ttl_seconds: ttl, with_secrets, partial };
        let Forked { name, fork, objects: count, warnings } =
            session.gateway()?.cluster(&id).fork(&request).await?;

        let console = &session.console;
        let count = objects(usize::try_from(count)?);
        console
            .line(format_args!("cluster/{name} forked from {} as of {:.0}, with {count}", fork.of, fork.at));
        warnings.iter().for_each(|warning| console.warning(warning));
        match fork.expires {
            Some(time) => console.note(format_args!("it is removed at {time:.0}")),
            None => console.note(format_args!("it stays until `bcs-client cluster remove {name} --purge`")),
        }
        Ok(())
    }
}
