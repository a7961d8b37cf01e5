//! The socket. A connection's first line says what it is: a request of Echo's, or an agent.
//!
//! Hooks and agents are served on the main thread, next to the commit. Readers are moved to a
//! thread of their own, so that however many there are, they never stand in a hook's way.

mod admission;
mod agent;
mod attention;
mod decisions;
mod follow;
mod frames;
mod hook;
mod listener;
mod outgoing;
mod reports;
mod status;
mod subscribe;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use echo_common::Time;
use echo_common::spool::Spool;
use echo_platform::Peer;
use echo_proto::wire::{
    Greeting, Hello, MAX_GREETING_BYTES, PROTOCOL, Refusal, Reply, Request, StatusQuery,
};
use serde::Serialize;
use tokio::net::UnixStream;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::admission::{Admission, Ticket};
use self::frames::Frames;
use self::outgoing::Outgoing;
use crate::alerts::Alerts;
use crate::engine::{Content, Engine, Input};
use crate::hosts::Hosts;
use crate::intake::{Line, Streams};
use crate::sources::Inbox;

pub(crate) use listener::Listener;

/// How long accepting pauses when there is no room for another connection.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(20);

pub(crate) struct Server {
    engine: Arc<Engine>,
    collector: Arc<Inbox>,
    spool: Spool,
    alerts: Alerts,
    hosts: Arc<Hosts>,
    readers: Handle,
    admission: Arc<Admission>,
    large_inputs: Arc<Semaphore>,
    streams: Mutex<Streams>,
    /// Each decision under way holds a permit, so that a stop can wait for them all.
    deciding: Arc<Semaphore>,
    started_at: Instant,
}

impl Server {
    pub(crate) fn new(
        engine: &Arc<Engine>,
        collector: &Arc<Inbox>,
        spool: Spool,
        alerts: Alerts,
        hosts: &Arc<Hosts>,
        readers: Handle,
    ) -> Arc<Self> {
        Arc::new(Self {
            engine: Arc::clone(engine),
            collector: Arc::clone(collector),
            spool,
            alerts,
            hosts: Arc::clone(hosts),
            readers,
            admission: Admission::new(),
            large_inputs: frames::large_input_slots(),
            streams: Mutex::default(),
            deciding: Arc::new(Semaphore::new(decisions::MAX_DECISIONS as usize)),
            started_at: Instant::now(),
        })
    }

    /// Accepts for as long as it is polled. The connections outlive it, in `connections`.
    pub(crate) async fn accept(
        self: &Arc<Self>,
        listener: &Listener,
        connections: &mut JoinSet<()>,
    ) {
        loop {
            if self.admission.is_full() {
                self.make_room().await;
                continue;
            }
            tokio::select! {
                biased;
                Some(_) = connections.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok(stream) => drop(connections.spawn(Arc::clone(self).serve(stream, self.admission.admit()))),
                    Err(error) => {
                        self.engine.set_warning("socket", Some(format!("Cannot accept connections: {error}")));
                        self.make_room().await;
                        self.engine.set_warning("socket", None);
                    }
                },
            }
        }
    }

    async fn make_room(&self) {
        self.admission.evict_the_silent();
        tokio::time::sleep(ACCEPT_BACKOFF).await;
    }

    async fn serve(self: Arc<Self>, stream: UnixStream, mut ticket: Ticket) {
        let peer = match echo_platform::peer(&stream) {
            Ok(peer) if peer.is_our_user() => peer,
            other => {
                return tracing::warn!("turned away a connection from another user: {other:?}");
            }
        };
        let mut frames = Frames::new(&stream, &self.large_inputs);
        let Some(Ok(Some(first))) = ticket.unless_evicted(frames.line()).await else { return };
        let served = match greeting(&first) {
            None if self.admission.is_crowded() => self.turn_away_agent(&stream).await,
            None => agent::serve(&self, &stream, frames, first, peer).await,
            Some(Ok(Request::Hook(delivery))) => {
                hook::serve(&self, &stream, frames, delivery, peer).await
            }
            Some(Ok(
                Request::Subscribe(_)
                | Request::Follow(_)
                | Request::Status(StatusQuery { watch: true, .. }),
            )) if self.admission.is_crowded() => {
                send(&stream, &Reply::Error(Refusal::new("busy", self.admission.complaint()))).await
            }
            Some(Ok(request)) => {
                drop(frames);
                let permit = match request {
                    Request::Decide(_) => Some(Arc::clone(&self.deciding).try_acquire_owned()),
                    _ => None,
                };
                let Ok(permit) = permit.transpose() else { return };
                stream.into_std().map(|stream| {
                    self.readers.clone().spawn(async move {
                        let _held = (ticket, permit);
                        self.serve_reader(stream, request, peer).await
                    });
                })
            }
            Some(Err(refusal)) => send(&stream, &Reply::Error(refusal)).await,
        };
        if let Err(error) = served {
            tracing::debug!("a connection ended: {error}");
        }
    }

    /// An agent that waits for acknowledgements will send its messages again, but not every one does.
    async fn turn_away_agent(&self, stream: &UnixStream) -> io::Result<()> {
        let message = "Turned away a protocol agent: the table of connections is full".into();
        let minute = (Time::now().unix() / 60.0) as u64;
        let once = Some(format!("turned away {minute}").into_bytes());
        let _ = self
            .engine
            .commit(Input { once, ..Content::Lost { message, count: None }.into() }.into());
        send(stream, &Reply::Error(Refusal::new("busy", self.admission.complaint()))).await
    }

    async fn serve_reader(
        self: Arc<Self>,
        stream: std::os::unix::net::UnixStream,
        request: Request,
        peer: Peer,
    ) -> io::Result<()> {
        let stream = UnixStream::from_std(stream)?;
        let mut hello = Hello::default();
        hello.protocol = PROTOCOL;
        hello.version = crate::VERSION.into();
        hello.pid = std::process::id();
        hello.journal = self.engine.feed().id().into();
        hello.instance = Some(self.hosts.instance().into());
        send(&stream, &Reply::Hello(hello)).await?;
        let served = match request {
            Request::Status(query) => status::serve(&self, &stream, query).await,
            Request::Subscribe(filter) => subscribe::serve(&self.engine, &stream, filter).await,
            Request::Follow(follow) => follow::serve(&self, &stream, follow).await,
            Request::Show(query) => decisions::show(&self, &stream, query, peer.pid).await,
            Request::Decide(verdict) => decisions::decide(&self, &stream, verdict, peer.pid).await,
            Request::Seen(seen) => attention::seen(&self, &stream, seen, peer.pid).await,
            Request::Mute(mute) => attention::mute(&self, &stream, mute).await,
            Request::CheckSend(query) => {
                attention::check_send(&self, &stream, query, peer.pid).await
            }
            Request::Send(prompt) => attention::prompt(&self, &stream, prompt, peer.pid).await,
            Request::CheckCaller => attention::check_caller(&self, &stream, peer.pid).await,
            Request::Recap(query) => reports::recap(&self, &stream, query).await,
            Request::Stats(query) => reports::stats(&self, &stream, query).await,
            Request::AlertChannels => {
                Ok(send(&stream, &Reply::Channels(self.alerts.probe().await)).await?)
            }
            Request::AlertTest => {
                Ok(send(&stream, &Reply::Channels(self.alerts.test().await)).await?)
            }
            _ => Err(unknown_request("it is not served").into()),
        };
        match served {
            Ok(()) => Ok(()),
            Err(Failure::Socket(error)) => Err(error),
            Err(Failure::Refused(refusal)) => send(&stream, &Reply::Error(refusal)).await,
            Err(Failure::Journal(error)) => {
                let message = format!(
                    "cannot read the journal: {:#}; try again",
                    self.engine.check_for_corruption(error)
                );
                send(&stream, &Reply::Error(Refusal::new("journal", message))).await
            }
        }
    }
}

/// Why a reader's request ended early.
enum Failure {
    Socket(io::Error),
    Refused(Refusal),
    Journal(anyhow::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Socket(error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Journal(error)
    }
}

/// `None` if the line does not claim to be a greeting.
fn greeting(line: &Line) -> Option<Result<Request, Refusal>> {
    #[derive(serde::Deserialize)]
    struct Claim {
        echo: serde_json::Value,
    }

    let Line::Whole(line) = line else { return None };
    let line = Some(line).filter(|line| line.len() <= MAX_GREETING_BYTES)?;
    match serde_json::from_slice::<Greeting>(line) {
        Ok(greeting) if greeting.echo == PROTOCOL => Some(Ok(greeting.request)),
        parsed => Some(Err(match (serde_json::from_slice::<Claim>(line).ok()?.echo, parsed) {
            (version, Err(error)) if version == PROTOCOL => unknown_request(&error.to_string()),
            (version, _) => {
                let message = format!(
                    "echod speaks protocol {PROTOCOL}, not {version}; run `echo-ctl restart` after an upgrade"
                );
                Refusal::new("unsupported_protocol", message)
            }
        })),
    }
}

fn unknown_request(why: &str) -> Refusal {
    let message = format!("echod {} does not understand this request: {why}", crate::VERSION);
    Refusal::new("bad_request", message)
}

async fn send(stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    Outgoing::new(stream).send(message).await
}
