//! What `top` costs while many sessions are live and busy.

use std::fs::File;
use std::io::Read;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::pty::{Winsize, openpty};
use serde_json::json;

use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::{self, KB};
use crate::process::Process;
use crate::report::{Line, Target};
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::wait;

const SESSIONS: usize = 500;
const HOOKS_A_SECOND: u32 = 20;
const HOOKS: usize = 400;
/// Every so many sessions is done, with a long last message.
const DONE_EVERY: usize = 100;

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let sandbox = Sandbox::new()?;
    let daemon = Daemon::start(options, &sandbox)?;
    let hook = options.program("echo-hook")?;
    let mut sessions = Vec::new();
    let mut done = Vec::new();
    for number in 0..SESSIONS {
        let session = Session::new(&sandbox)?;
        let finish = json!({"last_assistant_message": "- A **line** of its report\n".repeat(60)});
        session.send(&hook, "UserPromptSubmit", json!({"prompt": "Write the report"}))?;
        session.send(&hook, "Stop", finish)?;
        if number % DONE_EVERY == 0 {
            done.push(session);
        } else {
            session.send(&hook, "UserPromptSubmit", json!({"prompt": "Make the tests pass"}))?;
            sessions.push(session);
        }
    }

    let (top, screen) = start_top(options, &sandbox)?;
    let has_drawn =
        |text: &str| screen.lock().is_ok_and(|it| String::from_utf8_lossy(&it).contains(text));
    wait::until("top to draw", || Ok(has_drawn("working")))?;
    let before = [top.processor_time()?, daemon.process.processor_time()?];
    let began = Instant::now();
    for (count, session) in (1..).zip(sessions.iter().cycle().take(options.scaled(HOOKS))) {
        // A command of its own changes the session's status, as real work does.
        let mut call: serde_json::Value = serde_json::from_str(&session.payload(KB))?;
        call["tool_input"]["command"] = format!("make {}", payload::call_id()).into();
        session.send(&hook, "PostToolUse", call)?;
        let due = began + Duration::from_secs(1) / HOOKS_A_SECOND * count;
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
    let percent = |process: &Process, before| -> Result<f64> {
        Ok((process.processor_time()? - before).div_duration_f64(began.elapsed()) * 100.0)
    };
    let [own, daemons] = [percent(&top, before[0])?, percent(&daemon.process, before[1])?];

    ensure!(daemon.status()?.sessions.len() == SESSIONS, "not every session is live");
    sessions[0].send(&hook, "PermissionRequest", json!({"tool_name": "Bash"}))?;
    wait::until("top to show a new block", || Ok(has_drawn("BLOCKED")))?;
    Ok(vec![Line {
        measure: format!("`top`, {SESSIONS} live sessions and {HOOKS_A_SECOND} hooks a second"),
        figure: format!("{own:.1}% of a core"),
        reference: format!("the daemon meanwhile: {daemons:.1}%"),
        target: Target::at_most(5.0, "%", own),
    }])
}

/// Also returns all that it has written to its terminal.
fn start_top(options: &Options, sandbox: &Sandbox) -> Result<(Process, Arc<Mutex<Vec<u8>>>)> {
    let terminal = openpty(&Winsize { ws_row: 50, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
    // In a session of its own, it cannot take the size or the keys of the benchmark's terminal.
    let mut command = sandbox.command("setsid");
    command.arg("--ctty").arg(options.program("echo-ctl")?).arg("top").env("TERM", "xterm");
    command.stdin(terminal.slave.try_clone()?).stdout(terminal.slave);
    let top = Process::spawn(&mut command)?;
    let screen = Arc::<Mutex<Vec<u8>>>::default();
    let written = Arc::clone(&screen);
    let mut master = File::from(terminal.master);
    thread::spawn(move || {
        let mut chunk = [0; 4 * KB];
        while let Ok(count @ 1..) = master.read(&mut chunk)
            && let Ok(mut written) = written.lock()
        {
            written.extend(&chunk[..count]);
        }
    });
    Ok((top, screen))
}
