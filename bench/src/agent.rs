//! An agent that speaks the Live Tool Protocol over the daemon's socket.

use std::io::{self, BufWriter, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread;

use anyhow::Result;

use crate::daemon::Daemon;
use crate::payload::{self, KB};
use crate::wait::{self, Deadline};

pub(crate) struct Agent(UnixStream);

impl Agent {
    pub(crate) fn connect(daemon: &Daemon) -> Result<Self> {
        let stream = daemon.connect()?;
        // It ignores its credit, and lets the socket slow it down.
        let mut replies = stream.try_clone()?;
        thread::spawn(move || io::copy(&mut replies, &mut io::sink()));
        Ok(Self(stream))
    }

    pub(crate) fn send(&mut self, lines: &str) -> Result<()> {
        Ok(self.0.write_all(lines.as_bytes())?)
    }

    /// Sends messages that make one event each, and waits until the journal has grown by as many.
    pub(crate) fn store(
        &mut self,
        daemon: &Daemon,
        messages: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let journal = daemon.journal();
        let deadline = Deadline::long("events to be sent");
        let mut head = journal.head()?;
        let mut socket = BufWriter::with_capacity(64 * KB, &self.0);
        for message in messages {
            deadline.check()?;
            socket.write_all(message.as_bytes())?;
            head += 1;
        }
        socket.flush()?;
        wait::until("events to be stored", || Ok(journal.head()? >= head))
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

/// A whole session of `events` messages, whose calls are about `bytes` each.
pub(crate) fn whole_session(id: &str, events: usize, bytes: usize) -> impl Iterator<Item = String> {
    let calls = (2..events).map(move |_| payload::finished_call(id, &payload::call_id(), bytes));
    [payload::session_start(id)].into_iter().chain(calls).chain([payload::session_end(id)])
}
