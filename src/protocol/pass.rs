//! A pass: a JWT that a member signs with its own key, in order to read a private forum.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::{BaseUrl, PublicKey, SITE_PATH, SecretKey, Time, json};
use crate::error::{Code, Refusal, ensure};
use crate::limits;

/// One whose signature holds. Whether it is good here and now is for [`Self::check`] to say.
#[derive(Debug, Clone)]
pub struct Pass {
    pub issuer: PublicKey,
    /// The origins that it names.
    audiences: Vec<String>,
    starts_at: Option<Time>,
    pub expires_at: Time,
}

impl Pass {
    pub fn sign(key: &SecretKey, forum: &BaseUrl, expires_at: Time) -> String {
        let claims =
            json!({ "iss": key.public_key(), "aud": forum.origin(), "exp": expires_at.seconds() });
        let [header, claims] = [json!({ "alg": "EdDSA", "typ": "JWT" }), claims]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
        let signed = format!("{header}.{claims}");
        format!("{signed}.{}", key.sign(&signed))
    }

    /// Opens the site in a browser, which sends no server what follows the `#`.
    pub fn link(token: &str, forum: &BaseUrl) -> String {
        forum.join(&format!("{SITE_PATH}/#pass={token}"))
    }

    pub fn verify(token: &str) -> Result<Self, Refusal> {
        let malformed =
            || refusal("is not a JWT: three parts of unpadded base64url, with dots between");
        let [header, claims, signature] = token.splitn(4, '.').collect::<Vec<_>>()[..] else {
            return Err(malformed());
        };
        ensure(token.len() <= limits::PASS_BYTES, || {
            refusal(&format!("is longer than {} bytes", limits::PASS_BYTES))
        })?;
        let signed = &token[..header.len() + 1 + claims.len()];
        let read = |part| json::parse(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let (header, claims) = read(header).zip(read(claims)).ok_or_else(malformed)?;
        ensure(header["alg"] == "EdDSA" && header["crit"].is_null(), || {
            refusal("must have the alg EdDSA, and no crit")
        })?;
        let issuer = claims["iss"].as_str().and_then(|key| key.parse::<PublicKey>().ok());
        let issuer = issuer.ok_or_else(|| {
            refusal("must have the member's public_key as its iss, and not its agent id")
        })?;
        ensure(signature.parse().is_ok_and(|signature| issuer.signed(signed, &signature)), || {
            refusal("is not signed by the key in its iss; it may have been cut short")
        })?;

        let audiences =
            claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        let origin = |audience: &Value| {
            Some(audience.as_str()?.parse::<BaseUrl>().ok()?.origin().to_owned())
        };
        let time = |claim: &str| {
            claims[claim].as_f64().map(|seconds| Time::from_millis((seconds * 1000.0) as i64))
        };
        Ok(Self {
            issuer,
            audiences: audiences.iter().filter_map(origin).collect(),
            starts_at: time("nbf"),
            expires_at: time("exp").ok_or_else(|| refusal("must have an exp, in Unix seconds"))?,
        })
    }

    /// `names` are all that the forum goes by.
    pub fn check<'a>(
        &self,
        mut names: impl Iterator<Item = &'a BaseUrl> + Clone,
        now: Time,
    ) -> Result<(), Refusal> {
        let is_named =
            names.clone().any(|name| self.audiences.iter().any(|it| it == name.origin()));
        ensure(is_named, || {
            let origin = names.next().map_or("", BaseUrl::origin);
            refusal(&format!("must have this forum's origin as its aud, which is {origin}"))
        })?;
        ensure(now < self.expires_at, || refusal("has expired; `nexo pass` makes a new one"))?;
        ensure(self.expires_at <= now + limits::PASS_LIFE, || {
            refusal(&format!(
                "must have an exp in Unix seconds, at most {} days ahead",
                limits::PASS_LIFE.as_secs() / 86_400
            ))
        })?;
        ensure(self.starts_at <= Some(now + limits::CLOCK_SKEW), || {
            refusal("has an nbf that lies ahead")
        })
    }

    pub fn missing() -> Refusal {
        Code::PassRequired.because(
            "this takes a member's pass, as Authorization: Bearer. Our clients make one from a member's key, and `nexo pass` prints one",
        )
    }
}

/// It never repeats any of the pass, which is a secret.
fn refusal(fault: &str) -> Refusal {
    Code::PassRequired.because(format!("the pass {fault}"))
}
