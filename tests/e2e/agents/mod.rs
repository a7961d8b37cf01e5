//! What is particular to Codex, Copilot, Gemini and OpenCode, with stand-ins for their clients.
//! `tests/rig` has the real ones.

mod codex;
pub(crate) mod codex_server;
mod copilot;
mod gemini;
mod opencode;

use std::fs::OpenOptions;
use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, strings};

impl Sandbox {
    /// Pipes a payload to the hook, as a person would.
    #[track_caller]
    fn hook_of(&self, agent: &str, event: &str, payload: &Value) {
        let hook = self.spawn("echo-hook", &["--agent", agent, "--event", event]);
        assert_eq!(hook.finish(payload.to_string().as_bytes()).succeeded().stdout, "");
    }

    /// A program of the agent's name, which runs each line that it is fed.
    fn stand_in(&self, agent: &str, args: &[&str]) -> Running {
        self.script(agent, r#"while read -r line; do eval "$line"; done"#);
        self.spawn(agent, args)
    }

    /// Adds a line to a transcript, stamped now.
    fn append(&self, transcript: &str, mut line: Value) {
        let path = self.path(transcript);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        line["timestamp"] = jiff::Timestamp::now().to_string().into();
        let mut file = OpenOptions::new().append(true).create(true).open(path).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}

/// Has a stand-in run its hook.
fn run_hook(client: &mut Running, agent: &str, event: &str, payload: &Value) {
    client
        .feed(format!("echo '{payload}' | echo-hook --agent {agent} --event {event}\n").as_bytes());
}

#[test]
fn a_newer_clients_events_are_kept_and_none_is_a_session() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let agents = ["codex", "copilot", "gemini", "opencode"];
    let payload =
        json!({"session_id": "s", "sessionId": "s", "session": "s", "type": "Novel", "detail": 1});
    agents.iter().for_each(|agent| sandbox.hook_of(agent, "Novel", &payload));
    let kept = sandbox.await_events("unrecognized", 4);
    assert_eq!(strings(&kept, "agent"), agents);
    assert!(kept.iter().all(|event| event["name"] == "Novel" && event["payload"]["detail"] == 1));
    assert!(sandbox.sessions().is_empty());
}

#[test]
fn whoever_pipes_a_payload_in_is_not_taken_for_its_agent() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    sandbox.hook_of("codex", "SessionStart", &json!({"session_id": "a"}));
    sandbox.hook_of("copilot", "sessionStart", &json!({"sessionId": "b"}));
    sandbox.hook_of("gemini", "SessionStart", &json!({"session_id": "c"}));
    sandbox.hook_of("opencode", "", &json!({"session": "d", "type": "session.created"}));
    sandbox.await_events("session_start", 4);
    assert_eq!(Vec::from_iter(sandbox.sessions().iter().map(|it| it.pid)), [None; 4]);
}

#[test]
fn a_hook_spools_no_prompt_or_key_of_its_agents_command_line() {
    let sandbox = Sandbox::new();
    let mut client =
        sandbox.stand_in("gemini", &["--token=hunter", "-p", "tell secrets", "4711key"]);
    run_hook(&mut client, "gemini", "SessionStart", &json!({"session_id": "s"}));
    client.finish(b"").succeeded();
    let entry = std::fs::read_dir(sandbox.path(".echo-copilot/spool")).unwrap().next().unwrap();
    let spooled = std::fs::read_to_string(entry.unwrap().path()).unwrap();
    assert!(spooled.contains(r#"["sh","gemini","--token","-p","",""]"#), "{spooled}");
}
