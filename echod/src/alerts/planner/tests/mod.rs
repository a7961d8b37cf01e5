mod looking;
mod mutes;
mod wording;

use echo_proto::SessionState;
use proptest::prelude::*;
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

#[test]
fn a_block_is_raised_reminded_and_cleared_across_restarts() {
    let mut harness = Harness::new();
    harness.block("a");
    for seconds in [1.0, 99.0, 300.0] {
        harness.pass(seconds);
        harness.restart();
    }
    harness.unblock("a");
    assert_eq!(
        harness.history(),
        ["3 Raise #1 a", "100 Redraw #1 a", "303 Remind #1 a", "400 Redraw #1 a", "400 Clear #1"]
    );
    assert_eq!(harness.planner.next_due(), None);
}

#[test]
fn quick_and_unwanted_blocks_raise_nothing() {
    let mut harness = Harness::new();
    harness.emit("idle", "agent_blocked", json!({"block_reason": "idle_prompt"}));
    harness.block("a");
    harness.pass(2.5);
    harness.unblock("a");
    assert_eq!((harness.planner.next_due(), harness.history()), (None, vec![]));
}

#[test]
fn reminders_can_be_switched_off() {
    let mut harness =
        Harness::with(config::Alerts { remind: Default::default(), ..Default::default() });
    harness.block("a");
    harness.pass(3.0);
    assert_eq!(
        (harness.planner.next_due(), harness.history()),
        (None, vec!["3 Raise #1 a".into()])
    );
}

#[test]
fn a_burst_is_one_alert_whose_reminders_name_only_open_blocks() {
    let mut harness = Harness::new();
    for session in ["a", "b", "c"] {
        harness.block(session);
        harness.pass(0.25);
    }
    harness.pass(9.25);
    harness.unblock("a");
    harness.pass(300.0);
    assert_eq!(
        harness.history(),
        ["3.5 Raise #1 abc", "10 Redraw #1 bc", "303.5 Clear #1", "303.5 Raise #2 bc"]
    );
}

#[test]
fn a_protocol_agent_is_timed_by_our_clock() {
    let mut harness = Harness::new();
    let ancient = json!({"source": "protocol", "timestamp": 1.0});
    harness.emit("a", "agent_blocked", ancient.clone());
    harness.emit("b", "agent_error", ancient);
    harness.pass(5.0);
    assert_eq!(harness.history(), ["0.25 Raise #2 b", "3 Raise #1 a"]);
}

#[test]
fn only_a_long_turn_that_is_really_over_is_reported() {
    let mut harness = Harness::new();
    for session in ["short", "long", "background", "interrupted", "attended", "hooked"] {
        harness.emit(session, "prompt_submitted", Value::Null);
    }
    harness.pass(5.0);
    harness.emit("short", "agent_stopped", Value::Null);
    harness.pass(55.0);
    harness.emit("attended", "agent_unblocked", json!({"waited_ms": 4000}));
    harness.emit("attended", "agent_stopped", Value::Null);
    harness.emit("hooked", "agent_unblocked", json!({"waited_ms": 80}));
    harness.emit("hooked", "agent_stopped", Value::Null);
    harness.emit("interrupted", "agent_stopped", json!({"stop_reason": "interrupted"}));
    harness.emit("background", "agent_stopped", json!({"background_tasks": 1, "goes_on": true}));
    harness.emit("long", "agent_stopped", Value::Null);
    harness.pass(10.0);
    harness.emit("background", "agent_stopped", json!({"background_tasks": 0}));
    harness.pass(1.0);
    assert_eq!(
        harness.history(),
        ["60.25 Raise #11 hooked", "60.25 Raise #14 long", "70.25 Raise #15 background"]
    );
}

#[test]
fn the_shortest_turn_that_is_reported_can_be_set_and_changed() {
    let after = |seconds| config::Alerts {
        finished_after: Duration::from_secs(seconds),
        ..Default::default()
    };
    let mut harness = Harness::with(after(0));
    for (shortest, length) in [(0, 0.0), (100, 99.0), (100, 100.0)] {
        harness.emit("a", "prompt_submitted", Value::Null);
        harness.planner.reconfigure(after(shortest));
        harness.pass(length);
        harness.emit("a", "agent_stopped", Value::Null);
        harness.pass(1.0);
    }
    assert_eq!(harness.history(), ["0.25 Raise #2 a", "201.25 Raise #6 a"]);
}

#[test]
fn a_new_configuration_applies_to_the_blocks_that_are_open() {
    let slow = config::Alerts { after: Duration::from_hours(1), ..Default::default() };
    let mut harness = Harness::with(slow);
    harness.block("a");
    for config in [Default::default(), config::Alerts { on: Vec::new(), ..Default::default() }] {
        harness.pass(10.0);
        harness.planner.reconfigure(config);
        harness.plan();
    }
    harness.pass(980.0);
    harness.unblock("a");
    assert_eq!(harness.history(), ["10.25 Raise #1 a", "1000 Clear #1"]);
}

#[test]
fn an_idle_session_is_marked_for_as_long_as_it_is_unseen() {
    let mut harness = Harness::new();
    harness.emit("a", "agent_stopped", Value::Null);
    assert_eq!(harness.marks("a"), [0, 0, 0]);
    harness.change("a", |status| status.unseen = true);
    harness.mute("a", 60.0);
    assert_eq!(harness.marks("a"), [0, 1, 0]);
    harness.change("a", |status| status.stop_reason = Some(echo_proto::StopReason::Error));
    assert_eq!(harness.marks("a"), [0, 0, 1]);
    // Its subagents run on.
    harness.change("a", |status| status.state = SessionState::Working);
    assert_eq!(harness.marks("a"), [0, 0, 0]);
}

#[test]
fn errors_are_reported_once_while_fresh_and_a_storm_is_paced() {
    let mut harness = Harness::new();
    harness.emit("old", "agent_error", json!({"timestamp": START - Duration::from_secs(1)}));
    harness.emit("mild", "agent_error", json!({"severity": "warning"}));
    harness.emit("a", "agent_error", Value::Null);
    harness.emit("a", "agent_stopped", json!({"stop_reason": "error"}));
    for _ in 0..10 {
        harness.pass(2.0);
        harness.emit("b", "agent_error", Value::Null);
    }
    harness.pass(100.0);
    assert_eq!(harness.history(), ["0.25 Raise #3 a", "2.25 Raise #5 b", "32.25 Raise #14 b"]);
}

#[test]
fn the_clock_runs_on_across_stops_that_are_only_hints_and_across_a_restart() {
    let mut harness = Harness::new();
    harness.emit("a", "prompt_submitted", Value::Null);
    for _ in 0..2 {
        harness.pass(16.0);
        harness.emit("a", "agent_stopped", json!({"goes_on": true}));
        harness.restart();
    }
    harness.pass(3.0);
    harness.emit("a", "agent_stopped", Value::Null);
    harness.restart();
    harness.pass(5.0);
    assert_eq!(harness.history(), ["35.25 Raise #4 a"]);
}

#[test]
fn the_end_of_a_background_command_is_reported_and_a_monitors_turns_are_not() {
    let mut harness = Harness::new();
    harness.emit("a", "prompt_submitted", Value::Null);
    for tasks in [2, 2, 2, 1] {
        harness.emit(
            "a",
            "agent_unblocked",
            json!({"block_reason": "idle_prompt", "waited_ms": 9000}),
        );
        harness.emit("a", "agent_stopped", json!({"background_tasks": tasks}));
        harness.pass(40.0);
    }
    assert_eq!(harness.history(), ["120.25 Raise #9 a"]);
}

#[test]
fn a_question_does_not_wait_for_subagents_and_a_stop_that_was_overtaken_is_not_reported() {
    let mut harness = Harness::new();
    harness.emit(
        "a",
        "agent_stopped",
        json!({"message": "Which?", "goes_on": true, "subagents": true}),
    );
    harness.emit("b", "agent_stopped", json!({"message": "Which?", "goes_on": true}));
    harness.emit("b", "tool_started", Value::Null);
    harness.emit("b", "session_end", Value::Null);
    harness.pass(5.0);
    assert_eq!(harness.history(), ["0.25 Raise #1 a"]);
}

#[test]
fn an_old_block_waits_for_its_own_sessions_backlog_alone() {
    let mut harness = Harness::new();
    harness.planner = Planner::new(Default::default(), Vec::new(), OneShots::default(), START);
    for session in ["behind", "read"] {
        harness.emit(
            session,
            "agent_blocked",
            json!({"timestamp": START - Duration::from_mins(1)}),
        );
    }
    harness.planner.note_caught_up(&["read".into()].into());
    harness.plan();
    harness.pass(5.0);
    assert_eq!(harness.history(), ["0.25 Raise #2 read"]);
}

#[test]
fn a_reply_that_ends_in_a_question_is_reported_however_short_the_turn() {
    let long = format!("{}Shall I merge?", "I did a thing. ".repeat(50));
    for (reply, reported) in [
        (long.as_str(), Some("Shall I merge?")),
        ("Done.\r\n\r\n**Deploy now?** 🚀\r\n", Some("**Deploy now?** 🚀")),
        ("改好了。要部署吗？", Some("要部署吗？")),
        ("Why did it fail? A typo.", None),
        ("I wrote `read()?`", None),
        ("```rust\nrun()?\n}\n```", None),
    ] {
        let mut harness = Harness::new();
        harness.emit("a", "prompt_submitted", Value::Null);
        harness.emit("a", "agent_stopped", json!({"message": reply}));
        harness.pass(5.0);
        let line = harness.sent.first().map(|sent| sent.notification.text());
        assert_eq!(line, reported.map(|question| format!("a: Finished: {question}")));
    }
}

#[test]
fn an_automated_turn_is_reported_only_if_asked_for_and_hides_no_other() {
    let automated = || json!({"automated": true});
    for (on, history) in [
        (Occasion::Finished, ["80.25 Raise #4 b"]),
        (Occasion::FinishedAutomated, ["40.25 Raise #3 a"]),
    ] {
        let mut harness = Harness::with(config::Alerts { on: vec![on], ..Default::default() });
        harness.emit("a", "prompt_submitted", automated());
        harness.emit("b", "prompt_submitted", Value::Null);
        harness.pass(40.0);
        harness.emit("a", "agent_stopped", automated());
        harness.emit("b", "agent_stopped", json!({"goes_on": true}));
        harness.pass(39.0);
        harness.emit("b", "prompt_submitted", automated());
        harness.pass(1.0);
        harness.emit("b", "agent_stopped", automated());
        harness.pass(1.0);
        assert_eq!(harness.history(), history);
    }
}

#[test]
fn after_a_suspend_reminders_keep_their_distance() {
    let mut harness = Harness::new();
    for session in ["a", "b", "c"] {
        harness.block(session);
        harness.pass(60.0);
    }
    harness.sent.clear();
    harness.now = START + Duration::from_secs(30_000);
    harness.plan();
    harness.pass(200.0);
    assert_eq!(harness.history(), ["30000 Remind #1 a", "30060 Remind #2 b", "30120 Remind #3 c"]);
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn every_lasting_block_has_an_alert_and_every_raise_one_clear(
        steps in prop::collection::vec((0..8_usize, 0..6_u8, prop::sample::select(&[0.0, 0.25, 2.0, 200.0])), 0..60),
    ) {
        let mut harness = Harness::new();
        let mut quiet_until = START;
        for (actor, deed, seconds) in steps {
            let session = actor.to_string();
            match actor {
                0 => harness.restart(),
                _ if deed == 0 => harness.mute(&session, 50.0),
                _ if deed == 1 => harness.look_at(&session),
                _ if harness.open.iter().any(|open| open.block_id.as_ref() == Some(&session)) => {
                    harness.unblock(&session);
                }
                _ => harness.block(&session),
            }
            if actor != 0 && deed <= 1 {
                quiet_until = harness.now + Duration::from_secs(70);
            }
            harness.pass(seconds);
            let is_lasting =
                |block: &&Event| harness.now.since(time_of(block)) > Duration::from_secs(100);
            for block in harness.open.iter().filter(is_lasting) {
                let alerts = harness.planner.raised.iter().filter(|alert| alert.covers(block.seq));
                let alerts = alerts.count();
                // Every mute and every look is over by then.
                prop_assert!(alerts == 1 || alerts == 0 && harness.now < quiet_until);
            }
        }
        (1..8).for_each(|session| harness.unblock(&session.to_string()));

        let mut up = BTreeSet::new();
        for Sent { notification, .. } in &harness.sent {
            let key = (notification.id, notification.event.block_id.clone());
            let names_a_muted = notification.subjects.iter().any(|subject| subject.is_muted);
            prop_assert!(!(notification.interrupts() && names_a_muted));
            let is_in_order = match notification.action {
                Action::Raise => up.insert(key),
                Action::Remind if notification.event.seq == notification.id => up.contains(&key),
                // A reminder leaves out a first block that is muted or looked at.
                Action::Remind | Action::Redraw => up.iter().any(|(id, _)| *id == notification.id),
                Action::Clear => up.remove(&key),
            };
            prop_assert!(is_in_order, "{:?}", harness.history());
        }
        prop_assert!(up.is_empty() && harness.planner.next_due().is_none());
    }
}
