//! Narration with the real Piper: how soon a block is heard, and how long a session takes to hear.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::daemon::Daemon;
use crate::options::{Options, in_repository};
use crate::process::{self, Process};
use crate::report::{Line, Target, ms};
use crate::samples::Samples;
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::wait;

const ROUNDS: usize = 30;
const LONG_MESSAGE: &str = "I moved the retry logic into the payment client and gave each of its three \
    callers a deadline of its own. Shall I do the same for the shipping client and its callers?";

/// Stands in for a sound card. The voice has 22,050 samples of 2 bytes a second.
const PLAYER: &str = r#"#!/bin/sh
echo playing >> "$HOME/log"
exec sleep "$(($(wc -c < "$1") * 10 / 441))e-3"
"#;
const BYTES_A_SECOND: f64 = 44_100.0;

/// Runs of the real client, by what they hold.
const SCENARIOS: [(&str, &str); 5] = [
    ("a fix with tests and a dialog", "tests/install/shop.json"),
    ("ten calls", "tests/rig/scenarios/claude-code/tools.json"),
    ("a subagent", "tests/rig/scenarios/claude-code/subagent.json"),
    ("one call and its dialog", "tests/rig/scenarios/claude-code/permission_approve.json"),
    ("one question", "tests/rig/scenarios/claude-code/question.json"),
];

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let piper = options.piper.as_deref().context("--piper is missing")?;
    let mut lines = vec![interruption(options, piper)?];
    match options.client("claude") {
        None => {
            lines.push(Line::unmeasured("A session's spoken account", "skipped: no `--client`"))
        }
        Some(claude) => {
            for (name, scenario) in SCENARIOS {
                lines.push(length(options, piper, claude, name, scenario)?);
            }
        }
    }
    Ok(lines)
}

/// From the spawn of a block's hook to the start of the player, at any moment of a long sentence.
fn interruption(options: &Options, piper: &Path) -> Result<Line> {
    let sandbox = Sandbox::new()?;
    let _daemon = Daemon::start(options, &sandbox)?;
    let hook = options.program("echo-hook")?;
    let player = sandbox.dir().join("pw-play");
    fs::write(&player, PLAYER)?;
    fs::set_permissions(&player, fs::Permissions::from_mode(0o755))?;
    symlink(piper.join("bin/piper"), sandbox.dir().join("piper"))?;
    fs::write(sandbox.echo().config(), format!("[narrate]\nvoice = {}", json!(voice(piper))))?;
    let speaker = Session::new(&sandbox)?;
    speaker.send(&hook, "UserPromptSubmit", json!({"prompt": "Go"}))?;
    speaker.send(&hook, "Stop", json!({"last_assistant_message": LONG_MESSAGE}))?;

    let mut times = Samples::default();
    for round in 0..options.scaled(ROUNDS) {
        let (mut narrator, log) = narrate(options, &sandbox, &["--speak", "--since", "1h"])?;
        let is_playing_after = |text: &str| {
            Ok(fs::read_to_string(&log)?
                .split_once(text)
                .is_some_and(|it| it.1.contains("playing")))
        };
        wait::until("the sentence to begin", || is_playing_after("retry logic"))?;
        // Every third block comes at the worst moment, when Piper has just begun its next piece.
        thread::sleep(Duration::from_millis(if round % 3 == 0 {
            0
        } else {
            fastrand::u64(..4000)
        }));
        let blocked = Session::new(&sandbox)?;
        let call =
            json!({"tool_name": "Bash", "tool_input": {"command": "python3 manage.py migrate"}});
        let began = Instant::now();
        blocked.send(&hook, "PermissionRequest", call)?;
        wait::until("the block to be heard", || is_playing_after("wants to run"))?;
        times.0.push(began.elapsed());
        narrator.terminate()?;
        blocked.send(&hook, "SessionEnd", json!({"reason": "other"}))?;
    }
    let worst = times.percentile(100);
    Ok(Line {
        measure: format!("A block's audio in mid-sentence, with Piper, worst of {}", times.0.len()),
        figure: format!("{}; median {}", ms(worst), ms(times.median())),
        reference: String::new(),
        target: Target::at_most(500.0, " ms", worst.as_secs_f64() * 1e3),
    })
}

/// All that `narrate` prints during a run, against the summary of each event that `tail` shows.
fn length(
    options: &Options,
    piper: &Path,
    claude: &Path,
    name: &str,
    scenario: &str,
) -> Result<Line> {
    let sandbox = Sandbox::new()?;
    let ctl = |args: &[&str]| {
        let mut command = sandbox.command(options.program("echo-ctl")?);
        command.args(args);
        anyhow::Ok(process::run(command, b"")?.output)
    };
    ctl(&["install-hooks", "--client-version", super::client::CLIENT_VERSION])?;
    let _daemon = Daemon::start(options, &sandbox)?;
    let (_narrator, log) = narrate(options, &sandbox, &[])?;
    let mut drive = sandbox.command(piper.join("bin/python"));
    drive.arg("-B").arg(in_repository("tests/rig/drive.py")).arg("--client").arg(claude);
    let status =
        drive.arg("--home").arg(sandbox.dir()).arg(in_repository(scenario)).output()?.status;
    ensure!(status.success(), "{scenario} ended with {status}");
    wait::until("the end to be told", || Ok(fs::read_to_string(&log)?.contains(" finished")))?;

    let summaries = ctl(&["tail", "--after", "0", "--no-follow", "--format", "{summary}"])?;
    let told = seconds_to_say(piper, &sandbox, &fs::read_to_string(&log)?)?;
    let read_out = seconds_to_say(piper, &sandbox, &summaries)?;
    let percent = 100.0 * told / read_out;
    Ok(Line {
        measure: format!("The spoken account of {name}"),
        figure: format!("{told:.1} s, {percent:.0}%"),
        reference: format!("its {} summaries: {read_out:.1} s", summaries.lines().count()),
        target: Target::at_most(25.0, "%", percent),
    })
}

/// The narrator, and the file to which it and the player append.
fn narrate(options: &Options, sandbox: &Sandbox, flags: &[&str]) -> Result<(Process, PathBuf)> {
    let log = sandbox.dir().join("log");
    File::create(&log)?;
    let mut command = sandbox.command(options.program("echo-ctl")?);
    command.env("PATH", format!("{}:/usr/bin:/bin", sandbox.dir().display()));
    command.arg("narrate").args(flags).stdout(File::options().append(true).open(&log)?);
    Ok((Process::spawn(&mut command)?, log))
}

fn seconds_to_say(piper: &Path, sandbox: &Sandbox, text: &str) -> Result<f64> {
    let audio = sandbox.dir().join("all.wav");
    let mut command = sandbox.command(piper.join("bin/piper"));
    command.arg("--model").arg(voice(piper)).arg("--output_file").arg(&audio);
    process::run(command, text.as_bytes())?;
    Ok(audio.metadata()?.len() as f64 / BYTES_A_SECOND)
}

fn voice(piper: &Path) -> PathBuf {
    piper.join("voice.onnx")
}
