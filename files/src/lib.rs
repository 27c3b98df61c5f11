//! Reads the files that users write, in the same way for the client, the gateway and its agent.
//!
//! The gateway itself reads no kubeconfig and runs no plugin. Only `bcs-client` and `bcs-gateway agent` do.

pub mod documents;
mod kubeconfig;
mod plugin;

pub use self::kubeconfig::{Context, Kubeconfig, Source};
