//! `stats`, `recap` and searching, over a month of work.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::{self, KB};
use crate::report::{Line, Target, grouped, ms};
use crate::samples::race;
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::{process, wait};

const EVENTS: usize = 1_000_000;
const FEW_EVENTS: usize = 10_000;
const CALLS_IN_A_SESSION: usize = 23;
/// Every so many calls asks for permission.
const ASKS_EVERY: usize = 8;
const ROUNDS: usize = 40;
const SLOW_ROUNDS: usize = 5;
/// Only the one session that was really played has this word, once.
const WORD: &str = "deadlock";
const PATTERN: &str = "dead(lock|line) in [a-z]+";

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let long = Month::write(options, options.scaled(EVENTS))?;
    let short = Month::write(options, options.scaled(FEW_EVENTS))?;
    let [many, few] = [&long, &short].map(|it| format!("{} events", grouped(it.events)));
    let rounds = options.scaled(ROUNDS);
    let slow_rounds = options.scaled(SLOW_ROUNDS);

    let [stats, small] = race(slow_rounds, [&mut || long.stats(), &mut || short.stats()])?;
    let mut lines = vec![Line {
        measure: format!("`stats` over {many}"),
        figure: ms(stats),
        reference: format!("{few}: {}", ms(small)),
        target: Target::at_most(1.0, " s", stats.as_secs_f64()),
    }];
    let recap = race(rounds, [&mut || long.recap(), &mut || short.recap()])?;
    let tail = race(rounds, [&mut || long.tail(), &mut || short.tail()])?;
    let ended = grouped(long.sessions);
    for (what, [long, short]) in [("`recap`", recap), ("Plain `tail`", tail)] {
        let measure = format!("{what} with {many} and {ended} ended sessions");
        lines.push(Line::within(2.0, measure, long, (&few, short)));
    }
    let json_lines = long.export()?;
    for (what, pattern) in [("a word", WORD), ("a pattern", PATTERN)] {
        let [ours, theirs] = race(
            slow_rounds,
            [&mut || long.search(pattern), &mut || long.grep(pattern, &json_lines)],
        )?;
        let measure = format!("`tail --grep` for {what} in {many}");
        lines.push(Line::within(2.0, measure, ours, ("`grep -E`", theirs)));
    }
    Ok(lines)
}

struct Month<'a> {
    options: &'a Options,
    daemon: Daemon,
    sandbox: Sandbox,
    events: usize,
    sessions: usize,
}

impl<'a> Month<'a> {
    /// Plays one session through hooks and its transcript, and copies it in the stopped journal.
    fn write(options: &'a Options, events: usize) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let mut daemon = Daemon::start(options, &sandbox)?;
        play_session(options, &sandbox, &daemon)?;
        daemon.process.terminate()?;
        // The default size would have a million such events pruned.
        fs::write(sandbox.echo().config(), "[retention]\nmax_size = \"4GiB\"\n")?;
        let sessions = daemon.journal().repeat_its_session(events, [WORD, "mismatch"])?;
        let daemon = Daemon::start(options, &sandbox)?;
        let events = daemon.journal().events()?;
        Ok(Self { options, daemon, sandbox, events, sessions })
    }

    fn stats(&self) -> Result<Duration> {
        let finished = self.ctl(&["stats", "--json"])?;
        let stats: Value = serde_json::from_str(&finished.output)?;
        let asked = self.sessions * CALLS_IN_A_SESSION.div_ceil(ASKS_EVERY);
        let tokens = self.sessions * CALLS_IN_A_SESSION * payload::OUTPUT_TOKENS;
        ensure!(
            stats["total"]["output_tokens"] == tokens,
            "stats lacks tokens: {}",
            stats["total"]
        );
        ensure!(stats["recurring_prompts"][0]["approved"] == asked, "stats lacks prompts");
        Ok(finished.time)
    }

    fn recap(&self) -> Result<Duration> {
        let finished = self.ctl(&["recap"])?;
        let shown = finished.output.matches("  done  ").count();
        ensure!(shown == self.sessions.min(20), "recap showed {shown} sessions");
        Ok(finished.time)
    }

    fn tail(&self) -> Result<Duration> {
        let finished = self.ctl(&["tail", "--no-follow"])?;
        ensure!(finished.output.lines().count() == 10, "tail showed: {}", finished.output);
        Ok(finished.time)
    }

    fn search(&self, pattern: &str) -> Result<Duration> {
        one_match(self.ctl(&["tail", "--no-follow", "--json", "--grep", pattern])?)
    }

    fn grep(&self, pattern: &str, file: &Path) -> Result<Duration> {
        let mut grep = self.sandbox.command("grep");
        grep.args(["-E", pattern]).arg(file);
        one_match(process::run(grep, b"")?)
    }

    fn export(&self) -> Result<PathBuf> {
        let path = self.sandbox.dir().join("events.jsonl");
        let mut file = BufWriter::new(File::create(&path)?);
        self.daemon.journal().each_event(|json| Ok(writeln!(file, "{json}")?))?;
        file.into_inner()?.sync_all()?;
        Ok(path)
    }

    fn ctl(&self, arguments: &[&str]) -> Result<process::Finished> {
        let mut command = self.sandbox.command(self.options.program("echo-ctl")?);
        command.args(arguments);
        process::run(command, b"")
    }
}

fn one_match(finished: process::Finished) -> Result<Duration> {
    let found = finished.output.lines().count();
    ensure!(found == 1, "{found} events were found, and not the one");
    Ok(finished.time)
}

/// Each call brings a message, its tokens, a start and a result. The turn's end is never seen.
fn play_session(options: &Options, sandbox: &Sandbox, daemon: &Daemon) -> Result<()> {
    let hook = options.program("echo-hook")?;
    let session = Session::new(sandbox)?;
    session.send(
        &hook,
        "UserPromptSubmit",
        json!({"prompt": format!("Fix the {WORD} in parser")}),
    )?;
    for number in 0..CALLS_IN_A_SESSION {
        session.append(&payload::transcript_line(&session.id, Timestamp::now()))?;
        wait::until("a message to be stored", || Ok(daemon.journal().messages()? > number))?;
        let mut call: Value = serde_json::from_str(&session.payload(KB))?;
        session.send(&hook, "PreToolUse", call.clone())?;
        if number % ASKS_EVERY == 0 {
            session.send(&hook, "PermissionRequest", call.clone())?;
        }
        session.send(&hook, "PostToolUse", call.take())?;
    }
    session.send(&hook, "Stop", json!({"last_assistant_message": "It is fixed."}))?;
    session.send(&hook, "SessionEnd", json!({"reason": "other"}))?;
    wait::until("the session to end", || Ok(daemon.journal().ended_sessions()? == 1))
}
