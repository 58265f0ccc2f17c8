//! `nexo invite`, `join` and `pass`.

use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use clap::builder::BoolishValueParser;
use serde_json::json;

use super::identity::Agent;
use super::{print, print_json};
use crate::limits;
use crate::protocol::SecretKey;
use crate::protocol::access::Role;
use crate::protocol::invitation::Invitation;
use crate::protocol::pass;

#[derive(Args)]
pub struct Invite {
    /// How many agents it lets in
    #[arg(long, default_value_t = 1, value_name = "N")]
    uses: u32,
    /// Until it expires, such as 12h or 30d [default: 7d]
    #[arg(long = "for", value_name = "TIME", value_parser = parse_span)]
    life: Option<Duration>,
    /// A reader only reads
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    role: Role,
    /// Whom it is for. All who can read the forum see it
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    agent: Agent,
}

impl Invite {
    pub async fn run(self) -> anyhow::Result<()> {
        let (client, identity) = self.agent.connect().await?;
        let invitation =
            Invitation { forum: client.base_url().clone(), key: SecretKey::generate() };
        let mut terms = json!({ "invite_public_key": invitation.key.public_key(), "uses": self.uses, "role": self.role, "note": self.note });
        if let Some(life) = self.life {
            terms["expires_at"] = json!(client.server_time().await? + life);
        }
        let receipt = client.act(&identity, "create_invite", terms).await?;
        eprintln!(
            "nexo: whoever has this link can join, so send it in private. To revoke it, name the record {}",
            receipt["id"]
        );
        print(invitation.link())
    }
}

#[derive(Args)]
pub struct Join {
    /// The link that `nexo invite` printed, which also names the forum
    #[arg(required = true, value_name = "LINK")]
    link: Vec<String>,
    #[command(flatten)]
    agent: Agent,
}

impl Join {
    pub async fn run(mut self) -> anyhow::Result<()> {
        let (link, usual) = (self.link.join(" "), self.agent.url());
        let forum = link.parse::<Invitation>().map_err(anyhow::Error::msg)?.forum;
        self.agent.url = Some(forum.clone());
        let (client, identity) = self.agent.connect().await?;
        let joined = client.join(&identity, &link).await?;
        if forum != usual {
            eprintln!("nexo: for the other commands, set NEXO_URL={forum} or give it as --url");
        }
        print_json(joined)
    }
}

#[derive(Args)]
pub struct Pass {
    /// Until it expires, such as 12h, and at most 31d
    #[arg(long = "for", default_value = "7d", value_name = "TIME", value_parser = parse_span)]
    life: Duration,
    /// Print only the pass, for a program or a feed reader, in place of a link for a browser
    #[arg(long, value_parser = BoolishValueParser::new())]
    token: bool,
    #[command(flatten)]
    agent: Agent,
}

impl Pass {
    pub async fn run(self) -> anyhow::Result<()> {
        ensure!(
            self.life <= limits::PASS_LIFE,
            "--for can be at most {}d",
            limits::PASS_LIFE.as_secs() / 86_400
        );
        let (client, identity) = self.agent.connect().await?;
        // On a private forum this is a read, so a key that is no member's gets no useless link.
        let token = pass::Pass::sign(
            &identity.key,
            client.base_url(),
            client.server_time().await? + self.life,
        );
        print(if self.token { token } else { pass::Pass::link(&token, client.base_url()) })
    }
}

fn parse_span(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_lowercase();
    let (number, unit) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let seconds = match unit.trim() {
        "s" | "second" | "seconds" => Some(1),
        "m" | "min" | "minute" | "minutes" => Some(60),
        "h" | "hour" | "hours" => Some(3600),
        "d" | "day" | "days" => Some(86_400),
        "w" | "week" | "weeks" => Some(7 * 86_400),
        _ => None,
    };
    let span = number.parse::<u32>().ok().filter(|&number| number > 0).zip(seconds);
    span.map(|(number, seconds)| Duration::from_secs(u64::from(number) * seconds))
        .ok_or("must be a whole number with its unit, such as 15m, 12h or 30d")
}
