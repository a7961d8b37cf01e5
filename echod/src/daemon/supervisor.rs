//! Keeps an `echo-ctl` running that uses the network, and shows its trouble in the status. The
//! daemon itself opens no connection.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use std::{io, iter};

use echo_common::host::link::one_line;
use echo_common::supervised::Report;
use echo_proto::Home;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdout, Command};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::child::{self, Backoff, Group, STEADY};
use crate::engine::{Content, Engine, Input};

/// After a failure, how long the next child must run without one for the warning to go.
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(3);

/// `None` while all is well.
type Trouble = Option<String>;

#[derive(Clone)]
pub(super) struct Job {
    /// The arguments of `echo-ctl`.
    pub(super) command: &'static [&'static str],
    /// What the log calls it.
    pub(super) name: &'static str,
    /// What its warnings begin with.
    pub(super) failure: &'static str,
    pub(super) engine: Arc<Engine>,
    pub(super) home: Home,
}

pub(super) struct Supervisor {
    job: Job,
    /// As JSON. Absent while the job is off.
    settings: Option<String>,
    /// Has the job's task, if there is one.
    task: JoinSet<()>,
}

impl Supervisor {
    pub(super) fn new(job: Job) -> Self {
        Self { job, settings: None, task: JoinSet::new() }
    }

    /// Stops the child if the settings have changed, and with any starts another once `ready`.
    pub(super) async fn configure(
        &mut self,
        settings: Option<impl Serialize>,
        ready: impl Future<Output = ()> + Send + 'static,
    ) {
        let settings = settings.and_then(|it| serde_json::to_string(&it).ok());
        if settings == self.settings {
            return;
        }
        self.settings.clone_from(&settings);
        self.task.shutdown().await;
        self.job.warn(None);
        if let Some(settings) = settings {
            let job = self.job.clone();
            self.task.spawn(async move {
                ready.await;
                job.keep_running(&settings).await;
            });
        }
    }
}

impl Job {
    async fn keep_running(&self, settings: &str) {
        let mut backoff = Backoff::default();
        for has_failed in iter::once(false).chain(iter::repeat(true)) {
            let began = Instant::now();
            let why = self.run(settings, has_failed).await;
            let why =
                why.unwrap_or_else(|error| format!("cannot run echo-ctl beside echod: {error}"));
            self.warn(Some(why));
            backoff.wait(began.elapsed(), began.elapsed() > STEADY).await;
        }
    }

    /// Returns why it ended.
    async fn run(&self, settings: &str, has_failed: bool) -> io::Result<String> {
        let mut command = Command::new(child::ctl()?);
        command.args(self.command).env("ECHO_HOME", self.home.dir()).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut group = Group(command.spawn()?);
        let pipes = group.0.stdin.take().zip(group.0.stdout.take());
        // It exits when its input closes, and so never outlives us.
        let (mut stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        stdin.write_all(format!("{settings}\n").as_bytes()).await?;

        let mut errors = Vec::new();
        let show_health = async {
            let mut lines = BufReader::new(stdout).lines();
            let mut health = self.next_health(&mut lines).await;
            // It says that all is well before it has sent anything.
            if has_failed && health == Some(None) {
                health = timeout(FIRST_REQUEST_TIME, self.next_health(&mut lines))
                    .await
                    .unwrap_or(health);
            }
            while let Some(trouble) = health {
                self.warn(trouble);
                health = self.next_health(&mut lines).await;
            }
        };
        tokio::join!(show_health, child::read_errors(group.0.stderr.take(), &mut errors));
        let exit = group.0.wait().await?;
        let errors = String::from_utf8_lossy(&errors);
        let last_words = errors.lines().next_back().map(|it| it.trim_start_matches("echo-ctl: "));
        Ok(last_words.map_or_else(|| format!("echo-ctl ended with {exit}"), Into::into))
    }

    /// The child's next trouble, or the end of it. Rejected replies are counted on the way.
    async fn next_health(&self, lines: &mut Lines<BufReader<ChildStdout>>) -> Option<Trouble> {
        loop {
            match serde_json::from_str(&lines.next_line().await.ok()??) {
                Ok(Report::Well) => return Some(None),
                Ok(Report::Trouble(why)) => return Some(Some(why)),
                // A journal that cannot be written has a warning of its own.
                Ok(Report::RejectedReply(cause)) => {
                    _ = self.engine.commit(Input::from(Content::RejectedReply(cause)).into());
                }
                // The child may be of a later release.
                Err(_) => {}
            }
        }
    }

    fn warn(&self, trouble: Trouble) {
        let warning = trouble.map(|why| format!("{}: {}", self.failure, one_line(&why)));
        self.engine.set_warning(self.name, warning);
    }
}
