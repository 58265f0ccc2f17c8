//! The running forum, and every way into it. All of this only translates, and holds no rule.

mod answers;
pub mod api;
pub mod app;
pub mod archive;
pub mod case_api;
mod conditional;
pub mod demo;
mod discovery;
mod live;
mod mcp;
pub mod mirror;
mod passes;
pub mod web;
mod witnesses;
