//! Five kinds of agent on two machines, with the phone and the exporter, under kills, a full disk and
//! clock jumps. By default it is short; `tests/long-run` runs it at full size.

mod agents;
mod dialogs;
mod faults;
mod ledger;
mod machine;
mod readers;
mod resources;
mod sessions;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;

use self::ledger::Ledger;
use self::machine::Machine;
use self::resources::Samples;
use crate::export::back_end::BackEnd;
use crate::hosts::link;
use crate::phone::server::Server;
use crate::support::DEADLINE;

const TOPIC: &str = "echo-long-run";
/// Echo's subscriptions outlast its kills in the proxy. And a server that waits for the disk could not
/// keep up with these users.
const NTFY_CONFIG: &str = "visitor-subscription-limit: 1000000\ncache-startup-queries: pragma journal_mode = WAL; pragma synchronous = off\n";
const PATIENCE: Duration = Duration::from_secs(8);

/// What all of the run's threads share.
struct Run {
    /// The first follows the second, pushes and exports.
    machines: [Machine; 2],
    ntfy: Server,
    back_end: BackEnd,
    /// Between an agent's turns, in milliseconds. The default is what a debug build can keep up with.
    longest_pause: u64,
    ledger: Ledger,
    /// Held by each user who has waited long for Echo. Kills and other agents pause meanwhile: on a
    /// busy machine they could keep it from ever catching up, and a restart could hide a fault.
    overdue: Arc<()>,
}

/// Tells a group of threads to stop.
#[derive(Default)]
struct Stop(AtomicBool);

#[test]
#[ignore = "needs root, node, ntfy and faketime"]
fn nothing_is_lost_repeated_or_misdelivered_under_faults() {
    let setting = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let events = setting("LONG_RUN_EVENTS", 3000);
    let kills = setting("LONG_RUN_KILLS", 10);
    let seed = setting("LONG_RUN_SEED", 1);
    let mut rng = Rng::with_seed(seed);
    let began = Instant::now();
    let run = &Run::new(setting("LONG_RUN_PAUSE_MS", 2000));
    let (stop_readers, stop_agents) = (&Stop::default(), &Stop::default());

    thread::scope(|scope| {
        let _stop = stop_readers.on_drop();
        readers::start(run, scope, stop_readers);
        thread::scope(|scope| {
            let _stop = stop_agents.on_drop();
            sessions::start(run, scope, stop_agents, &mut rng);
            for machine in &run.machines {
                let rng = rng.fork();
                scope.spawn(move || faults::move_clock(run, machine, stop_agents, rng));
            }
            // A leak shows only within one process's life, so the last quarter has no kill.
            Samples::during(run, || faults::kill_and_fill(run, events / 4 * 3, kills, &mut rng))
                .check(run, "across restarts", 0);
            faults::stall_exporter(run, events / 100);
            let last = events.max(run.ledger.events() + events / 4);
            Samples::during(run, || run.await_events(last)).check(run, "with no kill", events / 4);
            run.wait_for("every way to end a block", || dialogs::has_tried_all(run));
        });
        run.wait_for("all that was sent", || run.ledger.is_complete());
        run.wait_for("a gap for each lost hook", || {
            run.machines.iter().all(|it| it.lost_hooks() == run.ledger.lost_in_gaps(it.name))
        });
    });
    println!("Seed {seed}, {} s", began.elapsed().as_secs());
    run.ledger.report();
}

impl Run {
    fn new(longest_pause: u64) -> Self {
        machine::unshare_mounts();
        let machines = [Machine::new("local"), Machine::new("far")];
        machine::close_shared_memory();
        let ntfy = Server::start(NTFY_CONFIG);
        let back_end = BackEnd::start(None);
        let [local, far] = &machines;
        local.sandbox.script("recorder", r#"cat >> "$HOME/alerts""#);
        local.sandbox.write("alerts", "");
        local.configure(&format!(
            "command = ['recorder']\n\
             [phone]\nurl = '{}/{TOPIC}'\nafter = '300ms'\nanswers = true\n\
             [export]\ncontent = true\notlp = '{}'\n{}",
            ntfy.url,
            back_end.url,
            link(&local.sandbox, far.name, &far.sandbox, "")
        ));
        far.configure("");
        machines.iter().for_each(Machine::start_daemon);
        Self {
            machines,
            ntfy,
            back_end,
            longest_pause,
            ledger: Ledger::new(),
            overdue: Arc::default(),
        }
    }

    /// Returns whether it came. If not, that is a failure, but the run goes on to find any others.
    fn wait_for(&self, what: &str, mut has_come: impl FnMut() -> bool) -> bool {
        let began = Instant::now();
        while !has_come() {
            if began.elapsed() > DEADLINE {
                self.ledger.fail(format!("timed out waiting for {what}"));
                let status = self.machines[0].sandbox.ctl(&["status", "--json"]);
                self.ledger.log(status.stdout.trim());
                return false;
            }
            thread::sleep(Duration::from_millis(10).max(began.elapsed() / 50));
        }
        true
    }

    /// The same, for what needs Echo to stay up for a while.
    fn wait_as_user(&self, what: &str, mut has_come: impl FnMut() -> bool) -> bool {
        let (began, mut overdue) = (Instant::now(), None);
        self.wait_for(what, || {
            if began.elapsed() > PATIENCE && overdue.is_none() {
                overdue = Some(Arc::clone(&self.overdue));
            }
            has_come()
        })
    }

    fn let_overdue_users_go_first(&self) {
        self.wait_for("other users", || {
            Arc::strong_count(&self.overdue) == 1 || self.machines.iter().any(Machine::is_full)
        });
    }

    fn await_events(&self, count: u64) {
        self.await_events_unless(count, || false);
    }

    /// The deadline is for each event, since a busy machine may take any time for all of them.
    fn await_events_unless(&self, count: u64, gives_up: impl Fn() -> bool) {
        while let events = self.ledger.events()
            && events < count
            && !gives_up()
        {
            assert!(self.wait_for("any event", || self.ledger.events() > events || gives_up()));
        }
    }
}

impl Stop {
    fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// So that a panic ends the run too.
    fn on_drop(&self) -> impl Drop {
        struct Guard<'a>(&'a Stop);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.0.store(true, Ordering::Relaxed);
            }
        }
        Guard(self)
    }
}

fn pause(rng: &mut Rng, millis: std::ops::Range<u64>) {
    thread::sleep(Duration::from_millis(rng.u64(millis)));
}
