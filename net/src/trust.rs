//! Whom a call trusts.

use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;

use crate::pem::{PemError, certificates, decode_base64};

/// This many bytes fill the 64 characters of a line.
const PEM_LINE_BYTES: usize = 48;

/// The machine's own authorities, read once on first use. `SSL_CERT_FILE` and `SSL_CERT_DIR` replace the usual places.
static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

/// The servers that a call accepts.
#[derive(Debug)]
pub enum Trust {
    /// Those that the machine's own authorities vouch for.
    System,
    /// Those whose certificate is one of these, or comes from one.
    Only(Vec<CertificateDer<'static>>),
    /// Every server, as with `insecure-skip-tls-verify`.
    Anyone,
}

impl Trust {
    /// Trusts the certificates in a PEM file, and no others.
    pub fn from_file(file: &Path) -> io::Result<Self> {
        certificates(&fs::read(file)?).map(Self::Only).map_err(io::Error::other)
    }

    /// Reads a `caBundle` or a `certificateAuthorityData`. An empty one stands for the system's authorities.
    pub fn from_base64(text: &str) -> Result<Self, PemError> {
        if text.is_empty() {
            return Ok(Self::System);
        }
        certificates(&decode_base64(text)?).map(Self::Only)
    }

    /// The certificates that are trusted in place of the system's, as PEM, for passing on to somebody else.
    pub fn to_pem(&self) -> Option<String> {
        let Self::Only(certificates) = self else { return None };
        let mut pem = String::new();
        for certificate in certificates {
            pem += "-----BEGIN CERTIFICATE-----\n";
            for line in certificate.chunks(PEM_LINE_BYTES) {
                pem += &(BASE64_STANDARD.encode(line) + "\n");
            }
            pem += "-----END CERTIFICATE-----\n";
        }
        Some(pem)
    }

    /// The trusted certificates, or `None` if any certificate is accepted.
    pub(crate) fn bundle(&self) -> Option<&[CertificateDer<'static>]> {
        match self {
            Self::System => Some(&SYSTEM_ROOTS),
            Self::Only(certificates) => Some(certificates),
            Self::Anyone => None,
        }
    }
}
