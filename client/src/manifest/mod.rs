//! Users' files, read whole before anything is written.

mod distinct;
mod kustomization;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use bcs_files::documents::Format;
use bcs_files::documents::{self, text};
use bcs_model::codec;
use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
pub use distinct::distinct;
use serde_json::Value;

use bcs_model::object::take_list;

/// What stands for standard input in place of a path.
pub const STANDARD_INPUT: &str = "-";
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// An object from a file. It has an `apiVersion`, a `kind`, and a `name` or a `generateName`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    /// Where the object was read from.
    pub source: Source,
    /// The object as the file has it.
    pub object: Value,
}

/// A place in a file. It displays as `app.yaml:12`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The file's path.
    pub file: String,
    /// Where the object's document starts.
    pub line: usize,
    /// The object's position, counted from 1, when its document is a list.
    pub item: Option<usize>,
}

/// Why a file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It cannot be opened.
    #[error("{file}: {cause}")]
    Unreadable {
        /// The file's path.
        file: String,
        /// The operating system's error.
        cause: io::Error,
    },
    /// It is neither JSON nor YAML.
    #[error("{file}:{}:{}: {}", .cause.line, .cause.column, .cause.cause)]
    Syntax {
        /// The file's path.
        file: String,
        /// The place and the fault.
        cause: codec::Error,
    },
    /// It holds something that is not a Kubernetes object.
    #[error("{at}: {cause}")]
    NotAnObject {
        /// Where the document starts.
        at: Source,
        /// What is missing or wrong.
        cause: String,
    },
    /// It is Kustomize's recipe for objects.
    #[error(
        "{at}: this is a kustomization, which says how to build objects; build them first, as in \
         `kubectl kustomize {folder} | bcs-client apply`"
    )]
    Kustomization {
        /// Where the document starts.
        at: Source,
        /// The folder to build, as a word for the shell.
        folder: String,
    },
    /// It holds an object that was already given with other content.
    #[error(
        "{at}: {object} is also given at {first}, with other content; keep one of them, or name only the files \
         that belong together"
    )]
    GivenTwice {
        /// The later place.
        at: Source,
        /// The earlier place.
        first: Source,
        /// The object's kind and name.
        object: String,
    },
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if let Some(item) = self.item {
            write!(f, " (item {item})")?;
        }
        Ok(())
    }
}

impl Manifest {
    /// Whether this is the definition of an object's kind.
    pub fn defines(&self, object: &Value) -> bool {
        let group = object.str_at(&["apiVersion"]).split_once('/').map(|(group, _)| group);
        legacy::is_definition(&self.object)
            && Some(self.object.str_at(&["spec", "group"])) == group
            && self.object.str_at(&["spec", "names", "kind"]) == object.str_at(&["kind"])
    }
}

/// Reads files, folders with all below them, and [`STANDARD_INPUT`]. Every broken file gets an error.
pub fn read(paths: &[PathBuf], format: Option<Format>) -> Result<Vec<Manifest>, Vec<Error>> {
    let mut files = Vec::new();
    let mut manifests = Vec::new();
    let mut errors = Vec::new();
    for path in paths {
        if let Err(error) = find_files(path, &mut files) {
            errors.push(error);
        }
    }
    for file in files {
        match read_file(&file, format) {
            Ok(found) => manifests.extend(found),
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() { Ok(manifests) } else { Err(errors) }
}

/// The objects in one file's contents. Without a format, each document is read as JSON or YAML by how it starts.
pub fn parse(file: &str, bytes: &[u8], format: Option<Format>) -> Result<Vec<Manifest>, Error> {
    let documents = text(bytes).and_then(|text| documents::read(&text, format));
    let mut manifests = Vec::new();
    for document in documents.map_err(|cause| Error::Syntax { file: file.into(), cause })? {
        unpack(
            document.value,
            Source { file: file.into(), line: document.line, item: None },
            &mut manifests,
        )?;
    }
    Ok(manifests)
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Unreadable { file: path.display().to_string(), cause }
}

fn find_files(path: &Path, files: &mut Vec<PathBuf>) -> Result<(), Error> {
    if path == STANDARD_INPUT || !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let mut entries =
        fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(unreadable(path))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    // Hidden entries are editors' and systems' leftovers. Links to folders are not followed: they can loop.
    for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        let wanted =
            path.extension().is_some_and(|own| EXTENSIONS.iter().any(|e| own.eq_ignore_ascii_case(e)));
        if entry.file_type().map_err(unreadable(&path))?.is_dir() {
            find_files(&path, files)?;
        } else if wanted || kustomization::has_reserved_name(&path) {
            files.push(path);
        }
    }
    Ok(())
}

fn read_file(path: &Path, format: Option<Format>) -> Result<Vec<Manifest>, Error> {
    if path != STANDARD_INPUT {
        return parse(&path.display().to_string(), &fs::read(path).map_err(unreadable(path))?, format);
    }
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut io::stdin(), &mut bytes).map_err(unreadable(path))?;
    parse("<stdin>", &bytes, format)
}

/// Adds a document's objects to `manifests`: the document itself, or the items of an array or a list.
fn unpack(value: Value, source: Source, manifests: &mut Vec<Manifest>) -> Result<(), Error> {
    let items = match value {
        Value::Null => return Ok(()),
        Value::Array(items) => items,
        recipe if kustomization::is_kustomization(&recipe, Path::new(&source.file)) => {
            let folder = kustomization::folder(Path::new(&source.file));
            return Err(Error::Kustomization { at: source, folder });
        }
        list if is_list(&list) => items_of(list),
        object => {
            check(&object).map_err(|cause| Error::NotAnObject { at: source.clone(), cause })?;
            manifests.push(Manifest { source, object });
            return Ok(());
        }
    };
    let source_of = |index: usize| Source { item: Some(index + 1), ..source.clone() };
    items.into_iter().enumerate().try_for_each(|(index, item)| unpack(item, source_of(index), manifests))
}

/// A custom kind may be called `AllowList` and have `items`. It differs from a list in having a name, and items
/// that are not objects with metadata of their own.
fn is_list(value: &Value) -> bool {
    let kind = value.str_at(&["kind"]);
    if !kind.ends_with("List") || !value.get("items").is_some_and(|items| items.is_array() || items.is_null())
    {
        return false;
    }
    let is_generic = kind == "List" && !value.str_at(&["apiVersion"]).contains('/');
    let has_name = !value.name().is_empty() || !value.str_at(&["metadata", "generateName"]).is_empty();
    let items = value.items_at(&["items"]);
    let holds_objects = !items.is_empty() && items.iter().all(|item| item["metadata"].is_object());
    is_generic || !has_name || holds_objects
}

/// The items of a list such as `ConfigMapList` may leave their type to the list.
fn items_of(mut list: Value) -> Vec<Value> {
    let mut items = take_list(&mut list, "items");
    let kind = list.str_at(&["kind"]).strip_suffix("List").unwrap_or_default();
    if kind.is_empty() {
        return items;
    }
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        item.entry("kind").or_insert_with(|| kind.into());
        item.entry("apiVersion").or_insert_with(|| list["apiVersion"].clone());
    }
    items
}

/// Checks that an object has a type and a name, and that these are text.
fn check(object: &Value) -> Result<(), String> {
    if !object.is_object() {
        return Err("expected an object with apiVersion, kind and metadata".into());
    }
    let text = |path: &[&str]| match object.at(path) {
        None => Ok(""),
        Some(Value::String(text)) => Ok(text.as_str()),
        Some(other) => {
            Err(format!("{} must be text, but reads as {other}; put it in quotes", path.join(".")))
        }
    };
    text(&["metadata", "namespace"])?;
    text(&["metadata", "resourceVersion"])?;
    let name = text(&["metadata", "name"])?;
    let generate_name = text(&["metadata", "generateName"])?;
    let api_version = text(&["apiVersion"])?;
    let kind = text(&["kind"])?;
    if api_version.is_empty() {
        return Err("the object has no apiVersion".into());
    }
    if kind.is_empty() {
        return Err("the object has no kind".into());
    }
    if name.is_empty() && generate_name.is_empty() {
        return Err("the object has no metadata.name".into());
    }
    Ok(())
}
