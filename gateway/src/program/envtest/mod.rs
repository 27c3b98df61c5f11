//! A drop-in for the control plane that controller-runtime's envtest starts.
//!
//! envtest runs the programs `etcd` and `kube-apiserver` from a folder. [`install`] makes both names links to this
//! program, which then looks at the name that it was started under.

mod apiserver;
mod etcd;
mod flags;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use self::flags::Flags;
use crate::support::flags::shell_word;

const ETCD: &str = "etcd";
const API_SERVER: &str = "kube-apiserver";

/// Fills the folder, and prints the line that makes envtest use it.
pub(super) fn install(folder: &Path) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    let program = env::current_exe().context("cannot tell where this program is")?;
    let links = [ETCD, API_SERVER].map(|name| folder.join(name));
    for link in &links {
        let is_ours = fs::read_link(link).is_ok_and(|target| target.file_name() == program.file_name());
        ensure!(
            is_ours || fs::symlink_metadata(link).is_err(),
            "{} is another program, which is left as it is: name a new folder",
            link.display()
        );
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for link in &links {
        replace_link(&program, link)?;
    }

    let link = folder.join("kubectl");
    match kubectl() {
        _ if link.exists() => {}
        Some(kubectl) => replace_link(&kubectl, &link)?,
        None => eprintln!(
            "There is no kubectl on the PATH. Tests that run kubectl need a copy in {}.",
            folder.display()
        ),
    }
    println!("export KUBEBUILDER_ASSETS={}", shell_word(&folder.to_string_lossy()));
    Ok(())
}

/// Test suites that run side by side may each fill the folder, so a link is never missing in between.
fn replace_link(target: &Path, link: &Path) -> Result<()> {
    let new = link.with_extension(std::process::id().to_string());
    symlink(target, &new)
        .and_then(|()| fs::rename(&new, link))
        .with_context(|| format!("cannot create {}", link.display()))
}

fn kubectl() -> Option<PathBuf> {
    let found = env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join("kubectl"))
        .find(|file| file.is_file())?;
    std::path::absolute(found).ok()
}

/// Acts as one of the two programs, if this one was started under its name.
pub(super) fn run_if_linked() -> Option<Result<()>> {
    let mut arguments = env::args_os().map(|word| word.to_string_lossy().into_owned());
    let started_as = arguments.next()?;
    let run = match Path::new(&started_as).file_name()?.to_str()? {
        ETCD => etcd::run,
        API_SERVER => apiserver::run,
        _ => return None,
    };
    let mut flags = Flags::parse(arguments);
    if flags.take("help").or(flags.take("version")).is_some() {
        println!("bcs-gateway {}, standing in for a program that envtest starts.", env!("CARGO_PKG_VERSION"));
        return Some(Ok(()));
    }
    Some(run(flags))
}
