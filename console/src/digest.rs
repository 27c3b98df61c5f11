//! Digests of several texts.

use aws_lc_rs::digest::{self, Digest, SHA256};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

/// A short text that differs whenever any of the parts does.
pub(crate) fn fingerprint(parts: &[&str]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest_of(parts)).chars().take(22).collect()
}

pub(crate) fn digest_of(parts: &[&str]) -> Digest {
    let mut context = digest::Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part.as_bytes());
    }
    context.finish()
}
