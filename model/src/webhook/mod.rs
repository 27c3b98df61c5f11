//! Admission and conversion webhooks: which to ask, where they are, what to send and how to read the answer.

mod address;
pub mod admission;
mod attributes;
mod configuration;
pub mod conversion;
mod envelope;
pub(crate) mod matching;

pub use self::address::{Backend, ClientConfig, Service};
pub use self::attributes::{Attributes, Operation};
pub use self::configuration::{Webhook, Webhooks};
pub use self::matching::Matching;
