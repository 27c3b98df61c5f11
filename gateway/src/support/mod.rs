//! Helpers that know nothing about requests.

pub(crate) mod files;
pub(crate) mod flags;
pub(crate) mod process;
pub(crate) mod reload;
