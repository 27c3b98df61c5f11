//! A backup that is being written. It gets its name only once it is complete.
//!
//! Until then it lies in a folder of its own beside that name, with its journal and a lock that the writing process
//! holds. The next backup takes a folder whose lock is free for the remains of a killed one, and removes it.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::database::sqlite::{self, file_error};

const EXTENSION: &str = "bcs-partial";
const FILE_NAME: &str = "backup.db";

pub(super) struct Draft {
    folder: PathBuf,
    _lock: File,
}

impl Draft {
    pub(super) fn begin(target: &Path) -> Result<Self, Error> {
        // First, since the remains may hold the very space that this backup needs.
        remove_abandoned(target).map_err(|error| file_error(target, error))?;
        loop {
            let folder = target.with_added_extension(format!("{:08x}.{EXTENSION}", fastrand::u32(..)));
            DirBuilder::new().mode(0o700).create(&folder).map_err(|error| file_error(target, error))?;
            // Until it is locked, another backup may take the folder for abandoned.
            match Self::claim(&folder) {
                Err(Error::Locked(_)) => {}
                _ if !folder.exists() => {}
                claimed => {
                    let draft = claimed?;
                    sqlite::create_private(&draft.file())?;
                    return Ok(draft);
                }
            }
        }
    }

    fn claim(folder: &Path) -> Result<Self, Error> {
        let lock = sqlite::lock(&folder.join(FILE_NAME))?;
        Ok(Self { folder: folder.to_owned(), _lock: lock })
    }

    pub(super) fn file(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }

    pub(super) fn publish(self, target: &Path) -> io::Result<()> {
        fs::rename(self.file(), target)?;
        File::open(folder_of(target)?)?.sync_all()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Looks at the whole folder, because the next backup usually has another name.
fn remove_abandoned(target: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder_of(target)?)? {
        let entry = entry?;
        let is_named_so = entry.path().extension().is_some_and(|extension| extension == EXTENSION);
        if is_named_so && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            // A running backup's folder cannot be claimed, and nor can another user's.
            drop(Draft::claim(&entry.path()));
        }
    }
    Ok(())
}

fn folder_of(file: &Path) -> io::Result<PathBuf> {
    Ok(std::path::absolute(file)?.with_file_name("."))
}
