//! Entry points for `fuzz/run`. Each takes any bytes, and panics if a promise is broken.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use echo_common::config::Config;
use echo_proto::EventType;
use echo_proto::wire::Delivery;
use serde_json::Value;

use crate::adapters::claude_code::{hook, status_file, transcript};
use crate::adapters::live_protocol::{self, Incoming, Streams};
use crate::intake::{self, Line, LineSplitter, Redactor};
use crate::model::Observation;
use crate::model::limits::MAX_EVENT_BYTES;
use crate::tracker::{Context, Session};

type Target = (&'static str, fn(&[u8]));

pub const TARGETS: [Target; 4] = [
    ("json", json),
    ("claude_code", claude_code),
    ("live_protocol", live_protocol),
    ("config", config),
];

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| Redactor::new(Vec::new()));

/// What a strict parser takes, intake gives back unchanged, or says that it has not.
fn json(input: &[u8]) {
    let parsed = intake::parse(input, &REDACTOR);
    if let Ok(strict @ Value::Object(_)) = serde_json::from_slice(input) {
        let (fields, marks) = parsed.expect("valid JSON was refused");
        assert!(marks.redacted || marks.truncated || fields.into_value() == strict);
    }
    let text = String::from_utf8_lossy(input);
    let middle = text.floor_char_boundary(text.len() / 2);
    REDACTOR.scrub(&text, middle..REDACTOR.settled_length(&text).max(middle));
}

/// Each line is tried as a hook, as a transcript line and as a status file.
fn claude_code(input: &[u8]) {
    track(input, |fields, marks, now| {
        let status = status_file::observe(&fields, marks, now, now);
        let hook = hook::observe(fields.clone(), marks, &Delivery::default(), now).ok();
        let line = transcript::observe(fields, marks, Path::new("/s.jsonl"), now);
        [status, hook, line.map(|entry| entry.observation)].into_iter().flatten().collect()
    });
}

fn live_protocol(input: &[u8]) {
    let mut streams = Streams::default();
    track(input, |fields, marks, now| {
        let Ok(Incoming::Message(message)) = live_protocol::read(fields, marks, now) else {
            return Vec::new();
        };
        let origin = &message.observation.origin;
        let mut told =
            message.piece.map_or_else(Vec::new, |piece| streams.take(piece, origin, &REDACTOR));
        told.extend(streams.flush(&origin.session_id, &REDACTOR));
        told.push(message.observation);
        told
    });
}

fn config(input: &[u8]) {
    let _ = Config::parse(&String::from_utf8_lossy(input));
}

/// Whatever the lines say, events fit, blocks pair up, and no deadline is left in the past.
fn track(
    mut input: &[u8],
    mut adapt: impl FnMut(crate::model::Fields, crate::model::Marks, f64) -> Vec<Observation>,
) {
    let (mut splitter, mut now) = (LineSplitter::new(8 << 10), 1_798_176_000.0);
    let (mut sessions, mut memory, mut open) = (HashMap::new(), HashMap::new(), HashSet::new());
    let mut next_seq = 1;
    while !input.is_empty() {
        let (taken, line) = splitter.push(input);
        input = &input[taken..];
        now += (taken % 8) as f64 / 4.0;
        let Some(Line::Whole(line)) = line else { continue };
        let Ok((fields, marks)) = intake::parse(&line, &REDACTOR) else { continue };
        for observation in adapt(fields, marks, now) {
            let origin = &observation.origin;
            let session =
                sessions.entry(origin.session_id.clone()).or_insert_with(|| Session::new(origin));
            let mut cx = Context::new(now, next_seq, &mut memory);
            session.observe(observation, &mut cx);
            for ticks in 0.. {
                if !session.is_due(now) {
                    break;
                }
                assert!(ticks < 300, "a deadline never passes");
                session.tick(&mut cx);
            }
            next_seq += cx.events.len() as u64;
            for event in cx.events {
                assert!(serde_json::to_vec(&event).is_ok_and(|json| json.len() <= MAX_EVENT_BYTES));
                match event.kind {
                    EventType::AgentBlocked => assert!(open.insert(event.block_id)),
                    EventType::AgentUnblocked => assert!(open.remove(&event.block_id)),
                    EventType::SessionEnd => {
                        assert!(session.is_live() || session.open_blocks().count() == 0)
                    }
                    _ => {}
                }
            }
        }
    }
}
