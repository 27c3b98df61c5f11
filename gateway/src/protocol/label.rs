//! The headers by which a caller makes several requests one changeset.

use aws_lc_rs::digest::{SHA256, digest};
use bcs_model::gateway::{
    CHANGESET_KEY_HEADER, CHANGESET_MESSAGE_HEADER, ChangesetId, ChangesetLabel, check_message,
};
use bcs_model::status::Status;
use bcs_model::user::User;
use http::HeaderMap;
use percent_encoding::percent_decode;

/// Takes the label out of a write's headers, if they have one.
///
/// The id is made from the caller's name and their key. So it is the same in every cluster of a fleet, and nobody can
/// add a write to somebody else's changeset.
pub(crate) fn take(headers: &mut HeaderMap, user: &User) -> Result<Option<ChangesetLabel>, Status> {
    let key = headers.remove(CHANGESET_KEY_HEADER);
    let message = headers.remove(CHANGESET_MESSAGE_HEADER);
    let mut label = match key {
        Some(key) => labelled_by(&[user.author().as_bytes(), b"\0", key.as_bytes()].concat()),
        None if message.is_some() => fresh(),
        None => return Ok(None),
    };
    if let Some(message) = message {
        let text = percent_decode(message.as_bytes()).decode_utf8();
        label.message = text
            .map_err(|_| Status::bad_request("a changeset's message must be percent-encoded UTF-8"))?
            .into();
        check_message(&label.message)?;
    }
    Ok(Some(label))
}

/// The label of a new changeset, without a message.
pub(crate) fn fresh() -> ChangesetLabel {
    labelled_by(uuid::Uuid::new_v4().as_bytes())
}

fn labelled_by(seed: &[u8]) -> ChangesetLabel {
    let start = digest(&SHA256, seed).as_ref().first_chunk().copied().unwrap_or_default();
    // The id 0 is the baseline's.
    ChangesetLabel { id: ChangesetId(u64::from_be_bytes(start).max(1)), message: String::new() }
}
