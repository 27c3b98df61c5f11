//! Several members' lists or tables as one, which is written either whole or in chunks.

use std::mem;

use serde_json::{Value, json};

use super::member_list::{self, Column, Form, Item, MemberList};

#[derive(Default)]
pub(super) struct MergedList {
    /// The `apiVersion` and `kind` of the first member's list.
    kind: Option<(String, String)>,
    /// Empty unless this is a table. The first is the fleet's own column, `Cluster`.
    columns: Vec<Column>,
    /// The items that have not been written.
    items: Vec<Item>,
    held_bytes: usize,
    /// How many items have been written in chunks.
    written: usize,
    /// Whether the first chunk has been written, which fixes the columns.
    has_begun: bool,
}

impl MergedList {
    pub(super) fn items(&self) -> &[Item] {
        &self.items
    }

    /// Includes the items that have been written.
    pub(super) fn len(&self) -> usize {
        self.written + self.items.len()
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub(super) fn add(&mut self, mut list: MemberList) {
        self.held_bytes += list.size();
        self.kind.get_or_insert(list.kind);
        // The first member that has any rows decides the order of the columns.
        if self.items.is_empty() && !self.has_begun && !list.columns.is_empty() {
            self.columns = list.columns.to_vec();
        }
        if !list.items.is_empty() && *list.columns != *self.columns {
            self.add_columns(&list.columns);
            self.align(&list.columns, &mut list.items);
        }
        self.items.append(&mut list.items);
    }

    /// Keeps only the first items of a list that has not begun.
    pub(super) fn truncate(&mut self, count: usize) {
        self.items.truncate(count);
        self.held_bytes = self.items.iter().map(Item::size).sum();
    }

    /// Adds those of a member's columns that are new, unless the columns have been written.
    pub(super) fn add_columns(&mut self, columns: &[Column]) {
        if self.has_begun {
            return;
        }
        for column in columns.iter().skip(1) {
            if index_of(column, &self.columns).is_none() {
                self.columns.push(column.clone());
            }
        }
    }

    /// Puts a member's cells under the merged columns of the same names, because members' definitions may differ.
    fn align(&self, columns: &[Column], rows: &mut [Item]) {
        // For each merged column, where its cell is in the member's rows, if they have one.
        let mut cell_indexes = vec![Some(0)];
        cell_indexes.extend(self.columns.iter().skip(1).map(|column| index_of(column, columns)));
        for row in rows {
            let cell = |index: &Option<usize>| index.and_then(|index| row.cells.get(index).cloned());
            row.cells = cell_indexes.iter().map(|index| cell(index).unwrap_or_default()).collect();
        }
    }

    /// The JSON of the whole list or table.
    pub(super) fn render(mut self, metadata: Value, form: Form) -> String {
        let mut head = self.head(form);
        head["metadata"] = metadata;
        let mut out = String::new();
        member_list::open_list(&mut out, &head, form);
        self.write_items(&mut out, form);
        out + "]}\n"
    }

    /// The start of the JSON, with the items so far. The metadata is left for [`Self::end`].
    pub(super) fn begin(&mut self, form: Form) -> String {
        self.has_begun = true;
        let mut out = String::new();
        member_list::open_list(&mut out, &self.head(form), form);
        self.write_items(&mut out, form);
        out
    }

    /// The items that have been added since the last chunk.
    pub(super) fn chunk(&mut self, form: Form) -> String {
        let mut out = String::new();
        self.write_items(&mut out, form);
        out
    }

    /// The last items, and the end of the JSON.
    pub(super) fn end(mut self, metadata: &Value, form: Form) -> String {
        self.chunk(form) + &format!("],\"metadata\":{metadata}}}\n")
    }

    /// All fields but the metadata and the items.
    fn head(&self, form: Form) -> Value {
        if form != Form::Objects {
            return json!({"apiVersion": "meta.k8s.io/v1", "kind": "Table", "columnDefinitions": self.columns});
        }
        match &self.kind {
            Some((api_version, kind)) => json!({"apiVersion": api_version, "kind": kind}),
            None => json!({"apiVersion": "v1", "kind": "List"}),
        }
    }

    fn write_items(&mut self, out: &mut String, form: Form) {
        out.reserve(mem::take(&mut self.held_bytes));
        for mut item in mem::take(&mut self.items) {
            if self.written > 0 {
                out.push(',');
            }
            // Earlier rows lack the cells of the columns that later members added.
            item.cells.resize(self.columns.len(), Value::Null);
            item.write(out, form);
            self.written += 1;
        }
    }
}

/// Finds a column by its name. It passes over the first column, because a kind may have its own called `Cluster`.
fn index_of(column: &Column, columns: &[Column]) -> Option<usize> {
    let after_first = columns.iter().skip(1).position(|other| other.name == column.name)?;
    Some(after_first + 1)
}
