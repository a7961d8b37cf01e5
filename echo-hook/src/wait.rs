//! Waiting for a descriptor, never past a deadline or the agent's exit.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use echo_proto::wire::AgentProcess;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// What ends a series of waits.
pub(crate) struct Limit<'a> {
    deadline: Instant,
    /// Past the deadline there is one last look, in case it was we who were slow.
    is_overdue: bool,
    agent: Option<&'a Agent>,
}

impl<'a> Limit<'a> {
    pub(crate) fn until(deadline: Instant) -> Self {
        Self { deadline, is_overdue: false, agent: None }
    }

    pub(crate) fn or_exit_of(self, agent: &'a Agent) -> Self {
        Self { agent: Some(agent), ..self }
    }

    pub(crate) fn wait_for(&mut self, fd: PollFd) -> io::Result<()> {
        // A peer that trickles is always ready in time.
        if Instant::now() > self.deadline && std::mem::replace(&mut self.is_overdue, true) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        match self.agent {
            Some(agent) => agent.wait_for(Some(fd), self.deadline),
            None => until_ready(&mut [fd], self.deadline),
        }
    }
}

/// The signs that the agent has gone. A killed one sends its hooks no signal.
pub(crate) struct Agent {
    /// Its end of our output closes, unless it has passed that on to another process.
    output: io::Stdout,
    exit: Option<OwnedFd>,
}

impl Agent {
    /// `None` if it has exited already.
    pub(crate) fn watch(process: Option<AgentProcess>) -> Option<Self> {
        let mut agent = Self { output: io::stdout(), exit: None };
        let Some(process) = process.filter(|process| process.started.is_some()) else {
            return Some(agent);
        };
        // Watch first and check second: then the watch is surely on this process, not a later one.
        agent.exit = echo_platform::exit_watch(process.pid).ok();
        (Some(echo_platform::process(process.pid)?.started) == process.started).then_some(agent)
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.exit.is_some()
    }

    pub(crate) fn is_gone(&self) -> bool {
        let look = self.wait_for(None, Instant::now());
        look.is_err_and(|error| error.kind() != io::ErrorKind::TimedOut)
    }

    /// Returns once `fd` is ready. Fails with `TimedOut`, or with `BrokenPipe` if the agent goes.
    pub(crate) fn wait_for(&self, fd: Option<PollFd>, deadline: Instant) -> io::Result<()> {
        // macOS reports a hangup only if asked to.
        let mut fds = vec![PollFd::new(self.output.as_fd(), PollFlags::POLLHUP)];
        fds.extend(self.exit.as_ref().map(|exit| PollFd::new(exit.as_fd(), PollFlags::POLLIN)));
        let signs = fds.len();
        fds.extend(fd);
        until_ready(&mut fds, deadline)?;
        if fds[..signs].iter().any(|sign| sign.any() != Some(false)) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        Ok(())
    }
}

/// Returns once one of `fds` is ready, or fails with `TimedOut`.
pub(crate) fn until_ready(fds: &mut [PollFd], deadline: Instant) -> io::Result<()> {
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        match poll(fds, PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX)) {
            Ok(0) => return Err(io::ErrorKind::TimedOut.into()),
            Ok(_) => return Ok(()),
            Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
