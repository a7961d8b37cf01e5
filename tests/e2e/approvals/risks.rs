//! Nothing that will run is hidden, and no secret is stored for the sake of that.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{Claude, bash, call, confirmation};
use crate::protocol::{Wire, message};
use crate::support::{Sandbox, assert_fails, assert_has, until};

const SECRET: &str = "hunter2hunter2";

#[test]
fn a_summary_never_leaves_out_the_risky_part() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let existing = sandbox.write("shop/a.txt", "old\n");
    let elsewhere = sandbox.write(".ssh/config", "");
    symlink(sandbox.path(".ssh"), sandbox.path("shop/link")).unwrap();
    let write = |path: Value| call("Write", json!({"file_path": path, "content": "new\n"}));
    let key = concat!("-----BEGIN RSA ", "PRIVATE KEY-----");
    let padding = "x ".repeat(200);
    let requests = [
        (bash(r#"API_TOKEN="x$(make deploy)" ls"#), vec!["$(make deploy)"]),
        (bash("PASSWORD=`make deploy` ls"), vec!["`make deploy`"]),
        (bash(&format!(r#"grep -l -e "{key}" *.pem | xargs rm"#)), vec!["| xargs rm"]),
        (bash(&format!("echo {padding}; git push -f")), vec!["…", "git push -f"]),
        (bash(&format!("echo {}; git push -f", padding.repeat(500))), vec!["…", "git push -f"]),
        (
            bash(&format!("echo {padding} >notes.md; cp a /etc/b {padding}")),
            vec!["> notes.md", "/etc/b"],
        ),
        (bash(&format!("ls src/ {padding}; rm -r / ; {padding}")), vec!["… / …"]),
        (
            bash(&format!("{padding} -d @/etc/a -C/etc/b $PWD/../c {padding}")),
            vec!["/etc/a", "/etc/b", "../c"],
        ),
        (bash(&format!("{padding} | tee notes.md {padding}")), vec!["> notes.md"]),
        (bash(r#"grep "password=" . && rm -r old && echo "done""#), vec!["rm -r old"]),
        (
            call("mcp__fs__put", json!({"path": "/etc/hosts", "text": "pw"})),
            vec!["with … /etc/hosts …"],
        ),
        (write(json!("nowhere/../a.txt")), vec!["overwrite a.txt"]),
        (bash("ls # harmless\nrm -r build"), vec!["harmless ↵ rm"]),
        (
            call("Bash", json!({"command": "npm test", "dangerouslyDisableSandbox": true})),
            vec!["outside the sandbox"],
        ),
        (write(json!(existing)), vec!["overwrite a.txt"]),
        (write(json!(elsewhere)), vec!["overwrite", "outside the project", "/.ssh/config"]),
        (write(json!("../shop-2/b")), vec!["outside the project", "/shop-2/b"]),
        (write(json!("link/new")), vec!["outside the project", "/.ssh/new"]),
        (
            call("Read", json!({"file_path": "/etc/shadow"})),
            vec!["outside the project", "/etc/shadow"],
        ),
    ];
    for (request, risky_parts) in requests {
        let (_hook, block) = claude.ask(request);
        let summary = sandbox.events_of("agent_blocked").pop().unwrap()["summary"].take();
        assert_has(summary.as_str().unwrap(), &risky_parts);
        assert_has(
            &sandbox.ctl(&["status"]).succeeded().stdout,
            &[&risky_parts[..], &[&block]].concat(),
        );
        sandbox.ctl(&["deny"]).succeeded();
    }
}

#[test]
fn a_command_that_will_run_outside_the_project_says_where() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    claude.hook("SessionStart", json!({}));
    let mut request = bash("rm -r *");
    request["cwd"] = json!("/etc");
    let (_hook, block) = claude.ask(request);
    assert_has(
        &sandbox.ctl(&["status"]).succeeded().stdout,
        &["(outside the project, in /etc): rm -r *"],
    );
    assert_has(&sandbox.show(&block), &["! This runs outside the project, in /etc."]);
}

#[test]
fn the_whole_request_is_shown_but_reaches_no_file_and_no_alert() {
    let sandbox = Sandbox::new();
    let alerts = sandbox.write("alerts", "");
    let recorder = sandbox.script("record", &format!("cat >>{}", alerts.display()));
    sandbox.write(
        ".echo-copilot/config.toml",
        format!("[alerts]\nafter = \"0s\"\ncommand = [{recorder:?}]"),
    );
    let daemon = sandbox.daemon();
    let command =
        format!("PASSWORD={SECRET} deploy {0}; make midway; echo {0}", "x".repeat(300_000));
    let claude = Claude::new(&sandbox, "claude");
    let mut request = bash(&command);
    let rule = json!({"toolName": "Bash", "ruleContent": "export DB_PASSWORD=correcthorse"});
    request["permission_suggestions"] =
        json!([{"type": "addRules", "behavior": "allow", "rules": [rule]}]);
    let (_hook, first) = claude.ask(request);
    let mut wire = Wire::to(&sandbox);
    wire.send(&[confirmation("c", &command)]);

    for block in sandbox.answerable() {
        assert_has(&sandbox.show(&block), &[&command]);
        let review = sandbox.ctl(&["show", &block, "--json"]).succeeded().json_lines().remove(0);
        assert!(review["whole"] == true && review["tool_input"]["command"] == command);
    }
    until("an alert", || fs::read_to_string(&alerts).unwrap().contains("deploy"));
    sandbox.ctl(&["approve", &first, "--always"]).succeeded();
    assert_fails(&sandbox.ctl(&["show", "--block", &first]), 1, &["is not open"]);

    let files = fs::read_dir(sandbox.echo_home().dir()).unwrap().map(|file| file.unwrap().path());
    let stored = files.chain([alerts]).filter_map(|path| fs::read(path).ok());
    let mut outputs: Vec<_> =
        stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    assert!(outputs.iter().any(|output| output.contains("PASSWORD=[REDACTED] deploy")));
    outputs.extend([daemon.stderr(), sandbox.ctl(&["status", "--json"]).stdout]);
    assert!(outputs.iter().all(|output| !output.contains(SECRET) && !output.contains("horse")));
}

#[test]
fn where_the_whole_is_not_available_it_says_so() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "claude");
    claude.hook("PermissionRequest", bash(&format!("PASSWORD={SECRET} deploy")));
    sandbox.await_events("agent_blocked", 1);
    assert_has(&sandbox.ctl(&["show"]).succeeded().stdout, &[SECRET]);
    drop(daemon);
    let _daemon = sandbox.daemon();
    assert_has(
        &sandbox.ctl(&["show"]).succeeded().stdout,
        &["not available", "PASSWORD=[REDACTED]"],
    );

    let mut wire = Wire::to(&sandbox);
    let earlier = json!({"call_id": "c", "name": "shell", "args": {"command": format!("TOKEN={SECRET} make")}});
    let bare = json!({"request": {"callId": "c", "name": "shell"}});
    wire.send(&[message("tool_call_request", earlier), message("tool_call_confirmation", bare)]);
    let block = sandbox.next_answerable(&[]);
    assert_has(&sandbox.show(&block), &["not available", "TOKEN=[REDACTED] make"]);
    assert_eq!(sandbox.at_terminal(&["approve", &block], "\n").code, Some(1));
    sandbox.at_terminal(&["approve", &block], "y\n").succeeded();
}

#[test]
fn a_request_too_large_to_keep_can_only_be_denied() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let claude = Claude::new(&sandbox, "s");
    let (_hook, block) = claude.ask(bash(&"x ".repeat(9 << 20)));
    assert_has(&sandbox.show(&block), &["not available", "end of this command may be cut off"]);
    assert_fails(&sandbox.ctl(&["approve"]), 1, &["too large"]);
    sandbox.ctl(&["deny"]).succeeded();
}

#[test]
fn an_agent_is_shown_neither_a_secret_nor_a_file() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let mut claude = Claude::new(&sandbox, "s");
    claude.process = sandbox.spawn("sh", &["-c", "read go; echo-ctl show; exit $?"]);
    let notes = sandbox.write("notes", "for my eyes\n");
    let _hooks = [
        bash(&format!("PASSWORD={SECRET} deploy")),
        call("Write", json!({"file_path": notes, "content": ""})),
    ]
    .map(|request| claude.ask(request));
    assert_has(&sandbox.ctl(&["show"]).succeeded().stdout, &[SECRET, "for my eyes"]);
    let shown = claude.process.finish(b"go\n").succeeded().stdout;
    assert_has(&shown, &["inside an agent", "deploy"]);
    assert!(!shown.contains(SECRET) && !shown.contains("for my eyes"), "{shown}");
}
