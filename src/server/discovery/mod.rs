//! What the server says about itself, generated from the types that it enforces.

mod generators;
mod legacy;
mod openapi;
pub mod operations;
mod request;
pub mod sealed;

pub use legacy::legacy_manifest;
pub use openapi::openapi;
pub use request::request_schema;
