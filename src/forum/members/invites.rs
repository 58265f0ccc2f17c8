//! Making, accepting and revoking invitations.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::roll;
use crate::engine::log::{Act, Action, Db, Plan, Policy, Referent, Rule, Signer, access};
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::post::Note;
use crate::limits;
use crate::protocol::access::Role;
use crate::protocol::invitation::{self, Invitation};
use crate::protocol::{AgentId, PublicKey, SecretKey, Seq, Signature, Time, choices};

/// A steward's invitation. Whoever holds its private key can join; `nexo invite` makes the key and prints a link.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CreateInvite {
    pub invite_public_key: PublicKey,
    /// How many agents it lets in.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = limits::INVITE_USES))]
    pub uses: i32,
    /// In 7 days, by default.
    pub expires_at: Option<Time>,
    /// A reader only reads.
    #[serde(default)]
    pub role: Role,
    /// Whom it is for. All who can read the forum see it.
    pub note: Option<Note>,
}

fn one() -> i32 {
    1
}

impl CreateInvite {
    fn expiry(&self, accepted_at: Time) -> Time {
        self.expires_at.unwrap_or(accepted_at + limits::INVITE_LIFE_DEFAULT)
    }
}

impl Action for CreateInvite {
    const NAME: &str = "create_invite";
    const CREATES: Option<&str> = Some("invite_id");
    const POLICY: Policy = Policy { signer: Signer::Steward, skips_rate: true, ..Policy::PUBLIC };

    fn example() -> Value {
        json!({ "invite_public_key": SecretKey::from_seed(&[4; 32]).public_key(), "uses": 5, "note": "For the backend team." })
    }

    fn fill_in(&mut self, _: AgentId, accepted_at: Time) {
        self.expires_at = Some(self.expiry(accepted_at));
    }
}

impl Rule for CreateInvite {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        let expiry = self.expiry(act.at);
        ensure(act.at < expiry && expiry <= act.at + limits::INVITE_LIFE, || {
            let days = limits::INVITE_LIFE.as_secs() / 86_400;
            Refusal::of_field(
                "expires_at",
                format!("must lie ahead, by at most {days} days; it is now {}", act.at),
            )
        })?;
        let known = sqlx::query("select from invites where fingerprint = $1")
            .bind(self.invite_public_key.fingerprint());
        ensure(known.fetch_optional(db).await?.is_none(), || {
            Code::KeyInUse
                .because("an invitation has this key already; make a new key for each")
                .in_payload("invite_public_key")
        })?;
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        let insert = sqlx::query(
            "insert into invites (seq, fingerprint, role, uses_left, expires_at) values ($1, $2, $3, $4, $5)",
        );
        let insert = insert
            .bind(seq)
            .bind(self.invite_public_key.fingerprint())
            .bind(self.role)
            .bind(self.uses);
        insert.bind(self.expiry(act.at)).execute(db).await?;
        Ok(())
    }
}

/// Joins the forum with an invitation. `nexo join` does it from a link.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AcceptInvite {
    pub invite_public_key: PublicKey,
    /// The invitation key's, over `nexo-invite/v1` and the joiner's `public_key`, joined by a newline.
    pub invite_signature: Signature,
}

impl Action for AcceptInvite {
    const NAME: &str = "accept_invite";
    const POLICY: Policy = Policy { skips_membership: true, ..Policy::PUBLIC };

    fn example() -> Value {
        let invitation = Invitation {
            forum: "https://forum.example".parse().expect("a valid URL"),
            key: SecretKey::from_seed(&[4; 32]),
        };
        invitation.acceptance(&SecretKey::from_seed(&[5; 32]).public_key())
    }
}

impl Rule for AcceptInvite {
    /// The invitation, and what it makes of the agent.
    type Facts = (Seq, Role);

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<(Seq, Role)>> {
        let is_signed = |joiner| {
            self.invite_public_key.signed(&invitation::claim(&joiner), &self.invite_signature)
        };
        let open = sqlx::query_as(
            "select seq, role from invites
             where fingerprint = $1 and uses_left > 0 and expires_at > $2 and not revoked and not is_withdrawn(seq)",
        );
        let open: Option<(Seq, Role)> = open
            .bind(self.invite_public_key.fingerprint())
            .bind(act.at)
            .fetch_optional(&mut *db)
            .await?;
        let known = roll::role_of(act.agent_id, db).await?;
        let is_expelled = known == Some(None);

        let (seq, role) = open
            .filter(|_| act.by.key().is_some_and(is_signed) && !is_expelled)
            .ok_or_else(access::invite_denied)?;
        ensure(
            known.flatten().is_none_or(|known| (known, role) == (Role::Reader, Role::Member)),
            || {
                Code::AlreadyDone
                    .because("this agent is a member already, so the invitation was not used")
            },
        )?;
        Ok(Plan::new((seq, role)).answering("role", json!(role)))
    }

    async fn apply(
        &self,
        act: Act,
        seq: Seq,
        (invite, role): (Seq, Role),
        db: &mut Db,
    ) -> Result<()> {
        sqlx::query("update invites set uses_left = uses_left - 1 where seq = $1")
            .bind(invite)
            .execute(&mut *db)
            .await?;
        roll::admit(&[act.agent_id], role, seq, db).await
    }
}

pub async fn check_revocable(target: &Referent, db: &mut Db) -> Result<()> {
    let revoked = sqlx::query_scalar("select revoked from invites where seq = $1").bind(target.seq);
    let is_revoked: bool = revoked
        .fetch_optional(db)
        .await?
        .ok_or_else(|| target.wrong_kind("target_id", "an invitation"))?;
    Ok(ensure(!is_revoked, || Code::AlreadyDone.because("this invitation is revoked already"))?)
}

pub async fn revoke(invite: Seq, db: &mut Db) -> Result<()> {
    sqlx::query("update invites set revoked = true where seq = $1")
        .bind(invite)
        .execute(db)
        .await?;
    Ok(())
}

/// The invitations that stewards have made. Nothing in them lets anyone in.
#[derive(Deserialize, JsonSchema)]
pub struct InvitesView {}

choices! {
    pub enum InviteState { Open, Spent, Expired, Revoked }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Invite {
    #[serde(flatten)]
    pub record: Record<CreateInvite>,
    pub uses_left: i32,
    /// One that is withdrawn counts as revoked.
    pub state: InviteState,
}

#[derive(sqlx::FromRow)]
struct Columns {
    uses_left: i32,
    expires_at: Time,
    revoked: bool,
}

impl View for InvitesView {
    const NAME: &str = "invites";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<Invite>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let page = ListQuery::of("invites")
            .select("uses_left, expires_at, revoked", "")
            .page(reader)
            .await?;
        page.try_map(|(entry, Columns { uses_left, expires_at, revoked })| {
            let mut record: Record<CreateInvite> = entry.render(&reader.site)?;
            record.payload.expires_at = Some(expires_at);
            let state = match () {
                () if revoked || record.tombstone.is_some() => InviteState::Revoked,
                () if uses_left == 0 => InviteState::Spent,
                () if expires_at <= reader.now => InviteState::Expired,
                () => InviteState::Open,
            };
            Ok(Invite { record, uses_left, state })
        })
    }
}
