//! The `keys/` folder, which replicas share.
//!
//! Each file is created on its own and never overwritten, so replicas that start at once agree, and a
//! complete folder may be mounted read-only.

mod authority;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_store::{Keyring, Location, Options, Store};

pub(crate) use self::authority::Authority;
use crate::files;

/// 256 random bits.
pub(crate) type Secret = [u8; 32];

pub(crate) struct Keys {
    pub(crate) authority: Authority,
    pub(crate) authority_file: PathBuf,
    pub(crate) signing: SecretFile,
    encryption: SecretFile,
}

impl Keys {
    /// Opens the folder, first filling it if it is new.
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        files::create_folder(folder)?;
        let (signing, encryption) = (SecretFile::signing(folder), SecretFile(folder.join("encryption.keys")));
        // The authority's key is created last. A secret missing beside it was lost, and a new one would hide that.
        if !folder.join(authority::KEY_FILE).exists() {
            for file in [&signing, &encryption] {
                files::read_or_create(&file.0, || Ok(line(&generate()?)))?;
            }
        }
        let authority_file = folder.join(authority::CERTIFICATE_FILE);
        Ok(Self { authority: Authority::open(folder)?, authority_file, signing, encryption })
    }

    /// Opens the database, unless it was first used with other keys.
    pub(crate) async fn open_store(&self, location: Location) -> Result<Store> {
        let keyring = Keyring::new(self.encryption.read()?.into_iter().map(|key| (fingerprint(&key), key)))?;
        let store = Store::open(Options::new(location, keyring)).await?;
        store.bind_keys(&fingerprint(self.authority.public_key())).await?;
        Ok(store)
    }
}

/// Names a key without revealing it.
pub(crate) fn fingerprint(key: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, key)).chars().take(16).collect()
}

/// Secrets in base64, one on each line. The first is the one in use; the others open what they once sealed.
#[derive(Clone)]
pub(crate) struct SecretFile(PathBuf);

impl SecretFile {
    pub(crate) fn signing(folder: &Path) -> Self {
        Self(folder.join("signing.keys"))
    }

    /// Never empty.
    pub(crate) fn read(&self) -> Result<Vec<Secret>> {
        let decode = |line| BASE64_STANDARD.decode(line).ok()?.try_into().ok();
        let secrets: Option<Vec<Secret>> = files::read(&self.0)?.split_whitespace().map(decode).collect();
        let path = self.0.display();
        let secrets = secrets.with_context(|| format!("{path} has a line that is not 32 bytes in base64"))?;
        ensure!(!secrets.is_empty(), "{path} is empty");
        Ok(secrets)
    }

    pub(crate) fn rotate(&self) -> Result<()> {
        files::replace(&self.0, &[generate()?].iter().chain(&self.read()?).map(line).collect::<String>())
    }

    /// Keeps the first secret alone, and returns how many went.
    pub(crate) fn retire(&self) -> Result<usize> {
        let secrets = self.read()?;
        files::replace(&self.0, &secrets.iter().take(1).map(line).collect::<String>())?;
        Ok(secrets.len() - 1)
    }
}

fn line(secret: &Secret) -> String {
    BASE64_STANDARD.encode(secret) + "\n"
}

fn generate() -> Result<Secret> {
    let mut secret = Secret::default();
    aws_lc_rs::rand::fill(&mut secret).map_err(|_| anyhow!("the system gave no random bytes"))?;
    Ok(secret)
}
