//! Things that an operator should hear of once. They go to the process's log and to `hookweir status`.

use hookweir_core::{
    id::AccountId,
    time::{DAY, Time},
};
use serde::{Deserialize, Serialize};

use crate::{Engine, Result};

const PREFIX: &str = "alert/";
const SHOWN: usize = 50;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Alert {
    pub at: Time,
    pub kind: String,
    pub message: String,
}

impl Engine {
    /// An alert that cannot be stored is still logged, and never holds up the work that raised it.
    pub(crate) async fn alert(&self, account: &AccountId, kind: &str, message: String) {
        tracing::warn!(%account, alert = kind, "{message}");
        let alert = Alert { at: self.now(), kind: kind.into(), message };
        let name = format!("{PREFIX}{}/{}", alert.at, self.random::<u32>());
        if let Err(error) = self.set_cell(account, &name, Some(DAY * 14), &alert).await {
            tracing::warn!(%error, "could not store an alert");
        }
    }

    /// Raises the alert unless one was raised for `period` already.
    pub(crate) async fn alert_once(
        &self,
        account: &AccountId,
        kind: &str,
        period: Time,
        message: String,
    ) -> Result<()> {
        let name = format!("alerted/{kind}");
        let (_, is_first) =
            self.update_cell(account, &name, None, |last: &mut Time| std::mem::replace(last, period) != period).await?;
        if is_first {
            self.alert(account, kind, message).await;
        }
        Ok(())
    }

    /// Newest first.
    pub(crate) async fn alerts(&self, account: &AccountId) -> Result<Vec<Alert>> {
        Ok(self.cells(account, PREFIX).await?.into_iter().rev().take(SHOWN).map(|(_, alert)| alert).collect())
    }
}
