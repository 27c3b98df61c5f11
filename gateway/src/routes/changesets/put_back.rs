//! Undoing the writes of a changeset that has failed halfway, in a cluster without atomic commits.

use std::collections::HashMap;

use axum::body::Bytes;
use bcs_model::codec;
use bcs_model::json::ValueExt;
use bcs_model::object::{Identity, SET_BY_CONTROLLERS, assigned};
use bcs_model::request::Target;
use bcs_model::status::{Reason, Status};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::restore::{self, Restorer};
use super::{Context, Method, Mode, Writer, Written};
use crate::protocol::{json, key_of};

/// How often an object is read again because a controller has written it meanwhile.
const ATTEMPTS: usize = 5;

/// The objects that a run has written, in the order of their first writes.
#[derive(Default)]
pub(super) struct Journal {
    entries: Vec<Entry>,
    by_path: HashMap<String, usize>,
}

/// Objects are kept as JSON, which takes far less memory than a parsed one.
struct Entry {
    target: Target,
    before: Option<Bytes>,
    after: After,
}

enum After {
    Written(Bytes),
    Deleted,
    /// The write got no answer.
    Unknown,
    /// The write has ended with an internal error, before or after it was stored.
    Failed,
}

impl Journal {
    pub(super) fn note(
        &mut self,
        method: Method,
        target: &Target,
        before: Option<&Value>,
        outcome: &Result<Written, Status>,
    ) {
        let text = |object: &Value| Bytes::from(object.to_string());
        let after = match outcome {
            Ok(_) if method == Method::Delete => After::Deleted,
            Ok(written) => written.after.as_ref().map_or(After::Unknown, |after| After::Written(text(after))),
            Err(failure) if failure.code == 504 => After::Unknown,
            Err(failure) if failure.code == 500 => After::Failed,
            Err(_) => return,
        };
        let index = *self.by_path.entry(key_of(target)).or_insert(self.entries.len());
        match self.entries.get_mut(index) {
            // What an earlier write has made is still to be put back. If this one was stored too, that shows as a change.
            Some(_) if matches!(after, After::Failed) => {}
            Some(entry) => entry.after = after,
            None => self.entries.push(Entry { target: target.clone(), before: before.map(text), after }),
        }
    }
}

/// Undoes the writes, the last one first. Returns what could not be undone, each with the reason.
pub(super) async fn run(context: &Context, journal: Journal) -> Vec<String> {
    let never = CancellationToken::new();
    let writer = Writer::new(context, &*context.cluster.driver, Mode::PuttingBack, &never);
    let mut left = Vec::new();
    for entry in journal.entries.iter().rev() {
        let mut outcome = put_back(&writer, entry).await;
        for _ in 1..ATTEMPTS {
            if outcome.as_ref().is_err_and(restore::is_outdated) {
                outcome = put_back(&writer, entry).await;
            }
        }
        if let Err(failure) = outcome {
            let Target { namespace, name, .. } = &entry.target;
            let within = namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
            left.push(format!(
                "{} {:?}{within}: {failure}",
                entry.target.qualified(),
                name.as_deref().unwrap_or_default()
            ));
        }
    }
    left
}

async fn put_back(writer: &Writer<'_>, Entry { target, before, after }: &Entry) -> Result<(), Status> {
    let parse = |text: &Bytes| codec::wrapping_json(text).map_err(json::unreadable);
    let refuse = |why: &str| Err(Status::new(Reason::Conflict, why));
    let content = |object: &Value| assigned::content(object, SET_BY_CONTROLLERS);
    if target.name.as_deref().is_none_or(str::is_empty) {
        return refuse("it may have been created, under a name that is not known");
    }
    let before = before.as_ref().map(parse).transpose()?;
    let live = writer.peek(target).await?;
    let written = match (after, &live) {
        (After::Written(written), _) => Some(parse(written)?),
        (After::Unknown, _) if live.as_ref().map(content) == before.as_ref().map(content) => {
            return refuse("its write got no answer, and may still arrive");
        }
        (After::Unknown, _) => return refuse("its write got no answer, and it has changed"),
        (After::Failed, _) if live.as_ref().map(content) == before.as_ref().map(content) => return Ok(()),
        (After::Failed, _) => return refuse("its write has failed, and yet it has changed"),
        (After::Deleted, _) => None,
    };

    let Some(before) = before else {
        return match (live, written) {
            (Some(live), Some(written)) if live.uid() == written.uid() => {
                restore::remove(writer, target, &live).await.map(drop)
            }
            _ => Ok(()),
        };
    };
    let kind = writer.kind(before.str_at(&["apiVersion"]), before.str_at(&["kind"]), false).await?;
    let restorer =
        Restorer { writer, kind: &kind.ok_or_else(Status::no_such_path)?, target, validation: "Ignore" };
    match (live, written) {
        (None, None) if Identity::of(&before).is_definition_or_namespace() => {
            refuse("it has been deleted with all that it held")
        }
        (None, None) => restorer.recreate(&before).await.map(drop),
        (Some(_), None) => refuse("its deletion has begun"),
        (Some(live), Some(written)) if content(&live) == content(&written) => {
            restorer.rewrite(&before, &live, Some(&written)).await.map(drop)
        }
        (_, Some(_)) => refuse("somebody else has changed it since"),
    }
}
