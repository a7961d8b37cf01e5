//! Requests, changes, decisions, disconnections and restarts in any order, on the real binaries.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use echo_proto::wire::Verdict;
use echo_proto::{Decision, Error};
use nix::sys::signal::Signal;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use super::{Claude, bash, confirmation};
use crate::support::{Running, Sandbox, eventually, strings, until};

#[derive(Debug, Clone)]
enum Step {
    /// With `changes`, under the call id of the same agent's last request.
    Ask {
        by_hook: bool,
        changes: bool,
    },
    /// On a block that was shown `age` blocks ago. With `races`, the next steps do not wait for it.
    Decide {
        age: usize,
        approves: bool,
        races: bool,
    },
    Disconnect {
        by_hook: bool,
    },
    Restart {
        crashes: bool,
    },
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        4 => any::<(bool, bool)>().prop_map(|(by_hook, changes)| Step::Ask { by_hook, changes }),
        4 => (0..3usize, any::<(bool, bool)>())
            .prop_map(|(age, (approves, races))| Step::Decide { age, approves, races }),
        1 => any::<bool>().prop_map(|by_hook| Step::Disconnect { by_hook }),
        2 => any::<bool>().prop_map(|crashes| Step::Restart { crashes }),
    ];
    prop::collection::vec(step, 10..30)
}

/// Requests differ only in a secret, so all look the same in the journal.
fn command(request: usize) -> String {
    format!("TOKEN=hunter2hunter{request} make")
}

struct Request {
    by_hook: bool,
    call_id: String,
    /// The block for which `show` gave this request's command.
    block_id: String,
    hook: Option<Running>,
    is_replaced: bool,
}

struct Attempt {
    request: usize,
    approves: bool,
    /// The request had been replaced by then.
    is_stale: bool,
    outcome: JoinHandle<Result<(), Error>>,
}

/// A protocol agent's connection, and a thread that gives all its replies once it has ended.
struct Connection(UnixStream, JoinHandle<Vec<Value>>);

struct World<'a> {
    sandbox: &'a Sandbox,
    daemon: Option<Running>,
    claude: Claude<'a>,
    connection: Option<Connection>,
    requests: Vec<Request>,
    attempts: Vec<Attempt>,
    /// Each decision that an agent got: on which request, and whether it approves.
    received: Vec<(usize, bool)>,
}

impl World<'_> {
    fn take(&mut self, step: &Step) {
        match *step {
            Step::Ask { by_hook, changes } => self.ask(by_hook, changes),
            Step::Decide { age, approves, races } => {
                if let Some(request) = self.requests.len().checked_sub(age + 1) {
                    self.decide(request, approves);
                }
                if !races {
                    self.await_attempts();
                }
            }
            Step::Disconnect { by_hook: true } => {
                let newest = self.requests.iter().rposition(|request| request.hook.is_some());
                newest.into_iter().for_each(|request| self.end_hook(request));
            }
            Step::Disconnect { by_hook: false } => self.disconnect(),
            Step::Restart { crashes } => {
                let daemon = self.daemon.take().unwrap();
                daemon.signal(if crashes { Signal::SIGKILL } else { Signal::SIGTERM });
                daemon.wait();
                self.disconnect();
                self.daemon = Some(self.sandbox.daemon());
            }
        }
    }

    fn ask(&mut self, by_hook: bool, changes: bool) {
        let number = self.requests.len();
        let replaced = self.requests.iter().rposition(|last| changes && last.by_hook == by_hook);
        let call_id =
            replaced.map_or(format!("c{number}"), |last| self.requests[last].call_id.clone());
        let hook = by_hook.then(|| {
            let mut started = bash(&command(number));
            started["tool_use_id"] = json!(call_id);
            self.claude.hook("PreToolUse", started);
            self.claude.start_asking(bash(&command(number)))
        });
        if !by_hook {
            let mut asked = confirmation(&call_id, &command(number));
            asked["correlation_id"] = json!(number.to_string());
            writeln!(self.connect(), "{asked}").unwrap();
        }
        let shows_it = |id: &String| {
            self.sandbox
                .client()
                .review(id)
                .is_ok_and(|review| review.block.detail == Some(command(number)))
        };
        let block_id =
            eventually("its block", || self.sandbox.answerable().into_iter().find(shows_it));
        replaced.into_iter().for_each(|last| self.requests[last].is_replaced = true);
        assert!(self.requests.iter().all(|earlier| earlier.block_id != block_id));
        self.requests.push(Request { by_hook, call_id, block_id, hook, is_replaced: false });
    }

    fn decide(&mut self, request: usize, approves: bool) {
        let client = self.sandbox.client();
        let mut verdict = Verdict::default();
        verdict.block_id.clone_from(&self.requests[request].block_id);
        verdict.decision = if approves { Decision::Approve } else { Decision::Deny };
        let outcome = thread::spawn(move || client.decide(verdict).map(drop));
        let is_stale = self.requests[request].is_replaced;
        self.attempts.push(Attempt { request, approves, is_stale, outcome });
    }

    fn await_attempts(&self) {
        until("each decision's outcome", || {
            self.attempts.iter().all(|it| it.outcome.is_finished())
        });
    }

    fn connect(&mut self) -> &UnixStream {
        let open = || {
            let stream = UnixStream::connect(self.sandbox.echo_home().socket()).unwrap();
            let lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            let replies = lines.filter_map(|line| serde_json::from_str(&line).ok());
            Connection(stream, thread::spawn(|| replies.collect()))
        };
        &self.connection.get_or_insert_with(open).0
    }

    fn disconnect(&mut self) {
        // There, a socket that is shut down forgets what was waiting to be read.
        if cfg!(target_os = "macos") {
            self.await_attempts();
        }
        let Some(Connection(stream, replies)) = self.connection.take() else { return };
        let _ = stream.shutdown(Shutdown::Both);
        for reply in replies.join().unwrap() {
            if let Some(approves) = reply["data"]["confirmed"].as_bool() {
                self.received
                    .push((reply["correlation_id"].as_str().unwrap().parse().unwrap(), approves));
            }
        }
    }

    fn end_hook(&mut self, request: usize) {
        let Some(mut hook) = self.requests[request].hook.take() else { return };
        if hook.is_running() {
            hook.signal(Signal::SIGKILL);
        }
        for output in hook.wait().json_lines() {
            self.received
                .push((request, output["hookSpecificOutput"]["decision"]["behavior"] == "allow"));
        }
    }

    /// Whatever has happened, a hook that still waits on its request can be answered.
    fn deny_the_rest(&mut self) {
        self.await_attempts();
        for number in 0..self.requests.len() {
            let Request { hook: Some(hook), block_id, .. } = &mut self.requests[number] else {
                continue;
            };
            until("a hook to leave or be answerable", || {
                !hook.is_running() || self.sandbox.answerable().contains(block_id)
            });
            self.decide(number, false);
            self.await_attempts();
            self.end_hook(number);
        }
        self.disconnect();
    }

    /// Returns how many decisions were reported as delivered.
    fn check(self) -> usize {
        let mut made = Vec::new();
        let mut decided = Vec::new();
        for Attempt { request, approves, is_stale, outcome } in self.attempts {
            let outcome = outcome.join().unwrap();
            assert!(!is_stale || outcome.is_err(), "a replaced request was decided on: {request}");
            made.extend((!is_stale).then_some((request, approves)));
            decided.extend(outcome.is_ok().then_some((request, approves)));
        }
        for decision in &self.received {
            assert!(made.contains(decision), "nobody who was shown it decided {decision:?}");
        }
        let by_request: HashMap<_, _> = self.received.iter().copied().collect();
        assert_eq!(by_request.len(), self.received.len(), "decided twice: {:?}", self.received);
        let endings = self.sandbox.events_of("agent_unblocked");
        for &(request, approves) in &decided {
            assert_eq!(by_request.get(&request), Some(&approves), "not delivered: {request}");
            let own = endings
                .iter()
                .filter(|ending| ending["block_id"] == self.requests[request].block_id);
            let decisions = Vec::from_iter(own.cloned());
            assert_eq!(
                strings(&decisions, "decision"),
                [if approves { "approve" } else { "deny" }]
            );
        }
        decided.len()
    }
}

#[test]
fn an_agent_runs_exactly_what_was_shown_and_decided_means_delivered() {
    let config = ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let delivered = AtomicUsize::new(0);
    let result = TestRunner::new(config).run(&steps(), |steps| {
        let sandbox = Sandbox::new();
        let mut world = World {
            sandbox: &sandbox,
            daemon: Some(sandbox.daemon()),
            claude: Claude::new(&sandbox, "claude"),
            connection: None,
            requests: Vec::new(),
            attempts: Vec::new(),
            received: Vec::new(),
        };
        steps.iter().for_each(|step| world.take(step));
        world.deny_the_rest();
        delivered.fetch_add(world.check(), Ordering::Relaxed);
        Ok(())
    });
    result.unwrap();
    assert!(delivered.into_inner() > 50);
}
