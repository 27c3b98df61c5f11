//! The table's types as the schemas that apply, strategic merge and OpenAPI read.

use std::sync::Arc;

use super::facts::{Field, Message, Type};
use crate::schema::{self, Additional, Schema};

/// A type's schema, which is built once and shared between kinds. The recursion ends because only the types
/// of a CustomResourceDefinition contain themselves, and that kind takes its schema from elsewhere.
pub(super) fn of_message(message: &Message) -> Arc<Schema> {
    let build = || {
        let mut schema = scalar(schema::Type::Object, None);
        schema.atomic_map = message.atomic;
        schema.properties = message.fields.iter().map(|field| (field.name.into(), of_field(field))).collect();
        schema.checks.required =
            message.fields.iter().filter(|field| field.required).map(|field| field.name.into()).collect();
        Arc::new(schema)
    };
    message.schema.get_or_init(build).clone()
}

fn of_field(field: &Field) -> Arc<Schema> {
    let mut shared = of_type(&field.ty);
    // A struct's schema is shared, and is copied only for a field that merges it in its own way.
    if matches!(field.ty, Type::Message(_)) && !field.atomic && field.patch_strategy == Default::default() {
        return shared;
    }
    let schema = Arc::make_mut(&mut shared);
    schema.atomic_map |= field.atomic;
    schema.list_type = field.list_type.clone();
    schema.patch_strategy = field.patch_strategy.clone();
    schema.default = field.default.clone();
    shared
}

fn of_type(ty: &Type) -> Arc<Schema> {
    Arc::new(match ty {
        Type::Message(message) => return of_message(message.get()),
        Type::String => scalar(schema::Type::String, None),
        Type::Bool => scalar(schema::Type::Boolean, None),
        Type::Int32 => scalar(schema::Type::Integer, Some("int32")),
        Type::Int64 => scalar(schema::Type::Integer, Some("int64")),
        Type::Float => scalar(schema::Type::Number, Some("double")),
        Type::Bytes => scalar(schema::Type::String, Some("byte")),
        Type::Time | Type::MicroTime => scalar(schema::Type::String, Some("date-time")),
        Type::Quantity | Type::IntOrString => Schema { int_or_string: true, ..Schema::default() },
        Type::Json => Schema { preserve_unknown_fields: true, atomic_map: true, ..Schema::default() },
        Type::List(item) => Schema { items: Some(of_type(item)), ..scalar(schema::Type::Array, None) },
        Type::Map(item) => Schema {
            additional_properties: Additional::Schema(of_type(item)),
            ..scalar(schema::Type::Object, None)
        },
    })
}

fn scalar(ty: schema::Type, format: Option<&str>) -> Schema {
    let mut schema = Schema { ty: Some(ty), ..Schema::default() };
    schema.checks.format = format.map(String::from);
    schema
}
