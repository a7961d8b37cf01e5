//! Between the daemon and an `echo-ctl` that it keeps running to use the network.
//!
//! The child gets its settings as one line of JSON on stdin, where no other user can see them, and
//! exits when stdin closes. It prints a line of JSON for each [`Report`].

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Well,
    /// The cause and the next step. It holds until the next report of either kind.
    Trouble(String),
    /// A reply from the phone did nothing, for this reason.
    RejectedReply(String),
}
