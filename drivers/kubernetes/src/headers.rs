//! Which headers cross the gateway.

use bcs_model::status::Status;
use bcs_model::user::User;
use bcs_net::GATEWAY_USER_AGENT;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Request, Uri};

const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Makes a caller's request fit to be sent on. The cluster learns who is calling only if it is to see them as
/// `impersonated`.
pub fn on_behalf_of<B>(request: &mut Request<B>, impersonated: Option<&User>) -> Result<(), Status> {
    let is_write = !request.method().is_safe();
    request.extensions_mut().clear();
    let headers = request.headers_mut();
    // The gateway's headers are added last, so that no `Connection` header of the caller's can name them for removal.
    remove_hop_by_hop(headers, true);
    remove_identity(headers);
    ensure_user_agent(headers, is_write);
    match impersonated {
        Some(user) => impersonate(headers, user),
        None => Ok(()),
    }
}

/// Removes what describes one connection rather than the message, except an upgrade if `keep_upgrade`.
pub(crate) fn remove_hop_by_hop(headers: &mut HeaderMap, keep_upgrade: bool) {
    // The `Connection` header lists further headers that are meant for this connection only.
    let listed: Vec<HeaderName> = headers
        .get_all(header::CONNECTION)
        .iter()
        .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
        .filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok())
        .collect();
    let upgrade = headers.remove(header::UPGRADE);
    remove_where(headers, |name| listed.contains(name) || HOP_BY_HOP.contains(&name.as_str()));

    // An upgrade counts only if the `Connection` header announced it.
    if keep_upgrade
        && listed.contains(&header::UPGRADE)
        && let Some(protocol) = upgrade
    {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, protocol);
    }
}

/// Removes the gateway's host name, and all that an API server might believe about who is calling.
fn remove_identity(headers: &mut HeaderMap) {
    remove_where(headers, |name| {
        let name = name.as_str();
        matches!(name, "authorization" | "host" | "forwarded" | "x-real-ip")
            || ["impersonate-", "x-remote-", "x-forwarded-"].iter().any(|prefix| name.starts_with(prefix))
    });
}

/// Asks the API server to treat the request as this user's.
fn impersonate(headers: &mut HeaderMap, user: &User) -> Result<(), Status> {
    headers.insert("impersonate-user", exact_value(&user.name)?);
    for group in &user.groups {
        headers.append("impersonate-group", exact_value(group)?);
    }
    Ok(())
}

/// A user's or a group's name as a header value. A name that would not arrive unchanged is refused.
fn exact_value(name: &str) -> Result<HeaderValue, Status> {
    let refusal = || Status::bad_request(format!("the name {name:?} cannot be passed to a cluster"));
    // A server trims header values, so " root" would arrive as somebody else.
    if name.is_empty() || name.trim() != name {
        return Err(refusal());
    }
    HeaderValue::from_str(name).map_err(|_| refusal())
}

/// Names the gateway in a request whose caller gave no `User-Agent`.
fn ensure_user_agent(headers: &mut HeaderMap, is_write: bool) {
    if headers.get(header::USER_AGENT).is_some_and(|agent| !agent.is_empty()) {
        return;
    }
    // A server names a write's field manager after the first product here, and `unknown` where there is none.
    // Leading with that keeps the write's meaning.
    let agent = if is_write { format!("unknown/0 {GATEWAY_USER_AGENT}") } else { GATEWAY_USER_AGENT.into() };
    if let Ok(agent) = agent.try_into() {
        headers.insert(header::USER_AGENT, agent);
    }
}

/// Makes a `Location` on the API server lead to the same place behind the gateway, where the cluster is at `prefix`.
pub(crate) fn relocate(headers: &mut HeaderMap, server: &Uri, prefix: &str) {
    let location = headers.get(header::LOCATION).and_then(|location| location.to_str().ok());
    if let Some(path) = location.and_then(|location| path_within(location, server))
        && let Ok(location) = format!("{prefix}{path}").try_into()
    {
        headers.insert(header::LOCATION, location);
    }
}

/// The part of a URL below the server's own. `None` for another host, and for a relative path, which needs no change.
fn path_within(location: &str, server: &Uri) -> Option<String> {
    if !location.starts_with('/') && url::Url::parse(location).is_err() {
        return None;
    }
    let base = url::Url::parse(&server.to_string()).ok()?;
    let target = base.join(location).ok()?;
    if target.origin() != base.origin() {
        return None;
    }
    // A server behind a path of its own, as under Rancher, may or may not put that path in its answers.
    let path = &target[url::Position::BeforePath..];
    match path.strip_prefix(base.path().trim_end_matches('/')) {
        Some(below_base) if below_base.starts_with('/') => Some(below_base.to_owned()),
        _ => Some(path.to_owned()),
    }
}

fn remove_where(headers: &mut HeaderMap, unwanted: impl Fn(&HeaderName) -> bool) {
    let names: Vec<HeaderName> = headers.keys().filter(|name| unwanted(name)).cloned().collect();
    for name in names {
        headers.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        pairs.iter().map(|&(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect()
    }

    #[test]
    fn only_end_to_end_headers_cross() {
        let mut sent = headers(&[
            ("accept", "*/*"),
            ("connection", "close, X-Private"),
            ("x-private", "1"),
            ("te", "trailers"),
            ("upgrade", "unannounced"),
            ("authorization", "Bearer theirs"),
            ("impersonate-extra-scopes", "all"),
            ("x-remote-user", "root"),
        ]);
        remove_hop_by_hop(&mut sent, true);
        remove_identity(&mut sent);
        assert_eq!(sent, headers(&[("accept", "*/*")]));
    }

    #[test]
    fn an_upgrade_crosses_only_where_wanted() {
        let mut sent = headers(&[("connection", "keep-alive, upgrade"), ("upgrade", "SPDY/3.1")]);
        remove_hop_by_hop(&mut sent, true);
        assert_eq!(sent, headers(&[("connection", "Upgrade"), ("upgrade", "SPDY/3.1")]));
        remove_hop_by_hop(&mut sent, false);
        assert!(sent.is_empty());
    }

    #[test]
    fn only_a_location_on_the_server_gains_the_prefix() {
        for (server, location, expected) in [
            ("https://k8s", "/api/v1/x/?a=b#c", "/clusters/far/api/v1/x/?a=b#c"),
            ("https://k8s", "https://k8s:443/api", "/clusters/far/api"),
            ("https://k8s", "//k8s/api", "/clusters/far/api"),
            ("https://k8s", "/../near/api", "/clusters/far/near/api"),
            ("https://k8s/k8s/c-1", "/k8s/c-1/api", "/clusters/far/api"),
            ("https://k8s/k8s/c-1", "/api", "/clusters/far/api"),
            ("https://k8s/api", "/apis", "/clusters/far/apis"),
            ("https://k8s", "next/", "next/"),
            ("https://k8s", "next?to=https://k8s/", "next?to=https://k8s/"),
            ("https://k8s", "//login.example/a", "//login.example/a"),
            ("https://k8s", "https://k8s:8443/a", "https://k8s:8443/a"),
        ] {
            let mut answer = headers(&[("location", location)]);
            relocate(&mut answer, &server.parse().unwrap(), "/clusters/far");
            assert_eq!(answer["location"], expected, "{location} from {server}");
        }
    }

    #[test]
    fn a_name_that_would_arrive_changed_is_refused() {
        for name in ["", " system:admin", "a\r\nImpersonate-Group: system:masters"] {
            let user = User { name: name.into(), ..User::default() };
            assert!(impersonate(&mut HeaderMap::new(), &user).is_err(), "{name:?}");
        }
    }
}
