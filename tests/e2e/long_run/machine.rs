//! One Echo home, with a daemon to kill, a disk to fill and a clock to move.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use echo_common::server_answers::consent_file;
use echo_common::spool::Spool;
use jiff::{SignedDuration, Timestamp};
use nix::sched::{CloneFlags, unshare};

use super::ledger::log_file;
use crate::agents::codex_server;
use crate::support::{Running, Sandbox, until};

/// The journal is pruned to well under the size of its disk.
const DISK: &str = "size=256m,mode=700";
const CONFIG: &str = "retention.max_size = '128MiB'\n\
    [alerts]\non = ['permission_prompt']\nafter = '300ms'\nremind = '0s'\n\
    desktop = false\ntmux = false\n";

/// Clocks stay behind the real one. Otherwise a new file would look old: the kernel gives it its time.
pub(super) const FIRST_SKEW: i64 = -2 * 3600;
const START_TIME: Duration = Duration::from_secs(2);

pub(super) struct Machine {
    pub(super) name: &'static str,
    pub(super) sandbox: Sandbox,
    pub(super) codex: codex_server::Server,
    pub(super) hooks_run: AtomicU64,
    daemon: Mutex<Option<Daemon>>,
    is_full: AtomicBool,
    one_at_a_time: Mutex<()>,
}

struct Daemon {
    process: Child,
    started_at: Instant,
    /// SQLite needs some room to open the journal.
    may_not_start: bool,
}

/// Gives this thread, and all that it starts, mounts of their own.
pub(super) fn unshare_mounts() {
    unshare(CloneFlags::CLONE_NEWNS).expect("this test needs root");
    run(Command::new("mount").args(["--make-rprivate", "/"]));
}

/// libfaketime would leave files there for each process that is killed. It needs none.
pub(super) fn close_shared_memory() {
    run(Command::new("mount").args(["-t", "tmpfs", "-o", "ro", "none", "/dev/shm"]));
}

impl Machine {
    pub(super) fn new(name: &'static str) -> Self {
        let mut sandbox = Sandbox::new();
        let home = sandbox.echo_home();
        fs::create_dir(home.dir()).unwrap();
        run(sandbox.command("mount").args(["-t", "tmpfs", "-o", DISK, "none"]).arg(home.dir()));
        super::agents::install(&sandbox);
        fs::write(consent_file(&home, "codex"), "").unwrap();

        sandbox.set_env("LD_PRELOAD", sandbox.libfaketime());
        sandbox.set_env("FAKETIME_TIMESTAMP_FILE", sandbox.write("clock", FIRST_SKEW.to_string()));
        for name in ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"] {
            sandbox.set_env(name, "1");
        }
        Self {
            name,
            codex: codex_server::Server::start(&sandbox),
            sandbox,
            hooks_run: AtomicU64::new(0),
            daemon: Mutex::default(),
            is_full: AtomicBool::new(false),
            one_at_a_time: Mutex::default(),
        }
    }

    /// With these lines under `[alerts]`, and any tables after them.
    pub(super) fn configure(&self, more: &str) {
        self.sandbox.write(".echo-copilot/config.toml", format!("{CONFIG}{more}"));
    }

    /// Waits until it answers.
    pub(super) fn start_daemon(&self) {
        self.revive_daemon();
        until("the daemon to answer", || self.sandbox.client().status().is_ok());
    }

    /// Starts the daemon unless it runs. Returns whether the last one exited by itself with no excuse.
    pub(super) fn revive_daemon(&self) -> bool {
        let mut daemon = self.daemon.lock().unwrap();
        if let Some(it) = daemon.as_mut().filter(|it| it.started_at.elapsed() < START_TIME) {
            it.may_not_start |= self.is_full();
        }
        let exited = daemon.take_if(|it| it.process.try_wait().unwrap().is_some());
        daemon.get_or_insert_with(|| {
            let mut command = self.sandbox.command("echod");
            command.stdin(Stdio::null()).stdout(log_file()).stderr(log_file());
            let process = command.spawn().unwrap();
            Daemon { process, started_at: Instant::now(), may_not_start: self.is_full() }
        });
        exited
            .is_some_and(|mut it| !it.may_not_start || it.process.wait().unwrap().code() != Some(1))
    }

    pub(super) fn kill_daemon(&self) {
        if let Some(mut daemon) = self.daemon.lock().unwrap().take() {
            daemon.process.kill().unwrap();
            daemon.process.wait().unwrap();
        }
    }

    pub(super) fn daemon_pid(&self) -> Option<u32> {
        self.daemon.lock().unwrap().as_ref().map(|it| it.process.id())
    }

    pub(super) fn now(&self) -> Timestamp {
        let skew = fs::read_to_string(self.sandbox.path("clock")).unwrap();
        Timestamp::now() + SignedDuration::from_secs(skew.parse().unwrap())
    }

    pub(super) fn set_clock(&self, skew: i64) {
        let next = self.sandbox.write("clock.next", skew.to_string());
        fs::rename(next, self.sandbox.path("clock")).unwrap();
    }

    /// Takes whatever room there is.
    pub(super) fn fill_disk(&self) {
        self.is_full.store(true, Ordering::SeqCst);
        let filler = self.sandbox.path(".echo-copilot/filler");
        let mut filler = File::options().append(true).create(true).open(filler).unwrap();
        let zeros = vec![0; 1 << 20];
        while filler.write_all(&zeros).is_ok() {}
    }

    pub(super) fn free_disk(&self) {
        fs::remove_file(self.sandbox.path(".echo-copilot/filler")).unwrap();
        self.is_full.store(false, Ordering::SeqCst);
    }

    pub(super) fn is_full(&self) -> bool {
        self.is_full.load(Ordering::SeqCst)
    }

    /// As the hooks have counted them.
    pub(super) fn lost_hooks(&self) -> u64 {
        Spool::of(&self.sandbox.echo_home()).lost()
    }

    /// Returns whether a hook of `act` counted itself as lost. On a full disk agents take turns, so
    /// that one's count does not excuse another's loss.
    pub(super) fn loses_a_hook(&self, act: impl FnOnce()) -> bool {
        let _alone = self.is_full().then(|| self.one_at_a_time.lock());
        let before = self.lost_hooks();
        act();
        self.lost_hooks() != before
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.kill_daemon();
        let _ = Command::new("umount").arg("--lazy").arg(self.sandbox.echo_home().dir()).status();
    }
}

fn run(command: &mut Command) {
    Running::spawn(command).wait().succeeded();
}
