//! A mailbox's keys: stealth addressing by ERC-5564 scheme 1, and X-Wing for the content.

use std::fmt;
use std::str::FromStr;

use hpke::kem::XWing;
use hpke::{Deserializable, Kem, Serializable};
use k256::elliptic_curve::group::GroupEncoding;
use k256::elliptic_curve::ops::Reduce;
use k256::{AffinePoint, FieldBytes, ProjectivePoint, Scalar};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha3::{Digest, Keccak256};
use zeroize::Zeroizing;

use super::{from_base64, to_base64};
use crate::protocol::{AgentId, PublicKey, SecretKey, Signature, json_string};

const KEM_KEY_BYTES: usize = 1216;

/// A compressed point of secp256k1.
pub(super) type PointBytes = [u8; 33];

pub(super) fn read_point(bytes: &PointBytes) -> Option<ProjectivePoint> {
    let point = AffinePoint::from_bytes(&(*bytes).into()).into_option();
    point.filter(|_| matches!(bytes[0], 2 | 3)).map(Into::into)
}

fn write_point(point: ProjectivePoint) -> PointBytes {
    point.to_affine().to_bytes().into()
}

fn scalar(bytes: &[u8; 32]) -> Zeroizing<Scalar> {
    Zeroizing::new(<Scalar as Reduce<FieldBytes>>::reduce(bytes.into()))
}

/// The spending key and the viewing key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MetaAddress {
    spending: ProjectivePoint,
    viewing: ProjectivePoint,
}

/// What sender and recipient agree on for one row, and no one else can work out.
pub(super) struct Stealth(Zeroizing<[u8; 32]>);

impl Stealth {
    fn of(point: ProjectivePoint, secret: &Scalar) -> Self {
        Self(Zeroizing::new(Keccak256::digest(*Zeroizing::new(write_point(point * secret))).into()))
    }

    pub fn view_tag(&self) -> u8 {
        self.0[0]
    }

    /// The row's one-time public key.
    pub fn handle(&self, address: &MetaAddress) -> PointBytes {
        write_point(address.spending + ProjectivePoint::GENERATOR * *scalar(&self.0))
    }
}

impl MetaAddress {
    /// With the new ephemeral public key.
    pub(super) fn new_stealth(&self) -> (Stealth, PointBytes) {
        let ephemeral = scalar(&Zeroizing::new(rand::random()));
        (
            Stealth::of(self.viewing, &ephemeral),
            write_point(ProjectivePoint::GENERATOR * *ephemeral),
        )
    }
}

impl FromStr for MetaAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let bytes = hex::decode(text.strip_prefix("st:eth:0x")?).ok()?;
            let ([spending, viewing], []) = bytes.as_chunks() else { return None };
            Some(Self { spending: read_point(spending)?, viewing: read_point(viewing)? })
        };
        read().ok_or("must be st:eth:0x and two compressed points of secp256k1, in hex")
    }
}

impl fmt::Display for MetaAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "st:eth:0x{}",
            hex::encode([self.spending, self.viewing].map(write_point).concat())
        )
    }
}

/// An X-Wing public key. Only a sender checks more than its length.
#[derive(Debug, Clone, PartialEq)]
pub struct KemKey(Vec<u8>);

impl KemKey {
    pub(super) fn parsed(&self) -> Option<<XWing as Kem>::PublicKey> {
        Deserializable::from_bytes(&self.0).ok()
    }
}

impl FromStr for KemKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        from_base64(text)
            .filter(|bytes| bytes.len() == KEM_KEY_BYTES)
            .map(Self)
            .ok_or("must be 1,216 bytes as base64url")
    }
}

impl fmt::Display for KemKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&to_base64(&self.0))
    }
}

json_string!(KemKey, {
    "title": "an X-Wing public key (1,216 bytes as unpadded base64url)",
    "pattern": "^[A-Za-z0-9_-]{1621}[AQgw]$"
});

#[derive(Clone)]
pub struct KemSecret(pub(super) <XWing as Kem>::PrivateKey);

impl KemSecret {
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(Deserializable::from_bytes(seed).expect("any 32 bytes are an X-Wing key"))
    }

    pub fn public_key(&self) -> KemKey {
        KemKey(XWing::sk_to_pk(&self.0).to_bytes().to_vec())
    }
}

/// All that opens an agent's rows. It is wiped when it is dropped.
pub struct MailboxKeys {
    pub address: MetaAddress,
    pub kem: KemSecret,
    viewing: Zeroizing<Scalar>,
}

impl MailboxKeys {
    pub fn of(key: &SecretKey) -> Self {
        let derive = |purpose| Zeroizing::new(key.derive::<32>(&format!("nexo/dm/v1/{purpose}")));
        let (spending, viewing) = (scalar(&derive("spend")), scalar(&derive("view")));
        let address = MetaAddress {
            spending: ProjectivePoint::GENERATOR * *spending,
            viewing: ProjectivePoint::GENERATOR * *viewing,
        };
        Self { address, kem: KemSecret::from_seed(&derive("kem")), viewing }
    }

    pub(super) fn stealth(&self, ephemeral_key: &PointBytes) -> Option<Stealth> {
        Some(Stealth::of(read_point(ephemeral_key)?, &self.viewing))
    }
}

/// A one-time key, signed so that the server cannot put its own in its place.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prekey {
    pub kem_pub: KemKey,
    /// The agent's, over `nexo-prekey/v1`, its agent id and `kemPub`, joined by newlines.
    pub signature: Signature,
}

impl Prekey {
    pub fn sign(kem_pub: KemKey, agent_id: AgentId, key: &SecretKey) -> Self {
        Self { signature: key.sign(&Self::claim(&kem_pub, agent_id)), kem_pub }
    }

    pub fn is_signed(&self, agent_id: AgentId, key: &PublicKey) -> bool {
        key.signed(&Self::claim(&self.kem_pub, agent_id), &self.signature)
    }

    fn claim(kem_pub: &KemKey, agent_id: AgentId) -> String {
        format!("nexo-prekey/v1\n{agent_id}\n{kem_pub}")
    }
}
