//! Things that an operator should hear of once. They go to the process's log, to `hookweir status`, and to
//! the routes that listen for system events.

use hookweir_core::{
    config::SystemEvent,
    id::AccountId,
    time::{DAY, Time},
};
use serde::{Deserialize, Serialize};

use crate::{Engine, Result, sources::Notice};

const PREFIX: &str = "alert/";
const SHOWN: usize = 50;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Alert {
    pub at: Time,
    pub kind: String,
    pub message: String,
}

impl Engine {
    pub(crate) async fn alert(&self, account: &AccountId, notice: Notice) {
        self.note_alert(account, &notice).await;
        self.raise(account, notice).await;
    }

    /// An alert that cannot be stored is still logged, and never holds up the work that raised it.
    pub(super) async fn note_alert(&self, account: &AccountId, notice: &Notice) {
        let alert = Alert { at: self.now(), kind: notice.kind.name(), message: notice.message.clone() };
        tracing::warn!(%account, alert = alert.kind, "{}", alert.message);
        let name = format!("{PREFIX}{}/{}", alert.at, self.random::<u32>());
        if let Err(error) = self.set_cell(account, &name, Some(DAY * 14), &alert).await {
            tracing::warn!(%error, "could not store an alert");
        }
    }

    /// Whether nobody has asked this about `period` yet.
    pub(crate) async fn is_first_in(&self, account: &AccountId, what: &str, period: Time) -> Result<bool> {
        let ask = |last: &mut Time| std::mem::replace(last, period) != period;
        Ok(self.update_cell(account, &format!("alerted/{what}"), None, ask).await?.1)
    }

    /// Raises an alert about the account unless one was raised for `period` already.
    pub(crate) async fn alert_once(
        &self,
        account: &AccountId,
        kind: SystemEvent,
        period: Time,
        message: String,
    ) -> Result<()> {
        if self.is_first_in(account, &kind.name(), period).await? {
            self.alert(account, Notice::new(kind, account, message)).await;
        }
        Ok(())
    }

    /// Newest first.
    pub(crate) async fn alerts(&self, account: &AccountId) -> Result<Vec<Alert>> {
        Ok(self.cells(account, PREFIX).await?.into_iter().rev().take(SHOWN).map(|(_, alert)| alert).collect())
    }
}
