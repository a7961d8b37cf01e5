//! The fields and events that let a reader do without an agent's own names.

mod calls;
mod git;
mod names;
mod turns;
mod usage;
