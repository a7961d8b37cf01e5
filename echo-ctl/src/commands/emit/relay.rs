//! Moves lines one way and replies the other, and finds the daemon again after a restart.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use echo_proto::live_protocol::Reply;
use echo_proto::{Client, Error};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde_json::Value;

use super::DAEMON_TIMEOUT;
use super::outcomes::Outcomes;
use super::readers::{self, Input};
use crate::exit::Exit;
use crate::render::{ColorFlag, Line, Output, note};

/// When the input pauses this long we send a `sync`, so that a restart loses track of no line.
const SYNC_AFTER: Duration = Duration::from_millis(100);
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);

struct Relay {
    client: Client,
    stream: Option<UnixStream>,
    connections: u64,
    outcomes: Outcomes,
    sender: Sender<Input>,
    inputs: Receiver<Input>,
}

pub(super) fn run(client: Client, timeout: Option<Duration>) -> Result<()> {
    let (sender, inputs) = mpsc::channel();
    let outcomes = Outcomes::default();
    let mut relay = Relay { client, stream: None, connections: 0, outcomes, sender, inputs };
    relay.connect(Duration::ZERO)?;
    let relayed = relay
        .forward_stdin()
        .and_then(|()| relay.await_commit())
        .and_then(|()| relay.await_answers(timeout));
    relay.hang_up();
    relayed.and_then(|()| relay.outcomes.result())
}

impl Relay {
    fn forward_stdin(&mut self) -> Result<()> {
        readers::read_stdin(self.sender.clone());
        let mut sync_after = Duration::MAX;
        loop {
            match self.inputs.recv_timeout(sync_after) {
                Ok(Input::Lines(lines, _guard)) => {
                    if self.stream.is_none() {
                        self.connect(DAEMON_TIMEOUT)?;
                    }
                    lines.iter().for_each(|line| self.outcomes.record_sent(line));
                    self.write(&lines.concat())?;
                    sync_after = SYNC_AFTER;
                }
                Ok(Input::EndOfStdin(end)) => return end.context("cannot read standard input"),
                Ok(input) => self.handle(input),
                Err(_) => {
                    self.sync()?;
                    sync_after = Duration::MAX;
                }
            }
        }
    }

    fn await_commit(&mut self) -> Result<()> {
        self.sync()?;
        while !self.outcomes.is_synced() {
            let input = self.inputs.recv_timeout(DAEMON_TIMEOUT).map_err(|_| Error::TimedOut)?;
            self.handle(input);
        }
        Ok(())
    }

    fn await_answers(&mut self, timeout: Option<Duration>) -> Result<()> {
        // With our half closed, the daemon hangs up once it has nothing left to answer.
        let _ = self.stream.as_ref().map(|stream| stream.shutdown(Shutdown::Write));
        let began = Instant::now();
        while self.outcomes.awaits_answers() {
            let left = timeout.unwrap_or(Duration::MAX).saturating_sub(began.elapsed());
            let Ok(input) = self.inputs.recv_timeout(left) else {
                note("no answer came in time; do not go ahead without asking again");
                return Err(Exit::TimedOut.into());
            };
            self.handle(input);
        }
        Ok(())
    }

    fn connect(&mut self, timeout: Duration) -> Result<(), Error> {
        let began = Instant::now();
        let stream = loop {
            match self.client.connect() {
                Err(Error::NotRunning(_) | Error::TimedOut) if began.elapsed() < timeout => {
                    thread::sleep(RECONNECT_PAUSE);
                }
                connected => break connected?,
            }
        };
        stream.set_read_timeout(None)?;
        self.connections += 1;
        readers::read_replies(stream.try_clone()?, self.connections, self.sender.clone());
        self.stream = Some(stream);
        // The daemon judges a connection by its first line, so that must be a protocol message.
        self.write(Outcomes::default().sync_line().as_bytes())
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.write(self.outcomes.sync_line().as_bytes())
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        match stream.write_all(bytes).map_err(Error::from) {
            Err(Error::TimedOut) => return Err(Error::TimedOut),
            Err(_) => self.hang_up(),
            Ok(()) => {}
        }
        Ok(())
    }

    fn handle(&mut self, input: Input) {
        match input {
            Input::Reply(reply) => self.outcomes.record_reply(reply).iter().for_each(print),
            Input::Hangup(connection) if connection == self.connections => self.hang_up(),
            _ => {}
        }
    }

    fn hang_up(&mut self) {
        let _ = self.stream.take().map(|stream| stream.shutdown(Shutdown::Both));
        self.outcomes.abandon_pending().iter().for_each(print);
    }
}

/// An agent that has closed our output, or never reads its credit, is still to be relayed.
fn print(reply: &Value) {
    let is_credit = matches!(Reply::read(reply), Some(Reply::FlowControl { .. }));
    if !is_credit || stdout_has_room() {
        let _ = Output::new(ColorFlag::default()).print([Line::plain(reply.to_string())]);
    }
}

fn stdout_has_room() -> bool {
    let stdout = io::stdout();
    poll(&mut [PollFd::new(stdout.as_fd(), PollFlags::POLLOUT)], PollTimeout::ZERO) != Ok(0)
}
