use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

/// A queue for each key that someone holds or waits for.
#[derive(Clone, Default)]
pub(super) struct Turns(Arc<Mutex<Queues>>);

type Queues = HashMap<Arc<str>, Weak<Queue<Place>>>;

/// A writer's turn at a key, until dropped. It orders this replica's writers and guards nothing.
pub struct Turn {
    _guard: OwnedMutexGuard<Place>,
}

struct Place {
    key: Arc<str>,
    turns: Turns,
}

impl Turns {
    pub(super) async fn take(&self, key: &str) -> Turn {
        let queue = {
            let mut queues = self.0.lock();
            queues.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
                let key = Arc::<str>::from(key);
                let queue = Arc::new(Queue::new(Place { key: key.clone(), turns: self.clone() }));
                queues.insert(key, Arc::downgrade(&queue));
                queue
            })
        };
        Turn { _guard: queue.lock_owned().await }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut queues = self.turns.0.lock();
        if queues.get(&self.key).is_some_and(|queue| queue.strong_count() == 0) {
            queues.remove(&self.key);
        }
    }
}
