//! Checks on the way from each agent to the daemon: its hooks, and the program that they run.

use std::process::{self, Command};
use std::time::Duration;

use anyhow::Context;
use echo_proto::Home;
use serde_json::json;

use super::finding::{Check, Finding};
use crate::process::{poll, run};
use crate::setup::agents::{self, Agent, Diagnosis};
use crate::setup::choice::{self, Choice};
use crate::setup::daemon::Running;
use crate::setup::hooks::{HookLine, HooksFile, Scope};
use crate::setup::paths::{self, shown};

/// On a busy machine the hook spools, and its payload arrives a little later.
pub(super) const DELIVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// The daemon shows only the latest probe, which may be another doctor's.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// An agent whose files have been checked, and whose hook can be tested next.
pub(super) struct Diagnosed {
    /// Its name, if there are several agents.
    label: Option<&'static str>,
    /// The line that Echo would install, if the agent has it. No other line is safe to run: a
    /// project's settings come from whoever wrote the project.
    command: Option<String>,
}

pub(super) fn check(home: &Home, findings: &mut Vec<Finding>) -> anyhow::Result<Vec<Diagnosed>> {
    let agents = agents::detected();
    let choice = Choice::load(home).unwrap_or_else(|error| {
        findings.push(Check("agents").fail(error, "run `echo-ctl start --agent all`"));
        Choice::ALL
    });
    let mut diagnosed = Vec::new();
    for &agent in &agents {
        if !choice.includes(agent) {
            let finding = Check("agents").info(choice::how_to_add(agent));
            findings.push(finding.labelled(Some(agent.name())));
            continue;
        }
        let label = (agents.len() > 1).then(|| agent.name());
        let line = HookLine::new(home, agent.name())?;
        let diagnosis = diagnose(home, agent, &line);
        findings.extend(diagnosis.findings.into_iter().map(|finding| finding.labelled(label)));
        let command = diagnosis.runs_hook.then(|| line.command(agent.probe_event()));
        diagnosed.push(Diagnosed { label, command });
    }
    findings.push(hook_copy(home));
    Ok(diagnosed)
}

/// An error becomes a finding, so that the other checks still run.
fn diagnose(home: &Home, agent: &'static dyn Agent, line: &HookLine) -> Diagnosis {
    let attempt = || {
        let path = agent.hooks_path(Scope::User)?.context("it has no user scope")?;
        agent.diagnose(&HooksFile::new(home, agent, path), line)
    };
    attempt().unwrap_or_else(|error| Diagnosis {
        findings: vec![
            Check("hooks").fail(error, "correct that, then run `echo-ctl install-hooks`"),
        ],
        runs_hook: false,
    })
}

fn hook_copy(home: &Home) -> Finding {
    let check = Check("hook_copy");
    let copy = shown(&home.hook());
    let original = paths::echo_program("echo-hook");
    match original.and_then(|original| Ok(echo_common::hook_copy::is_current(home, &original)?)) {
        Ok(true) => check.ok(format_args!("{copy} is current")),
        Ok(false) => check.fail(
            format_args!("{copy} is missing, outdated or not executable"),
            "run `echo-ctl start`",
        ),
        Err(error) => check.fail(error, "install all three of Echo's programs in one folder"),
    }
}

impl Diagnosed {
    pub(super) fn round_trip(&self, home: &Home, can_probe: bool) -> Finding {
        let finding = match self.command.as_ref().filter(|_| can_probe) {
            Some(command) => probe(home, command),
            None => Check("round_trip").info("not tried; it needs the hooks and the daemon"),
        };
        finding.labelled(self.label)
    }
}

/// Sends a probe the way an agent sends a payload. The daemon shows it and stores nothing.
fn probe(home: &Home, command: &str) -> Finding {
    let check = Check("round_trip");
    let token = format!("{}-{}", process::id(), echo_platform::uptime().as_micros());
    let payload = format!("{}\n", json!({ "echo_probe": token }));
    let arrived = || Running::ask(home).ok()?.0.probe.filter(|seen| *seen == token);
    let attempt = || {
        let mut shell = Command::new("/bin/sh");
        // The agent may not have this shell's ECHO_HOME, so the line must work without it.
        shell.args(["-c", command]).env_remove("ECHO_HOME");
        let sent = run(&mut shell, &payload, DELIVERY_TIMEOUT);
        sent.map(|_| poll(PROBE_TIMEOUT, arrived)).transpose()
    };
    let fix = format!(
        "run `echo-ctl restart`, and make sure that programs may run from {}",
        shown(home.dir())
    );
    match poll(DELIVERY_TIMEOUT, attempt) {
        Some(Ok(_)) => check.ok("a test payload went through the hook to the daemon"),
        Some(Err(error)) => check.fail(error, fix),
        None => check.fail("a test payload never reached the daemon", fix),
    }
}
