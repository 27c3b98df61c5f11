//! Showing how objects differ.

use std::time::Duration;

use bcs_model::codec;
use serde_json::Value;
use similar::TextDiff;

use super::console::Console;
use crate::text::printable;

/// After this long, a diff is finished with larger hunks than it needs.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// Prints the hunks of a unified diff between two objects' YAML.
pub(super) fn print_diff(console: &Console, old: Option<&Value>, new: &Value) {
    console.print(&hunks(old, new));
}

/// Those hunks, as lines that are safe to print.
pub(super) fn hunks(old: Option<&Value>, new: &Value) -> String {
    let old = old.map(codec::to_yaml).unwrap_or_default();
    let new = codec::to_yaml(new);
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&old, &new);
    let hunks = diff.unified_diff().to_string();
    hunks.lines().map(|line| printable(line) + "\n").collect()
}
