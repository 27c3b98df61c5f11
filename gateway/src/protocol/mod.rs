//! How requests and answers are written: the gateway's URLs, and the bodies that it has to read.

mod call;
pub(crate) mod json;
pub(crate) mod label;
mod path;

pub(crate) use self::call::{Call, DEFINITIONS, Dialect, PublicPage, Scope, is_for_console};
pub(crate) use self::path::{key_of, path_of};

/// The code that is recorded when the caller left before there was an answer. nginx uses the same.
pub(crate) const ABANDONED: u16 = 499;
