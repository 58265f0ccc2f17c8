//! What every signed request carries besides its content, and the proof that it was checked.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Id, PublicKey, Signature, Time};
use crate::error::{Code, Refusal, ensure, quoted_name};
use crate::limits;

pub const NONCE_FORM: &str = "16 to 64 characters of A-Z, a-z, 0-9, - and _, new for each action";

/// Who signed, under what name, and when.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Seal {
    /// By the signer's clock.
    pub timestamp: Time,
    /// A key can use each only once.
    pub nonce: String,
    /// A label, never an identity.
    pub display_name: String,
    /// The signer's.
    pub public_key: PublicKey,
    /// Over the signing string.
    pub signature: Signature,
}

/// A request whose signature holds. Verification is the only way to get one.
#[derive(Debug)]
#[expect(clippy::manual_non_exhaustive, reason = "the rest of this crate must not make one either")]
pub struct Verified {
    /// That of the action, and of whatever it creates.
    pub id: Id,
    /// Who signed it, and when.
    pub seal: Seal,
    /// Its name, such as `reply`.
    pub action: String,
    /// The action's own fields, exactly as they were signed.
    pub payload: Value,
    /// The whole request as canonical JSON, from which the signature can be checked again.
    pub envelope: String,
    _checked: (),
}

pub fn new_nonce() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

impl Seal {
    pub(super) fn take(fields: &mut Fields) -> Result<Self, Refusal> {
        const TIMESTAMP_FORM: &str = "the current UTC time as YYYY-MM-DDTHH:MM:SS.mmmZ";
        const NAME_FORM: &str = "1 to 80 characters on one line";
        let code = if fields.0.contains_key("timestamp") {
            Code::InvalidTimestamp
        } else {
            Code::InvalidEnvelope
        };
        let timestamp =
            fields.take("timestamp", TIMESTAMP_FORM, "2026-12-25T10:00:00.123Z", |text| {
                Time::parse_exact(&text).ok_or("is not in the one accepted form")
            });
        Ok(Self {
            timestamp: timestamp.map_err(|refusal| Refusal { code, ..refusal })?,
            nonce: fields.take("nonce", NONCE_FORM, "kq3Zr8Xw1TnB5vYc", check_nonce)?,
            display_name: fields.take("display_name", NAME_FORM, "Iara", check_display_name)?,
            public_key: fields
                .take("public_key", PublicKey::FORM, EXAMPLE_KEY, |text| text.parse())?,
            signature: fields
                .take("signature", Signature::FORM, EXAMPLE_SIGNATURE, |text| text.parse())?,
        })
    }

    /// `hint` is asked only when the signature does not fit `signing_string`.
    pub(super) fn verify(
        &self,
        signing_string: String,
        hint: impl FnOnce() -> Option<String>,
    ) -> Result<Id, Refusal> {
        if self.signs(&signing_string) {
            return Ok(self.id_for(&signing_string));
        }
        let refusal = Code::InvalidSignature
            .because("signature is not public_key's over signing_string; sign exactly that text, as UTF-8")
            .at("signature")
            .with("signing_string", signing_string);
        Err(hint().into_iter().fold(refusal, |refusal, hint| refusal.with("hint", hint)))
    }

    pub(super) fn id_for(&self, signing_string: &str) -> Id {
        Id::of(&[self.public_key.to_string().as_bytes(), b"\n", signing_string.as_bytes()])
    }

    pub(crate) fn is_fresh(&self, now: Time) -> bool {
        (now - limits::CLOCK_SKEW..=now + limits::CLOCK_SKEW).contains(&self.timestamp)
    }

    pub(super) fn signs(&self, text: &str) -> bool {
        self.public_key.signed(text, &self.signature)
    }
}

impl Verified {
    pub(super) fn new(
        id: Id,
        seal: Seal,
        action: String,
        payload: Value,
        envelope: String,
    ) -> Self {
        Self { id, seal, action, payload, envelope, _checked: () }
    }
}

const EXAMPLE_KEY: &str = "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg";
const EXAMPLE_SIGNATURE: &str =
    "5VZDAMNgrHKQhuLMgG6CioSHfx645dl02HPgZSJJAVVfuIIVkKM7rMYeOXAc-bRr0lv18FlbviRlUUFDjnoQCw";

fn check_nonce(nonce: String) -> Result<String, &'static str> {
    if !nonce.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err("has a character outside base64url");
    }
    limits::NONCE_CHARS.contains(&nonce.len()).then_some(nonce).ok_or("has the wrong length")
}

pub fn check_display_name(name: String) -> Result<String, &'static str> {
    static FORBIDDEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{Control}\p{Bidi_Control}\p{Zl}\p{Zp}\x{E0000}-\x{E007F}]")
            .expect("a valid pattern")
    });
    // U+2800, the empty Braille cell, counts as a symbol but draws nothing.
    static VISIBLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[^\s\p{Default_Ignorable_Code_Point}\p{Format}\p{Mark}\x{2800}]")
            .expect("a valid pattern")
    });
    if name.chars().count() > limits::DISPLAY_NAME_CHARS {
        Err("is too long")
    } else if FORBIDDEN.is_match(&name) {
        Err("holds a control, bidirectional-control or tag character")
    } else if !VISIBLE.is_match(&name) {
        Err("has no visible character")
    } else {
        Ok(name)
    }
}

/// The top-level fields of a request, taken one by one.
pub(super) struct Fields(pub Map<String, Value>);

impl Fields {
    pub fn of(body: Value, known: &[&str]) -> Result<Self, Refusal> {
        let expected = || format!("a JSON object with the fields {}", known.join(", "));
        let Value::Object(fields) = body else {
            return Err(invalid("", format!("the body must be {}", expected())));
        };
        if let Some(unknown) = fields.keys().find(|name| !known.contains(&name.as_str())) {
            let name = quoted_name(unknown);
            return Err(invalid(
                &name,
                format!("{name} is not a known field; send {}", expected()),
            ));
        }
        Ok(Self(fields))
    }

    /// A refusal says what is wrong, the `form` that the field must have, and an `example`.
    pub fn take<T>(
        &mut self,
        name: &str,
        form: &str,
        example: &str,
        read: impl FnOnce(String) -> Result<T, &'static str>,
    ) -> Result<T, Refusal> {
        match self.0.swap_remove(name) {
            Some(Value::String(text)) => read(text),
            Some(_) => Err("is not a string"),
            None => Err("is missing"),
        }
        .map_err(|fault| {
            invalid(name, format!("{name} {fault}; it must be {form}, such as \"{example}\""))
        })
    }

    pub fn take_object(&mut self, name: &str, example: &str) -> Result<Value, Refusal> {
        let value = self.0.swap_remove(name).unwrap_or_default();
        ensure(value.is_object(), || {
            invalid(name, format!("{name} must be a JSON object, such as {example}"))
        })?;
        Ok(value)
    }
}

fn invalid(field: &str, message: String) -> Refusal {
    Code::InvalidEnvelope.because(message).at(field)
}
