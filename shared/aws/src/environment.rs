//! The settings that the stack gives its functions.

use std::{fmt::Display, str::FromStr, time::Duration};

use aws_credential_types::Credentials;
use hookweir_core::{config::Target, provider::AddressRange};
use hookweir_engine::{Error, Result, Settings};

#[derive(Clone)]
pub struct Environment {
    pub(crate) region: String,
    /// Lambda's, which last as long as the sandbox. Reading them here spares a cold start the SDK's provider chain.
    pub(crate) credentials: Credentials,
    pub(crate) endpoint: Option<String>,
    pub(crate) bucket: String,
    pub(crate) table: String,
    pub(crate) intake_queue: String,
    pub(crate) retry_queue: String,
    pub(crate) dead_letter_queue: String,
    pub(crate) key_secret: String,
    pub token_secret: Option<String>,
    pub allow_private: Vec<AddressRange>,
    pub trusted_proxies: Vec<AddressRange>,
    pub admin_allow: Vec<AddressRange>,
    pub public_url: Option<String>,
    pub settings: Settings,
}

fn invalid(name: &str, cause: impl Display) -> Error {
    Error::Invalid(format!("{name}: {cause}"))
}

fn parsed<T: FromStr<Err: Display>>(name: &str, value: Option<String>) -> Result<Option<T>> {
    value.map(|text| text.parse().map_err(|error| invalid(name, error))).transpose()
}

impl Environment {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Environment> {
        let optional = |name: &str| variable(name).filter(|value| !value.is_empty());
        let required = |name: &str| optional(name).ok_or_else(|| invalid(name, "it is not set"));
        let millis =
            |name, default| Ok::<_, Error>(parsed(name, optional(name))?.map_or(default, Duration::from_millis));
        let number = |name, default| Ok::<_, Error>(parsed(name, optional(name))?.unwrap_or(default));
        let ranges =
            |name| AddressRange::list(&optional(name).unwrap_or_default()).map_err(|cause| invalid(name, cause));
        let defaults = Settings::new(Target::Aws);
        let settings = Settings {
            cache: millis("HOOKWEIR_CACHE_MS", defaults.cache)?,
            settle: millis("HOOKWEIR_SETTLE_MS", defaults.settle)?,
            order_delay: millis("HOOKWEIR_ORDER_DELAY_MS", defaults.order_delay)?,
            longest_wait: millis("HOOKWEIR_LONGEST_WAIT_MS", defaults.longest_wait)?,
            waiting_callers: number("HOOKWEIR_WAITING_CALLERS", defaults.waiting_callers)?,
            granted_arns: optional("HOOKWEIR_DESTINATION_ARNS")
                .iter()
                .flat_map(|list| list.split(','))
                .map(|arn| arn.trim().into())
                .collect(),
            ..defaults
        };
        Ok(Environment {
            region: required("AWS_REGION")?,
            credentials: Credentials::new(
                required("AWS_ACCESS_KEY_ID")?,
                required("AWS_SECRET_ACCESS_KEY")?,
                optional("AWS_SESSION_TOKEN"),
                None,
                "environment",
            ),
            endpoint: optional("AWS_ENDPOINT_URL"),
            bucket: required("HOOKWEIR_BUCKET")?,
            table: required("HOOKWEIR_TABLE")?,
            intake_queue: required("HOOKWEIR_INTAKE_QUEUE_URL")?,
            retry_queue: required("HOOKWEIR_RETRY_QUEUE_URL")?,
            dead_letter_queue: required("HOOKWEIR_DEAD_LETTER_QUEUE_URL")?,
            key_secret: required("HOOKWEIR_KEY_SECRET_ARN")?,
            token_secret: optional("HOOKWEIR_TOKEN_SECRET_ARN"),
            allow_private: ranges("HOOKWEIR_ALLOW_PRIVATE")?,
            trusted_proxies: ranges("HOOKWEIR_TRUSTED_PROXIES")?,
            admin_allow: ranges("HOOKWEIR_ADMIN_ALLOW")?,
            public_url: optional("HOOKWEIR_PUBLIC_URL"),
            settings: settings.with_retention(number("HOOKWEIR_ROW_DAYS", 14)?, number("HOOKWEIR_LOG_DAYS", 30)?)?,
        })
    }

    pub fn front(&self) -> hookweir_inbound::Front {
        hookweir_inbound::Front {
            public_url: self.public_url.clone(),
            trusted_proxies: self.trusted_proxies.clone(),
            is_https: true,
        }
    }
}
