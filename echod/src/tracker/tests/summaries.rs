//! What a session is said to be doing.

use serde_json::json;

use super::World;
use super::steps::bash;

fn summary(world: &World) -> String {
    world.sessions["s"].status(&Default::default()).summary
}

#[test]
fn a_call_that_waits_for_its_turn_is_not_said_to_be_running() {
    let mut world = World::new();
    world.set_status("busy", None);
    world.ask("make", None);
    let next =
        json!({"type": "tool_use", "id": "next", "name": "Bash", "input": {"command": "rm x"}});
    world.line(json!({"type": "assistant", "message": {"id": "m", "content": [next]}}));
    world.set_status("waiting", Some("permission prompt"));
    world.set_status("busy", None);
    assert_eq!(summary(&world), "Running make");
    world.send("PostToolUse", bash("make", None));
    assert_eq!(summary(&world), "Running rm x");
}

#[test]
fn a_result_that_trails_its_turn_leaves_the_last_message_in_place() {
    let mut world = World::new();
    world.send("PreToolUse", bash("make", None));
    world.send("Stop", json!({"last_assistant_message": "Built."}));
    let id = &bash("make", None)["tool_use_id"];
    let result = json!([{"type": "tool_result", "tool_use_id": id, "content": "ok"}]);
    world.line(json!({"type": "user", "message": {"role": "user", "content": result}}));
    world.wait(10.0);
    assert_eq!(summary(&world), "Finished: Built.");
}
