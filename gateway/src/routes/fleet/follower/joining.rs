//! Reports all the objects of a source of which the caller has seen nothing, without holding them all.

use bcs_model::status::Status;
use tokio::sync::OwnedSemaphorePermit;

use super::{Change, Follower, State};
use crate::routes::fleet::bounded::SMALLEST_CAP;
use crate::routes::fleet::member_list::Item;
use crate::routes::fleet::pages::Pages;
use crate::routes::fleet::version::Position;

/// The cap on a page that a source reads when it has a turn to send its objects.
const PAGE_BYTES: usize = 1 << 20;

/// How far a source that has joined has got with reporting its objects.
pub(in crate::routes::fleet) struct Addition {
    pages: Pages,
    /// The revision of the objects.
    to: u64,
    /// The objects that have been read and not reported.
    items: Vec<Item>,
    /// The room that `items` take while they are the first page.
    room: Option<OwnedSemaphorePermit>,
    has_reported: bool,
    /// Why the last page could not be read.
    failure: Option<Status>,
}

impl Addition {
    /// As in any other state, neither a compaction nor the caller's revoked token is the member's failure.
    pub(super) fn is_failing(&self) -> bool {
        self.failure.as_ref().is_some_and(|cause| !matches!(cause.code, 401 | 410))
    }
}

impl Follower {
    /// Reads a small first page, which fixes the revision at which the source joins.
    pub(super) async fn join(&mut self) -> Result<State, Status> {
        let mut pages = Pages::new(&self.source, self.form, None);
        let Some(first) = pages.next(SMALLEST_CAP).await? else { return Ok(State::Joining) };
        let to = self.accept(&first.list)?;
        let room = self.backlog.try_room_for_first_page(first.list.size());
        let mut items = first.list.items;
        if room.is_none() {
            items = Vec::new();
            pages = Pages::new(&self.source, self.form, Some(to));
        }
        Ok(State::Adding(Box::new(Addition { pages, to, items, room, has_reported: false, failure: None })))
    }

    /// Reports a joining source's objects, page by page. After a failure it goes on from the same page.
    pub(super) async fn add(&mut self, mut addition: Box<Addition>) -> State {
        if let Some(cause) = addition.failure.take() {
            self.wait(Some(&cause)).await;
        }
        let _turn = if addition.pages.has_more() { self.backlog.turn_to_page().await } else { None };
        loop {
            match addition.pages.next(PAGE_BYTES).await {
                Ok(None) => break,
                Ok(Some(page)) => {
                    if !addition.has_reported && addition.items.is_empty() {
                        addition.to = self.accept(&page.list).unwrap_or(addition.to);
                    }
                    addition.items.extend(page.list.items);
                }
                Err(Status { code: 404 | 410, .. }) if addition.has_reported => {
                    return self.lost("no longer has the state that this watch was sending");
                }
                Err(cause @ Status { code: 404, .. }) => return self.failed(None, cause),
                Err(cause) => {
                    // A source of which nothing has been reported can start afresh, whatever it has compacted.
                    if !addition.has_reported {
                        addition.pages = Pages::new(&self.source, self.form, None);
                        addition.items.clear();
                        addition.room = None;
                    }
                    addition.failure = Some(cause);
                    return State::Adding(addition);
                }
            }
            // The last object must carry the revision. It is held back, because all further pages may be empty.
            let last = addition.items.pop();
            for item in addition.items.drain(..) {
                self.report_change(Change::Added, item, Position::Unresumable).await;
                addition.has_reported = true;
            }
            addition.items.extend(last);
            addition.room = None;
        }
        let changes = addition.items.drain(..).map(|item| (Change::Added, item)).collect();
        self.send_last(changes, addition.to).await
    }
}
