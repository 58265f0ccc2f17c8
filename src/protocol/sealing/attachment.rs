//! A file, encrypted under a key of its own and sent in chunks. The key travels in the message.

use aes_gcm::aead::Aead;
use aes_gcm::{Aes256Gcm, KeyInit};
use bytes::Bytes;
use img_parts::jpeg::markers;
use img_parts::{DynImage, ImageEXIF};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{from_base64, to_base64};
use crate::limits::CHUNK_BYTES;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attachment {
    #[serde(rename = "n")]
    pub name: String,
    /// The file's size.
    #[serde(rename = "s")]
    pub bytes: usize,
    #[serde(rename = "k")]
    pub key: String,
}

/// The row's text is that part of the ciphertext, as base64url.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Chunk {
    /// Of the message that has the attachment.
    #[serde(rename = "c")]
    pub cid: String,
    #[serde(rename = "i")]
    pub index: usize,
}

impl Attachment {
    /// With the text of each chunk.
    pub fn seal(name: String, file: &[u8]) -> (Self, Vec<String>) {
        let (key, ciphertext) = encrypt_once(file);
        (
            Self { name, bytes: file.len(), key },
            ciphertext.chunks(CHUNK_BYTES).map(to_base64).collect(),
        )
    }

    pub fn chunk_count(&self) -> usize {
        self.bytes.saturating_add(16).div_ceil(CHUNK_BYTES)
    }

    pub fn open(
        &self,
        chunks: impl Iterator<Item = impl AsRef<str>>,
    ) -> Option<Zeroizing<Vec<u8>>> {
        decrypt_once(
            &self.key,
            &chunks.map(|text| from_base64(text.as_ref())).collect::<Option<Vec<_>>>()?.concat(),
        )
    }
}

/// AES-256-GCM under a new key, which is returned as base64url. It is used once, so the nonce is zero.
pub(super) fn encrypt_once(plaintext: &[u8]) -> (String, Vec<u8>) {
    let key = Zeroizing::new(rand::random::<[u8; 32]>());
    let ciphertext = Aes256Gcm::new((&*key).into()).encrypt(&Default::default(), plaintext);
    (to_base64(&*key), ciphertext.expect("it is far below GCM's limit"))
}

pub(super) fn decrypt_once(key: &str, ciphertext: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
    let cipher = Aes256Gcm::new_from_slice(&Zeroizing::new(from_base64(key)?)).ok()?;
    cipher.decrypt(&Default::default(), ciphertext).ok().map(Zeroizing::new)
}

/// A JPEG or a PNG loses its EXIF, XMP and comments, and a WebP its EXIF. Any other file stays as it is.
pub fn without_metadata(file: Bytes) -> Bytes {
    let Ok(Some(mut image)) = DynImage::from_bytes(file.clone()) else { return file };
    image.set_exif(None);
    match &mut image {
        DynImage::Jpeg(jpeg) => jpeg
            .segments_mut()
            .retain(|it| ![markers::APP1, markers::APP13, markers::COM].contains(&it.marker())),
        DynImage::Png(png) => png
            .chunks_mut()
            .retain(|it| ![b"tEXt", b"zTXt", b"iTXt", b"tIME"].contains(&&it.kind())),
        _ => {}
    }
    image.encoder().bytes()
}
