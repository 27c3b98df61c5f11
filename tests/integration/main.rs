//! Every integration test, linked once. Each file is named for the behaviour that it shows.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "helpers of tests fail as tests do"
)]

mod allocation;
mod access;
mod builtin_kinds;
mod client_files;
mod client_output;
mod client_settings;
mod conformance;
mod examples;
mod first_start;
mod fixtures;
mod generated_writes;
mod kubectl;
mod forwarding;
mod identity;
mod limits;
mod observability;
mod generated_schemas;
mod operators;
mod registry;
mod routes;
mod site;
mod store;
mod three_tools;
