//! What both ends of a tunnel agree on. Agents are upgraded later than their gateway, so these must stay.

use std::time::Duration;

use http::{HeaderMap, HeaderName};

/// Where an agent opens its tunnel, below the gateway's URL.
pub const AGENT_PATH: &str = "/agents/tunnel";
/// Where a replica opens a hop. The cluster's uid follows as one more segment.
pub const HOP_PATH: &str = "/agents/hop";
/// The WebSocket subprotocol, which names this version of the tunnel.
pub(crate) const SUBPROTOCOL: &str = "v1.tunnel.bcs.io";

/// On a request, the protocol that its caller asks to switch to. On an answer, the one that was switched to.
pub(crate) const UPGRADE: HeaderName = HeaderName::from_static("tunnel-upgrade");
/// Marks an answer as the other end's own failure, with a `Status` for its body.
pub(crate) const FAILURE: HeaderName = HeaderName::from_static("tunnel-failure");
/// Marks a request as the notice that its sender is shutting down.
pub(crate) const LEAVING: HeaderName = HeaderName::from_static("tunnel-leaving");

/// How much of one stream may be unread. It also bounds a stream's speed, to this much in each round trip.
pub(crate) const STREAM_WINDOW: u32 = 256 << 10;
/// The most that HTTP/2 allows.
pub(crate) const CONNECTION_WINDOW: u32 = (1 << 31) - 1;
/// So few that all of them together cannot fill the connection's window, even if none is being read.
pub(crate) const MAX_STREAMS: usize = 8000;
/// Watches and sessions may take this many of them, which leaves room for other requests.
pub(crate) const MAX_LONG_STREAMS: usize = 7000;
const _: () = assert!(MAX_STREAMS * STREAM_WINDOW as usize <= CONNECTION_WINDOW as usize);

/// How much of one stream waits to be sent.
pub(crate) const SEND_BUFFER_BYTES: usize = 64 << 10;
/// Above what the gateway takes from a caller, so that no caller's headers can end the whole tunnel.
pub(crate) const MAX_HEADER_BYTES: u32 = 256 << 10;
/// Pings keep a load balancer from dropping a quiet tunnel, and find one that has gone silent.
pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(4);
pub(crate) const PING_TIMEOUT: Duration = Duration::from_secs(6);

/// Removes the tunnel's own headers from what a caller or a workload has sent.
pub fn remove_own_headers(headers: &mut HeaderMap) {
    for name in [UPGRADE, FAILURE, LEAVING] {
        headers.remove(name);
    }
}
