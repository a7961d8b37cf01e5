//! The channels that are programs, and `alert-test`.

use std::fs;

use echo_proto::wire::{Channel, ChannelState, Reply, Request};
use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::{HOSTILE, recorded, request, sandbox, text_of, verdict};
use crate::support::{assert_has, eventually, until};

const SYNTHESIZER: &str = if cfg!(target_os = "macos") { "say" } else { "espeak-ng" };

#[test]
fn agent_text_reaches_programs_as_text() {
    let sandbox = sandbox("speak = true");
    sandbox.script(SYNTHESIZER, r#"cat > "$HOME/part"; mv "$HOME/part" "$HOME/spoken""#);
    let _daemon = sandbox.daemon();
    let command = format!("{HOSTILE}\u{202e}");
    sandbox.hook(&request("-api", &command));

    let input = &recorded(&sandbox, 1)[0];
    assert_eq!(input["event"]["tool_input"]["command"], command);
    assert_eq!(input["body"], format!("Wants to run: {HOSTILE}\u{fffd}"));
    until("speech", || sandbox.path("spoken").exists());
    let spoken = text_of(&sandbox, "spoken");
    assert!(
        spoken.starts_with("api wants to run dash n, with the output of touch ran"),
        "{spoken}"
    );
    assert!(!spoken.contains(['[', '<', '#', '$', '\u{202e}']), "{spoken}");
    if cfg!(target_os = "macos") {
        let arguments = format!("--\n-api is waiting\nWants to run: {HOSTILE}\u{fffd}\n");
        until("a notification", || text_of(&sandbox, "displayed").ends_with(&arguments));
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_hung_command_is_killed_with_its_children_and_holds_up_nothing() {
    let sandbox = sandbox("speak = true");
    sandbox.script(SYNTHESIZER, r#"cat >> "$HOME/spoken""#);
    // The child holds this pipe open for as long as it lives.
    nix::unistd::mkfifo(&sandbox.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    sandbox.script("recorder", r#"echo $$ >> "$HOME/pids"; sleep 600 > "$HOME/pipe" & wait"#);
    let child = sandbox.spawn("cat", &["pipe"]);
    let _daemon = sandbox.daemon();
    sandbox.hook(&request("api", "make"));
    let pid = eventually("the command", || text_of(&sandbox, "pids").lines().next()?.parse().ok());
    until("speech", || text_of(&sandbox, "spoken") == "api wants to run make.");

    child.wait().succeeded();
    until("the command to be reaped", || kill(Pid::from_raw(pid), None).is_err());
    let warning = eventually("a warning", || sandbox.client().status().ok()?.daemon.warnings.pop());
    assert!(warning.contains("recorder timed out after 10 s"), "{warning}");
}

#[test]
fn alert_test_fires_each_channel_and_says_how_it_fared() {
    let sandbox = sandbox("");
    assert_eq!(sandbox.ctl(&["alert-test"]).code, Some(3));
    let _daemon = sandbox.daemon();
    let report = sandbox.ctl(&["alert-test"]).succeeded().stdout;
    assert_eq!(verdict(&report, "command"), "ok recorder");
    assert!(verdict(&report, "tmux").starts_with("absent"), "{report}");
    assert!(verdict(&report, "speak").starts_with("off"), "{report}");
    assert_eq!(recorded(&sandbox, 1)[0]["body"], "This is a test alert");
    if cfg!(target_os = "macos") {
        for said in [&report, &sandbox.ctl(&["doctor"]).stdout] {
            assert_has(said, &["make no sound", "until you allow them", "Script Editor"]);
        }
    }

    sandbox.script("recorder", "echo 'no such topic' >&2; exit 7");
    let failed = sandbox.ctl(&["alert-test"]);
    assert_eq!(failed.code, Some(1));
    assert_eq!(
        verdict(&failed.stdout, "command"),
        "failed recorder ended with exit status: 7: no such topic"
    );
}

#[test]
fn a_probe_fires_nothing_and_finds_a_missing_command() {
    let sandbox = sandbox("");
    let _daemon = sandbox.daemon();
    let state_of_command = || match sandbox.client().request(Request::AlertChannels).unwrap() {
        Reply::Channels(found) => {
            found.channels.iter().find(|it| it.name == "command").unwrap().state
        }
        other => panic!("{other:?}"),
    };
    assert_eq!(state_of_command(), ChannelState::Ok);
    assert!(!sandbox.path("recorded").exists());
    fs::remove_file(sandbox.path("bin/recorder")).unwrap();
    assert_eq!(state_of_command(), ChannelState::Failed);
}

#[test]
fn the_flags_for_echo_ctl_need_neither_the_configuration_nor_the_lock() {
    let sandbox = sandbox("");
    let _daemon = sandbox.daemon();
    sandbox.write(".echo-copilot/config.toml", "not TOML");
    let flag = format!("--test-tmux={}", sandbox.path("no-server").display());
    let printed = sandbox.spawn("echod", &[&flag]).wait().succeeded().stdout;
    assert_eq!(serde_json::from_str::<Channel>(&printed).unwrap().state, ChannelState::Absent);
    assert_eq!(sandbox.spawn("echod", &["--withdraw-alerts"]).wait().succeeded().stderr, "");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs espeak-ng"]
fn the_real_synthesizer_takes_the_text() {
    let sandbox = sandbox("speak = true");
    let into_a_file = r#"/usr/bin/espeak-ng -w "$HOME/part" "$@" && mv "$HOME/part" "$HOME/wav""#;
    sandbox.script("espeak-ng", into_a_file);
    let _daemon = sandbox.daemon();
    sandbox.hook(&request("-api", HOSTILE));
    let sound = eventually("a recording", || fs::read(sandbox.path("wav")).ok());
    assert!(sound.len() > 100_000, "only {} bytes of sound", sound.len());
    assert!(!sandbox.path("ran").exists());
}
