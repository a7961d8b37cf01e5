//! When a turn is really over, and who began it.

use echo_proto::SessionState::{Idle, Working};
use echo_proto::{EventType, StopReason};
use serde_json::{Value, json};

use super::World;

fn in_a_turn(has_status: bool) -> World {
    let mut world = World::new();
    world.send("UserPromptSubmit", json!({"prompt": "go", "prompt_id": "one"}));
    if has_status {
        world.set_status("busy", None);
    }
    world
}

fn stop_with(kind: &str) -> Value {
    json!({"prompt_id": "one", "background_tasks": [{"type": kind, "status": "running"}]})
}

#[test]
fn a_stop_waits_for_the_status_and_a_flicker_of_that_is_not_shown() {
    let mut world = in_a_turn(true);
    world.send("Stop", json!({}));
    world.wait(600.0);
    world.set_status("idle", None);
    assert_eq!(
        (world.state(), world.sessions["s"].status(&Default::default()).stopped),
        (Working, false)
    );
    world.set_status("busy", None);
    world.wait(5.0);
    assert_eq!(world.state(), Working);

    world.set_status("idle", None);
    let since = world.now;
    world.wait(0.5);
    assert_eq!(world.state(), Idle);
    assert!((world.sessions["s"].status(&Default::default()).since - since).abs() < 0.001);
}

#[test]
fn without_a_status_a_stop_waits_briefly_for_the_work_to_go_on() {
    let queued = json!({"type": "user", "promptId": "two", "message": {"content": "more"}});
    let feedback = json!({"type": "user", "isMeta": true, "message": {"content": "Stop hook feedback:\nagain"}});
    for (sequel, state) in [(queued, Working), (feedback, Working), (json!({}), Idle)] {
        let mut world = in_a_turn(false);
        world.send("UserPromptSubmit", json!({"prompt": "more", "prompt_id": "one"}));
        world.send("Stop", json!({"prompt_id": "one"}));
        world.wait(0.5);
        assert_eq!(world.state(), Working);
        world.line(sequel);
        world.wait(5.0);
        assert_eq!((world.state(), world.count(EventType::PromptSubmitted)), (state, 2));
    }
}

#[test]
fn a_subagent_keeps_a_session_working_and_a_shell_or_a_monitor_does_not() {
    for (kind, status, state) in [
        ("subagent", Some("busy"), Working),
        ("subagent", None, Working),
        ("shell", Some("shell"), Idle),
        ("shell", None, Idle),
        ("monitor", None, Idle),
    ] {
        let mut world = in_a_turn(status.is_some());
        world.send("Stop", stop_with(kind));
        status.inspect(|status| world.set_status(status, None));
        world.line(json!({"type": "system", "subtype": "turn_duration"}));
        world.wait(5.0);
        let status = world.sessions["s"].status(&Default::default());
        assert_eq!(
            (status.state, status.stopped, status.background_tasks),
            (state, true, 1),
            "{kind}"
        );
    }
}

#[test]
fn the_idle_reminder_overrules_a_status_that_is_stuck_and_keeps_the_last_words() {
    let mut world = in_a_turn(true);
    world.send("Stop", json!({"last_assistant_message": "Done. Shall I push?"}));
    world.wait(60.0);
    world.remind("idle_prompt");
    let status = world.sessions["s"].status(&Default::default());
    assert_eq!((status.state, status.summary.as_str()), (Idle, "Finished: Shall I push?"));
}

#[test]
fn only_an_exit_that_cuts_work_short_is_a_crash() {
    for (before, is_crash) in [
        (None, true),
        (Some(("PermissionRequest", json!({}))), true),
        (Some(("Stop", stop_with("subagent"))), true),
        (Some(("Stop", json!({}))), true),
        (Some(("Interrupt", json!({}))), false),
        (Some(("SessionEnd", json!({}))), false),
    ] {
        let mut world = in_a_turn(true);
        before.into_iter().for_each(|(name, payload)| world.send(name, payload));
        world.exit();
        let end = world.of(EventType::SessionEnd).next().unwrap();
        assert_eq!(end.stop_reason, is_crash.then_some(StopReason::Error), "{}", world.stream());
    }
}

#[test]
fn a_schedules_turns_are_automated_and_a_persons_are_not() {
    let mut world = in_a_turn(false);
    let stop = |id| json!({"prompt_id": id, "session_crons": [{"prompt": "poll"}]});
    world.send("Stop", stop("one"));
    for prompt in ["poll", "thanks", "from an earlier run"] {
        world.send("UserPromptSubmit", json!({"prompt": prompt, "prompt_id": prompt}));
        if prompt.starts_with("from") {
            world.line(
                json!({"type": "system", "subtype": "scheduled_task_fire", "prompt": prompt}),
            );
        }
        world.send("Stop", stop(prompt));
    }
    let automated = world.of(EventType::AgentStopped).map(|stop| stop.automated);
    assert_eq!(Vec::from_iter(automated), [false, true, false, true]);
}

#[test]
fn an_exit_beside_a_dev_server_is_no_crash() {
    let mut world = in_a_turn(true);
    world.send("Stop", stop_with("shell"));
    world.set_status("shell", None);
    world.exit();
    assert_eq!(world.of(EventType::SessionEnd).next().unwrap().stop_reason, None);
}

#[test]
fn the_result_of_a_persons_background_command_is_theirs_after_a_schedules_turn() {
    let mut world = in_a_turn(false);
    for (id, next) in [("one", "poll"), ("two", "<task-notification>"), ("three", "thanks")] {
        let mut stop = stop_with("shell");
        stop["prompt_id"] = id.into();
        stop["session_crons"] = json!([{"prompt": "poll"}]);
        world.send("Stop", stop);
        world.send("UserPromptSubmit", json!({"prompt": next}));
    }
    let automated = world.of(EventType::AgentStopped).map(|stop| stop.automated);
    assert_eq!(Vec::from_iter(automated), [false, true, false]);
}

#[test]
fn a_subagents_api_error_is_reported_once_and_ends_only_the_subagent() {
    let hook = json!({"agent_id": "a", "error": "rate_limit"});
    let line = json!({"type": "assistant", "isSidechain": true, "agentId": "a", "isApiErrorMessage": true});
    for order in ["hook", "line", "hook line", "line hook"] {
        let mut world = in_a_turn(false);
        world.send("SubagentStart", json!({"agent_id": "a", "agent_type": "Explore"}));
        for source in order.split(' ') {
            match source {
                "hook" => world.send("StopFailure", hook.clone()),
                _ => world.line(line.clone()),
            }
        }
        let errors = world.of(EventType::AgentError).map(|error| error.agent_id.as_deref());
        assert_eq!(Vec::from_iter(errors), [Some("a")]);
        assert_eq!(world.count(EventType::SubagentStop), usize::from(order.contains("hook")));
        assert_eq!((world.state(), world.count(EventType::AgentStopped)), (Working, 0));
    }
}
