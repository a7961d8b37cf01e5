//! Echo's lasting processes, and whether their memory and descriptors stay flat.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, thread};

use super::machine::Machine;
use super::{Run, Stop};

/// How far the medians may rise, in KiB and descriptors. The number of live sessions varies.
const SLACK: [u64; 2] = [1024, 10];
/// In a process that has seen fewer events, caches are still filling and hooks queue behind a backlog.
const WARM_UP_EVENTS: u64 = 200_000;
const WARM_UP_SLACK: [u64; 2] = [4096, 100];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Program {
    Daemon,
    FarDaemon,
    Bridge,
    Phone,
    Exporter,
}

impl Program {
    pub(super) const ALL: [Self; 5] =
        [Self::Daemon, Self::FarDaemon, Self::Bridge, Self::Phone, Self::Exporter];

    /// `None` for a child of the daemon.
    pub(super) fn daemon_of(self, run: &Run) -> Option<&Machine> {
        match self {
            Self::Daemon => Some(&run.machines[0]),
            Self::FarDaemon => Some(&run.machines[1]),
            _ => None,
        }
    }

    /// If it runs.
    pub(super) fn pid(self, run: &Run) -> Option<u32> {
        let command = match self {
            Self::Daemon | Self::FarDaemon => return self.daemon_of(run)?.daemon_pid(),
            Self::Bridge => "bridge",
            Self::Phone => "phone",
            Self::Exporter => "export",
        };
        let start = format!("echo-ctl\0{command}\0");
        echo_platform::children(Self::Daemon.pid(run)?).into_iter().find(|pid| {
            let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            line.rsplit('/').next().is_some_and(|it| it.starts_with(&start))
        })
    }
}

/// Of each program, in order: its memory in KiB, and its descriptors.
pub(super) struct Samples(BTreeMap<Program, Vec<[u64; 2]>>);

impl Samples {
    pub(super) fn during(run: &Run, stage: impl FnOnce()) -> Self {
        let mut samples = BTreeMap::from(Program::ALL.map(|it| (it, Vec::new())));
        let stop = Stop::default();
        let mut sample_all = || {
            for (program, samples) in &mut samples {
                samples.extend(program.pid(run).and_then(sample));
            }
            samples.values().all(|it| it.len() >= 8)
        };
        thread::scope(|scope| {
            let _stop = stop.on_drop();
            scope.spawn(|| {
                while !stop.is_set() {
                    sample_all();
                    thread::sleep(Duration::from_millis(100));
                }
                run.wait_for("every program to run", sample_all);
            });
            stage();
        });
        Self(samples)
    }

    /// Compares the last quarter with the second. In the first, a process is still warming up.
    pub(super) fn check(self, run: &Run, stage: &str, events_in_a_life: u64) {
        let [slack_kib, slack_fds] =
            if events_in_a_life < WARM_UP_EVENTS { WARM_UP_SLACK } else { SLACK };
        for (program, samples) in self.0 {
            let medians = |quarter: usize| {
                let part = &samples[samples.len() * quarter / 4..samples.len() * (quarter + 1) / 4];
                [0, 1].map(|column| {
                    let mut values = Vec::from_iter(part.iter().map(|it| it[column]));
                    values.sort_unstable();
                    values[values.len() / 2]
                })
            };
            let ([kib, fds], [last_kib, last_fds]) = (medians(1), medians(3));
            let figures = format!(
                "{program:?} {stage}: {kib} to {last_kib} KiB, {fds} to {last_fds} descriptors"
            );
            println!("{figures}");
            if last_kib > kib + slack_kib || last_fds > fds + slack_fds {
                run.ledger.fail(format!("not flat: {figures}"));
            }
        }
    }
}

/// The memory leaves out pages of code, which the kernel brings in and drops as it likes.
fn sample(pid: u32) -> Option<[u64; 2]> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()?;
    Some([kib, fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count() as u64])
}
