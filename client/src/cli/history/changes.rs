//! `changes`.

use anyhow::Result;
use bcs_model::gateway::{Change, ChangesetId, Operation};
use bcs_model::object::title;
use bcs_model::text::a_few;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use crate::cli::Session;
use crate::cli::table::Table;
use crate::error::Error;
use crate::history::ChangeFilter;
use crate::manifest::Format;

const USUAL_AGE: &str = "1h";

#[derive(Args)]
pub(in crate::cli) struct Changes {
    /// From this age, such as 30m or 2d, or from this RFC 3339 time [default: 1h, or with --changeset any time]
    #[arg(long, value_name = "TIME", value_parser = NonEmptyStringValueParser::new())]
    since: Option<String>,
    /// Up to this age or time [default: now]
    #[arg(long, value_name = "TIME", value_parser = NonEmptyStringValueParser::new())]
    until: Option<String>,
    /// Only changes to objects of this type
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// Only changes by this user, or by this field manager where they bypassed the gateway
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,
    /// Only the changes of this changeset
    #[arg(long, value_name = "ID")]
    changeset: Option<ChangesetId>,
    /// Also show changes of nothing but a status
    #[arg(long)]
    status: bool,
    /// In every cluster of this fleet, in place of --clusterid
    #[arg(long, value_name = "NAME")]
    fleet: Option<String>,
    /// Print an array, oldest first
    #[arg(short, long, visible_alias = "format", ignore_case = true)]
    output: Option<Format>,
}

pub(in crate::cli) async fn changes(session: &Session, asked: Changes) -> Result<()> {
    let console = &session.console;
    let api = session.cluster_or_fleet(asked.fleet.as_deref())?;
    let resource = match asked.type_name {
        None => None,
        Some(word) => match api.past_or_present_kind_named(&word).await {
            // A fleet cannot tell which kinds its members once had, so there such a kind is spelled out.
            Err(Error::UnknownType { .. }) if api.is_fleet() && word.contains('.') => Some(word),
            kind => Some(kind?.plural().to_string()),
        },
    };
    let usual_age =
        if asked.changeset.is_none() && asked.until.is_none() { Some(USUAL_AGE.to_owned()) } else { None };
    let filter = ChangeFilter {
        since: asked.since.or(usual_age),
        until: asked.until,
        resource,
        // An exported namespace would narrow the feed unnoticed.
        namespace: session.given_namespace.clone(),
        user: asked.user,
        changeset: asked.changeset,
        status: asked.status,
        omits_defaults: false,
    };

    let mut feed = api.changes(&filter).await?;
    feed.items.reverse();
    if let Some(format) = asked.output {
        console.value(&json!(feed.items), format);
    } else if feed.items.is_empty() {
        let span = filter.since.map(|since| format!(" since {since}; --since looks further back"));
        console.note(format_args!("no changes found{}", span.unwrap_or_default()));
    } else {
        let mut headings = vec!["Time", "Changeset", "User", "Change", "Namespace", "Object", "Message"];
        if api.is_fleet() {
            headings.insert(1, "Cluster");
        }
        console.print(
            &Table::new(headings).lay_out(feed.items.into_iter().map(|change| row(change, api.is_fleet()))),
        );
    }

    feed.gaps.iter().for_each(|gap| console.warning(&gap.to_string()));
    if !feed.unrecorded_clusters.is_empty() {
        let clusters = a_few(&feed.unrecorded_clusters);
        console.warning(&format!(
            "no history is kept of {clusters}; `bcs-client cluster update ID --record` begins one"
        ));
    }
    Ok(())
}

fn row(change: Change, with_cluster: bool) -> Vec<String> {
    let what = match change.operation {
        _ if change.pending => "terminating",
        Operation::Create => "created",
        Operation::Update => "updated",
        Operation::Delete => "deleted",
    };
    let user = if change.direct { format!("{} (direct)", change.user) } else { change.user };
    let object = title(
        &json!({"apiVersion": change.api_version, "kind": change.kind, "metadata": {"name": change.name}}),
    );
    let mut cells = vec![
        format!("{:.0}", change.time),
        change.changeset.to_string(),
        user,
        what.into(),
        change.namespace,
        object,
        change.message,
    ];
    if with_cluster {
        cells.insert(1, change.cluster);
    }
    cells
}
