//! How events and sessions look on a terminal.
//!
//! Everything is drawn as a [`Line`], which passes the text it is given through [`escape`].
//! Only [`output`] does I/O; the rest is handed the clock and the width.

pub(crate) mod block;
mod diff;
mod escape;
mod event_text;
pub(crate) mod events;
#[cfg(test)]
pub(crate) mod examples;
pub(crate) mod facts;
pub(crate) mod health;
pub(crate) mod hosts;
mod line;
mod markdown;
mod names;
mod output;
pub(crate) mod prose;
pub(crate) mod recap;
pub(crate) mod review;
pub(crate) mod sessions;
pub(crate) mod state;
pub(crate) mod stats;
pub(crate) mod style;
pub(crate) mod units;

pub(crate) use escape::escape;
pub(crate) use line::Line;
pub(crate) use names::{label, name};
pub(crate) use output::{ColorFlag, Output, note, say, wait_until_nobody_reads};
