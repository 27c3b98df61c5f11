//! Reads the files that users write, in the same way for the client, the gateway and its agent.
//!
//! Only `bcs-client` and `bcs-gateway agent` open the files and run the plugin that a kubeconfig names. The gateway itself
//! reads only a [pasted](Kubeconfig::pasted) one.

pub mod documents;
mod kubeconfig;
mod plugin;

pub use self::kubeconfig::{Context, Kubeconfig, Source};
