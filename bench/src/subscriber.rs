//! A reader of live events, from Echo or from the reference.
//!
//! It searches lines and does not parse them, so as to leave the processors to the server.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail, ensure};
use echo_proto::Filter;
use echo_proto::wire::{Greeting, Request};
use memchr::memmem;

use crate::daemon::Daemon;
use crate::payload::KB;

/// Bookmarks, headers and chunk sizes come between events, but never this many.
const MAX_OTHER_LINES: usize = 64;

pub(crate) struct Subscriber<S> {
    stream: BufReader<S>,
    line: Vec<u8>,
}

impl Subscriber<UnixStream> {
    pub(crate) fn of(daemon: &Daemon) -> Result<Self> {
        let mut stream = daemon.connect()?;
        let greeting = Greeting::from(Request::Subscribe(Filter::new()));
        writeln!(stream, "{}", serde_json::to_string(&greeting)?)?;
        let mut subscriber = Self::new(stream);
        subscriber.receive("caught_up")?;
        Ok(subscriber)
    }
}

impl<S: Read> Subscriber<S> {
    pub(crate) fn new(stream: S) -> Self {
        Self { stream: BufReader::with_capacity(128 * KB, stream), line: Vec::new() }
    }

    /// Reads up to and including the line that holds `mark`.
    pub(crate) fn receive(&mut self, mark: &str) -> Result<()> {
        for _ in 0..MAX_OTHER_LINES {
            self.line.clear();
            let read = self.stream.read_until(b'\n', &mut self.line);
            ensure!(
                read.with_context(|| format!("{mark} did not come"))? > 0,
                "the server hung up"
            );
            if memmem::find(&self.line, mark.as_bytes()).is_some() {
                return Ok(());
            }
        }
        bail!("{mark} was skipped")
    }
}
