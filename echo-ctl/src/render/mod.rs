//! How events and sessions look on a terminal.
