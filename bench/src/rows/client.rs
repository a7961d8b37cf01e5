//! What Echo adds to a tool call in each real client, which the rig runs against its mock API.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::options::{Options, in_repository};
use crate::report::{Line, Target, ms};
use crate::samples::{Samples, race};
use crate::sandbox::Sandbox;
use crate::{process, wait};

/// From the 30th on, Gemini stops to ask the model whether it is in a loop.
const CALLS: usize = 25;
const ROUNDS: usize = 5;
/// The release that the rig pins. Naming it keeps the installer from looking for a client.
pub(super) const CLIENT_VERSION: &str = "2.1.358";

struct Client {
    agent: &'static str,
    program: &'static str,
    /// For a headless run with the prompt `read`.
    arguments: &'static str,
    /// A call that reads this file.
    read: fn(&Path) -> Value,
    /// False if only its transcript reports a call.
    has_hook_for_calls: bool,
    /// The most that Echo may add, in milliseconds.
    limit: Option<f64>,
}

const CLIENTS: [Client; 5] = [
    Client {
        agent: "claude-code",
        program: "claude",
        arguments: "-p read --permission-mode default --allowedTools Read",
        read: |file| json!({"tool": "Read", "input": {"file_path": file}}),
        has_hook_for_calls: true,
        limit: Some(8.0),
    },
    Client {
        agent: "codex",
        program: "codex",
        arguments: "exec --skip-git-repo-check --dangerously-bypass-hook-trust \
                    --sandbox danger-full-access read",
        read: |file| {
            let command = json!({"cmd": format!("cat {}", file.display())});
            json!({"tool": "exec", "input": format!("text(await tools.exec_command({command}));")})
        },
        has_hook_for_calls: true,
        limit: None,
    },
    Client {
        agent: "copilot",
        program: "copilot",
        arguments: "--allow-all-tools -p read",
        read: |file| json!({"tool": "view", "input": {"path": file}}),
        has_hook_for_calls: false,
        limit: None,
    },
    Client {
        agent: "gemini",
        program: "gemini",
        arguments: "-p read",
        read: |file| json!({"tool": "read_file", "input": {"file_path": file}}),
        has_hook_for_calls: true,
        limit: None,
    },
    Client {
        agent: "opencode",
        program: "opencode",
        arguments: "run read",
        read: |file| json!({"tool": "read", "input": {"filePath": file}}),
        has_hook_for_calls: true,
        limit: None,
    },
];

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    CLIENTS.iter().map(|client| client.measure(options)).collect()
}

impl Client {
    fn measure(&self, options: &Options) -> Result<Line> {
        let measure = format!("Time per tool call in the real `{}`, median", self.program);
        let Some(program) = options.client(self.program) else {
            return Ok(Line::unmeasured(measure, "skipped: no `--client`"));
        };
        let mut watched = || self.with_echo(options, program);
        let mut alone = || self.time_per_call(options, program, &Sandbox::new()?);
        let [watched, alone] = race(options.scaled(ROUNDS), [&mut watched, &mut alone])?;
        let added = (watched.as_secs_f64() - alone.as_secs_f64()) * 1e3;
        Ok(Line {
            measure,
            figure: format!("{}, {added:+.1} ms", ms(watched)),
            reference: format!("without Echo: {}", ms(alone)),
            target: self.limit.and_then(|limit| Target::at_most(limit, " ms more", added)),
        })
    }

    fn with_echo(&self, options: &Options, program: &Path) -> Result<Duration> {
        let sandbox = Sandbox::new()?;
        set_up_every_agent(options, &sandbox)?;
        let daemon = Daemon::start(options, &sandbox)?;
        let time = self.time_per_call(options, program, &sandbox)?;

        ensure!(!daemon.was_bypassed(), "a hook ran out of time and spooled; is the machine busy?");
        let (journal, calls) = (daemon.journal(), options.scaled(CALLS));
        wait::until("every call to be stored", || Ok(journal.successes()? == calls))?;
        let hooked = journal.hooked_calls()?;
        // The transcript may be first to report a call, but not of most.
        ensure!(
            !self.has_hook_for_calls || hooked * 2 > calls,
            "hooks of {} reported only {hooked} of {calls} calls",
            self.program
        );
        Ok(time)
    }

    /// The median time from one API request to the next, with one call between them.
    fn time_per_call(
        &self,
        options: &Options,
        program: &Path,
        sandbox: &Sandbox,
    ) -> Result<Duration> {
        let calls = options.scaled(CALLS);
        let scenario = sandbox.dir().join("reads.json");
        fs::write(&scenario, self.reads(sandbox, calls)?.to_string())?;
        let mut drive = sandbox.command(options.python()?);
        drive.arg("-B").arg(in_repository("tests/rig/drive.py"));
        drive.arg("--client").arg(program).arg("--home").arg(sandbox.dir()).arg(scenario);

        let log = process::run(drive, b"")?.output;
        let requests: Vec<_> = log
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|step| step["step"] == "api request" && step["prompt"].is_string())
            .filter_map(|step| step["t_ms"].as_f64())
            .collect();
        ensure!(requests.len() == calls + 1, "{} API requests for {calls} calls", requests.len());
        let gaps =
            requests.windows(2).map(|pair| Duration::from_secs_f64((pair[1] - pair[0]) / 1e3));
        Ok(Samples(gaps.collect()).median())
    }

    /// A scenario that reads a different file each time, as a client may skip a repeated read.
    fn reads(&self, sandbox: &Sandbox, calls: usize) -> Result<Value> {
        let mut replies = Vec::new();
        for index in 0..calls {
            let file = sandbox.project().join(format!("{index}.txt"));
            fs::write(&file, "A line of a small file.\n".repeat(10))?;
            replies.push(json!({"blocks": [(self.read)(&file)]}));
        }
        replies.push(json!({"blocks": [{"text": "Done."}]}));
        let run = json!({"run": Vec::from_iter(self.arguments.split(' ')), "timeout_s": 25});
        Ok(json!({"agent": self.agent, "script": {"read": replies}, "steps": [run]}))
    }
}

/// As on a machine that has all five.
pub(super) fn set_up_every_agent(options: &Options, sandbox: &Sandbox) -> Result<()> {
    let folders = [".codex/sessions", ".copilot/session-state", ".gemini/tmp", ".config/opencode"];
    folders.iter().try_for_each(|folder| fs::create_dir_all(sandbox.dir().join(folder)))?;
    let agents = CLIENTS.map(|client| client.agent).join(",");
    let mut install = sandbox.command(options.program("echo-ctl")?);
    install.args(["install-hooks", "--agent", &agents, "--client-version", CLIENT_VERSION]);
    process::run(install, b"").map(drop)
}
