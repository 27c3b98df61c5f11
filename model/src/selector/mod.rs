//! Label and field selectors.

mod field;
mod label;
mod parse;
#[cfg(test)]
mod tests;

pub use self::field::{FieldRequirement, FieldSelector};
pub use self::label::LabelSelector;
