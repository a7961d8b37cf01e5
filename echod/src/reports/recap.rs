//! For each session: how its work ended, which files it changed, and what it was denied.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use echo_common::Time;
use echo_common::label::Labels;
use echo_common::reports::{Denial, Outcome, Recap, SessionRecap};
use echo_proto::{Action, Decision, Event, EventType, SessionState, SessionStatus};

use super::Brief;
use crate::engine::{Engine, by_urgency};
use crate::journal::{StoredEvent, parse_json};

/// By default a recap has only so many of the sessions that ended unseen, and none older than this.
const MAX_ENDED: usize = 20;
const MAX_ENDED_AGE: Duration = Duration::from_hours(24);

/// With neither a session nor a time, it has what the user has not seen.
pub(crate) fn recap(engine: &Engine, only: Option<&str>, since: Option<Time>) -> Result<Recap> {
    let live = engine.status(None).sessions;
    let mut recap = Recap::default();
    let mut work = HashMap::new();
    let mut sessions = match (only, since) {
        (Some(id), _) => with_ids(engine, &live, vec![id.into()])?,
        (None, Some(since)) => {
            work = work_since(engine, since)?;
            with_ids(engine, &live, work.keys().cloned().collect())?
        }
        (None, None) => {
            let mut ended = ended_unseen(engine)?;
            recap.has_earlier = ended.len() > MAX_ENDED;
            ended.truncate(MAX_ENDED);
            let has_news = |it: &&SessionStatus| it.unseen || it.state != SessionState::Idle;
            live.iter().filter(has_news).cloned().chain(ended).collect()
        }
    };
    sessions.sort_by(by_urgency);
    let labels = Labels::among(live.iter().chain(&sessions));
    for session in sessions {
        let id = &*session.key();
        let Work { files, denials, .. } = match work.remove(id) {
            Some(work) => work,
            None => work_of(engine, id, since)?,
        };
        let is_just_working = session.state == SessionState::Working
            && !session.unseen
            && !session.stale
            && files.is_empty()
            && denials.is_empty();
        if !is_just_working || only.is_some() || since.is_some() {
            let label = labels.of(&session).to_string();
            let outcome = Outcome::of(&session);
            recap.sessions.push(SessionRecap {
                label,
                outcome,
                session,
                files_changed: files,
                denials,
            });
        }
    }
    Ok(recap)
}

fn with_ids(
    engine: &Engine,
    live: &[SessionStatus],
    ids: Vec<String>,
) -> Result<Vec<SessionStatus>> {
    let mut wanted = HashSet::<_>::from_iter(ids);
    let mut sessions = Vec::from_iter(live.iter().filter(|it| wanted.remove(&*it.key())).cloned());
    sessions.extend(engine.stored_sessions(&Vec::from_iter(wanted))?);
    Ok(sessions)
}

/// The latest first, and one more than are shown.
fn ended_unseen(engine: &Engine) -> Result<Vec<SessionStatus>> {
    let ids = engine.feed().read_sessions(|table| table.ended_unseen(MAX_ENDED + 1))?;
    let mut ended = engine.stored_sessions(&ids)?;
    ended.retain(|session| Time::from_unix(session.since) >= Time::now() - MAX_ENDED_AGE);
    Ok(ended)
}

/// Of every session that has had an event since then.
fn work_since(engine: &Engine, since: Time) -> Result<HashMap<String, Work>> {
    let feed = engine.feed();
    let mut all = HashMap::<String, Work>::new();
    let pick = |event: &StoredEvent| {
        let is_wanted = event.timestamp >= since && event.kind != EventType::SessionSeen;
        Some((event.session_id.filter(|_| is_wanted)?.to_owned(), Deed::of(event)))
    };
    let add = |(id, deed)| all.entry(id).or_default().add(deed);
    feed.sweep(feed.before_time(since, feed.head())?, pick, add)?;
    Ok(all)
}

/// With no time, since the user last set the session to work.
fn work_of(engine: &Engine, id: &str, since: Option<Time>) -> Result<Work> {
    let far = engine.far_session(id)?;
    let since = since.or(far.map(|far| far.work_began));
    let first = if since.is_some() { 0 } else { engine.work_began(id)? };
    let mut work = Work::default();
    engine.feed().each_of_session(id, first.saturating_sub(1), |event| {
        if since.is_none_or(|since| event.timestamp >= since) {
            work.add(Deed::of(event));
        }
    })?;
    Ok(work)
}

#[derive(Default)]
struct Work {
    files: Vec<String>,
    known_files: HashSet<String>,
    denials: Vec<Denial>,
    known_denials: HashSet<String>,
}

enum Deed {
    Changed(Vec<String>),
    Denied(Denial),
}

impl Work {
    fn add(&mut self, deed: Option<Deed>) {
        match deed {
            Some(Deed::Changed(paths)) => self
                .files
                .extend(paths.into_iter().filter(|it| self.known_files.insert(it.clone()))),
            Some(Deed::Denied(it)) if self.known_denials.insert(it.target.clone()) => {
                self.denials.push(it)
            }
            _ => {}
        }
    }
}

impl Deed {
    fn of(stored: &StoredEvent) -> Option<Self> {
        let matters = matches!(stored.kind, EventType::ToolExecuted | EventType::AgentUnblocked);
        let event = matters.then(|| Brief::of(stored.json))??;
        let is_change = matches!(event.action, Some(Action::Edit | Action::Write));
        // A denial through Echo is reported twice, and the first report has its message.
        let is_denial = event.outcome == Some(echo_proto::Outcome::Denied)
            || event.decision == Some(Decision::Deny) && event.target.is_some();
        if is_denial {
            let Event { target, summary, message, .. } = parse_json(stored.json).ok()?;
            return Some(Self::Denied(Denial { target: target.unwrap_or(summary), message }));
        }
        (is_change && event.outcome == Some(echo_proto::Outcome::Ok))
            .then(|| Self::Changed(event.target.into_iter().chain(event.targets).collect()))
    }
}
