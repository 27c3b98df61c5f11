//! The gateway: one HTTPS API in front of every cluster.
//!
//! Start reading at `pipeline`, which shows every step that a request takes. Each module imports only modules that
//! stand below it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `program` | Flags, commands, start and shutdown |
//! | `agent` | `bcs-gateway agent`, which runs in a cluster and dials out to a gateway |
//! | `server` | TLS and HTTP connections |
//! | `pipeline` | The steps of a request, with limits, audit and metrics |
//! | `routes` | What the gateway answers itself: fleets, the BCS routes, history, reviews, its own resources |
//! | `access` | The authoriser: what a caller may do |
//! | `identity` | Tokens and OIDC: who is calling |
//! | `registry` | The stored clusters, grants, tokens and fleets, and the clusters' status |
//! | `drivers` | One interface to every sort of cluster, direct or behind agents |
//! | `keys` | The signing and encryption keys, and the certificate authority |
//! | `protocol` | URLs and bodies |
//! | `support` | Files, signals and the values of flags |

mod access;
mod agent;
mod drivers;
mod identity;
mod keys;
mod pipeline;
mod program;
mod protocol;
mod registry;
mod routes;
mod server;
mod support;

pub use self::program::main;
