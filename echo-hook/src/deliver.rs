//! The exchange with the daemon. Only its acknowledgement counts as delivery: the kernel takes
//! a write into a connection that nobody will ever accept.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use echo_proto::wire::{Answer, Refusal};
use nix::poll::{PollFd, PollFlags};
use serde::Deserialize;

use crate::wait::Limit;

/// Covers write and acknowledgement; connecting takes no waiting. Stretched by [`DEADLINE_PER_MIB`].
const DEADLINE: Duration = Duration::from_millis(100);
const DEADLINE_PER_MIB: Duration = Duration::from_millis(20);

const READ_BYTES: usize = 1 << 10;

/// Those of [`echo_proto::wire::Reply`] that a hook is sent. The rest would double its own code.
#[derive(Deserialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub(crate) enum Reply {
    Stored,
    Hold,
    Answer(Answer),
    Error(Refusal),
    #[serde(other)]
    Other,
}

/// How long the daemon gets to store a payload before it goes to the spool.
pub(crate) fn time_to_store(payload: &[u8]) -> Limit<'static> {
    Limit::until(Instant::now() + DEADLINE + DEADLINE_PER_MIB * (payload.len() >> 20) as u32)
}

/// A non-blocking socket whose every operation ends by a limit.
pub(crate) struct Link {
    stream: UnixStream,
    /// What has been read of replies that are yet to be taken.
    received: Vec<u8>,
}

impl Link {
    pub(crate) fn new(stream: UnixStream) -> Self {
        Self { stream, received: Vec::new() }
    }

    pub(crate) fn send(&mut self, parts: [&[u8]; 2], limit: &mut Limit) -> io::Result<()> {
        let mut parts = &mut parts.map(IoSlice::new)[..];
        while !parts.is_empty() {
            match self.stream.write_vectored(parts) {
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    limit.wait_for(PollFd::new(self.stream.as_fd(), PollFlags::POLLOUT))?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Running out of time loses nothing: the next call reads on.
    pub(crate) fn next_reply(&mut self, limit: &mut Limit) -> io::Result<Reply> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.received[searched..].iter().position(|&byte| byte == b'\n') {
                let line = self.received.drain(..=searched + end);
                return Ok(serde_json::from_slice(line.as_slice())?);
            }
            searched = self.received.len();
            limit.wait_for(PollFd::new(self.stream.as_fd(), PollFlags::POLLIN))?;
            let mut chunk = [0; READ_BYTES];
            match self.stream.read(&mut chunk)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => self.received.extend(&chunk[..count]),
            }
        }
    }

    /// Whether the daemon is still at the other end, and has said nothing more.
    pub(crate) fn is_open(&mut self) -> bool {
        self.stream.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}
