//! Tests of the real binaries, each in a scratch home with a cleared environment.

mod agents;
mod alerts;
mod approvals;
mod daemon;
mod events;
mod export;
mod hosts;
#[cfg(target_os = "linux")]
mod long_run;
mod narrate;
mod phone;
mod protocol;
mod sessions;
mod setup;
mod support;
mod toy_agent;
mod upgrade;
