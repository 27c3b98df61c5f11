//! An issuer's public keys, and the signatures that they can check.

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::signature::{self, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::json::ValueExt;
use serde_json::Value;

/// RFC 7518 asks for 2048 bits.
const MIN_MODULUS_BYTES: usize = 256;
/// In SEC 1, this byte says that both coordinates of a point follow.
const UNCOMPRESSED: u8 = 4;

/// A way to sign a token.
#[derive(Clone, Copy)]
pub(super) struct Algorithm {
    /// As in a token's `alg`.
    pub(super) name: &'static str,
    scheme: Scheme,
}

#[derive(Clone, Copy)]
enum Scheme {
    Rsa(&'static RsaParameters),
    Curve(&'static dyn signature::VerificationAlgorithm),
}

const ALGORITHMS: [(&str, Scheme); 10] = [
    ("RS256", Scheme::Rsa(&signature::RSA_PKCS1_2048_8192_SHA256)),
    ("RS384", Scheme::Rsa(&signature::RSA_PKCS1_2048_8192_SHA384)),
    ("RS512", Scheme::Rsa(&signature::RSA_PKCS1_2048_8192_SHA512)),
    ("PS256", Scheme::Rsa(&signature::RSA_PSS_2048_8192_SHA256)),
    ("PS384", Scheme::Rsa(&signature::RSA_PSS_2048_8192_SHA384)),
    ("PS512", Scheme::Rsa(&signature::RSA_PSS_2048_8192_SHA512)),
    ("ES256", Scheme::Curve(&signature::ECDSA_P256_SHA256_FIXED)),
    ("ES384", Scheme::Curve(&signature::ECDSA_P384_SHA384_FIXED)),
    ("ES512", Scheme::Curve(&signature::ECDSA_P521_SHA512_FIXED)),
    ("EdDSA", Scheme::Curve(&signature::ED25519)),
];

impl Algorithm {
    pub(super) fn named(name: &str) -> Result<Self> {
        ensure!(!name.starts_with("HS"), "an issuer's keys are public, so HMAC proves nothing");
        match ALGORITHMS.into_iter().find(|(known, _)| *known == name) {
            Some((name, scheme)) => Ok(Self { name, scheme }),
            None => bail!("expected one of {}", ALGORITHMS.map(|(name, _)| name).join(", ")),
        }
    }
}

/// A key is known by its numbers. Its id is only a hint: an issuer may give none, or the same to several keys.
#[derive(Clone, PartialEq, Eq)]
pub(in crate::identity) enum PublicKey {
    Rsa { modulus: Vec<u8>, exponent: Vec<u8> },
    Point(Vec<u8>),
}

impl PublicKey {
    pub(super) fn from_jwk(jwk: &Value) -> Result<Self> {
        let bytes = |field: &str| {
            let text = jwk[field].as_str().with_context(|| format!("it has no {field:?}"))?;
            BASE64_URL_SAFE_NO_PAD
                .decode(text.trim_end_matches('='))
                .with_context(|| format!("its {field:?} is not base64url"))
        };
        // Java's numbers have a sign, so issuers written in it often publish a modulus with a leading zero.
        let number =
            |field| anyhow::Ok(Vec::from_iter(bytes(field)?.into_iter().skip_while(|byte| *byte == 0)));
        match jwk.str_at(&["kty"]) {
            "RSA" => {
                let modulus = number("n")?;
                ensure!(modulus.len() >= MIN_MODULUS_BYTES, "it has fewer than 2048 bits");
                Ok(Self::Rsa { modulus, exponent: number("e")? })
            }
            "EC" => Ok(Self::Point([vec![UNCOMPRESSED], bytes("x")?, bytes("y")?].concat())),
            "OKP" => Ok(Self::Point(bytes("x")?)),
            other => bail!("its type is {other:?}"),
        }
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8], algorithm: Algorithm) -> bool {
        match (self, algorithm.scheme) {
            (Self::Rsa { modulus, exponent }, Scheme::Rsa(padding)) => {
                RsaPublicKeyComponents { n: modulus, e: exponent }.verify(padding, message, signature).is_ok()
            }
            (Self::Point(point), Scheme::Curve(curve)) => {
                UnparsedPublicKey::new(curve, point).verify(message, signature).is_ok()
            }
            _ => false,
        }
    }
}
