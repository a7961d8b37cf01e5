mod blocks;
mod looking;
mod mutes;
mod one_shots;
mod wording;

use echo_proto::{SessionState, TmuxPane};
use serde_json::{Value, json};

use super::*;
use crate::alerts::notification::Action;

const START: Time = Time::from_unix(1_800_000_000.0);

/// A planner, and the little of the engine and the watcher that it needs.
struct Harness {
    planner: Planner,
    open: Vec<Event>,
    sessions: BTreeMap<String, SessionStatus>,
    /// What tmux would answer, and how often it was asked.
    viewers: Vec<Viewer>,
    times_asked: usize,
    seq: u64,
    now: Time,
    sent: Vec<Sent>,
}

struct Sent {
    since_start: Duration,
    notification: Notification,
}

impl Harness {
    fn new() -> Self {
        Self::with(config::Alerts::default())
    }

    fn with(config: config::Alerts) -> Self {
        let one_shots = OneShots::default().resume(&config, 0, START);
        let mut planner = Planner::new(config, Vec::new(), one_shots, START);
        planner.finish_catch_up(&[], START);
        Self {
            planner,
            open: Vec::new(),
            sessions: BTreeMap::new(),
            viewers: Vec::new(),
            times_asked: 0,
            seq: 0,
            now: START,
            sent: Vec::new(),
        }
    }

    fn emit(&mut self, session: &str, kind: &str, fields: Value) {
        self.seq += 1;
        let mut event = json!({
            "seq": self.seq, "type": kind, "timestamp": self.now, "session_id": session,
            "project": session, "block_id": session, "agent": "test", "source": "hook",
            "summary": kind,
        });
        event.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
        let event: Event = serde_json::from_value(event).unwrap();
        match event.kind {
            EventType::AgentBlocked => self.open.push(event.clone()),
            EventType::AgentUnblocked => self.open.retain(|open| open.block_id != event.block_id),
            _ => {}
        }
        let status = self.sessions.entry(session.into()).or_default();
        let is_idle = event.kind == EventType::AgentStopped && fields["goes_on"] != true;
        status.state = if is_idle { SessionState::Idle } else { SessionState::Working };
        status.session_id = session.into();
        status.project = Some(session.into());
        status.tmux = Some(pane(session));
        status.since = self.now.unix();
        status.stopped = is_idle || fields["subagents"] == true;
        if event.kind == EventType::SessionEnd {
            self.sessions.remove(session);
        }
        self.planner.observe(event, self.now);
        self.plan();
    }

    fn block(&mut self, session: &str) {
        self.emit(session, "agent_blocked", Value::Null);
    }

    fn unblock(&mut self, session: &str) {
        self.emit(session, "agent_unblocked", Value::Null);
    }

    fn snapshot(&self) -> Vec<SessionStatus> {
        let mut sessions = Vec::from_iter(self.sessions.values().cloned());
        for session in &mut sessions {
            let is_its = |block: &&Event| block.session_id.as_ref() == Some(&session.session_id);
            session.blocks = self.open.iter().filter(is_its).cloned().collect();
            session.muted_until.take_if(|until| *until <= self.now.unix());
        }
        sessions
    }

    /// Changes a session in a way that no event reports.
    fn change(&mut self, session: &str, change: impl FnOnce(&mut SessionStatus)) {
        let status = self.sessions.entry(session.into()).or_default();
        status.session_id = session.into();
        change(status);
        self.plan();
    }

    /// For this many seconds. Zero unmutes.
    fn mute(&mut self, session: &str, seconds: f64) {
        let until = self.now.unix() + seconds;
        self.change(session, |status| status.muted_until = Some(until));
    }

    /// The marks of the session's pane: waiting, done and failed.
    fn marks(&self, session: &str) -> [usize; 3] {
        let marks = self.planner.marks(&self.snapshot());
        let counts = marks.values().find_map(|panes| panes.get(session)).copied();
        counts.map_or([0; 3], |Counts { waiting, done, failed }| [waiting, done, failed])
    }

    fn last(&self) -> &Notification {
        &self.sent.last().unwrap().notification
    }

    fn plan(&mut self) {
        let sessions = self.snapshot();
        let panes = self.planner.panes_to_check(&sessions, self.now);
        self.times_asked += usize::from(!panes.is_empty());
        let viewers = Viewers(if panes.is_empty() { Vec::new() } else { self.viewers.clone() });
        for notification in self.planner.plan(&sessions, &viewers, self.now) {
            if notification.action == Action::Clear {
                self.planner.forget(notification.id);
            }
            self.sent.push(Sent { since_start: self.now.since(START), notification });
        }
    }

    fn pass(&mut self, seconds: f64) {
        let end = self.now + Duration::from_secs_f64(seconds);
        while let Some(due) = self.planner.next_due().filter(|&due| due <= end) {
            assert!(due > self.now, "the watcher would spin");
            self.now = due;
            self.plan();
        }
        self.now = end;
    }

    fn restart(&mut self) {
        let raised = serde_json::from_value(json!(self.planner.raised())).unwrap();
        let one_shots: OneShots = serde_json::from_value(json!(self.planner.one_shots())).unwrap();
        let config = self.planner.config.clone();
        let one_shots = one_shots.resume(&config, self.seq, self.now);
        self.planner = Planner::new(config, raised, one_shots, self.now);
        self.planner.finish_catch_up(&[], self.now);
        self.plan();
    }

    fn history(&self) -> Vec<String> {
        let describe = |Sent { since_start, notification }: &Sent| {
            let at = since_start.as_secs_f64();
            let projects =
                notification.subjects.iter().filter_map(|about| about.event.project.clone());
            format!(
                "{at} {:?} #{} {}",
                notification.action,
                notification.id,
                projects.collect::<String>()
            )
        };
        self.sent.iter().map(|sent| describe(sent).trim_end().to_owned()).collect()
    }
}

/// Each session has a pane of its own name.
fn pane(session: &str) -> TmuxPane {
    serde_json::from_value(json!({"socket": "/tmux", "pane": session})).unwrap()
}
