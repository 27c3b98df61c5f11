//! Fixtures that drive the real programs, for the integration tests and the benchmark.
//!
//! Each one listens on a free loopback port and leaves no process or file behind, even if the test
//! process is killed. README.md shows them in use.

#![expect(clippy::expect_used, clippy::panic, reason = "a fixture that cannot do its job fails the test")]

mod agent;
mod api;
mod balancer;
mod browser;
mod callers;
pub mod conformance;
mod console;
mod envtest;
mod gateway;
mod network;
mod pgbouncer;
mod postgres;
mod process;
mod provider;
mod proxy;
mod reference;
mod relay;
mod tls;
mod tool;
mod wait;
mod wire;

pub use agent::Agent;
pub use api::{Answer, Api, Watch};
pub use balancer::Balancer;
pub use browser::Browser;
pub use console::Visitor;
pub use envtest::TestControlPlane;
pub use gateway::{Gateway, GatewayBuilder};
pub use network::Network;
pub use pgbouncer::PgBouncer;
pub use postgres::{Database, Postgres};
pub use process::{Process, Scratch, free_port, installed, repository, setting};
pub use provider::Provider;
pub use proxy::{ForwardProxy, Tunnel};
pub use reference::Reference;
pub use relay::{Relay, Toward};
pub use tls::{Authority, HttpsServer, Identity, passing_health_checks};
pub use tool::{Output, Tool};
pub use wait::{PATIENCE, eventually, until};
pub use wire::Wire;
