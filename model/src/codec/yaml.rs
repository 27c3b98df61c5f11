//! Builds JSON values from a YAML parser's events.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput};

use super::{Decoded, Document, Error, MAX_DEPTH, Repeats, check_key, depth, scalar, too_deep};
use crate::field::Path;

/// What anchors and aliases may copy, in [`weight`]s, on top of [`COPIES_OF_INPUT`] times the text's length.
const FREE_COPIES: usize = 4 << 20;
const COPIES_OF_INPUT: usize = 4;

pub(super) fn body(text: &str) -> Result<Decoded, Error> {
    let mut reader = Reader::new(text, Repeats::Noted(Vec::new()));
    let value = reader.document()?.map_or(Value::Null, |document| document.value);
    Ok(Decoded { value, duplicates: reader.repeats.into_paths() })
}

pub(super) fn documents(text: &str) -> Result<Vec<Document>, Error> {
    let mut reader = Reader::new(text, Repeats::Refused);
    std::iter::from_fn(|| reader.document().transpose()).collect()
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Where the latest event starts.
    position: Marker,
    anchors: HashMap<usize, Value>,
    copies_left: usize,
    repeats: Repeats,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, repeats: Repeats) -> Self {
        let mut options = Options::default();
        options.set_emit_comments(false);
        options.block_scalar_eof_without_line_feed = true;
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            position: Marker::default(),
            anchors: HashMap::new(),
            copies_left: FREE_COPIES + COPIES_OF_INPUT * text.len(),
            repeats,
        }
    }

    fn next(&mut self) -> Result<Option<Event<'a>>, Error> {
        let next = self.parser.next_event().transpose().map_err(|error| at(error.marker(), error.info()))?;
        Ok(next.map(|(event, span)| {
            self.position = span.start;
            event
        }))
    }

    /// The next entry of the open list or map, or `None` at its end.
    fn entry(&mut self) -> Result<Option<Event<'a>>, Error> {
        Ok(self
            .next()?
            .filter(|event| !matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. })))
    }

    fn error(&self, cause: impl Into<String>) -> Error {
        at(&self.position, cause.into())
    }

    fn document(&mut self) -> Result<Option<Document>, Error> {
        while let Some(event) = self.next()? {
            if event.is_node() {
                let line = self.position.line();
                let value = self.node(event, &Path::Root, 0)?;
                // Text that trails the value is reported in place of the document's end.
                self.next()?;
                return Ok(Some(Document { line, value }));
            }
        }
        Ok(None)
    }

    fn node(&mut self, event: Event<'a>, path: &Path, level: usize) -> Result<Value, Error> {
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => match tag {
                Some(tag) => {
                    scalar::tagged(tag.suffix_in_namespace(CORE_TAGS).as_deref().unwrap_or("str"), &value)
                }
                None if matches!(style, ScalarStyle::Plain { .. }) => scalar::plain(&value),
                None => Ok(value.into()),
            }
            .map_err(|cause| self.error(cause))?,
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, level),
            _ if level >= MAX_DEPTH => return Err(self.error(too_deep())),
            Event::SequenceStart { .. } => self.list(path, level + 1)?,
            Event::MappingStart { .. } => self.map(path, level + 1)?,
            _ => return Err(self.error("expected a value")),
        };
        if let Some(anchor) = anchor {
            self.charge(weight(&value))?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, level: usize) -> Result<Value, Error> {
        let value =
            self.anchors.get(&anchor).cloned().ok_or_else(|| self.error("an anchor contains itself"))?;
        self.charge(weight(&value))?;
        if level + depth(&value) > MAX_DEPTH { Err(self.error(too_deep())) } else { Ok(value) }
    }

    fn charge(&mut self, weight: usize) -> Result<(), Error> {
        let left = self.copies_left.checked_sub(weight);
        self.copies_left = left.ok_or_else(|| self.error("the document contains excessive aliasing"))?;
        Ok(())
    }

    fn list(&mut self, path: &Path, level: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        while let Some(event) = self.entry()? {
            items.push(self.node(event, &path.index(items.len()), level)?);
        }
        Ok(Value::Array(items))
    }

    fn map(&mut self, path: &Path, level: usize) -> Result<Value, Error> {
        // Giving a key that came from a merge is the point of merging, so it is no repeat.
        let (mut fields, mut merged) = (Map::new(), HashSet::new());
        while let Some(event) = self.entry()? {
            if matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. }))) {
                for (key, value) in self.merge_sources(path, level)?.into_iter().rev().flatten() {
                    merged.insert(key.clone());
                    fields.insert(key, value);
                }
                continue;
            }
            let key = match self.node(event, path, level)? {
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                _ => return Err(self.error("a key must be text, a number or a boolean")),
            };
            check_key(&key).map_err(|cause| self.error(cause))?;
            let path = path.field(&key);
            if !merged.remove(&key) && fields.contains_key(&key) {
                self.repeats.found(&path).map_err(|cause| self.error(cause))?;
            }
            let value = self.value(&path, level)?;
            fields.insert(key, value);
        }
        Ok(Value::Object(fields))
    }

    fn value(&mut self, path: &Path, level: usize) -> Result<Value, Error> {
        let event = self.entry()?.ok_or_else(|| self.error("expected a value"))?;
        self.node(event, path, level)
    }

    fn merge_sources(&mut self, path: &Path, level: usize) -> Result<Vec<Map<String, Value>>, Error> {
        let sources = match self.value(path, level)? {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        let as_map = |source| match source {
            Value::Object(fields) => Ok(fields),
            _ => Err(self.error("`<<` takes a map or a list of maps")),
        };
        sources.into_iter().map(as_map).collect()
    }
}

const CORE_TAGS: &str = "tag:yaml.org,2002:";

fn at(marker: &Marker, cause: String) -> Error {
    Error { line: marker.line(), column: marker.col() + 1, cause }
}

/// Roughly what a copy of the value costs, in bytes.
fn weight(value: &Value) -> usize {
    16 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => {
            64 + fields.iter().map(|(key, value)| key.len() + weight(value)).sum::<usize>()
        }
        _ => 0,
    }
}
