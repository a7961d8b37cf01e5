//! What `echo-ctl show` makes of each kind of request.

use serde_json::{Value, json};

use super::{Claude, bash, call, questions};
use crate::support::{Sandbox, assert_fails, assert_has};

/// What `show` says of a request, without its first line and its hints.
fn shown(sandbox: &Sandbox, request: Value) -> String {
    let claude = Claude::new(sandbox, "s");
    let (_hook, block) = claude.ask(request);
    let page = sandbox.show(&block).replace(sandbox.path("").to_str().unwrap(), "~/");
    sandbox.ctl(&["deny"]).succeeded();
    let (heading, rest) = page.split_once('\n').unwrap();
    assert_has(heading, &["shop", &block]);
    rest.rsplit_once("\n\n").unwrap().0.to_owned()
}

fn ten_lines(fifth: &str) -> String {
    (1..=10)
        .map(|line| if line == 5 { format!("{fifth}\n") } else { format!("line {line}\n") })
        .collect()
}

#[test]
fn an_edit_is_a_diff_of_the_file_however_that_was_saved() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let old = ten_lines("retries = 1");
    let new = ten_lines("retries = 3");
    let edit = || {
        call(
            "Edit",
            json!({"file_path": sandbox.path("shop/a.py"), "old_string": old, "new_string": new}),
        )
    };
    let changes = "   line 2\n   line 3\n   line 4\n  -retries = 1\n  +retries = 3\n   line 6\n   line 7\n   line 8";
    let expected = |place| format!("Wants to edit a.py\n  ~/shop/a.py\n  {place}\n{changes}");
    assert_eq!(shown(&sandbox, edit()), expected("@@"));
    for saved in [format!("top\n{old}"), format!("\u{feff}top\n{old}").replace('\n', "\r\n")] {
        sandbox.write("shop/a.py", saved);
        assert_eq!(shown(&sandbox, edit()), expected("@@ -3,7 +3,7 @@"));
    }
    let stored = sandbox.events_of("agent_blocked").remove(0);
    assert_eq!(stored["detail"].as_str().unwrap().matches("\n-").count(), 1);
}

#[test]
fn replacing_every_occurrence_shows_every_one() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let file = sandbox.write("shop/a", ten_lines("debug").repeat(3));
    let edit = json!({"file_path": file, "old_string": "debug", "new_string": "quiet", "replace_all": true});
    assert_eq!(shown(&sandbox, call("Edit", edit)).matches("+quiet").count(), 3);
}

#[test]
fn a_write_says_what_it_overwrites() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let write =
        || call("Write", json!({"file_path": sandbox.path("shop/a.yml"), "content": "port: 80\n"}));
    insta::assert_snapshot!(shown(&sandbox, write()), @r"
    Wants to write a.yml
      ~/shop/a.yml
      @@ -0,0 +1 @@
      +port: 80
    ");
    sandbox.write("shop/a.yml", "port: 80\nuser: www\nroot: /srv\n");
    insta::assert_snapshot!(shown(&sandbox, write()), @r"
    ! This overwrites an existing file. The 2 lines marked - are lost.
    Wants to overwrite a.yml
      ~/shop/a.yml
      @@ -1,3 +1 @@
       port: 80
      -user: www
      -root: /srv
    ");
    sandbox.write("shop/a.yml", "\u{feff}port: 80\r\nuser: www\r\n");
    let notes =
        ["The 1 line marked - is lost", "saved as CRLF with a byte order mark, and will be LF"];
    assert_has(&shown(&sandbox, write()), &notes);
    sandbox.write("shop/a.yml", [0xff, 0]);
    assert_has(&shown(&sandbox, write()), &["overwrites what is there", "2 bytes"]);
    std::fs::remove_file(sandbox.path("shop/a.yml")).unwrap();
    nix::unistd::mkfifo(&sandbox.path("shop/a.yml"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_has(&shown(&sandbox, write()), &["not a plain file"]);
}

#[test]
fn a_command_a_plan_and_a_question_come_with_their_words() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let command =
        json!({"command": "npm test", "description": "Run the tests", "run_in_background": true});
    let plan = json!({"plan": "# Move to SQLite\n1. Migrate\n"});
    let requests =
        [call("Bash", command), call("ExitPlanMode", plan), questions(&[&["Yes", "No"]])];
    insta::assert_snapshot!(requests.map(|request| shown(&sandbox, request)).join("\n\n"), @r"
    Wants to run:
      npm test
      run_in_background: true
    Reason: Run the tests

    Wants its plan approved: Move to SQLite
      # Move to SQLite
      1. Migrate

    Question 1?
      1. Yes
         Means Yes
      2. No
         Means No
    ");
}

#[test]
fn a_comment_is_no_plans_title_and_an_options_preview_is_shown() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let plan = call("ExitPlanMode", json!({"plan": "Tidy up\n```\n# a comment\n```"}));
    assert_has(&shown(&sandbox, plan), &["approved: Tidy up\n"]);
    let mut question = questions(&[&["Grid"]]);
    question["tool_input"]["questions"][0]["options"][0]["preview"] = json!("[a] [b]");
    assert_has(&shown(&sandbox, question), &["Means Grid\n     [a] [b]"]);
}

#[test]
fn the_id_of_a_block_that_has_ended_is_not_taken_for_a_sessions_name() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    for command in ["show", "approve", "deny"] {
        let [as_flag, as_session] =
            [&[command, "--block", "b4-51f0"][..], &[command, "b4-51f0"]].map(|it| sandbox.ctl(it));
        assert_fails(&as_session, 1, &["block", "b4-51f0"]);
        assert_eq!(as_session.stderr, as_flag.stderr);
    }
}

#[test]
fn every_view_gives_the_blocks_id_and_names_its_subagent() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    assert_fails(&sandbox.ctl(&["show"]), 1, &["no session is blocked"]);
    let claude = Claude::new(&sandbox, "s");
    let mut request = bash("rm \x1b[2J");
    request["agent_id"] = json!("a1");
    request["agent_type"] = json!("Explore");
    claude.hook("PermissionRequest", request);
    let blocked = sandbox.await_events("agent_blocked", 1).remove(0);
    let label = format!("[{}, subagent Explore]", blocked["block_id"].as_str().unwrap());
    for view in [&["show", "shop"][..], &["status"], &["tail", "--no-follow"]] {
        let output = sandbox.ctl(view).succeeded().stdout;
        assert!(output.contains(&label) && !output.contains('\x1b'), "{output}");
    }
}
