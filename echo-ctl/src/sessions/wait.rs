//! `echo-ctl wait`.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use echo_proto::{Client, Error, EventType, Filter, SessionState, Status};

use super::{query, selector, times, watch};
use crate::exit::Exit;
use crate::render::note;

/// How long the daemon may take to answer. Even `--timeout 0` gets one look at the state.
const MIN_PATIENCE: Duration = Duration::from_secs(1);
const MAX_PATIENCE: Duration = Duration::from_secs(5);

const EXAMPLES: &str = "\
Examples:
  echo-ctl wait --for blocked && echo-ctl jump
  echo-ctl wait api --for idle --timeout 30m && make test

Exit status: 0 it holds, 1 the session ended first, 3 the daemon is not running, 4 timed out.";

/// Wait until a session is blocked, idle or ended
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A session's id, the start of one, or a project's name
    #[arg(value_name = "S", value_parser = selector)]
    session: Option<String>,
    /// The state to wait for
    #[arg(long = "for", value_name = "STATE")]
    goal: Goal,
    /// Give up after this long: 30s, 10m, 1h30m
    #[arg(long, value_name = "D", value_parser = times::parse_duration, allow_hyphen_values = true)]
    timeout: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
enum Goal {
    /// It waits for you. Without S: any session does
    Blocked,
    /// Its turn is over. Without S: no session is working or blocked
    Idle,
    /// It is gone. Without S: every session is
    Ended,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let began = Instant::now();
        let patience = self.timeout.unwrap_or(MAX_PATIENCE).clamp(MIN_PATIENCE, MAX_PATIENCE);
        let client = Client::from_env()?.timeout(patience);
        let first = client.query(query(self.session.as_deref(), false))?;
        // A name or a prefix could come to mean another session while we wait.
        let session_id = self.session.and(first.sessions.first()).map(|one| one.session_id.clone());
        let wait = Wait { client, goal: self.goal, session_id, began_at: first.daemon.head };
        if wait.is_over(&first)? {
            return Ok(());
        }
        let (sender, outcome) = mpsc::channel();
        thread::spawn(move || sender.send(wait.until_over()));
        let Some(timeout) = self.timeout else { return outcome.recv()? };
        outcome.recv_timeout(timeout.saturating_sub(began.elapsed())).unwrap_or_else(|_| {
            note(format_args!("timed out waiting for the state {}", self.goal.state()));
            Err(Exit::TimedOut.into())
        })
    }
}

impl Goal {
    fn state(self) -> SessionState {
        match self {
            Self::Blocked => SessionState::Blocked,
            Self::Idle => SessionState::Idle,
            Self::Ended => SessionState::Ended,
        }
    }
}

struct Wait {
    client: Client,
    goal: Goal,
    session_id: Option<String>,
    /// The journal's head when the wait began.
    began_at: Option<u64>,
}

impl Wait {
    fn until_over(&self) -> Result<()> {
        let mut connected = true;
        for status in watch::statuses(self.client.clone(), query(self.session_id.as_deref(), false))
        {
            match &status {
                Ok(status) if self.is_over(status)? => break,
                Err(Error::Refused(refusal)) => bail!("cannot go on waiting: {}", refusal.message),
                Err(_) if connected => note("lost the connection to echod; waiting to reconnect"),
                _ => {}
            }
            connected = status.is_ok();
        }
        Ok(())
    }

    fn is_over(&self, status: &Status) -> Result<bool> {
        let wanted = self.goal.state();
        let mut states = status.sessions.iter().map(|session| session.state);
        let Some(id) = &self.session_id else {
            return Ok(match self.goal {
                Goal::Blocked => states.any(|state| state == wanted),
                Goal::Idle | Goal::Ended => states.all(|state| state == wanted),
            });
        };
        match states.next().unwrap_or(SessionState::Ended) {
            state if state == wanted => Ok(true),
            SessionState::Ended if self.goal == Goal::Idle && self.finished_a_turn(id)? => Ok(true),
            SessionState::Ended => bail!("session {id} has ended, so it will not become {wanted}"),
            _ => Ok(false),
        }
    }

    /// A headless run exits as soon as its turn is over, too soon for us to be sure to see it idle.
    fn finished_a_turn(&self, id: &str) -> Result<bool> {
        let stops = Filter::new().session(id).types([EventType::AgentStopped]).no_follow();
        let mut stops = self.client.subscribe(stops.after(self.began_at.unwrap_or_default()))?;
        stops.try_fold(false, |finished, stop| {
            let stop = stop.context("cannot tell how the session ended")?;
            let is_last = stop.background_tasks.unwrap_or_default() == 0;
            Ok(finished || (stop.kind == EventType::AgentStopped && is_last))
        })
    }
}
