//! Real runs of the other four clients, replayed as recorded, and with their transcripts late.

use std::collections::HashMap;
use std::path::Path;

use echo_proto::wire::Delivery;
use echo_proto::{EventType, Source};
use serde_json::json;

use super::recordings::{
    Recording, Signal, assert_blocks, assert_counts, assert_invariants, found,
};
use super::{World, parse};
use crate::adapters::{self, ChildProcess, Conversation, Followed};
use crate::model::{Marks, Observation};

/// Each with how many recordings it has.
const AGENTS: [(&str, usize); 4] =
    [("codex", 16), ("copilot", 14), ("gemini", 12), ("opencode", 12)];

/// What `sources` and the engine do for these agents, beyond what [`World`] does.
struct Replay {
    world: World,
    arguments: Vec<String>,
    /// By transcript.
    sessions: HashMap<String, String>,
    server: Option<Box<dyn Conversation>>,
    /// The server's latest word of each thread, which stands in for its answer when asked.
    statuses: HashMap<String, String>,
}

impl Replay {
    fn of(agent: &str, signals: &[Signal], restarting: bool) -> World {
        let adapter = adapters::named(agent).unwrap();
        let has = |kind: &str, json: &str| {
            signals.iter().any(|it| it.kind == kind && it.json.contains(json))
        };
        let script = if agent == "codex" { "exec" } else { "-p" };
        let arguments = [agent].into_iter().chain(has("step", "launch").then_some(script));
        let mut replay = Self {
            world: World { agent: Some(adapter), ..World::default() },
            arguments: arguments.map(Into::into).collect(),
            sessions: HashMap::new(),
            server: adapter.socket().filter(|_| has("server", "")).map(|socket| socket.begin()),
            statuses: HashMap::new(),
        };
        for signal in signals {
            replay.world.advance(signal.arrives_at);
            replay.take(signal);
            replay.follow_sessions();
            if restarting {
                replay.world.reload();
            }
        }
        replay.world.advance(replay.world.now + 10.0);
        replay.world
    }

    fn take(&mut self, Signal { at, kind, json, .. }: &Signal) {
        let (kind, detail) = kind.split_once(' ').unwrap_or((kind, ""));
        match (kind, json.as_str()) {
            ("hook", _) => {
                let mut delivery = Delivery::default();
                delivery.event = Some(detail.into());
                delivery.arguments.clone_from(&self.arguments);
                delivery.has_terminal = true;
                self.world.deliver(*at, json, delivery);
            }
            ("transcript", _) => {
                let (format, path) =
                    (self.world.adapter().transcripts().unwrap(), Path::new(detail));
                assert!(format.is_transcript(path), "{detail}");
                let in_header = || format.session_in_header(&parse(json).unwrap().0);
                let session = self.sessions.entry(detail.into());
                let session = session
                    .or_insert_with(|| format.session_in_path(path).or_else(in_header).unwrap());
                self.world.line_of(path, session.clone(), json);
            }
            ("server", _) => {
                let params = parse(json).unwrap().0.take_fields("params");
                if params.get("status").is_some() {
                    self.statuses.insert(params.label("threadId").unwrap(), json.clone());
                }
                self.hear(json);
            }
            ("child", _) => self.look_at_child(json),
            ("step", "\"exited\"" | "\"killed\"" | "\"done\"") => self.world.exit(),
            _ => {}
        }
    }

    fn follow_sessions(&mut self) {
        let Some(server) = &mut self.server else { return };
        let live = self.world.sessions.values().filter(|session| session.is_live());
        let followed = Vec::from_iter(live.map(|session| Followed {
            id: session.id().into(),
            subagents: session.subagent_ids().map(Into::into).collect(),
            has_status: session.has_status(),
            is_in_doubt: false,
        }));
        server.follow(&followed);
        for thread in followed.iter().flat_map(|it| it.subagents.iter().chain([&it.id])) {
            let idle = json!({"id": format!("read {thread}"), "result": {"thread": {"status": {"type": "idle"}}}});
            self.hear(&self.statuses.get(thread).cloned().unwrap_or(idle.to_string()));
        }
    }

    fn hear(&mut self, json: &str) {
        let mut origin =
            self.world.adapter().origin(Source::Status, self.world.time(), Marks::default());
        let facts =
            self.server.as_mut().unwrap().read(parse(json).unwrap().0, &mut origin).unwrap();
        if self.world.sessions.get(&origin.session_id).is_some_and(|it| it.is_live()) {
            self.world.observe(Observation { origin, facts });
        }
    }

    fn look_at_child(&mut self, json: &str) {
        let child =
            ChildProcess { arguments: &[serde_json::from_str(json).unwrap()], variable: &|_| None };
        for (id, session) in self.world.sessions.clone() {
            if let Some(command) =
                session.awaited_commands().find(|it| self.world.adapter().runs_command(&child, it))
            {
                self.world.step(&id, |session, cx| session.command_started(command.number, cx));
            }
        }
    }
}

fn each_recording(mut check: impl FnMut(&str, &Recording)) {
    for (agent, count) in AGENTS {
        let recordings = Recording::all_of(agent);
        assert_eq!(recordings.len(), count, "{agent}");
        recordings.iter().for_each(|recording| check(agent, recording));
    }
}

fn assert_the_same_happened(recording: &Recording, world: &World) {
    assert_counts(recording, world, &["messages", "stops", "errors", "output_tokens"]);
    assert_invariants(world);
    let typed = recording
        .signals
        .iter()
        .filter(|it| ["\"prompt sent\"", "\"launch\""].contains(&&*it.json));
    assert_eq!(
        found(world, "prompts").len(),
        typed.count(),
        "{}:{}",
        recording.name,
        world.stream()
    );
    assert_eq!(world.of(EventType::Unrecognized).count(), 0, "{}", world.stream());
}

#[test]
fn every_recording_gives_what_the_user_saw() {
    each_recording(|agent, recording| {
        let world = Replay::of(agent, &recording.signals, false);
        assert_the_same_happened(recording, &world);
        assert_counts(recording, &world, &["tools"]);
        // The process that ends this one's block was not recorded.
        if recording.name != "no_daemon" {
            assert_blocks(recording, &world);
        }
    });
}

#[test]
fn a_restart_after_every_signal_changes_nothing() {
    each_recording(|agent, recording| {
        let [restarted, plain] = [true, false].map(|it| Replay::of(agent, &recording.signals, it));
        assert_eq!(restarted.events, plain.events, "{agent} {}", recording.name);
    });
}

#[test]
fn a_transcript_that_is_read_late_doubles_and_loses_nothing() {
    each_recording(|agent, recording| {
        let on_time = Replay::of(agent, &recording.signals, false);
        for lag in [0.05, 0.15, 0.3] {
            let mut signals = recording.signals.clone();
            // An exit is acted on only once the files are read.
            for signal in signals
                .iter_mut()
                .filter(|it| it.kind.starts_with("transcript") || it.kind == "step")
            {
                signal.arrives_at += lag;
            }
            signals.sort_by(|a, b| a.arrives_at.total_cmp(&b.arrives_at));
            let world = Replay::of(agent, &signals, false);
            assert_the_same_happened(recording, &world);
            for kind in [EventType::AgentBlocked, EventType::ToolExecuted] {
                let counts = [&world, &on_time].map(|it| it.of(kind).count());
                assert_eq!(counts[0], counts[1], "{agent} {}:{}", recording.name, world.stream());
            }
        }
    });
}

#[test]
fn copilots_turn_ends_after_all_that_happened_in_it() {
    use EventType::{AgentMessage, AgentStopped, PromptSubmitted, ToolExecuted};
    // A script's session ends at once, and takes its turn with it.
    for recording in Recording::all_of("copilot").into_iter().filter(|it| it.name != "headless") {
        let Some(stop) = recording.signals.iter().rfind(|it| it.kind == "hook agentStop") else {
            continue;
        };
        // As recorded, and with nothing on disk until the last turn's hook has run.
        for written_at in [0.0, stop.at + 0.1] {
            let mut signals = recording.signals.clone();
            for signal in signals.iter_mut().filter(|it| it.kind.starts_with("transcript")) {
                signal.arrives_at = signal.arrives_at.max(written_at);
            }
            signals.sort_by(|a, b| a.arrives_at.total_cmp(&b.arrives_at));
            let world = Replay::of("copilot", &signals, false);
            let context = format!("{}:{}", recording.name, world.stream());
            assert_counts(&recording, &world, &["stops"]);
            for stop in world.of(AgentStopped) {
                let parts = [PromptSubmitted, ToolExecuted, AgentMessage].map(|it| world.of(it));
                let mut in_turn =
                    parts.into_iter().flatten().filter(|it| it.turn_id == stop.turn_id);
                assert!(in_turn.all(|it| it.seq < stop.seq), "{context}");
            }
        }
    }
}

#[test]
fn copilots_hook_ends_a_turn_that_the_transcript_does_not() {
    let plain = Recording::all_of("copilot").into_iter().find(|it| it.name == "plain").unwrap();
    for missing in ["hook.start", "\"type\""] {
        let mut signals = plain.signals.clone();
        signals.retain(|it| !(it.kind.starts_with("transcript") && it.json.contains(missing)));
        assert_counts(&plain, &Replay::of("copilot", &signals, false), &["stops"]);
    }
}
