//! The blocking client.

use std::collections::HashMap;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use crate::connection::{self, Connection};
use crate::wire::{BlockQuery, Decided, Reply, Request, StatusChanges, StatusQuery, Verdict};
use crate::{Error, Filter, Home, Review, SessionStatus, Status, Subscription};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// Talks to the daemon. Each call makes its own connection.
#[derive(Debug, Clone)]
pub struct Client {
    home: Home,
    timeout: Duration,
}

impl Client {
    /// A client of the daemon that the environment names.
    pub fn from_env() -> Result<Self, Error> {
        Home::from_env().map(Self::new)
    }

    /// A client of the daemon in `home`.
    pub fn new(home: Home) -> Self {
        Self { home, timeout: DEFAULT_TIMEOUT }
    }

    /// How long to wait for an answer, by default 5 s. Waiting for events has no limit.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.max(Duration::from_millis(1));
        self
    }

    /// The daemon's health and its live sessions.
    pub fn status(&self) -> Result<Status, Error> {
        self.query(StatusQuery::default())
    }

    /// The daemon's health and the sessions that `query` picks.
    pub fn query(&self, query: StatusQuery) -> Result<Status, Error> {
        self.open(Request::Status(query))?.expect(as_status)
    }

    /// The status now, and again whenever it changes.
    pub fn watch(&self, mut query: StatusQuery) -> Result<StatusWatch, Error> {
        query.watch = true;
        query.changes = true;
        let connection = Some(self.open(Request::Status(query))?);
        Ok(StatusWatch { connection, sessions: Vec::new() })
    }

    /// The events that pass `filter`. The daemon must be running now; it may restart later.
    pub fn subscribe(&self, filter: Filter) -> Result<Subscription, Error> {
        Subscription::open(self.home.clone(), filter, self.timeout)
    }

    /// The whole of an open block's request.
    pub fn review(&self, block_id: &str) -> Result<Review, Error> {
        let query = BlockQuery { block_id: block_id.to_owned(), redacted: false };
        self.open(Request::Show(query))?.expect(|reply| match reply {
            Reply::Review(review) => Some(*review),
            _ => None,
        })
    }

    /// Resolves one block. It succeeds only once the agent has the decision.
    pub fn decide(&self, verdict: Verdict) -> Result<Decided, Error> {
        self.open(Request::Decide(verdict))?.expect(|reply| match reply {
            Reply::Decided(decided) => Some(*decided),
            _ => None,
        })
    }

    /// Sends any request that has a single reply.
    pub fn request(&self, request: Request) -> Result<Reply, Error> {
        self.open(request)?.expect(|reply| (!matches!(reply, Reply::Unknown)).then_some(reply))
    }

    /// A bare connection to the socket, whose reads and writes give up after the timeout.
    pub fn connect(&self) -> Result<UnixStream, Error> {
        connection::connect(&self.home, self.timeout)
    }

    fn open(&self, request: Request) -> Result<Connection, Error> {
        Ok(Connection::open(&self.home, request, self.timeout)?.0)
    }
}

/// Successive states, from [`Client::watch`]. Quick changes may be merged into one.
///
/// It ends after its first error, such as [`Error::Disconnected`] when the daemon stops.
#[derive(Debug)]
pub struct StatusWatch {
    connection: Option<Connection>,
    /// As last reported. The daemon sends only what changes.
    sessions: Vec<SessionStatus>,
}

impl StatusWatch {
    fn apply(&mut self, reply: Reply) -> Option<Status> {
        let Reply::StatusChanges(StatusChanges { daemon, changed, order, hosts }) = reply else {
            return as_status(reply).inspect(|status| self.sessions.clone_from(&status.sessions));
        };
        let known = self.sessions.drain(..).chain(changed).map(|it| (it.key().into_owned(), it));
        let mut known: HashMap<_, _> = known.collect();
        self.sessions.extend(order.iter().filter_map(|key| known.remove(key)));
        Some(Status { daemon, sessions: self.sessions.clone(), hosts })
    }
}

impl Iterator for StatusWatch {
    type Item = Result<Status, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut connection = self.connection.take()?;
        let status = connection.expect(|reply| self.apply(reply));
        connection.wait_forever();
        self.connection = status.is_ok().then_some(connection);
        Some(status)
    }
}

fn as_status(reply: Reply) -> Option<Status> {
    match reply {
        Reply::Status(status) => Some(status),
        _ => None,
    }
}
