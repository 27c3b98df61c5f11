use std::sync::Arc;

use super::View;
use super::window::Subscription;
use crate::database::Probe;
use crate::{Change, Error, Revision};

/// A batch takes no further change once it has this many changes or bytes.
const BATCH_CHANGES: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

/// The changes under a prefix, in order, with no gap or repeat. Call [`Watch::next`] in a loop, and drop the watch
/// after an error.
pub struct Watch {
    view: View,
    subscription: Subscription,
    /// Whether it has returned any change. This tells a slow watcher from one that began at too old a revision.
    has_returned_changes: bool,
}

/// Where a watch's next changes are.
enum Source {
    /// These are the next changes. There are none if the watch is up to date.
    Memory(Vec<Arc<Change>>),
    /// The changes up to `until` have left the window, and must be read from the database.
    Log { probe: Probe, until: Revision },
}

impl Watch {
    pub(super) fn start(view: View, prefix: &str, after: Revision) -> Result<Self, Error> {
        let subscription = {
            let mut state = view.state().write();
            state.check_serves(after)?;
            state.window.subscribe(prefix, after)
        };
        Ok(Self { view, subscription, has_returned_changes: false })
    }

    /// Waits for the next changes: at least one, and a bounded number. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Vec<Arc<Change>>, Error> {
        self.next_batch(None).await
    }

    /// Like [`Watch::next`], but once the watch has reached `revision` it returns no changes instead of waiting.
    pub async fn next_until(&mut self, revision: Revision) -> Result<Vec<Arc<Change>>, Error> {
        self.next_batch(Some(revision)).await
    }

    async fn next_batch(&mut self, stop_waiting_at: Option<Revision>) -> Result<Vec<Arc<Change>>, Error> {
        loop {
            // This future is made before the window is read, so a change that arrives in between still wakes it.
            let changed = self.subscription.changed();
            let changes = match self.read_window()? {
                Source::Memory(changes) if changes.is_empty() => {
                    if stop_waiting_at.is_some_and(|revision| self.subscription.position() >= revision) {
                        return Ok(changes);
                    }
                    changed.await;
                    continue;
                }
                Source::Memory(changes) => changes,
                // This future is large and seldom needed. Unboxed, it would enlarge every idle watch.
                Source::Log { probe, until } => Box::pin(self.read_log(&probe, until)).await?,
            };
            // A page of the log may hold no change under the prefix.
            if !changes.is_empty() {
                self.has_returned_changes = true;
                return Ok(changes);
            }
        }
    }

    /// The revision up to which every change has been returned, as a bookmark needs it. It also rises when only
    /// keys outside the prefix change.
    pub fn position(&self) -> Revision {
        let state = self.view.state().read();
        let position = self.subscription.position();
        let recent = state.window.changes_for(&self.subscription);
        let Some(mut waiting) = recent.and_then(|recent| recent.after(position)) else {
            // The window cannot tell what the watch has yet to return.
            return position;
        };
        match waiting.next() {
            Some(next) => next.entry.revision - 1,
            None => state.snapshot.revision(),
        }
    }

    /// Takes the next batch from the window and moves the position past it, if the window reaches back far enough.
    fn read_window(&self) -> Result<Source, Error> {
        let state = self.view.state().read();
        let position = self.subscription.position();
        let recent =
            state.window.changes_for(&self.subscription).ok_or_else(|| state.not_served(position))?;
        let Some(waiting) = recent.after(position) else {
            return Ok(Source::Log { probe: state.probe(self.view.id().uid), until: recent.complete_after });
        };

        let mut changes = Vec::new();
        let mut bytes = 0;
        for change in waiting.take(BATCH_CHANGES) {
            changes.push(change.clone());
            bytes += change.bytes();
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        let reached = changes.last().map_or(state.snapshot.revision(), |last| last.entry.revision);
        self.subscription.set_position(reached);
        Ok(Source::Memory(changes))
    }

    /// Reads some changes that have left the window, and moves the position past them.
    async fn read_log(&self, probe: &Probe, until: Revision) -> Result<Vec<Arc<Change>>, Error> {
        let subscription = &self.subscription;
        match self.view.replay(probe, subscription.prefix(), subscription.position(), until).await {
            Ok(replayed) => {
                subscription.set_position(replayed.through);
                Ok(replayed.changes)
            }
            // If compaction has overtaken a running watch but not its view, the watcher was too slow.
            Err(Error::Expired { floor, .. })
                if self.has_returned_changes && floor <= probe.position.revision =>
            {
                Err(Error::Lagged)
            }
            Err(error) => Err(error),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.view.state().write().window.unsubscribe(&self.subscription);
    }
}
