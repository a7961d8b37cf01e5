//! What Echo's three binaries share. This crate promises nothing to others.

pub mod config;
pub mod event_word;
pub mod hook_copy;
pub mod hook_line;
pub mod hook_variables;
pub mod host;
pub mod label;
pub mod panes;
mod pattern;
pub mod prices;
mod question;
pub mod reports;
pub mod server_answers;
pub mod spoken;
pub mod spool;
pub mod state;
mod time;

pub use pattern::search_pattern;
pub use question::closing_question;
pub use time::{Time, parse_duration};
