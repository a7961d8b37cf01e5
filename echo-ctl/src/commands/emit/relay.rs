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

use super::PATIENCE;
use super::feed::{self, News};
use super::ledger::Ledger;
use crate::exit::Exit;
use crate::render::{ColorFlag, Line, Output, note};

/// After this much quiet we ask what is stored, so that a later restart leaves nothing in doubt.
const QUIET: Duration = Duration::from_millis(100);
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);

struct Relay {
    client: Client,
    stream: Option<UnixStream>,
    connections: u64,
    ledger: Ledger,
    sender: Sender<News>,
    news: Receiver<News>,
}

pub(super) fn run(client: Client, timeout: Option<Duration>) -> Result<()> {
    let (sender, news) = mpsc::channel();
    let ledger = Ledger::default();
    let mut relay = Relay { client, stream: None, connections: 0, ledger, sender, news };
    relay.connect(Duration::ZERO)?;
    let relayed = relay
        .pass_input()
        .and_then(|()| relay.await_commit())
        .and_then(|()| relay.await_answers(timeout));
    relay.hang_up();
    relayed.and_then(|()| relay.ledger.verdict())
}

impl Relay {
    fn pass_input(&mut self) -> Result<()> {
        feed::read_input(self.sender.clone());
        let mut quiet = Duration::MAX;
        loop {
            match self.news.recv_timeout(quiet) {
                Ok(News::Lines(lines, _turn)) => {
                    if self.stream.is_none() {
                        self.connect(PATIENCE)?;
                    }
                    lines.iter().for_each(|line| self.ledger.note_sent(line));
                    self.write(&lines.concat())?;
                    quiet = QUIET;
                }
                Ok(News::EndOfInput(end)) => return end.context("cannot read standard input"),
                Ok(news) => self.hear(news),
                Err(_) => {
                    self.sync()?;
                    quiet = Duration::MAX;
                }
            }
        }
    }

    fn await_commit(&mut self) -> Result<()> {
        self.sync()?;
        while !self.ledger.is_settled() {
            let news = self.news.recv_timeout(PATIENCE).map_err(|_| Error::TimedOut)?;
            self.hear(news);
        }
        Ok(())
    }

    fn await_answers(&mut self, timeout: Option<Duration>) -> Result<()> {
        // Told that no more is coming, the daemon hangs up once it has nothing left to answer.
        let _ = self.stream.as_ref().map(|stream| stream.shutdown(Shutdown::Write));
        let began = Instant::now();
        while self.ledger.awaits_answers() {
            let left = timeout.unwrap_or(Duration::MAX).saturating_sub(began.elapsed());
            let Ok(news) = self.news.recv_timeout(left) else {
                note("no answer came in time; do not go ahead without asking again");
                return Err(Exit::TimedOut.into());
            };
            self.hear(news);
        }
        Ok(())
    }

    fn connect(&mut self, patience: Duration) -> Result<(), Error> {
        let began = Instant::now();
        let stream = loop {
            match self.client.connect() {
                Err(Error::NotRunning(_) | Error::TimedOut) if began.elapsed() < patience => {
                    thread::sleep(RECONNECT_PAUSE);
                }
                connected => break connected?,
            }
        };
        stream.set_read_timeout(None)?;
        self.connections += 1;
        feed::read_replies(stream.try_clone()?, self.connections, self.sender.clone());
        self.stream = Some(stream);
        // Whatever the input's first line says, this is an agent's connection.
        self.write(Ledger::default().sync().as_bytes())
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.write(self.ledger.sync().as_bytes())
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

    fn hear(&mut self, news: News) {
        match news {
            News::Reply(reply) => self.ledger.hear(reply).iter().for_each(print),
            News::Hangup(connection) if connection == self.connections => self.hang_up(),
            _ => {}
        }
    }

    fn hang_up(&mut self) {
        let _ = self.stream.take().map(|stream| stream.shutdown(Shutdown::Both));
        self.ledger.give_up().iter().for_each(print);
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
