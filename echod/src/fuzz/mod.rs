//! Entry points for `fuzz/run`. Each takes any bytes, and panics if a promise is broken.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use echo_common::Time;
use echo_common::config::Config;
use echo_common::host::link;
use echo_proto::wire::{Delivery, Follow, Hello};
use echo_proto::{Decision, Event, EventType, Source};
use serde_json::Value;

use crate::adapters::live_protocol::{self, Incoming};
use crate::adapters::{self, ADAPTERS, Adapter, Followed};
use crate::engine::{self, Arrival};
use crate::hosts::{self, Stream};
use crate::intake::{self, Line, LineSplitter, Redactor, Streams};
use crate::model::limits::MAX_EVENT_BYTES;
use crate::model::request::Request;
use crate::model::request::diff::{self, FileContent};
use crate::model::{Choice, FieldNames, Fields, Marks, NoFiles, Observation, UserDecision};
use crate::tracker::{Context, Session};
use crate::{alerts, sources};

type Target = (&'static str, fn(&[u8]));

pub const TARGETS: [Target; 7] = [
    ("json", json),
    ("adapters", adapters),
    ("sockets", sockets),
    ("live_protocol", live_protocol),
    ("host", host),
    ("config", config),
    ("files", files),
];

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| Redactor::new(Vec::new()));

/// What a strict parser takes, intake gives back unchanged, or says that it has not.
fn json(input: &[u8]) {
    let parsed = intake::parse(input, &REDACTOR, FieldNames::NONE);
    if let Ok(strict @ Value::Object(_)) = serde_json::from_slice(input) {
        let (fields, marks) = parsed.expect("valid JSON was refused");
        assert!(marks.redacted || marks.truncated || fields.into_value() == strict);
    }
    let text = String::from_utf8_lossy(input);
    let middle = text.floor_char_boundary(text.len() / 2);
    REDACTOR.scrub(&text, middle..REDACTOR.settled_length(&text).max(middle));
}

fn adapters(input: &[u8]) {
    for &adapter in ADAPTERS {
        input.split(|&byte| byte == b'\n').for_each(|line| read_whole(adapter, line));
        track(input, adapter.field_names(), |fields, marks, now| {
            read_every_way(adapter, fields, marks, now)
        });
    }
}

/// The ways in which a line is read before it is redacted.
fn read_whole(adapter: &'static dyn Adapter, line: &[u8]) {
    adapter.peek_session_id(line);
    if let Some(format) = adapter.transcripts() {
        format.may_matter(line);
        let mut origin = adapter.origin(Source::Transcript, Time::EPOCH, Marks::default());
        format.read_details(&String::from_utf8_lossy(line), &str::to_owned, &mut origin);
    }
    let request = intake::parse_verbatim(line).and_then(|fields| adapter.read_request(fields));
    if let Some(change) = request.and_then(|(request, _)| request.change) {
        // So that the file has what an edit looks for.
        let file = FileContent::Text(String::from_utf8_lossy(line).replace("\\n", "\n"));
        diff::of_change(&change, &file, &mut Vec::new());
    }
}

/// As a status file, as a hook and as a transcript line.
fn read_every_way(
    adapter: &'static dyn Adapter,
    fields: Fields,
    marks: Marks,
    now: Time,
) -> Vec<Observation> {
    let status = adapter.status_files().and_then(|format| {
        let mut origin = adapter.origin(Source::Status, now, marks);
        Some(format.read(&fields, &mut origin)?.observation(origin, now, now))
    });
    let hook = adapter.observe_hook(fields.clone(), marks, &Delivery::default(), now).ok();
    let line = adapter.transcripts().and_then(|format| {
        let mut origin = adapter.origin(Source::Transcript, now, marks);
        let line = format.read_line(fields, Path::new("/s.jsonl"), &mut origin)?;
        origin.at = line.written_at.map_or(now, |at| at.min(now));
        Some(Observation { origin, facts: line.facts })
    });
    [status, hook, line].into_iter().flatten().collect()
}

/// From an agent's server: as its bytes, and each line as a message to a listener and to a decision.
fn sockets(input: &[u8]) {
    let mut block = Event::default();
    (block.session_id, block.call_id) = (Some("s".into()), Some("c".into()));
    let subagents = vec!["a".into()];
    let followed = [Followed { id: "s".into(), subagents, has_status: false, is_in_doubt: false }];
    for (adapter, socket) in ADAPTERS.iter().filter_map(|&it| Some((it, it.socket()?))) {
        let (mut framing, mut received) = (socket.begin(), input.to_vec());
        while let Ok(Some(_)) = framing.take_message(&mut received) {}

        let mut listener = socket.begin();
        let mut answering = None;
        track(input, adapter.field_names(), |fields, marks, now| {
            if let Some((request, _)) = adapter.read_request(fields.clone()) {
                answering = socket.answer(&block, &approval_of(request));
            }
            let _ = answering.as_mut().map(|it| it.read(fields.clone()));
            listener.follow(&followed);
            let mut origin = adapter.origin(Source::Status, now, marks);
            let facts = listener.read(fields, &mut origin).unwrap_or_default();
            vec![Observation { origin, facts }]
        });
    }
}

fn approval_of(request: Request) -> UserDecision {
    UserDecision {
        decision: Decision::Approve,
        message: None,
        choices: vec![vec![Choice::Option(0)]],
        grants: Vec::new(),
        mode: None,
        request: Some(request.into()),
    }
}

fn live_protocol(input: &[u8]) {
    let mut streams = Streams::default();
    track(input, live_protocol::FIELD_NAMES, |fields, marks, now| {
        let Ok(Incoming::Message(message)) = live_protocol::read(fields, marks, now) else {
            return Vec::new();
        };
        let origin = &message.observation.origin;
        let mut observed =
            message.piece.map_or_else(Vec::new, |piece| streams.take(piece, origin, &REDACTOR));
        observed.extend(streams.flush(&origin.session_id, &REDACTOR));
        observed.push(message.observation);
        observed
    });
}

/// Whatever a host sends is marked as its own, and names no process or pane of ours.
fn host(input: &[u8]) {
    let mut stream = Stream::new("far", Hello::default(), Follow::default(), HashMap::new());
    for line in input.split(|&byte| byte == b'\n') {
        let _ = link::hello_in(line);
        link::explain_no_hello(line);
        hosts::fuzz_answer(line, &REDACTOR);
        let _ = stream.take(line, &REDACTOR, Time::from_unix(1_798_176_000.0));
    }
    let check = |event: &Event| {
        assert_eq!(event.host.as_deref(), Some("far"));
        assert!(event.block_id.iter().all(|id| id.starts_with("far:")));
        assert!(event.timestamp.is_finite());
    };
    for arrival in stream.take_arrivals() {
        match arrival {
            Arrival::Event(event) => check(&event),
            Arrival::Session(session) => {
                let status = session.status;
                assert!(status.key().starts_with("far:"));
                assert!(status.pid.is_none() && status.tmux.is_none() && status.terminal.is_none());
                status.blocks.iter().for_each(check);
            }
            Arrival::LiveSessions(keys) => assert!(keys.iter().all(|key| key.starts_with("far:"))),
        }
    }
}

fn config(input: &[u8]) {
    let _ = Config::parse(&String::from_utf8_lossy(input));
}

/// As a spool entry, as Git's files, and each line as the alerts' state. It writes under `$HOME`.
fn files(input: &[u8]) {
    let (folder, text) = (env::home_dir().unwrap().join("files"), String::from_utf8_lossy(input));
    fs::create_dir_all(folder.join("git")).unwrap();
    fs::write(folder.join("entry"), input).unwrap();
    sources::fuzz_spool_entry(&folder.join("entry"), &REDACTOR);
    for (name, line) in [".git", "git/HEAD", "git/commondir"].into_iter().zip(text.lines().cycle())
    {
        fs::write(folder.join(name), line).unwrap();
    }
    engine::fuzz_checkout(&folder);
    text.lines().for_each(|line| alerts::fuzz(line, Time::from_unix(1_798_176_000.0)));
}

/// Whatever the lines say, events fit, blocks pair up, and no deadline is left in the past.
fn track(
    mut input: &[u8],
    names: FieldNames,
    mut adapt: impl FnMut(Fields, Marks, Time) -> Vec<Observation>,
) {
    let mut splitter = LineSplitter::new(8 << 10);
    let mut now = Time::from_unix(1_798_176_000.0);
    let mut sessions = HashMap::new();
    let mut seen = HashMap::new();
    let mut open = HashSet::new();
    let mut next_seq = 1;
    while !input.is_empty() {
        let (taken, line) = splitter.push(input);
        input = &input[taken..];
        now = now + Duration::from_millis(250) * (taken % 8) as u32;
        let Some(Line::Whole(line)) = line else { continue };
        let Ok((fields, marks)) = intake::parse(&line, &REDACTOR, names) else { continue };
        for observation in adapt(fields, marks, now) {
            let origin = &observation.origin;
            let new = || Session::new(origin, adapters::quirks_of(&origin.agent));
            let session = sessions.entry(origin.session_id.clone()).or_insert_with(new);
            let mut cx = Context::new(now, next_seq, &mut seen, &NoFiles);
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
                    EventType::AgentBlocked => {
                        engine::review_of_stored(event.clone(), false, "");
                        let call = event.tool_name.as_ref().zip(event.tool_input.as_ref());
                        let adapter = adapters::named(&event.agent);
                        adapter.zip(call).map(|(it, (tool, input))| it.allow_rule(tool, input));
                        assert!(open.insert(event.block_id));
                    }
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
