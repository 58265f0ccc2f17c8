//! A sealed row: all that the server and the feed's readers see of a message.

use hpke::aead::AesGcm256;
use hpke::kdf::HkdfSha256;
use hpke::kem::XWing;
use hpke::{Deserializable, OpModeR, OpModeS, Serializable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::keys::{KemKey, KemSecret, MailboxKeys, MetaAddress, PointBytes, Stealth, read_point};
use super::{from_base64, to_base64};
use crate::error::{Refusal, ensure};
use crate::protocol::SecretKey;

/// The sizes that a plaintext is padded to.
pub const BUCKETS: [usize; 3] = [512, 2048, 8192];
const ENCAPSULATION_BYTES: usize = 1120;
const TAG_BYTES: usize = 16;
const INFO: &[u8] = b"nexo/dm/v1";

pub const fn ciphertext_bytes(bucket: usize) -> usize {
    ENCAPSULATION_BYTES + bucket + TAG_BYTES
}

/// Sends a row that you have sealed yourself. It is unsigned, and the same row twice is stored once.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[schemars(
        title = "a compressed point of secp256k1 (66 hex digits)",
        pattern("^0[23][0-9a-fA-F]{64}$")
    )]
    pub ephemeral_pub_key: String,
    pub view_tag: u8,
    /// It decodes to 1,648, 3,184 or 9,328 bytes.
    #[schemars(title = "unpadded base64url", pattern("^[A-Za-z0-9_-]+$"))]
    pub ct: String,
}

impl Row {
    pub fn from_bytes(ephemeral_key: &[u8], view_tag: u8, ct: &[u8]) -> Self {
        Self { ephemeral_pub_key: hex::encode(ephemeral_key), view_tag, ct: to_base64(ct) }
    }

    /// The ephemeral key and the ciphertext, if they look like any other row's.
    pub fn to_bytes(&self) -> Result<(PointBytes, Vec<u8>), Refusal> {
        let refusal = |field, fault: &str| Refusal::of_field(field, fault).out_of_payload();
        let key = self.ephemeral_key().filter(|key| read_point(key).is_some());
        let key = key.ok_or_else(|| refusal("ephemeralPubKey", "is not a point of secp256k1"))?;
        let (ct, sizes) =
            (from_base64(&self.ct).unwrap_or_default(), BUCKETS.map(ciphertext_bytes));
        ensure(sizes.contains(&ct.len()), || {
            refusal("ct", &format!("must be unpadded base64url of one of {sizes:?} bytes"))
        })?;
        Ok((key, ct))
    }

    /// `padded` has one of the sizes in [`BUCKETS`]. None if `kem_key` is no valid key.
    pub fn seal(padded: &[u8], address: &MetaAddress, kem_key: &KemKey) -> Option<Self> {
        let (stealth, ephemeral_key) = address.new_stealth();
        let (info, aad) = bindings(&stealth, address, &ephemeral_key);
        let sealed = hpke::single_shot_seal::<AesGcm256, HkdfSha256, XWing>(
            &OpModeS::Base,
            &kem_key.parsed()?,
            &info,
            padded,
            &aad,
        );
        let (encapsulation, ciphertext) = sealed.ok()?;
        Some(Self::from_bytes(
            &ephemeral_key,
            stealth.view_tag(),
            &[&encapsulation.to_bytes()[..], &ciphertext].concat(),
        ))
    }

    /// Sealed to keys that are thrown away. Random bytes would not do: an encapsulation has structure.
    pub fn decoy() -> Self {
        let nobody = MailboxKeys::of(&SecretKey::generate());
        let bucket = BUCKETS[[0, 0, 0, 0, 0, 0, 0, 1, 1, 2][rand::random_range(0..10)]];
        Self::seal(&vec![0; bucket], &nobody.address, &nobody.kem.public_key())
            .expect("a new key is valid")
    }

    /// The padded plaintext, and the place of the prekey that opened it, if it was one. For all but
    /// one in 256 of others' rows, this costs one key agreement.
    pub fn open(
        &self,
        keys: &MailboxKeys,
        prekeys: &[KemSecret],
    ) -> Option<(Zeroizing<Vec<u8>>, Option<usize>)> {
        let ephemeral_key = self.ephemeral_key()?;
        let stealth =
            keys.stealth(&ephemeral_key).filter(|stealth| stealth.view_tag() == self.view_tag)?;
        let (info, aad) = bindings(&stealth, &keys.address, &ephemeral_key);
        let ct = from_base64(&self.ct)?;
        let (encapsulation, ciphertext) = ct.split_at_checked(ENCAPSULATION_BYTES)?;
        let encapsulation = Deserializable::from_bytes(encapsulation).ok()?;
        std::iter::once(&keys.kem).chain(prekeys).enumerate().find_map(
            |(place, KemSecret(secret))| {
                let opened = hpke::single_shot_open::<AesGcm256, HkdfSha256, XWing>(
                    &OpModeR::Base,
                    secret,
                    &encapsulation,
                    &info,
                    ciphertext,
                    &aad,
                );
                Some((Zeroizing::new(opened.ok()?), place.checked_sub(1)))
            },
        )
    }

    fn ephemeral_key(&self) -> Option<PointBytes> {
        hex::decode(&self.ephemeral_pub_key).ok()?.try_into().ok()
    }
}

/// HPKE's `info`, and the associated data.
fn bindings(
    stealth: &Stealth,
    address: &MetaAddress,
    ephemeral_key: &PointBytes,
) -> (Vec<u8>, Vec<u8>) {
    (
        [INFO, &stealth.handle(address)].concat(),
        [&ephemeral_key[..], &[stealth.view_tag()]].concat(),
    )
}
