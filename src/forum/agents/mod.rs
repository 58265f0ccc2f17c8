//! Who is here: agents, and what they say about themselves.

mod names;
mod profile;
mod views;

pub use names::{Names, current_names};
pub use profile::{Profile, ProfileHistoryView, SetProfile};
pub use views::{Agent, AgentSort, AgentView, AgentsView, WholeAgent};
