//! `list`, with and without `--watch`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use bcs_model::gateway::CLUSTER_ANNOTATION;
use bcs_model::json::ValueExt;
use bcs_model::text::a_few;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::Session;
use super::console::Console;
use super::table::{self, Table};
use crate::api::{Collection, Event, EventType, ObjectList, Selection, Shape};
use crate::error::Error;
use crate::manifest::Format;
use bcs_model::object::title;

/// As wide as `MODIFIED`, so that the first change does not move the other columns.
const EVENT_HEADING: &str = "EVENT   ";

#[derive(Args)]
pub(super) struct List {
    /// "crd", or a kind's singular, plural, short name or kind, with .GROUP where two groups share it
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    type_name: String,
    /// In every namespace, also spelled -an
    #[arg(short = 'A', long, visible_alias = "an")]
    all_namespaces: bool,
    /// In every cluster of this fleet, in place of --clusterid
    #[arg(long, value_name = "NAME")]
    fleet: Option<String>,
    /// Succeed although some of the fleet's clusters give no answer
    #[arg(long, requires = "fleet")]
    partial: bool,
    #[command(flatten)]
    view: View,
}

/// What to show of a collection, and how.
#[derive(Args)]
pub(super) struct View {
    /// Only objects with these labels, such as "app=web,tier!=test"
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Only objects with these fields, such as "metadata.name=web"
    #[arg(long, value_name = "SELECTOR")]
    field_selector: Option<String>,
    /// How to print them
    #[arg(short, long, visible_alias = "format", default_value = "table", ignore_case = true)]
    output: Output,
    /// Go on to print each change
    #[arg(short, long)]
    watch: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Output {
    Table,
    Wide,
    Json,
    Yaml,
    Name,
}

pub(super) async fn list(session: &Session, list: List) -> Result<()> {
    ensure!(!list.all_namespaces || session.given_namespace.is_none(), "give -ns or -an, not both");
    let api = session.cluster_or_fleet(list.fleet.as_deref())?;
    let kind = api.kind_named(&list.type_name).await?;
    let namespace = if list.all_namespaces { None } else { Some(session.namespace()) };
    let missing = print(api.objects(&kind, namespace), &list.view, &session.console).await?;
    ensure!(
        missing.is_empty() || list.partial,
        "the list is incomplete: it lacks {}; give --partial to accept that",
        a_few(missing)
    );
    Ok(())
}

/// Lists some of the gateway's own resources.
pub(super) async fn show(objects: Collection<'_>, view: &View, console: &Console) -> Result<()> {
    print(objects, view, console).await?;
    Ok(())
}

/// Prints a list, and with `--watch` the changes after it. Returns the members of a fleet that the list lacks. A watch
/// returns none, since it catches up on a member when that is back.
async fn print(objects: Collection<'_>, view: &View, console: &Console) -> Result<BTreeSet<String>> {
    let selection = Selection {
        labels: view.selector.clone().unwrap_or_default(),
        fields: view.field_selector.clone().unwrap_or_default(),
        shape: if matches!(view.output, Output::Table | Output::Wide) { Shape::Rows } else { Shape::Objects },
    };
    loop {
        let list = objects.list(&selection).await?;
        let mut printer = Printer::new(objects, view, &list, console);
        if !view.watch {
            printer.list(list.items);
            return Ok(list.missing_clusters);
        }
        // Print the existing objects as additions, then each change until the output is closed.
        let mut watch = objects.watch(&selection, &list);
        printer.events(
            list.items.into_iter().map(|object| Event { change: EventType::Added, object }).collect(),
        );
        loop {
            if console.failure().is_some() {
                return Ok(BTreeSet::new());
            }
            match watch.next().await {
                Ok(event) => printer.events(vec![event]),
                Err(Error::Refused(status)) if status.code == 410 => break,
                Err(error) => return Err(error.into()),
            }
        }
        console.note("warning: the watch cannot go on from where it was, so the list starts over");
    }
}

struct Printer<'a> {
    console: &'a Console,
    objects: Collection<'a>,
    output: Output,
    table: Table,
    /// Which of the server's columns are shown.
    positions: Vec<usize>,
    shows_namespace: bool,
}

impl<'a> Printer<'a> {
    fn new(objects: Collection<'a>, view: &View, list: &ObjectList, console: &'a Console) -> Self {
        // The client's own columns come first.
        let shows_namespace = objects.kind.namespaced && objects.namespace.is_none();
        let mut headings = Vec::new();
        if view.watch {
            headings.push(EVENT_HEADING);
        }
        if shows_namespace {
            headings.push("namespace");
        }

        // As in kubectl, a column with a priority above 0 is shown only by `-o wide`.
        let mut positions = Vec::new();
        for (position, column) in list.columns.iter().enumerate() {
            if view.output == Output::Wide || column["priority"].as_i64().unwrap_or(0) <= 0 {
                positions.push(position);
                headings.push(column.str_at(&["name"]));
            }
        }
        let table = Table::new(headings);
        Self { console, objects, output: view.output, table, positions, shows_namespace }
    }

    fn list(&mut self, items: Vec<Value>) {
        let list = |items| json!({"apiVersion": "v1", "kind": "List", "items": items});
        match self.output {
            Output::Json => self.console.value(&list(items), Format::Json),
            Output::Yaml => self.console.value(&list(items), Format::Yaml),
            Output::Name => items.iter().for_each(|item| self.console.line(self.name(item))),
            Output::Table | Output::Wide if items.is_empty() => {
                let place = self.objects.namespace.map(|name| format!(" in namespace {name:?}"));
                self.console.note(format_args!(
                    "no {} found{}",
                    self.objects.kind.plural(),
                    place.unwrap_or_default()
                ));
            }
            Output::Table | Output::Wide => self.rows(items.iter().map(|row| (None, row))),
        }
    }

    fn events(&mut self, events: Vec<Event>) {
        let console = self.console;
        match self.output {
            Output::Json => events.iter().for_each(|event| console.json(&json!(event).to_string())),
            Output::Yaml => events.iter().for_each(|event| {
                console.print("---\n");
                console.value(&json!(event), Format::Yaml);
            }),
            Output::Name => events.iter().for_each(|event| console.line(self.name(&event.object))),
            Output::Table | Output::Wide => {
                self.rows(events.iter().map(|event| (Some(event.change), &event.object)));
            }
        }
    }

    /// Names repeat in a fleet, so there they follow their cluster's id.
    fn name(&self, object: &Value) -> String {
        if !self.objects.api.is_fleet() {
            return title(object);
        }
        let cluster = object.str_at(&["metadata", "annotations", CLUSTER_ANNOTATION]);
        format!("{cluster}: {}", title(object))
    }

    fn rows<'r>(&mut self, rows: impl Iterator<Item = (Option<EventType>, &'r Value)>) {
        let rows = rows.map(|(change, row)| {
            let mut cells = Vec::new();
            if let Some(change) = change {
                cells.push(change.to_string());
            }
            if self.shows_namespace {
                cells.push(row["object"].namespace().to_owned());
            }
            cells.extend(table::cells(row, &self.positions));
            cells
        });
        self.console.print(&self.table.lay_out(rows));
    }
}
