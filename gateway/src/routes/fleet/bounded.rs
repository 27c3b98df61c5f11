//! Listing a source within a number of bytes, although a member can only be asked for a number of objects.
//!
//! An answer that grows too long is abandoned, and the member is asked again for as many objects as did fit. If not
//! even one fits, that one is read with a higher cap, which only a few of a request's sources may do at once.

use std::sync::Arc;

use bcs_model::status::Status;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::jobs::before_parsing;
use super::member_list::{Form, MemberList};
use super::source::{Listed, Range, Source};

/// The cap on an answer from one of many members that are asked at once.
pub(super) const SMALLEST_CAP: usize = 128 << 10;
/// How many objects to ask for while their size is unknown. It is the size of kubectl's pages.
pub(super) const USUAL_COUNT: usize = 500;
/// Small objects take several times their length while they are parsed.
pub(super) const LARGEST_COUNT: usize = 5000;

/// Most objects that pass the smallest cap are below this one, so many of them can be read at once.
const LARGE_OBJECT: usize = 512 << 10;
/// The room for answers that pass their caps.
const ROOM_FOR_LARGE: usize = 8 << 20;
/// What an answer without a cap counts as. No object is longer.
const UNCAPPED: usize = 4 << 20;

/// Makes the sources of one request take turns at reading answers that pass their caps.
pub(super) struct LargeAnswers(Arc<Semaphore>);

impl Default for LargeAnswers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ROOM_FOR_LARGE)))
    }
}

/// A member's answer. Keep this whole until the objects have been dropped, or are counted somewhere else.
pub(super) struct Bounded {
    pub list: MemberList,
    _turn: Option<OwnedSemaphorePermit>,
}

/// How many objects of this size to ask for, so that an answer is likely to stay below a cap.
pub(super) fn count_within(cap: usize, object_size: usize) -> usize {
    (cap / 4 * 3 / object_size.max(1)).min(LARGEST_COUNT)
}

/// Lists the start of a range. The answer is within `cap`, unless it is one object or the member ignores `limit`.
pub(super) async fn list(
    source: Source,
    form: Form,
    mut range: Range,
    cap: usize,
) -> Result<Bounded, Status> {
    loop {
        let start = match source.list(form, &range, cap).await? {
            Listed::Whole(list) => return Ok(Bounded { list, _turn: None }),
            Listed::TooLong { start } => start,
        };
        before_parsing(&start).await?;
        let fitted = count_whole_objects(&start);
        let ignores_limit = fitted > range.limit;
        // The limit falls even if all objects fitted, because what follows them did not.
        range.limit = fitted.min(range.limit * 7 / 8);
        if range.limit == 0 || ignores_limit {
            break;
        }
    }

    range.limit = 1;
    let mut cap = if cap < LARGE_OBJECT { LARGE_OBJECT } else { usize::MAX };
    loop {
        let room = source.fleet.large_answers.0.clone();
        let turn = room.acquire_many_owned(cap.min(UNCAPPED) as u32).await.ok();
        match source.list(form, &range, cap).await? {
            Listed::Whole(list) => return Ok(Bounded { list, _turn: turn }),
            Listed::TooLong { .. } => cap = usize::MAX,
        }
    }
}

/// Counts the objects or rows in the start of a list's JSON. They are the elements of its last top-level array.
fn count_whole_objects(json: &[u8]) -> usize {
    let mut count = 0;
    let mut depth = 0_usize;
    let mut is_in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            b'[' | b'{' => {
                depth += 1;
                // A table's columns come before its rows.
                if depth == 2 && *byte == b'[' {
                    count = 0;
                }
            }
            b']' | b'}' => {
                depth = depth.saturating_sub(1);
                if depth == 2 {
                    count += 1;
                }
            }
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_objects_are_counted() {
        let count = |json: &str| count_whole_objects(json.as_bytes());
        assert_eq!(count(r#"{"metadata":{},"items":[{"a":[{}]},{"b":"\"}]\\"},{"c":{}"#), 2);
        assert_eq!(count(r#"{"columnDefinitions":[{},{}],"rows":[{"cells":[]},{"#), 1);
        assert_eq!(count(r#"{"items":[{},{}],"metadata":{"continue":"#), 2);
        assert_eq!(count("}}]"), 0);
    }
}
