//! One module for each page.

pub(crate) mod account;
pub(crate) mod admin;
pub(crate) mod changeset;
pub(crate) mod delete;
pub(crate) mod drift;
pub(crate) mod edit;
mod feed;
pub(crate) mod history;
pub(crate) mod list;
pub(crate) mod live;
pub(crate) mod object;
pub(crate) mod overview;
pub(crate) mod place;
pub(crate) mod related;
pub(crate) mod search;
pub(crate) mod timeline;
pub(crate) mod undo;
