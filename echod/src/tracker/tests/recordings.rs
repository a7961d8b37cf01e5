//! Real runs of the client, replayed as recorded and then with their signals disturbed.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use echo_proto::{Event, EventType};
use proptest::prelude::*;
use serde_json::Value;

use super::{Session, World};

/// How far a block's opening or closing may be from what the user saw or did, in seconds.
const TOLERANCE: f64 = 0.4;

#[derive(Debug, Clone)]
pub(super) struct Signal {
    pub(super) at: f64,
    pub(super) arrives_at: f64,
    pub(super) kind: String,
    pub(super) json: String,
}

#[derive(Debug)]
pub(super) struct Recording {
    pub(super) name: String,
    pub(super) signals: Vec<Signal>,
    expect: Value,
}

static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(|| Recording::all_of("claude-code"));

impl Recording {
    pub(super) fn all_of(agent: &str) -> Vec<Self> {
        let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests");
        let files = fs::read_dir(tests.join("fixtures/recordings").join(agent)).unwrap();
        let scenarios = tests.join("rig/scenarios").join(agent);
        let mut all =
            Vec::from_iter(files.map(|file| Self::read(&file.unwrap().path(), &scenarios)));
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    fn read(path: &Path, scenarios: &Path) -> Self {
        let signal = |line: &str| {
            let [at, kind, json] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let at = at.parse().unwrap();
            Signal { at, arrives_at: at, kind: kind.into(), json: json.into() }
        };
        let mut signals: Vec<_> = fs::read_to_string(path).unwrap().lines().map(signal).collect();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let expect = if signals[0].kind == "expect" {
            serde_json::from_str(&signals.remove(0).json).unwrap()
        } else {
            let scenario = fs::read(scenarios.join(format!("{name}.json"))).unwrap();
            // Some scripts hold lone surrogates.
            crate::intake::parse_verbatim(&scenario).unwrap().take("expect").unwrap()
        };
        Self { name, signals, expect }
    }

    /// `approved#2` is the second step labelled `approved`.
    fn time_of(&self, step: &Value) -> Option<f64> {
        let step = step.as_str()?;
        let (label, nth) = step.split_once('#').unwrap_or((step, "1"));
        let mut steps = self.signals.iter().filter(|signal| signal.json == format!("\"{label}\""));
        Some(steps.nth(nth.parse::<usize>().unwrap() - 1).unwrap().at)
    }

    fn expected(&self, key: &str) -> Option<Vec<String>> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Some(sorted(self.expect[key].as_array()?.iter().map(text)))
    }

    fn expected_blocks(&self) -> &[Value] {
        self.expect["blocks"].as_array().map_or(&[], Vec::as_slice)
    }
}

fn replay(signals: &[Signal], restarting: bool) -> World {
    let is_headless = signals.iter().any(|signal| signal.json == "\"launch\"");
    let mut world = World { attended: Some(!is_headless), ..World::default() };
    for Signal { at, arrives_at, kind, json } in signals {
        world.advance(*arrives_at);
        match (kind.as_str(), json.as_str()) {
            ("hook", _) => world.hook(*at, json),
            ("transcript", _) => world.transcript(json),
            ("status", _) => world.status(json),
            ("step", "\"exited\"" | "\"killed\"" | "\"done\"") => world.exit(),
            _ => {}
        }
        if restarting {
            world.reload();
        }
    }
    world.advance(world.now + 10.0);
    world
}

/// How many blocks are open, just before the client leaves, although their dialog is gone and the
/// client has been heard from since. Later there would be none: an exit ends them all.
fn stranded(recording: &Recording, signals: &[Signal]) -> usize {
    let leaving =
        ["/exit", "hung up", "killed", "exited", "done"].map(|step| format!("\"{step}\""));
    let stay = signals.iter().position(|signal| leaving.contains(&signal.json)).unwrap();
    let signals = &signals[..stay];
    let heard = signals.iter().filter(|signal| signal.kind != "step").map(|signal| signal.at);
    let last_heard = heard.fold(0.0, f64::max);
    let may_be_open =
        |block: &&Value| recording.time_of(&block["to"]).is_some_and(|at| at > last_heard);
    let world = replay(signals, false);
    let open = world.sessions.values().flat_map(Session::open_blocks).count();
    open.saturating_sub(recording.expected_blocks().iter().filter(may_be_open).count())
}

fn sorted(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items
}

pub(super) fn found(world: &World, key: &str) -> Vec<String> {
    let each = |kind, show: fn(&Event) -> Option<String>| {
        sorted(world.of(kind).map(|event| show(event).unwrap_or_default()))
    };
    match key {
        "tools" => each(EventType::ToolExecuted, |event| {
            Some(format!("{}:{}", event.tool_name.as_ref()?, event.outcome?))
        }),
        "messages" => each(EventType::AgentMessage, |event| event.text.clone()),
        "stops" => each(EventType::AgentStopped, |event| Some(event.stop_reason?.to_string())),
        "ends" => each(EventType::SessionEnd, |event| event.reason.clone()),
        "errors" => each(EventType::AgentError, |event| {
            Some(event.agent_id.as_ref().map_or("main", |_| "subagent").into())
        }),
        "prompts" => each(EventType::PromptSubmitted, |event| event.text.clone()),
        _ => sorted(
            world
                .sessions
                .values()
                .map(|session| session.status(&Default::default()).usage.output_tokens.to_string()),
        ),
    }
}

pub(super) fn assert_counts(recording: &Recording, world: &World, keys: &[&str]) {
    for key in keys {
        if let Some(expected) = recording.expected(key) {
            assert_eq!(
                found(world, key),
                expected,
                "{key} of {}:{}",
                recording.name,
                world.stream()
            );
        }
    }
}

pub(super) fn assert_blocks(recording: &Recording, world: &World) {
    let made =
        |kind| world.events.iter().filter(|(_, event)| event.kind == kind).collect::<Vec<_>>();
    let opened = made(EventType::AgentBlocked);
    let closed = made(EventType::AgentUnblocked);
    let context = format!("{}:{}", recording.name, world.stream());
    assert_eq!([opened.len(), closed.len()], [recording.expected_blocks().len(); 2], "{context}");
    for ((want, (opened_at, block)), (closed_at, _)) in
        recording.expected_blocks().iter().zip(opened).zip(closed)
    {
        let block = serde_json::to_value(block).unwrap();
        for (field, value) in want["fields"].as_object().unwrap() {
            assert_eq!(&block[field], value, "{context}");
        }
        assert!(
            recording.time_of(&want["from"]).is_none_or(|at| opened_at - at < TOLERANCE),
            "late in {context}"
        );
        assert!(
            recording.time_of(&want["to"]).is_none_or(|at| (closed_at - at).abs() < TOLERANCE),
            "mistimed end in {context}"
        );
    }
}

/// What holds whatever arrives, in whatever order.
pub(super) fn assert_invariants(world: &World) {
    let ids = |kind, id: fn(&Event) -> &Option<String>| {
        sorted(world.of(kind).filter_map(|event| id(event).clone()))
    };
    let opened = ids(EventType::AgentBlocked, |event| &event.block_id);
    let closed = ids(EventType::AgentUnblocked, |event| &event.block_id);
    assert_eq!(opened, closed, "{}", world.stream());
    for reported in [
        opened,
        ids(EventType::ToolStarted, |event| &event.call_id),
        ids(EventType::ToolExecuted, |event| &event.call_id),
    ] {
        assert!(reported.windows(2).all(|pair| pair[0] != pair[1]), "{}", world.stream());
    }
    assert!(world.events.iter().zip(1..).all(|((_, event), seq)| event.seq == seq));
    assert!(world.sessions.values().all(|session| !session.is_live()), "{}", world.stream());
}

#[test]
fn every_recording_gives_what_the_user_saw() {
    assert_eq!(RECORDINGS.len(), 34);
    for recording in RECORDINGS.iter() {
        let world = replay(&recording.signals, false);
        assert_counts(recording, &world, &["tools", "messages", "stops", "ends", "output_tokens"]);
        assert_blocks(recording, &world);
        assert_invariants(&world);
        let typed = recording
            .signals
            .iter()
            .filter(|signal| matches!(signal.json.as_str(), "\"prompt sent\"" | "\"launch\""));
        assert_eq!(
            found(&world, "prompts").len(),
            typed.count(),
            "{}:{}",
            recording.name,
            world.stream()
        );
    }
}

#[test]
fn a_restart_after_every_signal_changes_nothing() {
    for recording in RECORDINGS.iter() {
        assert_eq!(
            replay(&recording.signals, true).events,
            replay(&recording.signals, false).events
        );
    }
}

#[test]
fn without_hooks_the_other_sources_give_the_blocks_calls_and_messages() {
    // Only hooks give the idle reminder, or a dialog of a client that has no status.
    let needs_hooks = |name: &str| name == "idle" || name.starts_with("v2.1.101_permission");
    for recording in RECORDINGS.iter().filter(|recording| !needs_hooks(&recording.name)) {
        let signals: Vec<_> =
            recording.signals.iter().filter(|signal| signal.kind != "hook").cloned().collect();
        let world = replay(&signals, false);
        assert_counts(recording, &world, &["tools", "messages", "stops", "output_tokens"]);
        let blocks = world.of(EventType::AgentBlocked).count();
        // The status shows two dialogs that are open at once as one wait.
        let waits = if recording.name == "permission_concurrent" {
            1
        } else {
            recording.expected_blocks().len()
        };
        assert_eq!(blocks, waits, "{}:{}", recording.name, world.stream());
        assert_invariants(&world);
    }
}

#[test]
fn a_block_whose_end_is_missed_counts_as_stranded() {
    let recording = RECORDINGS.iter().find(|it| it.name == "permission_approve").unwrap();
    let approved_at = recording.time_of(&"approved".into()).unwrap();
    let mut signals = recording.signals.clone();
    assert_eq!(stranded(recording, &signals), 0);
    for signal in signals.iter_mut().filter(|it| it.kind != "step" && it.at >= approved_at) {
        signal.kind = "not understood".into();
    }
    assert_eq!(stranded(recording, &signals), 1);
}

/// Delays each source by its own varying lag, repeats some signals, and leaves `dropped` out.
fn disturb(recording: &Recording, dropped: &[&str], noise: &[u8]) -> Vec<Signal> {
    let mut disturbed = Vec::<Signal>::new();
    let mut noise = noise.iter().cycle();
    for signal in recording.signals.iter().filter(|signal| !dropped.contains(&signal.kind.as_str()))
    {
        let roll = *noise.next().unwrap();
        let mut arrives_at = signal.at + f64::from(roll) / 255.0 * 0.15;
        // A file is read in order. The agent waits for each hook, but runs those of parallel calls
        // at once; and it has exited only when all that it wrote is there to be read.
        let is_parallel = |earlier: &Signal| {
            signal.kind == "hook"
                && signal.at - earlier.at < 0.015
                && event_name(earlier) == event_name(signal)
        };
        let must_follow = |earlier: &&Signal| {
            earlier.kind == "step"
                || signal.kind == "step"
                || earlier.kind == signal.kind && !is_parallel(earlier)
        };
        arrives_at = disturbed
            .iter()
            .filter(must_follow)
            .map(|earlier| earlier.arrives_at)
            .fold(arrives_at, f64::max);
        // Where a hook has no id, a repeat is a second call: only its delivery's id tells them apart.
        let is_repeated = roll.is_multiple_of(5)
            && signal.kind != "step"
            && !(signal.kind == "hook" && recording.name.starts_with('v'));
        disturbed.extend(std::iter::repeat_n(
            Signal { arrives_at, ..signal.clone() },
            1 + usize::from(is_repeated),
        ));
    }
    disturbed.sort_by(|a, b| a.arrives_at.total_cmp(&b.arrives_at));
    disturbed
}

fn event_name(signal: &Signal) -> Option<&str> {
    signal.json.split_once("\"hook_event_name\":")?.1.split('"').nth(1)
}

proptest! {
    #![proptest_config(crate::seeded(600))]

    #[test]
    fn reordering_repeats_and_lost_sources_never_double_or_strand_anything(
        index in 0..RECORDINGS.len(),
        dropped in prop::sample::subsequence(vec!["hook", "transcript", "status"], 0..=2),
        noise in prop::collection::vec(any::<u8>(), 64),
    ) {
        let recording = &RECORDINGS[index];
        let signals = disturb(recording, &dropped, &noise);
        let world = replay(&signals, false);
        assert_invariants(&world);

        let count = |kind| world.of(kind).count();
        let context = format!("{}:{}", recording.name, world.stream());
        prop_assert_eq!(stranded(recording, &signals), 0, "a stranded block in {}", context);
        prop_assert!(count(EventType::AgentBlocked) <= recording.expected_blocks().len(), "a false block in {context}");
        if !dropped.contains(&"hook") {
            prop_assert_eq!(count(EventType::AgentBlocked), recording.expected_blocks().len(), "{}", context);
            assert_counts(recording, &world, &["ends"]);
            // That client fires no hook on Esc.
            if !(dropped.contains(&"transcript") && recording.name == "v2.1.101_permission_esc") {
                assert_counts(recording, &world, &["stops"]);
            }
        }
        if !dropped.contains(&"transcript") {
            assert_counts(recording, &world, &["messages", "output_tokens"]);
            if let Some(calls) = recording.expected("tools") {
                prop_assert_eq!(count(EventType::ToolExecuted), calls.len(), "{}", context);
            }
        }
    }
}
