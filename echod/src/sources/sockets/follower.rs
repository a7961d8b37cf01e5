//! Listens to the server of one config folder, and connects again when it is lost.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use echo_common::{Time, panes, server_answers};
use echo_platform::Process;
use echo_proto::Source;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::link::{Link, misunderstood};
use super::{Sockets, answer, withdraw_statuses};
use crate::adapters::{Conversation, Followed, Socket};
use crate::engine::processes::agent_process;
use crate::engine::{self, Batch, Content, Engine, Input, Requester, SessionSources};
use crate::model::{Observation, Origin};
use crate::sources::{ConfigDir, Inbox};
use crate::{FAULT, intake, unless_it_panics};

/// The pause between two attempts doubles from the first to the second.
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
/// How often a connection checks that it is still wanted, and asks about what is in doubt.
const CHECK: Duration = Duration::from_secs(2);
const WARNING: &str = "agent's server";
/// The kind of error for a message that the journal did not take.
const NOT_STORED: ErrorKind = ErrorKind::StorageFull;

pub(super) struct Follower {
    pub(super) dir: ConfigDir,
    /// The usual folder's server is also asked about sessions that have no transcript.
    is_usual: bool,
    socket: &'static dyn Socket,
    path: PathBuf,
    consent_file: PathBuf,
    engine: Arc<Engine>,
    inbox: Arc<Inbox>,
    sessions_changed: Notify,
}

impl Follower {
    pub(super) fn new(sockets: &Sockets, dir: ConfigDir, is_usual: bool) -> Option<Arc<Self>> {
        let socket = dir.adapter.socket()?;
        Some(Arc::new(Self {
            path: socket.path(&dir.path),
            consent_file: server_answers::consent_file(&sockets.home, dir.adapter.name()),
            engine: Arc::clone(&sockets.engine),
            inbox: Arc::clone(&sockets.inbox),
            sessions_changed: Notify::new(),
            dir,
            is_usual,
            socket,
        }))
    }

    pub(super) fn wake(&self) {
        self.sessions_changed.notify_one();
    }

    pub(super) async fn run(self: Arc<Self>) {
        loop {
            let mut pause = FIRST_RETRY;
            let mut connection = None;
            while !self.sessions().is_empty() {
                let ended = self
                    .listen(&mut pause, &mut connection)
                    .await
                    .inspect_err(|it| self.report(it));
                // After a failure of our own, the server still takes decisions.
                if !ended.is_err_and(|error| error.kind() == NOT_STORED) {
                    connection = None;
                }
                withdraw_statuses(&self.engine, |session| self.serves(session));
                tokio::select! {
                    () = sleep(pause) => pause = SLOWEST_RETRY.min(2 * pause),
                    () = self.sessions_changed.notified() => {}
                }
            }
            self.sessions_changed.notified().await;
        }
    }

    fn serves(&self, session: &SessionSources) -> bool {
        let is_here = |transcript: &PathBuf| {
            transcript.starts_with(&self.dir.path)
                || self.dir.path.canonicalize().is_ok_and(|real| transcript.starts_with(real))
        };
        session.agent == self.dir.adapter.name()
            && session.transcript.as_ref().map_or(self.is_usual, is_here)
    }

    fn sessions(&self) -> Vec<SessionSources> {
        let mut sessions = self.engine.sources(|it| it.agent() == self.dir.adapter.name());
        sessions.retain(|session| self.serves(session));
        sessions
    }

    /// Until the server hangs up. Hearing from it resets the `pause` before the next attempt.
    async fn listen(
        self: &Arc<Self>,
        pause: &mut Duration,
        connection: &mut Option<Arc<()>>,
    ) -> io::Result<()> {
        let mut link = Link::open(&self.path)?;
        let runs_sessions =
            |it: &Process| self.socket.runs_sessions(&echo_platform::arguments(it.pid));
        let server = link.server().filter(runs_sessions);
        let mut conversation = self.socket.begin();
        // What happened while nobody listened comes before what holds now.
        for session in self.sessions() {
            let _ = timeout(SLOWEST_RETRY, self.inbox.flush(session)).await;
        }
        let answer_due = Instant::now() + SLOWEST_RETRY;
        while self.follow_sessions(&mut *conversation, connection) {
            let check = Instant::now() + CHECK;
            loop {
                link.send(&mut *conversation).await?;
                tokio::select! {
                    received = link.receive() => received?,
                    () = self.sessions_changed.notified() => break,
                    () = sleep_until(check) => break,
                }
                let read = || self.read(&mut link, &mut *conversation, server.as_ref());
                let mut inputs = unless_it_panics(read).ok_or_else(|| misunderstood(FAULT))??;
                for input in &mut inputs {
                    locate_terminal(input, server.as_ref()).await;
                }
                if !inputs.is_empty() {
                    let batch = Batch { inputs, ..Batch::default() };
                    self.engine.commit(batch).map_err(|error| io::Error::new(NOT_STORED, error))?;
                    self.engine.set_warning(WARNING, None);
                    *pause = FIRST_RETRY;
                }
            }
            if !conversation.is_answered() && Instant::now() > answer_due {
                return Err(misunderstood("it does not answer"));
            }
        }
        Ok(())
    }

    /// Returns whether there are any. `connection` lives for as long as decisions may be sent.
    fn follow_sessions(
        self: &Arc<Self>,
        conversation: &mut dyn Conversation,
        connection: &mut Option<Arc<()>>,
    ) -> bool {
        let agent = self.dir.adapter.name();
        let unknown = self.engine.sources(|it| it.agent() == agent && !it.has_status());
        let in_doubt = self.engine.sources(|it| it.agent() == agent && it.has_hidden_request());
        let sessions = Vec::from_iter(self.sessions().into_iter().map(|session| Followed {
            has_status: unknown.iter().all(|it| it.session_id != session.session_id),
            is_in_doubt: in_doubt.iter().any(|it| it.session_id == session.session_id),
            id: session.session_id,
            subagents: session.subagents,
        }));
        conversation.follow(&sessions);
        if self.consent_file.exists() {
            let requester = self.requester(connection.get_or_insert_default());
            self.engine.answer_through(&requester, sessions.iter().map(|it| it.id.as_str()));
        } else {
            *connection = None;
        }
        !sessions.is_empty()
    }

    fn requester(self: &Arc<Self>, connection: &Arc<()>) -> Requester {
        // The engine keeps the requester, and must not keep itself alive by it.
        let follower = Arc::downgrade(self);
        let runtime = tokio::runtime::Handle::current();
        Requester::new(connection, move |handoff| match follower.upgrade() {
            Some(it) if it.consent_file.exists() => {
                runtime.spawn(async move {
                    answer::deliver(handoff, it.socket, &it.path, &it.engine).await
                });
            }
            _ => handoff.refuse("answers are off (`echo-ctl start --answers` turns them on)"),
        })
    }

    fn read(
        &self,
        link: &mut Link,
        conversation: &mut dyn Conversation,
        server: Option<&Process>,
    ) -> io::Result<Vec<Input>> {
        let adapter = self.dir.adapter;
        let mut inputs = Vec::new();
        while let Some(message) = link.take_message(conversation)? {
            match intake::parse(&message, &self.engine.redactor(), adapter.field_names()) {
                Ok((fields, marks)) => {
                    let mut origin = adapter.origin(Source::Status, Time::now(), marks);
                    let facts = conversation.read(fields, &mut origin).map_err(misunderstood)?;
                    origin.server = server.map(agent_process);
                    // A server may keep a session long after its user has left it.
                    if !facts.is_empty() && self.engine.sources_of(&origin.session_id).is_some() {
                        inputs.push(Observation { origin, facts }.into());
                    }
                }
                Err(why) => inputs
                    .push(Content::Rejected(format!("{}: {why}", self.describe_message())).into()),
            }
        }
        Ok(inputs)
    }

    fn report(&self, error: &io::Error) {
        let (path, loss) = (self.path.display(), self.socket.loss());
        match error.kind() {
            ErrorKind::InvalidData => self.engine.set_warning(
                WARNING,
                Some(format!(
                    "Cannot follow the {} server at {path}: {error}. {loss} A newer Echo may know it",
                    self.dir.adapter.name()
                )),
            ),
            ErrorKind::FileTooLarge => {
                let skipped = Content::Skipped(engine::oversized(&self.describe_message()));
                let _ = self.engine.commit(Input::from(skipped).into());
            }
            _ => tracing::debug!("cannot listen to {path}: {error}"),
        }
    }

    fn describe_message(&self) -> String {
        format!("a message from {}", self.path.display())
    }
}

/// Finds the process and the pane of a terminal that the server knows only by its port.
async fn locate_terminal(input: &mut Input, server: Option<&Process>) -> Option<()> {
    let Content::Observed(observation) = &mut input.content else { return None };
    let origin: &mut Origin = &mut observation.origin;
    let (port, server) = (origin.terminal_port?, server?.pid);
    let search = tokio::task::spawn_blocking(move || echo_platform::port_listener(port, server));
    let terminal = search.await.ok()??;
    let environment = echo_platform::environment(terminal.pid);
    let variable = |name: &str| echo_platform::variable_in(&environment, name).map(Into::into);
    origin.process = Some(agent_process(&terminal));
    origin.attended = Some(true);
    origin.tmux = panes::tmux(variable);
    origin.terminal = panes::terminal(variable);
    Some(())
}
