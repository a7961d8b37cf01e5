//! Entry points for `fuzz/run`. Each takes any bytes, and panics if a promise is broken.

use clap::Parser;
use echo_common::Time;
use echo_platform::acts_on_display;
use echo_proto::{Action, Event, EventType, Review, Status};
use ureq::Body;
use ureq::http::{Response, StatusCode};

use crate::cli::Cli;
use crate::commands::{emit, export, host, narrate, phone, send, tail};
use crate::narration::{Report, guard};
use crate::render::events::{Detail, Log};
use crate::render::units::Clock;
use crate::render::{recap, review, sessions};
use crate::setup::{self, config_text};
use crate::tmux::Screen;

type Target = (&'static str, fn(&[u8]));

pub const TARGETS: [Target; 6] = [
    ("settings", settings),
    ("arguments", arguments),
    ("replies", replies),
    ("events", events),
    ("screen", screen),
    ("narration", narration),
];

/// A file of hooks, a line of `=`, and a file of settings: an agent's, or Echo's own to edit.
fn settings(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (hooks, settings) = text.split_once("\n=\n").unwrap_or((&text, &text));
    setup::fuzz::files(hooks, settings);
    host::fuzz(settings);
    let _ =
        config_text::with_keys(settings, "phone", &[("url", "u".into()), ("answers", true.into())]);
}

/// Templates, times, durations, patterns and the `OTEL_*` variables.
fn arguments(input: &[u8]) {
    const OPTIONS: [(&str, &str); 4] =
        [("tail", "--format"), ("tail", "--since"), ("tail", "--grep"), ("wait", "--timeout")];
    let text = String::from_utf8_lossy(input);
    for value in text.lines().take(2) {
        for (command, option) in OPTIONS {
            let _ = Cli::try_parse_from(["echo-ctl", command, &format!("{option}={value}")]);
        }
    }
    export::fuzz::variables(&text);
}

/// From ntfy, a back end, a model's server, and the daemon to `emit`. The first line is `Retry-After`.
fn replies(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let (retry_after, body) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    phone::fuzz::messages(body);
    emit::fuzz(&String::from_utf8_lossy(body));
    for status in [StatusCode::OK, StatusCode::TOO_MANY_REQUESTS] {
        let _ = narrate::completion(status, body);
        let response = Response::builder().status(status).header("retry-after", retry_after);
        response.body(Body::builder().data(body)).into_iter().for_each(export::fuzz::reply);
    }
}

/// What readers take from the daemon and from their own files. The first line is a file, and a
/// template. The others are events, requests and statuses. No text of theirs acts on the terminal.
fn events(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (first, rest) = text.split_once('\n').unwrap_or_default();
    let reviews = Vec::from_iter(rest.lines().flat_map(serde_json::from_str::<Review>));
    let events = Vec::from_iter(rest.lines().flat_map(serde_json::from_str::<Event>));
    let status = rest.lines().flat_map(serde_json::from_str::<Status>).next().unwrap_or_default();
    let (now, clock) = (Time::from_unix(1_798_176_000.0), Clock::system());
    export::fuzz::events(first, &events, now);
    phone::fuzz::events(first, &events, &status, now);
    tail::fuzz(first, &events);

    let width = input.len() % 100;
    let mut log = Log::new(&status.sessions, Detail::Whole);
    let mut lines = sessions::table(&status.sessions, &clock, Some(width));
    lines.extend(status.sessions.iter().flat_map(|it| recap::last_message(it, Some(width))));
    lines.extend(events.iter().flat_map(|event| log.entry(event, &clock, Some(width))));
    lines.extend(reviews.iter().flat_map(|it| review::request(it, width)));
    for line in lines {
        assert!(!line.to_string().contains(acts_on_display), "{line:?}");
    }
}

/// What tmux prints of a pane.
fn screen(input: &[u8]) {
    let screen = Screen::parse(&String::from_utf8_lossy(input));
    // Time and memory rightly grow with a pane's size.
    if let Some(screen) = screen.filter(|it| it.width <= 100 && it.height <= 30) {
        setup::fuzz::layouts().for_each(|layout| send::fuzz(&screen, layout));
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
        assert!(!said.contains(|c| acts_on_display(c) || "[<".contains(c)), "{said}");
    }
    let (reply, message) = text.split_once('\n').unwrap_or_default();
    let _ = guard::check(message, reply);
}
