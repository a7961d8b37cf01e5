//! Enters in the ledger what comes out of Echo: the stream, alerts, pushes and spans.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::thread::{self, Scope};
use std::time::Duration;

use echo_proto::{Decision, Event, EventType, Source};
use serde_json::Value;

use super::ledger::{Ledger, Mark, Output};
use super::{Run, Stop, TOPIC};
use crate::export::back_end;

pub(super) fn start<'a>(run: &'a Run, scope: &'a Scope<'a, '_>, stop: &'a Stop) {
    let mut command = run.machines[0].sandbox.command("echo-ctl");
    command.args(["tail", "--json", "--after", "0"]).stderr(super::ledger::log_file());
    let mut tail = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(tail.stdout.take().unwrap()).lines();
    scope.spawn(move || {
        let mut stream = Stream::default();
        for line in lines {
            stream.take(&serde_json::from_str(&line.unwrap()).unwrap(), &run.ledger);
        }
    });
    scope.spawn(move || {
        let alerts = File::open(run.machines[0].sandbox.path("alerts")).unwrap();
        let (mut alerts, mut line) = (BufReader::new(alerts), String::new());
        let (mut last_push, mut span_ids) = (String::from("all"), HashMap::new());
        while !stop.is_set() {
            while alerts.read_line(&mut line).is_ok() && line.ends_with('\n') {
                take_alert(&std::mem::take(&mut line), &run.ledger);
            }
            take_pushes(run, &mut last_push);
            take_spans(run, &mut span_ids);
            thread::sleep(Duration::from_millis(50));
        }
        tail.kill().unwrap();
        tail.wait().unwrap();
    });
}

#[derive(Default)]
struct Stream {
    seq: u64,
    /// By session, kind and source. A transcript may lag behind the hooks.
    latest: HashMap<(Mark, Output, Source), Mark>,
    /// By id. A block that was only guessed at has no mark yet.
    open_blocks: HashMap<String, Option<Mark>>,
}

impl Stream {
    fn take(&mut self, event: &Event, ledger: &Ledger) {
        let Event { seq, kind, source, timestamp, summary, .. } = event;
        let session = event.session_id.as_deref().and_then(Mark::find);
        let name = session.unwrap_or(Mark(0));
        ledger.log(format_args!("{name} < {seq} {kind} {source} {timestamp:.3} {summary}"));
        ledger.count_event();
        if *seq != std::mem::replace(&mut self.seq, *seq) + 1 {
            ledger.fail(format!("event {seq} is out of sequence"));
        }
        if self.enter(event, session, ledger).is_none() {
            ledger
                .fail(format!("event {seq} is of nothing that was sent: {name} {kind} {summary}"));
        }
    }

    fn enter(&mut self, event: &Event, session: Option<Mark>, ledger: &Ledger) -> Option<()> {
        let mark_in = |field: &Option<String>| Mark::find(field.as_deref()?);
        let machine = event.host.as_deref().unwrap_or("local");
        let (output, mark) = match event.kind {
            EventType::SessionStart => (Output::SessionStart, session?),
            EventType::SessionEnd => (Output::SessionEnd, session?),
            EventType::PromptSubmitted => (Output::Prompt, mark_in(&event.text)?),
            EventType::AgentMessage => (Output::Message, mark_in(&event.text)?),
            EventType::Usage => (Output::Usage, Mark(event.output_tokens?)),
            EventType::ToolStarted => (Output::CallStart, mark_in(&event.target)?),
            EventType::ToolExecuted => {
                let mark = mark_in(&event.target)?;
                ledger.expect(Output::Span, mark, 1..=1);
                (Output::CallEnd, mark)
            }
            EventType::AgentStopped => (Output::TurnEnd, session?),
            EventType::AgentBlocked | EventType::BlockUpdated => {
                let (id, mark) = (event.block_id.clone()?, mark_in(&event.target));
                let before = self.open_blocks.insert(id.clone(), mark);
                (before.is_none() == (event.kind == EventType::AgentBlocked)).then_some(())?;
                let Some(mark) = mark.filter(|_| before != Some(mark)) else { return Some(()) };
                ledger.request(mark, |it| (it.block_id, it.has_ended) = (Some(id), false));
                (Output::Block, mark)
            }
            EventType::AgentUnblocked => {
                let Some(mark) = self.open_blocks.remove(event.block_id.as_ref()?)? else {
                    ledger.count("Blocks that were only guessed at".into(), 1);
                    return may_be_guessed(event).then_some(());
                };
                ledger.request(mark, |it| it.reported.extend(event.decision));
                ledger.request(mark, |it| it.has_ended = true);
                return Some(());
            }
            EventType::Gap if event.summary.contains("hook events") => {
                *ledger.entries().lost_in_gaps.entry(machine.into()).or_default() += event.lost?;
                return Some(());
            }
            _ => return None,
        };
        if self.latest.insert((session?, output, event.source), mark) > Some(mark)
            && !ledger.is_excused(output, mark)
        {
            ledger.fail(format!("{output:?} of {mark} is out of order"));
        }
        ledger.record(output, mark);
        Some(())
    }
}

/// Whether Echo had a reason for a block that is about no request: the status went on saying that the
/// agent waits, for seconds after it had the decision.
fn may_be_guessed(ending: &Event) -> bool {
    ending.agent == "claude-code" && ending.waited_ms >= Some(3000)
}

fn take_alert(line: &str, ledger: &Ledger) {
    // The daemon may be killed before it has written one.
    let Ok(alert) = serde_json::from_str::<Value>(line) else { return };
    let events = alert["others"].as_array().into_iter().flatten().chain([&alert["event"]]);
    for id in events.filter_map(|event| event["block_id"].as_str()) {
        ledger.log(format_args!("alert {} {id}", alert["action"]));
        // Reminders are off, but for a block that had to be left out of its alert after a restart.
        if alert["action"] != "clear" {
            ledger.entries().alerted.insert(id.into());
        }
    }
}

fn take_pushes(run: &Run, last: &mut String) {
    for line in run.ntfy.request(&format!("GET /{TOPIC}/json?poll=1&since={last}"), "", b"").lines()
    {
        let push: Value = serde_json::from_str(line).unwrap();
        *last = push["id"].as_str().unwrap().into();
        let text = push["message"].as_str().unwrap_or_default();
        let Some(mark) = Mark::find(text) else { continue };
        run.ledger.log(format_args!("push {text:?} {}", push["actions"].is_array()));
        run.ledger.record(Output::Push, mark);
        run.ledger.request(mark, |request| {
            request.buttons = push["actions"].as_array().cloned().unwrap_or_default();
            request.was_called_late |= text.contains("already ended");
            request.reported.extend(match text.lines().next() {
                Some("Approved.") => Some(Decision::Approve),
                Some("Denied.") => Some(Decision::Deny),
                _ => None,
            });
        });
    }
}

/// A span may be sent again, under the id that it had.
fn take_spans(run: &Run, ids: &mut HashMap<Mark, Vec<u8>>) {
    for span in run.back_end.take_spans() {
        if span.name.starts_with("execute_tool")
            && let Some(mark) = Mark::find(back_end::text(&span.attributes, "echo.target"))
            && ids.insert(mark, span.span_id.clone()) != Some(span.span_id)
        {
            run.ledger.record(Output::Span, mark);
        }
    }
}
