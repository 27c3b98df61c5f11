//! Keeps the compiled patterns of the whole process within one budget.
//!
//! Schemas and rules live as long as their definitions, so they hold compiled patterns only weakly. The cache drops
//! its oldest pattern first, but gives a second chance to one that was used since its last turn.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, Weak};

use super::{Matcher, compile};

const MOST_CACHED_BYTES: usize = 64 << 20;
/// An estimate of what an entry and its matcher take beside the program and the source.
const ENTRY_BYTES: usize = 4 << 10;

static CACHE: Cache = Cache::new(MOST_CACHED_BYTES);

/// A pattern that is compiled on first use, and again after the cache has dropped it.
#[derive(Debug)]
pub(crate) struct Cached {
    source: Box<str>,
    entry: RwLock<Weak<Entry>>,
}

impl Clone for Cached {
    fn clone(&self) -> Self {
        Self::new(&self.source)
    }
}

impl Cached {
    pub(crate) fn new(source: &str) -> Self {
        Self { source: source.into(), entry: RwLock::default() }
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    /// The compiled pattern. Hold it only while searching, because the cache cannot free it until then.
    pub(crate) fn get(&self) -> Arc<Entry> {
        self.get_from(&CACHE)
    }

    /// The pattern, if it is compiled and the cache has kept it. This takes no lock that other patterns share.
    pub(crate) fn get_if_kept(&self) -> Option<Arc<Entry>> {
        let entry = self.entry.read().unwrap_or_else(PoisonError::into_inner).upgrade()?;
        entry.is_used.store(true, Relaxed);
        entry.compiled.get().is_some().then_some(entry)
    }

    fn get_from(&self, cache: &Cache) -> Arc<Entry> {
        self.get_if_kept().unwrap_or_else(|| {
            let entry = cache.get(&self.source);
            *self.entry.write().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(&entry);
            entry
        })
    }
}

/// The outcome of compiling one source. A failure is kept too, since finding a pattern too large is slow.
#[derive(Debug)]
pub(crate) struct Entry {
    source: Arc<str>,
    /// The matcher is boxed because a `Weak` keeps the entry's own bytes allocated.
    compiled: OnceLock<Result<Box<Matcher>, String>>,
    is_used: AtomicBool,
}

impl Entry {
    /// The matcher, or what is wrong with the pattern.
    pub(crate) fn matcher(&self) -> Result<&Matcher, &str> {
        self.compiled.get_or_init(|| compile(&self.source).map(Box::new)).as_deref().map_err(String::as_str)
    }

    fn bytes(&self) -> usize {
        let compiled = match self.matcher() {
            Ok(matcher) => matcher.memory_usage() + matcher.most_scratch_bytes(),
            Err(why) => why.len(),
        };
        ENTRY_BYTES + self.source.len() + compiled
    }
}

struct Cache {
    most_bytes: usize,
    state: Mutex<State>,
}

struct State {
    by_source: BTreeMap<Arc<str>, Arc<Entry>>,
    /// The entries that have finished compiling, each with its share of `bytes`. The next to be dropped is in front.
    queue: VecDeque<(Arc<Entry>, usize)>,
    bytes: usize,
}

impl Cache {
    const fn new(most_bytes: usize) -> Self {
        let state = State { by_source: BTreeMap::new(), queue: VecDeque::new(), bytes: 0 };
        Self { most_bytes, state: Mutex::new(state) }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, source: &str) -> Arc<Entry> {
        let mut state = self.lock();
        if let Some(entry) = state.by_source.get(source) {
            entry.is_used.store(true, Relaxed);
            return entry.clone();
        }
        let entry =
            Arc::new(Entry { source: source.into(), compiled: OnceLock::new(), is_used: false.into() });
        state.by_source.insert(entry.source.clone(), entry.clone());
        drop(state);

        // Measuring compiles the pattern. The lock is free meanwhile, so only those who need this pattern wait.
        let bytes = self.share_of(&entry);

        let mut state = self.lock();
        state.shrink_to(self.most_bytes - bytes);
        state.bytes += bytes;
        state.queue.push_back((entry.clone(), bytes));
        entry
    }

    /// One huge pattern may exceed its share, and leaves room for small ones. They would otherwise push each other
    /// out, and every item of a list would compile them again.
    fn share_of(&self, entry: &Entry) -> usize {
        entry.bytes().min(self.most_bytes / 4 * 3)
    }
}

impl State {
    fn shrink_to(&mut self, bytes: usize) {
        // The chances are counted because other threads keep marking entries as used.
        let mut chances = self.queue.len();
        while self.bytes > bytes
            && let Some((entry, share)) = self.queue.pop_front()
        {
            if chances > 0 && entry.is_used.swap(false, Relaxed) {
                chances -= 1;
                self.queue.push_back((entry, share));
            } else {
                self.bytes -= share;
                self.by_source.remove(&entry.source);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_with_one_source_share_a_program() {
        let cache = Cache::new(MOST_CACHED_BYTES);
        assert!(Arc::ptr_eq(&Cached::new("a+").get_from(&cache), &Cached::new("a+").get_from(&cache)));
    }

    #[test]
    fn an_idle_pattern_is_dropped_and_compiles_again() {
        let cache = Cache::new(256 << 10);
        let idle = Cached::new("^idle$");
        let busy = Cached::new("^busy$");
        idle.get_from(&cache);
        busy.get_from(&cache);
        for count in 0..30 {
            assert!(busy.get_if_kept().is_some());
            cache.get(&format!("a{{{count}}}"));
            assert!(cache.lock().bytes <= cache.most_bytes);
        }
        assert!(idle.get_if_kept().is_none());
        assert!(idle.get_from(&cache).matcher().unwrap().is_match("idle"));
    }

    #[test]
    fn one_pattern_larger_than_the_budget_is_kept_beside_small_ones() {
        let cache = Cache::new(256 << 10);
        let huge = |letter| format!("[0-9{letter}]{{1000}}").repeat(3);
        let is_kept = |source: &str| cache.lock().by_source.contains_key(source);
        assert!(cache.get(&huge('a')).bytes() > cache.most_bytes);
        cache.get("small");
        assert!(is_kept(&huge('a')) && is_kept("small"));
        cache.get(&huge('b'));
        assert!(is_kept(&huge('b')) && !is_kept(&huge('a')));
    }
}
