//! A scratch home in which Echo's binaries see nothing of the real one.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use echo_proto::{Client, Filter, Home};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::{DEADLINE, Finished, Running, eventually, until};

pub(crate) struct Sandbox {
    _scratch: TempDir,
    home: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self::named("home")
    }

    /// A sandbox whose home folder has this name.
    pub(crate) fn named(name: &str) -> Self {
        let scratch = tempfile::Builder::new().prefix("echo").tempdir_in("/tmp").unwrap();
        let home = scratch.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(home.join("bin")).unwrap();
        let binaries = Path::new(env!("CARGO_BIN_EXE_echod")).parent().unwrap();
        let path = format!("{}/bin:{}:/usr/bin:/bin", home.display(), binaries.display());
        let mut sandbox = Self { _scratch: scratch, home: home.clone(), env: Vec::new() };
        sandbox.set_env("HOME", home);
        sandbox.set_env("PATH", path);
        sandbox.set_env("TZ", "UTC");
        // Stands in front of any real client on the machine.
        sandbox.script("claude", "echo '2.1.358 (Claude Code)'");
        // And this keeps a test's alerts off a Mac's desktop.
        sandbox.script("osascript", "true");
        sandbox
    }

    pub(crate) fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.push((name.into(), value.as_ref().into()));
    }

    /// A path under the home folder.
    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.home.join(relative)
    }

    pub(crate) fn echo_home(&self) -> Home {
        let custom = self.env.iter().rev().find(|(name, _)| name == "ECHO_HOME");
        Home::at(custom.map_or_else(|| self.path(".echo-copilot"), |(_, dir)| dir.into()))
    }

    /// Writes a file under the home folder, along with its parents.
    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Puts a shell script first on the `PATH`.
    pub(crate) fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.path(&format!("bin/{name}"));
        // A child writes it. Were it open here, a process that another test forks meanwhile would
        // hold it open too, and running it would fail with "Text file busy".
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#;
        let written = self.command("/bin/sh").args(["-c", write]).arg(&path).arg(body).status();
        assert!(written.unwrap().success(), "cannot write {path:?}");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub(crate) fn link_tmux(&self) {
        self.link("tmux");
    }

    /// Puts the program that the tests' own `PATH` has on the sandbox's, unless one is there.
    pub(crate) fn link(&self, program: &str) {
        let link = self.path(&format!("bin/{program}"));
        let path = env::var_os("PATH").unwrap_or_default();
        let found = env::split_paths(&path).map(|dir| dir.join(program)).find(|it| it.is_file());
        if !link.exists() {
            symlink(found.unwrap_or_else(|| panic!("this test needs {program} on the PATH")), link)
                .unwrap();
        }
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.iter().cloned()).current_dir(&self.home);
        command
    }

    pub(crate) fn spawn(&self, program: &str, args: &[&str]) -> Running {
        Running::spawn(self.command(program).args(args))
    }

    #[track_caller]
    pub(crate) fn ctl(&self, args: &[&str]) -> Finished {
        self.spawn("echo-ctl", args).finish(b"")
    }

    /// Starts `echod` in the foreground and waits until it answers.
    #[track_caller]
    pub(crate) fn daemon(&self) -> Running {
        self.await_daemon(self.spawn("echod", &[]))
    }

    #[track_caller]
    pub(crate) fn await_daemon(&self, mut daemon: Running) -> Running {
        until("the daemon to answer", || {
            assert!(daemon.is_running(), "echod exited");
            self.client().status().is_ok_and(|status| status.daemon.pid == Some(daemon.pid()))
        });
        daemon
    }

    /// Has writes past this many bytes fail in `process`, as on a full disk.
    #[cfg(target_os = "linux")]
    pub(crate) fn limit_file_size(&self, process: &Running, limit: &str) {
        let pid = process.pid().to_string();
        let limit = format!("--fsize={limit}:");
        self.spawn("prlimit", &["--pid", &pid, &limit]).wait().succeeded();
    }

    /// The value of `LD_PRELOAD` that puts a process's clocks in our hands.
    pub(crate) fn libfaketime(&self) -> &'static str {
        // The `faketime` program knows this path, but fails if a killed process once had its pid.
        let path = "/usr/$LIB/faketime/libfaketimeMT.so.1";
        let tried = Running::spawn(self.command("true").env("LD_PRELOAD", path)).wait();
        assert_eq!(tried.succeeded().stderr, "", "this test needs Debian's faketime");
        path
    }

    pub(crate) fn client(&self) -> Client {
        Client::new(self.echo_home()).timeout(DEADLINE)
    }

    /// Runs `echo-hook`, which must exit 0 and print nothing.
    #[track_caller]
    pub(crate) fn hook(&self, payload: &Value) {
        self.hook_bytes(payload.to_string().as_bytes(), &[]);
    }

    #[track_caller]
    pub(crate) fn hook_bytes(&self, payload: &[u8], env: &[(&str, &str)]) {
        let hook = Running::spawn(self.command("echo-hook").envs(env.iter().copied()));
        let done = hook.finish(payload).succeeded();
        assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("", ""));
    }

    /// Everything in the journal, once the spool is drained: a busy machine makes hooks spool.
    #[track_caller]
    pub(crate) fn events(&self) -> Vec<Value> {
        let client = self.client();
        until("an empty spool", || client.status().is_ok_and(|status| status.daemon.spooled == 0));
        let events = client.subscribe(Filter::new().after(0).no_follow()).unwrap();
        events.map(|event| serde_json::to_value(event.unwrap()).unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// Waits until the journal holds at least `count` events of this type, and returns them.
    #[track_caller]
    pub(crate) fn await_events(&self, kind: &str, count: usize) -> Vec<Value> {
        let enough = || Some(self.events_of(kind)).filter(|events| events.len() >= count);
        eventually(&format!("{count} {kind}"), enough)
    }
}

impl Drop for Sandbox {
    /// Ends a daemon that detached: while the lock is held, the pid in it is that daemon's.
    fn drop(&mut self) {
        let home = self.echo_home();
        let held = File::open(home.lock()).is_ok_and(|lock| lock.try_lock_shared().is_err());
        let pid = fs::read_to_string(home.lock()).ok().and_then(|pid| pid.trim().parse().ok());
        if let (true, Some(pid)) = (held, pid) {
            let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
        }
        if let (true, Ok(log)) = (std::thread::panicking(), fs::read_to_string(home.log())) {
            eprintln!("echod.log:\n{log}");
        }
    }
}
