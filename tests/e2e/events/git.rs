//! `repo` and `branch`.

use std::fs;

use nix::sys::stat::Mode;
use serde_json::{Value, json};

use crate::daemon::client::FakeClient;
use crate::daemon::with;
use crate::support::{Running, Sandbox};

/// The repository and branch of the next event of a session that works in `folder`.
fn locate(sandbox: &Sandbox, session: &str, folder: &str) -> Value {
    let cwd = sandbox.path(folder);
    fs::create_dir_all(&cwd).unwrap();
    sandbox.hook(&json!({"hook_event_name": "PreToolUse", "session_id": session, "cwd": cwd, "tool_name": "Read"}));
    let event = sandbox.events().pop().unwrap();
    let status = sandbox.sessions().into_iter().find(|it| it.session_id == session).unwrap();
    assert_eq!(json!([status.repo, status.branch]), json!([event["repo"], event["branch"]]));
    json!([event["repo"], event["branch"]])
}

fn git(sandbox: &Sandbox, script: &str) {
    let identity =
        "[user]\nname = dev\nemail = dev@example.com\n[protocol \"file\"]\nallow = always";
    sandbox.write(".gitconfig", identity);
    Running::spawn(sandbox.command("sh").args(["-ec", script])).wait().succeeded();
}

#[test]
#[ignore = "needs git"]
fn they_are_those_that_git_gives_in_every_kind_of_checkout() {
    let sandbox = Sandbox::new();
    git(
        &sandbox,
        "git init -q -b main shop; git -C shop commit -q --allow-empty -m start
         git -C shop worktree add -q -b fix/é ../elsewhere
         git -C shop worktree add -q --detach ../detached
         git clone -q --bare shop store.git; git -C store.git worktree add -q ../of-bare main
         git clone -q --bare shop .dotfiles; git -C .dotfiles worktree add -q ../of-hidden main
         git clone -q --bare shop site/.bare; git -C site/.bare worktree add -q ../main main
         git init -q -b unborn outer; git -C outer submodule add -q ../shop vendor
         mkdir shop/src; ln -s shop/src link",
    );
    let _daemon = sandbox.daemon();
    for (folder, expected) in [
        ("shop", json!(["shop", "main"])),
        ("shop/src/deep", json!(["shop", "main"])),
        ("link", json!(["shop", "main"])),
        ("elsewhere/src", json!(["shop", "fix/é"])),
        ("detached", json!(["shop", null])),
        ("of-bare", json!(["store", "main"])),
        ("of-hidden", json!([".dotfiles", "main"])),
        ("site/main", json!(["site", "main"])),
        ("outer", json!(["outer", "unborn"])),
        ("outer/vendor", json!(["vendor", "main"])),
        ("plain", json!([null, null])),
    ] {
        assert_eq!(locate(&sandbox, folder, folder), expected, "{folder}");
    }
}

#[test]
fn the_branch_follows_a_checkout_at_once_and_git_is_never_run() {
    let sandbox = Sandbox::new();
    sandbox.script("git", "touch ~/ran-git");
    let _daemon = sandbox.daemon();
    for (head, branch) in [
        ("ref: refs/heads/main\n", json!("main")),
        ("\u{feff}ref:  refs/heads/fix/crlf \r\n", json!("fix/crlf")),
        ("1f0c3a9e5b7d42e6a8c1f0c3a9e5b7d42e6a8c10\n", Value::Null),
        ("ref: refs/heads/back", json!("back")),
    ] {
        sandbox.write("shop/.git/HEAD", head);
        assert_eq!(locate(&sandbox, "s", "shop"), json!(["shop", branch]));
    }
    assert!(!sandbox.path("ran-git").exists());
}

#[test]
fn they_go_when_the_agent_leaves_the_repository_but_not_when_its_folder_does() {
    let sandbox = Sandbox::new();
    sandbox.write("shop/.git/HEAD", "ref: refs/heads/main\n");
    let _daemon = sandbox.daemon();
    assert_eq!(locate(&sandbox, "s", "shop"), json!(["shop", "main"]));
    assert_eq!(locate(&sandbox, "s", "plain"), json!([null, null]));
    assert_eq!(locate(&sandbox, "s", "shop"), json!(["shop", "main"]));

    let cwd = sandbox.path("shop");
    fs::remove_dir_all(&cwd).unwrap();
    sandbox.hook(&json!({"hook_event_name": "Stop", "session_id": "s", "cwd": cwd}));
    assert_eq!(sandbox.await_events("agent_stopped", 1)[0]["branch"], "main");
}

#[test]
fn a_broken_repository_costs_only_its_name() {
    let sandbox = Sandbox::new();
    sandbox.write("dangling/.git", "gitdir: /nowhere");
    sandbox.write("noise/.git", [0xff; 10_000]);
    sandbox.write("pipe/.git/config", "");
    nix::unistd::mkfifo(&sandbox.path("pipe/.git/HEAD"), Mode::S_IRWXU).unwrap();
    let _daemon = sandbox.daemon();
    for folder in ["dangling", "noise", "pipe"] {
        assert_eq!(locate(&sandbox, folder, folder), json!([null, null]), "{folder}");
    }
}

#[test]
fn a_hook_from_before_a_checkout_does_not_get_the_later_branch() {
    let sandbox = Sandbox::new();
    sandbox.write("shop/.git/HEAD", "ref: refs/heads/main\n");
    let daemon = sandbox.daemon();
    locate(&sandbox, "s", "shop");
    drop(daemon);
    sandbox
        .hook(&json!({"hook_event_name": "Stop", "session_id": "s", "cwd": sandbox.path("shop")}));
    let head = sandbox.write("shop/.git/HEAD", "ref: refs/heads/later\n");
    // A file's own clock can lag the hook's by a tick.
    fs::File::open(head).unwrap().set_modified(std::time::SystemTime::now()).unwrap();
    let _daemon = sandbox.daemon();
    assert_eq!(sandbox.await_events("agent_stopped", 1)[0]["branch"], "main");
    assert_eq!(locate(&sandbox, "s", "shop"), json!(["shop", "later"]));
}

#[test]
fn where_the_folder_cannot_be_read_the_agents_word_gives_the_branch() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.write(&with(client.saying("No repository"), json!({"gitBranch": "HEAD"})));
    client.write(&with(client.saying("In a container"), json!({"gitBranch": "feature"})));
    let messages = sandbox.await_events("agent_message", 2);
    assert_eq!(json!([messages[0]["branch"], messages[1]["branch"]]), json!([null, "feature"]));
}
