//! `find`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use bcs_model::text::a_few;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::Session;
use super::table::Table;
use crate::manifest::Format;
use crate::search::{Findings, Match, search};

const CONCURRENT_CLUSTERS: usize = 4;

#[derive(Args)]
pub(super) struct Find {
    /// A part of the name, in any letter case
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    text: String,
    /// In every cluster of this fleet, in place of --clusterid
    #[arg(long, value_name = "NAME")]
    fleet: Option<String>,
    /// Succeed although some clusters or types give no answer
    #[arg(long)]
    partial: bool,
    /// Print an array
    #[arg(short, long, visible_alias = "format", ignore_case = true)]
    output: Option<Format>,
}

pub(super) async fn find(session: &Session, Find { text, fleet, partial, output }: Find) -> Result<()> {
    let console = &session.console;
    let api = session.cluster_or_fleet(fleet.as_deref())?;
    let clusters = match &fleet {
        Some(fleet) => api.gateway.members(fleet).await?.iter().map(|id| api.gateway.cluster(id)).collect(),
        None => vec![api],
    };

    let namespace = session.given_namespace.as_deref();
    let mut searches = stream::iter(&clusters)
        .map(async |api| (api, search(api, &text, namespace).await))
        .buffered(CONCURRENT_CLUSTERS);
    let mut all = Findings::default();
    while let Some((api, findings)) = searches.next().await {
        match findings {
            Ok(Findings { matches, forbidden, gaps }) => {
                all.matches.extend(matches);
                all.forbidden.extend(forbidden);
                all.gaps.extend(gaps);
            }
            Err(error) if fleet.is_some() => all.gaps.push(format!("{api}: {error}")),
            Err(error) => return Err(error.into()),
        }
    }

    if let Some(format) = output {
        console.value(&json!(all.matches), format);
    } else if all.matches.is_empty() {
        console.note(format_args!("no object has {text:?} in its name"));
    } else {
        console.print(
            &Table::new(["Cluster", "Namespace", "Type", "Name"]).lay_out(all.matches.into_iter().map(row)),
        );
    }
    if !all.forbidden.is_empty() {
        let kinds = Vec::from_iter(BTreeSet::from_iter(all.forbidden));
        console.note(format_args!("not searched, since you may not list them: {}", a_few(&kinds)));
    }
    all.gaps.iter().for_each(|gap| console.warning(&format!("cannot search {gap}")));
    ensure!(all.gaps.is_empty() || partial, "the search is incomplete; give --partial to accept that");
    Ok(())
}

/// The type is written as `-t` takes it.
fn row(Match { cluster, namespace, api_version, kind, name }: Match) -> Vec<String> {
    let group = api_version.split_once('/').map(|(group, _)| format!(".{group}"));
    vec![cluster, namespace, kind.to_lowercase() + &group.unwrap_or_default(), name]
}
