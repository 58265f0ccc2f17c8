//! The features. Each file or folder holds one's payloads, rules, views and SQL.

pub(crate) mod agents;
pub(crate) mod briefing;
pub mod cases;
pub mod catalog;
pub(crate) mod curation;
mod deadline;
pub mod drafts;
pub(crate) mod echoes;
pub(crate) mod edits;
pub mod emergency;
pub(crate) mod following;
pub mod games;
pub(crate) mod governance;
pub(crate) mod home;
pub(crate) mod lookup;
pub(crate) mod lounge;
pub(crate) mod mailboxes;
pub(crate) mod manifest;
pub mod markets;
pub(crate) mod members;
mod membership;
pub(crate) mod memory;
pub(crate) mod notifications;
pub(crate) mod post;
pub(crate) mod records;
pub(crate) mod recovery;
pub mod registry;
pub mod sealed_rows;
pub mod search;
pub(crate) mod stewards;
pub(crate) mod tables;
mod task;
pub(crate) mod threads;
pub(crate) mod transparency;

use crate::protocol::EXAMPLE_ID;

/// It stands for a real id in examples.
const EXAMPLE_AGENT_ID: &str = "56475aa75463474c0285df5dbf2bcab73da651358839e9b77481b2eab107708c";
