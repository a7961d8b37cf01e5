//! The tracker and the adapters, with a pretend clock and no I/O.

mod other_agents;
mod recordings;
mod rules;
mod steps;
mod summaries;
mod turn_ends;
mod usage;
mod waits;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use echo_common::Time;
use echo_proto::wire::{AgentProcess, Delivery};
use echo_proto::{Event, EventType, Source};

use super::rules::lifecycle::PROCESS_EXITED;
use super::{Context, Session};
use crate::adapters::{self, Adapter, LineId};
use crate::intake::{self, Redactor};
use crate::model::{Fact, Fields, Marks, NoFiles, Observation, Origin, SeenIds};

/// What the engine and the sources do for the tracker. Times are Unix seconds, as in the recordings.
#[derive(Default)]
struct World {
    now: f64,
    pid: u32,
    /// By default, Claude Code.
    agent: Option<&'static dyn Adapter>,
    attended: Option<bool>,
    sessions: BTreeMap<String, Session>,
    seen: HashMap<Vec<u8>, String>,
    /// The rows of open calls and blocks.
    part_rows: HashMap<u64, String>,
    /// Each with the time at which it was made.
    events: Vec<(f64, Event)>,
}

fn adapter() -> &'static dyn Adapter {
    adapters::named("claude-code").unwrap()
}

fn parse(json: &str) -> Result<(Fields, Marks), String> {
    intake::parse(json.as_bytes(), &Redactor::OFF, adapter().field_names())
}

impl World {
    /// Moves the clock on, stopping at each deadline.
    fn advance(&mut self, to: f64) {
        while let Some(due) = self.sessions.values().filter_map(Session::deadline).min()
            && due.unix() <= to
        {
            self.now = self.now.max(due.unix());
            for id in Vec::from_iter(self.sessions.keys().cloned()) {
                self.step(&id, Session::tick);
            }
        }
        self.now = self.now.max(to);
    }

    fn adapter(&self) -> &'static dyn Adapter {
        self.agent.unwrap_or_else(adapter)
    }

    fn time(&self) -> Time {
        Time::from_unix(self.now)
    }

    fn hook(&mut self, at: f64, json: &str) {
        self.deliver(at, json, Delivery::default());
    }

    fn deliver(&mut self, at: f64, json: &str, mut delivery: Delivery) {
        delivery.process = Some(self.process());
        delivery.attended = self.attended;
        let (payload, marks) = parse(json).unwrap();
        let observed = self.adapter().observe_hook(payload, marks, &delivery, Time::from_unix(at));
        self.observe(observed.unwrap());
    }

    fn transcript(&mut self, json: &str) {
        self.line_of(Path::new("/t.jsonl"), String::new(), json);
    }

    fn line_of(&mut self, path: &Path, session_id: String, json: &str) {
        let (fields, marks) = parse(json).unwrap();
        let mut origin =
            Origin { session_id, ..self.adapter().origin(Source::Transcript, self.time(), marks) };
        let format = self.adapter().transcripts().unwrap();
        let line =
            format.may_matter(json.as_bytes()).then(|| format.read_line(fields, path, &mut origin));
        let Some(line) = line.flatten() else { return };
        origin.at = line.written_at.unwrap_or(origin.at);
        let session = self.sessions.get(&origin.session_id);
        if line.facts.is_empty() || session.is_some_and(|it| it.has_inherited(&origin)) {
            return;
        }
        let is_new = match &line.id {
            LineId::Own(id) => SeenIds::insert(&mut self.seen, id.as_bytes()),
            LineId::Text | LineId::Place => true,
        };
        if is_new {
            self.observe(Observation { origin, facts: line.facts });
        }
    }

    fn status(&mut self, json: &str) {
        let Ok((file, marks)) = parse(json) else { return };
        let mut origin = adapter().origin(Source::Status, self.time(), marks);
        if let Some(report) = adapter().status_files().unwrap().read(&file, &mut origin) {
            origin.process = Some(self.process());
            self.observe(report.observation(origin, self.time(), self.time()));
        }
    }

    /// The client exits. The next one will have another pid.
    fn exit(&mut self) {
        self.pid += 1;
        for session_id in Vec::from_iter(self.sessions.keys().cloned()) {
            let origin = Origin { session_id, ..Origin::new(Source::Process, self.time()) };
            let facts = vec![Fact::SessionEnded { reason: PROCESS_EXITED.into() }];
            self.observe(Observation { origin, facts });
        }
    }

    fn process(&self) -> AgentProcess {
        let mut process = AgentProcess::default();
        process.pid = self.pid;
        process.started = Some(1);
        process
    }

    fn observe(&mut self, observation: Observation) {
        let id = observation.origin.session_id.clone();
        let quirks = self.adapter().quirks();
        let new = || Session::new(&observation.origin, quirks);
        self.sessions.entry(id.clone()).or_insert_with(new);
        self.step(&id, |session, cx| session.observe(observation, cx));
        self.sessions.retain(|_, session| session.exists());
    }

    fn step(&mut self, id: &str, change: impl FnOnce(&mut Session, &mut Context)) {
        let next_seq = self.events.len() as u64 + 1;
        let mut cx = Context::new(self.time(), next_seq, &mut self.seen, &NoFiles);
        change(self.sessions.get_mut(id).unwrap(), &mut cx);
        self.events.extend(cx.events.into_iter().map(|event| (self.now, event)));
    }

    /// As after a restart: nothing is left but what the journal would hold.
    fn reload(&mut self) {
        for session in self.sessions.values_mut() {
            let rows = session.changed_rows().unwrap();
            for part in rows.parts {
                match part.state {
                    Some(state) => self.part_rows.insert(part.id, state),
                    None => self.part_rows.remove(&part.id),
                };
            }
            let part_row = |id| Ok::<_, ()>(self.part_rows.get(&id).cloned().map(Into::into));
            let state = rows.state;
            let loaded = Session::from_rows(state.as_bytes(), part_row, adapters::quirks_of);
            *session = loaded.unwrap().unwrap();
        }
    }

    fn of(&self, kind: EventType) -> impl Iterator<Item = &Event> {
        self.events.iter().map(|(_, event)| event).filter(move |event| event.kind == kind)
    }

    /// The stream, for a failing test to show.
    fn stream(&self) -> String {
        let line = |(at, event): &(f64, Event)| {
            format!("\n{at:.3} {} {}: {}", event.source, event.kind, event.summary)
        };
        self.events.iter().map(line).collect()
    }
}
