//! Waiting for a decision, across the daemon's stalls and restarts.
//!
//! A connection that ends with no word is made again, and the request sent again under the same
//! id. Whatever else happens, the agent's own dialog decides.

use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use echo_common::hook_line::ANSWER_WAIT;
use echo_proto::Home;
use echo_proto::wire::{Answer, DELIVERED, Delivery};
use nix::poll::{PollFd, PollFlags};

use crate::deliver::{Link, Reply};
use crate::wait::{Agent, Limit};

/// The pause between attempts doubles from this.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The same, while a watch on Echo's folder would announce a new socket.
const LONGEST_WATCHED_PAUSE: Duration = Duration::from_secs(60);

/// Only the daemon can report that a dialog was answered in the terminal, so without one, hooks
/// pile up. They give up their watch, of which a user has few, and later they leave.
const WATCH_TIME: Duration = Duration::from_mins(10);
const LONGEST_ABSENCE: Duration = Duration::from_hours(1);

pub(crate) struct Waiter<'a> {
    home: &'a Home,
    request: [&'a [u8]; 2],
    agent: Agent,
    deadline: Instant,
    /// Our own file. If it goes, Echo has been uninstalled.
    program: Option<PathBuf>,
    /// When a daemon last held the request.
    held_at: Instant,
    pause: Duration,
}

impl<'a> Waiter<'a> {
    /// `None` if the agent is gone.
    pub(crate) fn new(home: &'a Home, delivery: &Delivery, request: [&'a [u8]; 2]) -> Option<Self> {
        Some(Self {
            home,
            request,
            agent: Agent::watch(delivery.process)?,
            deadline: Instant::now() + ANSWER_WAIT,
            program: std::env::current_exe().ok().filter(|path| path.exists()),
            held_at: Instant::now(),
            pause: FIRST_PAUSE,
        })
    }

    /// Prints the decision if one comes. `link` has carried the request already.
    pub(crate) fn run(mut self, mut link: Option<Link>, mut is_held: bool) -> Option<()> {
        loop {
            if link.is_some_and(|link| self.listen(link, &mut is_held).is_ok()) {
                return Some(());
            }
            if std::mem::take(&mut is_held) {
                self.held_at = Instant::now();
                self.pause = FIRST_PAUSE;
            }
            link = Some(self.reconnect()?);
        }
    }

    /// Succeeds if there is nothing more to wait for.
    fn listen(&self, mut link: Link, is_held: &mut bool) -> io::Result<()> {
        loop {
            match link.next_reply(&mut self.limit())? {
                Reply::Hold => *is_held = true,
                Reply::Answer(answer) => return self.print(&answer, link),
                Reply::Error(refusal) if ["backlog", "journal"].contains(&&*refusal.code) => {}
                Reply::Stored | Reply::Error(_) => return Ok(()),
                Reply::Other => {}
            }
        }
    }

    fn print(&self, answer: &Answer, mut link: Link) -> io::Result<()> {
        // Whoever decided has heard that it failed, and may decide otherwise.
        if answer.wants_ack && !link.is_open() {
            return Err(ErrorKind::ConnectionAborted.into());
        }
        if writeln!(io::stdout(), "{}", answer.output).is_ok() && answer.wants_ack {
            let _ = link.send([DELIVERED.as_bytes(), b"\n"], &mut self.limit());
        }
        Ok(())
    }

    /// Returns once the request has been sent again. `None` if it is time to leave.
    fn reconnect(&mut self) -> Option<Link> {
        let mut watch = None;
        loop {
            self.sleep(watch.take());
            if !self.is_still_wanted() {
                return None;
            }
            let is_absent = match self.send_again() {
                Ok(link) => return Some(link),
                Err(error) => {
                    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused)
                }
            };
            // A payload that was piped in by hand has no agent whose exit would end the wait.
            if is_absent && !self.agent.is_watched() {
                return None;
            }
            if is_absent && self.held_at.elapsed() < WATCH_TIME {
                watch = echo_platform::folder_watch(self.home.dir()).ok();
                // The socket may have been made just before the watch was.
                if let Ok(link) = self.send_again() {
                    return Some(link);
                }
            }
        }
    }

    fn sleep(&mut self, watch: Option<impl AsFd>) {
        let longest = if watch.is_some() { LONGEST_WATCHED_PAUSE } else { LONGEST_PAUSE };
        let pause = self.pause.min(longest);
        let change = watch.as_ref().map(|watch| PollFd::new(watch.as_fd(), PollFlags::POLLIN));
        // A socket is made a moment before it listens, so a change earns a few quick attempts.
        let has_changed = self.agent.wait_for(change, Instant::now() + pause).is_ok();
        self.pause = if has_changed { FIRST_PAUSE } else { 2 * pause };
    }

    fn is_still_wanted(&self) -> bool {
        !self.agent.is_gone()
            && Instant::now() < self.deadline
            && self.held_at.elapsed() < LONGEST_ABSENCE
            && self.program.as_ref().is_none_or(|program| program.exists())
    }

    fn send_again(&self) -> io::Result<Link> {
        let stream = echo_platform::connect_to_lock_holder(&self.home.socket(), &self.home.lock())?;
        let mut link = Link::new(stream);
        link.send(self.request, &mut self.limit())?;
        Ok(link)
    }

    fn limit(&self) -> Limit<'_> {
        Limit::until(self.deadline).or_exit_of(&self.agent)
    }
}
