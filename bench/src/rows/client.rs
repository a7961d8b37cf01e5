//! What Echo adds to a tool call in the real client, which the rig runs against its mock API.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::options::{Options, in_repository};
use crate::process;
use crate::report::{Line, ms};
use crate::samples::{Samples, race};
use crate::sandbox::Sandbox;

const MEASURE: &str = "Time per tool call in the real client, median";
const CALLS: usize = 40;
const ROUNDS: usize = 5;
/// The release that the rig pins. Naming it keeps the installer from looking for a client.
pub(super) const CLIENT_VERSION: &str = "2.1.358";

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let Some(claude) = &options.claude else {
        return Ok(vec![Line::unmeasured(MEASURE, "skipped: no `--claude`")]);
    };
    let mut watched = || with_echo(options, claude);
    let mut alone = || time_per_call(options, claude, &Sandbox::new()?);
    let [watched, alone] = race(options.scaled(ROUNDS), [&mut watched, &mut alone])?;
    let added = (watched.as_secs_f64() - alone.as_secs_f64()) * 1e3;
    Ok(vec![Line {
        measure: MEASURE.into(),
        figure: format!("{}, {added:+.1} ms", ms(watched)),
        reference: format!("without Echo: {}", ms(alone)),
        target: None,
    }])
}

fn with_echo(options: &Options, claude: &Path) -> Result<Duration> {
    let sandbox = Sandbox::new()?;
    let mut install = sandbox.command(options.program("echo-ctl")?);
    install.args(["install-hooks", "--client-version", CLIENT_VERSION]);
    process::run(install, b"")?;
    let daemon = Daemon::start(options, &sandbox)?;
    let time = time_per_call(options, claude, &sandbox)?;

    ensure!(!daemon.was_bypassed(), "a hook ran out of time and spooled; is the machine busy?");
    let hooked = daemon.journal().successes_from_hooks()?;
    let calls = options.scaled(CALLS);
    // The transcript may be first to report a call, but not of most.
    ensure!(hooked * 2 > calls, "hooks reported only {hooked} of {calls} calls");
    Ok(time)
}

/// The median time from one API request to the next, with one `Read` between them.
fn time_per_call(options: &Options, claude: &Path, sandbox: &Sandbox) -> Result<Duration> {
    let calls = options.scaled(CALLS);
    let scenario = sandbox.dir().join("reads.json");
    fs::write(&scenario, reads(sandbox, calls)?.to_string())?;
    let mut drive = sandbox.command(options.python()?);
    drive.arg("-B").arg(in_repository("tests/rig/drive.py"));
    drive.arg("--client").arg(claude).arg("--home").arg(sandbox.dir()).arg(scenario);

    let log = process::run(drive, b"")?.output;
    let requests: Vec<_> = log
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|step| step["step"] == "api request" && step["prompt"].is_string())
        .filter_map(|step| step["t_ms"].as_f64())
        .collect();
    ensure!(requests.len() == calls + 1, "{} API requests for {calls} calls", requests.len());
    let gaps = requests.windows(2).map(|pair| Duration::from_secs_f64((pair[1] - pair[0]) / 1e3));
    Ok(Samples(gaps.collect()).median())
}

/// A scenario that reads a different file each time, as the client skips a repeated read.
fn reads(sandbox: &Sandbox, calls: usize) -> Result<Value> {
    let mut replies = Vec::new();
    for index in 0..calls {
        let file = sandbox.project().join(format!("{index}.txt"));
        fs::write(&file, "A line of a small file.\n".repeat(10))?;
        replies.push(json!({"blocks": [{"tool": "Read", "input": {"file_path": file}}]}));
    }
    replies.push(json!({"blocks": [{"text": "Done."}]}));
    let run = ["-p", "read", "--permission-mode", "default", "--allowedTools", "Read"];
    Ok(json!({"script": {"read": replies}, "steps": [{"run": run, "timeout_s": 25}]}))
}
