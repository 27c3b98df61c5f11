use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Notify;

use super::View;
use crate::database::Probe;
use crate::transaction::is_storable;
use crate::{Change, Error, Revision};

const BATCH_CHANGES: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

/// The changes under a prefix, in order, with no gap or repeat. After an error it is over.
pub struct Watch {
    view: View,
    prefix: Box<str>,
    /// Every change up to here has been returned.
    position: Arc<AtomicU64>,
    changed: Arc<Notify>,
    /// Whether it has returned anything, which tells a slow watcher from a revision that was too old.
    started: bool,
}

enum Source {
    Memory(Vec<Arc<Change>>),
    Log { probe: Probe, until: Revision },
}

impl Watch {
    pub(super) fn start(view: View, prefix: &str, after: Revision) -> Result<Self, Error> {
        let position = Arc::new(AtomicU64::new(after));
        let changed = {
            let mut state = view.state().write();
            state.check_serves(after)?;
            state.window.subscribe(prefix, position.clone())
        };
        Ok(Self { view, prefix: prefix.into(), position, changed, started: false })
    }

    /// Waits for the next changes: at least one, and a bounded number. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Vec<Arc<Change>>, Error> {
        self.next_until(Revision::MAX).await
    }

    /// Like [`Watch::next`], but returns none rather than wait once it has passed a revision.
    pub async fn next_until(&mut self, revision: Revision) -> Result<Vec<Arc<Change>>, Error> {
        loop {
            // Made before looking, so that it hears of whatever the look misses.
            let changed = self.changed.notified();
            let changes = match self.look()? {
                Source::Memory(changes) if changes.is_empty() => {
                    if self.position.load(Ordering::Relaxed) >= revision {
                        return Ok(changes);
                    }
                    changed.await;
                    continue;
                }
                Source::Memory(changes) => changes,
                // Boxed, because a watch spends its life in this future and seldom comes here.
                Source::Log { probe, until } => Box::pin(self.read_log(&probe, until)).await?,
            };
            if !changes.is_empty() {
                self.started = true;
                return Ok(changes);
            }
        }
    }

    /// The revision up to which every change has been returned. It rises while the prefix is quiet.
    pub fn position(&self) -> Revision {
        let state = self.view.state().read();
        let position = self.position.load(Ordering::Relaxed);
        let topic = state.window.topic(&self.prefix, &self.changed);
        match topic.and_then(|recent| recent.after(position)).map(|mut waiting| waiting.next()) {
            Some(Some(waiting)) => waiting.entry.revision - 1,
            Some(None) => state.snapshot.revision(),
            None => position,
        }
    }

    fn look(&self) -> Result<Source, Error> {
        let state = self.view.state().read();
        let position = self.position.load(Ordering::Relaxed);
        let recent = state.window.topic(&self.prefix, &self.changed).ok_or_else(|| state.ending(position))?;
        let Some(waiting) = recent.after(position) else {
            return Ok(Source::Log { probe: state.probe(self.view.id().uid), until: recent.complete_after });
        };
        let mut bytes = 0;
        let fits = |change: &&Arc<Change>| {
            let room = bytes < BATCH_BYTES;
            bytes += change.entry.body.len();
            room
        };
        let changes: Vec<_> = waiting.take(BATCH_CHANGES).take_while(fits).cloned().collect();
        let reached = changes.last().map_or(state.snapshot.revision(), |last| last.entry.revision);
        self.position.store(reached, Ordering::Relaxed);
        Ok(Source::Memory(changes))
    }

    async fn read_log(&self, probe: &Probe, until: Revision) -> Result<Vec<Arc<Change>>, Error> {
        if !is_storable(&self.prefix) {
            self.position.store(until, Ordering::Relaxed);
            return Ok(Vec::new());
        }
        let position = self.position.load(Ordering::Relaxed);
        let page = self.view.core().database.replay(probe, &self.prefix, position, until).await?;
        match self.view.check_log_serves(probe, &page.head, position) {
            Err(Error::Expired { .. }) if self.started && page.head.floor <= probe.position.revision => {
                return Err(Error::Lagged);
            }
            outcome => outcome?,
        }
        self.position.store(page.through, Ordering::Relaxed);
        Ok(page.changes.into_iter().map(|logged| Arc::new(logged.into_change())).collect())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.view.state().write().window.unsubscribe(&self.prefix, &self.position);
    }
}
