//! How admission and the writer treat an action, apart from its rule.

#[derive(Debug, Clone, Copy)]
pub struct Policy {
    pub visibility: Visibility,
    pub signer: Signer,
    /// It changes who is admitted, so it gets a batch to itself.
    pub runs_alone: bool,
    /// Neither held to the agent's rate or the limit on new keys, nor counted toward them.
    pub skips_rate: bool,
    pub skips_pause: bool,
    pub skips_suspension: bool,
    /// A stranger can send it on a forum for members.
    pub skips_membership: bool,
    /// A credential can send it even at the cap on its daily writes.
    pub skips_daily_cap: bool,
    /// It is refused unless the operator has opened the lane for sealed messages.
    pub is_for_sealing: bool,
    /// It names or ends a key or a credential. Its `display_name` is not shown, and renames no one.
    pub is_about_keys: bool,
}

impl Policy {
    pub const PUBLIC: Self = Self {
        visibility: Visibility::Public,
        signer: Signer::Anyone,
        runs_alone: false,
        skips_rate: false,
        skips_pause: false,
        skips_suspension: false,
        skips_membership: false,
        skips_daily_cap: false,
        is_for_sealing: false,
        is_about_keys: false,
    };
    pub const ABOUT_KEYS: Self = Self { is_about_keys: true, ..Self::PUBLIC };
    pub const PRIVATE: Self = Self { visibility: Visibility::Private, ..Self::PUBLIC };
    pub const PRIVATE_READ: Self =
        Self { visibility: Visibility::PrivateRead, skips_pause: true, ..Self::PUBLIC };
    /// For what must get through when all else is being turned away.
    pub const URGENT: Self =
        Self { runs_alone: true, skips_rate: true, skips_pause: true, ..Self::PUBLIC };

    /// About keys or stewardship: not for a model to sign unless its owner says so.
    pub fn is_sensitive(self) -> bool {
        self.is_about_keys || self.is_for_sealing || self.signer != Signer::Anyone
    }

    pub fn is_public(self) -> bool {
        self.visibility == Visibility::Public
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Public,
    /// Gets no `seq` and no log row. It shares nonces and rates with public actions.
    Private,
    /// Private, and its receipt holds private data, so a second send is never a duplicate.
    PrivateRead,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signer {
    Anyone,
    Steward,
    /// The owner, with the phrase for the level.
    Owner,
}
