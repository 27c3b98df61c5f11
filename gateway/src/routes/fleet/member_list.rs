//! A member's objects, marked with their cluster. Only `metadata` is taken apart; the rest stays bytes.

use std::collections::BTreeMap;
use std::sync::Arc;

use bcs_model::accept::{MediaRange, RowObject};
use bcs_model::gateway::CLUSTER_ANNOTATION;
use bcs_model::request::Query;
use bcs_model::status::{Reason, Status};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::version::Position;
use crate::protocol::json;

/// Whether the caller wants the objects themselves, or a table with a row for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Objects,
    Rows(RowObject),
}

impl Form {
    /// The best of the accepted forms that a fleet serves.
    pub(super) fn negotiate(accepted: &[MediaRange], query: &Query) -> Result<Self, Status> {
        for range in accepted {
            if range.is_plain_json() {
                return Ok(Self::Objects);
            }
            if range.is_json_as("Table", "v1") {
                return match RowObject::parse(query.text("includeObject")) {
                    Some(included) => Ok(Self::Rows(included)),
                    None => Err(Status::bad_request("includeObject must be Metadata, Object or None")),
                };
            }
        }
        Err(Status::new(Reason::NotAcceptable, "a fleet serves JSON objects and v1 tables"))
    }

    pub(super) fn media_type(self) -> &'static str {
        if self == Self::Objects { json::MEDIA_TYPE } else { json::TABLE_MEDIA_TYPE }
    }

    /// What members are asked to include. Their default, the metadata, is needed even where it is not shown.
    pub(super) fn row_object(self) -> &'static str {
        if self == Self::Rows(RowObject::Whole) { "Object" } else { "" }
    }
}

/// A table's column. Its description is dropped: that differs between drivers, and would make kubectl repeat its headings.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Column {
    pub name: String,
    r#type: String,
    format: String,
    priority: i32,
}

/// One object, and the cells of its row if it is in a table.
pub(super) struct Item {
    pub uid: String,
    pub version: String,
    pub cells: Vec<Value>,
    /// The object's JSON up to its `resourceVersion`, which a watch replaces with the fleet's.
    head: String,
    /// The JSON after that.
    tail: String,
}

/// One member's answer to a list, a get or a watch, with the cluster's id added to each object.
pub(super) struct MemberList {
    /// The `apiVersion` and `kind` of a list.
    pub kind: (String, String),
    pub columns: Arc<[Column]>,
    pub items: Vec<Item>,
    pub position: Position,
    /// The member's continue token.
    pub token: String,
    /// The least number of objects after that token.
    pub remaining: usize,
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct List<'a> {
    api_version: String,
    kind: String,
    metadata: ListMetadata,
    column_definitions: Option<Vec<Column>>,
    #[serde(borrow)]
    items: Option<Vec<Fields<'a>>>,
    #[serde(borrow)]
    rows: Option<Vec<Row<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
    r#continue: String,
    remaining_item_count: Option<usize>,
}

#[derive(Deserialize)]
struct Row<'a> {
    cells: Vec<Value>,
    #[serde(borrow)]
    object: Option<Fields<'a>>,
}

impl MemberList {
    /// Reads a list or a table.
    pub(super) fn of_list(json: &[u8], cluster: &str) -> Result<Self, Status> {
        serde_json::from_slice(json).and_then(|list| Self::new(list, cluster)).map_err(unreadable)
    }

    /// Reads what a get or an event holds.
    pub(super) fn of_one(json: &[u8], cluster: &str, form: Form) -> Result<Self, Status> {
        if form != Form::Objects {
            return Self::of_list(json, cluster);
        }
        let object = serde_json::from_slice(json).map_err(unreadable)?;
        let page = Self::new(List { items: Some(vec![object]), ..List::default() }, cluster);
        let page = page.map_err(unreadable)?;
        let position =
            page.items.first().map_or(Position::Unresumable, |item| Position::parse(&item.version));
        Ok(Self { position, ..page })
    }

    /// About how many bytes the items take.
    pub(super) fn size(&self) -> usize {
        self.items.iter().map(Item::size).sum()
    }

    /// The mean size of an item, if there is any.
    pub(super) fn object_size(&self) -> Option<usize> {
        self.size().checked_div(self.items.len())
    }

    /// Moves the first items to a list of their own.
    pub(super) fn split_off_start(&mut self, count: usize) -> Self {
        let items = self.items.drain(..count).collect();
        Self {
            kind: self.kind.clone(),
            columns: self.columns.clone(),
            items,
            token: self.token.clone(),
            ..*self
        }
    }

    fn new(list: List, cluster: &str) -> serde_json::Result<Self> {
        // Kubernetes leaves the type out of the items of a built-in kind's list.
        let kind = list.kind.strip_suffix("List").unwrap_or_default();
        let marks = Marks {
            cluster: to_raw_value(cluster)?,
            api_version: to_raw_value(&list.api_version)?,
            kind: to_raw_value(kind)?,
        };
        let objects = list.items.into_iter().flatten().map(|object| marks.item(object, Vec::new()));
        let rows = list.rows.into_iter().flatten().map(|Row { mut cells, object }| {
            cells.insert(0, cluster.into());
            marks.item(object.unwrap_or_default(), cells)
        });
        let mut columns = list.column_definitions.unwrap_or_default();
        if !columns.is_empty() {
            columns
                .insert(0, Column { name: "Cluster".into(), r#type: "string".into(), ..Column::default() });
        }
        let ListMetadata { resource_version, r#continue: token, remaining_item_count } = list.metadata;
        Ok(Self {
            items: objects.chain(rows).collect::<Result<_, _>>()?,
            kind: (list.api_version, list.kind),
            columns: columns.into(),
            position: Position::parse(&resource_version),
            remaining: if token.is_empty() { 0 } else { remaining_item_count.unwrap_or(0).max(1) },
            token,
        })
    }
}

/// What is added to every object of a list.
struct Marks {
    cluster: Box<RawValue>,
    api_version: Box<RawValue>,
    kind: Box<RawValue>,
}

impl Marks {
    fn item(&self, mut object: Fields, cells: Vec<Value>) -> serde_json::Result<Item> {
        let mut metadata: Fields = parse(object.remove("metadata"))?;
        let mut annotations: Fields = parse(metadata.remove("annotations"))?;
        annotations.insert(CLUSTER_ANNOTATION.into(), &self.cluster);
        let annotations = serde_json::to_string(&annotations)?;
        let api_version = object.remove("apiVersion").unwrap_or(&self.api_version);
        let kind = object.remove("kind").unwrap_or(&self.kind);
        let uid = parse(metadata.get("uid").copied())?;
        let version = parse(metadata.remove("resourceVersion"))?;

        let head = format!(
            r#"{{"apiVersion":{api_version},"kind":{kind},"metadata":{{"annotations":{annotations},"resourceVersion":"#
        );
        // The rest of the metadata and its closing brace, and then the same for the object.
        let mut tail = String::new();
        for fields in [metadata, object] {
            for (name, value) in fields {
                tail.extend([",", &json!(name).to_string(), ":", value.get()]);
            }
            tail.push('}');
        }
        tail.shrink_to_fit();
        Ok(Item { uid, version, cells, head, tail })
    }
}

/// Reads a field that may be missing or null.
fn parse<'a, T: Default + Deserialize<'a>>(field: Option<&'a RawValue>) -> serde_json::Result<T> {
    Ok(serde_json::from_str::<Option<T>>(field.map_or("null", RawValue::get))?.unwrap_or_default())
}

impl Item {
    /// About how many bytes it takes, which is a little more than its JSON.
    pub(super) fn size(&self) -> usize {
        let cells: usize = self.cells.iter().map(size_of_cell).sum();
        size_of::<Self>() + self.uid.len() + self.version.len() + self.head.len() + self.tail.len() + cells
    }

    /// Appends the object or its row.
    pub(super) fn write(&self, out: &mut String, form: Form) {
        let version = json!(self.version).to_string();
        let object = [&*self.head, &version, &self.tail];
        let Form::Rows(included) = form else { return out.extend(object) };
        out.extend([r#"{"cells":"#, &json!(self.cells).to_string(), r#","object":"#]);
        if included == RowObject::None {
            out.push_str("null");
        } else {
            out.extend(object);
        }
        out.push('}');
    }
}

fn size_of_cell(cell: &Value) -> usize {
    let contents = match cell {
        Value::String(text) => text.len(),
        Value::Array(cells) => cells.iter().map(size_of_cell).sum(),
        Value::Object(fields) => fields.iter().map(|(name, cell)| name.len() + size_of_cell(cell)).sum(),
        _ => 0,
    };
    size_of::<Value>() + contents
}

/// Appends the fields of `head`, and what precedes the first item.
pub(super) fn open_list(out: &mut String, head: &Value, form: Form) {
    *out += &head.to_string();
    // Open the head's JSON again, by taking off its closing brace.
    out.pop();
    *out += if form == Form::Objects { r#","items":["# } else { r#","rows":["# };
}

/// Appends a list or a table: the fields of `head`, and the items.
pub(super) fn write_list(out: &mut String, head: &Value, items: &[Item], form: Form) {
    open_list(out, head, form);
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        item.write(out, form);
    }
    *out += "]}";
}

pub(super) fn table_head(metadata: Value, columns: Option<&[Column]>) -> Value {
    json!({"apiVersion": "meta.k8s.io/v1", "kind": "Table", "metadata": metadata, "columnDefinitions": columns})
}

pub(super) fn unreadable(error: serde_json::Error) -> Status {
    Status::new(Reason::InternalError, format!("its answer cannot be read ({:?} error)", error.classify()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_gain_their_cluster_and_type_and_keep_their_bytes() {
        let list = br#"{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"9"},"items":[
            {"metadata":{"name":"a","resourceVersion":"7","annotations":{"gateway.bcs.io/cluster":"forged","\"":"x"}},
             "spec":{"z":1.10,"a":12345678901234567890123}},
            {"metadata":{"annotations":null}}]}"#;
        let page = MemberList::of_list(list, "east").unwrap();
        let mut out = String::new();
        write_list(&mut out, &json!({"kind": page.kind.1}), &page.items, Form::Objects);
        assert!(out.contains(r#""spec":{"z":1.10,"a":12345678901234567890123}"#), "{out}");

        let items = &serde_json::from_str::<Value>(&out).unwrap()["items"];
        let metadata = json!({"name": "a", "resourceVersion": "7", "annotations": {"gateway.bcs.io/cluster": "east", "\"": "x"}});
        assert_eq!((&items[0]["kind"], &items[0]["metadata"]), (&json!("Pod"), &metadata));
        assert_eq!(items[1]["metadata"]["annotations"], json!({"gateway.bcs.io/cluster": "east"}));
        assert_eq!(page.position, Position::At(9));
    }
}
