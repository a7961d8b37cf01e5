//! Reads the journal to say what happened: the recap, and the stats. It blocks, and writes nothing.

mod groups;
mod recap;
mod recurring;
mod stats;

pub(crate) use groups::Grouping;
pub(crate) use recap::recap;
pub(crate) use stats::stats;

use compact_str::CompactString;
use echo_proto::{Action, BlockReason, Decision, Outcome, StopReason, Usage};
use serde::Deserialize;

use crate::journal::parse_json;
use crate::model::cost::Tokens;

/// The fields of an event that reports read. Parsing just these, with no allocation for a short
/// string, takes a third as long.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Brief {
    host: Option<CompactString>,
    agent: CompactString,
    project: Option<CompactString>,
    repo: Option<CompactString>,
    model: Option<CompactString>,
    block_id: Option<CompactString>,
    block_reason: Option<BlockReason>,
    waited_ms: Option<u64>,
    decision: Option<Decision>,
    call_id: Option<CompactString>,
    action: Option<Action>,
    target: Option<String>,
    targets: Vec<String>,
    tool_name: Option<CompactString>,
    outcome: Option<Outcome>,
    stop_reason: Option<StopReason>,
    automated: bool,
    background_tasks: u64,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    cache_write_1h_tokens: u64,
    cost_usd: Option<f64>,
}

impl Brief {
    fn of(json: &[u8]) -> Option<Self> {
        parse_json(json).ok()
    }

    fn tokens(&self) -> Tokens {
        let mut usage = Usage::default();
        usage.input_tokens = self.input_tokens;
        usage.output_tokens = self.output_tokens;
        usage.cache_read_tokens = self.cache_read_tokens;
        usage.cache_write_tokens = self.cache_write_tokens;
        Tokens { usage, long_writes: self.cache_write_1h_tokens }
    }
}
