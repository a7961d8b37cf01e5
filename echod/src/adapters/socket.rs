//! A Unix socket on which an agent's own server reports. `sources` connects, reads and writes.

use std::path::{Path, PathBuf};

use crate::model::{Fact, Fields, Origin};

pub(crate) trait Socket: Sync {
    fn path(&self, config_dir: &Path) -> PathBuf;

    /// The state of a new connection.
    fn begin(&self) -> Box<dyn Conversation>;
}

pub(crate) trait Conversation: Send {
    /// What to send. It is asked on connecting, and after each read.
    fn take_output(&mut self) -> Vec<u8> {
        Vec::new()
    }

    /// Takes the next JSON message off the front of what has been received, if that holds a whole one.
    fn take_message(&mut self, received: &mut Vec<u8>) -> Option<Vec<u8>> {
        let end = memchr::memchr(b'\n', received)?;
        Some(received.drain(..=end).collect())
    }

    /// What a message reports. Sets the session in `origin`.
    fn read(&mut self, message: Fields, origin: &mut Origin) -> Vec<Fact>;
}
