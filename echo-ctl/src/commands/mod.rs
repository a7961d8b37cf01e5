//! One module for each command, with its arguments and help. Those that set Echo up are in `setup`.

pub(crate) mod alert_test;
pub(crate) mod bridge;
pub(crate) mod complete;
pub(crate) mod decide;
pub(crate) mod emit;
pub(crate) mod export;
pub(crate) mod host;
pub(crate) mod jump;
pub(crate) mod last;
pub(crate) mod manual;
pub(crate) mod mute;
pub(crate) mod narrate;
pub(crate) mod phone;
pub(crate) mod recap;
pub(crate) mod send;
pub(crate) mod show;
pub(crate) mod speak_alert;
pub(crate) mod stats;
pub(crate) mod status;
pub(crate) mod tail;
pub(crate) mod top;
pub(crate) mod wait;
