//! Credit, and agents that ignore it.

use std::thread;

use echo_proto::{EventType, Filter};
use serde_json::json;

use super::{Wire, lines, prompt, with};
use crate::support::Sandbox;

#[test]
fn an_agent_that_obeys_its_credit_is_never_left_without() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut wire = Wire::to(&sandbox);
    let mut credit = 10;
    let mut sent = 0;
    while sent < 1000 {
        wire.write(&lines(&vec![prompt("Again"); credit]));
        sent += credit;
        credit = wire.line()["data"]["available_capacity"].as_u64().unwrap() as usize;
    }
    wire.send(&[]);
    assert_eq!(sandbox.events_of("prompt_submitted").len(), sent);
}

#[test]
#[cfg(target_os = "linux")]
fn credit_is_withdrawn_while_the_journal_cannot_be_written() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let mut wire = Wire::to(&sandbox);
    wire.send(&[prompt("Before")]);
    sandbox.limit_file_size(&daemon, "1000");
    wire.write(&lines(&[prompt("During")]));
    while wire.line()["data"]["available_capacity"] != 0 {}
    assert_eq!(sandbox.events_of("prompt_submitted").len(), 1);

    sandbox.limit_file_size(&daemon, "unlimited");
    assert!(wire.line()["data"]["available_capacity"].as_u64() > Some(0));
    assert_eq!(sandbox.events_of("prompt_submitted").len(), 2);
}

#[test]
fn an_agent_that_never_reads_loses_nothing_and_keeps_no_hook_out() {
    const MESSAGES: usize = 100_000;
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut wire = Wire::to(&sandbox);
    let flood = thread::spawn(move || {
        for number in 0..MESSAGES {
            let message = with(prompt(&number.to_string()), json!({"ack_required": true}));
            wire.write(&lines(&[message]));
        }
    });

    let filter = Filter::new().after(0).types([EventType::PromptSubmitted]);
    let mut prompts = sandbox.client().subscribe(filter).unwrap().map(Result::unwrap);
    let mut next_text = || prompts.next().unwrap().text.unwrap();
    assert_eq!(next_text(), "0");
    sandbox
        .hook(&json!({"hook_event_name": "UserPromptSubmit", "session_id": "h", "prompt": "Hook"}));
    flood.join().unwrap();

    let mut texts: Vec<_> = (0..MESSAGES).map(|_| next_text()).collect();
    let hook = texts.iter().position(|text| text == "Hook").unwrap();
    assert!(hook < MESSAGES - 1, "the hook waited for the whole flood");
    texts.remove(hook);
    assert!(texts.into_iter().eq((1..MESSAGES).map(|number| number.to_string())));
}
