//! CustomResourceDefinitions.

pub mod legacy;
