//! The agents that Echo can set up.

pub(super) mod claude_code;
