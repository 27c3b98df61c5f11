//! The path of a request for a tunnel. Neither sort is a Kubernetes request, and neither can be made by a user.

use std::future::ready;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use bcs_model::gateway::CLUSTERS;
use bcs_model::status::{Reason, Status};
use bcs_store::ClusterId;
use bcs_tunnel::{AGENT_PATH, HOP_PATH, Link};
use http::Method;
use tokio::time::sleep;

use super::exchange::Exchange;
use super::{Gateway, STREAM_RECHECK_INTERVAL, Sender};
use crate::identity::{self, Caller};
use crate::registry::Records;

/// On a request that asks to switch protocols: the address of this machine that its connection arrived at.
#[derive(Clone, Copy)]
pub(crate) struct LocalAddress(pub(crate) SocketAddr);

pub(super) enum TunnelRequest {
    /// An agent offers its cluster.
    Agent,
    /// Another replica wants the tunnels of the cluster with this uid.
    Hop { cluster: String },
}

impl TunnelRequest {
    pub(super) fn parse(method: &Method, path: &str) -> Option<Self> {
        if method != Method::GET {
            return None;
        }
        if path == AGENT_PATH {
            return Some(Self::Agent);
        }
        Some(Self::Hop { cluster: path.strip_prefix(HOP_PATH)?.strip_prefix('/')?.to_owned() })
    }
}

impl Gateway {
    pub(super) async fn open_tunnel(
        self: &Arc<Self>,
        tunnel: TunnelRequest,
        request: Request,
        exchange: &mut Exchange,
    ) -> Result<Response, Status> {
        match tunnel {
            TunnelRequest::Agent => self.admit_agent(request, exchange).await,
            TunnelRequest::Hop { cluster } => self.admit_hop(&cluster, request),
        }
    }

    async fn admit_agent(
        self: &Arc<Self>,
        mut request: Request,
        exchange: &mut Exchange,
    ) -> Result<Response, Status> {
        let agent = self.authenticator.identify_agent(request.headers()).await?;
        exchange.user = Some(agent.user.clone());
        self.confirm(&agent, &Sender::Client).await?;
        let cluster = self.registry.decide(|records| ready(self.cluster_of(&agent, &records))).await?;
        self.registry.agents().check_room(&cluster)?;
        if self.closing.is_cancelled() {
            return Err(Status::new(Reason::ServiceUnavailable, "this replica is shutting down"));
        }
        let (response, connection) = bcs_tunnel::accept(&mut request)?;
        let arrived_at = request.extensions().get().map(|LocalAddress(address)| *address);
        let address = self.replica_address.or(arrived_at).ok_or_else(Status::no_such_path)?;

        let gateway = self.clone();
        let peer = exchange.peer;
        tokio::spawn(async move {
            let Some(connection) = Box::pin(connection).await else { return };
            let Some(link) = Link::open(connection).await else { return };
            tracing::info!(cluster = cluster.name, %peer, "an agent has connected");
            tokio::join!(gateway.registry.agents().hold(cluster.uid, &link, address), async {
                tokio::select! {
                    () = link.ended() => tracing::info!(cluster = cluster.name, %peer, "an agent's tunnel has ended"),
                    refusal = gateway.until_refused(&agent) => {
                        tracing::info!(cluster = cluster.name, %peer, "cut an agent's tunnel: {refusal}");
                        link.cut();
                    }
                }
            });
        });
        Ok(response)
    }

    /// The cluster that an enrolment is for, while the enrolment holds.
    fn cluster_of(&self, agent: &Caller, records: &Records) -> Result<ClusterId, Status> {
        self.authenticator.confirm_not_revoked(agent, records)?;
        let id = agent.user.only_cluster.as_deref().unwrap_or_default();
        let cluster = records.cluster(id)?.ok_or_else(|| Status::not_found(CLUSTERS, id))?;
        cluster.check_may_have_agents()?;
        Ok(cluster.id.clone())
    }

    /// Ends when an agent loses its enrolment. An outage of the database is no such loss.
    async fn until_refused(&self, agent: &Caller) -> Status {
        loop {
            sleep(STREAM_RECHECK_INTERVAL).await;
            if let Ok(records) = self.registry.records()
                && let Err(refusal) = self.cluster_of(agent, &records)
            {
                return refusal;
            }
        }
    }

    fn admit_hop(&self, uid: &str, mut request: Request) -> Result<Response, Status> {
        let agents = self.registry.agents();
        if !identity::bearer(request.headers()).is_some_and(|token| agents.is_hop_secret(token)) {
            return Err(Status::new(
                Reason::Unauthorized,
                "Unauthorized: this route is for the gateway's other replicas",
            ));
        }
        let name = self.registry.records()?.cluster_id(uid).map(str::to_owned);
        let (Some(name), Ok(uid)) = (name, uid.parse()) else { return Err(Status::not_found(CLUSTERS, uid)) };
        let (response, connection) = bcs_tunnel::accept(&mut request)?;
        agents.serve_hop(ClusterId { uid, name }, connection)?;
        Ok(response)
    }
}
