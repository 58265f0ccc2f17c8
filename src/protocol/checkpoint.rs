//! Checkpoints as signed notes: c2sp.org/tlog-checkpoint, c2sp.org/signed-note and c2sp.org/tlog-cosignature.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::merkle::Hash;
use super::{Leaf, PublicKey, SecretKey, Signature, Time, json_string};

pub const PATH: &str = "/log/checkpoint";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Checkpoint {
    pub size: u64,
    pub root: Hash,
}

/// The log's signing key, under the log's name.
pub struct LogKey {
    pub origin: String,
    pub key: SecretKey,
}

/// Written as `name+hash+key`. `KIND` is the byte before the key that says how it signs.
#[derive(Debug, Clone, PartialEq)]
pub struct NoteKey<const KIND: u8> {
    name: String,
    key: PublicKey,
}

/// A log's, which signs a checkpoint.
pub type VerifierKey = NoteKey<1>;
/// A witness's, which signs a checkpoint and a time.
pub type WitnessKey = NoteKey<4>;

impl LogKey {
    pub fn verifier(&self) -> VerifierKey {
        VerifierKey { name: self.origin.clone(), key: self.key.public_key() }
    }

    pub fn sign(&self, Checkpoint { size, root }: Checkpoint) -> String {
        let text = format!("{}\n{size}\n{root}\n", self.origin);
        let signature = [&self.verifier().hash()[..], &self.key.sign(&text).to_bytes()].concat();
        format!("{text}\n— {} {}\n", self.origin, STANDARD.encode(signature))
    }
}

impl VerifierKey {
    /// Signatures by others, such as witnesses, are passed over.
    pub fn open(&self, note: &str) -> Result<Checkpoint, &'static str> {
        let (text, mut signatures) = self.signatures_in(note).ok_or("is not a signed note")?;
        signatures
            .find(|bytes| self.has_signed(text, bytes))
            .ok_or("is not signed by the log's key")?;
        let read =
            tlog_tiles::Checkpoint::from_bytes(text.as_bytes()).map_err(|_| "is malformed")?;
        (read.origin() == self.name)
            .then_some(Checkpoint { size: read.size(), root: (*read.hash()).into() })
            .ok_or("is another log's")
    }

    /// What the log's name ends in.
    pub fn tiles_path(&self) -> String {
        format!("/log/{}", self.name.rsplit('/').next().unwrap_or_default())
    }
}

impl WitnessKey {
    /// None unless the note has a valid cosignature by this witness.
    pub fn cosigned_at(&self, note: &str) -> Option<Time> {
        let (text, mut signatures) = self.signatures_in(note)?;
        signatures.find_map(|bytes| {
            let (seconds, signature) = bytes.split_first_chunk()?;
            let seconds = u32::try_from(u64::from_be_bytes(*seconds)).ok()?;
            let is_valid =
                self.has_signed(&format!("cosignature/v1\ntime {seconds}\n{text}"), signature);
            is_valid.then(|| Time::from_millis(i64::from(seconds) * 1000))
        })
    }
}

impl<const KIND: u8> NoteKey<KIND> {
    pub fn new(name: &str, key: PublicKey) -> Self {
        Self { name: name.to_owned(), key }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The note's text, and each signature that claims to be this key's.
    fn signatures_in<'a>(
        &'a self,
        note: &'a str,
    ) -> Option<(&'a str, impl Iterator<Item = Vec<u8>>)> {
        let (text, lines) = note.split_at(note.rfind("\n\n")? + 1);
        let own = |line: &str| {
            let bytes = STANDARD.decode(line.strip_prefix(&format!("— {} ", self.name))?).ok()?;
            Some(bytes.strip_prefix(&self.hash())?.to_vec())
        };
        Some((text, lines.lines().filter_map(own)))
    }

    fn has_signed(&self, text: &str, signature: &[u8]) -> bool {
        signature.try_into().is_ok_and(|bytes| self.key.signed(text, &Signature::from_bytes(bytes)))
    }

    fn encoded(&self) -> Vec<u8> {
        [&[KIND][..], self.key.as_bytes()].concat()
    }

    fn hash(&self) -> [u8; 4] {
        let hash = Sha256::new()
            .chain_update(format!("{}\n", self.name))
            .chain_update(self.encoded())
            .finalize();
        std::array::from_fn(|index| hash[index])
    }
}

impl<const KIND: u8> fmt::Display for NoteKey<KIND> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{}+{}+{}",
            self.name,
            hex::encode(self.hash()),
            STANDARD.encode(self.encoded())
        )
    }
}

impl<const KIND: u8> FromStr for NoteKey<KIND> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let [name, _hash, key] = text.trim().splitn(3, '+').collect::<Vec<_>>()[..] else {
                return None;
            };
            let bytes = STANDARD.decode(key).ok()?.strip_prefix(&[KIND])?.try_into().ok()?;
            Some(Self::new(name, PublicKey::from_bytes(&bytes).ok()?))
                .filter(|key| key.to_string() == text.trim())
        };
        read().ok_or(match KIND {
            1 => "must be a note's Ed25519 verifier key: name+hash+key",
            _ => "must be a witness's Ed25519 cosignature key, of type 0x04: name+hash+key",
        })
    }
}

json_string!(VerifierKey, { "title": "name+hash+key" });

impl Checkpoint {
    /// Whether `proof` shows that this tree holds the leaf.
    pub fn includes(&self, leaf: &Leaf, proof: Vec<Hash>) -> bool {
        let (proof, index) = (proof.into_iter().map(Into::into).collect(), leaf.seq as u64 - 1);
        tlog_tiles::check_record(&proof, self.size, self.root.into(), index, leaf.hash().into())
            .is_ok()
    }

    /// Whether `proof` shows that this tree extends the `earlier` one.
    pub fn extends(&self, earlier: Self, proof: Vec<Hash>) -> bool {
        let proof = proof.into_iter().map(Into::into).collect();
        tlog_tiles::check_tree(
            &proof,
            self.size,
            self.root.into(),
            earlier.size,
            earlier.root.into(),
        )
        .is_ok()
    }
}
