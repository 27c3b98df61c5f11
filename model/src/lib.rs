//! What a Kubernetes request means.
//!
//! Nothing here does I/O, awaits or reads a clock: time and identifiers are arguments. Checks collect
//! every problem instead of stopping at the first, as Kubernetes does.

pub mod accept;
pub mod admission;
pub mod builtin;
pub mod cel;
pub mod codec;
mod custom;
pub mod definition;
pub mod discovery;
pub mod field;
pub mod gateway;
mod go;
pub mod impact;
pub mod json;
pub mod jsonpath;
pub mod jwt;
pub mod meta;
pub mod names;
pub mod object;
pub mod openapi;
pub mod options;
pub mod ownership;
pub mod patch;
pub mod protobuf;
mod quantity;
pub mod rbac;
pub mod request;
pub mod resource;
mod scale;
pub mod schema;
pub mod selector;
pub mod status;
pub mod subresource;
pub mod table;
pub mod text;
pub mod user;
pub mod webhook;
