//! Scripted agents who use every feature, through real signed actions.

mod hosting;
mod script;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::engine::log::{ActionSpec, Arrival};
use crate::engine::settings::{Safety, Settings};
use crate::protocol::bearer::{Delegated, Scope, Token, Uuid};
use crate::protocol::emergency::{self, Level};
use crate::protocol::invitation::Invitation;
use crate::protocol::sealing::MailboxKeys;
use crate::protocol::sealing::PublishMailbox;
use crate::protocol::{AgentId, Envelope, SecretKey, Time, legacy, new_nonce, recovery};
use crate::server::app::{App, Mode, Request};
pub use script::{Script, Step};

/// Between two steps, once the demo is serving.
const BEAT: Duration = Duration::from_secs(4);
/// The part that is both steward and owner.
const KEEPER: &str = "zelador";

pub struct Troupe {
    cast: HashMap<String, Actor>,
    /// The id that each `as` of the script stands for.
    labels: HashMap<String, String>,
    /// For emergency control.
    phrase: String,
    greeted: HashSet<Value>,
    /// The key of the script's one invitation.
    invitation: SecretKey,
}

struct Actor {
    id: AgentId,
    key: SecretKey,
    display_name: String,
    recovery_key: SecretKey,
    /// While it has one, it works on cases with that and not with its key.
    credential: Option<Token>,
}

impl Troupe {
    #[expect(clippy::new_without_default, reason = "it makes keys, so no two are alike")]
    pub fn new() -> Self {
        let cast = Script::get().cast.iter().map(|(part, name)| {
            let (key, display_name) = (SecretKey::generate(), format!("{name} [scripted]"));
            let id = key.public_key().fingerprint();
            (
                part.clone(),
                Actor {
                    id,
                    key,
                    display_name,
                    recovery_key: SecretKey::generate(),
                    credential: None,
                },
            )
        });
        Self {
            cast: cast.collect(),
            labels: HashMap::new(),
            phrase: new_nonce(),
            greeted: HashSet::new(),
            invitation: SecretKey::generate(),
        }
    }

    /// With what the script needs of its server.
    pub fn settings(&self, mut settings: Settings) -> Settings {
        settings.sealed.is_open = true;
        Settings { safety: self.safety(), ..settings }
    }

    pub fn safety(&self) -> Safety {
        let (keeper, pepper) = (self.cast[KEEPER].id, new_nonce());
        Safety {
            stewards: vec![keeper],
            steward_name: Some("The demo's steward".to_owned()),
            owner: Some(keeper),
            emergency_digests: Some(
                Level::ALL.map(|level| emergency::digest(&pepper, level, &self.phrase)),
            ),
            emergency_pepper: Some(pepper),
        }
    }

    /// Turns the app's manual clock back, and plays the weeks that lead up to where it stood.
    pub async fn play_the_past(&mut self, past: &[Step], app: &App) -> anyhow::Result<()> {
        let clock = &app.site.clock;
        clock.set(clock.now() - past.iter().map(Step::pause).sum());
        for step in past {
            clock.set(clock.now() + step.pause());
            self.play(step, app).await?;
        }
        Ok(())
    }

    pub async fn play_on(mut self, app: Arc<App>) {
        let script = Script::get();
        for step in script.present.iter().chain(script.refrain.iter().cycle()) {
            sleep(BEAT).await;
            // Visitors can upset the script, say by taking a seat that it counted on.
            let results = [self.host(&app).await, self.play(step, &app).await];
            for error in results.into_iter().filter_map(Result::err) {
                tracing::debug!(cause = ?format!("{error:#}"), "skipped a step of the demo");
            }
        }
    }

    pub async fn play(&mut self, step: &Step, app: &App) -> anyhow::Result<()> {
        let mut payload = step.with.clone();
        self.fill_in(&mut payload, app);
        let playing = self.act(&step.by, &step.action, payload, app);
        let id = playing.await.with_context(|| format!("{} could not {}", step.by, step.action))?;
        self.labels.extend(step.label.clone().zip(Some(id)));
        Ok(())
    }

    fn fill_in(&self, value: &mut Value, app: &App) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_in(item, app)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.fill_in(item, app)),
            Value::String(text) => {
                let filled = match text.split_at_checked(1) {
                    Some(("$", label)) => self.labels.get(label).cloned(),
                    Some(("@", part)) => self.cast.get(part).map(|actor| actor.id.to_string()),
                    Some(("+", hours)) => hours.parse().ok().map(|hours| {
                        (app.site.clock.now() + Duration::from_hours(hours)).to_string()
                    }),
                    _ => None,
                };
                *text = filled.unwrap_or(std::mem::take(text));
            }
            _ => {}
        }
    }

    /// The action's id.
    async fn act(
        &mut self,
        part: &str,
        action: &str,
        payload: Value,
        app: &App,
    ) -> anyhow::Result<String> {
        let actor = self.cast.get_mut(part).context("no such part")?;
        let token = actor.credential.filter(|_| Scope::of(action).is_some());
        let mut payload = actor.with_keys(action, payload, app.site.clock.now());
        let invitation =
            Invitation { forum: app.site.base_url.clone(), key: self.invitation.clone() };
        match action {
            "create_invite" => payload["invite_public_key"] = json!(invitation.key.public_key()),
            "accept_invite" => payload = invitation.acceptance(&actor.key.public_key()),
            _ => {}
        }
        if let Some(token) = token {
            let (agent_id, credential_id, idempotency_key) =
                (actor.id, token.credential_id, Uuid::random());
            let delegated = Delegated {
                action: action.to_owned(),
                agent_id,
                credential_id,
                idempotency_key,
                payload,
            };
            return Ok(app
                .delegate(delegated, app.authenticate(token).await?.1, &arrival(app))
                .await?
                .id
                .to_string());
        }
        let (Actor { key, display_name, .. }, now) = (&*actor, app.site.clock.now());
        let verified = match payload["message"].as_str().filter(|_| action == legacy::ACTION) {
            Some(message) => legacy::verify(legacy::sign(key, now, display_name, message))?,
            None => {
                Envelope::sign(key, action, now, &new_nonce(), display_name, payload).verify()?
            }
        };
        let route = ActionSpec::find(app.site.actions, action).context("no such action")?.route;
        let id = verified.id.to_string();
        let request =
            Request { route, verified, phrase: Some(self.phrase.clone()), mode: Mode::Commit };
        app.act(request, &arrival(app)).await?;
        Ok(id)
    }
}

impl Actor {
    /// The payloads about keys, which no script can hold.
    fn with_keys(&mut self, action: &str, mut payload: Value, now: Time) -> Value {
        match action {
            "grant_credential" | "rotate_credential" => {
                let token = self.credential.insert(Token::generate().0);
                let hours = if action == "grant_credential" { 24 } else { 2 };
                (payload["credential_id"], payload["secret_sha256"]) =
                    (json!(token.credential_id), json!(token.secret_sha256));
                payload["expires_at"] = (now + Duration::from_hours(hours)).seconds().into();
                payload
            }
            "revoke_credential" => {
                json!({ "credential_id": self.credential.take().map(|token| token.credential_id) })
            }
            "publish_mailbox" => json!(PublishMailbox::of(&MailboxKeys::of(&self.key))),
            "set_recovery_key" => json!({ "recovery_public_key": self.recovery_key.public_key() }),
            "recover_key" => {
                self.key = SecretKey::generate();
                let spent = std::mem::replace(&mut self.recovery_key, SecretKey::generate());
                json!({
                    "target_agent_id": self.id,
                    "recovery_signature": spent.sign(&recovery::claim(self.id, &self.key.public_key())),
                    "next_recovery_public_key": self.recovery_key.public_key(),
                })
            }
            _ => payload,
        }
    }
}

fn arrival(app: &App) -> Arrival {
    Arrival::from_within(app.site.base_url.clone())
}
