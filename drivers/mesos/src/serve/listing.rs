//! A list as a response body, which is written as the client reads it.

use axum::body::Body;
use bcs_model::accept::Encoding;
use bcs_model::codec;
use bcs_model::status::Status;
use bcs_store::Entry;
use http::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::accept::{Form, Wanted};
use super::render::{self, JSON, YAML};
use super::respond;
use super::selection::Selection;
use crate::output::{self, CHUNK_BYTES, Chunks, Output, Rest};
use crate::stored;

pub(super) async fn respond_with(
    metadata: Value,
    entries: Selection,
    wanted: Wanted,
) -> Result<Response<Body>, Status> {
    let kind = &entries.filter.kind;
    let mut head = match wanted.form {
        Form::Whole => json!({"kind": kind.info().names.list_kind, "apiVersion": kind.api_version}),
        Form::Metadata(api_version) => {
            json!({"kind": "PartialObjectMetadataList", "apiVersion": api_version})
        }
        Form::Table(api_version, _) => {
            let columns = kind.resource.strategy.columns();
            json!({"kind": "Table", "apiVersion": api_version, "columnDefinitions": columns})
        }
    };
    head["metadata"] = metadata;
    let media_type = if wanted.encoding == Encoding::Json { JSON } else { YAML };
    let listing = Listing { head: Some(head), entries, wanted, now: Timestamp::now() };
    Ok(respond(media_type, output::begin(listing).await?))
}

/// What a list has yet to write.
struct Listing {
    /// The list without its items, until it has been written with the first item.
    head: Option<Value>,
    entries: Selection,
    wanted: Wanted,
    /// The time that a table's ages count up to.
    now: Timestamp,
}

impl Chunks for Listing {
    async fn fill(&mut self, out: &mut Output) -> Result<Rest, Status> {
        out.expect(CHUNK_BYTES + CHUNK_BYTES / 8);
        let purpose = self.wanted.purpose();
        while let Some(served) = self.entries.next(purpose).await? {
            self.begin_item(out);
            match self.wanted.encoding {
                Encoding::Json => self.append_json(out, &served.entry)?,
                Encoding::Yaml => {
                    let item = render::parsed(|json| self.append_json(json, &served.entry))?;
                    out.push(codec::to_yaml(&Value::Array(vec![item])));
                }
            }
            out.keep(served.room);
            if out.is_full() {
                return Ok(Rest::More);
            }
        }
        self.end(out);
        Ok(Rest::None)
    }
}

impl Listing {
    /// The name of the field that holds the items.
    fn items(&self) -> &'static str {
        if matches!(self.wanted.form, Form::Table(..)) { "rows" } else { "items" }
    }

    /// Writes what comes before an item. Before the first, that is the rest of the list's fields.
    fn begin_item(&mut self, out: &mut Output) {
        match (self.head.take(), self.wanted.encoding) {
            (None, Encoding::Json) => out.push(","),
            (None, Encoding::Yaml) => {}
            (Some(head), Encoding::Json) => {
                // The items take the place of the closing brace.
                let mut fields = head.to_string();
                fields.pop();
                out.push(format!(r#"{fields},"{}":["#, self.items()));
            }
            (Some(head), Encoding::Yaml) => out.push(format!("{}{}:\n", codec::to_yaml(&head), self.items())),
        }
    }

    fn end(&mut self, out: &mut Output) {
        match self.head.take() {
            Some(mut empty) => {
                empty[self.items()] =
                    if matches!(self.wanted.form, Form::Metadata(_)) { Value::Null } else { json!([]) };
                out.push(render::text(&empty, self.wanted.encoding));
            }
            None if self.wanted.encoding == Encoding::Json => out.push("]}\n"),
            None => {}
        }
    }

    fn append_json(&self, out: &mut Output, entry: &Entry) -> Result<(), Status> {
        let kind = &self.entries.filter.kind;
        match self.wanted.form {
            // Kubernetes leaves the type out of a built-in kind's items.
            Form::Whole => stored::append(out, entry, !kind.is_built_in()),
            Form::Metadata(api_version) => render::append_metadata(out, entry, api_version)?,
            Form::Table(api_version, row_object) => {
                render::append_row(out, kind, entry, api_version, row_object, self.now)?
            }
        }
        Ok(())
    }
}
