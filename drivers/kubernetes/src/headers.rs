//! Which headers cross the gateway.

use bcs_model::status::Status;
use bcs_model::user::User;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};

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

/// Removes what describes one connection rather than the message, except an upgrade if `keep_upgrade`.
pub(crate) fn remove_hop_by_hop(headers: &mut HeaderMap, keep_upgrade: bool) {
    let listed: Vec<HeaderName> = (headers.get_all(header::CONNECTION).iter())
        .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
        .filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok())
        .collect();
    let upgrade =
        headers.remove(header::UPGRADE).filter(|_| keep_upgrade && listed.contains(&header::UPGRADE));
    remove_where(headers, |name| listed.contains(name) || HOP_BY_HOP.contains(&name.as_str()));
    if let Some(protocol) = upgrade {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, protocol);
    }
}

/// Removes the gateway's host name, and all that an API server might believe about who is calling.
pub(crate) fn remove_identity(headers: &mut HeaderMap) {
    remove_where(headers, |name| {
        let name = name.as_str();
        matches!(name, "authorization" | "host" | "forwarded" | "x-real-ip")
            || ["impersonate-", "x-remote-", "x-forwarded-"].iter().any(|prefix| name.starts_with(prefix))
    });
}

pub(crate) fn impersonate(headers: &mut HeaderMap, user: &User) -> Result<(), Status> {
    // A server trims header values, so " root" would arrive as somebody else.
    let exact = |name: &str| {
        let value = HeaderValue::from_str(name).ok().filter(|_| !name.is_empty() && name.trim() == name);
        value.ok_or_else(|| Status::bad_request(format!("the name {name:?} cannot be passed to a cluster")))
    };
    headers.insert("impersonate-user", exact(&user.name)?);
    for group in &user.groups {
        headers.append("impersonate-group", exact(group)?);
    }
    Ok(())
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
    fn a_name_that_would_arrive_changed_is_refused() {
        for name in ["", " system:admin", "a\r\nImpersonate-Group: system:masters"] {
            let user = User { name: name.into(), ..User::default() };
            assert!(impersonate(&mut HeaderMap::new(), &user).is_err(), "{name:?}");
        }
    }
}
