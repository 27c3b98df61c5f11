//! Replacing a file that holds a secret.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

/// Replaces the file in one step and keeps its permissions. Only its owner can read a new file. If it is a link, the
/// link's target is replaced.
pub(crate) fn replace(file: &Path, content: &str) -> Result<()> {
    let file = if file.exists() { file.canonicalize()? } else { std::path::absolute(file)? };
    let folder = file.parent().context("it names no file")?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content.as_bytes())?;
    if let Ok(metadata) = file.metadata() {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&file)?;
    Ok(())
}
