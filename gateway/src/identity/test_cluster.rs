//! The callers of a test control plane. As with kube-apiserver, they are client certificates or nobody at all.

use std::sync::Arc;

use bcs_model::user::{ANONYMOUS, AUTHENTICATED, UNAUTHENTICATED, User};
use x509_parser::parse_x509_certificate;

use super::{Caller, Origin, SigningKey};

impl Caller {
    pub(super) fn of_test_cluster(user: User) -> Arc<Self> {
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
            name: ANONYMOUS.into(),
            groups: vec![UNAUTHENTICATED.into()],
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
}
