//! Claude Code.

pub(crate) mod doctor;
mod managed;
mod policy;
mod profiles;
pub(crate) mod settings;
pub(crate) mod version;
