//! `host add`, `host remove` and `host list`.

use std::fs;

use super::{link, said, sessions_on};
use crate::sessions::agent::Agent;
use crate::support::{Sandbox, assert_fails, assert_has, until};

#[test]
fn a_host_is_checked_saved_followed_and_removed() {
    let [here, far] = [(); 2].map(|()| Sandbox::new());
    link(&here, "build", &far, "");
    // The default command, with a login that prints a banner and leaves its last line open.
    let ssh = r#"echo "$@" > "$HOME/ssh.args"; while [ "$1" = -o ]; do shift 2; done; shift
printf 'Welcome {to} build\r\nLast login: never'; exec to-build "$@""#;
    here.script("ssh", ssh);
    let config = "\u{feff}# Mine\r\n[alerts]\r\nafter = '1s'\r\n";
    let path = here.write(".echo-copilot/config.toml", config);
    let _here = here.daemon();

    assert_fails(
        &here.ctl(&["host", "add", "build"]),
        1,
        &["not saved", "not running there", "echo-ctl start"],
    );
    assert_eq!(fs::read_to_string(&path).unwrap(), config);
    let _far = far.daemon();
    let agent = Agent::start(&far, "s1", "api");
    for _ in 0..2 {
        assert_has(&said(&here, &["host", "add", "build"]), &["Following build"]);
    }
    let entry = "\r\n[[hosts]]\r\nname = \"build\"\r\ncommand = [\"ssh\", \"build\", \"echo-ctl\", \"bridge\"]\r\n";
    assert_eq!(fs::read_to_string(&path).unwrap(), format!("{config}{entry}"));
    assert_has(
        &fs::read_to_string(here.path("ssh.args")).unwrap(),
        &["BatchMode=yes", "ForwardAgent=no"],
    );
    assert_has(&said(&here, &["host", "list"]), &["build  connected"]);
    until("the session", || !sessions_on(&here, Some("build")).is_empty());

    let bridge = fs::read_to_string(here.path("build.pid")).unwrap();
    said(&here, &["host", "remove", "build"]);
    until("the bridge to end", || {
        here.spawn("sh", &["-c", &format!("ps -o stat= -p {} | grep -v Z", bridge.trim())])
            .wait()
            .code
            != Some(0)
    });
    assert_eq!(fs::read_to_string(&path).unwrap(), config);
    until("its sessions to go", || sessions_on(&here, Some("build")).is_empty());
    assert_fails(&here.ctl(&["host", "remove", "build"]), 1, &["no host is called build"]);

    agent.prompt("Meanwhile");
    said(&here, &["host", "add", "build", "--", "to-build", "echo-ctl", "bridge"]);
    let prompts = here.await_events("prompt_submitted", 2);
    assert_eq!(crate::support::strings(&prompts, "text"), ["Begin", "Meanwhile"]);
}

#[test]
fn what_is_missing_is_explained_and_nothing_is_saved() {
    let here = Sandbox::new();
    let daemon = here.daemon();
    let fails = |text: &str, code| format!("echo \"{text}\" >&2; exit {code}");
    let old_daemon = r#"echo '{"reply":"error","code":"bad_request","message":"unknown variant"}'"#;
    for (script, why) in [
        (fails("sh: echo-ctl: not found", 127), "install Echo"),
        (fails("error: unrecognized subcommand 'bridge'", 2), "too old"),
        ("exec echo-ctl brige".into(), "must end in `echo-ctl bridge` (error: unrecognized"),
        (old_daemon.into(), "another version"),
        (fails("me@build: Permission denied (publickey).", 255), "ssh-copy-id build"),
        (fails("Host key verification failed.", 255), "host key"),
        (
            fails("ssh: connect to host build port 22: Connection refused", 255),
            "Connection refused",
        ),
        ("echo Hello".into(), "printed \"Hello\" and no greeting"),
        ("exec echo-ctl bridge < /dev/null".into(), "give docker or kubectl -i"),
        ("exec yes".into(), "no greeting"),
    ] {
        here.script("ssh", &script);
        assert_fails(&here.ctl(&["host", "add", "build"]), 1, &[why]);
    }
    assert_fails(
        &here.ctl(&["host", "add", "web", "--", "no-such-program"]),
        1,
        &["cannot find no-such-program"],
    );
    for name in ["local", "a:b", "a b", "", "@a"] {
        assert_eq!(here.ctl(&["host", "add", name, "--force"]).code, Some(2), "{name}");
    }
    assert!(!here.echo_home().config().exists());
    assert_has(&said(&here, &["host", "list"]), &["No hosts"]);
    drop(daemon);

    assert_has(&said(&here, &["host", "add", "build", "--force"]), &["is saved", "echo-ctl start"]);
    assert_fails(&here.ctl(&["host", "list"]), 3, &["not running"]);
}

#[test]
fn a_link_that_works_in_the_shell_but_not_for_the_daemon_is_reported() {
    let [mut here, far] = [(); 2].map(|()| Sandbox::new());
    link(&here, "build", &far, "");
    let needs_agent =
        r#"[ "$SSH_AUTH_SOCK" ] || { echo 'Permission denied (publickey).' >&2; exit 255; }"#;
    here.script("ssh", &format!("{needs_agent}; exec to-build echo-ctl bridge"));
    let _daemons = [&here, &far].map(Sandbox::daemon);
    here.set_env("SSH_AUTH_SOCK", here.path("agent.sock"));
    assert_fails(
        &here.ctl(&["host", "add", "build"]),
        1,
        &["is saved", "echod cannot follow it", "SSH_AUTH_SOCK"],
    );
}

#[test]
fn adding_a_host_again_tries_its_failed_link_at_once() {
    let pair = super::Pair::new();
    let _here = pair.here.daemon();
    super::await_link(&pair.here, "build", false);
    let _far = pair.far.daemon();
    let added = said(&pair.here, &["host", "add", "build", "--", "to-build", "echo-ctl", "bridge"]);
    assert_has(&added, &["Following build"]);
    let twice = pair.here.ctl(&["host", "add", "b2", "--", "to-build", "echo-ctl", "bridge"]);
    assert_fails(&twice, 1, &["not saved", "the same machine as build"]);
    assert!(!fs::read_to_string(pair.here.echo_home().config()).unwrap().contains("b2"));
}

#[test]
fn this_machine_s_echo_home_does_not_reach_the_bridge() {
    let [mut here, far] = [(); 2].map(|()| Sandbox::new());
    here.set_env("ECHO_HOME", here.path("elsewhere"));
    let _daemons = [&here, &far].map(Sandbox::daemon);
    Agent::start(&far, "s1", "api");
    let home = format!("HOME={}", far.path("").display());
    said(&here, &["host", "add", "web", "--", "env", &home, "echo-ctl", "bridge"]);
    assert_eq!(here.await_events("session_start", 1)[0]["host"], "web");
}

#[test]
fn a_mistake_in_an_entry_names_its_line() {
    let here = Sandbox::new();
    for (config, why) in [
        ("[[hosts]]\nname = '-oProxyCommand=x'", "config.toml:2: hosts[0].name: a host's name is"),
        ("[[hosts]]\nname = 'a'\n[[hosts]]\nname = 'a'", "two hosts are called a"),
        ("[[hosts]]\nname = 'a'\ncommand = 'ssh a'", "config.toml:3: hosts[0].command"),
        ("[[hosts]]\ncommand = ['ssh']", "missing field `name`"),
    ] {
        here.write(".echo-copilot/config.toml", config);
        assert_fails(&here.ctl(&["host", "add", "b", "--force"]), 1, &[why]);
    }
}
