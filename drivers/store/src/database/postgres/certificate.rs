//! Checks a server's certificate as libpq does.
//!
//! webpki does the work, except for what the Postgres manual's recipes make and webpki refuses on sight: a
//! certificate of X.509 version 1, one that is marked as an authority, and a host name in the Common Name.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509Certificate, X509Version};

/// The most authorities between a server's certificate and its root.
const MOST_INTERMEDIATES: u32 = 6;

#[derive(Debug)]
pub(super) struct Verifier {
    /// What the certificate must lead to. Without them any certificate will do, as `sslmode=require` allows.
    pub(super) authorities: Option<Vec<CertificateDer<'static>>>,
    /// The name that it must hold, for `sslmode=verify-full`.
    pub(super) host: Option<String>,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(authorities) = &self.authorities else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parse(end_entity)?;
        // As in OpenSSL, trust starts only at a current, self-signed certificate. The file's others may link to one.
        let (roots, mut intermediates): (Vec<_>, Vec<_>) =
            authorities.iter().cloned().partition(|authority| {
                parse(authority).is_ok_and(|root| is_self_issued(&root) && root.validity().is_valid())
            });
        intermediates.extend(sent.iter().map(|der| der.clone().into_owned()));

        if !certificate.validity().is_valid() {
            let is_early = certificate.validity().not_before.timestamp() > now.as_secs().cast_signed();
            return Err(
                if is_early { CertificateError::NotValidYet } else { CertificateError::Expired }.into()
            );
        }
        if certificate.version() == X509Version::V1 || certificate.is_ca() {
            self.check_plain_chain(&certificate, &parse_all(&intermediates), &parse_all(&roots))?;
        } else {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            let parsed = ParsedCertificate::try_from(end_entity)?;
            let algorithms = self.algorithms.all;
            rustls::client::verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &store,
                &intermediates,
                now,
                algorithms,
            )?;
        }

        if let Some(host) = &self.host {
            // webpki holds an authority's name constraints only against alternative names.
            let mut issuers = parse_all(&intermediates).into_iter().chain(parse_all(&roots));
            let is_constrained = issuers.any(|issuer| !matches!(issuer.name_constraints(), Ok(None)));
            if !is_for_host(&certificate, host, !is_constrained) {
                return Err(CertificateError::NotValidForName.into());
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let mapped = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = mapped.map(|(_, algorithms)| *algorithms).unwrap_or_default();
        if !has_signed(&parse(certificate)?, message, signed.signature(), algorithms) {
            return Err(CertificateError::BadSignature.into());
        }
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        let key = SubjectPublicKeyInfoDer::from(certificate.public_key().raw);
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// Follows signatures up to a root, for a certificate that webpki cannot take. An authority with limits that
    /// are not checked here counts as no authority.
    fn check_plain_chain<'a>(
        &self,
        certificate: &'a X509Certificate<'a>,
        intermediates: &'a [X509Certificate<'a>],
        roots: &[X509Certificate<'_>],
    ) -> Result<(), CertificateError> {
        if !suits_servers(certificate) {
            return Err(CertificateError::InvalidPurpose);
        }
        if roots.iter().any(|root| root.tbs_certificate.as_ref() == certificate.tbs_certificate.as_ref()) {
            return Ok(());
        }
        let mut subject = certificate;
        for below in 0..=MOST_INTERMEDIATES {
            let has_issued = |issuer: &X509Certificate<'_>| {
                issuer.subject().as_raw() == subject.issuer().as_raw()
                    && may_issue(issuer, below)
                    && has_signed(
                        issuer,
                        subject.tbs_certificate.as_ref(),
                        &subject.signature_value.data,
                        self.algorithms.all,
                    )
            };
            // Version 1 cannot mark an authority, so only the user can, by naming it as a root.
            if roots
                .iter()
                .any(|root| (root.is_ca() || root.version() == X509Version::V1) && has_issued(root))
            {
                return Ok(());
            }
            match intermediates.iter().find(|issuer| issuer.is_ca() && has_issued(issuer)) {
                Some(issuer) => subject = issuer,
                None => break,
            }
        }
        Err(CertificateError::UnknownIssuer)
    }
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, CertificateError> {
    X509Certificate::from_der(der)
        .map(|(_, certificate)| certificate)
        .map_err(|_| CertificateError::BadEncoding)
}

fn parse_all<'a>(ders: &'a [CertificateDer<'_>]) -> Vec<X509Certificate<'a>> {
    ders.iter().filter_map(|der| parse(der).ok()).collect()
}

fn is_self_issued(certificate: &X509Certificate<'_>) -> bool {
    certificate.subject().as_raw() == certificate.issuer().as_raw()
}

/// Whether its extensions allow a server's use, with no name constraints and nothing critical that is unknown here.
fn suits_servers(certificate: &X509Certificate<'_>) -> bool {
    certificate.extensions().iter().all(|extension| match extension.parsed_extension() {
        ParsedExtension::ExtendedKeyUsage(usage) => usage.server_auth,
        ParsedExtension::NameConstraints(_) | ParsedExtension::ParseError { .. } => false,
        ParsedExtension::BasicConstraints(_)
        | ParsedExtension::KeyUsage(_)
        | ParsedExtension::SubjectAlternativeName(_) => true,
        _ => !extension.critical,
    })
}

/// Whether an authority may sign a chain that has this many other authorities below it.
fn may_issue(issuer: &X509Certificate<'_>, below: u32) -> bool {
    let allows = issuer.extensions().iter().all(|extension| match extension.parsed_extension() {
        ParsedExtension::BasicConstraints(limits) => {
            limits.path_len_constraint.is_none_or(|most| below <= most)
        }
        ParsedExtension::KeyUsage(usage) => usage.key_cert_sign(),
        _ => true,
    });
    allows && suits_servers(issuer) && issuer.validity().is_valid()
}

fn has_signed(
    signer: &X509Certificate<'_>,
    message: &[u8],
    signature: &[u8],
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> bool {
    let key = SubjectPublicKeyInfoDer::from(signer.public_key().raw);
    let Ok(key) = webpki::RawPublicKeyEntity::try_from(&key) else { return false };
    algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
}

/// The Common Name counts only if there is no alternative name of the host's kind, address or DNS name.
fn is_for_host(certificate: &X509Certificate<'_>, host: &str, may_use_common_name: bool) -> bool {
    let Ok(alternatives) = certificate.subject_alternative_name() else { return false };
    let address = host.parse::<IpAddr>().ok();
    let mut has_name_of_its_kind = false;
    for name in alternatives.iter().flat_map(|extension| &extension.value.general_names) {
        let is_match = match (name, address) {
            (GeneralName::DNSName(pattern), _) => matches_name(pattern, host),
            (GeneralName::IPAddress(octets), Some(IpAddr::V4(address))) => *octets == address.octets(),
            (GeneralName::IPAddress(octets), Some(IpAddr::V6(address))) => *octets == address.octets(),
            _ => false,
        };
        if is_match {
            return true;
        }
        has_name_of_its_kind |=
            matches!((name, address), (GeneralName::DNSName(_), None) | (GeneralName::IPAddress(_), Some(_)));
    }
    if has_name_of_its_kind || !may_use_common_name {
        return false;
    }
    let common_name = certificate.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
    common_name.is_some_and(|pattern| matches_name(pattern, host))
}

/// A leading `*.` stands for exactly one label.
fn matches_name(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((label, rest))) => {
            !label.is_empty() && !domain.is_empty() && domain.eq_ignore_ascii_case(rest)
        }
        _ => pattern.eq_ignore_ascii_case(host),
    }
}
