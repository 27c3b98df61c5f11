//! A way to send requests to a program that takes no connections.
//!
//! An agent [dials](Dialer) the gateway over HTTPS and opens a WebSocket, which ordinary proxies and load balancers
//! pass. Inside it the roles are reversed: the gateway is the HTTP/2 client, on a [`Link`], and the agent
//! [serves](Server). HTTP/2 gives each request its own flow control, so a caller who stops reading delays nobody else.
//!
//! A replica of the gateway that holds no tunnel to a cluster dials one that does, in the same way. On such a hop the
//! roles are not reversed.

mod body;
mod connection;
mod handshake;
mod link;
mod protocol;
mod server;
pub mod upgrade;

pub use self::connection::Connection;
pub use self::handshake::{DialError, Dialer, accept};
pub use self::link::{Link, SendError};
pub use self::protocol::{AGENT_PATH, HOP_PATH, remove_own_headers};
pub use self::server::Server;
