//! One round of parallel requests for a page: whom to ask for how much, and which answers to keep.
//!
//! The *front* is the source whose objects come next. Its answer is always kept, so every wave makes progress. The
//! sources behind it are asked in advance, to save rounds, and share a fixed number of bytes.

use std::collections::VecDeque;

use futures_util::StreamExt;

use super::part::Part;
use crate::routes::fleet::bounded::{self, LARGEST_COUNT, SMALLEST_CAP, USUAL_COUNT};
use crate::routes::fleet::jobs::as_they_finish;
use crate::routes::fleet::member_list::Form;
use crate::routes::fleet::source::Range;
use crate::routes::fleet::version::{Position, ResumePoint};

/// The cap on the front's answer.
const FRONT_BYTES: usize = 4 << 20;
/// How much the sources behind the front may hold together.
const ADVANCE_BYTES: usize = 4 << 20;
/// Asking for fewer objects than this saves a member next to nothing.
const SMALLEST_SHARE: usize = 8;

pub(super) struct Wave {
    requests: Vec<Request>,
}

struct Request {
    /// The source's place among the parts. The front has 0.
    index: usize,
    /// How many new objects are wanted.
    count: usize,
}

impl Wave {
    /// Asks every source. Together those behind the front are asked for two pages, which is all that a fleet of
    /// small members has.
    pub(super) fn to_all(sources: usize, limit: usize) -> Self {
        let page = limit.min(USUAL_COUNT);
        let share = (2 * limit.min(LARGEST_COUNT) / sources.max(1)).max(SMALLEST_SHARE).min(page);
        let request = |index| Request { index, count: if index == 0 { page } else { share } };
        Self { requests: (0..sources).map(request).collect() }
    }

    /// Asks the front for all the room. It may not fill that, so the next sources are asked too, until they are known
    /// to have enough objects or would take too many bytes.
    pub(super) fn to_fill(parts: &VecDeque<Part>, mut room: usize) -> Self {
        let mut requests = Vec::new();
        let mut bytes_left = ADVANCE_BYTES;
        for (index, part) in parts.iter().enumerate() {
            if part.failure.is_some() {
                continue;
            }
            bytes_left = bytes_left.saturating_sub(part.held_bytes);
            let wanted = room.saturating_sub(part.held_count);
            if index == 0 {
                let fitting =
                    part.object_size.map_or(USUAL_COUNT, |size| bounded::count_within(FRONT_BYTES, size));
                requests.push(Request { index, count: wanted.min(fitting.max(1)) });
            } else if part.next.is_some() && wanted > 0 {
                // With a selector, a member does not say how much it has left. Doubling finds that out in few waves.
                let likely = part.left.saturating_mul(2).saturating_add(SMALLEST_SHARE);
                let fitting =
                    part.object_size.map_or(USUAL_COUNT, |size| (bytes_left / size).min(LARGEST_COUNT));
                let count = wanted.min(likely).min(fitting);
                if count == 0 {
                    break;
                }
                requests.push(Request { index, count });
                bytes_left -= count * part.object_size.unwrap_or(0);
            }
            room = room.saturating_sub(part.left);
            if room == 0 || bytes_left == 0 {
                break;
            }
        }
        Self { requests }
    }

    /// Asks the sources that the page may reach, and whose columns are unknown.
    pub(super) fn to_learn_columns(parts: &VecDeque<Part>, mut room: usize) -> Self {
        let mut requests = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            if room == 0 {
                break;
            }
            if part.columns.is_none() {
                requests.push(Request { index, count: room.min(SMALLEST_SHARE) });
            }
            room = room.saturating_sub(part.left);
        }
        Self { requests }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// Sends the requests, and leaves each answer or failure with its part.
    pub(super) async fn run(self, parts: &mut VecDeque<Part>, form: Form, is_first_page: bool) {
        let mut calls = Vec::new();
        let mut asked = Vec::new();
        for request in &self.requests {
            let part = &parts[request.index];
            let Some(start) = part.next.clone() else { continue };
            // The first page gives out its version only at its end. Until then a source can start afresh at its
            // newest revision, which no compaction can take away during a long stream.
            let revision = if is_first_page { None } else { part.position.and_then(Position::revision) };
            // The answer repeats what has been sent already, so it must be that much longer.
            let limit = request.count.saturating_add(start.already_sent).min(LARGEST_COUNT);
            let range = Range { revision, token: start.token.clone(), limit };
            calls.push(bounded::list(part.source.clone(), form, range, self.cap(request, part)));
            asked.push((request.index, start));
        }

        let mut answers = as_they_finish(calls);
        while let Some((call, answer)) = answers.next().await {
            let (index, start) = &asked[call];
            let part = &mut parts[*index];
            match answer {
                Err(failure) => part.failure = Some(failure),
                // The objects before this answer have been released while it was on its way.
                Ok(_) if part.next.as_ref() != Some(start) => {}
                Ok(answer) => {
                    if is_first_page && *start == ResumePoint::default() {
                        part.position = Some(answer.list.position);
                    }
                    part.hold(answer.list);
                    release_farthest(parts);
                }
            }
        }
    }

    fn cap(&self, request: &Request, part: &Part) -> usize {
        if request.index == 0 {
            return FRONT_BYTES;
        }
        let expected = request.count * part.object_size.unwrap_or(0);
        (ADVANCE_BYTES / self.requests.len()).max(expected + expected / 4).max(SMALLEST_CAP)
    }
}

/// Keeps what is held in advance within its bytes, in favour of the sources that are needed soonest.
fn release_farthest(parts: &mut VecDeque<Part>) {
    let mut held = 0;
    for part in parts.iter_mut().skip(1) {
        held += part.held_bytes;
        if held > ADVANCE_BYTES && part.held_bytes > 0 {
            part.release();
        }
    }
}
