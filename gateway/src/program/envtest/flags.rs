//! The flags of a Go program. Tests add their own, so any name may come.

use std::collections::BTreeMap;

/// The last value of each flag, by its name without dashes. One that has no value holds the empty string.
pub(super) struct Flags(BTreeMap<String, String>);

impl Flags {
    /// Reads `--name=value`, `--name value` and `--name`.
    pub(super) fn parse(arguments: impl Iterator<Item = String>) -> Self {
        let mut arguments = arguments.peekable();
        let mut flags = BTreeMap::new();
        while let Some(argument) = arguments.next() {
            let flag = argument.trim_start_matches('-');
            match flag.split_once('=') {
                Some((name, value)) => flags.insert(name.into(), value.into()),
                None => flags.insert(
                    flag.into(),
                    arguments.next_if(|next| !next.starts_with('-')).unwrap_or_default(),
                ),
            };
        }
        Self(flags)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// The flags that have not been taken, with their values.
    pub(super) fn remaining(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
