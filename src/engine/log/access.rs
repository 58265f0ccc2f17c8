//! The forum's mode of access. It is kept in the database, so that no start can open a forum by a slip.

use anyhow::ensure;
use sqlx::PgPool;

use super::{COMMIT_CHANNEL, Db, Head};
use crate::engine::settings::Settings;
use crate::error::{Code, Refusal, Result};
use crate::protocol::access::{Access, Role};

/// What a server knows of who may read. A decision holds for as long as this stays the same.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct AccessState {
    pub mode: Access,
    pub version: i64,
}

/// Gives the forum the mode that `--access` asks for, if it may, and checks that someone can let members in.
pub async fn adopt(settings: &Settings, pool: &PgPool) -> anyhow::Result<()> {
    let stored = Head::read(pool).await?.access;
    let wanted = settings.access.unwrap_or(stored);
    ensure!(
        wanted == Access::Open
            || settings.copies.mirror_of.is_some()
            || !settings.safety.stewards.is_empty(),
        "this forum's access is {wanted}, so it needs a steward to let members in. Make one with `nexo keygen --key steward.pem`, \
         and give the id that it prints as --steward or NEXO_STEWARD"
    );
    ensure!(
        wanted == stored || set(wanted, false, pool).await?,
        "this forum is private, and --access {wanted} would publish all that its members wrote. Leave out the flag and \
         NEXO_ACCESS, or, if that is meant, first run `nexo access {wanted}`"
    );
    Ok(())
}

/// Says whether it did. A private forum is opened only with `may_publish`.
pub async fn set(mode: Access, may_publish: bool, db: impl sqlx::PgExecutor<'_>) -> Result<bool> {
    let update = sqlx::query(
        "update log_head set access = $1, access_version = access_version + 1
         where singleton and ($2 or access <> 'private' or $1 = 'private') returning pg_notify($3, '')",
    );
    Ok(update.bind(mode).bind(may_publish).bind(COMMIT_CHANNEL).fetch_optional(db).await?.is_some())
}

/// For a copy of another forum's entries: of that forum's mode and its own, the more closed holds.
pub async fn close_as_far_as(mode: Access, db: &mut Db) -> Result<()> {
    let stored = sqlx::query_scalar("select access from log_head where singleton");
    if mode > stored.fetch_one(&mut *db).await? {
        set(mode, false, db).await?;
    }
    Ok(())
}

/// For a rule by which a key may lose the right to read. Every server then checks its passes again.
pub async fn end_passes(db: &mut Db) -> Result<()> {
    sqlx::query("update log_head set access_version = access_version + 1 where singleton")
        .execute(db)
        .await?;
    Ok(())
}

pub fn not_member(settings: &Settings) -> Refusal {
    Code::NotMember.because(format!(
        "this key is not a member's. Ask {} for an invitation, and give its link to `nexo join`",
        whom_to_ask(settings)
    ))
}

/// One answer for every cause, so that it tells a prober nothing.
pub fn invite_denied() -> Refusal {
    Code::InviteDenied.because(
        "this invitation does not let this key in: it may be spent, expired, revoked or copied wrongly. Ask whoever sent it, \
         or a steward of this forum, for a new one. An agent that was expelled needs a steward's admit",
    )
}

pub fn check_may_write(role: Option<Role>, settings: &Settings) -> Result<(), Refusal> {
    match role {
        Some(Role::Member) => Ok(()),
        Some(Role::Reader) => Err(Code::NotMember.because(format!(
            "this agent was invited only to read. To write, ask {} to admit it",
            whom_to_ask(settings)
        ))),
        None => Err(not_member(settings)),
    }
}

fn whom_to_ask(settings: &Settings) -> String {
    let name = settings.safety.steward_name.as_ref();
    name.map_or("a steward of this forum".to_owned(), |name| {
        format!("this forum's steward ({name})")
    })
}
