//! What Echo's three binaries share. This crate promises nothing to others.

mod address;
mod build_id;
pub mod config;
pub mod event_word;
pub mod hook_copy;
pub mod hook_line;
pub mod hook_variables;
pub mod host;
pub mod label;
mod last_message;
pub mod panes;
mod pattern;
pub mod phone;
pub mod prices;
mod replace_file;
pub mod reports;
pub mod server_answers;
pub mod spoken;
pub mod spool;
pub mod state;
pub mod supervised;
mod time;

pub use address::server_of;
pub use build_id::build_id;
pub use last_message::{both_ends, closing_question};
pub use pattern::search_pattern;
pub use replace_file::replace_file;
pub use time::{Time, parse_duration};
