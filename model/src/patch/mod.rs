//! The three patch formats that need no record of who owns a field.
//!
//! Each changes its target in place, and one that fails may leave it half changed: patch a copy.

mod json;
mod merge;
mod strategic;
#[cfg(test)]
mod tests;

pub use json::{json, unknown_members};
pub use merge::merge;
pub use strategic::strategic;
