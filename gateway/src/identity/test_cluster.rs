//! The callers of a test control plane. As with kube-apiserver, they are client certificates or nobody at all.

use std::sync::Arc;

use bcs_model::user::{AUTHENTICATED, MASTERS, User};
use http::HeaderMap;
use x509_parser::parse_x509_certificate;

use super::{Caller, Origin, SigningKey};

const AS_USER: &str = "impersonate-user";
const AS_GROUP: &str = "impersonate-group";

impl Caller {
    fn of_test_cluster(user: User) -> Arc<Self> {
        let user = Arc::new(User { is_of_test_cluster: true, ..user });
        Arc::new(Self {
            user,
            expires: i64::MAX,
            key: SigningKey::None,
            audiences: Vec::new(),
            origin: Origin::TestCluster,
        })
    }

    pub(crate) fn anonymous() -> Arc<Self> {
        Self::of_test_cluster(User {
            name: "system:anonymous".into(),
            groups: vec!["system:unauthenticated".into()],
            ..User::default()
        })
    }

    /// The holder of a certificate that the TLS handshake has verified. Its CN is the name, and each O is a group.
    pub(crate) fn of_certificate(der: &[u8]) -> Option<Arc<Self>> {
        let (_, certificate) = parse_x509_certificate(der).ok()?;
        let subject = certificate.subject();
        let name = subject.iter_common_name().next()?.as_str().ok()?.to_owned();
        let groups =
            subject.iter_organization().filter_map(|group| group.as_str().ok()).chain([AUTHENTICATED]);
        Some(Self::of_test_cluster(User {
            name,
            groups: groups.map(String::from).collect(),
            ..User::default()
        }))
    }

    /// Lets the administrator of a test control plane act as the user that the headers name, which are then removed.
    pub(crate) fn impersonating(self: Arc<Self>, headers: &mut HeaderMap) -> Arc<Self> {
        if !self.user.is_of_test_cluster || !self.user.is_in(MASTERS) {
            return self;
        }
        let Some(name) = headers.get(AS_USER).and_then(|name| name.to_str().ok()) else { return self };
        let groups =
            headers.get_all(AS_GROUP).iter().filter_map(|group| group.to_str().ok()).chain([AUTHENTICATED]);
        let mut user =
            User { name: name.into(), groups: groups.map(String::from).collect(), ..User::default() };
        if let Some((namespace, name)) = user.as_service_account()
            && !headers.contains_key(AS_GROUP)
        {
            user = User::service_account(namespace, name);
        }
        headers.remove(AS_USER);
        headers.remove(AS_GROUP);
        Self::of_test_cluster(user)
    }
}
