//! A `History` as a response body. Each version's object is read from the database as the client reads the answer.

use std::collections::VecDeque;

use axum::body::Body;
use bcs_model::gateway::{self, ChangesetId, History};
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use bcs_store::{BASELINE, Bodies, Entry, Revision, Version};
use serde_json::{Value, json};

use super::{feed, next_body};
use crate::open::InUse;
use crate::output::{self, Chunks, Output, Rest};
use crate::projection::Projection;
use crate::{key, stored};

/// The revision of a cluster before its first change.
pub(super) const START_OF_LOG: Revision = 0;

/// One item of the answer.
pub(super) struct Item {
    pub change: Version,
    /// The version whose object is shown. It is usually the change itself.
    pub shown: Version,
}

impl From<Version> for Item {
    fn from(change: Version) -> Self {
        Self { shown: change.clone(), change }
    }
}

/// What an answer will hold.
#[derive(Default)]
pub(super) struct Plan {
    pub items: Vec<Item>,
    /// The answer's other fields.
    pub rest: History,
}

impl Plan {
    pub(super) async fn respond(self, cluster: InUse) -> Result<Body, Status> {
        let mut head = json!(self.rest);
        head.remove_at(&["items"]);
        let mut head = head.to_string();
        // The items take the place of the closing brace.
        head.pop();
        let listing = Listing {
            head: Some(head + r#","items":["#),
            bodies: cluster.view.bodies(self.items.iter().map(|item| item.shown.clone())),
            items: self.items.into(),
            has_items: false,
            _cluster: cluster,
        };
        output::begin(listing).await
    }
}

struct Listing {
    /// Keeps the cluster in memory.
    _cluster: InUse,
    /// The text before the first item, until it has been written.
    head: Option<String>,
    items: VecDeque<Item>,
    /// The objects that `items` show, less those that have left the history meanwhile.
    bodies: Bodies,
    has_items: bool,
}

impl Chunks for Listing {
    async fn fill(&mut self, out: &mut Output) -> Result<Rest, Status> {
        out.push(self.head.take().unwrap_or_default());
        while let Some((shown, entry)) = next_body(&mut self.bodies).await? {
            let mut items = std::iter::from_fn(|| self.items.pop_front());
            let Some(item) = items.find(|item| item.shown.revision == shown.revision) else { break };
            self.append(out, &item.change, &entry).await?;
            if out.is_full() {
                return Ok(Rest::More);
            }
        }
        out.push("]}");
        Ok(Rest::None)
    }
}

impl Listing {
    /// Every version in an answer is written here, so none shows a Secret's data.
    async fn append(&mut self, out: &mut Output, change: &Version, entry: &Entry) -> Result<(), Status> {
        let operation = feed::operation_of(change);
        let Version { revision, user, time, changeset, message, .. } = change.clone();
        let changeset = if changeset == BASELINE { None } else { Some(ChangesetId(changeset)) };
        let message = message.unwrap_or_default();
        let mut fields = json!(gateway::Version {
            revision,
            user,
            time,
            changeset,
            message,
            operation,
            object: Value::Null,
        });
        fields.remove_at(&["object"]);
        let mut fields = fields.to_string();
        fields.pop();

        if std::mem::replace(&mut self.has_items, true) {
            out.push(",");
        }
        out.push(fields + r#","object":"#);
        // A Secret is recognised by its key. The request's path could lead to one without resolving to any kind.
        if entry.key.starts_with(key::SECRETS) {
            out.push(secret_outline(&stored::project(entry, &Projection::only([["metadata"]]))?).to_string());
        } else {
            stored::append(out, entry, true);
        }
        out.push("}");
        Ok(())
    }
}

/// What may be shown of a Secret. Labels and annotations are left out, since they can repeat its data.
fn secret_outline(secret: &Value) -> Value {
    let mut outline = json!({"apiVersion": "v1", "kind": "Secret"});
    for field in ["name", "namespace", "uid", "ownerReferences"] {
        outline.put_at(&["metadata", field], secret.at(&["metadata", field]));
    }
    outline
}
