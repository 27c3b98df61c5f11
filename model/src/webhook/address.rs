//! Where a webhook listens.

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::json::ValueExt;

/// A webhook's `clientConfig`. A valid one has either a URL or a Service.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientConfig {
    /// An `https` URL.
    pub url: Option<String>,
    /// A Service in the same cluster.
    pub service: Option<Service>,
    /// The certificates to trust, as PEM in base64. Without it the system's roots are trusted.
    pub ca_bundle: Option<String>,
}

/// A path on one port of a Service.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Service {
    /// The Service's namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The URL's path.
    pub path: String,
    /// The Service's own port, not its target's.
    pub port: i32,
}

/// An address at which a webhook may be reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Backend {
    /// An IP address or a DNS name.
    pub host: String,
    /// A TCP port.
    pub port: u16,
}

impl ClientConfig {
    /// The URL to request. Its host is the name that the webhook's certificate must bear.
    pub fn url(&self) -> Result<Url, url::ParseError> {
        let mut url: Url = match &self.service {
            Some(Service { namespace, name, .. }) => format!("https://{name}.{namespace}.svc").parse()?,
            None => self.url.as_deref().unwrap_or_default().parse()?,
        };
        // Kubernetes drops doubled and trailing slashes, and envtest relies on that.
        let path = self.service.as_ref().map_or(url.path(), |service| &service.path);
        let path = Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty())).join("/");
        url.set_path(&path);
        Ok(url)
    }
}

impl Service {
    /// The addresses behind the port, given the Service and the Endpoints of this name. The cluster IP cannot
    /// be used, because no kube-proxy runs in a Mesos-style cluster.
    pub fn backends(
        &self,
        service: Option<&Value>,
        endpoints: Option<&Value>,
    ) -> Result<Vec<Backend>, String> {
        let Self { name, port, .. } = self;
        let spec = &service.ok_or_else(|| format!("service {name:?} not found"))?["spec"];
        let backend =
            |host: &str, port: i64| Some(Backend { host: host.into(), port: port.try_into().ok()? });
        if spec["type"] == "ExternalName" {
            return Ok(Vec::from_iter(backend(spec.str_at(&["externalName"]), (*port).into())));
        }

        // The Service's port and the Endpoints' ports are matched by name.
        let offered = tcp_ports(spec).find(|offered| offered["port"] == *port);
        let port_name =
            offered.ok_or_else(|| format!("service {name:?} has no port {port}"))?.str_at(&["name"]);
        let mut backends = Vec::new();
        for subset in endpoints.map_or(&[][..], |endpoints| endpoints.items_at(&["subsets"])) {
            let target = tcp_ports(subset).find(|target| target.str_at(&["name"]) == port_name);
            let Some(target) = target.and_then(|target| target["port"].as_i64()) else { continue };
            let ready = subset.items_at(&["addresses"]).iter();
            backends.extend(ready.filter_map(|address| backend(address.str_at(&["ip"]), target)));
        }
        if backends.is_empty() {
            return Err(format!("no endpoints available for service {name:?}"));
        }
        Ok(backends)
    }
}

fn tcp_ports(holder: &Value) -> impl Iterator<Item = &Value> {
    holder.items_at(&["ports"]).iter().filter(|port| port["protocol"] == "TCP")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_service_port_leads_to_the_ready_addresses_of_the_port_with_its_name() {
        let port = |name, port, protocol| json!({"name": name, "port": port, "protocol": protocol});
        let ports = [port("quic", 443, "UDP"), port("hook", 443, "TCP"), port("idle", 444, "TCP")];
        let service = json!({"spec": {"ports": ports}});
        let endpoints = json!({"subsets": [
            {
                "addresses": [{"ip": "192.0.2.1"}],
                "notReadyAddresses": [{"ip": "192.0.2.2"}],
                "ports": [port("quic", 1, "UDP"), port("hook", 9443, "TCP")],
            },
            {"addresses": [{"ip": "192.0.2.3"}], "ports": [port("metrics", 8080, "TCP")]},
            {"addresses": [{"ip": "2001:db8::4"}], "ports": [port("hook", 8443, "TCP")]},
        ]});
        let at = |port| {
            Service { name: "s".into(), port, ..Service::default() }
                .backends(Some(&service), Some(&endpoints))
        };
        let wanted = [("192.0.2.1", 9443), ("2001:db8::4", 8443)];
        assert_eq!(at(443).unwrap(), wanted.map(|(host, port)| Backend { host: host.into(), port }));
        assert_eq!(at(444).unwrap_err(), r#"no endpoints available for service "s""#);
        assert_eq!(at(80).unwrap_err(), r#"service "s" has no port 80"#);
    }
}
