//! Everything that must be fetched rather than received, for any adapter: the spool, transcripts,
//! status files, processes and agents' own sockets.
//!
//! One thread, the collector, reads all files. Within each session it keeps cause before effect:
//! spooled hooks, merged by time with the transcript; then the transcript before the status file or
//! the exit. Sessions do not wait for each other.
//! Notifications only say where to look. What was found is decided by looking.

mod collector;
mod commands;
mod config_dirs;
mod details;
mod exits;
mod inbox;
mod outbox;
mod positions;
mod sockets;
mod spool;
mod spool_entry;
mod status_files;
mod tail;
#[cfg(test)]
mod tests;
mod transcript_file;
mod transcript_lines;
mod transcripts;
mod unread;
mod watches;

pub(crate) use collector::CollectorThread;
pub(crate) use config_dirs::ConfigDir;
pub(crate) use inbox::Inbox;

#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz_spool_entry(entry: &std::path::Path, redactor: &crate::intake::Redactor) {
    let _ = spool_entry::session_id(entry);
    let _ = spool_entry::read(entry, redactor);
}
