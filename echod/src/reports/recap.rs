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
    let (_, live) = engine.status(None);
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
        let id = &session.session_id;
        let Work { files, denials, .. } = match work.remove(id) {
            Some(work) => work,
            None => work_of(engine, id, since)?,
        };
        let is_just_working = session.state == SessionState::Working
            && !session.unseen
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
    let mut sessions =
        Vec::from_iter(live.iter().filter(|it| wanted.remove(&it.session_id)).cloned());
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
    feed.for_each_after(feed.before_time(since, feed.head())?, None, |event| {
        if let Some(id) = event.session_id
            && event.timestamp >= since
            && event.kind != EventType::SessionSeen
        {
            all.entry(id.into()).or_default().add(event);
        }
    })?;
    Ok(all)
}

/// With no time, since the user last set the session to work.
fn work_of(engine: &Engine, id: &str, since: Option<Time>) -> Result<Work> {
    let first = if since.is_some() { 0 } else { engine.work_began(id)? };
    let mut work = Work::default();
    engine.feed().for_each_after(first.saturating_sub(1), Some(id), |event| {
        if since.is_none_or(|since| event.timestamp >= since) {
            work.add(event);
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

impl Work {
    fn add(&mut self, stored: &StoredEvent) {
        let matters = matches!(stored.kind, EventType::ToolExecuted | EventType::AgentUnblocked);
        let Some(event) = matters.then(|| Brief::of(stored)).flatten() else { return };
        let is_change = event.outcome == Some(echo_proto::Outcome::Ok)
            && matches!(event.action, Some(Action::Edit | Action::Write));
        // A denial through Echo is reported twice, and the first report has its message.
        let is_denial = event.outcome == Some(echo_proto::Outcome::Denied)
            || event.decision == Some(Decision::Deny) && event.target.is_some();
        if is_change {
            self.files.extend(event.target.filter(|path| self.known_files.insert(path.clone())));
        } else if is_denial
            && let Ok(Event { target, summary, message, .. }) = parse_json(stored.json)
        {
            let target = target.unwrap_or(summary);
            if self.known_denials.insert(target.clone()) {
                self.denials.push(Denial { target, message });
            }
        }
    }
}
