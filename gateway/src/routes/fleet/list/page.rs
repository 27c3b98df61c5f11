//! A page while it is being filled, and the cursor that will follow it.

use std::collections::VecDeque;
use std::mem;

use bcs_model::status::Status;
use serde_json::{Value, json};

use super::part::Part;
use super::wave::Wave;
use crate::routes::fleet::expired;
use crate::routes::fleet::member_list::Form;
use crate::routes::fleet::merge::MergedList;
use crate::routes::fleet::readable::Readable;
use crate::routes::fleet::tally::Tally;
use crate::routes::fleet::version::{Cursor, Position, ResumePoint, Version};

pub(super) struct Page {
    form: Form,
    /// The most objects that it may hold.
    limit: usize,
    is_first: bool,
    /// The sources that are still to come. Only the first can have been sent in part, which is all that a cursor can
    /// describe.
    parts: VecDeque<Part>,
    objects: MergedList,
    /// How many of the objects are from sources before the first of `parts`.
    before_front: usize,
    /// The list's version. The positions in `parts` are added to it last.
    version: Version,
    /// How the sources answered. From the start it holds the members that the caller may not read.
    tally: Tally,
    /// The members that the answer lacks. They are known when its headers are.
    missing: Vec<String>,
}

#[derive(PartialEq, Eq)]
pub(super) enum Progress {
    /// More objects may follow in this page.
    Partial,
    Complete,
}

impl Page {
    /// Asks every source, because the list's version needs the revision of each.
    pub(super) async fn first(readable: Readable, form: Form, limit: usize) -> Self {
        let Readable { sources, tally } = readable;
        let parts = sources.into_iter().map(|source| Part::new(source, None, 0, ResumePoint::default()));
        let mut page = Self { is_first: true, ..Self::new(parts.collect(), tally, form, limit) };
        page.ask(Wave::to_all(page.parts.len(), limit)).await;
        page
    }

    pub(super) fn later(
        readable: Readable,
        form: Form,
        limit: usize,
        cursor: Cursor,
    ) -> Result<Self, Status> {
        let Cursor { version, pending, mut resume } = cursor;
        let mut parts = VecDeque::new();
        for source in readable.sources {
            let Some(left) = pending.get(&source.key) else { continue };
            let position = version.0.get(&source.key).copied();
            // The last page may have ended inside the first of these sources. The others start at their beginning.
            parts.push_back(Part::new(source, position, *left, mem::take(&mut resume)));
        }
        if parts.len() < pending.len() {
            return Err(expired("a cluster of this list has left the fleet or the caller's grants"));
        }
        Ok(Self { version, ..Self::new(parts, readable.tally, form, limit) })
    }

    fn new(parts: VecDeque<Part>, tally: Tally, form: Form, limit: usize) -> Self {
        Self {
            form,
            limit,
            is_first: false,
            parts,
            objects: MergedList::default(),
            before_front: 0,
            version: Version::default(),
            tally,
            missing: Vec::new(),
        }
    }

    fn room(&self) -> usize {
        self.limit - self.objects.len()
    }

    async fn ask(&mut self, wave: Wave) {
        wave.run(&mut self.parts, self.form, self.is_first).await;
    }

    /// Takes objects in order, until the page is complete or holds this many bytes that have not been written.
    pub(super) async fn fill(&mut self, bytes: usize) -> Result<Progress, Status> {
        while let room @ 1.. = self.room()
            && let Some(front) = self.parts.front_mut()
        {
            let bytes_left = bytes.saturating_sub(self.objects.held_bytes());
            if front.failure.is_some() {
                self.leave_out(0)?;
            } else if !front.has_more() && !front.holds_answer() {
                self.finish_front();
            } else if bytes_left == 0 {
                return Ok(Progress::Partial);
            } else if let Some(list) = front.take(room, bytes_left) {
                self.objects.add(list);
            } else {
                self.ask(Wave::to_fill(&self.parts, room)).await;
            }
        }
        // A failure beyond the page's end is left for the page that needs the source, which asks it again. But the
        // first page must name every source that it has no revision for.
        if self.is_first && !self.objects.has_begun() {
            self.leave_out_failed()?;
        }
        Ok(Progress::Complete)
    }

    fn finish_front(&mut self) {
        let Some(part) = self.parts.pop_front() else { return };
        self.tally.count(part.source.id(), Ok(()));
        if let Some(position) = part.position {
            self.version.0.insert(part.source.key, position);
        }
        self.before_front = self.objects.len();
    }

    fn leave_out_failed(&mut self) -> Result<(), Status> {
        while let Some(index) = self.parts.iter().position(|part| part.failure.is_some()) {
            self.leave_out(index)?;
        }
        Ok(())
    }

    /// Gives up on a source that has failed, or that lacks the kind. No later page asks it again.
    fn leave_out(&mut self, index: usize) -> Result<(), Status> {
        let Some(Part { source, failure: Some(failure), was_sent_in_part, .. }) = self.parts.remove(index)
        else {
            return Ok(());
        };
        let cluster = source.id();
        if self.objects.has_begun() {
            // It is too late for a warning.
            return Err(Status { message: format!("cluster {cluster:?}: {}", failure.message), ..failure });
        }
        if !self.is_first && failure.code == 410 {
            // The member has compacted the revision that the first page fixed.
            return Err(expired(format_args!("cluster {cluster:?} no longer has this list's state")));
        }
        self.tally.count::<()>(cluster, Err(failure));
        if index == 0 {
            // A page that names a source as missing has none of its objects.
            self.objects.truncate(self.before_front);
        }

        // The caller will watch from the list's version, so that must not claim more than the caller has been sent.
        if was_sent_in_part {
            // No revision describes a part of a source. A watch from this version is told to list again.
            self.version.0.insert(source.key, Position::Unresumable);
        } else {
            // A watch sends all the objects of a source that its version does not mention.
            self.version.0.remove(&source.key);
        }
        Ok(())
    }

    /// Call this once, for the headers. The list fails if no source at all answered its first page. After that,
    /// failures are only warnings.
    pub(super) fn warnings_or_refusal(&mut self) -> Result<Vec<String>, Status> {
        let mut tally = mem::take(&mut self.tally);
        self.missing = tally.missing();
        if !self.is_first {
            return Ok(tally.warnings());
        }
        for part in &self.parts {
            tally.count(part.source.id(), Ok(()));
        }
        tally.warnings_or_refusal()
    }

    /// The JSON of a complete page that has not been streamed.
    pub(super) fn render(self) -> String {
        let metadata = self.metadata();
        self.objects.render(metadata, self.form)
    }

    /// The first chunk of a streamed page. The failures so far are settled first, while a warning can still name them.
    pub(super) async fn begin_stream(&mut self) -> Result<String, Status> {
        self.leave_out_failed()?;
        // Every row has a cell for each column, so the columns of the sources to come are needed now.
        while self.form != Form::Objects {
            let wave = Wave::to_learn_columns(&self.parts, self.room());
            if wave.is_empty() {
                break;
            }
            self.ask(wave).await;
            self.leave_out_failed()?;
        }
        for part in &self.parts {
            if part.has_more()
                && let Some(columns) = &part.columns
            {
                self.objects.add_columns(columns);
            }
        }
        Ok(self.objects.begin(self.form))
    }

    /// The objects that have been taken since the last chunk.
    pub(super) fn chunk(&mut self) -> String {
        self.objects.chunk(self.form)
    }

    pub(super) fn last_chunk(self) -> String {
        let metadata = self.metadata();
        self.objects.end(&metadata, self.form)
    }

    fn metadata(&self) -> Value {
        let mut next = Cursor { version: self.version.clone(), ..Cursor::default() };
        for part in &self.parts {
            if let Some(position) = part.position {
                next.version.0.insert(part.source.key, position);
            }
            if part.has_more() {
                // The next page starts in the first source that has objects left.
                if next.pending.is_empty() {
                    next.resume = part.resume_point();
                }
                next.pending.insert(part.source.key, part.left.max(1));
            }
        }

        let mut metadata = json!({"resourceVersion": next.version.to_string()});
        if !self.missing.is_empty() {
            metadata["missingClusters"] = json!(self.missing);
        }
        if !next.pending.is_empty() {
            metadata["continue"] = next.to_string().into();
        }
        metadata
    }
}
