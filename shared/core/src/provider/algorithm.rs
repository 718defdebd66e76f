//! The arithmetic of a signature, and the encodings of signatures and keys.

use base64::{
    Engine as _,
    engine::general_purpose::{STANDARD as BASE64, URL_SAFE_NO_PAD as BASE64_URL},
};
use hmac::{Hmac, Mac};
use p256::{
    ecdsa::signature::{Signer, Verifier},
    pkcs8::{DecodePrivateKey, DecodePublicKey},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Sha256, Sha512};

use crate::crypto::{from_hex, hex, mac, same_bytes, same_secret};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    HmacSha1,
    #[default]
    HmacSha256,
    HmacSha512,
    /// The secret is the public key.
    Ed25519,
    /// The secret is the public key, as SPKI. Signatures are DER.
    EcdsaP256,
    /// The request presents the secret itself.
    Token,
}

impl Algorithm {
    fn hmac(self, key: &[u8], content: &[&[u8]]) -> Vec<u8> {
        match self {
            Algorithm::HmacSha1 => mac::<Hmac<Sha1>>(key, content).finalize().into_bytes().to_vec(),
            Algorithm::HmacSha512 => mac::<Hmac<Sha512>>(key, content).finalize().into_bytes().to_vec(),
            _ => mac::<Hmac<Sha256>>(key, content).finalize().into_bytes().to_vec(),
        }
    }

    pub fn uses_public_key(self) -> bool {
        matches!(self, Algorithm::Ed25519 | Algorithm::EcdsaP256)
    }

    pub(super) fn takes_key(self, key: &[u8]) -> bool {
        match self {
            Algorithm::Ed25519 => ed25519_dalek::VerifyingKey::try_from(key).is_ok(),
            Algorithm::EcdsaP256 => p256::ecdsa::VerifyingKey::from_public_key_der(key).is_ok(),
            _ => !key.is_empty(),
        }
    }

    /// Whether any of `presented` is right. An HMAC is computed once, however many there are.
    pub(super) fn verify(self, key: &[u8], content: &[&[u8]], presented: &[Vec<u8>]) -> bool {
        // Each public-key check reads the whole body, and their providers send one signature.
        let mut few = presented.iter().take(2);
        match self {
            Algorithm::Token => presented.iter().any(|token| same_secret(token, key)),
            Algorithm::Ed25519 => ed25519_dalek::VerifyingKey::try_from(key).is_ok_and(|key| {
                let message = content.concat();
                few.any(|bytes| {
                    bytes[..].try_into().is_ok_and(|signature| key.verify_strict(&message, &signature).is_ok())
                })
            }),
            Algorithm::EcdsaP256 => p256::ecdsa::VerifyingKey::from_public_key_der(key).is_ok_and(|key| {
                let message = content.concat();
                few.any(|der| {
                    p256::ecdsa::Signature::from_der(der)
                        .is_ok_and(|signature| key.verify(&message, &signature).is_ok())
                })
            }),
            _ => {
                let expected = self.hmac(key, content);
                presented.iter().any(|signature| same_bytes(signature, &expected))
            }
        }
    }

    /// For the public-key algorithms, `key` is the private one.
    pub(super) fn sign(self, key: &[u8], content: &[&[u8]]) -> Result<Vec<u8>, String> {
        match self {
            Algorithm::Token => Ok(key.to_vec()),
            Algorithm::Ed25519 => {
                let key =
                    ed25519_dalek::SigningKey::try_from(key).map_err(|_| "the private key must be 32 bytes, in hex")?;
                Ok(key.sign(&content.concat()).to_bytes().to_vec())
            }
            Algorithm::EcdsaP256 => {
                let key = p256::ecdsa::SigningKey::from_pkcs8_der(key)
                    .map_err(|_| "the private key must be PKCS#8, in base64")?;
                let signature: p256::ecdsa::Signature = key.sign(&content.concat());
                Ok(signature.to_der().as_bytes().to_vec())
            }
            _ => Ok(self.hmac(key, content)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Hex,
    Base64,
    Base64Url,
    Text,
}

impl Encoding {
    pub(super) fn decode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Encoding::Hex => from_hex(text),
            Encoding::Base64 => BASE64.decode(text).ok(),
            Encoding::Base64Url => BASE64_URL.decode(text.trim_end_matches('=')).ok(),
            Encoding::Text => Some(text.into()),
        }
    }

    pub(super) fn encode(self, bytes: &[u8]) -> String {
        match self {
            Encoding::Hex => hex(bytes),
            Encoding::Base64 => BASE64.encode(bytes),
            Encoding::Base64Url => BASE64_URL.encode(bytes),
            Encoding::Text => String::from_utf8_lossy(bytes).into_owned(),
        }
    }
}

/// How the secret that a user pastes becomes the key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyFormat {
    #[default]
    Text,
    Hex,
    Base64,
    /// Base64 after `whsec_`.
    Whsec,
    /// Text whose HTML entities are decoded first.
    Html,
}

impl KeyFormat {
    pub(super) fn decode(self, secret: &str) -> Option<Vec<u8>> {
        let base64 = |text: &str| data_encoding::BASE64_NOPAD.decode(text.trim_end_matches('=').as_bytes()).ok();
        match self {
            KeyFormat::Text => Some(secret.into()),
            KeyFormat::Hex => from_hex(secret),
            KeyFormat::Base64 => base64(secret),
            KeyFormat::Whsec => base64(secret.strip_prefix("whsec_").unwrap_or(secret)),
            KeyFormat::Html => Some(html_escape::decode_html_entities(secret).as_bytes().into()),
        }
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            KeyFormat::Text | KeyFormat::Html => "text",
            KeyFormat::Hex => "hex digits",
            KeyFormat::Base64 => "base64",
            KeyFormat::Whsec => "`whsec_` and then base64",
        }
    }
}
