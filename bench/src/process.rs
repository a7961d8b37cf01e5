//! Child processes: timing a short one, and watching a long one through `/proc`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, SysconfVar, sysconf};

use crate::wait::{self, TIMEOUT};

pub(crate) struct Finished {
    /// From before the spawn until the process is reaped.
    pub(crate) time: Duration,
    /// Standard output and error together.
    pub(crate) output: String,
}

/// Runs a program as the client runs a hook: on sockets, to the end of its output and its exit.
pub(crate) fn run(mut command: Command, input: &[u8]) -> Result<Finished> {
    let (mut stdin, child_input) = UnixStream::pair()?;
    let (mut stdout, child_output) = UnixStream::pair()?;
    stdin.set_write_timeout(Some(TIMEOUT))?;
    stdout.set_read_timeout(Some(TIMEOUT))?;
    command.stdin(OwnedFd::from(child_input));
    command.stdout(OwnedFd::from(child_output.try_clone()?)).stderr(OwnedFd::from(child_output));
    let program = command.get_program().to_owned();
    let mut output = String::new();

    let began = Instant::now();
    let mut process = Process::spawn(&mut command)?;
    drop(command); // It holds the child's ends open.
    match stdin.write_all(input) {
        // The floor exits without reading.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        written => written?,
    }
    drop(stdin);
    stdout.read_to_string(&mut output).with_context(|| format!("{program:?} did not finish"))?;
    let status = process.0.wait()?;
    let time = began.elapsed();

    ensure!(status.success(), "{program:?} ended with {status}: {output}");
    Ok(Finished { time, output })
}

/// Killed when dropped.
pub(crate) struct Process(Child);

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        command.spawn().map(Self).with_context(|| format!("cannot run {:?}", command.get_program()))
    }

    pub(crate) fn pid(&self) -> u32 {
        self.0.id()
    }

    pub(crate) fn wait_until_ready(&mut self, name: &str, ready: impl Fn() -> bool) -> Result<()> {
        wait::until(&format!("{name} to start"), || {
            ensure!(self.0.try_wait()?.is_none(), "{name} exited as it started");
            Ok(ready())
        })
    }

    pub(crate) fn terminate(&mut self) -> Result<()> {
        kill(Pid::from_raw(self.pid().try_into()?), Signal::SIGTERM)?;
        wait::until("a process to exit", || Ok(self.0.try_wait()?.is_some()))
    }

    pub(crate) fn resident_mb(&self) -> Result<f64> {
        self.megabytes("VmRSS")
    }

    pub(crate) fn peak_resident_mb(&self) -> Result<f64> {
        self.megabytes("VmHWM")
    }

    fn megabytes(&self, name: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid()))?;
        Ok(kibibytes(&status, name)? as f64 * 1024.0 / 1e6)
    }

    pub(crate) fn context_switches(&self) -> Result<PerThread> {
        self.per_thread("status", |status| {
            let count = |name| field(status, name)?.parse::<u64>().ok();
            Some(count("voluntary_ctxt_switches")? + count("nonvoluntary_ctxt_switches")?)
        })
    }

    pub(crate) fn processor_nanos(&self) -> Result<PerThread> {
        self.per_thread("schedstat", |stat| stat.split(' ').next()?.parse().ok())
    }

    /// Coarser than that, but it includes the threads that have ended.
    pub(crate) fn processor_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid()))?;
        let fields = stat.rsplit_once(") ").context("/proc gives no name")?.1.split(' ');
        let ticks = fields.skip(11).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?;
        let ticks_a_second = sysconf(SysconfVar::CLK_TCK)?.context("the clock has no tick")?;
        Ok(Duration::from_secs(ticks.into()) / u32::try_from(ticks_a_second)?)
    }

    fn per_thread(&self, file: &str, parse: fn(&str) -> Option<u64>) -> Result<PerThread> {
        let mut counts = HashMap::new();
        for thread in fs::read_dir(format!("/proc/{}/task", self.pid()))? {
            let thread = thread?;
            // A thread may end between the listing and the reading.
            let text = fs::read_to_string(thread.path().join(file)).unwrap_or_default();
            counts.extend(parse(&text).map(|count| (thread.file_name(), count)));
        }
        ensure!(!counts.is_empty(), "cannot read /proc/{}/task/*/{file}", self.pid());
        Ok(PerThread(counts))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A reading of a counter that the kernel keeps for each thread.
pub(crate) struct PerThread(HashMap<OsString, u64>);

impl PerThread {
    /// A thread that has ended took its counter along, but it must have run: that counts as 1.
    pub(crate) fn since(&self, earlier: &Self) -> u64 {
        let ended = earlier.0.keys().filter(|thread| !self.0.contains_key(*thread)).count();
        let grown = self.0.iter().map(|(thread, now)| now - earlier.0.get(thread).unwrap_or(&0));
        grown.sum::<u64>() + ended as u64
    }
}

/// The value on a `name: value` line.
pub(crate) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

pub(crate) fn kibibytes(text: &str, name: &str) -> Result<u64> {
    let value = field(text, name).with_context(|| format!("/proc gives no {name}"))?;
    Ok(value.trim_end_matches(" kB").parse()?)
}
