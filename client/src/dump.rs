//! Saving objects as a folder of files that is fit for Git.
//!
//! Each object is `NAMESPACE/PLURAL.GROUP/NAME.yaml`, with only what its authors set. So a second dump changes only the
//! files of objects that have changed.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::json::ValueExt;
use bcs_model::object::assigned::content;
use bcs_model::object::{Identity, MANAGED_FIELDS, STATUS};
use bcs_model::resource::ResourceInfo;
use bcs_model::{codec, meta};
use serde_json::{Value, json};

use crate::api::FIELD_MANAGER;
use crate::inventory::{Inventory, Scope};
use crate::private_file;

/// A file that begins otherwise is somebody's own, and is never replaced or removed.
const FIRST_LINE: &str =
    "# Saved by bcs-client dump, which replaces or removes this file when it runs again.\n";
/// The folder of the objects without a namespace. No namespace can have this name.
const CLUSTER_SCOPED: &str = "_cluster";
const SECRETS: &str = "secrets";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// A server gives these to a Job, and refuses to have them removed.
const JOB_LABELS: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];
/// Admission gives these finalizers to claims and volumes.
const PROTECTIONS: [&str; 2] = ["kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"];
/// File systems take 255 bytes, and a long name also gets a digest and the extension.
const LONGEST_STEM: usize = 200;

/// Where and what to save.
pub(crate) struct Dump<'a> {
    pub folder: &'a Path,
    pub scope: Scope<'a>,
}

#[derive(Default)]
pub(crate) struct Dumped {
    pub objects: usize,
    /// The files that are new or have changed.
    pub written: usize,
    /// The files of an earlier dump whose objects are gone.
    pub removed: usize,
}

impl Dump<'_> {
    pub(crate) fn save(&self, inventory: &Inventory) -> Result<Dumped> {
        let mut dumped = Dumped::default();
        let mut files = BTreeMap::new();
        for (identity, object) in &inventory.objects {
            if let Some(kind) = inventory.kinds().iter().find(|kind| identity.is_of(kind)) {
                files.insert(self.folder.join(path_of(kind, identity)), (kind, object));
            }
        }
        for file in files.keys() {
            let is_free = !file.is_symlink()
                && (!file.exists() || is_dumped(file).with_context(|| file.display().to_string())?);
            ensure!(
                is_free,
                "{} was not saved by dump; nothing was changed. Move it, or name another folder",
                file.display()
            );
        }

        fs::create_dir_all(self.folder).with_context(|| format!("cannot make {}", self.folder.display()))?;
        for (file, (kind, object)) in &files {
            let text = FIRST_LINE.to_owned() + &codec::to_yaml(&as_authored(kind, object));
            if !fs::read(file).is_ok_and(|old| old == text.as_bytes()) {
                write(file, &text, Identity::of(object).is_secret())
                    .with_context(|| format!("cannot write {}", file.display()))?;
                dumped.written += 1;
            }
        }
        dumped.objects = files.len();

        // An object of a kind that could not be read may well be there still.
        if inventory.gaps.is_empty() {
            for file in self.files_in_scope(inventory)? {
                if !files.contains_key(&file) && is_dumped(&file)? {
                    fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
                    dumped.removed += 1;
                }
            }
        }
        Ok(dumped)
    }

    fn files_in_scope(&self, inventory: &Inventory) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for namespace in entries(self.folder, fs::FileType::is_dir)? {
            if self.scope.namespace.is_some_and(|name| !namespace.ends_with(name)) {
                continue;
            }
            for kind in entries(&namespace, fs::FileType::is_dir)? {
                let was_read = inventory
                    .kinds()
                    .iter()
                    .any(|read| kind.ends_with(file_name(&read.plural().to_string())));
                let name = kind.file_name().unwrap_or_default().to_string_lossy();
                let is_left_out = name == SECRETS
                    || inventory.system_kinds.contains(name.split('.').next().unwrap_or_default());
                // A kind that was neither read nor left out is one that the cluster no longer has.
                if was_read || (self.scope.type_name.is_none() && !is_left_out) {
                    files.extend(entries(&kind, fs::FileType::is_file)?);
                }
            }
        }
        Ok(files)
    }
}

/// A folder's entries of one type, without links and hidden ones such as `.git`.
fn entries(folder: &Path, is_wanted: fn(&fs::FileType) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if is_wanted(&entry.file_type()?) && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

/// Git may have changed the line's ending, so that does not count.
fn is_dumped(file: &Path) -> io::Result<bool> {
    let mark = FIRST_LINE.trim_end().as_bytes();
    let mut start = Vec::new();
    fs::File::open(file)?.take(mark.len() as u64).read_to_end(&mut start)?;
    Ok(start == mark)
}

fn write(file: &Path, text: &str, is_secret: bool) -> Result<()> {
    if is_secret {
        return private_file::replace(file, text);
    }
    fs::create_dir_all(file.parent().context("it names no file")?)?;
    Ok(fs::write(file, text)?)
}

fn path_of(kind: &ResourceInfo, identity: &Identity) -> PathBuf {
    let namespace = if kind.namespaced { file_name(&identity.namespace) } else { CLUSTER_SCOPED.to_owned() };
    PathBuf::from_iter([
        namespace,
        file_name(&kind.plural().to_string()),
        file_name(&identity.name) + ".yaml",
    ])
}

/// A different name for each text, also where letter case does not count, and never that of a hidden file.
fn file_name(text: &str) -> String {
    let mut name = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_lowercase()
            || byte.is_ascii_digit()
            || byte == b'-'
            || (byte == b'.' && !name.is_empty())
        {
            name.push(byte.into());
        } else {
            name += &format!("%{byte:02X}");
        }
    }
    if name.len() > LONGEST_STEM {
        name.truncate(LONGEST_STEM);
        name += "~";
        name += &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()));
    }
    name
}

/// An object without what servers, controllers and kubectl add to it.
fn as_authored(kind: &ResourceInfo, stored: &Value) -> Value {
    let mut object = content(stored, if kind.has_status { &[STATUS] } else { &[] });

    // What this client holds stays in the file, since an apply would remove it.
    let is_held = |steps: &[String]| {
        let steps = Vec::from_iter(steps.iter().map(String::as_str));
        let holds =
            |entry: &Value| entry["manager"] == FIELD_MANAGER && entry["fieldsV1"].at(&steps).is_some();
        stored.items_at(MANAGED_FIELDS).iter().any(holds)
    };
    let mut added = vec![vec!["metadata", "annotations", LAST_APPLIED]];
    if Identity::of(stored).is("batch", "Job") && stored["spec"]["manualSelector"] != true {
        for label in JOB_LABELS {
            added.extend([
                vec!["metadata", "labels", label],
                vec!["spec", "template", "metadata", "labels", label],
            ]);
        }
    }
    for mut path in added {
        let mut is_to_go = !is_held(&Vec::from_iter(path.iter().map(|field| format!("f:{field}"))));
        // A map that is left empty goes too. An apply would own it, and the next would remove all that the server keeps in it.
        while is_to_go && object.remove_at(&path).is_some() {
            path.pop();
            is_to_go = object.at(&path) == Some(&json!({}));
        }
    }
    for finalizer in PROTECTIONS {
        if !is_held(&["f:metadata".into(), "f:finalizers".into(), format!("v:{finalizer:?}")]) {
            meta::set_finalizer(&mut object, finalizer, false);
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use super::file_name;

    #[test]
    fn a_file_name_stays_in_its_folder_and_differs_for_each_name() {
        assert_eq!(file_name("web-1.example"), "web-1.example");
        assert_eq!(file_name("system:Web/../x"), "system%3A%57eb%2F..%2Fx");
        assert_eq!(file_name(".hidden"), "%2Ehidden");
        let [one, other] = ["a", "b"].map(|last| file_name(&("x".repeat(252) + last)));
        assert_ne!(one, other);
        assert!(one.len() + ".yaml".len() <= 255);
    }
}
