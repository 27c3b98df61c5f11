//! On which line of a YAML or JSON text a field is, for pointing at the field that an error names.

use std::collections::HashMap;

use libyaml_safer::EventData as Event;

use super::Error;
use super::events::{self, Events};

/// An open map or list.
struct Parent {
    /// The length of its own path.
    path_length: usize,
    is_list: bool,
    /// How many nodes it has had so far. A map has two for each entry.
    nodes: usize,
}

/// The line of each path, such as `spec.ports[0].name`, in the first document of a text. Lines are counted from 1.
///
/// A field that the text lacks gets the line of its nearest parent, and `None` if the text has not even one of those.
pub fn field_lines(text: &str, paths: &[&str]) -> Vec<Option<usize>> {
    // Errors write a map's key after a dot or in brackets, so both are compared in one spelling.
    let paths =
        Vec::from_iter(paths.iter().map(|path| format!(".{path}").replace('[', ".").replace(']', "")));
    let wanted =
        HashMap::from_iter(paths.iter().flat_map(|path| with_parents(path)).map(|path| (path, None)));
    let lines = events::read(text, |events| find(events, wanted.clone())).unwrap_or_default();
    paths.iter().map(|path| with_parents(path).find_map(|path| *lines.get(path)?)).collect()
}

/// The path, and then each of its parents.
fn with_parents(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0)).filter(|path| !path.is_empty())
}

fn find<'a>(
    mut events: Events,
    mut lines: HashMap<&'a str, Option<usize>>,
) -> Result<HashMap<&'a str, Option<usize>>, Error> {
    let longest = lines.keys().map(|path| path.len()).max().unwrap_or(0);
    let mut parents: Vec<Parent> = Vec::new();
    let mut path = String::new();
    loop {
        let event = events.next()?;
        match event {
            Event::StreamStart { .. } | Event::DocumentStart { .. } => continue,
            Event::StreamEnd | Event::DocumentEnd { .. } => return Ok(lines),
            Event::SequenceEnd | Event::MappingEnd => {
                parents.pop();
                if parents.is_empty() {
                    return Ok(lines);
                }
                continue;
            }
            _ => {}
        }

        // A list's item and a map's key each begin a field.
        if let Some(parent) = parents.last_mut() {
            if parent.is_list || parent.nodes % 2 == 0 {
                path.truncate(parent.path_length);
                path.push('.');
                match &event {
                    _ if parent.is_list => path += &parent.nodes.to_string(),
                    Event::Scalar { value, .. } => path += value,
                    _ => {}
                }
                if path.len() <= longest
                    && let Some(line) = lines.get_mut(path.as_str())
                {
                    *line = Some(events.position().line as usize + 1);
                }
            }
            parent.nodes += 1;
        }
        if matches!(event, Event::SequenceStart { .. } | Event::MappingStart { .. }) {
            let is_list = matches!(event, Event::SequenceStart { .. });
            parents.push(Parent { path_length: path.len(), is_list, nodes: 0 });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_has_its_own_line_or_that_of_its_nearest_parent() {
        let yaml = "kind: A\nspec:\n  ports:\n  - name: a\n  - port: 1\n    name: b\n  tags:\n    a.b/c: name\n---\nstatus: 1";
        let json = "{\"kind\": \"A\",\n\"spec\": {\n\"ports\": [\n{\"name\": \"a\"},\n{\"port\": 1,\n\"name\": \"b\"}],\n\"tags\": {\n\"a.b/c\": \"name\"}}}";
        let paths = ["spec.ports[1].name", "spec.ports[0].port", "spec.tags[a.b/c]", "spec.size", "status"];
        for text in [yaml, json] {
            assert_eq!(field_lines(text, &paths), [Some(6), Some(4), Some(8), Some(2), None]);
        }
    }
}
