//! Deciding whether a server's certificate is trusted, as Go does.
//!
//! rustls builds and checks chains by the rules of the public web. Go differs from those in both directions:
//!
//! - It accepts a server's certificate that is itself in the bundle, and one that is marked as an authority.
//!   `openssl req -x509` marks every certificate so.
//! - It checks the bundle's certificates too. One that has expired, or is no authority, vouches for no other.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme};

use crate::certificate::Certificate;
use crate::{CertificateFault, Trust};

/// Whoever registers a webhook writes its bundle, and each authority of the right name costs a signature check.
const MAX_AUTHORITIES_TRIED: usize = 100;

#[derive(Debug)]
pub(crate) struct Verifier {
    pub(crate) trust: Trust,
    pub(crate) algorithms: WebPkiSupportedAlgorithms,
}

/// The certificates that a server sent.
struct Presented<'a> {
    der: &'a CertificateDer<'a>,
    own: Certificate<'a>,
    intermediates: &'a [CertificateDer<'a>],
}

impl Verifier {
    /// Checks all but the server's name.
    fn verify(
        &self,
        bundle: &[CertificateDer<'_>],
        server: &Presented<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        server.own.check_dates(now)?;
        if !server.own.is_for_servers() {
            return Err(CertificateError::InvalidPurpose.into());
        }
        if bundle.contains(server.der) {
            return Ok(());
        }
        let intermediates = Vec::from_iter(Certificate::parse_all(server.intermediates));
        let may_end_the_chain = |authority: &Certificate<'_>| {
            authority.may_sign_for_servers()
                && intermediates.iter().chain([&server.own]).any(|link| link.names_as_issuer(authority))
        };
        let (current, outdated): (Vec<_>, Vec<_>) = Certificate::parse_all(bundle)
            .filter(may_end_the_chain)
            .take(MAX_AUTHORITIES_TRIED)
            .partition(|authority| authority.check_dates(now).is_ok());

        let outcome = self.verify_chain(&current, server, now);
        if outcome.is_err() && self.verify_chain(&outdated, server, now).is_ok() {
            return Err(refusal_for(CertificateFault::AuthorityOutOfDate));
        }
        outcome
    }

    fn verify_chain(
        &self,
        authorities: &[Certificate<'_>],
        server: &Presented<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let algorithms = self.algorithms.all;
        // rustls refuses a server that is marked as an authority, so we check its signature ourselves. Longer
        // chains and name constraints need rustls, and are not accepted for such a server.
        if server.own.is_marked_as_authority() {
            let mut unconstrained = authorities.iter().filter(|authority| !authority.has_name_constraints());
            if unconstrained.any(|authority| server.own.is_signed_by(authority, algorithms)) {
                return Ok(());
            }
            return Err(CertificateError::UnknownIssuer.into());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().map(Certificate::der));
        let own = ParsedCertificate::try_from(server.der)?;
        verify_server_cert_signed_by_trust_anchor(&own, &roots, server.intermediates, now, algorithms)
    }
}

fn refusal_for(fault: CertificateFault) -> Error {
    CertificateError::Other(OtherError(Arc::new(fault))).into()
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(bundle) = self.trust.bundle() else { return Ok(ServerCertVerified::assertion()) };
        let server = Presented { der, own: Certificate::parse(der)?, intermediates };
        if !server.own.has_alternative_names() {
            return Err(refusal_for(CertificateFault::NoAlternativeNames));
        }
        self.verify(bundle, &server, now)?;
        // Parsing also refuses a critical extension that nobody here understands.
        verify_server_name(&ParsedCertificate::try_from(der)?, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust.bundle() {
            Some(_) => verify_tls12_signature(message, der, signature, &self.algorithms),
            // Where any certificate will do, holding its key proves nothing, and rustls cannot read all of them.
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust.bundle() {
            Some(_) => verify_tls13_signature(message, der, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
