//! What a page knows and holds of one source's objects that it has not taken yet.

use std::collections::VecDeque;
use std::sync::Arc;

use bcs_model::status::Status;

use crate::routes::fleet::member_list::{Column, MemberList};
use crate::routes::fleet::source::Source;
use crate::routes::fleet::version::{Position, ResumePoint};

pub(super) struct Part {
    pub source: Source,
    /// The revision that the objects are from. It is `None` until the source has answered the first page.
    pub position: Option<Position>,
    /// The least number of objects that are left, including those that are held.
    pub left: usize,
    /// Where the next request starts. It is `None` once the member has sent its last object.
    pub next: Option<ResumePoint>,
    /// `None` until the source has answered this page.
    pub columns: Option<Arc<[Column]>>,
    /// The mean size of the objects in the last answer that had any.
    pub object_size: Option<usize>,
    /// Why the last request failed. The source is then not asked again.
    pub failure: Option<Status>,
    /// Whether an earlier page has some of the objects.
    pub was_sent_in_part: bool,
    pub held_count: usize,
    pub held_bytes: usize,
    held: VecDeque<Batch>,
}

/// What is left of one answer.
struct Batch {
    /// The place of its first object. A member has no token for the middle of an answer, so this is the token of the
    /// request and a number of objects to skip.
    start: ResumePoint,
    list: MemberList,
}

impl Part {
    pub(super) fn new(source: Source, position: Option<Position>, left: usize, start: ResumePoint) -> Self {
        Self {
            source,
            position,
            left,
            was_sent_in_part: start != ResumePoint::default(),
            next: Some(start),
            columns: None,
            object_size: None,
            failure: None,
            held_count: 0,
            held_bytes: 0,
            held: VecDeque::new(),
        }
    }

    /// Whether the source may have objects that have not been taken.
    pub(super) fn has_more(&self) -> bool {
        self.held_count > 0 || self.next.is_some()
    }

    /// Whether an answer is waiting to be taken. Even an empty one tells the list's kind and columns.
    pub(super) fn holds_answer(&self) -> bool {
        !self.held.is_empty()
    }

    /// The place of the first object that has not been taken.
    pub(super) fn resume_point(&self) -> ResumePoint {
        self.held.front().map(|batch| &batch.start).or(self.next.as_ref()).cloned().unwrap_or_default()
    }

    /// Keeps the answer to a request that started at `next`.
    pub(super) fn hold(&mut self, mut list: MemberList) {
        let start = self.next.take().unwrap_or_default();
        self.columns = Some(list.columns.clone());
        self.object_size = list.object_size().or(self.object_size);

        // Drop the objects that earlier pages have sent. A short answer may not hold all of them.
        let repeated = start.already_sent.min(list.items.len());
        list.items.drain(..repeated);
        self.held_count += list.items.len();
        self.held_bytes += list.size();
        self.left = self.held_count;

        if !list.token.is_empty() {
            let already_sent = start.already_sent - repeated;
            self.left = self.left.saturating_add(list.remaining.saturating_sub(already_sent).max(1));
            self.next = Some(ResumePoint { token: list.token.clone(), already_sent });
        }
        self.held.push_back(Batch { start, list });
    }

    /// Takes objects from the first answer, until there are `count` of them or they have reached `bytes`.
    pub(super) fn take(&mut self, count: usize, bytes: usize) -> Option<MemberList> {
        let batch = self.held.front_mut()?;
        let mut taken = 0;
        let mut taken_bytes = 0;
        for item in batch.list.items.iter().take(count) {
            if taken_bytes >= bytes {
                break;
            }
            taken += 1;
            taken_bytes += item.size();
        }
        self.held_count -= taken;
        self.held_bytes -= taken_bytes;
        self.left -= taken;
        if taken == batch.list.items.len() {
            return self.held.pop_front().map(|batch| batch.list);
        }
        batch.start.already_sent += taken;
        Some(batch.list.split_off_start(taken))
    }

    /// Frees the objects that are held, which must then be asked for again. What they have shown is kept.
    pub(super) fn release(&mut self) {
        self.next = Some(self.resume_point());
        self.held.clear();
        self.held_count = 0;
        self.held_bytes = 0;
    }
}
