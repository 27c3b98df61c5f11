//! Forwards requests to a real Kubernetes API server, and never decodes a body.
//!
//! A request takes two steps. [`on_behalf_of`] decides who the cluster is told is calling, and always runs in the
//! gateway. [`ApiServer::forward`] adds the credentials and sends it, in the gateway or in a cluster's agent.
//!
//! Every call in flight has an HTTP/1.1 connection to itself, from a pool without an upper bound. HTTP/2
//! would need fewer sockets, but open watches would use up its streams, and upgrades cannot cross it.
//!
//! A `101` answer carries the upstream half of the connection in its extensions. Joining it to the
//! caller's half is left to whoever owns that half.

mod api_server;
mod connect;
mod dial;
mod headers;
mod request_kind;
mod settings;
mod token;

pub use self::api_server::{ANSWER_TIMEOUT, ApiServer, outcome_unknown};
pub use self::headers::on_behalf_of;
pub use self::request_kind::RequestKind;
pub use self::settings::SettingsError;
