//! Following other machines. Each is a daemon in another scratch home, behind the real bridge.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use echo_proto::wire::StatusQuery;
use echo_proto::{Client, Status};
use serde_json::json;

use crate::agent::{self, Agent};
use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::{self, KB};
use crate::report::{Line, Target, grouped, ms};
use crate::samples::{Samples, race};
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::wait::{self, Deadline};

const BLOCKS: usize = 200;
const BACKLOG: usize = 100_000;
const HOSTS: usize = 50;
const SESSIONS_EACH: usize = 3;
const CALLS_EACH: usize = 200;
/// A status that is watched changes no more often than every 20 ms.
const BETWEEN_BLOCKS: Duration = Duration::from_millis(30);

/// Has the daemon of `here` follow these, as `h0`, `h1` and so on.
pub(super) fn follow(options: &Options, here: &Sandbox, fars: &[&Sandbox]) -> Result<()> {
    let ctl = options.program("echo-ctl")?;
    let entry = |(number, far): (usize, &&Sandbox)| {
        let command = json!(["env", format!("HOME={}", far.dir().display()), ctl, "bridge"]);
        format!("[[hosts]]\nname = \"h{number}\"\ncommand = {command}\n")
    };
    fs::create_dir_all(here.echo().dir())?;
    Ok(fs::write(here.echo().config(), String::from_iter(fars.iter().enumerate().map(entry)))?)
}

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    Ok(vec![block(options)?, catch_up(options)?, memory(options)?])
}

/// From the hook's spawn until a watcher of the status has the block, here and there.
fn block(options: &Options) -> Result<Line> {
    let [here, far] = [Sandbox::new()?, Sandbox::new()?];
    follow(options, &here, &[&far])?;
    let _far_daemon = Daemon::start(options, &far)?;
    let daemon = Daemon::start(options, &here)?;
    wait::until("the link", || Ok(daemon.status()?.hosts.iter().all(|host| host.connected)))?;
    let hook = options.program("echo-hook")?;
    let session = Session::new(&far)?;
    let mut watch = Client::new(here.echo()).watch(StatusQuery::default())?;
    let mut until = |is_blocked: bool| {
        let has_it =
            |status: &Status| status.sessions.iter().any(|it| it.blocks.is_empty() != is_blocked);
        watch
            .find(|status| status.as_ref().map_or(true, has_it))
            .context("the watch ended")?
            .map(drop)
            .context("no status")
    };
    let [shown, round_trip] = race(
        options.scaled(BLOCKS),
        [
            &mut || {
                let call = json!({"tool_name": "Bash", "tool_input": {"command": payload::uuid()}});
                let began = Instant::now();
                session.send(&hook, "PermissionRequest", call.clone())?;
                until(true)?;
                let time = began.elapsed();
                session.send(&hook, "PostToolUse", call)?;
                until(false)?;
                std::thread::sleep(BETWEEN_BLOCKS);
                Ok(time)
            },
            &mut || round_trip(&far),
        ],
    )?;
    Ok(Line {
        measure: "A far block, from its hook's spawn to the status here, median".into(),
        figure: ms(shown),
        reference: format!("a round trip over pipes: {}", ms(round_trip)),
        target: Some(Target {
            wording: "≤ that + 10 ms".into(),
            is_met: shown <= round_trip + Duration::from_millis(10),
        }),
    })
}

fn round_trip(sandbox: &Sandbox) -> Result<Duration> {
    let mut cat =
        sandbox.command("/bin/cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) =
        cat.stdin.take().zip(cat.stdout.take()).context("cat has no pipes")?;
    let mut lines = BufReader::new(output).lines();
    let mut times = Samples::default();
    for _ in 0..3 {
        let began = Instant::now();
        writeln!(input)?;
        lines.next().context("cat has ended")??;
        times.0.push(began.elapsed());
    }
    drop(input);
    cat.wait()?;
    Ok(times.median())
}

fn catch_up(options: &Options) -> Result<Line> {
    let [here, far] = [Sandbox::new()?, Sandbox::new()?];
    let events = options.scaled(BACKLOG);
    let far_daemon = Daemon::start(options, &far)?;
    Agent::connect(&far_daemon)?
        .store(&far_daemon, agent::whole_session(&payload::uuid(), events, KB))?;
    follow(options, &here, &[&far])?;
    let began = Instant::now();
    let daemon = Daemon::start(options, &here)?;
    let deadline = Deadline::long("the catch-up");
    while daemon.status()?.daemon.head < Some(events as u64) {
        deadline.check()?;
        std::thread::sleep(Duration::from_millis(10));
    }
    let rate = events as f64 / began.elapsed().as_secs_f64();
    let stored = daemon.journal().events()?;
    ensure!(stored == events, "{stored} of {events} events crossed");
    Ok(Line {
        measure: format!("Catching up {} events of 1 KB from a host", grouped(events)),
        figure: format!("{}/s", grouped(rate as usize)),
        reference: String::new(),
        target: Target::at_least(10_000.0, "/s", rate),
    })
}

fn memory(options: &Options) -> Result<Line> {
    let count = options.scaled(HOSTS);
    let fars = Result::<Vec<_>>::from_iter((0..count).map(|_| Sandbox::new()))?;
    let mut running = Vec::new();
    for far in &fars {
        let daemon = Daemon::start(options, far)?;
        let mut agent = Agent::connect(&daemon)?;
        for _ in 0..SESSIONS_EACH {
            // Without its end, so that it stays live.
            agent.store(
                &daemon,
                agent::whole_session(&payload::uuid(), CALLS_EACH + 1, KB).take(CALLS_EACH),
            )?;
        }
        running.push((agent, daemon));
    }
    let here = Sandbox::new()?;
    let daemon = Daemon::start(options, &here)?;
    let alone = daemon.process.resident_mb()?;
    follow(options, &here, &Vec::from_iter(&fars))?;
    wait::until("every host's sessions", || {
        Ok(daemon.status()?.sessions.iter().filter(|it| !it.stale).count() == count * SESSIONS_EACH)
    })?;
    let each = (daemon.process.resident_mb()? - alone) / count as f64;
    Ok(Line {
        measure: format!("Resident for each of {count} hosts"),
        figure: format!("{each:.2} MB"),
        reference: format!("with none: {alone:.1} MB in all"),
        target: Target::at_most(1.0, " MB", each),
    })
}
