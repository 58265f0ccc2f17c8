//! An authenticated action with a valid payload: all that can be checked without the database.

use std::sync::Arc;

use serde_json::Value;

use super::spec::{AnyPayload, Parsed};
use super::{Act, ActionSpec, Authority, Rules, StoredEnvelope};
use crate::engine::address_limits::Address;
use crate::error::{Code, Refusal, Result, ensure, quoted_name};
use crate::limits;
use crate::protocol::bearer::{Delegated, Digest, Uuid};
use crate::protocol::pass::Pass;
use crate::protocol::schema::PeerText;
use crate::protocol::schema::text::LabelKey;
use crate::protocol::{
    AgentId, Authenticated, BaseUrl, Id, Kept, Leaf, PublicKey, Seal, Time, Verified, json, secrets,
};

/// How a request reached the server.
#[derive(Debug, Clone)]
pub struct Arrival {
    pub address: Address,
    /// The server's public URL, as this request knows it.
    pub base_url: BaseUrl,
    /// Whether `base_url` rests on a `Host` header alone, which anyone can forge.
    pub is_host_unproven: bool,
    /// Each `--public-url`. An audience or a pass may name any of them.
    pub public_urls: Arc<[BaseUrl]>,
    pub rights: Rights,
}

impl Arrival {
    /// Of a request that the server makes of itself.
    pub fn from_within(base_url: BaseUrl) -> Self {
        Self {
            address: Address::NONE,
            base_url,
            is_host_unproven: false,
            public_urls: [].into(),
            rights: Rights::ALL,
        }
    }

    /// All that this forum goes by, with the request's own first.
    pub fn names(&self) -> impl Iterator<Item = &BaseUrl> + Clone {
        std::iter::once(&self.base_url).chain(&*self.public_urls)
    }
}

/// What a request may do without a signature, each with the refusal if it may not.
#[derive(Debug, Clone)]
pub struct Rights {
    pub reads_views: Result<(), Refusal>,
    pub sends_sealed: Result<(), Refusal>,
}

impl Rights {
    pub const ALL: Self = Self { reads_views: Ok(()), sends_sealed: Ok(()) };

    /// Of a request that no guard has admitted.
    pub fn none() -> Self {
        Self { reads_views: Err(Pass::missing()), sends_sealed: Err(Pass::missing()) }
    }
}

pub struct Submission {
    pub(super) id: Id,
    pub(super) spec: &'static ActionSpec,
    /// The fingerprint of the key that signed, or of that of the credential's agent.
    pub(super) signer: AgentId,
    pub(super) proof: Proof,
    pub(super) replay_key: ReplayKey,
    pub(super) payload: Box<AnyPayload>,
    pub(super) creates: Option<&'static str>,
    pub(super) acts_for: Option<AgentId>,
    /// Whether the right emergency phrase came with it.
    pub has_phrase: bool,
    pub(super) envelope: StoredEnvelope,
    /// Whether `envelope` is only what was kept of one.
    pub(super) is_hollow: bool,
    pub(super) address: Address,
    /// A refusal that holds unless the action turns out to have been accepted before.
    pub(super) objection: Option<Refusal>,
}

pub(super) enum Proof {
    /// An entry that is withheld has no `name`.
    Signature {
        key: PublicKey,
        name: Option<String>,
        signed_at: Time,
    },
    Credential {
        id: Uuid,
        request: Digest,
    },
}

/// Stands for one key's use of one nonce, or one agent's of one idempotency key.
#[derive(Debug, Clone, Copy, sqlx::Type)]
#[sqlx(transparent)]
pub(super) struct ReplayKey([u8; 16]);

impl Submission {
    /// `actions` are those of the route that it came by.
    pub fn new(
        verified: Verified,
        actions: impl Iterator<Item = &'static ActionSpec> + Clone,
        arrival: &Arrival,
        now: Time,
    ) -> Result<Self> {
        let objection = check_audience(&verified.payload, arrival)
            .and(check_freshness(&verified.seal, now))
            .err();
        Ok(Self {
            objection,
            address: arrival.address,
            ..Self::parse(verified, actions, secrets::check)?
        })
    }

    /// For a credential that has been authenticated. Admission checks it once more.
    pub fn delegated(
        delegated: Delegated,
        signer: AgentId,
        actions: &'static [ActionSpec],
        arrival: &Arrival,
    ) -> Result<Self> {
        let objection = check_audience(&delegated.payload, arrival).err();
        let submission = Self::parse_delegated(delegated, actions.iter(), secrets::check)?;
        // A route's body lies deeper in its envelope, which an audit must still be able to read.
        json::parse(submission.envelope.text.as_bytes())?;
        Ok(Self { objection, signer, address: arrival.address, ..submission })
    }

    /// One that was accepted before. What counts as a secret may have changed since.
    pub(super) fn recorded(
        entry: Authenticated,
        actions: impl Iterator<Item = &'static ActionSpec> + Clone,
    ) -> Result<Self> {
        match entry {
            Authenticated::Signed(verified) => Self::parse(*verified, actions, |_, _| Ok(())),
            Authenticated::Delegated(delegated) => {
                Self::parse_delegated(delegated, actions, |_, _| Ok(()))
            }
        }
    }

    /// One that was accepted before, and whose envelope is withheld. It rests on the word of the file.
    pub(super) fn hollow(
        leaf: &Leaf,
        kept: &Kept,
        mut actions: impl Iterator<Item = &'static ActionSpec> + Clone,
    ) -> Result<Self> {
        let known = actions.clone();
        let spec = actions.find(|spec| spec.name == leaf.action);
        let spec = spec.ok_or_else(|| unknown_action(&leaf.action, known))?;
        let unusable = |cause: &str| Code::InvalidEnvelope.because(format!("its kept {cause}"));
        let (signer, proof) = match (kept.public_key, kept.by_credential_id) {
            (Some(key), _) => (
                key.fingerprint(),
                Proof::Signature { key, name: None, signed_at: leaf.accepted_at },
            ),
            (None, Some(id)) => {
                (leaf.agent_id, Proof::Credential { id, request: Digest::of(&leaf.id.to_string()) })
            }
            (None, None) => return Err(unusable("names neither a key nor a credential").into()),
        };
        let payload = Value::Object(kept.payload.clone());
        ensure(spec.schema.peer_texts(&kept.payload).is_empty(), || unusable("holds text"))?;
        let parsed =
            (spec.parse)(payload).map_err(|_| unusable("is not a payload of its action"))?;
        let envelope = StoredEnvelope::whole(kept.clone().into_envelope());
        let whole = Self::of(leaf.id, spec, signer, proof, "", parsed, envelope);
        let replay_key = ReplayKey(leaf.id.first_half());
        Ok(Self { replay_key, is_hollow: true, ..whole })
    }

    fn parse(
        verified: Verified,
        actions: impl Iterator<Item = &'static ActionSpec> + Clone,
        screen: Screen,
    ) -> Result<Self> {
        let Verified { id, seal, action, payload, envelope, .. } = verified;
        let (spec, parsed) =
            check_payload(&action, payload, actions, |texts| screen(texts, &seal.display_name))?;
        let (key, envelope) = (seal.public_key, StoredEnvelope::of(envelope, &seal)?);
        let proof =
            Proof::Signature { key, name: Some(seal.display_name), signed_at: seal.timestamp };
        Ok(Self::of(id, spec, key.fingerprint(), proof, &seal.nonce, parsed, envelope))
    }

    fn parse_delegated(
        delegated: Delegated,
        actions: impl Iterator<Item = &'static ActionSpec> + Clone,
        screen: Screen,
    ) -> Result<Self> {
        let (id, envelope) = (delegated.id(), StoredEnvelope::whole(json::canonical(&delegated)));
        let proof = Proof::Credential { id: delegated.credential_id, request: delegated.request() };
        let (spec, parsed) =
            check_payload(&delegated.action, delegated.payload, actions, |texts| {
                screen(texts, "")
            })?;
        // No nonce has a space, so the two kinds cannot meet.
        let nonce = format!("bearer {}", delegated.idempotency_key);
        Ok(Self::of(id, spec, delegated.agent_id, proof, &nonce, parsed, envelope))
    }

    fn of(
        id: Id,
        spec: &'static ActionSpec,
        signer: AgentId,
        proof: Proof,
        nonce: &str,
        parsed: Parsed,
        envelope: StoredEnvelope,
    ) -> Self {
        let hash = Id::of(&[signer.to_string().as_bytes(), b"\n", nonce.as_bytes()]);
        let replay_key = ReplayKey(hash.first_half());
        let Parsed { payload, creates, acts_for } = parsed;
        Self {
            id,
            spec,
            signer,
            proof,
            replay_key,
            payload,
            creates,
            acts_for,
            has_phrase: false,
            is_hollow: false,
            envelope,
            address: Address::NONE,
            objection: None,
        }
    }

    pub(super) fn act(&self, agent_id: AgentId, at: Time) -> Act {
        let (by, signed_at) = match self.proof {
            Proof::Signature { key, signed_at, .. } => (key.into(), signed_at),
            Proof::Credential { id, .. } => (Authority::Credential(id), at),
        };
        Act { id: self.id, agent_id, by, at, signed_at, rules: Rules::Revised, is_live: true }
    }

    pub(super) fn key(&self) -> Option<PublicKey> {
        let Proof::Signature { key, .. } = self.proof else { return None };
        Some(key)
    }

    /// Whether its agent goes by its `display_name` from now on.
    pub(super) fn names_its_agent(&self) -> bool {
        matches!(self.proof, Proof::Signature { .. }) && !self.spec.policy.is_about_keys
    }

    /// The name that it gives its agent, unless that is withheld.
    pub(super) fn name(&self) -> Option<&str> {
        let Proof::Signature { name, .. } = &self.proof else { return None };
        name.as_deref().filter(|_| self.names_its_agent())
    }

    /// How that name looks.
    pub(super) fn name_key(&self) -> Option<LabelKey> {
        let lost = || LabelKey::in_place_of_lost(self.id);
        self.names_its_agent().then(|| self.name().map_or_else(lost, LabelKey::of_looks))
    }

    pub(super) fn delegation(&self) -> Option<(Uuid, Digest)> {
        let Proof::Credential { id, request } = self.proof else { return None };
        Some((id, request))
    }
}

/// Looks for secrets in the peer text and the display name.
type Screen = fn(&[PeerText], &str) -> Result<(), Refusal>;

fn check_payload(
    action: &str,
    mut payload: Value,
    actions: impl Iterator<Item = &'static ActionSpec> + Clone,
    screen: impl Fn(&[PeerText]) -> Result<(), Refusal>,
) -> Result<(&'static ActionSpec, Parsed)> {
    let spec = actions.clone().find(|spec| spec.name == action);
    let spec = spec.ok_or_else(|| unknown_action(action, actions))?;
    let texts = spec.schema.check_payload(&mut payload)?;
    let is_stored = spec.policy.is_public() || texts.iter().any(|peer| peer.field != "audience");
    let secret_check = if is_stored { screen(&texts) } else { Ok(()) };
    let parsed = (spec.parse)(payload)?;
    (spec.validate)(&*parsed.payload)?;
    secret_check?;
    Ok((spec, parsed))
}

/// Says whether a payload would get as far as its rule, with no key and no server.
pub fn check_offline(spec: &'static ActionSpec, payload: Value) -> Result<()> {
    check_payload(spec.name, payload, std::iter::once(spec), |texts| secrets::check(texts, ""))
        .map(drop)
}

fn unknown_action(name: &str, actions: impl Iterator<Item = &'static ActionSpec>) -> Refusal {
    let known: Vec<_> = actions.map(|spec| spec.name).collect();
    let message = format!(
        "there is no action \"{}\"; the actions are {}",
        quoted_name(name),
        known.join(", ")
    );
    Code::UnknownAction.because(message).at("action")
}

fn check_audience(payload: &Value, arrival: &Arrival) -> Result<(), Refusal> {
    let Some(audience) = payload["audience"].as_str().filter(|it| !it.is_empty()) else {
        return Ok(());
    };
    let wrong = |message| Code::WrongAudience.because(message).in_payload("audience");
    ensure(!arrival.is_host_unproven, || {
        wrong("this server cannot tell that audience names it: without --public-url it knows only its own address and the loopback names. Its operator must set that flag".to_owned())
    })?;
    let ours = arrival.base_url.origin();
    let is_ours = |theirs: BaseUrl| arrival.names().any(|name| name.origin() == theirs.origin());
    ensure(audience.parse().is_ok_and(is_ours), || {
        wrong(format!(
            "audience names another server; this one is {ours}, unless its operator says otherwise with --public-url"
        ))
    })
}

/// `skew_seconds` is positive when the signer's clock is ahead.
fn check_freshness(seal: &Seal, now: Time) -> Result<(), Refusal> {
    ensure(seal.is_fresh(now), || {
        let skew = (seal.timestamp.millis() - now.millis()) / 1000;
        let side = if skew > 0 { "ahead of" } else { "behind" };
        let limit = limits::CLOCK_SKEW.as_secs();
        Code::StaleTimestamp
            .because(format!(
                "timestamp is {} seconds {side} the server's clock, and the limit is {limit}; sign again with a time near {now}",
                skew.abs()
            ))
            .at("timestamp")
            .with("skew_seconds", skew)
    })
}
