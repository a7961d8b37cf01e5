//! One rule at a time, for what no recording shows.

use echo_proto::{EventType, Outcome, SessionState, Source};
use serde_json::json;

use super::World;
use super::steps::bash;
use crate::model::{AgentStatus, Fact, Observation, Origin};

#[test]
fn a_subagents_activity_never_clears_its_parents_block_nor_the_reverse() {
    let mut world = World::new();
    world.ask("make", None);
    world.ask("make", Some("a"));
    world.send("PostToolUse", bash("make", Some("a")));
    world.send("SubagentStop", json!({"agent_id": "a", "agent_type": "Explore"}));
    assert_eq!(
        world.sessions["s"].open_blocks().map(|block| &block.agent_id).collect::<Vec<_>>(),
        [&None]
    );

    world.ask("deploy", Some("b"));
    world.send("Stop", json!({"background_tasks": []}));
    assert_eq!(world.open_blocks(), ["Wants to run: deploy"]);
}

#[test]
fn a_subagents_request_is_a_block_only_once_its_dialog_shows() {
    let mut world = World::new();
    world.set_status("busy", None);
    world.ask("a build that the user's hook allows", Some("a"));
    world.wait(60.0);
    assert_eq!(world.state(), SessionState::Working);

    world.ask("deploy", Some("b"));
    world.set_status("waiting", Some("permission prompt"));
    assert_eq!(world.open_blocks(), ["Wants to run: deploy"]);
}

#[test]
fn esc_denies_a_call_at_its_dialog_and_interrupts_one_that_was_approved() {
    let mut world = World::new();
    world.ask("asked", None);
    world.send("Interrupt", json!({}));
    world.ask("approved", None);
    world.set_status("busy", None);
    world.send("Interrupt", json!({}));
    let outcomes: Vec<_> =
        world.of(EventType::ToolExecuted).filter_map(|call| call.outcome).collect();
    assert_eq!(outcomes, [Outcome::Denied, Outcome::Interrupted]);
}

#[test]
fn a_call_whose_input_a_hook_rewrote_is_still_one_call() {
    for (ending, outcome) in [("Interrupt", Outcome::Denied), ("PostToolUse", Outcome::Ok)] {
        let mut world = World::new();
        let mut call = bash("make", None);
        world.send("PreToolUse", call.clone());
        call["tool_input"]["command"] = "nice make".into();
        world.send(
            "PermissionRequest",
            json!({"tool_name": "Bash", "tool_input": call["tool_input"]}),
        );
        assert_eq!(world.open_blocks(), ["Wants to run: nice make"]);
        world.send(ending, call);
        assert_eq!(world.open_blocks(), [""; 0]);
        world.exit();
        assert_eq!(
            Vec::from_iter(world.of(EventType::ToolExecuted).map(|call| call.outcome)),
            [Some(outcome)]
        );
    }
}

#[test]
fn a_second_process_that_comes_and_goes_leaves_the_first_one_waiting() {
    let mut world = World::new();
    world.ask("make", None);
    world.set_status("waiting", Some("permission prompt"));
    world.pid += 1;
    world.send("SessionStart", json!({"source": "resume"}));
    world.set_status("busy", None);
    world.send("SessionEnd", json!({"reason": "other"}));
    world.wait(1.0);
    assert_eq!(world.state(), SessionState::Blocked);
    world.exit();
    assert_eq!((world.state(), world.count(EventType::SessionEnd)), (SessionState::Ended, 1));
}

#[test]
fn each_resume_after_an_unseen_death_starts_afresh() {
    let mut world = World::new();
    for _ in 0..2 {
        world.wait(10.0);
        world.send("SessionStart", json!({"source": "resume"}));
        assert_eq!(world.state(), SessionState::Idle);
        world.send("PermissionRequest", json!({"tool_name": "Bash"}));
    }
    assert_eq!(world.count(EventType::SessionStart), 2);
}

#[test]
fn a_status_that_is_stuck_on_waiting_invents_no_block() {
    let mut world = World::new();
    world.ask("make", None);
    world.set_status("waiting", Some("permission prompt"));
    world.send("PostToolUse", bash("make", None));
    world.send("Stop", json!({}));
    world.send("UserPromptSubmit", json!({"prompt": "next"}));
    world.wait(5.0);
    assert_eq!(world.count(EventType::AgentBlocked), 1);
}

#[test]
fn a_subagents_request_shows_when_an_earlier_wait_is_read_late() {
    let mut world = World::new();
    world.set_status("busy", None);
    world.ask("make", None);
    let waiting =
        json!({"sessionId": "s", "status": "waiting", "statusUpdatedAt": world.now * 1000.0});
    world.wait(5.0);
    world.ask("deploy", Some("a"));
    world.status(&waiting.to_string());
    assert_eq!(world.open_blocks(), ["Wants to run: make", "Wants to run: deploy"]);
}

#[test]
fn a_reminder_neither_doubles_a_block_nor_reopens_one() {
    let mut world = World::new();
    world.ask("make", None);
    world.remind("permission_prompt");
    world.set_status("busy", None);
    world.wait(6.0);
    world.remind("permission_prompt");
    assert_eq!((world.count(EventType::AgentBlocked), world.state()), (1, SessionState::Working));
}

#[test]
fn a_reminder_alone_opens_a_block_that_ends_when_the_agent_moves_on() {
    let mut world = World::new();
    for command in ["one", "two"] {
        world.remind("permission_prompt");
        assert_eq!(world.state(), SessionState::Blocked);
        world.send("PostToolUse", bash(command, None));
        assert_eq!(world.state(), SessionState::Working);
    }
}

#[test]
fn a_dialog_that_fires_no_hook_is_a_block() {
    let mut world = World::new();
    world.send("PreToolUse", bash("curl", None));
    world.set_status("waiting", Some("sandbox request"));
    world.wait(0.6);
    assert_eq!(world.state(), SessionState::Blocked);
    world.set_status("busy", None);
    assert_eq!(world.state(), SessionState::Working);
}

#[test]
fn a_request_that_comes_after_the_status_is_the_same_block() {
    let mut world = World::new();
    world.set_status("waiting", Some("permission prompt"));
    world.wait(2.0);
    world.ask("make", None);
    assert_eq!(world.count(EventType::AgentBlocked), 1);
    assert_eq!(world.open_blocks(), ["Wants to run: make"]);
}

#[test]
fn an_old_status_does_not_close_a_new_block() {
    let mut world = World::new();
    let stale = json!({"sessionId": "s", "status": "busy", "statusUpdatedAt": world.now * 1000.0});
    world.ask("make", None);
    world.status(&stale.to_string());
    assert_eq!(world.state(), SessionState::Blocked);
}

#[test]
fn a_block_still_ends_after_the_clock_is_set_back() {
    for end in [
        |world: &mut World| world.set_status("busy", None),
        |world: &mut World| world.send("Interrupt", json!({})),
    ] {
        let mut world = World::new();
        world.ask("make", None);
        world.set_status("waiting", Some("permission prompt"));
        world.now -= 600.0;
        end(&mut world);
        assert_eq!(world.open_blocks(), [""; 0]);
    }
}

#[test]
fn background_tasks_keep_a_session_working_and_silence_the_idle_reminder() {
    let mut world = World::new();
    world.send("Stop", json!({"background_tasks": [{"id": "a", "status": "running"}]}));
    world.remind("idle_prompt");
    assert_eq!((world.state(), world.count(EventType::AgentBlocked)), (SessionState::Working, 0));

    world.send("SubagentStop", json!({"agent_id": "a", "agent_type": "Explore"}));
    world.remind("idle_prompt");
    assert_eq!((world.state(), world.count(EventType::AgentBlocked)), (SessionState::Idle, 1));
}

#[test]
fn a_late_event_never_revives_a_session_but_a_resume_does() {
    let mut world = World::new();
    world.send("SessionEnd", json!({"reason": "other"}));
    world.ask("make", None);
    world.send("PostToolUse", bash("make", None));
    world.remind("permission_prompt");
    world.set_status("busy", None);
    assert_eq!((world.state(), world.count(EventType::AgentBlocked)), (SessionState::Ended, 0));
    assert_eq!(world.count(EventType::ToolExecuted), 1);

    world.send("SessionStart", json!({"source": "resume"}));
    assert_eq!(world.state(), SessionState::Idle);
}

#[test]
fn a_session_with_no_pid_expires_later_if_blocked_and_returns_when_it_speaks() {
    let mut world = World::new();
    world.ask("make", None);
    world.sessions.get_mut("s").unwrap().process = None;
    world.wait(23.0 * 3600.0);
    assert_eq!(world.state(), SessionState::Blocked);
    world.wait(2.0 * 3600.0);
    assert_eq!(world.of(EventType::SessionEnd).next().unwrap().reason.as_deref(), Some("expired"));

    world.send("PostToolUse", bash("test", None));
    assert_eq!(world.state(), SessionState::Working);
}

#[test]
fn a_clock_set_back_does_not_show_a_closed_dialog_again() {
    let mut world = World { agent: crate::adapters::named("copilot"), ..World::new() };
    let line = |world: &mut World, kind: &str, data| {
        world.wait(0.01);
        let line = json!({"type": kind, "data": data}).to_string();
        world.line_of("/s/events.jsonl".as_ref(), "s".into(), &line);
    };
    let call = json!({"kind": "shell", "toolCallId": "c", "toolName": "bash"});
    line(&mut world, "permission.requested", json!({"permissionRequest": call}));
    let mut delivery = echo_proto::wire::Delivery::default();
    delivery.event = Some("notification".into());
    let dialog = json!({"sessionId": "s", "notification_type": "permission_prompt"});
    world.deliver(world.now, &dialog.to_string(), delivery);
    line(&mut world, "tool.execution_complete", call);
    world.now -= 600.0;
    line(&mut world, "assistant.message", json!({"content": "On", "toolRequests": [{}]}));
    world.wait(700.0);
    assert_eq!(world.count(EventType::AgentBlocked), 1);
}

#[test]
fn turns_that_are_read_just_after_the_clock_is_set_back_each_end_once() {
    for read_before_the_jump in 0..=2 {
        let mut world = World { agent: crate::adapters::named("copilot"), ..World::new() };
        let (before, after) = (world.now - 1.0, world.now - 601.0);
        let stamps = [before, before + 0.1, after + 0.2, after + 0.3];
        for (number, stamp) in stamps.into_iter().enumerate() {
            world.now -= if number == read_before_the_jump { 600.0 } else { 0.0 };
            let (kind, data) = match number % 2 {
                0 => ("user.message", json!({"content": number.to_string()})),
                _ => ("hook.start", json!({"hookType": "agentStop"})),
            };
            let stamp = jiff::Timestamp::from_millisecond((stamp * 1e3) as i64).unwrap();
            let line = json!({"type": kind, "data": data, "timestamp": stamp.to_string()});
            world.line_of("/s/events.jsonl".as_ref(), "s".into(), &line.to_string());
        }
        world.wait(5.0);
        assert_eq!(world.count(EventType::AgentStopped), 2, "{read_before_the_jump}");
    }
}

#[test]
fn lines_that_a_turns_end_overtook_do_not_open_it_again_though_the_clock_was_set_back() {
    for written_before_the_jump in 0..=2 {
        let mut world = World::new();
        world.send("UserPromptSubmit", json!({"prompt": "go"}));
        let mut lines = Vec::new();
        for number in 0..=2 {
            world.now -= if number == written_before_the_jump { 600.0 } else { 0.0 };
            world.wait(0.1);
            lines.push(call_line(&number.to_string(), world.now));
        }
        world.send("Stop", json!({}));
        lines.into_iter().for_each(|line| world.line(line));
        world.wait(5.0);
        assert_eq!(world.state(), SessionState::Idle, "{written_before_the_jump}");
        assert_eq!(world.count(EventType::AgentStopped), 1);
    }
}

#[test]
fn work_after_a_turn_that_ended_before_the_clock_was_set_back_opens_another() {
    for stamp in [1000.5, 399.5] {
        let mut world = World::new();
        world.send("UserPromptSubmit", json!({"prompt": "go"}));
        world.send("Stop", json!({}));
        world.now -= 600.0;
        world.line(call_line("c", stamp));
        world.wait(5.0);
        assert_eq!(world.state(), SessionState::Working, "{stamp}");
    }
}

fn call_line(id: &str, stamp: f64) -> serde_json::Value {
    let stamp = jiff::Timestamp::from_millisecond((stamp * 1e3) as i64).unwrap();
    let message = json!({"id": id, "content": [{"type": "tool_use", "id": id, "name": "Read"}]});
    json!({"type": "assistant", "message": message, "timestamp": stamp.to_string()})
}

#[test]
fn a_server_that_has_shown_no_dialog_ends_only_a_request_whose_dialog_is_overdue() {
    for (age, state) in [(0.02, SessionState::Blocked), (5.0, SessionState::Working)] {
        let mut world = World { agent: crate::adapters::named("codex"), ..World::new() };
        let request = json!({"session_id": "s", "hook_event_name": "PermissionRequest",
                             "tool_name": "Bash", "tool_input": {"command": "make"}});
        world.deliver(world.now, &request.to_string(), Default::default());
        world.wait(age);
        for status in [AgentStatus::Idle, AgentStatus::Busy] {
            let origin =
                Origin { session_id: "s".into(), ..Origin::new(Source::Status, world.time()) };
            world.observe(Observation { origin, facts: vec![Fact::Status(status)] });
            world.wait(0.01);
        }
        assert_eq!(world.state(), state, "after {age} s");
    }
}

#[test]
fn a_clock_set_back_ends_no_block() {
    for is_status_known in [true, false] {
        let mut world = World::new();
        world.send("UserPromptSubmit", json!({"prompt": "go"}));
        let busy =
            json!({"sessionId": "s", "status": "busy", "statusUpdatedAt": world.now * 1000.0});
        if is_status_known {
            world.status(&busy.to_string());
        }
        world.now -= 600.0;
        world.ask("make", None);
        world.wait(1.0);
        world.status(&busy.to_string());
        world.wait(700.0);
        world.status(&busy.to_string());
        assert_eq!(world.open_blocks(), ["Wants to run: make"]);
    }
}

#[test]
fn a_terminal_takes_its_own_blocks_with_it_and_no_others() {
    for exits_first in [0, 1] {
        let mut world = World::new();
        let processes = [0, 1].map(|pid| {
            world.pid = pid;
            world.ask(&format!("job {pid}"), None);
            world.process()
        });
        world.set_status("busy", None);
        world.ask("job 1 again", None);
        world.step("s", |session, cx| session.process_exited(processes[exits_first], cx));
        let left = ["Wants to run: job 1 again", "Wants to run: job 0"];
        assert_eq!(world.open_blocks(), [left[exits_first]]);
    }
}

#[test]
fn the_interruption_marker_counts_only_when_it_is_the_whole_text() {
    let mut world = World::new();
    let say =
        |text| json!({"type": "user", "sessionId": "s", "message": {"content": text}}).to_string();
    world.transcript(&say("why do I see [Request interrupted by user] here?"));
    assert_eq!(world.state(), SessionState::Working);
    world.transcript(&say("[Request interrupted by user]"));
    assert_eq!(world.state(), SessionState::Idle);
}

#[test]
fn a_sessions_state_stays_small_however_much_is_left_open() {
    let mut world = World::new();
    let size_after = |world: &mut World, calls: std::ops::Range<u32>| {
        for call in calls {
            world.ask(&format!("job {call}"), Some(&format!("agent {call}")));
            world.send("SubagentStart", json!({"agent_id": format!("other {call}")}));
        }
        serde_json::to_string(&world.sessions).unwrap().len()
    };
    let full = size_after(&mut world, 1000..1300);
    let fuller = size_after(&mut world, 1300..1600);
    assert!(fuller < full + full / 20, "{full} grew to {fuller}");
}
