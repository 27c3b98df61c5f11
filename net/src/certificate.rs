//! The questions about one certificate that rustls does not answer.

use rustls::CertificateError;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use x509_parser::prelude::{FromDer, X509Certificate, X509Version};

/// A parsed X.509 certificate of any version.
pub(crate) struct Certificate<'a>(X509Certificate<'a>);

impl<'a> Certificate<'a> {
    pub(crate) fn parse(der: &'a [u8]) -> Result<Self, CertificateError> {
        let (_, certificate) = X509Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
        Ok(Self(certificate))
    }

    /// Leaves out those that cannot be read.
    pub(crate) fn parse_all(all: &'a [CertificateDer<'a>]) -> impl Iterator<Item = Self> {
        all.iter().filter_map(|der| Self::parse(der).ok())
    }

    pub(crate) fn der(&self) -> CertificateDer<'a> {
        self.0.as_raw().into()
    }

    /// The whole SubjectPublicKeyInfo, in DER.
    pub(crate) fn public_key_info(&self) -> &[u8] {
        self.0.public_key().raw
    }

    pub(crate) fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
        if now < self.0.validity().not_before.timestamp() {
            return Err(CertificateError::NotValidYet);
        }
        if now > self.0.validity().not_after.timestamp() {
            return Err(CertificateError::Expired);
        }
        Ok(())
    }

    /// A certificate that lists no purposes serves all.
    pub(crate) fn is_for_servers(&self) -> bool {
        let Ok(purposes) = self.0.extended_key_usage() else { return false };
        purposes.is_none_or(|purposes| purposes.value.any || purposes.value.server_auth)
    }

    /// Whether it says `CA:TRUE`.
    pub(crate) fn is_marked_as_authority(&self) -> bool {
        self.0.is_ca()
    }

    /// Whether it may vouch for a server. A version 1 certificate has no way to say so, and may.
    pub(crate) fn may_sign_for_servers(&self) -> bool {
        let Ok(usage) = self.0.key_usage() else { return false };
        let is_authority = self.0.version() == X509Version::V1 || self.is_marked_as_authority();
        is_authority && usage.is_none_or(|usage| usage.value.key_cert_sign()) && self.is_for_servers()
    }

    /// Whether it may vouch only for some names.
    pub(crate) fn has_name_constraints(&self) -> bool {
        !matches!(self.0.name_constraints(), Ok(None))
    }

    pub(crate) fn has_alternative_names(&self) -> bool {
        matches!(self.0.subject_alternative_name(), Ok(Some(_)))
    }

    pub(crate) fn names_as_issuer(&self, issuer: &Certificate<'_>) -> bool {
        self.0.issuer().as_raw() == issuer.0.subject().as_raw()
    }

    /// Whether `issuer`'s key signed this certificate, by one of the `algorithms`.
    pub(crate) fn is_signed_by(
        &self,
        issuer: &Certificate<'_>,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> bool {
        if !self.names_as_issuer(issuer) {
            return false;
        }
        let key = &issuer.0.public_key().subject_public_key.data;
        let signed = self.0.tbs_certificate.as_ref();
        let signature = &self.0.signature_value.data;
        algorithms.iter().any(|algorithm| algorithm.verify_signature(key, signed, signature).is_ok())
    }
}
