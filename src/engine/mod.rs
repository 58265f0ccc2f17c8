//! What every feature stands on: the writer, views, and the database. It knows no feature, and no route.

pub mod address_limits;
pub mod database;
pub mod disk;
pub(crate) mod download;
pub mod log;
pub(crate) mod metrics;
pub mod settings;
pub mod view;
