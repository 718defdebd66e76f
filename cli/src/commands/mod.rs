//! One module for each family of commands.

pub(crate) mod accounts;
pub(crate) mod bulk;
pub(crate) mod config;
pub(crate) mod cost;
pub(crate) mod doctor;
pub(crate) mod events;
mod flow_log;
pub(crate) mod follow;
pub(crate) mod offline;
pub(crate) mod routes;
pub(crate) mod run;
pub(crate) mod send;
pub(crate) mod serve;
pub(crate) mod system;
