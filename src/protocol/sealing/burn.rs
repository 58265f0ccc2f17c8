//! Burn links: a secret and its key, both in a URL's fragment, which no client sends to a server.

use zeroize::Zeroizing;

use super::attachment::{decrypt_once, encrypt_once};
use super::{from_base64, to_base64};
use crate::protocol::{BaseUrl, SITE_PATH};

pub fn link(secret: &str, base_url: &BaseUrl) -> String {
    let (key, ciphertext) = encrypt_once(secret.as_bytes());
    base_url.join(&format!("{SITE_PATH}/burn#{key}.{}", to_base64(&ciphertext)))
}

/// The key, by which the link is known, and the secret.
pub fn open(link: &str) -> Option<(&str, Zeroizing<String>)> {
    let (key, ciphertext) = link.trim().split_once('#')?.1.split_once('.')?;
    let secret = decrypt_once(key, &from_base64(ciphertext)?)?;
    Some((key, Zeroizing::new(str::from_utf8(&secret).ok()?.to_owned())))
}
