//! API tokens, and what the caller behind one may do.

use hookweir_core::{crypto::sha256_hex, id::AccountId, time::Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::accounts::{Directory, check_label};
use crate::{Engine, Error, Result};

const MOST_TOKENS_PER_ACCOUNT: usize = 100;

/// Who is asking, and for which account.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Caller {
    pub account: AccountId,
    pub name: String,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    ReadOnly,
    Full,
    /// Every account, and the deployment itself.
    Admin,
}

impl Caller {
    pub fn admin(name: &str) -> Caller {
        Caller { account: AccountId::default(), name: name.into(), access: Access::Admin }
    }

    pub fn is_admin(&self) -> bool {
        self.access == Access::Admin
    }

    pub fn require_write(&self) -> Result<()> {
        if self.access >= Access::Full { Ok(()) } else { Err(Error::Forbidden("this token is read-only".into())) }
    }

    pub fn require_admin(&self) -> Result<()> {
        if self.is_admin() { Ok(()) } else { Err(Error::Forbidden("this needs an admin token".into())) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TokenView {
    pub id: String,
    pub account: AccountId,
    pub name: String,
    pub access: Access,
    pub created_at: Time,
    /// Only in the answer that creates it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

impl Engine {
    /// The caller that an API token stands for.
    pub async fn authenticate(&self, token: &str) -> Result<Option<Caller>> {
        let hash = sha256_hex(token.as_bytes());
        let mut directory = self.directory(true).await?;
        if token.starts_with("hw_") && !directory.tokens.contains_key(&hash) {
            directory = self.directory(false).await?;
        }
        Ok(directory.tokens.get(&hash).map(|token| Caller {
            account: token.account.clone(),
            name: token.name.clone(),
            access: token.access,
        }))
    }

    pub async fn tokens(&self, caller: &Caller) -> Result<Vec<TokenView>> {
        let mut tokens: Vec<_> =
            self.directory(false).await?.tokens.values().filter(|token| may_manage(caller, token)).cloned().collect();
        tokens.sort_by_key(|token| token.created_at);
        Ok(tokens)
    }

    pub async fn create_token(&self, caller: &Caller, name: &str, access: Access) -> Result<TokenView> {
        if access == Access::Admin { caller.require_admin() } else { caller.require_write() }?;
        check_label("a token's name", name)?;
        if ["root", "serve"].contains(&name.trim()) {
            return Err(Error::Invalid(
                "`root` and `serve` are the deployment's own names in the config's history".into(),
            ));
        }
        let (secret, id) = (format!("hw_{}", self.random_token()), format!("tok_{}", &self.random_token()[..12]));
        let view = TokenView {
            id,
            account: caller.account.clone(),
            name: name.trim().into(),
            access,
            created_at: self.now(),
            token: None,
        };
        let add = |directory: &mut Directory| {
            if directory.tokens.values().filter(|token| token.account == caller.account).count()
                >= MOST_TOKENS_PER_ACCOUNT
            {
                return Err(Error::Conflict(format!(
                    "an account may have {MOST_TOKENS_PER_ACCOUNT} tokens; revoke one"
                )));
            }
            directory.tokens.insert(sha256_hex(secret.as_bytes()), view.clone());
            Ok(())
        };
        self.change_directory(add).await?;
        Ok(TokenView { token: Some(secret), ..view })
    }

    pub async fn revoke_token(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require_write()?;
        let revoke = |directory: &mut Directory| {
            let revoked =
                directory.tokens.extract_if(.., |_, token| token.id == id && may_manage(caller, token)).count();
            if revoked > 0 { Ok(()) } else { Err(Error::NotFound(format!("there is no token `{id}`"))) }
        };
        self.change_directory(revoke).await
    }
}

fn may_manage(caller: &Caller, token: &TokenView) -> bool {
    token.account == caller.account && token.access <= caller.access
}
