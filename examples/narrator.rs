//! Says what your agents are doing: runs of one kind of work are merged, and blocks come first.
//!
//! ```text
//! cargo run --example narrator                  # prints
//! cargo run --example narrator -- say           # speaks; each sentence is the command's stdin
//! cargo run --example narrator -- --replay      # narrates what is stored, then exits
//! ```

use std::collections::HashSet;
use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use echo_proto::{BlockReason, Client, Event, EventType, Filter, Outcome};

/// How long events are gathered before one is narrated, unless an agent is blocked.
const GATHER_TIME: Duration = Duration::from_millis(700);

/// The summaries that can be merged, by their first word, and what is then counted.
const RUNS: [(&str, &str); 4] =
    [("Edited", "files"), ("Wrote", "files"), ("Read", "files"), ("Ran", "commands")];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let Err(error) = narrate() else { return ExitCode::SUCCESS };
    eprintln!("narrator: {error}");
    ExitCode::FAILURE
}

fn narrate() -> Result<()> {
    let mut args = env::args().skip(1).peekable();
    let is_replay = args.next_if_eq("--replay").is_some();
    let voice: Vec<_> = args.collect();

    use EventType::*;
    let filter =
        Filter::new().types([AgentBlocked, AgentUnblocked, ToolExecuted, AgentError, AgentStopped]);
    let client = Client::from_env()?;
    if is_replay {
        let stored = client.subscribe(filter.after(0).no_follow())?;
        let mut pending = stored.collect::<std::result::Result<_, _>>()?;
        while let Some(sentence) = next_sentence(&mut pending) {
            say(&sentence, &voice)?;
        }
        return Ok(());
    }

    let subscription = client.subscribe(filter)?;
    let (sender, events) = mpsc::channel();
    eprintln!("narrator: listening");
    thread::spawn(move || subscription.into_iter().any(|event| sender.send(event).is_err()));
    let mut pending = Vec::new();
    loop {
        gather(&events, &mut pending)?;
        if let Some(sentence) = next_sentence(&mut pending) {
            say(&sentence, &voice)?;
        }
    }
}

/// Adds what has arrived. With nothing pending, waits for an event and then for `GATHER_TIME`.
fn gather(
    events: &Receiver<std::result::Result<Event, echo_proto::Error>>,
    pending: &mut Vec<Event>,
) -> Result<()> {
    if pending.is_empty() {
        pending.push(events.recv()??);
        let began = Instant::now();
        while !pending.last().is_some_and(is_block)
            && let Ok(event) = events.recv_timeout(GATHER_TIME.saturating_sub(began.elapsed()))
        {
            pending.push(event?);
        }
    }
    for event in events.try_iter() {
        pending.push(event?);
    }
    Ok(())
}

/// Takes what is most worth saying out of `pending`.
fn next_sentence(pending: &mut Vec<Event>) -> Option<String> {
    let is_unblock = |event: &&Event| event.kind == EventType::AgentUnblocked;
    let over: HashSet<_> =
        pending.iter().filter(is_unblock).map(|end| end.block_id.clone()).collect();
    pending.retain(|event| {
        event.block_id.is_none() || is_block(event) && !over.contains(&event.block_id)
    });
    let index = pending.iter().position(is_block).or((!pending.is_empty()).then_some(0))?;
    let first = pending.remove(index);
    let who = first.session_name.as_ref().or(first.project.as_ref()).unwrap_or(&first.agent);
    let sentence = match run_of(&first) {
        Some(run @ (verb, things)) => {
            // Other sessions' events do not interrupt a run.
            let mut goes_on = true;
            let rest = pending.extract_if(.., |event| {
                let is_theirs = event.session_id == first.session_id;
                goes_on &= !is_theirs || run_of(event) == Some(run);
                is_theirs && goes_on
            });
            let distinct: HashSet<_> =
                rest.map(|event| target(&event)).chain([target(&first)]).collect();
            match distinct.len() {
                1 => first.summary.clone(),
                count => format!("{verb} {count} {things}"),
            }
        }
        None => first.summary.clone(),
    };
    // An agent's text must not steer the terminal.
    Some(format!("{who}: {sentence}").replace(char::is_control, " "))
}

fn is_block(event: &Event) -> bool {
    event.block_reason.is_some_and(|reason| reason != BlockReason::IdlePrompt)
}

fn run_of(event: &Event) -> Option<(&'static str, &'static str)> {
    let verb = event.summary.split(' ').next().filter(|_| event.outcome == Some(Outcome::Ok))?;
    RUNS.into_iter().find(|run| run.0 == verb)
}

/// The file or command that a call was about.
fn target(event: &Event) -> String {
    // The first release stored no target, and a summary names a file without its folder.
    let full_path = || {
        let (_verb, file) = event.summary.split_once(' ')?;
        let arguments = event.tool_input.as_ref()?.as_object()?.values();
        arguments.filter_map(|value| value.as_str()).find(|text| Path::new(text).ends_with(file))
    };
    event.target.as_deref().or_else(full_path).unwrap_or(&event.summary).to_owned()
}

fn say(sentence: &str, voice: &[String]) -> Result<()> {
    let [program, args @ ..] = voice else { return Ok(writeln!(io::stdout(), "{sentence}")?) };
    let spawned = Command::new(program).args(args).stdin(Stdio::piped()).spawn();
    let mut speaker = spawned.map_err(|error| format!("cannot run {program}: {error}"))?;
    speaker.stdin.take().map(|mut stdin| writeln!(stdin, "{sentence}")).transpose()?;
    speaker.wait()?;
    Ok(())
}
