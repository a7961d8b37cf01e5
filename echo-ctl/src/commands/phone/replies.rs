//! Follows the topic that buttons publish to. Anyone may have written what comes from there.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::SyncSender;
use std::thread;
use std::time::{Duration, Instant};

use echo_common::Time;
use serde::Deserialize;

use super::failure::FailureKind;
use super::ntfy::Ntfy;
use super::relay::Input;
use super::retry::Retry;

/// Whoever tapped longer ago, as while this machine slept, may no longer mean it.
pub(super) const MAX_AGE: Duration = Duration::from_mins(10);
/// A message and its title are far shorter. The rest of a longer line is not kept.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// A subscription that has lasted this long did not end for the same reason as the last.
const STEADY: Duration = Duration::from_secs(5);
/// ntfy takes nothing else for `since`.
const ID_CHARS: usize = 12;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Reply {
    /// The server's.
    pub(super) id: Option<String>,
    pub(super) token: String,
    /// Since the server got it.
    pub(super) age: Duration,
}

#[derive(Deserialize)]
struct Line {
    event: String,
    #[serde(default)]
    id: String,
    /// By the server's clock.
    time: Option<Time>,
    #[serde(default)]
    message: String,
}

/// Begins after the reply with the id `after`, and returns once nobody listens.
pub(super) fn follow(
    ntfy: &Ntfy,
    mut after: Option<String>,
    inputs: &SyncSender<Input>,
) -> Option<()> {
    let mut retry = Retry::default();
    loop {
        let began = Instant::now();
        let subscription = ntfy.follow_replies(after.as_deref());
        let failure = subscription.as_ref().err().cloned();
        inputs.send(Input::Following(failure.clone())).ok()?;
        for reply in subscription.into_iter().flat_map(Replies::new) {
            after = reply.id.clone().or(after);
            inputs.send(Input::Reply(reply)).ok()?;
        }
        if failure.is_none() && began.elapsed() > STEADY {
            retry = Retry::default();
        }
        retry.failed(failure.map_or(FailureKind::NoAnswer, |failure| failure.kind), None);
        thread::sleep(retry.time_left().unwrap_or_default());
    }
}

/// Those of one subscription.
struct Replies<R> {
    stream: R,
    /// When it opened, by the server's clock and by ours.
    opened: Option<(Time, Time)>,
}

impl<R: BufRead> Replies<R> {
    fn new(stream: R) -> Self {
        Self { stream, opened: None }
    }

    /// A line that the connection cut short is an error, and comes again with the next one.
    fn read_line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        let length = (&mut self.stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        if length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            self.stream.skip_until(b'\n')?;
        } else if !line.ends_with(b"\n") {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(line)
    }

    fn age_of(&self, time: Option<Time>) -> Duration {
        let age = |(time, (there, here)): (Time, (Time, Time))| {
            (there + Time::now().since(here)).since(time)
        };
        time.zip(self.opened).map(age).unwrap_or_default()
    }

    /// Our clock cannot tell a sleep from being set ahead. A new subscription goes by the server's.
    fn may_only_seem_old(&self, age: Duration) -> bool {
        age > MAX_AGE && self.opened.is_some_and(|(_, here)| Time::now().since(here) > STEADY)
    }
}

impl<R: BufRead> Iterator for Replies<R> {
    type Item = Reply;

    fn next(&mut self) -> Option<Reply> {
        loop {
            let line = self.read_line().ok()?;
            match serde_json::from_slice(&line) {
                Ok(Line { event, time, .. }) if event == "open" => {
                    self.opened = time.map(|there| (there, Time::now()));
                }
                Ok(Line { event, id, time, message }) if event == "message" => {
                    let is_id =
                        id.len() == ID_CHARS && id.chars().all(|c| c.is_ascii_alphanumeric());
                    let age = self.age_of(time);
                    let reply = Reply { id: is_id.then_some(id), token: message, age };
                    return (!self.may_only_seem_old(age)).then_some(reply);
                }
                Err(_) if !line.trim_ascii().is_empty() => return Some(Reply::default()),
                _ => {}
            }
        }
    }
}

#[cfg(feature = "fuzzing")]
pub(super) fn read_all(stream: &[u8]) {
    Replies::new(stream).for_each(drop);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_messages_are_replies_and_each_has_its_age_by_the_server_s_clock() {
        let endless = "x".repeat(MAX_LINE_BYTES as usize + 9);
        let lines = [
            r#"{"id":"aaaaaaaaaaaa","time":5000,"event":"open"}"#,
            r#"{"id":"bbbbbbbbbbbb","time":1400,"event":"message","message":"old"}"#,
            r#"{"id":"cccccccccccc","time":5000,"event":"keepalive"}"#,
            "",
            &endless,
            r#"{"id":"&poll=1","time":1e308,"event":"message","message":"odd"}"#,
            r#"{"id":"dddddddddddd","time":5000,"event":"message","message":"cut"#,
        ];
        let stream = lines.join("\n");
        let found =
            Replies::new(stream.as_bytes()).map(|it| (it.id, it.token, it.age.as_secs() / 60));
        let old = (Some("b".repeat(12)), "old".into(), 60);
        assert_eq!(Vec::from_iter(found), [old, (None, String::new(), 0), (None, "odd".into(), 0)]);
    }
}
