//! Lists. A continue token names a revision and a key, so every page comes from the first page's snapshot,
//! on any replica, until compaction passes that revision.

use std::sync::Arc;

use axum::body::Body;
use bcs_model::options::{Continue, ListOptions, ReadAt};
use bcs_model::status::{Reason, Status};
use bcs_store::{Entry, Snapshot};
use http::Response;
use serde_json::{Value, json};

use super::accept::Form;
use super::filter::Filter;
use super::{Call, part_of, render, with_warnings};

pub(super) struct Page {
    pub filter: Filter,
    /// Presented.
    pub entries: Vec<Arc<Entry>>,
    pub metadata: Value,
}

impl Call<'_> {
    pub(super) async fn list(&self) -> Result<Response<Body>, Status> {
        let page = self.page(&ListOptions::parse(&self.request.query, false)?).await?;
        self.answer_with(page)
    }

    pub(super) fn answer_with(
        &self,
        Page { filter, entries, mut metadata }: Page,
    ) -> Result<Response<Body>, Status> {
        let (kind, wanted) = (filter.kind, self.wanted(true)?);
        // Kubernetes writes an empty token in a custom kind's list, and none in the others.
        if kind.defined().is_some() && wanted.form == Form::Whole && metadata.get("continue").is_none() {
            metadata["continue"] = "".into();
        }
        let response = render::list(kind.clone(), metadata, entries, wanted)?;
        Ok(with_warnings(response, kind.info().deprecation.as_slice()))
    }

    /// The filter for the kind as this replica now knows it.
    pub(super) fn filter(&self, options: &ListOptions) -> Result<Filter, Status> {
        let kind = self.cluster.catalog.resolve_in(&self.cluster.view.current(), self.target)?;
        part_of(&kind, self.target)?;
        Filter::new(kind, self.target, options)
    }

    pub(super) async fn page(&self, options: &ListOptions) -> Result<Page, Status> {
        let snapshot =
            self.cluster.snapshot(options.at).await.map_err(|status| expired_token(status, options))?;
        let filter = self.filter(options)?;
        let after = options.after.as_ref().map(|after| [filter.kind.prefix.as_str(), after].concat());
        let limit = options.limit.map_or(usize::MAX, usize::from);
        let entries = select(&snapshot, &filter, after.as_deref(), limit).await?;

        let mut metadata = json!({"resourceVersion": snapshot.revision().to_string()});
        if let Some(last) = entries.last().filter(|_| entries.len() == limit) {
            let mut rest = snapshot.range(&filter.prefix, Some(&last.key));
            if rest.next().is_some() {
                let after = last.key.strip_prefix(&filter.kind.prefix).unwrap_or_default().to_owned();
                metadata["continue"] = Continue { revision: Some(snapshot.revision()), after }.token().into();
                if filter.is_everything() {
                    metadata["remainingItemCount"] = (1 + rest.count()).into();
                }
            }
        }
        Ok(Page { filter, entries, metadata })
    }
}

/// The first `limit` matching objects after a key, presented.
pub(super) async fn select(
    snapshot: &Snapshot,
    filter: &Filter,
    after: Option<&str>,
    limit: usize,
) -> Result<Vec<Arc<Entry>>, Status> {
    let mut after: Option<Arc<str>> = after.map(Into::into);
    let mut selected = Vec::new();
    while selected.len() < limit {
        let matching =
            snapshot.range(&filter.prefix, after.as_deref()).filter(|entry| filter.may_match(entry));
        let wanted = limit - selected.len();
        let candidates: Vec<_> = matching.take(wanted).cloned().collect();
        let is_last = candidates.len() < wanted;
        after = candidates.last().map(|entry| entry.key.clone());
        selected.append(&mut filter.finish(candidates).await?);
        if is_last {
            break;
        }
    }
    Ok(selected)
}

/// A client whose snapshot is gone may choose to go on from the same key in the newest one.
fn expired_token(status: Status, options: &ListOptions) -> Status {
    let (Reason::Expired, ReadAt::Exact(_), Some(after)) = (status.reason, options.at, &options.after) else {
        return status;
    };
    let message = "The provided continue parameter is too old to display a consistent list result. Start a new \
                   list, or use the continue token in this answer to get the rest from the newest state.";
    let continue_token = Some(Continue { revision: None, after: after.clone() }.token().into());
    Status { continue_token, ..Status::new(Reason::Expired, message) }
}
