//! Every integration test, linked once. Each file is named for the behaviour that it shows.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "helpers of tests fail as tests do"
)]

mod conformance;
mod fixtures;
