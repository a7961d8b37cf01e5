//! Each limit gives a marked cut or a clear refusal, in bounded memory.

use std::thread;

use serde_json::json;

use super::client::{FakeClient, append};
use super::{ran, with};
use crate::support::{Sandbox, strings};

/// Linux counts all private memory against this limit, whether or not it is touched. macOS
/// refuses a limit below the address space that a process has already, which is always far more.
const MEMORY_CAP: &str = if cfg!(target_os = "linux") { "ulimit -d 524288" } else { "true" };

#[test]
fn under_a_memory_cap_60_mib_is_cut_1_gib_is_refused_and_twenty_of_5_mb_are_stored() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon_after(MEMORY_CAP);
    let capped_hook = || sandbox.spawn("sh", &["-c", &format!("{MEMORY_CAP} && exec echo-hook")]);
    let of_size = |bytes: usize| {
        ran("s", "large").to_string().replacen(
            '{',
            &format!(r#"{{"tool_response":"{}","#, r"é line\n".repeat(bytes / 9)),
            1,
        )
    };

    capped_hook().finish(of_size(60 << 20).as_bytes()).succeeded();
    let call = &sandbox.await_events("tool_executed", 1)[0];
    let kept = call["tool_output"].as_str().unwrap();
    assert!(
        call["truncated"] == true
            && (65_000..=65_536).contains(&kept.len())
            && kept.starts_with("é line\n")
    );

    let mut endless = capped_hook();
    let mebibyte = vec![b' '; 1 << 20];
    let taken = (0..1024).take_while(|_| endless.feed(&mebibyte)).count();
    assert!(taken <= 65, "it read {taken} MiB");
    endless.wait().succeeded();
    assert!(strings(&sandbox.await_events("gap", 1), "message")[0].contains("more than 64 MiB"));

    let payload = of_size(5_000_000);
    thread::scope(|scope| {
        (0..20).for_each(|_| {
            drop(scope.spawn(|| capped_hook().finish(payload.as_bytes()).succeeded()))
        })
    });
    assert_eq!(sandbox.commands().len(), 21);
    #[cfg(target_os = "linux")]
    assert!(super::memory_mib(&_daemon, "VmHWM") < 400);
}

#[test]
fn a_wide_or_deep_payload_keeps_its_event() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon_after(MEMORY_CAP);
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let many_strings = json!(vec!["x".repeat(60_000); 30]).to_string();
    for value in [&deep, &format!("[{}0]", "0,".repeat(2_000_000)), &many_strings] {
        let payload = with(ran("s", "make"), json!({"tool_response": "VALUE"}))
            .to_string()
            .replace("\"VALUE\"", value);
        sandbox.hook_bytes(payload.as_bytes(), &[]);
    }
    let open = format!(
        r#"{{"hook_event_name":"PermissionRequest","session_id":"s","tool_name":"T","tool_input":{deep}}}"#
    );
    sandbox.hook_bytes(open.as_bytes(), &[]);
    assert_eq!(sandbox.commands(), ["make"; 3]);
    assert!(
        sandbox.events()[1..]
            .iter()
            .all(|event| event["truncated"] == true && event.to_string().len() <= 256 << 10)
    );

    drop(daemon);
    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.sessions()[0].blocks.len(), 1);
}

#[test]
fn an_oversized_transcript_line_is_one_gap_and_reading_goes_on() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    append(&client.transcript(), &vec![b'x'; 65 << 20]);
    sandbox.await_events("gap", 1);
    append(&client.transcript(), b"its end\n");
    client.say("after");
    assert_eq!(strings(&sandbox.await_events("agent_message", 1), "text"), ["after"]);
    assert_eq!((sandbox.health().gaps, sandbox.health().rejected), (1, 1));
}
