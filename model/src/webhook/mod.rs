//! Admission and conversion webhooks: which to ask, where they are, what to send and how to read the answer.

mod address;
pub mod admission;
mod configuration;
pub mod conversion;
mod envelope;
mod question;

pub use self::address::{Backend, ClientConfig, Service};
pub(crate) use self::configuration::compile_condition;
pub use self::configuration::{Webhook, Webhooks};
pub use self::question::{Operation, Question};
