//! No alert for the pane that somebody is looking at, for as long as they are there.

use super::*;

impl Harness {
    /// The one client presses a key, and then shows this session's pane.
    pub(super) fn look_at(&mut self, session: &str) {
        let name = "client".into();
        let active_at = self.now;
        self.viewers = vec![Viewer { name, pane: pane(session), shows_pane: true, active_at }];
    }
}

/// A block that somebody is looking at for 10 s, after which `change` is made to them.
fn history_after(change: impl FnOnce(&mut Viewer)) -> Vec<String> {
    let mut harness = Harness::new();
    harness.look_at("a");
    harness.block("a");
    harness.pass(10.0);
    assert_eq!(harness.marks("a"), [1, 0, 0]);
    change(&mut harness.viewers[0]);
    harness.pass(100.0);
    harness.history()
}

#[test]
fn a_block_is_held_back_until_its_viewer_looks_away_or_goes_inactive() {
    assert_eq!(history_after(|_| {}), ["61 Raise #1 a"]);
    let looks_away: [fn(&mut Viewer); 4] = [
        |viewer| viewer.pane = pane("b"),
        |viewer| viewer.pane.socket = "/another".into(),
        |viewer| viewer.shows_pane = false,
        |viewer| viewer.active_at = START + Duration::from_hours(1),
    ];
    for change in looks_away {
        assert_eq!(history_after(change), ["11 Raise #1 a"]);
    }
}

#[test]
fn tmux_is_asked_only_when_something_is_due_and_never_with_when_watching() {
    let mut harness = Harness::new();
    harness.look_at("a");
    harness.block("a");
    harness.pass(2.0);
    assert_eq!(harness.times_asked, 0);
    harness.pass(2.0);
    harness.unblock("a");
    assert_eq!((harness.times_asked, harness.planner.next_due()), (1, None));
    assert_eq!(harness.history(), [""; 0]);

    let mut harness = Harness::with(config::Alerts { when_watching: true, ..Default::default() });
    harness.look_at("a");
    harness.block("a");
    harness.pass(3.0);
    assert_eq!((harness.times_asked, harness.history()), (0, vec!["3 Raise #1 a".into()]));
}

#[test]
fn a_held_block_holds_up_no_other_and_stays_out_of_their_alert() {
    let mut harness = Harness::new();
    harness.look_at("b");
    ["a", "b", "c", "d"].into_iter().for_each(|session| harness.block(session));
    harness.pass(10.0);
    assert_eq!(harness.history(), ["3 Raise #1 acd"]);
}

#[test]
fn a_reminder_waits_for_the_viewer_to_leave() {
    let mut harness = Harness::new();
    harness.block("a");
    harness.pass(300.0);
    harness.look_at("a");
    harness.pass(370.0);
    assert_eq!(harness.history(), ["3 Raise #1 a", "361 Remind #1 a", "661 Remind #1 a"]);
}

#[test]
fn the_end_of_a_mute_raises_nothing_for_a_viewer() {
    let mut harness = Harness::new();
    harness.block("raised");
    harness.pass(3.0);
    harness.mute("raised", 400.0);
    harness.mute("pending", 500.0);
    harness.block("pending");
    harness.sent.clear();
    for (session, seconds) in [("raised", 399.0), ("pending", 100.0)] {
        harness.pass(seconds);
        harness.look_at(session);
    }
    harness.pass(100.0);
    assert_eq!(harness.history(), ["463.25 Remind #1 raised", "563.25 Raise #2 pending"]);
}

#[test]
fn a_finished_turn_is_raised_only_if_its_viewer_turns_out_to_have_left() {
    let history_after = |deed: fn(&mut Harness)| {
        let mut harness = Harness::new();
        harness.look_at("a");
        harness.emit("a", "agent_stopped", json!({"message": "Which?"}));
        harness.pass(5.0);
        deed(&mut harness);
        harness.pass(200.0);
        assert_eq!(harness.planner.next_due(), None);
        harness.history()
    };
    assert_eq!(history_after(|_| {}), ["60.25 Raise #1 a"]);
    assert_eq!(history_after(Harness::restart), ["60.25 Raise #1 a"]);
    let signs_of_presence: [fn(&mut Harness); 4] = [
        |harness| harness.look_at("a"),
        |harness| harness.look_at("b"),
        |harness| harness.emit("a", "session_seen", Value::Null),
        |harness| harness.emit("a", "prompt_submitted", Value::Null),
    ];
    for deed in signs_of_presence {
        assert_eq!(history_after(deed), [""; 0]);
    }
}
