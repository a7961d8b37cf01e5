//! A block's alert, from its raise to its clear.

use proptest::prelude::*;

use super::*;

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
