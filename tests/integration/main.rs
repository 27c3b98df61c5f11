//! Every integration test, linked once. Each file is named for the behaviour that it shows.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "helpers of tests fail as tests do"
)]

mod access;
mod access_roles;
mod agents;
mod allocation;
mod amplification;
mod apply;
mod audit_trail;
mod bcs_programs;
mod builtin_kinds;
mod certificates;
mod changesets;
mod client_deletion;
mod client_files;
mod client_fleets;
mod client_messages;
mod client_output;
mod client_settings;
mod cluster_credentials;
mod cluster_status;
mod cluster_tokens;
mod collection;
mod conformance;
mod console;
mod control_plane;
mod crashes;
mod definition_changes;
mod deployment;
mod envtest;
mod escalation;
mod examples;
mod fair_shares;
mod faults;
mod file_meaning;
mod first_start;
mod fixtures;
mod fleets;
mod forwarding;
mod fuzz;
mod generated;
mod grant_terms;
mod history;
mod history_access;
mod hot_objects;
mod identity;
mod idle_unloading;
mod impersonation;
mod joining;
mod kubectl;
mod layering;
mod legacy_definitions;
mod limits;
mod list_forms;
mod login;
mod markdown_links;
mod monitoring;
mod moving;
mod moving_whole;
mod networks;
mod observability;
mod oidc;
mod older_objects;
mod open_streams;
mod openapi;
mod operations;
mod operators;
mod paging;
mod policies;
mod postgres_services;
mod process_manners;
mod quotas;
mod rbac_verdicts;
mod registry;
mod released_data;
mod resource_quotas;
mod revocation;
mod rollback;
mod routes;
mod secrecy;
mod secrets_and_events;
mod service_accounts;
mod site;
mod store;
mod three_tools;
mod tutorial;
mod undo;
mod undo_workloads;
mod webhooks;
mod websocket_watches;
mod widgets;
