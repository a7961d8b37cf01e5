//! A cursor into the journal that outlives the daemon's restarts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::connection::{Connection, parse, parse_reply};
use crate::wire::{Refusal, Reply, Request};
use crate::{Error, Event, EventType, Home, is_default};

const FIRST_RETRY: Duration = Duration::from_millis(10);
const SLOWEST_RETRY: Duration = Duration::from_millis(500);

/// Which events to read. With nothing set: all of them, from now on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Filter {
    /// Start after this `seq`; 0 is the beginning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<u64>,
    /// The journal that `after` belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub journal: Option<String>,
    /// Only what happened at or after this time, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<f64>,
    /// Of the stored events that pass, only the newest so many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<u64>,
    /// Only this session: its label, id or project, or the start of its label or id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Only these types, if any are given. A `gap` about the cursor itself always passes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub types: Vec<EventType>,
    /// End after the stored events.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_follow: bool,
    /// If `session` is a whole label or project: all the sessions that have it, or come to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namesakes: bool,
    /// Only what happened before this time, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<f64>,
    /// Only events with a text that this regular expression matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grep: Option<String>,
    /// Only events whose `project` or `repo` is this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Only this agent's events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Only the events of the host with this name, or with `local` of this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Besides those of `types`, only events that `echo-ctl tail` marks with one of these words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub words: Vec<String>,
}

impl Filter {
    /// All events, from now on.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts after `seq`; 0 is the beginning.
    #[must_use]
    pub fn after(self, seq: u64) -> Self {
        Self { after: Some(seq), ..self }
    }

    /// Goes on where an earlier subscription left off.
    #[must_use]
    pub fn resume(self, cursor: Cursor) -> Self {
        Self { after: Some(cursor.seq), journal: Some(cursor.journal), last: None, ..self }
    }

    /// Keeps to one session: its label, id or project, or the start of its label or id.
    #[must_use]
    pub fn session(self, session: impl Into<String>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// Keeps to these types.
    #[must_use]
    pub fn types(self, types: impl IntoIterator<Item = EventType>) -> Self {
        Self { types: types.into_iter().collect(), ..self }
    }

    /// Ends after the stored events.
    #[must_use]
    pub fn no_follow(self) -> Self {
        Self { no_follow: true, ..self }
    }

    fn is_search(&self) -> bool {
        let texts = [&self.grep, &self.project, &self.agent, &self.host];
        self.until.is_some() || !self.words.is_empty() || texts.iter().any(|text| text.is_some())
    }
}

/// A place in one journal. Store it to resume after your own program restarts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cursor {
    /// The journal's identity.
    pub journal: String,
    /// Everything up to here has been read.
    pub seq: u64,
}

impl Cursor {
    /// The place after the event `seq` of `journal`.
    pub fn new(journal: impl Into<String>, seq: u64) -> Self {
        Self { journal: journal.into(), seq }
    }
}

/// What [`Subscription::next_update`] returns.
#[derive(Debug)]
#[non_exhaustive]
pub enum Update<'a> {
    /// An event, as the JSON that the journal holds, with any fields of later releases.
    Event(&'a str),
    /// The stored events have all been read.
    CaughtUp,
    /// The daemon went away. The next call waits for its return.
    Disconnected,
    /// The daemon is back, and reading goes on with no gap and no repeat.
    Reconnected,
}

/// An iterator over events, from [`Client::subscribe`](crate::Client::subscribe).
///
/// When following, it waits for a daemon that went away and resumes by cursor. If the cursor no
/// longer fits the journal, the next event is a `gap` that says so.
#[derive(Debug)]
pub struct Subscription {
    home: Home,
    timeout: Duration,
    filter: Filter,
    cursor: Cursor,
    /// The journal now being served, which the cursor adopts once the daemon has checked it.
    journal: String,
    link: Link,
}

#[derive(Debug)]
enum Link {
    Up(Connection),
    Down,
    Finished,
}

enum Line {
    Event,
    CaughtUp,
}

impl Subscription {
    pub(crate) fn open(home: Home, mut filter: Filter, timeout: Duration) -> Result<Self, Error> {
        let request = Request::Subscribe(filter.clone());
        let (mut connection, hello) = Connection::open(&home, request, timeout)?;
        let start = connection.expect(|reply| match reply {
            Reply::Bookmark(start) => Some(start),
            _ => None,
        })?;
        if filter.is_search() && !start.searches {
            let message =
                "this echod is too old to search; run `echo-ctl restart` after an upgrade";
            return Err(Error::Refused(Refusal::new("bad_request", message)));
        }
        connection.wait_forever();
        // A name or a prefix could mean another session by the time we reconnect.
        if start.session_id.is_some() {
            filter.session = start.session_id;
            filter.namesakes = false;
        }
        let journal = filter.journal.take().unwrap_or_else(|| hello.journal.clone());
        let cursor = Cursor { journal, seq: start.seq };
        let link = Link::Up(connection);
        Ok(Self { home, timeout, filter, cursor, journal: hello.journal, link })
    }

    /// How far reading has come.
    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    /// Like `next`, but leaves events unparsed and also reports on the connection.
    pub fn next_update(&mut self) -> Result<Option<Update<'_>>, Error> {
        let line = match self.link {
            Link::Finished => return Ok(None),
            Link::Down => return self.reconnect().map(|()| Some(Update::Reconnected)),
            Link::Up(_) => self.read(),
        };
        match line {
            Ok(Line::Event) => Ok(self.link.last_line().map(Update::Event)),
            Ok(Line::CaughtUp) => {
                if self.filter.no_follow {
                    self.link = Link::Finished;
                }
                Ok(Some(Update::CaughtUp))
            }
            Err(Error::Disconnected) if !self.filter.no_follow => {
                self.link = Link::Down;
                Ok(Some(Update::Disconnected))
            }
            Err(error) => {
                self.link = Link::Finished;
                Err(error)
            }
        }
    }

    fn read(&mut self) -> Result<Line, Error> {
        let Link::Up(connection) = &mut self.link else { return Err(Error::Disconnected) };
        loop {
            let text = connection.read_line()?;
            let (seq, line) = match event_seq(text) {
                Some(seq) => (seq, Some(Line::Event)),
                None => match parse_reply(text)? {
                    Reply::Bookmark(mark) => (mark.seq, mark.caught_up.then_some(Line::CaughtUp)),
                    _ => continue,
                },
            };
            self.cursor.seq = seq;
            self.cursor.journal.clone_from(&self.journal);
            if let Some(line) = line {
                return Ok(line);
            }
        }
    }

    fn reconnect(&mut self) -> Result<(), Error> {
        let filter = self.filter.clone().resume(self.cursor.clone());
        let mut pause = FIRST_RETRY;
        loop {
            match Self::open(self.home.clone(), filter.clone(), self.timeout) {
                Ok(resumed) => {
                    *self = resumed;
                    return Ok(());
                }
                Err(refused @ Error::Refused(_)) => {
                    self.link = Link::Finished;
                    return Err(refused);
                }
                Err(_) => std::thread::sleep(pause),
            }
            pause = SLOWEST_RETRY.min(pause * 2);
        }
    }
}

impl Link {
    fn last_line(&self) -> Option<&str> {
        match self {
            Self::Up(connection) => Some(connection.last_line()),
            Self::Down | Self::Finished => None,
        }
    }
}

impl Iterator for Subscription {
    type Item = Result<Event, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.next_update().transpose()? {
                Ok(Update::Event(json)) => return Some(parse(json)),
                Ok(_) => {}
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

/// An event's line always begins with its `seq`, and no other line does.
fn event_seq(line: &str) -> Option<u64> {
    line.strip_prefix(r#"{"seq":"#)?.split_once(',')?.0.parse().ok()
}
