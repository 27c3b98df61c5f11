//! A first-come, first-served lock for each key.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

/// A key has a lock only while somebody holds it or waits for it. Its holders can leave a `T` for the next one.
pub(super) struct Locks<T>(Arc<Mutex<Table<T>>>);

/// The holder and the waiters own each mutex. When the last of them is gone, its [`Locked`] removes it from here.
type Table<T> = HashMap<Arc<str>, Weak<AsyncMutex<Locked<T>>>>;

/// What a key's lock guards.
pub(super) struct Locked<T> {
    pub(super) left: Option<T>,
    key: Arc<str>,
    table: Arc<Mutex<Table<T>>>,
}

impl<T> Default for Locks<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Locks<T> {
    pub(super) async fn take(&self, key: &str) -> OwnedMutexGuard<Locked<T>> {
        self.mutex_of(key).lock_owned().await
    }

    pub(super) fn is_taken(&self, key: &str) -> bool {
        self.0.lock().contains_key(key)
    }

    fn mutex_of(&self, key: &str) -> Arc<AsyncMutex<Locked<T>>> {
        let mut table = self.0.lock();
        if let Some(mutex) = table.get(key).and_then(Weak::upgrade) {
            return mutex;
        }
        let key = Arc::<str>::from(key);
        let mutex = Arc::new(AsyncMutex::new(Locked { left: None, key: key.clone(), table: self.0.clone() }));
        table.insert(key, Arc::downgrade(&mutex));
        mutex
    }
}

impl<T> Drop for Locked<T> {
    fn drop(&mut self) {
        let mut table = self.table.lock();
        // Another writer may have found this lock dead a moment ago, and put a new one in its place.
        if table.get(&self.key).is_some_and(|mutex| mutex.strong_count() == 0) {
            table.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_key_has_a_lock_just_while_it_is_held_or_awaited() {
        let locks = Locks::<()>::default();
        let first = locks.take("key").await;
        let mut second = Box::pin(locks.take("key"));
        assert!((&mut second).now_or_never().is_none());

        drop(first);
        let second = second.await;
        assert!(locks.take("key").now_or_never().is_none());

        drop(second);
        assert!(!locks.is_taken("key"));
    }
}
