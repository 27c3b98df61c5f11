//! A list over a whole fleet, in pages.
//!
//! The list is the objects of one source after those of another, in the order of the clusters' ids. A source is a
//! member cluster, or one namespace of it if the caller may read only some. No state is kept between pages. All
//! that the next page needs is in a [`Cursor`], which travels to the caller and back as the continue token.
//!
//! The first page asks every source, most of them for only a few objects. That gives each source's revision, and
//! together those revisions are the list's resource version. It also shows how many objects each source holds at
//! least. Further [waves](wave) of requests fill the page. A later page has only those waves, at the first page's
//! revisions, so all pages show the same state.
//!
//! A short page is answered whole. A long one is streamed, with its `metadata` last, so that the memory of a request
//! depends neither on its limit nor on the fleet.
//!
//! A source that fails is left out, and named in a warning and in `missingClusters`. The list itself fails only if no
//! source answers its first page, if a later page can no longer be read at the first page's revisions, or if a source
//! fails after the headers have gone.
//!
//! In a version or a cursor, a source is named by its `key`, and its position is the revision that was read.

mod page;
mod part;
mod wave;

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bcs_limits::Permit;
use bcs_model::options::ListOptions;
use bcs_model::status::Status;
use futures_util::{StreamExt, stream};

use self::page::{Page, Progress};
use super::FleetRequest;
use super::jobs::{patient_account, run_as};
use super::member_list::Form;
use super::readable::Readable;
use super::version::Cursor;
use crate::protocol::json;

/// What a list counts as while it is being produced.
const RESERVED_BYTES: usize = 8 << 20;
/// A page that is not complete at this length is streamed.
const LONGEST_HELD_PAGE: usize = 4 << 20;
const CHUNK_BYTES: usize = 256 << 10;

/// Answers one page. `form` says whether the caller wants objects or the rows of a table.
pub(super) async fn list(
    fleet: &Arc<FleetRequest>,
    form: Form,
    options: &ListOptions,
    readable: Readable,
) -> Result<Response, Status> {
    let limit = options.limit.map_or(usize::MAX, usize::from);
    let cursor = parse_continue_token(fleet.api.query.text("continue"))?;
    let memory = bcs_limits::reserve_transit(RESERVED_BYTES).await.map_err(bcs_mesos::too_busy)?;
    let mut page = match cursor {
        None => Page::first(readable, form, limit).await,
        Some(cursor) => Page::later(readable, form, limit, cursor)?,
    };

    if page.fill(LONGEST_HELD_PAGE).await? == Progress::Complete {
        let warnings = page.warnings_or_refusal()?;
        return Ok(fleet.respond_json(json::holding(page.render(), memory), &warnings));
    }

    let start = page.begin_stream().await?;
    let warnings = page.warnings_or_refusal()?;
    let account = patient_account();
    let rest =
        stream::try_unfold(Some((page, memory)), move |rest| run_as(account.clone(), next_chunk(rest)));
    Ok(fleet.respond_json(Body::from_stream(stream::iter([Ok(start)]).chain(rest)), &warnings))
}

fn parse_continue_token(token: &str) -> Result<Option<Cursor>, Status> {
    if token.is_empty() {
        return Ok(None);
    }
    match Cursor::parse(token) {
        Some(cursor) => Ok(Some(cursor)),
        None => Err(Status::bad_request("invalid continue token: it was not issued by a fleet")),
    }
}

/// What is left of a streamed page, with the memory that it has reserved. It is `None` after the last chunk.
type Rest = Option<(Page, Option<Permit>)>;

/// An error breaks the body off inside its JSON, so that no client can take a part for the whole.
async fn next_chunk(rest: Rest) -> io::Result<Option<(String, Rest)>> {
    let Some((mut page, memory)) = rest else { return Ok(None) };
    match page.fill(CHUNK_BYTES).await {
        Ok(Progress::Partial) => Ok(Some((page.chunk(), Some((page, memory))))),
        Ok(Progress::Complete) => Ok(Some((page.last_chunk(), None))),
        Err(failure) => {
            tracing::warn!(cause = %failure.message, "a fleet's list was broken off");
            Err(io::Error::other(failure.message))
        }
    }
}
