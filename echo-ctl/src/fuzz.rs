//! Entry points for `fuzz/run`. Each takes any bytes, and panics if a promise is broken.

use clap::Parser;
use echo_proto::{Action, Event, EventType};

use crate::cli::Cli;
use crate::commands::phone;
use crate::narration::{Report, guard};
use crate::setup;

type Target = (&'static str, fn(&[u8]));

pub const TARGETS: [Target; 4] = [
    ("settings", settings),
    ("arguments", arguments),
    ("replies", phone::read_replies),
    ("narration", narration),
];

fn settings(input: &[u8]) {
    setup::check_round_trip(&String::from_utf8_lossy(input));
}

/// Templates, times and durations.
fn arguments(input: &[u8]) {
    for value in String::from_utf8_lossy(input).lines().take(6) {
        for (command, option) in [("tail", "--format"), ("tail", "--since"), ("wait", "--timeout")]
        {
            let _ = Cli::try_parse_from(["echo-ctl", command, &format!("{option}={value}")]);
        }
    }
}

/// A command, a message, and a model's reply to that.
fn narration(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut event = Event::default();
    event.summary = "Wants to run: …".into();
    event.action = Some(Action::Run);
    (event.detail, event.message) = (Some(text.to_string()), Some(text.to_string()));
    for kind in [EventType::AgentBlocked, EventType::AgentStopped] {
        event.kind = kind;
        let said = Report::of(&event).unwrap().told_of("It");
        assert!(
            !said.contains(|c| echo_platform::acts_on_display(c) || "[<".contains(c)),
            "{said}"
        );
    }
    let (reply, message) = text.split_once('\n').unwrap_or_default();
    let _ = guard::check(message, reply);
}
