//! Pieces of wording that the messages of the gateway, its drivers and the client share.

use std::fmt::Display;

/// How many items [`a_few`] names before it only counts.
const A_FEW: usize = 5;

/// Names the first items and counts the rest, as in `a, b, c, d, e and 7 more`.
pub fn a_few(items: impl IntoIterator<Item: Display, IntoIter: ExactSizeIterator>) -> String {
    let items = items.into_iter();
    let count = items.len();
    let named = Vec::from_iter(items.take(A_FEW).map(|item| item.to_string())).join(", ");
    if count > A_FEW { format!("{named} and {} more", count - A_FEW) } else { named }
}
