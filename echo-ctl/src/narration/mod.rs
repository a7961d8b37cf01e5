//! What is said aloud, for `narrate`, `recap --speak` and the `speak` alert channel alike.
//!
//! Nothing here does I/O. All agent text passes through [`words::plain`], so what comes out is one
//! line with no control character, and nothing that a synthesizer would take for a command.

pub(crate) mod alert;
mod command;
pub(crate) mod guard;
mod message;
pub(crate) mod recap;
mod report;
mod request;
mod shell;
#[cfg(test)]
mod tests;
pub(crate) mod words;
mod work;

pub(crate) use message::Message;
pub(crate) use report::{Report, Topic};
pub(crate) use work::Work;

/// A pattern that is compiled when it is first used.
macro_rules! pattern {
    ($($part:literal),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(concat!($($part),+)).unwrap());
        &*PATTERN
    }};
}
use pattern;
