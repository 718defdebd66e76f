//! Hashes, keyed hashes, and encryption at rest.

use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use data_encoding::{HEXLOWER, HEXLOWER_PERMISSIVE};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// SHA-256 of several parts, each with its length, so that no two lists hash alike.
pub fn digest(parts: &[&[u8]]) -> [u8; 32] {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().into()
}

/// 128 bits of [`digest`], in hex.
pub fn fingerprint(parts: &[&[u8]]) -> String {
    hex(&digest(parts)[..16])
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

pub fn hex(bytes: &[u8]) -> String {
    HEXLOWER.encode(bytes)
}

pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    HEXLOWER_PERMISSIVE.decode(text.as_bytes()).ok()
}

pub(crate) fn mac<M: Mac + KeyInit>(key: &[u8], parts: &[&[u8]]) -> M {
    let mut mac = <M as KeyInit>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac
}

pub fn hmac_sha256(key: &[u8], message: &[u8]) -> [u8; 32] {
    mac::<Hmac<Sha256>>(key, &[message]).finalize().into_bytes().into()
}

/// Compares in time that depends on the lengths alone. For values whose length is public.
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    a.ct_eq(b).into()
}

/// Compares hashes, so that the time tells nothing of the secret's length either.
pub fn same_secret(a: &[u8], b: &[u8]) -> bool {
    same_bytes(&digest(&[a]), &digest(&[b]))
}

/// A value encrypted with XChaCha20-Poly1305: `1.KEY_ID.BASE64(nonce, ciphertext)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sealed(String);

#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    #[error("the stored secrets were encrypted under another key; restore the key that this data was created with")]
    OtherKey,
    #[error("a stored secret is damaged")]
    Damaged,
}

/// The deployment's key.
pub struct Vault {
    cipher: XChaCha20Poly1305,
    key_id: String,
    mac: Hmac<Sha256>,
}

impl Vault {
    pub fn new(key: &str) -> Vault {
        let derive = |purpose: &str| hmac_sha256(key.as_bytes(), purpose.as_bytes());
        Vault {
            cipher: XChaCha20Poly1305::new(&derive("encrypt").into()),
            key_id: hex(&derive("key id")[..4]),
            mac: mac(&derive("mac"), &[]),
        }
    }

    /// `place` names where the value belongs; it opens nowhere else.
    pub fn seal(&self, place: &str, value: &impl Serialize, nonce: [u8; 24]) -> Sealed {
        let plain = serde_json::to_vec(value).expect("config values serialise");
        let payload = Payload { msg: &plain, aad: place.as_bytes() };
        let sealed =
            self.cipher.encrypt(&nonce.into(), payload).expect("config values are far under the cipher's limit");
        Sealed(format!("1.{}.{}", self.key_id, BASE64.encode([&nonce[..], &sealed].concat())))
    }

    pub fn open<T: DeserializeOwned>(&self, place: &str, sealed: &Sealed) -> Result<T, VaultError> {
        let (key_id, encoded) =
            sealed.0.strip_prefix("1.").and_then(|s| s.split_once('.')).ok_or(VaultError::Damaged)?;
        if key_id != self.key_id {
            return Err(VaultError::OtherKey);
        }
        let opened = BASE64.decode(encoded).ok().and_then(|bytes| {
            let (nonce, msg) = bytes.split_first_chunk::<24>()?;
            let plain = self.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: place.as_bytes() }).ok()?;
            serde_json::from_slice(&plain).ok()
        });
        opened.ok_or(VaultError::Damaged)
    }

    /// A hash that only this deployment can compute, so that a stored one cannot be guessed against.
    pub fn keyed_hash(&self, value: &[u8]) -> String {
        hex(&self.mac.clone().chain_update(value).finalize().into_bytes())
    }
}
