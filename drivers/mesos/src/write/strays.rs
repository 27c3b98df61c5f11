//! The unknown and repeated fields of a request's body, in the order in which Kubernetes names them.

use bcs_model::codec;

/// The most that an answer names.
const MAX_STRAY_FIELDS: usize = 100;

/// The paths of one body's stray fields.
#[derive(Default)]
pub(super) struct Strays<'a> {
    /// The body, if it is JSON and is the object itself.
    pub json: Option<&'a [u8]>,
    /// What each message about the body's own form starts with.
    pub prefix: &'static str,
    pub duplicates: Vec<String>,
    /// The unknown members of a JSON patch's operations.
    pub unknown_in_patch: Vec<String>,
}

impl Strays<'_> {
    /// The messages, given the unknown fields that the object's kind has dropped.
    pub(super) fn messages(mut self, mut unknown: Vec<String>, is_built_in: bool) -> Vec<String> {
        self.duplicates.truncate(MAX_STRAY_FIELDS);
        // Kubernetes reads a built-in kind in one pass, so its metadata does not come first.
        if is_built_in {
            unknown.sort_by_cached_key(|path| path.split(['.', '[']).next().map(String::from));
        }
        unknown.truncate(MAX_STRAY_FIELDS);
        let mut all = Vec::new();
        all.extend(self.duplicates.iter().map(|path| (self.prefix, "duplicate", path)));
        all.extend(self.unknown_in_patch.iter().map(|path| (self.prefix, "unknown", path)));
        all.extend(unknown.iter().map(|path| ("", "unknown", path)));
        if let Some(json) = self.json
            && is_built_in
            && all.len() > 1
        {
            let positions = codec::key_positions(json, all.iter().map(|(_, _, path)| path.as_str()));
            // A field is unknown where it first appears, and a duplicate where it appears again.
            all.sort_by_key(|(_, sort, path)| {
                positions.get(*path)?.get(usize::from(*sort == "duplicate")).copied()
            });
        }
        all.into_iter()
            .take(MAX_STRAY_FIELDS)
            .map(|(prefix, sort, path)| format!("{prefix}{sort} field {path:?}"))
            .collect()
    }
}
