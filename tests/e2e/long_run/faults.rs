//! Kills, a full disk and clock jumps, at random moments while the agents work.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::machine::{FIRST_SKEW, Machine};
use super::resources::Program;
use super::{Run, Stop, pause};
use crate::support::eventually;

const KILLS_FOR_EACH_FULL_DISK: u64 = 50;
/// A disk stays full until this many hooks are lost, and for a while after.
const LOST_HOOKS: u64 = 10;

/// Spreads the kills, and the stretches with a full disk, over this many events.
pub(super) fn kill_and_fill(run: &Run, events: u64, kills: u64, rng: &mut Rng) {
    let moments = |count: u64, rng: &mut Rng| {
        let moment = |it| events * it / count + rng.u64(..=events / count);
        Vec::from_iter((0..count).map(moment))
    };
    let mut disk_rng = rng.fork();
    let stop = &Stop::default();
    thread::scope(|scope| {
        let _stop = stop.on_drop();
        scope.spawn(|| keep_daemons_running(run, stop));
        let filler = scope.spawn(move || {
            let stretches = moments((kills / KILLS_FOR_EACH_FULL_DISK).max(2), &mut disk_rng);
            for (moment, machine) in stretches.into_iter().zip(run.machines.iter().cycle()) {
                run.await_events(moment);
                keep_disk_full(run, machine, &mut disk_rng);
            }
        });
        let mut victims = Vec::new();
        for moment in moments(kills, rng) {
            // While a full disk holds the events up, the kills go on.
            let overdue = Instant::now() + Duration::from_secs(1);
            run.await_events_unless(moment, || {
                Instant::now() > overdue && run.machines.iter().any(Machine::is_full)
            });
            run.let_overdue_users_go_first();
            pause(rng, 0..200);
            if victims.is_empty() {
                victims.extend(Program::ALL);
                rng.shuffle(&mut victims);
            }
            kill_one(run, victims.pop().unwrap());
        }
        filler.join().unwrap();
    });
    run.machines.iter().for_each(Machine::start_daemon);
}

fn kill_one(run: &Run, program: Program) {
    let is_killed = || match (program.daemon_of(run), program.pid(run)) {
        (_, None) => false,
        (Some(machine), _) => {
            machine.kill_daemon();
            true
        }
        (None, Some(pid)) => kill(Pid::from_raw(pid as i32), Signal::SIGKILL).is_ok(),
    };
    if run.wait_for(&format!("a {program:?} to kill"), is_killed) {
        run.ledger.count(format!("Kills: {program:?}"), 1);
    }
}

/// Has the exporter fall this many events behind. Its memory is at its height only once it has sent
/// a full request, and one that first came late in a run would pass for a leak.
pub(super) fn stall_exporter(run: &Run, events: u64) {
    let pid = eventually("the exporter to run", || Program::Exporter.pid(run));
    let signal = |signal| kill(Pid::from_raw(pid as i32), signal).unwrap();
    signal(Signal::SIGSTOP);
    run.await_events(run.ledger.events() + events);
    signal(Signal::SIGCONT);
}

/// As a service manager would, after a while.
fn keep_daemons_running(run: &Run, stop: &Stop) {
    while !stop.is_set() {
        thread::sleep(Duration::from_millis(400));
        for machine in &run.machines {
            if machine.revive_daemon() {
                run.ledger.fail(format!("the {} daemon exited by itself", machine.name));
            }
        }
    }
}

fn keep_disk_full(run: &Run, machine: &Machine, rng: &mut Rng) {
    let enough = machine.lost_hooks() + LOST_HOOKS;
    let end = Instant::now() + Duration::from_millis(rng.u64(500..3000));
    run.ledger.count(format!("Full disks: {}", machine.name), 1);
    run.wait_for("hooks to be lost", || {
        machine.fill_disk();
        machine.lost_hooks() >= enough && Instant::now() > end
    });
    machine.free_disk();
    run.ledger.log(format_args!("{} has room again", machine.name));
}

/// Ahead by seconds or hours, and back by at least ten minutes. A shorter way back would give
/// stamps that cannot be put in order: see `docs/guarantees.md`.
pub(super) fn move_clock(run: &Run, machine: &Machine, stop: &Stop, mut rng: Rng) {
    loop {
        let [ahead, behind] = [1, -1].map(|sign| FIRST_SKEW + sign * rng.i64(300..7000));
        for skew in [behind, behind + rng.i64(1..10), ahead] {
            let next = Instant::now() + Duration::from_millis(rng.u64(2000..12_000));
            while Instant::now() < next {
                if stop.is_set() {
                    return;
                }
                thread::sleep(Duration::from_millis(50));
            }
            machine.set_clock(skew);
            run.ledger.log(format_args!("{}'s clock jumps to {skew} s", machine.name));
            run.ledger.count("Clock jumps".into(), 1);
        }
    }
}
