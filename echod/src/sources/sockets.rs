//! Listens to an agent's own server, for as long as that agent has a live session.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use echo_common::Time;
use echo_proto::Source;
use echo_proto::wire::MAX_INPUT_BYTES;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::config_dirs::ConfigDir;
use super::status_files::unknown_status;
use crate::adapters::{Adapter, Conversation, Socket};
use crate::engine::{self, Batch, Content, Engine, Input};
use crate::model::Observation;
use crate::{FAULT, intake, unless_it_panics};

/// The pause between two attempts doubles from the first to the second.
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a silent connection checks that it is still wanted.
const IDLE_CHECK: Duration = Duration::from_mins(1);
const READ_BYTES: usize = 16 << 10;

/// One for each agent that has a socket.
pub(super) struct Sockets(Vec<Arc<Follower>>);

struct Follower {
    engine: Arc<Engine>,
    adapter: &'static dyn Adapter,
    socket: &'static dyn Socket,
    path: PathBuf,
    has_session: Notify,
}

impl Sockets {
    pub(super) fn start(engine: &Arc<Engine>, dirs: &[ConfigDir], runtime: &Handle) -> Self {
        let start = |&ConfigDir { adapter, ref path }| {
            let socket = adapter.socket()?;
            let follower = Arc::new(Follower {
                engine: Arc::clone(engine),
                adapter,
                socket,
                path: socket.path(path),
                has_session: Notify::new(),
            });
            runtime.spawn(Arc::clone(&follower).run());
            Some(follower)
        };
        Self(dirs.iter().filter_map(start).collect())
    }

    pub(super) fn note_session_of(&self, agent: &str) {
        for follower in self.0.iter().filter(|follower| follower.adapter.name() == agent) {
            follower.has_session.notify_one();
        }
    }
}

impl Follower {
    async fn run(self: Arc<Self>) {
        loop {
            self.has_session.notified().await;
            let mut pause = FIRST_RETRY;
            while self.is_wanted() {
                if let Err(error) = self.listen(&mut pause).await {
                    tracing::debug!("cannot listen to {:?}: {error:#}", self.path);
                }
                self.withdraw_statuses();
                sleep(pause).await;
                pause = SLOWEST_RETRY.min(2 * pause);
            }
        }
    }

    fn is_wanted(&self) -> bool {
        !self.engine.sources(|session| session.agent() == self.adapter.name()).is_empty()
    }

    /// What the server last said no longer holds. If this cannot be stored, the next attempt does it.
    fn withdraw_statuses(&self) {
        let is_ours =
            |agent: &str| agent == self.adapter.name() && self.adapter.status_files().is_none();
        let sessions = self.engine.sources(|it| it.has_status() && is_ours(it.agent()));
        let _ = self.commit(sessions.into_iter().map(unknown_status).collect());
    }

    /// Until the server hangs up. Hearing from it resets the `pause` before the next attempt.
    async fn listen(&self, pause: &mut Duration) -> Result<()> {
        let mut stream = UnixStream::from_std(echo_platform::connect(&self.path)?)?;
        let mut conversation = self.socket.begin();
        let mut received = Vec::new();
        while self.is_wanted() {
            timeout(WRITE_TIMEOUT, stream.write_all(&conversation.take_output())).await??;
            received.reserve(READ_BYTES);
            let Ok(read) = timeout(IDLE_CHECK, stream.read_buf(&mut received)).await else {
                continue;
            };
            ensure!(read? > 0, io::Error::from(ErrorKind::UnexpectedEof));
            let inputs = unless_it_panics(|| self.take_messages(&mut *conversation, &mut received));
            let Some(inputs) = inputs else {
                return self.skip(format!("{} {FAULT}", self.describe_message()));
            };
            if !inputs.is_empty() {
                self.commit(inputs)?;
                *pause = FIRST_RETRY;
            }
            if received.len() > MAX_INPUT_BYTES {
                return self.skip(engine::oversized(&self.describe_message()));
            }
        }
        Ok(())
    }

    fn take_messages(
        &self,
        conversation: &mut dyn Conversation,
        received: &mut Vec<u8>,
    ) -> Vec<Input> {
        let mut inputs = Vec::new();
        while let Some(message) = conversation.take_message(received) {
            match intake::parse(&message, &self.engine.redactor(), self.adapter.field_names()) {
                Ok((fields, marks)) => {
                    let mut origin = self.adapter.origin(Source::Status, Time::now(), marks);
                    let facts = conversation.read(fields, &mut origin);
                    if !facts.is_empty() && !origin.session_id.is_empty() {
                        inputs.push(Observation { origin, facts }.into());
                    }
                }
                Err(why) => {
                    let what = format!("{}: {why}", self.describe_message());
                    inputs.push(Content::Rejected(what).into());
                }
            }
        }
        inputs
    }

    fn describe_message(&self) -> String {
        format!("a message from {}", self.path.display())
    }

    fn skip(&self, what: String) -> Result<()> {
        self.commit(vec![Content::Skipped(what).into()])
    }

    fn commit(&self, inputs: Vec<Input>) -> Result<()> {
        if inputs.is_empty() {
            Ok(())
        } else {
            self.engine.commit(Batch { inputs, ..Batch::default() })
        }
    }
}
