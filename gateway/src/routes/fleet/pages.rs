//! All of one source's objects at one revision, read a page at a time.

use bcs_model::status::Status;

use super::bounded::{self, Bounded, USUAL_COUNT};
use super::member_list::Form;
use super::source::{Range, Source};

pub(super) struct Pages {
    source: Source,
    form: Form,
    /// `None` after the last page.
    next: Option<Range>,
}

impl Pages {
    /// Without a revision, the pages are those of the newest.
    pub(super) fn new(source: &Source, form: Form, revision: Option<u64>) -> Self {
        let first = Range { revision, token: String::new(), limit: USUAL_COUNT };
        Self { source: source.clone(), form, next: Some(first) }
    }

    pub(super) fn has_more(&self) -> bool {
        self.next.is_some()
    }

    /// The next page, of about `cap` bytes at most. After a failure, another call asks for the same page.
    pub(super) async fn next(&mut self, cap: usize) -> Result<Option<Bounded>, Status> {
        let Some(range) = self.next.clone() else { return Ok(None) };
        let page = bounded::list(self.source.clone(), self.form, range, cap).await?;
        self.next = None;
        if !page.list.token.is_empty() {
            let limit = page.list.object_size().map_or(USUAL_COUNT, |size| bounded::count_within(cap, size));
            self.next = Some(Range { revision: None, token: page.list.token.clone(), limit: limit.max(1) });
        }
        Ok(Some(page))
    }
}
