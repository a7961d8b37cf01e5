//! The user's consent to answering an agent through its own server.
//!
//! It is an empty file, and no part of a hook's line: such an agent has its user approve every change
//! to that.

use std::path::PathBuf;

use echo_proto::Home;

/// It exists if `echo-ctl start --answers` was chosen for this agent.
pub fn consent_file(home: &Home, agent: &str) -> PathBuf {
    home.dir().join(format!("answers-{agent}"))
}
