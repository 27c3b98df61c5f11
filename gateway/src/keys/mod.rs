//! The `keys/` folder, which replicas share.
//!
//! Each file is created on its own and never overwritten, so replicas that start at once agree, and a
//! complete folder may be mounted read-only.

mod authority;
mod encryption;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_store::{Options, Store};

pub(crate) use self::authority::Authority;
pub(crate) use self::encryption::EncryptionKeys;
use crate::support::files;

/// 256 random bits.
pub(crate) type Secret = [u8; 32];

pub(crate) struct Keys {
    pub(crate) authority: Authority,
    pub(crate) authority_file: PathBuf,
    pub(crate) signing: SecretFile,
    pub(crate) encryption: EncryptionKeys,
}

impl Keys {
    /// Opens the folder, first filling it if it is new.
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        files::create_folder(folder)?;
        let signing = SecretFile::signing(folder);
        let encryption = EncryptionKeys::in_folder(folder);
        // The authority's key is created last. A secret missing beside it was lost, and a new one would hide that.
        if !folder.join(authority::KEY_FILE).exists() {
            for file in [&signing, &encryption.current] {
                files::read_or_create(&file.0, || Ok(line(&generate()?)))?;
            }
        }
        let authority_file = folder.join(authority::CERTIFICATE_FILE);
        Ok(Self { authority: Authority::open(folder)?, authority_file, signing, encryption })
    }

    /// Opens the folder only if it holds keys. New keys would be of no use to a command that works on existing data.
    pub(crate) fn existing(folder: &Path) -> Result<Self> {
        let path = folder.display();
        ensure!(
            folder.join(authority::KEY_FILE).exists(),
            "{path} holds no keys: put the gateway's there, or pass --keys-dir"
        );
        Self::open(folder)
    }

    /// The name by which a database knows this folder. Rotating keys does not change it.
    pub(crate) fn identity(&self) -> String {
        fingerprint(self.authority.public_key())
    }

    /// Opens the database, unless it was first used with other keys.
    pub(crate) async fn open_store(&self, options: Options) -> Result<Store> {
        let store = Store::open(options).await?;
        store.bind_keys(&self.identity()).await?;
        Ok(store)
    }
}

/// Names a key without revealing it.
pub(crate) fn fingerprint(key: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, key)).chars().take(16).collect()
}

/// Secrets in base64, one on each line. The first is the one in use; the others still read what was made with them.
#[derive(Clone)]
pub(crate) struct SecretFile(PathBuf);

impl SecretFile {
    pub(crate) fn signing(folder: &Path) -> Self {
        Self(folder.join("signing.keys"))
    }

    /// The secrets, of which there is at least one.
    pub(crate) fn read(&self) -> Result<Vec<Secret>> {
        let decode = |line| BASE64_STANDARD.decode(line).ok()?.try_into().ok();
        let secrets: Option<Vec<Secret>> = files::read(&self.0)?.split_whitespace().map(decode).collect();
        let path = self.0.display();
        let secrets = secrets.with_context(|| format!("{path} has a line that is not 32 bytes in base64"))?;
        ensure!(!secrets.is_empty(), "{path} is empty");
        Ok(secrets)
    }

    fn read_if_present(&self) -> Result<Vec<Secret>> {
        if self.0.exists() { self.read() } else { Ok(Vec::new()) }
    }

    fn write(&self, secrets: &[Secret]) -> Result<()> {
        files::replace(&self.0, &secrets.iter().map(line).collect::<String>())
    }

    pub(crate) fn rotate(&self) -> Result<()> {
        self.write(&[vec![generate()?], self.read()?].concat())
    }

    /// Keeps the first secret alone, and returns how many went.
    pub(crate) fn retire(&self) -> Result<usize> {
        let secrets = self.read()?;
        self.write(&secrets[..1])?;
        Ok(secrets.len() - 1)
    }
}

fn line(secret: &Secret) -> String {
    BASE64_STANDARD.encode(secret) + "\n"
}

/// A new secret that can stand in a header.
pub(crate) fn random_text() -> Result<String> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(generate()?))
}

fn generate() -> Result<Secret> {
    let mut secret = Secret::default();
    aws_lc_rs::rand::fill(&mut secret).map_err(|_| anyhow!("the system gave no random bytes"))?;
    Ok(secret)
}
