//! `echo-ctl wait`.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use echo_common::Time;
use echo_proto::{Client, Error, EventType, Filter, SessionState, SessionStatus, Status};

use crate::exit::Exit;
use crate::input::{selector, times};
use crate::queries::{self, query};
use crate::render::note;

/// How long the daemon may take to answer. Even `--timeout 0` gets one look at the state.
const MIN_REPLY_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_REPLY_TIMEOUT: Duration = Duration::from_secs(5);

const EXAMPLES: &str = "\
Examples:
  echo-ctl wait --for blocked && echo-ctl jump
  echo-ctl wait api --for idle --timeout 30m && make test
  echo-ctl wait api --for stopped,blocked --next

Exit status: 0 it holds, 1 the session ended first, 3 the daemon is not running, 4 timed out.";

/// Wait until a session is in a state
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A session's label, id or project, or the start of its label or id
    #[arg(value_name = "S", value_parser = selector)]
    session: Option<String>,
    /// The state to wait for, or several with commas between, of which any will do
    #[arg(long = "for", value_name = "STATE", value_delimiter = ',', required = true)]
    goals: Vec<Goal>,
    /// Ignore a state that holds now, until it has been left and reached again
    #[arg(long)]
    next: bool,
    /// Give up after this long: 30s, 10m, 1h30m
    #[arg(long, value_name = "D", value_parser = times::parse_duration, allow_hyphen_values = true)]
    timeout: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Goal {
    /// It waits for you. Without S: any session does
    Blocked,
    /// Its turn is over, and no background task runs. Without S: that holds of every session
    Idle,
    /// It is gone. Without S: every session is
    Ended,
    /// It is at work. Without S: any session is
    Working,
    /// Its turn is over, whatever runs on. Without S: every session's is
    Stopped,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let began = Instant::now();
        let reply_timeout =
            self.timeout.unwrap_or(MAX_REPLY_TIMEOUT).clamp(MIN_REPLY_TIMEOUT, MAX_REPLY_TIMEOUT);
        let client = Client::from_env()?.timeout(reply_timeout);
        let first = client.query(query(self.session.as_deref(), false))?;
        // A name or a prefix could come to mean another session while we wait.
        let named = self.session.and(first.sessions.first());
        let session_id = named.map(|one| one.key().into_owned());
        let host = named.and_then(|one| one.host.clone());
        let start_seq = first.daemon.head;
        let wanted = listed(&self.goals);
        let mut wait =
            Wait { client, goals: self.goals, session_id, host, start_seq, ignored: Vec::new() };
        if self.next {
            wait.ignored = wait.met(&first);
        }
        if wait.is_over(&first)? {
            return Ok(());
        }
        let may_have_stopped =
            first.sessions.first().is_some_and(|it| Goal::Working.holds_of(it) && !it.stopped);
        let (sender, outcome) = mpsc::channel();
        thread::spawn(move || sender.send(wait.until_over(may_have_stopped)));
        let Some(timeout) = self.timeout else { return outcome.recv()? };
        outcome.recv_timeout(timeout.saturating_sub(began.elapsed())).unwrap_or_else(|_| {
            note(format_args!("timed out waiting for the state {wanted}"));
            Err(Exit::TimedOut.into())
        })
    }
}

impl Goal {
    fn holds_of(self, session: &SessionStatus) -> bool {
        let is_idle = session.state == SessionState::Idle;
        match self {
            // What is stale may no longer hold.
            _ if session.stale => false,
            Self::Blocked => session.state == SessionState::Blocked,
            Self::Working => session.state == SessionState::Working,
            Self::Stopped => is_idle || session.stopped,
            Self::Idle => is_idle && session.background_tasks == 0,
            Self::Ended => session.state == SessionState::Ended,
        }
    }
}

fn listed(goals: &[Goal]) -> String {
    let names =
        goals.iter().filter_map(|goal| Some(goal.to_possible_value()?.get_name().to_owned()));
    Vec::from_iter(names).join(" or ")
}

/// A goal that holds. If a session reaches it again, that is a different `ReachedGoal`, for `--next`.
#[derive(PartialEq)]
struct ReachedGoal {
    goal: Goal,
    /// `None` if it holds of all sessions together.
    session_id: Option<String>,
    occurrence: Occurrence,
}

/// What distinguishes one time that a session reached a goal from the next.
#[derive(PartialEq)]
enum Occurrence {
    Block(String),
    Since(Time),
    /// Nothing does: the goal must be seen to stop holding in between.
    Unmarked,
}

struct Wait {
    client: Client,
    goals: Vec<Goal>,
    session_id: Option<String>,
    /// That session's.
    host: Option<String>,
    /// The journal's head when the wait began.
    start_seq: Option<u64>,
    /// For `--next`: what has held ever since then.
    ignored: Vec<ReachedGoal>,
}

impl Wait {
    /// A session that shows as working may already have ended its last turn, while a subagent runs
    /// on. If so, the wait counts from that turn's end.
    fn until_over(&mut self, may_have_stopped: bool) -> Result<()> {
        if let Some(id) = self.session_id.as_ref().filter(|_| may_have_stopped) {
            let types =
                [EventType::PromptSubmitted, EventType::ToolStarted, EventType::AgentStopped];
            let mut filter = Filter::new().session(id).types(types).no_follow();
            filter.last = Some(1);
            let latest = self.client.subscribe(filter);
            let stop = latest
                .into_iter()
                .flatten()
                .flatten()
                .find(|it| it.kind == EventType::AgentStopped);
            self.start_seq =
                stop.map_or(self.start_seq, |stop| self.start_seq.min(Some(stop.seq - 1)));
        }
        let mut connected = true;
        for status in
            queries::statuses(self.client.clone(), query(self.session_id.as_deref(), false))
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

    fn is_over(&mut self, status: &Status) -> Result<bool> {
        if let Some(host) = self.host.as_ref().filter(|_| status.sessions.is_empty()) {
            bail!("cannot go on waiting: {host} is no longer followed");
        }
        let met = self.met(status);
        let may_still_hold = |ignored: &ReachedGoal| {
            let mut stale = status.sessions.iter().filter(|session| session.stale);
            stale.any(|session| ignored.session_id.as_ref().is_none_or(|id| *id == session.key()))
        };
        self.ignored.retain(|ignored| met.contains(ignored) || may_still_hold(ignored));
        if met.iter().any(|met| !self.ignored.contains(met)) {
            return Ok(true);
        }
        let has_ended = status.sessions.iter().all(|session| session.state == SessionState::Ended);
        match &self.session_id {
            Some(id) if has_ended && !self.finished_a_turn(id)? => {
                bail!("session {id} has ended, so it will not become {}", listed(&self.goals))
            }
            session_id => Ok(session_id.is_some() && has_ended),
        }
    }

    fn met(&self, status: &Status) -> Vec<ReachedGoal> {
        let sessions = &status.sessions;
        let mut met = Vec::new();
        for &goal in &self.goals {
            let holders = sessions.iter().filter(|session| goal.holds_of(session));
            let is_for_any = matches!(goal, Goal::Blocked | Goal::Working);
            if is_for_any || self.session_id.is_some() && !sessions.is_empty() {
                met.extend(holders.flat_map(|session| occurrences(goal, session)));
            } else if holders.count() == sessions.len()
                && (self.session_id.is_none() || goal == Goal::Ended)
            {
                met.push(ReachedGoal { goal, session_id: None, occurrence: Occurrence::Unmarked });
            }
        }
        met
    }

    /// A headless run exits as soon as its turn is over, too soon for us to be sure to see it idle.
    fn finished_a_turn(&self, id: &str) -> Result<bool> {
        let wants = |goal| self.goals.contains(&goal);
        if !wants(Goal::Idle) && !wants(Goal::Stopped) {
            return Ok(false);
        }
        let types = [EventType::AgentStopped, EventType::SessionEnd];
        let ends = Filter::new().session(id).types(types).no_follow();
        let mut ends = self.client.subscribe(ends.after(self.start_seq.unwrap_or_default()))?;
        ends.try_fold(false, |finished, end| {
            let end = end.context("cannot tell how the session ended")?;
            let is_last = wants(Goal::Stopped) || end.background_tasks.unwrap_or_default() == 0;
            Ok(match end.kind {
                EventType::AgentStopped => finished || is_last,
                // One that died in mid-turn had gone back to work.
                _ => finished && end.stop_reason.is_none(),
            })
        })
    }
}

fn occurrences(goal: Goal, session: &SessionStatus) -> Vec<ReachedGoal> {
    let met = |occurrence| ReachedGoal { goal, session_id: Some(session.key().into()), occurrence };
    match goal {
        Goal::Blocked => session
            .blocks
            .iter()
            .filter_map(|it| it.block_id.clone())
            .map(Occurrence::Block)
            .map(met)
            .collect(),
        // It stays stopped while its subagents go from working to blocked and back.
        Goal::Stopped => vec![met(Occurrence::Unmarked)],
        _ => vec![met(Occurrence::Since(Time::from_unix(session.since)))],
    }
}
