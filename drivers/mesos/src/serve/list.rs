//! Lists. A continue token names a revision and a key, so every page comes from the first page's snapshot,
//! on any replica, until compaction passes that revision.

use axum::body::Body;
use bcs_model::options::{Continue, ListOptions, ReadAt};
use bcs_model::status::{Reason, Status};
use bcs_store::Snapshot;
use http::Response;
use serde_json::{Value, json};

use super::accept::Form;
use super::filter::Filter;
use super::selection::Selection;
use super::{Call, listing, with_warnings};
use crate::cost;

/// One page of a list, or all of it if the caller set no limit.
pub(super) struct Page {
    pub entries: Selection,
    /// The list's own `metadata`.
    pub metadata: Value,
}

impl Call<'_> {
    pub(super) async fn list(&self) -> Result<Response<Body>, Status> {
        let mut options = ListOptions::parse(&self.request.query, false)?;
        // Each page would have to read the whole collection from the history again. A server may ignore the limit.
        if self.cluster.is_past() {
            options.limit = None;
        }
        let page = self.page(&options).await?;
        self.answer_with(page).await
    }

    pub(super) async fn answer_with(
        &self,
        Page { entries, mut metadata }: Page,
    ) -> Result<Response<Body>, Status> {
        let wanted = self.wanted(true)?;
        let kind = entries.filter.kind.clone();
        // Kubernetes writes an empty token in a custom kind's list, and none in the others.
        if kind.is_custom() && wanted.form == Form::Whole && metadata.get("continue").is_none() {
            metadata["continue"] = "".into();
        }
        let response = listing::respond_with(metadata, entries, wanted).await?;
        Ok(with_warnings(response, kind.info().deprecation.as_slice()))
    }

    /// The filter for the kind as this replica now knows it.
    pub(super) async fn filter(&self, options: &ListOptions) -> Result<Filter, Status> {
        let kind = self.cluster.catalog.resolve_in(&self.cluster.current(), self.target).await?;
        kind.part(self.target)?;
        Filter::new(kind, self.target, options)
    }

    pub(super) async fn page(&self, options: &ListOptions) -> Result<Page, Status> {
        let snapshot =
            self.cluster.snapshot(options.at).await.map_err(|status| expired_token(status, options))?;
        let filter = self.filter(options).await?;
        let after =
            options.resume.as_ref().map(|resume| [filter.kind.prefix.as_str(), &resume.after].concat());
        let mut metadata = json!({"resourceVersion": snapshot.revision().to_string()});
        let Some(limit) = options.limit.map(usize::from) else {
            return Ok(Page { entries: Selection::all(snapshot, filter, after.as_deref()).await?, metadata });
        };
        let entries = Selection::first(&snapshot, filter, after.as_deref(), limit).await?;

        // A full page gets a continue token if any key follows it, whether or not that object matches.
        let filter = &entries.filter;
        if entries.found().len() == limit
            && let Some(last) = entries.found().last()
            && snapshot.range(&filter.prefix, Some(&last.key)).next().is_some()
        {
            let mut remaining = None;
            if filter.is_everything() {
                let from_here =
                    count_from(&snapshot, &filter.prefix, options.resume.as_ref(), after.as_deref()).await?;
                remaining = Some(from_here.saturating_sub(limit as u64));
                metadata["remainingItemCount"] = remaining.into();
            }
            let after = last.key.strip_prefix(&filter.kind.prefix).unwrap_or_default().to_owned();
            metadata["continue"] =
                Continue { revision: Some(snapshot.revision()), after, remaining }.token().into();
        }
        Ok(Page { entries, metadata })
    }
}

/// How many objects there are in a page and after it. Only a token without that number makes it necessary to count.
async fn count_from(
    snapshot: &Snapshot,
    prefix: &str,
    resume: Option<&Continue>,
    after: Option<&str>,
) -> Result<u64, Status> {
    match resume {
        None => Ok(snapshot.count(prefix)),
        Some(Continue { remaining: Some(remaining), .. }) => Ok(*remaining),
        Some(_) => {
            cost::step_aside().await?;
            Ok(snapshot.range(prefix, after).count() as u64)
        }
    }
}

/// If a continue token's snapshot is gone, offers a token that goes on from the same key in the newest snapshot.
fn expired_token(status: Status, options: &ListOptions) -> Status {
    let Some(resume) = &options.resume else { return status };
    if status.reason != Reason::Expired || !matches!(options.at, ReadAt::Exact(_)) {
        return status;
    }
    let message = "The provided continue parameter is too old to display a consistent list result. Start a new \
                   list, or use the continue token in this answer to get the rest from the newest state.";
    let resume = Continue { revision: None, after: resume.after.clone(), remaining: None };
    Status { continue_token: Some(resume.token().into()), ..Status::new(Reason::Expired, message) }
}
