//! The state of a session. Each part changes only through its own methods, and emits no event.

mod activity;
mod attention;
mod blocks;
mod calls;
mod compaction;
mod context_window;
mod conversation;
mod finished_calls;
mod git;
mod lifecycle;
mod open_call;
mod prompts;
mod status;
mod subagents;
mod turn;
mod turn_ids;
mod usage;

pub(super) use activity::{Activity, Worker};
pub(super) use attention::Attention;
pub(crate) use blocks::DecisionRecord;
pub(super) use blocks::{Block, Blocks, Evidence};
pub(super) use calls::Calls;
pub(super) use compaction::Compaction;
pub(super) use context_window::ContextWindow;
pub(super) use conversation::{Conversation, LastMessage};
pub(super) use git::Git;
pub(super) use lifecycle::{Lifecycle, Phase};
pub(super) use open_call::{OpenCall, Permission};
pub(super) use status::Status;
pub(super) use subagents::Subagents;
pub(super) use turn::{SuspectedEnd, Turn};
pub(super) use usage::{Counts, Increment, TokenUsage};
