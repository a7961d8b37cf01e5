//! What the daemon hands to `echo-ctl speak-alert`, which puts it into words and says them.

use std::time::Duration;

use echo_proto::Event;
use serde::{Deserialize, Serialize};

/// With no subject, nothing is said: that only asks what would speak.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Alert {
    pub subjects: Vec<Subject>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Subject {
    pub label: String,
    pub event: Event,
    /// Only in a reminder.
    pub waited: Option<Duration>,
}
