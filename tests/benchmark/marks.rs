//! Counts the objects in a long answer as it arrives. Parsing it would take more processor time than serving it.

use memchr::memmem::Finder;

/// Each of the benchmark's objects has this once.
pub(crate) const OBJECT: &str = r#""counter":"#;
/// Each row of a Table has this once.
pub(crate) const ROW: &str = r#""cells":"#;

pub(crate) struct Marks<'a> {
    finder: Finder<'a>,
    /// Append each piece of the answer here, and then call [`Self::count`].
    pub unread: Vec<u8>,
    pub found: usize,
}

impl<'a> Marks<'a> {
    pub(crate) fn new(mark: &'a str) -> Self {
        Self { finder: Finder::new(mark), unread: Vec::new(), found: 0 }
    }

    pub(crate) fn count(&mut self) {
        self.found += self.finder.find_iter(&self.unread).count();
        // Keep the last few bytes, since a mark may straddle two pieces. They are too few to be counted twice.
        let kept = self.finder.needle().len() - 1;
        self.unread.drain(..self.unread.len().saturating_sub(kept));
    }
}
