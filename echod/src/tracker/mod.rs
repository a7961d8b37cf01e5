//! Decides the state of a session from what all the sources say, and which events that makes.
//!
//! | Where | Job |
//! |---|---|
//! | `parts` | The state. Each part owns its own, and knows nothing of the others |
//! | `rules` | What each fact and each deadline does to the parts. They keep no state |
//! | `precedence` | Which signal outranks which |
//! | `end_blocks` | The one way in which a block ends, and every reason why |
//!
//! The tracker does no I/O and knows no agent: it is handed the clock, the ids that have been seen,
//! a view of the files, and the agent's quirks. Sources overlap, lag and go missing, so every rule
//! must hold whichever reports first.

mod end_blocks;
mod parts;
mod precedence;
mod rules;
mod session;
mod step;
mod storage;
#[cfg(test)]
mod tests;

pub(crate) use parts::DecisionRecord;
pub(crate) use rules::lifecycle::{CLEARED, EXPIRED};
pub(crate) use session::Session;
pub(crate) use step::Context;
