//! The options of list, watch and delete collection.

use std::num::NonZeroUsize;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::Deserialize;
use serde_json::json;

use super::{integer, refuse_any};
use crate::field::FieldError;
use crate::request::Query;
use crate::selector::{FieldSelector, LabelSelector};
use crate::status::Status;

/// Which state a read wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadAt {
    /// The newest.
    Latest,
    /// Any that is at hand.
    Any,
    /// This revision or a later one. A watch starts after it.
    NotOlderThan(u64),
    /// This revision.
    Exact(u64),
}

/// Where the next page starts.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Continue {
    /// The revision of the first page; `None` once that has expired and the client goes on regardless.
    #[serde(rename = "rv")]
    pub revision: Option<u64>,
    /// The last key of the page before, relative to the collection.
    pub after: String,
    /// How many objects follow that key, if the page before counted them.
    pub remaining: Option<u64>,
}

impl Continue {
    /// The opaque form that clients hand back.
    pub fn token(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(
            json!({"rv": self.revision, "after": self.after, "remaining": self.remaining}).to_string(),
        )
    }

    fn parse(token: &str) -> Result<Self, Status> {
        let parsed =
            BASE64_URL_SAFE_NO_PAD.decode(token).ok().and_then(|json| serde_json::from_slice(&json).ok());
        parsed
            .ok_or_else(|| Status::bad_request("invalid continue token: it is not one that a list returned"))
    }
}

/// Which objects to read, and how.
#[derive(Clone, Debug)]
pub struct ListOptions {
    /// `labelSelector`
    pub labels: LabelSelector,
    /// `fieldSelector`
    pub fields: FieldSelector,
    /// The state to read.
    pub at: ReadAt,
    /// The most objects in a page.
    pub limit: Option<NonZeroUsize>,
    /// Where the page starts, unless it is the first.
    pub resume: Option<Continue>,
    /// Whether a watch first reports the objects that exist.
    pub initial_events: bool,
    /// Whether a bookmark then says that they are complete.
    pub initial_events_end: bool,
    /// Whether a watch may send bookmarks.
    pub bookmarks: bool,
    /// When a watch ends.
    pub timeout: Option<Duration>,
}

/// Reads a `resourceVersion` parameter as a get does.
pub fn parse_resource_version(text: &str) -> Result<ReadAt, Status> {
    if text.is_empty() {
        return Ok(ReadAt::Latest);
    }
    match text.parse() {
        Ok(0) => Ok(ReadAt::Any),
        Ok(revision) => Ok(ReadAt::NotOlderThan(revision)),
        Err(_) => Err(Status::bad_request(format!("invalid resource version: {text:?} is not a number"))),
    }
}

impl ListOptions {
    /// Parses the options of a list, or of a watch.
    pub fn parse(query: &Query, watch: bool) -> Result<Self, Status> {
        let labels = LabelSelector::parse(query.text("labelSelector")).map_err(Status::bad_request)?;
        let fields = FieldSelector::parse(query.text("fieldSelector")).map_err(Status::bad_request)?;
        let limit = integer(query, "limit")?.and_then(|limit| NonZeroUsize::new(limit.try_into().ok()?));
        let timeout = integer(query, "timeoutSeconds")?.filter(|seconds| *seconds > 0);
        refuse_any("ListOptions", &if watch { check_watch(query) } else { check_list(query) })?;

        let at = parse_resource_version(query.text("resourceVersion"))?;
        let (at, resume) = if watch { (at, None) } else { list_start(at, query, limit)? };
        let send_initial = query.boolean("sendInitialEvents");
        let bookmarks = query.flag("allowWatchBookmarks");
        let initial_events = send_initial.unwrap_or(matches!(at, ReadAt::Latest | ReadAt::Any));
        Ok(Self {
            labels,
            fields,
            at,
            // Kubernetes answers `resourceVersion=0` from its cache, and ignores the limit then.
            limit: if at == ReadAt::Any { None } else { limit },
            resume,
            initial_events,
            initial_events_end: initial_events && bookmarks,
            bookmarks,
            timeout: timeout.map(|seconds| Duration::from_secs(seconds.unsigned_abs())),
        })
    }
}

/// The state that a list reads and where it starts. `at` is its `resourceVersion`, as a get reads that.
fn list_start(
    at: ReadAt,
    query: &Query,
    limit: Option<NonZeroUsize>,
) -> Result<(ReadAt, Option<Continue>), Status> {
    let token = query.text("continue");
    if !token.is_empty() {
        if !matches!(at, ReadAt::Latest | ReadAt::Any) {
            return Err(Status::bad_request(
                "specifying resource version is not allowed when using continue",
            ));
        }
        let resume = Continue::parse(token)?;
        return Ok((resume.revision.map_or(ReadAt::Latest, ReadAt::Exact), Some(resume)));
    }
    // Without `resourceVersionMatch`, the first page of a paged list reads exactly the version that it names.
    let matching = query.text(MATCH);
    let is_exact = matching == "Exact" || (matching.is_empty() && limit.is_some());
    match at {
        ReadAt::NotOlderThan(revision) if is_exact => Ok((ReadAt::Exact(revision), None)),
        _ => Ok((at, None)),
    }
}

const MATCH: &str = "resourceVersionMatch";

fn check_list(query: &Query) -> Vec<FieldError> {
    let version = query.text("resourceVersion");
    let matching = query.text(MATCH);
    let mut errors = Vec::new();
    if !matching.is_empty() && version.is_empty() {
        errors.push(FieldError::forbidden(
            MATCH,
            "resourceVersionMatch is forbidden unless resourceVersion is provided",
        ));
    }
    check_match(query, &["Exact", "NotOlderThan", ""], &mut errors);
    if matching == "Exact" && version == "0" {
        errors.push(FieldError::forbidden(
            MATCH,
            "resourceVersionMatch \"exact\" is forbidden for resourceVersion \"0\"",
        ));
    }
    if query.get("sendInitialEvents").is_some() {
        errors.push(FieldError::forbidden("sendInitialEvents", "sendInitialEvents is forbidden for list"));
    }
    errors
}

fn check_watch(query: &Query) -> Vec<FieldError> {
    let mut errors = Vec::new();
    match (query.get("sendInitialEvents"), query.text(MATCH)) {
        (None, "") | (Some(_), "NotOlderThan") => {}
        (Some(_), _) => errors.push(FieldError::forbidden(
            MATCH,
            "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan",
        )),
        (None, _) => {
            errors.push(FieldError::forbidden(
                MATCH,
                "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided",
            ));
        }
    }
    check_match(query, &["NotOlderThan"], &mut errors);
    errors
}

fn check_match(query: &Query, supported: &[&str], errors: &mut Vec<FieldError>) {
    let matching = query.text(MATCH);
    if matching.is_empty() {
        return;
    }
    if !supported.contains(&matching) {
        errors.push(FieldError::not_supported(MATCH, matching, supported));
    }
    if !query.text("continue").is_empty() {
        errors.push(FieldError::forbidden(
            MATCH,
            "resourceVersionMatch is forbidden when continue is provided",
        ));
    }
}
