//! A Unix socket on which an agent's own server reports. `sources` connects, reads and writes.
//!
//! Each error says, for a person, what was not as expected.

use std::path::{Path, PathBuf};

use echo_proto::Event;

use crate::model::{Fact, Fields, Origin, UserDecision};

pub(crate) trait Socket: Sync {
    fn path(&self, config_dir: &Path) -> PathBuf;

    /// The state of a new connection, which only listens.
    fn begin(&self) -> Box<dyn Conversation>;

    /// Whether a server that was started so does its sessions' work, and is their commands' parent.
    fn runs_sessions(&self, _arguments: &[String]) -> bool {
        false
    }

    /// For a person, in sentences: what is lost while the server cannot be followed.
    fn loss(&self) -> &'static str {
        "Hooks and transcripts stand in for it."
    }

    /// For a person, if the server takes no decision on a block like this.
    fn why_unanswerable(&self, _block: &Event) -> Option<&'static str> {
        Some("this agent takes no answer from another program")
    }

    /// The state of a new connection that is to take this decision to the server.
    fn answer(&self, _block: &Event, _decision: &UserDecision) -> Option<Box<dyn Answering>> {
        None
    }
}

/// How messages lie in the bytes of a connection.
pub(crate) trait Framing: Send {
    /// What to send. It is asked on connecting, and after each read.
    fn take_output(&mut self) -> Vec<u8> {
        Vec::new()
    }

    /// Takes the next JSON message off the front of what has been received, if that holds a whole one.
    fn take_message(&mut self, received: &mut Vec<u8>) -> Result<Option<Vec<u8>>, String> {
        Ok(memchr::memchr(b'\n', received).map(|end| received.drain(..=end).collect()))
    }
}

pub(crate) trait Conversation: Framing {
    /// Is given the live sessions on connecting, whenever they change, and every few seconds.
    fn follow(&mut self, _sessions: &[Followed]) {}

    /// What a message reports. Sets the session in `origin`.
    fn read(&mut self, message: Fields, origin: &mut Origin) -> Result<Vec<Fact>, String>;

    /// False while the server owes an answer to the greeting.
    fn is_answered(&self) -> bool {
        true
    }
}

pub(crate) struct Followed {
    pub(crate) id: String,
    /// The ids of those that run.
    pub(crate) subagents: Vec<String>,
    pub(crate) has_status: bool,
    /// It has made a request, and no status has shown a dialog for it.
    pub(crate) is_in_doubt: bool,
}

pub(crate) trait Answering: Framing {
    /// `message` has nothing cut or redacted.
    fn read(&mut self, message: Fields) -> Result<Progress, String>;
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    Waiting,
    /// The server has the very request that was shown, and the next output holds the decision.
    Found,
    Delivered,
}
