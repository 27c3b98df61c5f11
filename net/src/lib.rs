//! What every outgoing HTTPS call shares, whether it goes to a cluster, a webhook, an OIDC issuer or the gateway.
//!
//! Users bring certificates and proxy settings that already work with kubectl and kube-apiserver, so Go's verdict
//! decides here. `docs/networks.md` lists the rules.

mod call;
mod certificate;
mod fault;
mod proxy;
mod tls;
mod verify;

pub use self::call::{GATEWAY_USER_AGENT, client, retry_after, send};
pub use self::fault::{CertificateFault, causes, explain};
pub use self::proxy::{Proxy, ProxyError};
pub use self::tls::{ClientCertificate, PemError, Trust};
