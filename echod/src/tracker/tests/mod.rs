//! The tracker and the Claude Code adapter, with a pretend clock and no I/O.

mod recordings;
mod rules;
mod steps;
mod turn_ends;
mod usage;
mod waits;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use echo_proto::wire::{AgentProcess, Delivery};
use echo_proto::{Event, EventType, Source};

use super::{Context, Memory, PROCESS_EXITED, Session};
use crate::adapters::claude_code::{hook, status_file, transcript};
use crate::intake::{self, Redactor};
use crate::model::{Fact, Observation, Origin};

/// What the engine does for the tracker.
#[derive(Default)]
struct World {
    now: f64,
    pid: u32,
    attended: Option<bool>,
    sessions: BTreeMap<String, Session>,
    memory: HashMap<Vec<u8>, String>,
    /// Each with the time at which it was made.
    events: Vec<(f64, Event)>,
}

impl World {
    /// Moves the clock on, stopping at each deadline.
    fn advance(&mut self, to: f64) {
        while let Some(due) = self
            .sessions
            .values()
            .filter_map(Session::deadline)
            .reduce(f64::min)
            .filter(|&due| due <= to)
        {
            self.now = self.now.max(due);
            for id in Vec::from_iter(self.sessions.keys().cloned()) {
                self.step(&id, Session::tick);
            }
        }
        self.now = self.now.max(to);
    }

    fn hook(&mut self, at: f64, json: &str) {
        let mut delivery = Delivery::default();
        (delivery.process, delivery.attended) = (Some(self.process()), self.attended);
        let (payload, marks) = intake::parse(json.as_bytes(), &Redactor::OFF).unwrap();
        self.observe(hook::observe(payload, marks, &delivery, at).unwrap());
    }

    fn transcript(&mut self, json: &str) {
        let (line, marks) = intake::parse(json.as_bytes(), &Redactor::OFF).unwrap();
        let Some(entry) = transcript::observe(line, marks, Path::new("/t.jsonl"), self.now) else {
            return;
        };
        let origin = &entry.observation.origin;
        let is_inherited =
            self.sessions.get(&origin.session_id).is_some_and(|session| session.inherited(origin));
        if !is_inherited && entry.id.is_none_or(|id| self.memory.remember(id.as_bytes())) {
            self.observe(entry.observation);
        }
    }

    fn status(&mut self, json: &str) {
        let Ok((file, marks)) = intake::parse(json.as_bytes(), &Redactor::OFF) else { return };
        if let Some(mut observation) = status_file::observe(&file, marks, self.now, self.now) {
            observation.origin.process = Some(self.process());
            self.observe(observation);
        }
    }

    /// The client exits. The next one will have another pid.
    fn exit(&mut self) {
        self.pid += 1;
        for session_id in Vec::from_iter(self.sessions.keys().cloned()) {
            let origin =
                Origin { session_id, source: Source::Process, at: self.now, ..Origin::default() };
            self.observe(Observation {
                origin,
                facts: vec![Fact::SessionEnded { reason: PROCESS_EXITED.into() }],
            });
        }
    }

    fn process(&self) -> AgentProcess {
        let mut process = AgentProcess::default();
        (process.pid, process.started) = (self.pid, Some(1));
        process
    }

    fn observe(&mut self, observation: Observation) {
        let id = observation.origin.session_id.clone();
        self.sessions.entry(id.clone()).or_insert_with(|| Session::new(&observation.origin));
        self.step(&id, |session, cx| session.observe(observation, cx));
    }

    fn step(&mut self, id: &str, change: impl FnOnce(&mut Session, &mut Context)) {
        let mut cx = Context::new(self.now, self.events.len() as u64 + 1, &mut self.memory);
        change(self.sessions.get_mut(id).unwrap(), &mut cx);
        self.events.extend(cx.events.into_iter().map(|event| (self.now, event)));
    }

    /// As after a restart: nothing is left but what the journal would hold.
    fn reload(&mut self) {
        self.sessions =
            serde_json::from_str(&serde_json::to_string(&self.sessions).unwrap()).unwrap();
    }

    fn of(&self, kind: EventType) -> impl Iterator<Item = &Event> {
        self.events.iter().map(|(_, event)| event).filter(move |event| event.kind == kind)
    }

    /// The stream, for a failing test to show.
    fn story(&self) -> String {
        let line = |(at, event): &(f64, Event)| {
            format!("\n{at:.3} {} {}: {}", event.source, event.kind, event.summary)
        };
        self.events.iter().map(line).collect()
    }
}
