//! What the gateway provides to the console. Its requests come back through [`Gateway::handle`], with the visitor's token.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::extract::Request;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_console::{Console, Host, Listable, Place, SessionKey};
use bcs_limits::Party;
use bcs_model::gateway::LoginOptions;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use bcs_store::Freshness;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Uri};

use super::exchange::Exchange;
use super::{Gateway, Sender};
use crate::access::Authoriser;
use crate::identity::Caller;
use crate::registry::is_admin;
use crate::support::files;

/// The console, with what its kubeconfigs need.
pub(crate) struct HostedConsole {
    pub(crate) console: Console,
    /// The authority of the gateway's certificate, unless it is a public one.
    pub(crate) authority_file: Option<PathBuf>,
}

/// One request to the console.
struct ConsoleRequest {
    gateway: Arc<Gateway>,
    peer: SocketAddr,
    /// Who it turned out to be from, for the audit record of a refusal.
    user: OnceLock<Arc<User>>,
}

struct Visitor {
    gateway: Arc<Gateway>,
    peer: SocketAddr,
    caller: Arc<Caller>,
    authorization: HeaderValue,
}

impl Gateway {
    pub(super) fn serve_console<'a>(
        self: &Arc<Self>,
        request: Request,
        exchange: &'a mut Exchange,
    ) -> BoxFuture<'a, Response> {
        let host =
            Arc::new(ConsoleRequest { gateway: self.clone(), peer: exchange.peer, user: OnceLock::new() });
        Box::pin(async move {
            let response = host.gateway.console.console.serve(host.clone(), request).await;
            exchange.user = host.user.get().cloned();
            response
        })
    }
}

impl Host for ConsoleRequest {
    fn identify<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Arc<dyn bcs_console::Caller>, Status>> {
        Box::pin(async move {
            let gateway = &self.gateway;
            let authorization = HeaderValue::try_from(format!("Bearer {token}"));
            let mut authorization = authorization.map_err(|_| {
                Status::new(Reason::Unauthorized, "the token holds characters that no token has")
            })?;
            authorization.set_sensitive(true);
            let caller = gateway
                .authenticator
                .identify(&HeaderMap::from_iter([(AUTHORIZATION, authorization.clone())]))
                .await?;
            self.user.get_or_init(|| caller.user.clone());
            gateway.confirm(&caller, &Sender::Client).await?;
            bcs_limits::charge_to(Party::new(caller.user.identity(), bcs_console::ROOT), None);
            Ok(Arc::new(Visitor { gateway: gateway.clone(), peer: self.peer, caller, authorization })
                as Arc<dyn bcs_console::Caller>)
        })
    }

    fn login_options(&self) -> LoginOptions {
        self.gateway.authenticator.login_options()
    }

    fn authority(&self) -> Result<Option<String>, Status> {
        let pem =
            self.gateway.console.authority_file.as_deref().map(files::read).transpose().map_err(|error| {
                tracing::error!("{error:#}");
                Status::new(
                    Reason::InternalError,
                    "the gateway cannot read its certificate authority: its log has the cause",
                )
            })?;
        Ok(pem.map(|pem| BASE64_STANDARD.encode(pem)))
    }

    fn add_session<'a>(&'a self, key: &'a SessionKey, content: Bytes) -> BoxFuture<'a, Result<(), Status>> {
        self.gateway.registry.sessions.add(key, content).boxed()
    }

    fn session<'a>(&'a self, key: &'a SessionKey) -> BoxFuture<'a, Option<Bytes>> {
        let registry = &self.gateway.registry;
        registry
            .sessions
            .get(key, if registry.is_reachable() { Freshness::Latest } else { Freshness::Cached })
            .boxed()
    }

    fn replace_session<'a>(
        &'a self,
        key: &'a SessionKey,
        old: &'a Bytes,
        new: Option<Bytes>,
    ) -> BoxFuture<'a, Result<bool, Status>> {
        self.gateway.registry.sessions.replace(key, old, new).boxed()
    }
}

impl bcs_console::Caller for Visitor {
    fn user(&self) -> &User {
        &self.caller.user
    }

    fn is_administrator(&self) -> bool {
        is_admin(&self.caller.user) && !self.caller.user.belongs_to_one_cluster()
    }

    fn only_cluster(&self) -> Option<String> {
        self.gateway.own_cluster(&self.caller.user).ok()?
    }

    fn send(&self, mut request: Request) -> BoxFuture<'static, Response> {
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
        request.headers_mut().insert(AUTHORIZATION, self.authorization.clone());
        self.gateway.clone().handle(request, self.peer).boxed()
    }

    fn may_list<'a>(
        &'a self,
        place: &'a Place,
        kinds: &'a [ResourceInfo],
    ) -> BoxFuture<'a, Result<Vec<Listable>, Status>> {
        Box::pin(async move {
            let records = self.gateway.registry.records()?;
            let authoriser = Authoriser::new(&records, &self.caller.user);
            let ids = match place {
                Place::Cluster(id) | Place::Past(id, _) => vec![id.clone()],
                Place::Fleet(name) => authoriser.visible_members(name).collect(),
            };
            let mut widest = vec![Listable::Nowhere; kinds.len()];
            for id in ids {
                let Ok(Some(cluster)) = records.cluster(&id) else { continue };
                for (kind, widest) in
                    kinds.iter().zip(&mut widest).filter(|(_, widest)| **widest != Listable::Everywhere)
                {
                    match authoriser.listable(&cluster, kind).await {
                        Ok(listable) => *widest = listable.max(*widest),
                        // A member that is down cannot say which of its kinds are custom ones, and adds nothing to a fleet.
                        Err(_) if matches!(place, Place::Fleet(_)) => break,
                        Err(failure) => return Err(failure),
                    }
                }
            }
            Ok(widest)
        })
    }
}
