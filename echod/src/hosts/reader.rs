//! Reads what a host's command prints: a banner, the hello, and then its stream and its answers.

use std::time::Duration;

use echo_common::Time;
use echo_common::host::link::{self, MAX_ANSWER_BYTES, MAX_BANNER_BYTES, SILENCE, TAG_PREFIX};
use echo_platform::uptime;
use echo_proto::wire::{Follow, Hello};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStdout;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::follower::{Follower, Question};
use super::stream::Stream;
use crate::engine::FarBatch;
use crate::intake::{Line, LineSplitter};
use crate::{FAULT, locked, unless_it_panics};

/// What one read brings is one commit, and hooks wait for a commit.
const READ_BYTES: usize = 24 << 10;
/// A daemon sends none of half this size.
const MAX_LINE_BYTES: usize = 1 << 20;
/// How often a silent link is looked at. A timer for all of its time would stand still in a suspend.
const SILENCE_CHECK: Duration = Duration::from_secs(3);

pub(super) enum End {
    Closed,
    Silent,
    Refused(String),
}

pub(super) struct Reader<'a> {
    follower: &'a Follower,
    /// As the journal has it.
    stored: Follow,
    ask: mpsc::Sender<Question>,
    /// What came before the hello.
    banner: Vec<u8>,
    /// From the hello on.
    stream: Option<Stream>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(follower: &'a Follower, stored: Follow, ask: mpsc::Sender<Question>) -> Self {
        Self { follower, stored, ask, banner: Vec::new(), stream: None }
    }

    /// Empty once the hello has come.
    pub(super) fn banner(&self) -> &[u8] {
        &self.banner
    }

    pub(super) async fn read(&mut self, mut stdout: ChildStdout) -> End {
        let mut buffer = vec![0; READ_BYTES];
        let mut splitter = LineSplitter::new(MAX_ANSWER_BYTES + READ_BYTES);
        let mut heard_at = uptime();
        loop {
            let time_left = (heard_at + SILENCE).saturating_sub(uptime());
            let read = timeout(time_left.min(SILENCE_CHECK), stdout.read(&mut buffer)).await;
            // Also if there is something to read: after a suspend, that is hours old.
            if uptime().saturating_sub(heard_at) > SILENCE {
                return End::Silent;
            }
            let count = match read {
                Ok(Ok(0) | Err(_)) => {
                    if let (Some(Line::Whole(rest)), None) = (splitter.finish(), &self.stream) {
                        self.banner.extend(rest);
                    }
                    return End::Closed;
                }
                Ok(Ok(count)) => count,
                Err(_) => continue,
            };
            let taken = unless_it_panics(|| self.take(&buffer[..count], &mut splitter));
            let taken = taken.unwrap_or_else(|| Err(format!("its link was closed {FAULT}")));
            // What came before a bad line is good.
            if let Err(why) = self.commit().and(taken) {
                return End::Refused(why);
            }
            if let Some(stream) = self.stream.as_ref().filter(|stream| stream.has_worked()) {
                heard_at = uptime();
                let Follower { engine, host, .. } = self.follower;
                let takes_answers = host.answers && !stream.is_read_only();
                engine.note_host_heard(&host.name, stream.is_caught_up(), takes_answers);
            }
            if count == READ_BYTES {
                self.follower.engine.yield_to_hooks_and_hosts().await;
            } else {
                tokio::task::yield_now().await;
            }
        }
    }

    pub(super) fn has_worked(&self) -> bool {
        self.stream.as_ref().is_some_and(Stream::has_worked)
    }

    fn take(&mut self, mut bytes: &[u8], splitter: &mut LineSplitter) -> Result<(), String> {
        while !bytes.is_empty() {
            let (taken, line) = splitter.push(bytes);
            bytes = &bytes[taken..];
            match line {
                Some(Line::Whole(line)) => self.take_line(line)?,
                _ => self.check_length(splitter.partial())?,
            }
        }
        Ok(())
    }

    /// Of a line, or as much of one as has come. Only an answer that was asked for may be long.
    fn check_length(&self, line: &[u8]) -> Result<(), String> {
        if self.stream.is_none() && self.banner.len() + line.len() > MAX_BANNER_BYTES {
            return Err(link::explain_no_hello(&[&self.banner, line].concat()));
        }
        let is_awaited =
            tag_of(line).is_some_and(|tag| locked(&self.follower.unanswered).contains_key(&tag));
        match if is_awaited { MAX_ANSWER_BYTES } else { MAX_LINE_BYTES } {
            limit if line.len() <= limit => Ok(()),
            limit => Err(Stream::refusal(&format!("a line of over {} MiB", limit >> 20))),
        }
    }

    fn take_line(&mut self, line: Vec<u8>) -> Result<(), String> {
        self.check_length(&line)?;
        match (&mut self.stream, tag_of(&line)) {
            (None, _) => match link::hello_in(&line) {
                Some(hello) => self.begin(hello?)?,
                None => self.banner.extend(line.iter().chain(b"\n")),
            },
            (Some(_), Some(tag)) => {
                _ = locked(&self.follower.unanswered).remove(&tag).map(|it| it.send(line))
            }
            (Some(stream), None) => {
                stream.take(&line, &self.follower.engine.redactor(), Time::now())?;
            }
        }
        Ok(())
    }

    fn begin(&mut self, hello: Hello) -> Result<(), String> {
        let Follower { engine, host, own_instance, questions, .. } = self.follower;
        if hello.instance.as_ref() == Some(own_instance) {
            let name = &host.name;
            return Err(format!(
                "its command leads back to this machine; run `echo-ctl host remove {name}`"
            ));
        }
        engine.note_host_instance(&host.name, hello.instance.as_deref().map(link::one_line));
        let sizes = engine.far_session_sizes(&host.name);
        self.stream = Some(Stream::new(&host.name, hello, self.stored.clone(), sizes));
        *locked(questions) = Some(self.ask.clone());
        self.banner = Vec::new();
        Ok(())
    }

    fn commit(&mut self) -> Result<(), String> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        let arrivals = stream.take_arrivals();
        let progress = stream.progress();
        if !arrivals.is_empty() || *progress != self.stored {
            let batch = FarBatch { host: &self.follower.host.name, arrivals, progress };
            let stored = self.follower.engine.commit_far(batch);
            stored.map_err(|error| format!("cannot store its events here: {error:#}"))?;
            self.stored.clone_from(progress);
        }
        Ok(())
    }
}

fn tag_of(line: &[u8]) -> Option<u64> {
    let rest = line.strip_prefix(TAG_PREFIX.as_bytes())?;
    let digits = rest.iter().take(20).take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&rest[..digits]).ok()?.parse().ok()
}
