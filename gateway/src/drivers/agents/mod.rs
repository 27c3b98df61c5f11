//! Reaches clusters through their agents, from any replica.
//!
//! An agent's tunnel ends at whichever replica the load balancer chose. That replica [holds](held) it, and says so in
//! a [lease](leases). Any other replica takes one [hop](hops) to a holder. The caller has been authorised on the
//! replica that they called, so the holder only passes the request on.

mod held;
mod hops;
mod leases;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use bcs_kubernetes::{ANSWER_TIMEOUT, RequestKind, outcome_unknown};
use bcs_model::gateway::Readiness;
use bcs_model::request::ApiRequest;
use bcs_model::status::{Reason, Status};
use bcs_store::{ClusterId, View};
use bcs_tunnel::upgrade::Offer;
use bcs_tunnel::{Connection, Link, SendError, Server};
use futures_util::future::join_all;
use http::request::Parts;
use rustls::ClientConfig;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use self::held::HeldTunnels;
use self::hops::Hops;
pub(crate) use self::hops::REPLICA_NAME;
use self::leases::Leases;
use crate::keys;
use crate::protocol::json;

/// On one replica. It bounds what a stolen enrolment can make the gateway hold.
const MAX_TUNNELS_PER_CLUSTER: usize = 32;
/// How many tunnels a request is offered to, while it is safe to send it again.
const MAX_TRIES: usize = 4;
/// The agent gives up on its API server first, and says why. This is for an agent that does neither.
const AGENT_TIMEOUT: Duration = ANSWER_TIMEOUT.saturating_add(Duration::from_secs(5));
const LEASE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long a shutdown waits to tell the agents and the other replicas.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Agents {
    held: HeldTunnels,
    hops: Hops,
    leases: Leases,
    /// The hops that other replicas have opened to this one.
    served_hops: TaskTracker,
}

/// Where a cluster's agents are connected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Here,
    /// Another replica holds a tunnel, or one has ended only a moment ago.
    Elsewhere,
    Nowhere,
}

impl Agents {
    /// `heartbeats` holds the leases. `replicas` trusts the gateway's own authority.
    pub(crate) fn new(heartbeats: View, replicas: ClientConfig) -> anyhow::Result<Self> {
        Ok(Self {
            held: HeldTunnels::default(),
            hops: Hops::new(replicas),
            leases: Leases::new(heartbeats, keys::random_text()?),
            served_hops: TaskTracker::new(),
        })
    }

    pub(crate) fn presence(&self, cluster: Uuid) -> Presence {
        if self.held.pick(cluster).is_some() {
            Presence::Here
        } else if self.leases.holders(cluster).iter().any(|holder| holder.is_current) {
            Presence::Elsewhere
        } else {
            Presence::Nowhere
        }
    }

    /// How many of a cluster's tunnels end at this replica.
    pub(crate) fn count(&self, cluster: Uuid) -> usize {
        self.held.count(cluster)
    }

    /// Refuses a further tunnel to a cluster that has too many.
    pub(crate) fn check_room(&self, cluster: &ClusterId) -> Result<(), Status> {
        if self.count(cluster.uid) < MAX_TUNNELS_PER_CLUSTER {
            return Ok(());
        }
        let message = format!("cluster {:?} has {MAX_TUNNELS_PER_CLUSTER} agents here already", cluster.name);
        Err(Status::new(Reason::TooManyRequests, message))
    }

    /// Sends a cluster's requests on an agent's tunnel until that ends. `address` is where other replicas reach this one.
    pub(crate) async fn hold(&self, cluster: Uuid, link: &Link, address: SocketAddr) {
        self.held.add(cluster, link, address);
        link.ended().await;
        self.held.remove(cluster, link);
    }

    /// Sends a request that has been through `bcs_kubernetes::on_behalf_of` to one of the cluster's agents.
    pub(super) async fn forward(
        &self,
        cluster: &ClusterId,
        api: &ApiRequest,
        mut request: Request,
    ) -> Result<Response, Status> {
        let kind = RequestKind::of(api, &request);
        bcs_tunnel::remove_own_headers(request.headers_mut());
        let offer = Offer::make(&mut request);

        // Any other body is in memory already. A copy of the request lets it try another tunnel.
        let is_streamed = offer.is_some() || (api.reaches_a_workload() && !request.body().is_end_stream());
        let mut copy = None;
        if !is_streamed {
            let body = json::peek(&mut request).await?;
            let (head, original) = request.into_parts();
            request = Request::from_parts(head.clone(), original);
            copy = Some((head, body));
        }

        let sending = self.send(cluster, request, kind, copy);
        let response = if kind.is_long_running {
            sending.await?
        } else {
            let silent = |_| no_answer(cluster, kind, "its agent gave no answer");
            timeout(AGENT_TIMEOUT, sending).await.map_err(silent)??
        };
        Ok(match offer {
            Some(offer) => offer.conclude(response),
            None => response,
        })
    }

    /// A request goes to another tunnel only if it is a read, or if it has certainly not reached an agent.
    async fn send(
        &self,
        cluster: &ClusterId,
        mut request: Request,
        kind: RequestKind,
        copy: Option<(Parts, Bytes)>,
    ) -> Result<Response, Status> {
        for _ in 0..MAX_TRIES {
            let link = match self.held.pick(cluster.uid) {
                Some(link) => link,
                None => self.hops.find(cluster, &self.held, &self.leases).await?,
            };
            let failure = match link.send(request, kind.is_long_running).await {
                Ok(response) => return Ok(response),
                Err(SendError::NotSent(unsent)) => {
                    request = *unsent;
                    continue;
                }
                Err(SendError::Lost) if kind.is_read => no_answer(cluster, kind, TUNNEL_BROKE),
                Err(SendError::Lost) => return Err(no_answer(cluster, kind, TUNNEL_BROKE)),
                Err(SendError::Failed(status)) if is_no_agent(&status) => {
                    self.hops.forget(cluster.uid, &link);
                    status
                }
                Err(SendError::Failed(status)) => return Err(status),
            };
            let Some((head, body)) = copy.clone() else { return Err(failure) };
            request = Request::from_parts(head, body.into());
        }
        Err(Readiness::Unreachable.refusal(&cluster.name, "the tunnels to its agents keep breaking"))
    }

    /// Whether this is the secret with which other replicas open a hop to this one.
    pub(crate) fn is_hop_secret(&self, token: &str) -> bool {
        self.leases.is_own_secret(token)
    }

    /// Passes another replica's requests on to this one's tunnels, for as long as it holds any for the cluster.
    pub(crate) fn serve_hop(
        self: &Arc<Self>,
        cluster: ClusterId,
        connection: impl Future<Output = Option<Connection>> + Send + 'static,
    ) -> Result<(), Status> {
        let stop = self.held.stop_signal_for_hops(cluster.uid).ok_or_else(|| no_agent(&cluster))?;
        let agents = self.clone();
        let pass_on = move |api, request| agents.clone().pass_on(cluster.clone(), api, request);
        self.served_hops.spawn(async move {
            if let Some(connection) = connection.await
                && let Err(error) = (Server { stop, ..Server::default() }).serve(connection, pass_on).await
            {
                tracing::debug!(%error, "a hop broke");
            }
        });
        Ok(())
    }

    async fn pass_on(
        self: Arc<Self>,
        cluster: ClusterId,
        api: ApiRequest,
        request: Request,
    ) -> Result<Response, Status> {
        let link = self.held.pick(cluster.uid).ok_or_else(|| no_agent(&cluster))?;
        let kind = RequestKind::of(&api, &request);
        link.send(request, kind.is_long_running).await.map_err(|error| match error {
            SendError::Failed(status) => status,
            SendError::Lost if !kind.is_read => no_answer(&cluster, kind, TUNNEL_BROKE),
            // This answer makes the other replica try another tunnel.
            SendError::Lost | SendError::NotSent(_) => no_agent(&cluster),
        })
    }

    /// Keeps this replica's leases until `closing` is cancelled. It then sends the agents to other replicas, and
    /// returns once the requests that came by a hop have finished.
    pub(crate) async fn run(self: Arc<Self>, closing: CancellationToken) {
        closing.run_until_cancelled(self.keep_leases()).await;
        let links = self.held.close();
        let farewell =
            async { tokio::join!(self.leases.run_out(), join_all(links.iter().map(Link::announce_leaving))) };
        let _ = timeout(FAREWELL_TIMEOUT, farewell).await;
        self.served_hops.close();
        self.served_hops.wait().await;
    }

    async fn keep_leases(&self) {
        let mut was_failing = false;
        loop {
            let outcome = self.leases.publish(&self.held.addresses()).await;
            if let Err(error) = &outcome {
                if !was_failing {
                    tracing::warn!(%error, "cannot tell the other replicas which agents are connected here");
                }
                sleep(LEASE_CHECK_INTERVAL).await;
            }
            was_failing = outcome.is_err();
            self.hops.drop_idle();
            let _ = timeout(LEASE_CHECK_INTERVAL, self.held.until_one_arrives()).await;
        }
    }
}

const TUNNEL_BROKE: &str = "the tunnel to its agent broke";

fn no_answer(cluster: &ClusterId, kind: RequestKind, why: &str) -> Status {
    if kind.is_read {
        Readiness::Unreachable.refusal(&cluster.name, why)
    } else {
        outcome_unknown(&cluster.name, why)
    }
}

/// Why a cluster that is reached through agents cannot be used while it has none.
pub(crate) fn no_agent(cluster: &ClusterId) -> Status {
    let id = &cluster.name;
    let why =
        format!("no agent is connected; install one with `bcs-client cluster agent {id}`, or read its log");
    Readiness::NoAgent.refusal(id, &why)
}

fn is_no_agent(failure: &Status) -> bool {
    matches!(Readiness::behind(failure), Some((Readiness::NoAgent, _)))
}
