//! Gives recorded changes the names of the gateway's callers, from the notes that their replicas have left.
//!
//! A note also says what a revert must know and no watch shows: writes to kinds that are not recorded, and whether a
//! deleted namespace held objects of such kinds.

use std::collections::HashMap;
use std::sync::Arc;

use bcs_mesos::{Key, Recorder};
use bcs_model::gateway::Operation;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_store::{Author, Revision, Version};
use jiff::{SignedDuration, Timestamp};

use crate::drivers::{AuthorNote, NotedChange, NotedWrite, Recorded};

const NOTES_AT_ONCE: usize = 500;
/// How long a note waits for a deletion that should have been seen, or for a kind that has no watcher.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);

/// What has become of a noted write.
enum Found {
    Version(Revision),
    NotYet,
    /// Its kind is not recorded, or the record has only a later state of the object.
    Never,
}

/// Takes the notes whose changes have been recorded, or never will be.
///
/// Each call goes on after the key in `place`, so that the notes of a kind that is stuck do not hide the others.
pub(super) async fn take_notes(
    recorder: &mut Recorder,
    recorded: &Recorded,
    place: &mut Option<Arc<str>>,
) -> Result<(), Status> {
    let mut taken = Vec::new();
    let mut by_author = HashMap::<Author, Vec<Revision>>::new();
    let notes = recorded.notes.waiting(place.as_deref(), NOTES_AT_ONCE);
    *place = notes.get(NOTES_AT_ONCE - 1).map(|(last, _)| last.key.clone());
    'notes: for (entry, note) in notes {
        if let Some(note) = note {
            let mut revisions = Vec::new();
            let mut unrecorded = Vec::new();
            for write in &note.writes {
                match find(recorder, recorded, &note, write).await? {
                    Found::Version(revision) => revisions.push(revision),
                    Found::NotYet => continue 'notes,
                    Found::Never => unrecorded.push(write),
                }
            }

            // A revert must learn that its changeset has done more than the record shows.
            let author = author_of(&note);
            if note.label.is_some() {
                for write in unrecorded {
                    recorder.trace(key_of(&note, write), &write.trace, author.clone()).await?;
                }
            }
            if note.was_fully_recorded {
                for write in &note.writes {
                    recorder.note_fully_recorded(&write.trace.uid).await?;
                }
            }
            by_author.entry(author).or_default().extend(revisions);
        }
        taken.push(entry);
    }

    recorder.flush().await?;
    for (author, revisions) in by_author.iter().filter(|(_, revisions)| !revisions.is_empty()) {
        recorder.set_author(revisions, author).await?;
    }
    recorded
        .notes
        .remove(&taken)
        .await
        .map_err(|error| Status::new(Reason::ServiceUnavailable, error.to_string()))
}

async fn find(
    recorder: &Recorder,
    recorded: &Recorded,
    note: &AuthorNote,
    write: &NotedWrite,
) -> Result<Found, Status> {
    let resource = Qualified { group: &note.group, name: &note.plural };
    if !recorded.kinds.covers(resource) {
        return Ok(Found::Never);
    }
    let is_overdue = Timestamp::now().duration_since(note.time) > PATIENCE;
    let name = resource.to_string();
    let position = recorder.position(&name).unwrap_or(0);
    let is_due = match write.change {
        NotedChange::To(version) => position >= version,
        NotedChange::DeletionAfter(version) => position > version,
        NotedChange::Unknown => return Ok(Found::Never),
    };
    // While a kind's watcher is at work, the change is bound to come, however long an outage lasts.
    if !is_due && (recorder.recording.can_resume(&name) || !is_overdue) {
        return Ok(Found::NotYet);
    }

    let is_it = |version: &&Version| {
        let is_create = version.operation == bcs_store::Operation::Create;
        match write.change {
            // After a gap, an update may be recorded as a create. A revert would then delete the object.
            NotedChange::To(wanted) => {
                version.origin == Some(wanted) && is_create == (write.trace.operation == Operation::Create)
            }
            NotedChange::Unknown => false,
            NotedChange::DeletionAfter(before) => {
                version.origin > Some(before)
                    && (version.begins_deletion || version.operation == bcs_store::Operation::Delete)
            }
        }
    };
    Ok(match recorder.versions_of(key_of(note, write)).await?.iter().find(is_it) {
        Some(version) => Found::Version(version.revision),
        None if matches!(write.change, NotedChange::DeletionAfter(_)) && !is_overdue => Found::NotYet,
        None => Found::Never,
    })
}

/// Its message is set even if it is empty, which tells the change from one that bypassed the gateway.
fn author_of(note: &AuthorNote) -> Author {
    Author {
        user: note.user.clone(),
        changeset: note.label.as_ref().map(|label| label.id.0),
        message: Some(note.label.as_ref().map(|label| label.message.clone()).unwrap_or_default()),
        origin: None,
    }
}

fn key_of<'a>(note: &'a AuthorNote, write: &'a NotedWrite) -> Key<'a> {
    Key { group: &note.group, plural: &note.plural, namespace: write.namespace.as_deref(), name: &write.name }
}
