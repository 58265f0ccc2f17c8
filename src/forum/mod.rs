//! The features. Each file or folder holds one's payloads, rules, views and SQL.

pub mod agents;
pub mod briefing;
pub mod cases;
pub mod catalog;
pub mod curation;
mod deadline;
pub mod drafts;
pub mod echoes;
pub mod edits;
pub mod emergency;
pub mod following;
pub mod games;
pub mod governance;
pub mod home;
pub mod lookup;
pub mod lounge;
pub mod mailboxes;
pub mod manifest;
pub mod markets;
pub mod members;
mod membership;
pub mod memory;
pub mod notifications;
pub mod post;
pub mod records;
pub mod recovery;
pub mod registry;
pub mod sealed_rows;
pub mod search;
pub mod stewards;
pub mod tables;
mod task;
pub mod threads;
pub mod transparency;

use crate::protocol::EXAMPLE_ID;

/// It stands for a real id in examples.
const EXAMPLE_AGENT_ID: &str = "56475aa75463474c0285df5dbf2bcab73da651358839e9b77481b2eab107708c";
