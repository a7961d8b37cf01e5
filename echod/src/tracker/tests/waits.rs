//! Waits that no request for permission announces.

use echo_proto::SessionState::{Blocked, Idle, Working};
use echo_proto::{BlockReason, EventType};
use serde_json::json;

use super::World;
use super::steps::bash;

#[test]
fn a_dialog_is_a_block_in_mid_turn_and_a_menu_between_turns() {
    let mut world = World::new();
    world.set_status("busy", None);
    world.set_status("waiting", Some("dialog open"));
    world.wait(1.0);
    assert_eq!(world.state(), Blocked);
    world.set_status("busy", None);
    assert_eq!(world.state(), Working);

    world.send("Stop", json!({}));
    world.set_status("waiting", Some("dialog open"));
    world.wait(5.0);
    assert_eq!((world.state(), world.count(EventType::AgentBlocked)), (Idle, 1));
}

#[test]
fn each_of_a_teammates_prompts_is_one_block() {
    let mut world = World::new();
    world.send("UserPromptSubmit", json!({"prompt": "split the work"}));
    for kind in ["worker_permission_prompt", "agent_needs_input"] {
        world.remind(kind);
        world.set_status("waiting", Some("worker request"));
        world.remind(kind);
        world.send("UserPromptSubmit", json!({"prompt": "<teammate-message>news"}));
        world.wait(1.0);
        assert_eq!(world.open_blocks().len(), 1);
        world.set_status("busy", None);
        assert_eq!(world.state(), Working);
    }
    world.remind("agent_needs_input");
    world.send("PostToolUse", bash("the lead goes on", None));
    world.send("Stop", json!({}));
    assert_eq!(world.state(), Blocked);
    world.remind("agent_completed");
    assert_eq!((world.state(), world.count(EventType::AgentBlocked)), (Working, 3));
    assert_eq!(world.count(EventType::Unrecognized), 0);
}

#[test]
fn a_scripts_request_is_a_block_only_if_its_host_shows_it() {
    let mut world = World { attended: Some(false), ..World::new() };
    world.set_status("busy", None);
    world.ask("refused at once", None);
    world.send("PostToolBatch", json!({"tool_calls": [bash("refused at once", None)]}));
    world.wait(5.0);
    world.ask("deploy", None);
    assert_eq!(world.count(EventType::AgentBlocked), 0);
    world.set_status("waiting", Some("permission prompt"));
    assert_eq!(world.open_blocks(), ["Wants to run: deploy"]);
}

#[test]
fn a_question_or_a_plan_that_only_the_transcript_shows_is_a_block() {
    for (tool, reason) in [
        ("AskUserQuestion", Some(BlockReason::Question)),
        ("ExitPlanMode", Some(BlockReason::PlanApproval)),
        ("Bash", None),
    ] {
        let mut world = World::new();
        // The first is answered before anybody could have looked.
        for (id, seconds) in [("quick", 0.1), ("slow", 60.0)] {
            let call = json!({"type": "tool_use", "id": id, "name": tool, "input": {}});
            world.line(json!({"type": "assistant", "message": {"content": [call]}}));
            world.wait(seconds);
            let result = json!({"type": "tool_result", "tool_use_id": id});
            world.line(json!({"type": "user", "message": {"content": [result]}}));
        }
        let reasons = world.of(EventType::AgentUnblocked).filter_map(|end| end.block_reason);
        assert_eq!(Vec::from_iter(reasons), Vec::from_iter(reason));
        assert_eq!(world.state(), Working);
    }
}
