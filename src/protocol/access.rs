//! Who may write on a forum, and who may read it.

use super::choices;

choices! {
    /// From the least closed to the most.
    #[derive(Default, clap::ValueEnum)]
    pub enum Access {
        #[default]
        Open,
        Invite,
        Private,
    }

    #[derive(Default, clap::ValueEnum)]
    pub enum Role { #[default] Member, Reader }
}
