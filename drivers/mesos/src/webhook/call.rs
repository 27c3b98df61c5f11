//! One HTTPS request to a webhook.

use std::collections::HashMap;
use std::error::Error;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bcs_model::webhook::{Backend, ClientConfig};
use bcs_store::View;
use http::header::{ACCEPT, CONTENT_TYPE};
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, RequestBuilder, Url, redirect};

use super::{Reach, trust};
use crate::{MAX_BODY_BYTES, key, stored};

/// Certificates rotate and endpoints move, so the clients start afresh when there are this many.
const MAX_CLIENTS: usize = 256;

/// Shared by a name's addresses, so that a dead one leaves time for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);

const OUT_OF_REACH: &str = "the gateway does not allow webhooks at that address";

/// Connections to the webhooks of all clusters.
pub(crate) struct Clients {
    reach: Arc<Reach>,
    by_route: Mutex<HashMap<Route, Client>>,
}

/// What two calls must have in common to share a connection, besides their URLs' hosts.
#[derive(PartialEq, Eq, Hash)]
struct Route {
    ca_bundle: String,
    /// Empty when the URL's own host is the place to connect to.
    backends: Vec<Backend>,
}

/// Calls webhooks for one cluster, whose Services it knows.
#[derive(Clone)]
pub(crate) struct Caller {
    pub view: View,
    pub clients: Arc<Clients>,
}

impl Caller {
    /// The body of a successful answer, or why there is none. The reason is shown to whoever made the write,
    /// so it never quotes an answer's body.
    pub(crate) async fn post(
        &self,
        config: &ClientConfig,
        body: String,
        timeout: Duration,
    ) -> Result<Vec<u8>, String> {
        let route = Route {
            backends: self.backends(config)?,
            ca_bundle: config.ca_bundle.clone().unwrap_or_default(),
        };
        let mut url = config.url().map_err(|error| format!("its URL cannot be used: {error}"))?;
        url.set_query(Some(&format!("timeout={}s", timeout.as_secs())));
        // An address in the URL never passes through the resolver.
        if literal_address(&url).is_some_and(|address| !self.clients.reach.permits(address)) {
            return Err(OUT_OF_REACH.into());
        }
        let limit = 4 * body.len() + 2 * MAX_BODY_BYTES;
        let request = self.clients.get(route)?.post(url).body(body);
        let request = request.header(CONTENT_TYPE, "application/json").header(ACCEPT, "application/json");
        let answer = tokio::time::timeout(timeout, exchange(request, limit)).await;
        answer.unwrap_or_else(|_| Err(format!("no answer within {timeout:?}")))
    }

    fn backends(&self, config: &ClientConfig) -> Result<Vec<Backend>, String> {
        let Some(service) = &config.service else { return Ok(Vec::new()) };
        let snapshot = self.view.current();
        let read = |prefix| {
            stored::decode(snapshot.get(&key::under(prefix, Some(&service.namespace), &service.name))?).ok()
        };
        service.backends(read(key::SERVICES).as_ref(), read(key::ENDPOINTS).as_ref())
    }
}

fn literal_address(url: &Url) -> Option<IpAddr> {
    url.host_str()?.trim_matches(['[', ']']).parse().ok()
}

async fn exchange(request: RequestBuilder, limit: usize) -> Result<Vec<u8>, String> {
    let mut response = request.send().await.map_err(root_cause)?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
        if body.len() + chunk.len() > limit {
            return Err(format!("the answer is longer than {limit} bytes"));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

impl Clients {
    pub(crate) fn new(reach: Reach) -> Self {
        Self { reach: reach.into(), by_route: Mutex::default() }
    }

    fn get(&self, route: Route) -> Result<Client, String> {
        if let Some(client) = self.by_route.lock().get(&route) {
            return Ok(client.clone());
        }
        // A proxy or a redirect would lead to an address that was never checked.
        let mut builder = Client::builder().https_only(true).no_proxy().redirect(redirect::Policy::none());
        if !route.ca_bundle.is_empty() {
            let tls = trust::only(&route.ca_bundle).ok_or("its caBundle holds no certificate")?;
            builder = builder.tls_backend_preconfigured(tls);
        }
        let resolver = Resolver { reach: self.reach.clone(), backends: route.backends.clone() };
        let client =
            builder.dns_resolver(resolver).connect_timeout(CONNECT_TIMEOUT).build().map_err(root_cause)?;
        let mut all = self.by_route.lock();
        if all.len() >= MAX_CLIENTS {
            all.clear();
        }
        Ok(all.entry(route).or_insert(client).clone())
    }
}

/// Checks the very addresses that are connected to, so a name cannot change its meaning in between.
struct Resolver {
    reach: Arc<Reach>,
    backends: Vec<Backend>,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (reach, mut backends) = (self.reach.clone(), self.backends.clone());
        if backends.is_empty() {
            // Port 0 stands for the URL's.
            backends.push(Backend { host: name.as_str().into(), port: 0 });
        }
        fastrand::shuffle(&mut backends);
        Box::pin(async move {
            let mut addresses = Vec::new();
            for Backend { host, port } in backends {
                let found = tokio::net::lookup_host((host, port)).await?;
                addresses.extend(found.filter(|address| reach.permits(address.ip())));
            }
            if addresses.is_empty() {
                return Err(OUT_OF_REACH.into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}
