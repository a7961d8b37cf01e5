//! The exchange with the daemon. Only its acknowledgement counts as delivery: the kernel takes
//! a write into a connection that nobody will ever accept.

use std::io::{self, BufRead, BufReader, ErrorKind, IoSlice, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use echo_proto::wire::Reply;
use nix::poll::{PollFd, PollFlags};

use crate::{ANSWER_WAIT, wait};

/// Covers write and acknowledgement; connecting takes no waiting. Stretched by [`DEADLINE_PER_MIB`].
const DEADLINE: Duration = Duration::from_millis(100);
const DEADLINE_PER_MIB: Duration = Duration::from_millis(20);

const REPLY_BUFFER_BYTES: usize = 256;

pub(crate) enum Receipt {
    Stored,
    /// Stored, and a decision may follow on this connection.
    Held(BufReader<Link>),
}

pub(crate) fn send(stream: UnixStream, header: &[u8], payload: &[u8]) -> io::Result<Receipt> {
    let deadline = Instant::now() + DEADLINE + DEADLINE_PER_MIB * (payload.len() >> 20) as u32;
    let mut link = Link { stream, deadline, is_overdue: false };
    link.write_all(&mut [IoSlice::new(header), IoSlice::new(payload)])?;
    let mut replies = BufReader::with_capacity(REPLY_BUFFER_BYTES, link);
    match next_reply(&mut replies)? {
        Reply::Stored => Ok(Receipt::Stored),
        Reply::Hold => Ok(Receipt::Held(replies)),
        _ => Err(ErrorKind::InvalidData.into()),
    }
}

/// Prints the decision if one comes. Whatever else happens, the agent's own dialog decides.
pub(crate) fn print_answer(mut replies: BufReader<Link>) -> io::Result<()> {
    let (deadline, mut stdout) = (Instant::now() + ANSWER_WAIT, io::stdout());
    replies.get_mut().deadline = deadline;
    if replies.buffer().is_empty() {
        // A killed agent sends no signal, but its end of our output closes.
        let mut fds = [
            PollFd::new(replies.get_ref().stream.as_fd(), PollFlags::POLLIN),
            PollFd::new(stdout.as_fd(), PollFlags::empty()),
        ];
        wait::until_ready(&mut fds, deadline)?;
        if fds[0].any() != Some(true) {
            return Ok(());
        }
    }
    match next_reply(&mut replies)? {
        Reply::Answer(answer) => writeln!(stdout, "{}", answer.output),
        _ => Ok(()),
    }
}

fn next_reply(replies: &mut impl BufRead) -> io::Result<Reply> {
    let mut line = Vec::new();
    replies.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

/// A non-blocking socket whose every operation ends by one deadline.
pub(crate) struct Link {
    stream: UnixStream,
    deadline: Instant,
    /// Past the deadline there is one last look, in case it was we who were slow.
    is_overdue: bool,
}

impl Link {
    fn wait_for(&mut self, readiness: PollFlags) -> io::Result<()> {
        // A peer that trickles is always ready in time.
        if Instant::now() > self.deadline && std::mem::replace(&mut self.is_overdue, true) {
            return Err(ErrorKind::TimedOut.into());
        }
        wait::until_ready(&mut [PollFd::new(self.stream.as_fd(), readiness)], self.deadline)
    }

    fn write_all(&mut self, mut parts: &mut [IoSlice]) -> io::Result<()> {
        while !parts.is_empty() {
            match self.stream.write_vectored(parts) {
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.wait_for(PollFlags::POLLOUT)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait_for(PollFlags::POLLIN)?;
        self.stream.read(buffer)
    }
}
