//! Sessions that come and go: each a few turns of calls, some of which ask for permission.

use std::sync::atomic::Ordering;
use std::thread::Scope;

use fastrand::Rng;

use super::agents::{Agent, KINDS, Kind};
use super::dialogs::{self, Ending};
use super::ledger::{Mark, Output};
use super::machine::Machine;
use super::{Run, Stop, pause};

pub(super) struct Session<'a> {
    pub(super) run: &'a Run,
    pub(super) machine: &'a Machine,
    pub(super) kind: &'static Kind,
    pub(super) agent: Box<dyn Agent + 'a>,
    pub(super) rng: &'a mut Rng,
    /// The last request that was decided through Echo, and its block's id.
    pub(super) decided: Option<Mark>,
    mark: Mark,
    /// Whether one of its hooks has been lost.
    has_lost: bool,
}

/// Each kind of agent runs twice on each machine. One keeps working whatever becomes of Echo. The
/// other's user waits to hear from Echo.
pub(super) fn start<'a>(run: &'a Run, scope: &'a Scope<'a, '_>, stop: &'a Stop, rng: &mut Rng) {
    for machine in &run.machines {
        for kind in KINDS {
            for mut endings in [vec![Ending::AtOnce], Ending::all_of(kind)] {
                let mut rng = rng.fork();
                rng.shuffle(&mut endings);
                scope.spawn(move || {
                    let mut endings = endings.into_iter().cycle();
                    while !stop.is_set() {
                        Session::new(run, machine, kind, &mut rng).work(&mut endings, stop);
                    }
                });
            }
        }
    }
}

impl<'a> Session<'a> {
    fn new(run: &'a Run, machine: &'a Machine, kind: &'static Kind, rng: &'a mut Rng) -> Self {
        let mark = run.ledger.new_mark();
        let agent = (kind.launch)(machine, mark);
        Self { run, machine, kind, agent, rng, decided: None, mark, has_lost: false }
    }

    fn work(mut self, endings: &mut impl Iterator<Item = Ending>, stop: &Stop) {
        let mark = self.mark;
        self.act("start", mark, &[], |agent| agent.start());
        // Echo may not know its process, and would rightly wait an hour for it.
        let may_be_killed = !self.has_lost;
        let (mut turns, mut is_killed) = (0, false);
        let mut prompts = Vec::new();
        for _ in 0..self.rng.usize(1..30) {
            let prompt = self.run.ledger.new_mark();
            if !self.act("prompt", prompt, &[Output::Prompt], |agent| agent.prompt(prompt)) {
                prompts.push(prompt);
            }
            is_killed = !(0..self.rng.usize(1..10)).all(|_| self.call(endings, may_be_killed));
            if is_killed {
                break;
            }
            let last = self.run.ledger.new_mark();
            self.act("reply", last, &[Output::Message, Output::Usage], |agent| agent.reply(last));
            turns += 1;
            self.pace(prompts.iter().rev().nth(2).copied());
            if stop.is_set() {
                break;
            }
        }
        if !is_killed {
            self.act("exit", mark, &[], |agent| agent.exit());
        }
        let Self { run, machine, kind, has_lost, .. } = self;
        let is_sure = !has_lost || may_be_killed;
        run.ledger.expect(Output::SessionStart, mark, u8::from(is_sure)..=1);
        run.ledger.expect(Output::SessionEnd, mark, u8::from(is_sure)..=1);
        run.ledger.expect(Output::TurnEnd, mark, if has_lost { 0 } else { turns }..=turns);
        let end = if is_killed { "killed" } else { "that exited" };
        run.ledger.count(format!("Sessions {end}: {}", kind.name), 1);
        run.ledger.count("Hooks".into(), machine.hooks_run.swap(0, Ordering::Relaxed));
    }

    /// Returns whether the agent lives on.
    fn call(&mut self, endings: &mut impl Iterator<Item = Ending>, may_be_killed: bool) -> bool {
        let mark = self.run.ledger.new_mark();
        let outputs = [Output::Message, Output::Usage, Output::CallStart];
        let is_lost = self.act("call", mark, &outputs, |agent| agent.start_call(mark));
        let ending = (self.rng.usize(..8) == 0 && !is_lost).then(|| endings.next().unwrap());
        let ending = ending.filter(|&it| it != Ending::Killed || may_be_killed);
        let Some(is_approved) = ending.map_or(Some(true), |it| dialogs::ask(self, mark, it)) else {
            self.run.ledger.expect(Output::CallEnd, mark, 1..=1);
            return false;
        };
        self.act("result", mark, &[Output::CallEnd], |agent| agent.end_call(mark, is_approved));
        true
    }

    /// Has the agent do what should give these outputs. Returns whether a hook was lost on the way,
    /// which excuses only what the agent's transcript does not have.
    pub(super) fn act(
        &mut self,
        what: &str,
        mark: Mark,
        outputs: &[Output],
        act: impl FnOnce(&mut dyn Agent),
    ) -> bool {
        let is_lost = self.machine.loses_a_hook(|| act(&mut *self.agent));
        self.has_lost |= is_lost;
        let Self { run, machine, kind, mark: session, .. } = self;
        let loss = if is_lost { " LOST" } else { "" };
        run.ledger
            .log(format_args!("{session} > {what} {mark} {} {}{loss}", machine.name, kind.name));
        for &output in outputs {
            let is_excused = is_lost && !kind.in_transcript.contains(&output);
            run.ledger.expect(output, mark, u8::from(!is_excused)..=1);
        }
        is_lost
    }

    /// Keeps an agent a few turns ahead of the stream at most, unless its hooks are being lost.
    fn pace(&mut self, earlier_prompt: Option<Mark>) {
        pause(self.rng, 0..self.run.longest_pause);
        self.run.let_overdue_users_go_first();
        if let Some(mark) = earlier_prompt {
            self.run.wait_as_user(&format!("the prompt {mark}"), || {
                self.run.ledger.has(Output::Prompt, mark) || self.machine.is_full()
            });
        }
    }
}
