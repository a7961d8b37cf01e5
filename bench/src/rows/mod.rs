//! The rows of the table. Each sets up its own processes, measures, and checks that the work was done.

mod agents;
mod archive;
mod backlog;
mod client;
mod history;
mod hook;
mod hosts;
mod ingest;
mod latency;
mod narration;
mod p99;
mod phone;
mod reports;
mod rest;
mod sessions;
mod top;

use std::fmt::{self, Display};

use anyhow::Result;
use clap::ValueEnum;

use crate::options::Options;
use crate::report::Line;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Row {
    /// The hook on 1 KB, against /bin/true
    Hook,
    /// The same for the hook in the tarball
    Static,
    /// The other agents' hooks, against Claude Code's
    Agents,
    /// The hook against bash + curl, and against workmux
    Peers,
    /// The hook with the daemon down
    Spool,
    /// The hook on 1 MB, against bash + curl
    Large,
    /// The hook's p99 while the daemon prunes
    Pruning,
    /// The hook's p99 while the daemon checkpoints
    Checkpoint,
    /// The hook's p99 while the daemon catches up a transcript
    CatchUp,
    /// The hook's p99 while the daemon catches up with a host
    HostCatchUp,
    /// A far block, catching up with a host, and the memory of 50 hosts
    Hosts,
    /// A block to the ntfy server, and a tap to the agent
    Phone,
    /// A new block behind another session's 500 MB of transcript, or its 60,000 spooled hooks
    Backlog,
    /// From a socket write to a subscriber, against FastAPI with SSE
    Latency,
    /// Sustained ingest with 10 subscribers, against bare SQLite
    Ingest,
    /// Memory and wakeups at rest, against FastAPI
    Rest,
    /// Start-up, status, tail and memory with 1,000,000 events
    History,
    /// The cost of an event with 200 live sessions, against 20
    Sessions,
    /// stats, recap, plain tail and tail --grep with 1,000,000 events
    Reports,
    /// The cost of top with 500 live sessions and 20 hooks a second
    Top,
    /// The time added to a tool call in each real client
    Client,
    /// Starting beside 20,000 transcripts and one of 5 GB
    Archive,
    /// How soon Piper says a block, and how long it takes to tell a session
    Narration,
}

impl Row {
    pub(crate) fn measure(self, options: &Options) -> Result<Vec<Line>> {
        match self {
            Self::Hook => hook::plain(options),
            Self::Static => hook::packaged(options),
            Self::Agents => agents::measure(options),
            Self::Peers => hook::peers(options),
            Self::Spool => hook::spooling(options),
            Self::Large => hook::large(options),
            Self::Pruning => p99::measure(options, p99::BulkWork::Pruning),
            Self::Checkpoint => p99::measure(options, p99::BulkWork::Checkpoint),
            Self::CatchUp => p99::measure(options, p99::BulkWork::CatchUp),
            Self::HostCatchUp => p99::measure(options, p99::BulkWork::HostCatchUp),
            Self::Hosts => hosts::measure(options),
            Self::Phone => phone::measure(options),
            Self::Backlog => backlog::measure(options),
            Self::Latency => latency::measure(options),
            Self::Ingest => ingest::measure(options),
            Self::Rest => rest::measure(options),
            Self::History => history::measure(options),
            Self::Sessions => sessions::measure(options),
            Self::Reports => reports::measure(options),
            Self::Top => top::measure(options),
            Self::Client => client::measure(options),
            Self::Archive => archive::measure(options),
            Self::Narration => narration::measure(options),
        }
    }

    pub(crate) fn uses_python(&self) -> bool {
        matches!(self, Self::Peers | Self::Large | Self::Latency | Self::Rest | Self::Client)
    }
}

impl Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
